"""Tensors of i16, u16, u32, u64, f64 and bf16, against NumPy."""

import ctypes
import math

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper

import clgraft
from clgraft import _dlpack
from helpers import run_command

BF16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(name) for name in ("int16", "uint16", "uint32", "uint64")]
NEW = [*INTEGERS, np.dtype("float64"), BF16]
OLD = [np.dtype(name) for name in ("float32", "float16", "int8", "uint8", "int32", "int64", "bool")]


def values(dtype, *shape, seed=0):
    """Over the type's whole range for integers, with both ends among them."""
    rng = np.random.default_rng([seed, *shape])
    if dtype.kind not in "iu":
        return (rng.standard_normal(shape) * 3).astype(dtype)
    limits = np.iinfo(dtype)
    array = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    array.flat[seed : seed + 2] = limits.min, limits.max
    return array


def run_nodes(inputs, nodes, **options):
    """Each node is (kind, inputs, attributes), by its id. A checked run must find nothing."""
    graph = clgraft.Topology()
    for name, array in inputs.items():
        graph.input(name, array.shape, array.dtype)
    for name, (kind, taken, attributes) in nodes.items():
        graph.add(kind, name, taken, **attributes)
    model = clgraft.Model(graph, **options)
    assert not model.check(inputs).findings
    return model(inputs)


def check(actual, expected, name):
    if actual.dtype.kind in "iub":
        assert_array_equal(actual, expected, name, strict=True)
    else:
        tolerance = 1e-13 if actual.dtype == np.float64 else 2**-8
        assert_allclose(actual.astype(float), expected, tolerance, min(tolerance * 10, 1e-4), err_msg=name)


@pytest.mark.parametrize("dtype", NEW, ids=str)
def test_operators_that_move_data_keep_the_bits(dtype):
    x = np.random.default_rng(0).integers(0, 256, (9, 70, dtype.itemsize), np.uint8).view(dtype)[..., 0]
    picks = np.int32([8, 0, -2])
    nodes = {
        "turned": ("permute", "x", {"axes": [1, 0]}),
        "joined": ("concatenation", ["x", "x"], {"axis": 1}),
        "picked": ("gather", ["x", "picks"], {}),
        "sliced": ("slice", "x", {"starts": [1, 60], "ends": [8, 2], "steps": [2, -3]}),
        "padded": ("pad", "x", {"pads_begin": [1, 0], "pads_end": [0, 2], "value": 7}),
    }
    found = run_nodes({"x": x, "picks": picks}, nodes)
    padded = np.full((10, 72), 7, dtype)
    padded[1:, :70] = x
    for name, expected in zip(nodes, [x.T, np.hstack([x, x]), x[picks], x[1:8:2, 60:2:-3], padded], strict=True):
        assert (found[name].dtype, found[name].shape, found[name].tobytes()) == (
            dtype,
            expected.shape,
            expected.tobytes(),
        )


@pytest.mark.parametrize("dtype", NEW, ids=str)
def test_arithmetic_reductions_and_products(dtype):
    a, b, m = values(dtype, 5, 300), values(dtype, 5, 300, seed=1), values(dtype, 300, 7)
    is_real = dtype.kind not in "iu"
    if not is_real:
        b[b == 0] = 1
    modes = {"sum": np.add, "sub": np.subtract, "prod": np.multiply, "mod": np.mod, "min": np.minimum, "less": np.less}
    nodes = {mode: ("eltwise", ["a", "b"], {"mode": mode}) for mode in [*modes, "div"]}
    nodes |= {f"all {mode}": ("reduction", "a", {"mode": mode, "axes": [1]}) for mode in ("sum", "min", "max", "mean")}
    nodes |= {
        "where": ("arg_min_max", "a", {"mode": "max", "axis": 1}),
        "running": ("cumulative_sum", "a", {"axis": 1}),
        "product": ("gemm", ["a", "m"], {}),
        "own": ("elementwise", ["a", "b"], {"expression": "max(x0, x1) / 3 + abs(x1 / 4)"}),
    }
    found = run_nodes({"a": a, "b": b, "m": m}, nodes)
    if is_real:
        a, b, m = (array.astype(float) for array in (a, b, m))
    wide = None if is_real else np.int64 if dtype.kind == "i" else np.uint64

    def divided(p, q):
        return p / q if is_real else ((p - np.fmod(p, q)) // q).astype(dtype)

    expected = {mode: function(a, b) for mode, function in modes.items()} | {
        "div": divided(a, b),
        "all sum": a.sum(1, a.dtype),
        "all min": a.min(1),
        "all max": a.max(1),
        "all mean": divided(a.sum(1, wide), 300),
        "where": a.argmax(1),
        "running": a.cumsum(1, a.dtype),
        "product": a @ m,
        "own": divided(np.maximum(a, b), 3) + abs(divided(b, 4)),
    }
    for name in nodes:
        assert found[name].dtype == {"less": bool, "where": np.int64}.get(name, dtype)
        check(found[name], expected[name], name)


def test_functions_of_f64_have_its_precision():
    x = np.concatenate([values(np.dtype(float), 200), [-300, 300, 1e-200]])
    erfc = np.vectorize(math.erfc)
    softplus = np.logaddexp(0, x)
    expected = {
        "exp": np.exp(x),
        "tanh": np.tanh(x),
        "abs": abs(x),
        "sigmoid": 1 / (1 + np.exp(-x)),
        "swish": x / (1 + np.exp(-x)),
        "softplus": softplus,
        "mish": x * np.tanh(softplus),
        "hard_swish": x * np.clip(x / 6 + 0.5, 0, 1),
        "leaky_relu": np.where(x < 0, 0.01 * x, x),
    }
    nodes = {name: ("activation", "x", {"function": name}) for name in expected}
    nodes |= {"gelu": ("gelu", "x", {}), "own": ("elementwise", "x", {"expression": "0.1 * log(abs(x0))"})}
    nodes |= {
        "huge": ("elementwise", "x", {"expression": "1e300 + x0"}),
        "inf": ("activation", "huge", {"function": "is_inf"}),
        "softmax": ("softmax", "x", {}),
    }
    found = run_nodes({"x": x}, nodes)
    expected |= {"gelu": x / 2 * erfc(-x / math.sqrt(2)), "own": 0.1 * np.log(abs(x))}
    expected["softmax"] = np.exp(x - 300) / np.exp(x - 300).sum()
    for name, wanted in expected.items():
        assert_allclose(found[name], wanted, 1e-12, err_msg=name)
    assert not found["inf"].any()
    with pytest.raises(clgraft.Error, match="f32, f16 or bf16, got f64"):
        run_nodes({"x": x}, {"y": ("layer_norm", "x", {})})


@pytest.mark.parametrize("style", ["cpu", "gpu"])
def test_layers_take_bf16(style):
    inputs = {"x": values(BF16, 1, 5, 6, 40), "w": values(BF16, 3, 5, 1, 1), "m": values(BF16, 40, 19)}
    nodes = {
        "soft": ("softmax", "x", {"axis": -1}),
        "normal": ("layer_norm", "x", {"axis": -1}),
        "convolved": ("convolution", ["x", "w"], {}),
        "product": ("gemm", ["x", "m"], {}),
    }
    found = run_nodes(inputs, nodes, kernel_style=style)
    x, w, m = (array.astype(float) for array in inputs.values())
    check(found["soft"], np.exp(x) / np.exp(x).sum(-1, keepdims=True), "softmax")
    check(found["normal"], (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True), "layer_norm")
    check(found["convolved"], np.einsum("bchw,fc->bfhw", x, w[:, :, 0, 0]), "convolution")
    check(found["product"], x @ m, "gemm")


def saturated(x, dtype):
    limits = np.iinfo(dtype)
    whole = [
        0 if math.isnan(item) else int(min(max(item, limits.min), limits.max)) for item in x.astype(float).tolist()
    ]
    return np.array(whole, dtype)


@pytest.mark.parametrize("dtype", [*NEW, OLD[0]], ids=str)
def test_casts(dtype):
    x = values(dtype, 40)
    if dtype.kind not in "iu":
        x[:10] = np.array(
            [np.nan, np.inf, -np.inf, 2.0**32, -(2.0**15) - 1, 2.0**63, 2.0**64, 4e9 + 0.5, -0.9, 65535.5]
        ).astype(dtype)
    targets = {str(other): other for other in NEW + OLD}
    nodes = {name: ("reorder", "x", {"output_layout": {"data_type": other}}) for name, other in targets.items()}
    found = run_nodes({"x": x}, nodes)
    for name, other in targets.items():
        with np.errstate(all="ignore"):
            by_way = x.astype(np.float32) if BF16 in (dtype, other) and dtype != other else x
            expected = saturated(x, other) if other.kind in "iu" and dtype.kind not in "iu" else by_way.astype(other)
        assert found[name].dtype == other
        assert_array_equal(
            found[name].astype(float) if other == BF16 else found[name],
            expected.astype(float) if other == BF16 else expected,
            name,
        )


def test_a_double_is_rounded_once():
    x = np.array([1 + 2**-8 + 2**-40, 1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11 + 2**-40, -1e300, 1e-300])
    found = run_nodes(
        {"x": x}, {name: ("reorder", "x", {"output_layout": {"data_type": name}}) for name in ("bf16", "f16")}
    )
    assert found["bf16"].view(np.uint16).tolist() == [0x3F81, 0x3F80, 0x3F82, 0x3F80, 0xFF80, 0]
    assert found["f16"].view(np.uint16).tolist() == [0x3C04, 0x3C04, 0x3C0C, 0x3C01, 0xFC00, 0]


@pytest.mark.parametrize("dtype", NEW, ids=str)
@pytest.mark.parametrize("listed", [False, True])
def test_onnx_models_and_files(dtype, listed, tmp_path):
    """Constants are worked on by the host, and the rest by the device."""
    x, c = values(dtype, 2, 3), values(dtype, 3, seed=1)
    code = helper.np_dtype_to_tensor_dtype(dtype)
    constant = helper.make_tensor("c", code, [3], c.tolist()) if listed else numpy_helper.from_array(c, "c")
    nodes = [
        helper.make_node("Mul", ["c", "c"], ["square"]),
        helper.make_node("Max", ["square", "c"], ["larger"]),
        helper.make_node("Min", ["x", "larger"], ["y"]),
        helper.make_node("Cast", ["c"], ["real"], to=onnx.TensorProto.DOUBLE),
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("y", "real")]
    graph = helper.make_graph(nodes, "g", [helper.make_tensor_value_info("x", code, ["N", 3])], outputs, [constant])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    run_command(tmp_path, "run m.onnx --input x.npy --output-dir out")
    expected = np.minimum(x, np.maximum(c * c, c))
    assert np.load(tmp_path / "out/y.npy").tobytes() == expected.tobytes()
    assert_array_equal(np.load(tmp_path / "out/real.npy"), c.astype(float))
    run_command(tmp_path, "run m.onnx --input x.npy --expect y=out/y.npy --check")

    saved = clgraft.Topology.from_json(clgraft.load_onnx(tmp_path / "m.onnx").to_json())
    assert clgraft.Model(saved)(x=x)["y"].tobytes() == expected.tobytes()


class Exported:
    """A DLPack tensor. With `code`, its type is called that."""

    def __init__(self, array, code=None):
        self.array, self.code = array, code

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        if self.code:
            name = _dlpack._name_of(capsule)
            ctypes.c_uint8.from_address(
                _dlpack._address_of(capsule, name) + _dlpack._CODE_OFFSETS[name]
            ).value = self.code
        return capsule

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", NEW, ids=str)
def test_dlpack_and_lists(dtype):
    graph = clgraft.Topology()
    graph.add("permute", "y", graph.input("x", [3, 5], dtype), axes=[1, 0])
    model, x = clgraft.Model(graph), values(dtype, 3, 5)
    for given in (Exported(x.view(np.uint16), 4) if dtype == BF16 else Exported(x), x.tolist()):
        assert model(x=given)["y"].tobytes() == x.T.tobytes()
    with pytest.raises(clgraft.Error, match="cannot hold"):
        model(x=np.full((3, 5), -(2**62) - 1))
