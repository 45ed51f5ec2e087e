"""Results that stay on the device, `out`, and DLPack."""

import copy
import dataclasses
import gc
import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clgraft
from clgraft import DeviceArray
from clgraft._library import lib
from helpers import SCALE, kernel_graph, random

SHAPES = [(5, 3), (301, 203)]
REVERSE = """kernel void reverse(global const T* x, global T* y) {
    y[get_global_id(0)] = x[get_global_size(0) - 1 - get_global_id(0)]; }"""
AXPY = "kernel void axpy(T a, global const T* x, global T* y) { y[get_global_id(0)] += a * x[get_global_id(0)]; }"
SIGNS = """kernel void signs(global const float* x, global float* size, global int* minus) {
    size[get_global_id(0)] = fabs(x[get_global_id(0)]); minus[get_global_id(0)] = x[get_global_id(0)] < 0; }"""


def engine_that_shares(shares):
    """One that is told otherwise takes the path of a discrete card."""
    made = clgraft.Engine()
    if shares and not made.device.shares_host_memory:
        pytest.skip("the device does not share the host's memory")
    made.device = dataclasses.replace(made.device, shares_host_memory=shares)
    return made


@pytest.fixture(scope="module", params=[True, False], ids=["shared", "apart"])
def engine(request):
    return engine_that_shares(request.param)


@pytest.fixture
def copies(monkeypatch):
    """The calls that move values between the host and a memory."""
    made = []
    for name in ("clgraft_memory_read", "clgraft_memory_write"):
        function = getattr(lib, name)
        monkeypatch.setattr(lib, name, lambda *given, name=name, f=function: made.append(name) or f(*given))
    return made


@pytest.mark.parametrize("shape", SHAPES)
def test_results_feed_kernels_and_models_with_no_copy(engine, copies, shape):
    x, w, graph = random(*shape), random(shape[1], 7), clgraft.Topology()
    graph.add("gemm", "y", [graph.input("x", ["N", shape[1]]), graph.data("w", w)])
    scale, model, given = clgraft.Kernel(SCALE, engine=engine), clgraft.Model(graph, engine), DeviceArray(x, engine)
    copies.clear()
    y = scale(model(x=scale(given, 2))["y"], -3)
    assert not copies
    assert (y.shape, y.dtype, y.engine, y.nbytes) == ((shape[0], 7), np.float32, engine, shape[0] * 28)
    assert_allclose(y.numpy(), -6 * x @ w, atol=1e-3)
    assert_array_equal(given, x)


def test_results_outlive_later_calls_and_their_kernel(engine):
    scale, x = clgraft.Kernel(SCALE, engine=engine), random(5, 3)
    results = [scale(DeviceArray(x, engine), factor) for factor in range(20)]
    assert_array_equal(scale(x, -1), -x, strict=True)
    del scale
    gc.collect()
    for factor, y in enumerate(results):
        assert_array_equal(y, factor * x)


@pytest.mark.parametrize("shape", [(), (0, 3), (5, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float64, ml_dtypes.bfloat16])
def test_types_and_shapes(engine, dtype, shape):
    x = np.asarray(np.abs(9 * random(*shape))).astype(dtype)
    y = clgraft.Kernel(REVERSE, engine=engine)(DeviceArray(x, engine))
    assert_array_equal(y.numpy(), np.flip(x), strict=True)


def test_records(engine):
    points = np.zeros((5, 3), [("id", np.int32), ("at", np.float32)])
    points["at"] = random(5, 3)
    source = """typedef struct { int id; float at; } point;
        kernel void number(global point* p) { p[get_global_id(0)].id += get_global_id(0); }"""
    number, given = clgraft.Kernel(source, engine=engine), DeviceArray(points, engine)
    result = number.update(number(given)).numpy()
    points["id"] = 2 * np.arange(15).reshape(5, 3)
    assert_array_equal(result, points, strict=True)


def test_other_types_orders_and_padding_are_converted(engine):
    x, graph = random(5, 3), clgraft.Topology()
    graph.add("elementwise", "y", graph.input("x", [5, 3], order=[1, 0], padding={"lower": [1, 2]}), expression="-x0")
    model = clgraft.Model(graph, engine)
    assert_array_equal(model(x=DeviceArray(x, engine))["y"].numpy(), -x)
    with pytest.warns(clgraft.Notice, match="converted"):
        assert_array_equal(model(x=DeviceArray(x, engine, np.float64))["y"].numpy(), -x, strict=True)
    layout = {"data_type": "f32", "shape": [3, 5], "order": [1, 0]}
    turn = clgraft.Model(kernel_graph(SCALE, "scale", [5, 3], {"f32": 1}, output_layouts=[layout]), engine)
    assert_array_equal(turn(x=DeviceArray(x, engine))["y"].numpy(), x.T)
    assert_array_equal(turn(x=x, out=DeviceArray(np.zeros_like(x.T), engine))["y"].numpy(), x.T)


def test_another_engines_array_is_refused(engine):
    scale, x = clgraft.Kernel(SCALE, engine=engine), random(5, 3)
    foreign = DeviceArray(x)
    for call in (lambda: scale(foreign, 2), lambda: scale(x, 2, out=foreign)):
        with pytest.raises(clgraft.Error, match="another engine"):
            call()
    assert_array_equal(scale(DeviceArray(foreign, engine), 2), 2 * x)
    assert_array_equal(clgraft.Kernel(SCALE)(foreign, 2), 2 * x)


def test_a_fault_is_raised_by_its_own_call(engine):
    source = """#include <clgraft/fault.h>
        kernel void positive(global const int* x, global int* y, CLGRAFT_FAULTS) {
            if ((y[get_global_id(0)] = x[get_global_id(0)]) < 0) CLGRAFT_FAULT(x[get_global_id(0)]); }"""
    positive = clgraft.Kernel(source, fault="{} is negative", shapes={"y": "x"}, gws="count(x)", engine=engine)
    bad, good, out = (DeviceArray([1, value], engine, np.int32) for value in (-7, 7, 0))
    for target in (None, out):
        with pytest.raises(clgraft.Error, match="-7 is negative"):
            positive(bad, out=target)
        assert_array_equal(positive(good, out=target), [1, 7])


def test_tools_and_copies(engine):
    x = random(5, 3)
    scale, given = clgraft.Kernel(SCALE, engine=engine), DeviceArray(x, engine)
    assert not scale.check(given, 2).findings
    twin, (scale_again, given_again) = copy.copy(given), pickle.loads(pickle.dumps((scale, given)))
    scale(given, 2, out=given)
    assert_array_equal(scale(twin, 2), given)
    assert_array_equal(scale_again(given_again, 2), 2 * x)


TARGETS = {
    "dense": lambda x, engine: np.empty_like(x),
    "transposed": lambda x, engine: np.empty(x.shape[::-1], x.dtype).T,
    "big-endian": lambda x, engine: x.astype(">f4"),
    "odd address": lambda x, engine: np.ndarray(x.shape, x.dtype, clgraft.empty([x.nbytes + 4], np.uint8), 4),
    "device": DeviceArray,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("target", TARGETS)
def test_out(engine, target, shape):
    x = random(*shape)
    out = TARGETS[target](x, engine)
    scale = clgraft.Kernel(SCALE, engine=engine)
    assert scale(x, 3, out=out) is out
    assert_array_equal(scale(x, 5), 5 * x)
    assert_array_equal(out, 3 * x)
    model = clgraft.Model(kernel_graph(SCALE, "scale", shape, {"f32": 2}), engine)
    assert model(x=DeviceArray(x, engine), out={"y": out})["y"] is out
    assert_array_equal(out, 2 * x)


@pytest.mark.parametrize("shape", SHAPES)
def test_out_may_overlap_an_input(engine, shape):
    reverse, x = clgraft.Kernel(REVERSE, engine=engine), random(*shape)
    for same in (x.copy(), DeviceArray(x, engine)):
        assert_array_equal(reverse(same, out=same), np.flip(x))
    storage = random(x.size + 16)
    first, second = storage[:-16].reshape(shape), storage[16:].reshape(shape)
    expected = np.flip(first).copy()
    assert_array_equal(reverse(first, out=second), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_update(engine, copies, shape):
    axpy, x, y = clgraft.Kernel(AXPY, engine=engine), random(*shape), random(*shape, seed=1)
    on_x, on_y = DeviceArray(x, engine), DeviceArray(y, engine)
    copies.clear()
    summed = axpy(2, on_x, on_y)
    assert axpy.update(4, on_x, on_y) is on_y and axpy.update(1, on_x, on_x) is on_x and not copies
    assert_array_equal([summed.numpy(), on_y.numpy(), on_x.numpy()], [y + 2 * x, y + 4 * x, 2 * x])


def test_out_with_several_outputs_and_its_misuse(engine):
    signs, x = clgraft.Kernel(SIGNS, engine=engine), random(5, 3)
    for make in (lambda sign: (None, sign), lambda sign: {"minus": sign}):
        sign = np.zeros(x.shape, np.int32)
        assert_array_equal(signs(x, out=make(sign))[0], np.abs(x))
        assert_array_equal(sign, x < 0)
    size, repeated = np.zeros_like(x), np.lib.stride_tricks.as_strided(np.zeros_like(x), strides=(0, 4))
    for out, message in [
        (size, "1 entries"),
        ({"y": size}, r"out has \['y'\]"),
        ((size, size.view(np.int32)), "overlaps"),
        ({"size": size.T}, r"it is float32 \[3, 5\], and the output is float32 \[5, 3\]"),
        ({"minus": size}, "the output is int32"),
        ({"size": size.tolist()}, "writable"),
        ({"size": repeated}, "writable"),
        ({"size": np.broadcast_to(size, size.shape)}, "writable"),
    ]:
        with pytest.raises(clgraft.Error, match=message):
            signs(x, out=out)
    assert not size.any()


def test_a_parameter_or_an_input_may_be_called_out():
    x, y, graph = random(5, 3), random(5, 3, seed=1), clgraft.Topology()
    before = y.copy()
    assert_array_equal(clgraft.Kernel(SCALE.replace("x", "out"))(out=x, factor=2), 2 * x)
    assert_array_equal(clgraft.Kernel(AXPY.replace("* y", "* out").replace("y[", "out["))(2, x, out=y), y + 2 * x)
    assert_array_equal(y, before)
    graph.add("elementwise", "y", graph.input("out", [5, 3]), expression="-x0")
    assert_array_equal(clgraft.Model(graph)(out=x)["y"], -x)


def test_a_call_like_the_one_before_follows_every_change():
    reverse, scale, x = clgraft.Kernel(REVERSE), clgraft.Kernel(SCALE), random(6, 4)
    frozen = np.broadcast_to(x + 1, x.shape)
    for given in (
        x,
        -x,
        x.view(np.int32),
        x,
        x.reshape(4, 6),
        x.T,
        x[:, ::-1],
        x,
        frozen,
        x[:0],
        x[:0],
        x.astype(">f4"),
    ):
        assert_array_equal(reverse(given), np.flip(given))
    for factor in (2, 2, 0.5, np.float32(3), np.array(4.0), 0.0, -0.0, True):
        for y in (scale(x, factor), scale(factor=factor, x=x), scale(x, factor=factor)):
            assert y.tobytes() == (x * np.float32(factor)).tobytes()
    with pytest.raises(TypeError, match="takes"):
        scale(x)
    line = clgraft.Kernel(SCALE.replace("float factor", "float2 by").replace("= factor", "= by.y + by.x"))
    for by in ((2, 0), (2, 1), [4, 0], np.float32([8, 1])):
        assert_array_equal(line(x, by), by[0] * x + by[1])
    with pytest.raises(clgraft.Error, match="holds 2 numbers"):
        line(x, 2)


def test_dlpack_lends_the_hosts_memory():
    engine, x = engine_that_shares(True), random(5, 3)
    scale, given = clgraft.Kernel(SCALE, engine=engine), x.copy()
    borrowed = clgraft.from_dlpack(given, engine, copy=False)
    own = clgraft.from_dlpack(given, engine, copy=True)
    result = scale(borrowed, 2)
    lent = np.from_dlpack(result)
    given += 1
    assert_array_equal(scale(result, 1), lent)
    scale(borrowed, 3, out=result)
    scale(own, 5, out=borrowed)
    del result, borrowed
    gc.collect()
    scale(own, 7)
    assert_array_equal([lent, given], [3 * (x + 1), 5 * x])
    with pytest.raises(BufferError, match="not dense"):
        clgraft.from_dlpack(x.T, engine, copy=False)
    assert_array_equal(clgraft.from_dlpack(x.T, engine), x.T)


def test_dlpack_copies_other_memory_only_when_it_may():
    engine, x = engine_that_shares(False), random(5, 3)
    given = clgraft.from_dlpack(x, engine)
    assert given.__dlpack_device__()[0] != 1
    assert_array_equal(np.from_dlpack(given, device="cpu"), x)
    for call in (
        lambda: np.from_dlpack(given),
        lambda: np.from_dlpack(given, device="cpu", copy=False),
        lambda: clgraft.from_dlpack(x, engine, copy=False),
    ):
        with pytest.raises(BufferError, match="copy"):
            call()


def test_a_forked_child_gets_errors_and_nothing_imports_pytorch():
    code = f"""
import clgraft, os, sys
scale = clgraft.Kernel({SCALE!r})
y = scale(clgraft.DeviceArray([1, 2], dtype="f32"), 2)
if os.fork() == 0:
    try:
        scale(y, 2)
    except clgraft.Error as error:
        print(error)
    del y
    sys.exit()
assert os.wait()[1] == 0 and scale(y, 2).numpy().tolist() == [4, 8] and "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", code], check=True, timeout=120, capture_output=True)
    assert b"made by fork()" in done.stdout
