"""Bindings to groups of nodes, their proof, and implementations that fit real operators."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper

import clgraft
from graft_models import RMS, WRONG, ends, make_model, norms, op, reference, rms_binding
from helpers import SCALE, random, run_command

X = {"x": random(3, 8)}


def sites_of(graph):
    return [[site["name"] for site in item["sites"]] for item in json.loads(graph.to_json())["grafts"]]


def check_agrees(model, inputs, **options):
    graph = clgraft.load_onnx(model, **options)
    running = clgraft.Model(graph)
    expected = reference(model, inputs)
    for _ in range(2):
        found = running(inputs)
        assert found.keys() == expected.keys()
        for name, values in expected.items():
            assert_allclose(found[name], values, 1e-4, 1e-5, err_msg=name, strict=True)
    assert not running.check(inputs).findings
    return graph


@pytest.mark.parametrize("rewrites", [True, False])
def test_every_match_takes_each_copy_however_it_is_spelled(rewrites):
    graph = check_agrees(norms(), X, bindings=rms_binding(), rewrites=rewrites)
    assert sites_of(graph) == [["n1", "n2", "n3"]]
    launched = [entry.node for entry in clgraft.Model(graph).profile(X)]
    assert sorted(launched) == ["h1", "h2", "n1", "n2", "n3"]


def test_other_constants_or_attributes_are_no_match():
    assert sites_of(check_agrees(norms(epsilons=(1e-6, 0.5, 1e-6)), X, bindings=rms_binding())) == [["n1", "n3"]]
    assert sites_of(
        check_agrees(norms(), X, bindings=rms_binding(inputs="h1,w2", outputs="n2", every_match=False))
    ) == [["n2"]]
    slopes = [
        op("LeakyRelu", f"t{i}", f"t{i + 1}", **given) for i, given in enumerate([{}, {"alpha": 0.5}, {"alpha": 0.01}])
    ]
    binding = {"between": ends("t0", "t1"), "every_match": True, "implementation": "x0 < 0 ? 0.01f * x0 : x0"}
    assert sites_of(check_agrees(make_model(slopes, {"t0": [3, 8]}, "t3"), {"t0": X["x"]}, bindings=binding)) == [
        ["t1", "t3"]
    ]


def test_sites_do_not_overlap():
    chain = make_model([op("Sigmoid", f"t{i}", f"t{i + 1}") for i in range(7)], {"t0": [3, 8]}, "t7")
    binding = {"between": ends("t1", "t3"), "every_match": True, "implementation": "1 / (1 + exp(-1 / (1 + exp(-x0))))"}
    assert sites_of(check_agrees(chain, {"t0": X["x"]}, bindings=binding)) == [["t3", "t5", "t7"]]
    with pytest.raises(clgraft.Error, match='"t3" is in another binding'):
        clgraft.load_onnx(chain, bindings=[binding, {**binding, "between": ends("t2", "t4")}])


def test_an_inner_tensor_that_is_read_outside_is_still_computed():
    assert sites_of(check_agrees(norms("n3,r2,d1"), X, bindings=rms_binding())) == [["n1", "n2", "n3"]]


def test_a_group_with_two_outputs_that_share_only_an_input():
    def layer(x, tag):
        return [op("Neg", x, f"a{tag}"), op("Abs", x, f"b{tag}"), op("Sub", f"a{tag},b{tag}", f"c{tag}")]

    code = """kernel void k(global const float* x, global float* a, global float* b) {
        int i = get_global_id(0); a[i] = -x[i]; b[i] = fabs(x[i]); }"""
    model = make_model(layer("x", 1) + layer("c1", 2), {"x": ["N", 8]}, "c2,b2")
    binding = {"between": ends("x", "a1,b1"), "every_match": True, "implementation": clgraft.Kernel(code)}
    assert sites_of(check_agrees(model, X, bindings=binding)) == [["a1", "a2"]]
    wrong = {**binding, "implementation": clgraft.Kernel(code.replace("fabs", ""))}
    with pytest.raises(clgraft.Error, match='site 1 of 2: the tensor "b1"'):
        clgraft.Model(clgraft.load_onnx(model, bindings=wrong))(X)


@pytest.mark.parametrize(
    ("inputs", "outputs", "words"),
    [
        ("r1,w1", "n1", 'not closed: it needs "x"'),
        ("w2", "n2", 'needs "d2", which is not among its inputs and comes from the model\'s input "x"'),
        ("x,w1,h1,w2", "n1,n2", 'cycle: its input "h1" follows from its output "n1"'),
        ("x,w1,w2", "n1", 'do not depend on its input "w2"'),
        ("x,nothing", "n1", '"nothing" is no tensor'),
        ("x", "w1", '"w1" is not written'),
        ("x,n1", "n1", '"n1" twice'),
    ],
)
def test_a_bad_group_names_its_tensor(inputs, outputs, words):
    with pytest.raises(clgraft.Error, match=words):
        clgraft.load_onnx(norms(), bindings=rms_binding(inputs=inputs, outputs=outputs))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"op_type": "Mul"}, "takes no op_type"),
        ({"tolerance": 0}, "above zero"),
        ({"tolerance": -1}, "above zero"),
        ({"tolerance": 1, "differs": True}, "both"),
        ({"between": None, "op_type": "Mul"}, "every_match is for"),
        ({"between": {"inputs": ["x"]}}, "outputs"),
    ],
)
def test_keys_that_do_not_go_together(keys, words):
    with pytest.raises(clgraft.Error, match=words):
        clgraft.load_onnx(norms(), bindings=rms_binding(**keys))


def test_a_difference_is_shown_at_its_site_in_every_run_and_copy():
    only_fives = RMS.replace("* w[i]", "* w[i] + (n == 5 && i == 3 && get_global_id(0) == 2)")
    model = clgraft.Model(clgraft.load_onnx(norms(), bindings=rms_binding(only_fives)))
    for run in (model, model, model.check, pickle.loads(pickle.dumps(model))):
        with pytest.raises(
            clgraft.Error, match=r'(?s)site 2 of 3: the tensor "n2" differs in 1 of 15.*\[2, 3\]: expected'
        ) as raised:
            run(X)
        assert (raised.value.status, raised.value.node) == (clgraft.Status.MISMATCH, "n2")


@pytest.mark.parametrize("fault", ["NAN", "INFINITY"])
def test_a_result_that_is_not_finite_differs_at_any_tolerance(fault):
    binding = rms_binding(RMS.replace("* w[i]", f"* (i == 1 ? {fault} : w[i])"), tolerance=1e30)
    with pytest.raises(clgraft.Error, match="differs in 3 of 24"):
        clgraft.Model(clgraft.load_onnx(norms(), bindings=binding))(X)


def test_a_binding_can_allow_a_difference():
    def run(**keys):
        return clgraft.Model(clgraft.load_onnx(norms("n1"), bindings=rms_binding(WRONG, **keys)))(X)["n1"]

    for keys in ({"tolerance": 0.1}, {"differs": True}):
        assert_allclose(run(**keys), reference(norms("n1"), X)["n1"] * np.sqrt(7 / 8), 1e-4)
    with pytest.raises(clgraft.Error, match="0.01 is allowed"):
        run(tolerance=0.01)


def test_only_the_first_run_that_can_show_a_fault_is_proved():
    model = clgraft.Model(clgraft.load_onnx(norms(), bindings=rms_binding(WRONG)))
    for _ in range(20):
        assert not model(x=np.zeros((3, 8), np.float32))["n3"].any()
    with pytest.raises(clgraft.Error, match="3 sites differ"):
        model(X)
    # This one goes wrong from the fourth row on.
    model = clgraft.Model(
        clgraft.load_onnx(norms("n1"), bindings=rms_binding(RMS.replace("* w[i]", "* w[i] * (get_global_id(0) < 3)")))
    )
    model(X)
    assert not model(x=random(5, 8))["n1"][3:].any()
    assert [entry.node for entry in model.profile(X)] == ["n1"]


def test_a_single_node_is_proved_only_with_a_tolerance():
    model = make_model([op("Relu", "x", "y")], {"x": [3, 8]}, "y")
    assert_array_equal(clgraft.Model(clgraft.load_onnx(model, replace={"Relu": "x0"}))(X)["y"], X["x"])
    with pytest.raises(clgraft.Error, match='the tensor "y" differs'):
        clgraft.Model(
            clgraft.load_onnx(model, bindings={"op_type": "Relu", "implementation": "x0", "tolerance": 1e-3})
        )(X)


def test_a_recognised_operator_is_bound_by_name_and_can_be_proved():
    def binding(code):
        kernel = clgraft.Kernel(code, gws="dim(x, 0)", lws=1, scalars={"n": "dim(x, -1)"})
        return {"op_type": "RMSNormalization", "ignored": ["epsilon"], "tolerance": 1e-4, "implementation": kernel}

    assert len(sites_of(check_agrees(norms(), X, bindings=binding(RMS)))[0]) == 3
    with pytest.raises(clgraft.Error, match="3 sites differ"):
        clgraft.Model(clgraft.load_onnx(norms(), bindings=binding(WRONG)))(X)


def test_the_original_is_not_what_other_bindings_make_of_it():
    check_agrees(norms(), X, bindings=rms_binding(), replace={"Sqrt": "x0"})


def test_a_group_with_an_unknown_operator_must_say_that_it_is_not_proved():
    model = make_model([op("my::Twice", "x", "t"), op("Neg", "t", "y")], {"x": [3, 8]}, "y")
    binding = {"between": ends("x", "y"), "implementation": "-2 * x0"}
    with pytest.raises(clgraft.Error, match="cannot be proved, since clgraft cannot run the my::Twice"):
        clgraft.load_onnx(model, bindings=binding)
    for options in ({"bindings": {**binding, "differs": True}}, {"bindings": binding, "replace": {"Twice": "2 * x0"}}):
        assert_array_equal(clgraft.Model(clgraft.load_onnx(model, **options))(X)["y"], -2 * X["x"])


def test_a_bound_function_is_proved_against_its_body():
    body = [op("Add", "a,a", "b"), op("Neg", "b", "c")]
    function = helper.make_function("my", "F", ["a"], ["c"], body, [helper.make_opsetid("", 18)])
    model = make_model([op("my::F", "x", "y")], {"x": [3, 8]}, "y", functions=[function])
    check_agrees(model, X, bindings={"op_type": "F", "implementation": "-2 * x0", "tolerance": 1e-5})
    assert not clgraft.compare(model, X, replace={"F": "2 * x0"})["matches"]


SKIP_NORM = """kernel void k(global const float* x, global const float* skip, global const float* w, global float* y,
                             global float* sum, int n, float epsilon) {
    const int row = get_global_id(0) * n;
    float s = 0;
    for (int i = row; i < row + n; ++i) { sum[i] = x[i] + skip[i]; s += sum[i] * sum[i]; }
    for (int i = 0; i < n; ++i) y[row + i] = sum[row + i] * rsqrt(s / n + epsilon) * w[i]; }"""


def skip_norms(**attributes):
    kind = "com.microsoft::SkipSimplifiedLayerNormalization"
    nodes = [op(kind, "x,skip,w", "a,,,sum", **attributes), op(kind, "a,sum,w", "y", **attributes)]
    return make_model(nodes, {"x": [2, 3, 8], "skip": [2, 3, 8]}, "y", {"w": random(8)})


def test_outputs_are_mapped_and_a_kernels_scalars_come_from_attributes():
    inputs = {"x": random(2, 3, 8), "skip": random(2, 3, 8, seed=1)}
    kernel = clgraft.Kernel(
        SKIP_NORM, shapes={"y": "x", "sum": "x"}, gws="count(x) / dim(x, -1)", scalars={"n": "dim(x, -1)"}
    )
    binding = {"op_type": "SkipSimplifiedLayerNormalization", "implementation": kernel}
    check_agrees(skip_norms(epsilon=0.25), inputs, bindings={**binding, "outputs": [0, 3]})
    for keys, words in (
        ({}, 'output 3, "sum"'),
        ({"outputs": [0, 0]}, "twice"),
        ({"outputs": [0, 1, 3]}, "has 2 outputs"),
    ):
        with pytest.raises(clgraft.Error, match=words):
            clgraft.load_onnx(skip_norms(epsilon=0.25), bindings={**binding, **keys})
    with pytest.raises(clgraft.Error, match='no attribute "epsilon"'):
        clgraft.load_onnx(skip_norms(), bindings={**binding, "outputs": [0, 3]})


def test_an_implementation_of_several_nodes():
    nodes = [
        {"id": "sum", "type": "eltwise", "mode": "sum", "inputs": ["x0", "x1"]},
        {"id": "normed", "type": "rms_norm", "epsilon": 0.25, "inputs": ["sum", "x2"]},
    ]
    binding = {"op_type": "SkipSimplifiedLayerNormalization", "when": {"epsilon": 0.25}, "outputs": [0, 3]}
    inputs = {"x": random(2, 3, 8), "skip": random(2, 3, 8, seed=1)}
    check_agrees(
        skip_norms(epsilon=0.25),
        inputs,
        bindings={**binding, "implementation": {"nodes": nodes, "outputs": ["normed", "sum"]}},
    )
    for implementation, words in (
        ({"nodes": nodes[::-1], "outputs": ["normed", "sum"]}, '"sum" is no input and no earlier'),
        ({"nodes": nodes, "outputs": ["normed", "other"]}, '"other" is no input'),
        ({"nodes": nodes, "outputs": ["normed", "x0"]}, 'output 3, "sum"'),
        (
            {"nodes": [nodes[0], {**nodes[1], "inputs": ["sum"]}], "outputs": ["normed", "sum"]},
            'does not read input 2, "w"',
        ),
        ({"nodes": [nodes[0], nodes[0]], "outputs": ["sum", "sum"]}, '"sum" is taken'),
    ):
        with pytest.raises(clgraft.Error, match=words):
            clgraft.load_onnx(skip_norms(epsilon=0.25), bindings={**binding, "implementation": implementation})

    steps = [
        {"id": "square", "type": "elementwise", "expression": "x0 * x0", "inputs": ["x0"]},
        {"id": "mean", "type": "reduction", "mode": "mean", "axes": [-1], "keep_dims": True, "inputs": ["square"]},
        {"id": "y", "type": "elementwise", "expression": "x0 * x1 / sqrt(x2 + 1e-6f)", "inputs": ["x0", "x1", "mean"]},
    ]
    assert sites_of(check_agrees(norms(), X, bindings=rms_binding(implementation={"nodes": steps}))) == [
        ["n1", "n2", "n3"]
    ]


def test_replace_takes_a_kernel_as_it_is():
    model = make_model(
        [op("my::Scale", "x", "t", factor=2.5), op("ReduceSum", "t,axes", "y")], {"x": ["N", 2, 8]}, "y", {"axes": [2]}
    )
    sums = "kernel void k(global const T* x, global const long* axes, global T* y, int n) { T s = 0;"
    sums += "for (int i = 0; i < n; ++i) s += x[get_global_id(0) * n + i]; y[get_global_id(0)] = s; }"
    replace = {"Scale": clgraft.Kernel(SCALE), "ReduceSum": clgraft.Kernel(sums, scalars={"n": "dim(x, -1)"})}
    with pytest.warns(clgraft.Notice, match="takes it from input 0"):
        running = clgraft.Model(clgraft.load_onnx(model, replace=replace))
    x = random(3, 2, 8)
    assert_allclose(running(x=x)["y"], 2.5 * x.sum(-1, keepdims=True), 1e-5, 1e-5, strict=True)


def test_any_tensor_can_be_seen(tmp_path):
    expected = reference(norms("n3,m2,n1"), X) | {"x": X["x"], "w1": random(8)}
    for bindings in ((), rms_binding()):
        found = clgraft.Model(clgraft.load_onnx(norms(), bindings=bindings, taps=[*expected, "m2"]))(X)
        assert list(found) == list(expected)
        for name, values in expected.items():
            assert_allclose(found[name], values, 1e-4, 1e-5)
    with pytest.raises(clgraft.Error, match='no tensor "m4"; the nearest names are "m1", "m2", "m3"'):
        clgraft.load_onnx(norms(), taps="m4")

    clgraft.load_onnx(norms()).save(tmp_path / "net.json")
    np.save(tmp_path / "x.npy", X["x"])
    np.save(tmp_path / "h1.npy", reference(norms("h1"), X)["h1"])
    assert "n3: f32[3, 7]" in run_command(tmp_path, "run net.json --input x.npy --tap h1 --expect h1=h1.npy")


def test_the_command_reports_sites_and_exits_with_one_on_a_difference(tmp_path):
    (tmp_path / "m.onnx").write_bytes(norms())
    np.save(tmp_path / "x.npy", X["x"])
    for name, code in {"right": RMS, "wrong": WRONG}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"version": 1, "bindings": [rms_binding(code)]}))
    report = json.loads(run_command(tmp_path, "run m.onnx --input x.npy --bindings right.json --json").splitlines()[0])
    assert report["grafts"] == [{"binding": "bindings[0] of right.json", "sites": 3}]
    assert 'the tensor "n1"' in run_command(
        tmp_path, "run m.onnx --input x.npy --bindings wrong.json --output-dir out", 1
    )
    assert not list(tmp_path.glob("out/*"))
    run_command(tmp_path, "plan m.onnx --bindings wrong.json --lowered", 1)
    assert "[yours]" in run_command(tmp_path, "bench m.onnx --bindings right.json --runs 2")
    run_command(tmp_path, "compare m.onnx --bindings right.json")
    assert "too far" in run_command(tmp_path, "compare m.onnx --input x.npy --bindings wrong.json", 1)
    assert "nothing to compare" in run_command(tmp_path, "compare m.onnx", 2)


def test_a_failed_proof_is_not_forgotten():
    model = make_model([op("Relu", "x", "y")], {"x": [3, 8]}, "y")
    running = clgraft.Model(clgraft.load_onnx(model, bindings={"between": ends("x", "y"), "implementation": "x0"}))
    for x in (X["x"], abs(X["x"])):
        for run in (running, running.tune):
            with pytest.raises(clgraft.Error, match='"y" differs'):
                run({"x": x})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("if (x[i] > 0) y[i] = x[i];", "leaves elements unwritten"),
        ("y[i] += fmax(x[i], 0);", "(unwritten|undefined)"),
        ("y[i] = fmax(x[i], 0); x[i] = 0;", "input"),
        ("y[i] = y[i + (i + 1 == get_global_size(0))] = fmax(x[i], 0);", "past the end"),
    ],
)
def test_a_kernel_that_is_right_only_in_clean_memory_fails(body, words):
    kernel = {
        "kernels_code": f"kernel void k(global float* x, global float* y) {{ int i = get_global_id(0); {body} }}",
        "kernel_entry_point": "k",
        "kernel_arguments": [{"input": 0}, {"output": 0}],
        "output_layouts": [{}],
    }
    model = make_model([op("Neg", "x", "t"), op("Relu", "t", "r"), op("Add", "t,r", "y")], {"x": ["N", 8]}, "y")
    running = clgraft.Model(clgraft.load_onnx(model, bindings={"between": ends("t", "r"), "implementation": kernel}))
    with pytest.raises(clgraft.Error, match=f"(?s)cannot stand for what it replaces.*{words}") as raised:
        running(x=random(40_000, 8))
    assert (raised.value.status, raised.value.node) == (clgraft.Status.MISMATCH, "r")


def test_a_mask_hides_no_difference_and_zeros_raise_no_alarm():
    mask = np.where(np.arange(8) < 1, 0, -1e9).astype(np.float32)
    model = make_model([op("Add", "x,mask", "y")], {"x": [3, 8]}, "y", {"mask": mask})
    with pytest.raises(clgraft.Error, match="differs in 3 of 24"):
        clgraft.Model(clgraft.load_onnx(model, bindings={"between": ends("x,mask", "y"), "implementation": "x1"}))(X)
    model = make_model([op("Sub", "x,x", "y")], {"x": [3, 8]}, "y")
    check_agrees(model, X, bindings={"between": ends("x", "y"), "implementation": "x0 * 1e-8f"})


@pytest.mark.parametrize("weights_are_inputs", [False, True])
def test_swapped_operands_reach_the_kernel_in_the_patterns_order(weights_are_inputs):
    weights = {"w1": random(8), "w2": random(8, seed=1)}
    given = weights if weights_are_inputs else {}
    nodes = [op("Mul", "x,w1", "a"), op("Neg", "a", "h"), op("Mul", "w2,h", "b"), op("Neg", "b", "y")]
    model = make_model(nodes, {"x": ["N", 8], **dict.fromkeys(given, [8])}, "y", {} if given else weights)
    code = "kernel void k(global const float* x, global const float* w, global float* y) { int i = get_global_id(0);"
    kernel = clgraft.Kernel(code + "y[i] = -x[i] * w[i % 8]; }")
    binding = {"between": ends("x,w1", "h"), "every_match": True, "implementation": kernel}
    assert sites_of(check_agrees(model, X | given, bindings=binding)) == [["h", "y"]]


def test_other_types_and_arithmetic_on_shapes_are_no_match():
    nodes = [
        op("Abs", "x", "a"),
        op("Shape", "a", "s"),
        op("Cast", "s", "f", to=1),
        op("Abs", "f", "g"),
        op("Cast", "g", "t", to=7),
    ]
    nodes += [op("Cast", "x", "i", to=6), op("Abs", "i", "j"), op("Reshape", "j,t", "y")]
    binding = {"between": ends("x", "a"), "every_match": True, "implementation": "abs(x0)"}
    assert sites_of(check_agrees(make_model(nodes, {"x": ["N", 8]}, "y,a"), X, bindings=binding)) == [["a"]]


def test_two_copies_that_feed_each_other_are_not_both_taken():
    nodes = [op("Neg", "x", "a1"), op("Neg", "z", "a2"), op("Sub", "x,a2", "b1"), op("Sub", "z,a1", "b2")]
    steps = [
        {"id": "a", "type": "elementwise", "expression": "-x0", "inputs": ["x0"]},
        {"id": "b", "type": "eltwise", "mode": "sub", "inputs": ["x0", "x1"]},
    ]
    binding = {
        "between": ends("x,a2", "a1,b1"),
        "every_match": True,
        "implementation": {"nodes": steps, "outputs": ["a", "b"]},
    }
    model = make_model(nodes, {"x": [3, 8], "z": [3, 8]}, "b1,b2")
    assert sites_of(check_agrees(model, {**X, "z": random(3, 8, seed=1)}, bindings=binding)) == [["a1"]]
