import copy
import gc
import json
import pickle
import re
import weakref
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clgraft
from helpers import ROOT, SCALE, kernel_graph, python_blocks, random


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def standardise(x, *axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


# Large enough to be used in place.
X = random(2, 32, 18, 21)
W = random(21, 5)
FILTERS = random(32, 32, 3, 3) / 16
CHANNELS = [np.abs(random(32, seed=seed)) for seed in range(4)]
INDICES = np.array([[1, 0], [0, 17]])
PLACES = np.random.default_rng(0).integers(0, 2, X.shape)


def convolve(x, filters):
    return np.einsum("bcyxij,fcij->bfyx", np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3)), filters)


def batch_norm(x):
    scale, bias, mean, variance = (item[:, None, None] for item in CHANNELS)
    return (x - mean) / np.sqrt(variance + 1e-5) * scale + bias


# By kind: the constant inputs, the attributes and the reference.
CASES = {
    "elementwise": ([], {"expression": "x0 * gain", "parameters": {"gain": np.float32(3)}}, lambda x: 3 * x),
    "reorder": ([], {"output_layout": {"data_type": np.int8, "order": "byxf"}}, np.trunc),
    "gelu": ([], {"approximate": "tanh"}, lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))),
    "activation": ([], {"function": "clip", "constants": {"low": -np.inf, "high": 1}}, lambda x: np.minimum(x, 1)),
    "eltwise": ([W[:, 0]], {"mode": "sub"}, lambda x: x - W[:, 0]),
    "gemm": ([W.T], {"transpose_b": True}, lambda x: x @ W),
    "fully_connected": ([W.T], {}, lambda x: x @ W),
    "convolution": ([FILTERS], {}, lambda x: convolve(x, FILTERS)),
    "deconvolution": (
        [FILTERS],
        {"pads_begin": (2, 2), "pads_end": np.array([2, 2])},
        lambda x: convolve(x, FILTERS.swapaxes(0, 1)[..., ::-1, ::-1]),
    ),
    "reduction": ([], {"mode": "mean", "axes": [1]}, lambda x: x.mean(1)),
    "arg_min_max": ([], {}, lambda x: x.argmax(-1)),
    "cumulative_sum": ([], {"axis": 2}, lambda x: x.cumsum(2)),
    "softmax": ([], {}, softmax),
    "layer_norm": ([], {}, lambda x: standardise(x, 3)),
    "rms_norm": ([], {}, lambda x: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)),
    "group_norm": ([], {}, lambda x: standardise(x, 1, 2, 3)),
    "instance_norm": ([], {}, lambda x: standardise(x, 2, 3)),
    "batch_norm": (CHANNELS, {}, batch_norm),
    "lrn": ([], {"size": 1, "alpha": 2}, lambda x: x / (1 + 2 * x * x) ** 0.75),
    "pooling": ([], {"size": [2, 3], "strides": [2, 3]}, lambda x: x.reshape(2, 32, 9, 2, 7, 3).max((3, 5))),
    "reshape": ([], {"shape": ["dim(0, 1)", -1]}, lambda x: x.reshape(32, -1)),
    "permute": ([], {}, np.transpose),
    "concatenation": ([X], {"axis": 3}, lambda x: np.concatenate([x, X], 3)),
    "slice": ([], {"axes": [2], "starts": [3], "ends": [-2]}, lambda x: x[:, :, 3:-2]),
    "gather": ([INDICES], {"axis": 2}, lambda x: x[:, :, INDICES]),
    "gather_elements": ([PLACES], {}, lambda x: np.take_along_axis(x, PLACES, 0)),
    "gather_nd": ([INDICES], {}, lambda x: x[tuple(INDICES.T)]),
    "broadcast": ([], {"shape": [2, 1, 1, 1, 1]}, lambda x: np.stack([x, x])),
    "tile": ([], {"repeats": [1, 1, 1, 2]}, lambda x: np.tile(x, 2)),
    "pad": ([], {"pads_begin": [0, 0, 0, 2], "mode": "edge"}, lambda x: x[..., [0, 0, *range(21)]]),
    "triangle": ([], {}, np.triu),
    "resample": ([], {"scales": [1, 1, 2, 1]}, lambda x: x.repeat(2, 2)),
    # Each weight is 0.5.
    "quantized_gemm": (
        [np.full((3, 16), 0x99, np.uint8), np.float32([0.5] * 3)],
        {},
        lambda x: x @ np.full((21, 3), 0.5),
    ),
    "residual_rms_norm": ([X], {"epsilon": 0.0}, lambda x: x / np.sqrt((x * x).mean(-1, keepdims=True))),
    "rotary_embedding": (
        [np.zeros((1, 18, 10), np.float32), np.ones((1, 18, 10), np.float32)],
        {},
        lambda x: np.concatenate([-x[..., 10:20], x[..., :10], x[..., 20:]], -1),
    ),
    "kv_cache": ([X, -X, X], {}, lambda x: np.concatenate([-x, x], 2)),
    "attention": ([X, X], {"scale": 0.25}, lambda x: softmax(x @ x.swapaxes(2, 3) / 4) @ x),
}


def test_every_primitive():
    kinds = set(re.findall(r"^## (\w+)$", clgraft.describe_primitives(), re.MULTILINE))
    assert kinds == {*CASES, "input_layout", "data", "custom_op", "quantized_gather", "shorten"}
    graph = clgraft.Topology()
    graph.input("x", X.shape)
    for kind, (constants, attributes, _) in CASES.items():
        inputs = [graph.data(f"{kind} {index}", values) for index, values in enumerate(constants)]
        graph.add(kind, kind, ["x", *inputs], **attributes)
    # No more aligned than NumPy's arrays need be.
    x = np.ndarray(X.shape, X.dtype, clgraft.empty([X.nbytes + 16], "u8"), 16)
    x[...] = X
    outputs = clgraft.Model(graph)(x=x)
    for kind, (_, _, reference) in CASES.items():
        expected = reference(X.astype(np.float64))
        assert outputs[kind].shape == expected.shape, kind
        rtol, atol = (1e-6, 1.5e-6) if kind == "gelu" else (1e-5, 2e-5)
        assert_allclose(outputs[kind], expected, rtol=rtol, atol=atol, err_msg=kind)


def test_a_host_operator_from_a_plugin():
    plugin = Path(clgraft.__file__).with_name("lib") / "libclgraft_sample_plugin.so"
    folder = ROOT / "samples/plugin"
    model = clgraft.Model(folder / "net.json", clgraft.Engine(plugins=plugin))
    inputs = {name: np.load(folder / f"{name}.npy") for name in model.input_names}
    for same in (model, pickle.loads(pickle.dumps(model))):
        assert_array_equal(same(inputs)["kept"], np.load(folder / "kept.npy"))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint8", "int32", "int64", "bool"])
def test_types_orders_and_padding(dtype):
    x = (np.abs(X) * 9).astype(dtype)
    graph = clgraft.Topology()
    graph.input("x", x.shape, dtype, order="yxfb", padding={"lower": [0, 0, 1, 2], "upper": [0, 1, 0, 0]})
    graph.add("concatenation", "y", ["x", graph.data("c", x[:1])])
    assert_array_equal(clgraft.Model(graph)(x=x)["y"], np.concatenate([x, x[:1]]), strict=True)


def test_errors_leave_the_model_usable():
    model = clgraft.Model(kernel_graph(SCALE, "scale", ["N", 3], {"f32": 2, "name": "factor"}))
    for wrong in (random(4, 2), random(30_000, 2), random(3)):
        with pytest.raises(clgraft.Error) as raised:
            model(x=wrong)
        assert raised.value.node == "x"
    with pytest.raises(clgraft.Error, match=r"the inputs are \['x'\], got \['z'\]"):
        model(z=X)
    with pytest.raises(TypeError, match="by name"):
        model(X)
    with pytest.raises(clgraft.Error, match="gain"):
        model.set_parameter("y", "gain", 1)
    assert_array_equal(model(x=[[1, 2, 3]])["y"], [[2, 4, 6]])
    model.set_parameter("y", "factor", 0.5)
    assert_array_equal(pickle.loads(pickle.dumps(model))({"x": W[:, :3]})["y"], W[:, :3] / 2)
    assert not model.check(x=W[:, :3]).findings


def test_a_model_keeps_no_array():
    model = clgraft.Model(kernel_graph(SCALE, "scale", [30_000, 3], {"f32": 2}))
    x = clgraft.empty([30_000, 3])
    x[...] = 1
    kept = weakref.ref(x), weakref.ref(model(x=x)["y"])
    del x
    gc.collect()
    assert [item() for item in kept] == [None, None]
    assert (model(x=np.ones((30_000, 3), np.float32))["y"] == 2).all()


def test_a_model_does_not_follow_its_topology(tmp_path):
    graph = clgraft.Topology()
    graph.add("gemm", "y", [graph.input("x", X.shape), graph.data("w", np.tile(W, 100))])
    model = clgraft.Model(graph)
    with pytest.raises(clgraft.Error, match="alpa"):
        graph.add("gemm", "z", ["x", "w"], alpa=2)
    graph.add("softmax", "z", "y")
    graph.set_outputs("z", "y")
    graph.save(tmp_path / "net.json")
    assert copy.deepcopy(model).output_names == ["y"]
    assert clgraft.Model(tmp_path / "net.json").output_names == ["z", "y"]
    assert_array_equal(clgraft.Model(clgraft.Topology.from_json(graph.to_json()))(x=X)["y"], model(x=X)["y"])


def serialised(body, output="float[N,3] y"):
    text = f'<ir_version: 9, opset_import: ["": 20, "my": 1]> g (float[N,3] x) => ({output}) {{ {body} }}'
    return onnx.parser.parse_model(text).SerializeToString()


def test_a_model_in_memory_needs_no_file():
    x = random(5, 3)
    model = onnx.load_from_string(serialised("y = Neg(x)"))
    for given in (model, model.SerializeToString(), clgraft.load_onnx(model)):
        assert_array_equal(clgraft.Model(given)(x=x)["y"], -x)
    assert clgraft.compare(model, {"x": x}, replace={"Neg": "-x0"})["matches"]
    with pytest.raises(TypeError, match="a path, an onnx.ModelProto or its bytes, not a dict"):
        clgraft.Model({})


@pytest.mark.parametrize(
    ("code", "advice"), [(SCALE, "Kernel(source)"), ("my/scale.cl", "Kernel(Path('my/scale.cl'))")]
)
def test_a_kernel_is_not_taken_for_a_snippet(code, advice):
    with pytest.raises(clgraft.Error, match=re.escape(advice)):
        clgraft.load_onnx(serialised("y = Neg(x)"), replace={"Neg": code})


def test_extract_names_the_keys_of_a_group(tmp_path):
    with pytest.raises(clgraft.Error, match='needs the keys "inputs" and "outputs"'):
        clgraft.extract(ROOT / "samples/graft/model.onnx", {}, {"input": "q", "output": "q_turned"}, tmp_path)


def test_onnx_bindings(tmp_path):
    x = random(5, 3)
    model = serialised("t = Relu(x) y = my.Scale<factor = 3.0>(t)")
    with pytest.raises(clgraft.Error, match="Scale"):
        clgraft.load_onnx(model)
    kernel = {
        "kernels_code": [SCALE],
        "kernel_entry_point": "scale",
        "kernel_arguments": [{"input": 0}, {"output": 0}, {"f32": 1, "name": "factor"}],
        "output_layouts": [{"like": 0}],
    }
    graph = clgraft.load_onnx(model, replace={"Relu": "x0 + 1"}, bindings={"node": "y", "implementation": kernel})
    assert_array_equal(pickle.loads(pickle.dumps(clgraft.Model(graph)))(x=x)["y"], 3 * (x + 1))

    snippet = {"type": "elementwise", "expression": "factor * x0", "parameters": {"factor": 1}}
    binding = {"op_type": "Relu", "implementation": {"type": "elementwise", "expression": "x0 + 2"}}
    (tmp_path / "relu.json").write_text(json.dumps({"version": 1, "bindings": [binding]}))
    graph = clgraft.load_onnx(model, replace={"Scale": snippet}, bindings=tmp_path.glob("*.json"))
    assert_array_equal(clgraft.Model(graph)(x=x)["y"], 3 * (x + 2))
    with pytest.raises(TypeError, match="a snippet, a Kernel or a node"):
        clgraft.load_onnx(model, replace={"Scale": 3})

    model = serialised("t = my.Scale<factor = 3.0>(x) y = Neg(t)")
    unshaped = {"Scale": {**kernel, "output_layouts": [{}]}}
    with pytest.warns(clgraft.Notice):
        clgraft.load_onnx(model, replace=unshaped)
    graph = clgraft.load_onnx(model, replace=unshaped, output_shapes={"t": ["dim(0, 0) - 1", 3]})
    assert_array_equal(clgraft.Model(graph)(x=x)["y"], -3 * x[:-1])


def test_an_input_that_carries_a_shape():
    text = (
        '<ir_version: 9, opset_import: ["": 20]> g (float[24192] x, int64[2] s) => (float[A,B] y) {y = Reshape(x, s)}'
    )
    model = clgraft.Model(clgraft.load_onnx(onnx.parser.parse_model(text).SerializeToString()))
    for shape in ([2, 12096], [21, 1152], [2, 12096]):
        assert_array_equal(model(x=X.ravel(), s=shape)["y"], X.reshape(shape), strict=True)


def test_a_plan_is_a_picture():
    graph = clgraft.Topology()
    graph.add("gelu", '<b> & "é"', graph.input("x", [5, 3]))
    plan = clgraft.Model(graph).plan()
    assert '<b> & "é"' in "".join(ElementTree.fromstring(plan._repr_svg_()).itertext())
    assert "stream" in repr(plan)


def test_devices():
    first = clgraft.devices()[0]
    assert (
        clgraft.Engine(0).device == clgraft.Engine(first, cache_limit_bytes=1 << 30).device == first
        and first.compute_units > 0
    )
    with pytest.raises(clgraft.Error) as raised:
        clgraft.Engine("no such card")
    assert raised.value.status == clgraft.Status.NO_DEVICE


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLGRAFT_TUNING", str(tmp_path / "tuning.jsonl"))
    Path("model.onnx").write_bytes(serialised("y = Gelu(x)"))
    names = {}
    for block in python_blocks("docs/python.md"):
        exec(block, names)
    x = names["x"]
    assert_allclose(names["summed"], 1 + 2 * x, atol=1e-6)
    assert_allclose(names["outputs"]["y"], x / (1 + np.exp(-1.702 * x)), atol=1e-6)
    assert_allclose(names["probabilities"], softmax(x @ names["weights"]), atol=1e-6)


def test_buffers_are_reused_unless_that_is_turned_off():
    graph = clgraft.Topology()
    last = graph.input("x", [5, 3])
    for step in range(6):
        last = graph.add("elementwise", f"step{step}", last, expression="x0 + 1")
    plans = (clgraft.Model(graph, fusion=False, buffer_reuse=reuse).plan().text for reuse in (True, False))
    assert [text.count("\nbuffer ") for text in plans] == [2, 5]
