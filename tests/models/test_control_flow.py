"""Branches, loops and sizes that the data decides, against ONNX Runtime."""

import json
import pickle
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clgraft
from small_models import RANDOM, assert_near, normal, reference

COMMAND = Path(clgraft.__file__).with_name("bin") / "clgraft"
F = np.float32


def parsed(text, functions=""):
    """Each node is named after its first output."""
    head = '<ir_version: 10, opset_import: ["": 18, "my": 1]>'
    return onnx.parser.parse_model(f"{head} {text} {functions}").SerializeToString()


def agrees(serialised, *runs, **options):
    """The model goes through JSON, and each run is also a checked one."""
    loaded, expected_for = (
        pickle.loads(pickle.dumps(clgraft.Model(clgraft.load_onnx(serialised), **options))),
        reference(serialised),
    )
    for inputs in runs:
        actual = loaded(inputs)
        for name, expected in expected_for(inputs).items():
            assert_near(actual[name], expected, 1e-5, name)
        assert loaded.check(inputs).findings == []
    return loaded


def launched(loaded, inputs):
    return [name for entry in loaded.profile(inputs) for name in entry.node.split(" + ")]


BRANCHES = """g (float[N, 7] x, float[7, 5] w) => (float[M, K] y, float[] kind) <float zero = {0}> {
    total = ReduceSum <keepdims = 0> (x)
    positive = Greater(total, zero)
    y, kind = If (positive) <
        then_branch = a () => (float[M, K] product, float[] one) <float one = {1}> { product = MatMul(x, w) },
        else_branch = b () => (float[M, K] twice, float[] zero2) {
            grown = Exp(x)
            twice = Concat <axis = 0> (grown, x)
            zero2 = Identity(zero)
        }>
}"""


def signed(sign, rows=3):
    return {"x": sign * np.abs(normal(rows, 7)), "w": normal(7, 5)}


def test_only_the_branch_that_is_taken_runs():
    loaded = agrees(parsed(BRANCHES), signed(1), signed(-1), signed(1, 9), signed(-1, 1))
    assert "product" in launched(loaded, signed(1)) and "grown" not in launched(loaded, signed(1))
    assert "grown" in launched(loaded, signed(-1)) and "product" not in launched(loaded, signed(-1))
    compiles = loaded.engine.cache_stats().compiles
    for sign in (1, -1, 1):
        loaded(signed(sign, 9 if sign > 0 else 4))
    assert loaded.engine.cache_stats().compiles == compiles


def test_a_condition_on_shapes_or_a_flag_needs_no_second_segment():
    text = """g (float[N, K] x, bool flag) => (float[] y) <int64[1] one = {1}, int64[1] bad = {999}> {
        width = Shape <start = 1> (x)
        narrow = Equal(width, one)
        z = If (narrow) <then_branch = a () => (float[] t) { t = Squeeze(x, one) },
                         else_branch = b () => (float[] t) { t = Neg(x) }>
        y = If (flag) <then_branch = c () => (float[] t) { t = Gather(z, bad) },
                       else_branch = d () => (float[] t) {
                           t = If (narrow) <then_branch = e () => (float[] u) { u = Abs(z) },
                                            else_branch = f () => (float[] u) { u = Add(z, x) }> }>
    }"""
    runs = [{"x": normal(*shape), "flag": np.array(shape[0] > 999)} for shape in ((3, 1), (3, 4), (1000, 2), (2, 1))]
    loaded = agrees(parsed(text), *runs)
    assert "segment" not in loaded.plan(runs[1]).text
    with pytest.raises(clgraft.Error, match="999"):
        loaded(x=normal(3, 4), flag=np.array(True))


LOOPS = """g (float[N] x, int64 turns, float limit) => (float[] grown, float[] sums, float[T, 2] kept)
    <bool yes = {1}, int64 two = {2}, float[2] pair = {1, -2}> {
    start = Constant <value = float[1] {0}> ()
    grown, sums, kept = Loop (turns, yes, x, start) <body = outer (int64 i, bool go, float[] v, float[] s)
        => (bool more, float[] longer, float[] next, float[2] each) {
        next = Loop (i, "", s) <body = inner (int64 j, bool go2, float[] t) => (bool same, float[] u) {
            same = Identity(go2)
            step = Cast <to = 1> (j)
            scaled = Mul(x, step)
            u = Add(t, scaled)
        }>
        even = Mod(i, two)
        odd = Cast <to = 9> (even)
        longer = If (odd) <then_branch = a () => (float[] r) { r = Concat <axis = 0> (v, x) },
                           else_branch = b () => (float[] r) { r = Add(v, v) }>
        most = ReduceMax <keepdims = 0> (longer)
        more = Less(most, limit)
        each = Mul(pair, most)
    }>
}"""


def looping(turns, limit=1e9, length=3):
    return {"x": 1 + np.abs(normal(length)), "turns": np.array(turns), "limit": np.array(limit, F)}


@pytest.mark.parametrize("streams", [1, 3])
def test_nested_loops_whose_tensors_change_their_shapes(streams):
    agrees(parsed(LOOPS), looping(4), looping(0), looping(50, 20, 5), looping(1), looping(-3), streams=streams)


def test_threads_share_a_model_while_its_segments_are_found():
    loaded, expected_for = clgraft.Model(clgraft.load_onnx(parsed(LOOPS))), reference(parsed(LOOPS))
    runs = [looping(turns % 5, length=2 + turns % 3) for turns in range(24)]
    with ThreadPoolExecutor(4) as pool:
        for inputs, actual in zip(runs, pool.map(loaded, runs), strict=True):
            for name, expected in expected_for(inputs).items():
                assert_near(actual[name], expected, 1e-5, name)


def test_scan_along_any_axis_and_in_either_direction_within_a_function():
    function = """<domain: "my", opset_import: ["": 18]> Walk <slope> (h, a, b) => (last, firsts, seconds) {
        last, firsts, seconds = Scan (h, a, b) <num_scan_inputs = 2, scan_input_axes = [1, -1],
            scan_input_directions = [1, 0], scan_output_axes = [-1, 0], scan_output_directions = [0, 1],
            body = step (float[] state, float[] p, float[] q) => (float[] next, float[] first, float[] second) {
                mixed = Sum(state, p, h)
                next = LeakyRelu <alpha: float = @slope> (mixed)
                first = Mul(next, q)
                second = Neg(p)
            }>
    }"""
    text = """g (float[2, 3] h, float[2, T, 3] a, float[3, U] b) => (float[] last, float[] firsts, float[] seconds) {
        last, firsts, seconds = my.Walk <slope = 0.3> (h, a, b)
    }"""
    runs = [{"h": normal(2, 3), "a": normal(2, steps, 3), "b": normal(3, steps)} for steps in (5, 1)]
    loaded = agrees(parsed(text, function), *runs)
    with pytest.raises(clgraft.Error, match="is outside"):
        loaded({**runs[0], "b": normal(3, 6)})


PICKS = """g (float[N, 6] x) => (float[K] y, int64[] steps) <float zero = {0}, int64[1] three = {3}, int64 start = {0},
    int64 one = {1}, int64[2, 2] table = {0, 1, 0, 3}> {
    positive = Greater(x, zero)
    places = NonZero(positive)
    tuples = Transpose(places)
    picked = GatherND(x, tuples)
    count = Shape(picked)
    k = Min(count, three)
    best, at = TopK(picked, k)
    fixed = NonZero(table)
    shift = ReduceSum <keepdims = 0> (fixed)
    flags = Cast <to = 7> (positive)
    end = ReduceSum <keepdims = 0> (flags)
    range = Range(start, end, one)
    steps = Add(range, shift)
    y = Exp(best)
}"""


def test_sizes_that_the_data_decides():
    runs = [
        {"x": normal(rows, 6) + F(shift)} for rows, shift in ((900, 0), (3, -9), (1, -1), (900, 1), (0, 0), (40, 9))
    ]
    loaded = agrees(parsed(PICKS), *runs)
    assert loaded.plan(runs[0]).text.count("segment") >= 2
    wanted = np.empty(3, F)
    assert loaded(runs[0], out={"y": wanted})["y"] is wanted and wanted[0] == pytest.approx(np.exp(runs[0]["x"].max()))
    with pytest.raises(clgraft.Error, match='"y" cannot be updated'):
        loaded(runs[1], out={"y": wanted})


def test_a_session_carries_a_tensor_through_segments():
    text = """g (float[N] x, float[P] past) => (float[Q] present, float[] total) <float zero = {0}> {
        keep = Greater(x, zero)
        new = Compress(x, keep)
        present = Concat <axis = 0> (past, new)
        total = ReduceSum <keepdims = 0> (present)
    }"""
    session, seen = clgraft.Model(clgraft.load_onnx(parsed(text))).session({"present": "past"}), np.zeros(0, F)
    for length in (5, 1, 700, 3):
        x = normal(length)
        seen = np.append(seen, x[x > 0])
        assert_allclose(session(x=x)["total"], seen.sum(), 1e-5)
    assert_array_equal(session["past"], seen)


COMPACT = """kernel void compact(global const float* x, global float* y, global int* count, int n, int extra) {
    int kept = 0;
    for (int i = 0; i < n; ++i) if (x[i] > 0) y[kept++] = x[i];
    *count = kept + extra;
}"""


def test_a_users_kernel_decides_its_length():
    graph = clgraft.Topology()
    graph.input("x", ["N"])
    scalars = [{"i32": "N"}, {"i32": 0, "name": "extra"}]
    arguments = [{"input": 0}, {"output": 0, "fill": 0}, {"output": 1}, *scalars]
    layouts = [{"like": 0}, {"data_type": "i32", "shape": []}]
    graph.add(
        "custom_gpu_primitive",
        "all",
        "x",
        kernels_code=[COMPACT],
        kernel_entry_point="compact",
        kernel_arguments=arguments,
        output_layouts=layouts,
        gws=[1],
    )
    graph.add("shorten", "kept", ["all", "all:1"])
    graph.add("elementwise", "y", "kept", expression="x0 * gain", parameters={"gain": 1})
    loaded = clgraft.Model(graph)
    loaded.set_parameter("y", "gain", 3)
    for x in (normal(77), -np.abs(normal(4)), normal(5)):
        assert_array_equal(loaded(x=x)["y"], 3 * x[x > 0])
    loaded.set_parameter("all", "extra", 6)
    with pytest.raises(clgraft.Error, match=r'"kept": the length is \d+, but must be from 0 to 5'):
        loaded(x=x)


def snippet(expression):
    return {"type": "elementwise", "expression": expression}


def test_bindings_profiles_and_checks_reach_into_bodies():
    stray = """kernel void add(global const float* a, global const float* b, global float* y) {
        y[get_global_id(0) + 1] = a[0] + b[0]; }"""
    arguments = [{"input": 0}, {"input": 1}, {"output": 0}]
    layouts = [{"data_type": "f32", "shape": ["count(1)"]}]
    kernel = {
        "kernels_code": stray,
        "kernel_entry_point": "add",
        "kernel_arguments": arguments,
        "output_layouts": layouts,
    }
    report = clgraft.Model(clgraft.load_onnx(parsed(LOOPS), bindings={"node": "u", "implementation": kernel})).check(
        looping(4)
    )
    assert {entry.node for entry in report.findings} == {"u"} and len(report.findings) <= 2
    loaded, inputs = (
        clgraft.Model(clgraft.load_onnx(parsed(LOOPS), bindings={"node": "u", "implementation": snippet("x0 - x1")})),
        looping(4),
    )
    assert_allclose(loaded(inputs)["sums"], -4 * inputs["x"], 1e-6)
    assert launched(loaded, inputs).count("u") == 6


@pytest.mark.parametrize(("expression", "is_right"), [("exp(x0)", True), ("exp(x0) + 1", False)])
def test_a_group_in_a_branch_is_proved_when_the_branch_is_first_taken(expression, is_right):
    group = {"between": {"inputs": ["y/else/x"], "outputs": ["grown"]}, "implementation": snippet(expression)}
    loaded = clgraft.Model(clgraft.load_onnx(parsed(BRANCHES), bindings=group))
    for _ in range(12):
        loaded(signed(1))
    if is_right:
        assert loaded(signed(-1))["y"].shape == (6, 7)
    else:
        with pytest.raises(clgraft.Error, match='"grown"'):
            loaded(signed(-1))


def test_taps_in_bodies():
    loaded, inputs = clgraft.Model(clgraft.load_onnx(parsed(BRANCHES), taps=["grown"])), signed(-1)
    assert_allclose(loaded(inputs)["grown"], np.exp(inputs["x"]), 1e-6)
    with pytest.raises(clgraft.Error, match='"grown" is in a branch or a loop that this run has not entered'):
        loaded(signed(1))
    found = clgraft.Model(clgraft.load_onnx(parsed(LOOPS), taps=["each"]))(looping(3))
    assert_array_equal(found["each"], found["kept"][-1])


@pytest.mark.parametrize(("text", "inputs"), [(BRANCHES, signed(1)), (LOOPS, looping(2))], ids=["branches", "loops"])
@pytest.mark.parametrize(("key", "message"), [("gem", 'choice "gem".*"gemm"'), ("none.gemm", 'no node "none"')])
def test_a_misspelt_choice_is_refused(text, inputs, key, message):
    with pytest.raises(clgraft.Error, match=message):
        clgraft.Model(clgraft.load_onnx(parsed(text)), choices={key: "own"})(inputs)


def test_every_built_in_choice_may_be_made_for_a_branch_that_is_not_taken():
    root = Path(__file__).parents[2]
    code = "".join(path.read_text() for folder in ("primitives", "formats") for path in (root / folder).rglob("*.?pp"))
    names = set(re.findall(r'\.choose(?:_for_device)?\(\s*"(\w+)"', code))
    assert {"gemm", "sub_groups", "cache"} <= names
    choices = {f"product.{name}": "any" for name in names}
    assert clgraft.Model(clgraft.load_onnx(parsed(BRANCHES)), choices=choices)(signed(-1))["y"].shape == (6, 7)


def test_tuning_reaches_later_segments(tmp_path):
    engine = clgraft.Engine(tuning_file=tmp_path / "tuning.jsonl")
    report = clgraft.Model(clgraft.load_onnx(parsed(BRANCHES)), engine).tune(signed(1), budget=1, max_candidates=2)
    assert ["product"] in [item["nodes"] for item in report["nodes"]]


def test_the_message_lists_what_the_bodies_lack():
    text = BRANCHES.replace("MatMul", "my.First").replace("Exp", "my.Second").replace("ReduceSum", "my.Third")
    with pytest.raises(clgraft.Error, match=r'(?s)my::First at the node "product".*my::Second.*my::Third'):
        clgraft.load_onnx(parsed(text))


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (BRANCHES, "ReduceSum <keepdims = 0> (x)", "Abs(x)", "a condition has one element"),
        (BRANCHES, "MatMul(x, w)", "MatMul(x, nothing)", '"nothing" is no input'),
        (BRANCHES, "(float[M, K] product, float[] one)", "(float[M, K] product)", "at least 2 outputs"),
        (
            LOOPS,
            "each = Mul(pair, most)",
            "each = Identity(longer)",
            r"was f32\[3\] in the first turn, and is now f32\[6\]",
        ),
        (LOOPS, "more = Less(most, limit)", "more = Less(longer, limit)", "must be one integer or bool"),
    ],
)
def test_misfits_are_errors(text, old, new, message):
    with pytest.raises(clgraft.Error, match=message):
        clgraft.Model(clgraft.load_onnx(parsed(text.replace(old, new))))(looping(3) if text is LOOPS else signed(1))


DRAWS = """g (float[N] chances) => (float[] u, float[] n, float[] b, int32[] m, float[] each) <int64 turns = {3}> {
    u = RandomUniformLike <low = 2.0, high = 5.0, seed = 1.0> (chances)
    n = RandomNormal <shape = [300, 70], mean = -1.0, scale = 2.0, seed = 2.0> ()
    b = Bernoulli <seed = 3.0> (chances)
    logits = Constant <value = float[1, 4] {0, 1.0986123, -200, 0}> ()
    m = Multinomial <sample_size = 20000, seed = 4.0> (logits)
    each = Loop (turns, "") <body = step (int64 i, bool go) => (bool same, float[8] drawn) {
        same = Identity(go)
        drawn = RandomUniform <shape = [8]> ()
    }>
}"""


def test_random_operators():
    graph, chances = clgraft.load_onnx(parsed(DRAWS)), np.tile(F([0, 0.3, 1]), 7000)
    loaded = clgraft.Model(graph)
    first, second, again = loaded(chances=chances), loaded(chances=chances), clgraft.Model(graph)(chances=chances)
    u, n = first["u"], first["n"].ravel()
    assert 2 <= u.min() < 2.01 and 4.99 < u.max() <= 5
    assert_allclose([u.mean(), n.mean(), n.std(), np.mean(n > 3)], [3.5, -1, 2, 0.0228], 0.05)
    assert abs(np.corrcoef([u, n, np.roll(u, 1), second["u"]]) - np.eye(4)).max() < 0.03
    assert_allclose(first["b"].reshape(-1, 3).mean(0), [0, 0.3, 1], 0.06)
    assert_allclose(np.bincount(first["m"][0]) / 20000, [0.2, 0.6, 0, 0.2], 0.05)
    assert len(np.unique([first["each"], second["each"], again["each"]])) > 70
    for name in "unbm":
        assert_array_equal(first[name], again[name])
        assert not np.array_equal(first[name], second[name])


ENDLESS = """g (float[3] x) => (float[3] y) {
    y = Loop ("", "", x) <body = step (int64 i, bool go, float[3] v) => (bool same, float[3] w) {
        same = Identity(go)
        w = Neg(v)
    }>
}"""


def test_the_timeout_stops_a_loop_that_never_ends(tmp_path):
    (tmp_path / "endless.onnx").write_bytes(parsed(ENDLESS))
    np.save(tmp_path / "x.npy", normal(3))
    done = subprocess.run(
        [COMMAND, "run", "endless.onnx", "-i", "x.npy", "--timeout", "1.5"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.returncode == 3 and 'node "y" was stopped after the --timeout' in done.stderr
    line = f"'{COMMAND}' run endless.onnx -i x.npy --timeout 4"
    on_terminal = subprocess.run(["script", "-qec", line, "/dev/null"], cwd=tmp_path, capture_output=True, timeout=100)
    assert b"compiling and running: 1 s" in on_terminal.stdout


def test_ctrl_c_stops_it_in_python(tmp_path):
    (tmp_path / "endless.onnx").write_bytes(parsed(ENDLESS))
    code = """import clgraft, numpy, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
model = clgraft.Model("endless.onnx")
try:
    print(flush=True)
    model(x=numpy.ones(3, "f"))
except KeyboardInterrupt:
    raise SystemExit(7)"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.wait(100) == 7
        finally:
            child.kill()


def test_the_command_runs_plans_and_times_segments(tmp_path):
    (tmp_path / "picks.onnx").write_bytes(parsed(PICKS))
    x = RANDOM.standard_normal((20, 6), F)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", np.exp(np.sort(x, None)[:-4:-1]))

    def report(*words):
        return json.loads(
            subprocess.check_output([COMMAND, *words, "picks.onnx", "-i", "x.npy", "--json"], cwd=tmp_path)
        )

    assert report("run", "--expect", "y=y.npy")["outputs"][0]["matches"]
    assert report("plan")["segments"] >= 2
    assert {"NonZero", "TopK"} <= {item["operator"] for item in report("bench", "--runs", "2")["operators"]}


def test_the_manuals_example():
    page = (Path(__file__).parents[2] / "docs/control-flow.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], {})


def test_a_bound_kernel_decides_its_length():
    kernel = {
        "id": "all",
        "inputs": ["x0"],
        "type": "custom_gpu_primitive",
        "kernels_code": COMPACT,
        "kernel_entry_point": "compact",
        "kernel_arguments": [
            {"input": 0},
            {"output": 0, "partial": True},
            {"output": 1},
            {"i32": "count(0)"},
            {"i32": 0},
        ],
        "output_layouts": [{"like": 0}, {"data_type": "i32", "shape": []}],
        "gws": [1],
    }
    nodes = [kernel, {"id": "kept", "type": "shorten", "inputs": ["all", "all:1"]}]
    text = "g (float[N] x) => (float[K] y) { some = my.Positives(x) y = Neg(some) }"
    loaded = clgraft.Model(
        clgraft.load_onnx(parsed(text), bindings={"op_type": "Positives", "implementation": {"nodes": nodes}})
    )
    x = normal(50)
    assert_array_equal(loaded(x=x)["y"], -x[x > 0])
    assert loaded.check(x=x).findings == []


def test_nodes_on_constants_wait_for_their_branch():
    text = """g (float[3] x, bool flag) => (float[] y) <float[2] pair = {1, 2}, int64 far = {5}> {
        y = If (flag) <then_branch = a () => (float[] t) { t = Gather(pair, far) },
                       else_branch = b () => (float[] t) { places = NonZero(pair) t = Cast <to = 1> (places) }>
    }"""
    loaded = agrees(parsed(text), {"x": normal(3), "flag": np.array(False)})
    with pytest.raises(clgraft.Error, match="the index 5"):
        loaded(x=normal(3), flag=np.array(True))


def test_a_scan_of_nothing_keeps_the_other_sizes():
    text = """g (float[T, B, 3] x) => (float[] y) {
        y = Scan (x) <num_scan_inputs = 1, body = step (float[] item) => (float[] out) { out = Neg(item) }>
    }"""
    assert clgraft.Model(clgraft.load_onnx(parsed(text)))(x=normal(0, 2, 3))["y"].shape == (0, 2, 3)
