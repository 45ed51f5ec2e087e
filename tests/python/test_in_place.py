"""Kernels that update a buffer."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import clgraft
from helpers import random, run_command

AXPY = (
    "kernel void axpy(float a, global const float* x, global float* y) { int i = get_global_id(0); y[i] += a * x[i]; }"
)
SWAP = (
    "kernel void k(global float* a, global float* b) { "
    "int i = get_global_id(0); float t = a[i]; a[i] = b[i]; b[i] = t; }"
)
SMALL_AND_SHARED = pytest.mark.parametrize("shape", [(3, 5), (130, 257)])


@SMALL_AND_SHARED
@pytest.mark.parametrize("settings", [{}, {"in_place": "y", "gws": "count(y)"}])
def test_a_call_returns_an_updated_copy(shape, settings):
    axpy, x, y = clgraft.Kernel(AXPY, **settings), random(*shape), random(*shape, seed=1)
    before = y.copy()
    assert_array_equal(axpy(2.0, x, y), before + 2 * x)
    assert_array_equal(axpy(2.0, y=y, x=x), before + 2 * x)
    assert not axpy.check(2.0, x, y).findings
    assert_array_equal(y, before)


@SMALL_AND_SHARED
def test_update_changes_the_callers_array(shape):
    axpy, x, y = clgraft.Kernel(AXPY), random(*shape), random(*shape, seed=1)
    expected = y + 2 * x
    assert axpy.update(2.0, x, y) is y
    assert_array_equal(y, expected)
    axpy.update(1.0, y, y)
    assert_array_equal(y, 2 * expected)
    assert_array_equal(axpy(1.0, x, y), 2 * expected + x)
    assert_array_equal(y, 2 * expected)

    wide = random(shape[0], 2 * shape[1])
    expected = wide.copy()
    expected[:, ::2] -= x
    axpy.update(-1.0, x, wide[:, ::2])
    assert_array_equal(wide, expected)


@SMALL_AND_SHARED
def test_an_array_that_is_also_read_keeps_its_old_values_for_the_reader(shape):
    code = (
        "kernel void k(global const float* x, global float* y) { "
        "int i = get_global_id(0); y[i] += x[get_global_size(0) - 1 - i]; }"
    )
    y = random(*shape)
    expected = y + y[::-1, ::-1]
    clgraft.Kernel(code).update(y, y)
    assert_array_equal(y, expected)


def test_update_refuses_what_it_cannot_write():
    axpy, x = clgraft.Kernel(AXPY), random(4)
    for y in (x.tolist(), np.broadcast_to(x, (4,)), x.astype(float)):
        with pytest.raises(clgraft.Error, match='"y" cannot be updated'):
            axpy.update(1.0, x, y)
    with pytest.raises(TypeError, match="updates none"):
        axpy.update(1.0, x)
    with pytest.raises(clgraft.Error, match="overlaps"):
        clgraft.Kernel(SWAP).update(x, x)


def test_a_guessed_work_size_never_overruns_the_callers_array():
    code = "kernel void k(global float* y) { for (int j = 0; j < 4; ++j) y[4 * get_global_id(0) + j] += 1; }"
    y = np.zeros(1 << 15, np.float32)
    with pytest.raises(clgraft.Error, match="past the end"):
        clgraft.Kernel(code).update(y)
    assert not y.any()
    assert (clgraft.Kernel(code, gws="count(y) / 4", in_place="y").update(y) == 1).all()


@SMALL_AND_SHARED
def test_beside_another_output_a_writable_pointer_is_an_input(shape):
    code = "kernel void k(global float* x, global float* y) { int i = get_global_id(0); y[i] = x[i] *= 2; }"
    x = random(*shape)
    assert_array_equal(clgraft.Kernel(code)(x=x), 2 * random(*shape))
    assert_array_equal(clgraft.Kernel(code, in_place="x")(x), [2 * random(*shape)] * 2)
    assert_array_equal(x, random(*shape))


def test_the_command(tmp_path):
    a, b = random(3, 5), random(3, 5, seed=1)
    for name, content in {"a": a, "b": b}.items():
        np.save(tmp_path / f"{name}.npy", content)
    (tmp_path / "k.cl").write_text(SWAP)
    run_command(
        tmp_path,
        "run k.cl --input a=a.npy --input b=b.npy --expect a=b.npy --expect b=a.npy --check --save-topology t.json",
    )
    run_command(tmp_path, "run t.json --input a_in=a.npy --input b_in=b.npy --expect a=b.npy")
    assert "b: f32" not in run_command(tmp_path, "run k.cl --input a=a.npy --input b=b.npy --in-place a --expect b.npy")
    run_command(tmp_path, "bench k.cl --in-place a --in-place b --shape a=64 --shape b=64 --runs 2")
    (tmp_path / "k.cl").write_text(AXPY)
    assert "can write" in run_command(tmp_path, "run k.cl --input x=a.npy --in-place x --arg a=1", 2)


def test_the_tuner_starts_each_candidate_from_the_input(tmp_path):
    code = AXPY.replace("y[i] +=", "for (volatile int j = 0; j < DELAY; ++j) {} y[i] += DELAY == 1 ? 0 :")
    engine = clgraft.Engine(tuning_file=tmp_path / "t.jsonl")
    axpy = clgraft.Kernel(code, gws="count(x)", lws=1, tunables={"DELAY": [2_000_000, 1, 0]}, engine=engine)
    x, y = random(3, 5), random(3, 5, seed=1)
    axpy.tune({"a": 2.0, "x": x, "y": y})
    assert "DELAY=0" in str(axpy.plan(2.0, x, y))
    assert_array_equal(axpy(2.0, x, y), random(3, 5, seed=1) + 2 * x)


def test_an_onnx_binding_updates_neither_constants_nor_inputs(tmp_path):
    x, c = random(2, 4), random(2, 4, seed=1)
    nodes = [
        helper.make_node("Axpy", ["x", "c"], ["y"], domain="my", gains=[2.0, -1.0]),
        helper.make_node("Sub", ["y", "c"], ["z"]),
    ]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 4])] for name in "xz"]
    model = helper.make_model(helper.make_graph(nodes, "g", *ends, [numpy_helper.from_array(c, "c")]))
    model.opset_import.append(helper.make_opsetid("my", 1))
    onnx.save(model, tmp_path / "m.onnx")
    kernel = {
        "kernels_code": (
            "kernel void k(float2 a, global const float* x, global float* y) { "
            "int i = get_global_id(0); y[i] = a.y * y[i] + a.x * x[i]; }"
        ),
        "kernel_entry_point": "k",
        "kernel_arguments": [{"f32": [0, 0], "name": "gains"}, {"input": 0}, {"output": 0, "from_input": 1}],
        "output_layouts": [{}],
    }
    running = clgraft.Model(clgraft.load_onnx(tmp_path / "m.onnx", replace={"Axpy": kernel}))
    for _ in range(2):
        assert_array_equal(running(x=x)["z"], (2 * x - c) - c)
