"""Kernels that are written on a type that their tensors decide."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper

import clgraft
from helpers import kernel_graph, random, run_command

PICK = (
    "kernel void k(global const int* at, global const T* x, global T* y, T by) { "
    "int i = get_global_id(0); y[i] = by * x[at[i]]; }"
)
ON_DEFINES = """kernel void k(global const INPUT0_TYPE* x, global OUTPUT0_TYPE* y, INPUT0_TYPE by,
    global INPUT0_TYPE* kept) {
    int i = get_global_id(0);
    kept[i] = x[i];
    y[i] = by * kept[i];
}"""


def test_one_source_serves_each_type():
    kernel, at = clgraft.Kernel(PICK), np.int32([4, 0, 3, 3, 1])
    for dtype in (np.float32, np.float64, np.int8, np.uint16, np.uint64, np.float16, ml_dtypes.bfloat16):
        x = (abs(random(5)) * 20).astype(dtype)
        found = kernel(at, x, 3)
        assert (found.dtype, found.tobytes()) == (x.dtype, (x[at] * dtype(3)).tobytes())
    assert not kernel.check(at, x, 3).findings


def test_a_template_compiles_without_a_word_of_errors(capfd):
    kernel = clgraft.Kernel(PICK, engine=clgraft.Engine(disk_cache=False), shapes={"y": "at"})
    assert kernel(np.int32([1, 0]), np.uint16([3, 4]), 2).tolist() == [8, 6]
    assert "error" not in capfd.readouterr().err


def test_a_source_that_has_its_own_t_keeps_it():
    x = np.arange(6, dtype=np.int16)
    for start in ("typedef int T;", "#define T int\n", "#define NEW(name) typedef int name;\nNEW(T)"):
        with pytest.warns(clgraft.Notice, match="takes int32"):
            assert clgraft.Kernel(start + PICK)(np.int32(x), x, 2).dtype == np.int32
    assert clgraft.Kernel(PICK, build_options="-DT=int")(np.int32(x), np.int32(x), 2).dtype == np.int32
    variable = (
        "kernel void k(global const short* x, global short* y, int T) { "
        "y[get_global_id(0)] = T * x[get_global_id(0)]; }"
    )
    assert_array_equal(clgraft.Kernel(variable)(x, 2), 2 * x)
    with pytest.raises(clgraft.Error, match="undeclared identifier 'T'"):
        clgraft.Kernel(variable.replace(", int T", ""))


def test_the_command_and_the_tuner(tmp_path):
    (tmp_path / "k.cl").write_text(PICK.replace("y[i] =", "for (volatile int j = 0; j < DELAY; ++j) {} y[i] ="))
    np.save(tmp_path / "at.npy", np.int32([2, 0, 1]))
    for dtype in (np.float64, np.float16):
        np.save(tmp_path / "x.npy", np.array([0.1, 0.2, 0.3], dtype))
        np.save(tmp_path / "y.npy", np.array([0.6, 0.2, 0.4], dtype))
        flags = (
            "k.cl --input x=x.npy --input at=at.npy --arg by=2 --gws 3 --lws 1 --tunable DELAY=2000000,0 "
            "--tuning t.jsonl"
        )
        run_command(tmp_path, f"tune {flags}")
        assert "DELAY=0" in run_command(tmp_path, f"plan {flags}")
        run_command(tmp_path, f"plan {flags} --lowered --output low.json")
        for model in (flags, "low.json --input x=x.npy --input at=at.npy"):
            assert (
                str(np.dtype(dtype).itemsize * 8)
                in run_command(tmp_path, f"run {model} --expect y.npy --rtol 0 --atol 0").split("y: f")[1][:2]
            )


def test_a_kernel_on_halves_runs_wherever_it_is_written_on_the_defines():
    x = random(3, 5).astype(np.float16)
    arguments = {"f16": 1, "name": "by"}, {"scratch_bytes": "2 * count(0)"}
    model = clgraft.Model(kernel_graph(ON_DEFINES, "k", [3, 5], *arguments, dtype="f16"))
    model.set_parameter("y", "by", 0.1)
    assert_array_equal(model(x=x)["y"], x * np.float16(0.1), strict=True)
    assert not model.check(x=x).findings
    assert_array_equal(clgraft.Kernel(ON_DEFINES, buffer_bytes={"kept": "2 * count(x)"})(x, 2), 2 * x, strict=True)


def test_an_openvino_layer_in_an_f16_model(tmp_path):
    (tmp_path / "k.cl").write_text(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        "kernel void k(const global INPUT0_TYPE* x, global OUTPUT0_TYPE* y) {"
        "    INPUT0_TYPE v = x[get_global_id(0)]; y[get_global_id(0)] = v < 0 ? v / 2 : v; }"
    )
    (tmp_path / "layers.xml").write_text(
        '<CustomLayer name="Leaky" type="SimpleGPU" version="1"><Kernel entry="k"><Source filename="k.cl"/></Kernel>'
        '<Buffers><Tensor arg-index="0" type="input" port-index="0"/>'
        '<Tensor arg-index="1" type="output" port-index="0"/></Buffers></CustomLayer>'
    )
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT16, [1, 2, 3, 5])] for name in "xy"]
    model = helper.make_model(helper.make_graph([helper.make_node("Leaky", ["x"], ["y"], domain="my")], "g", *ends))
    model.opset_import.append(helper.make_opsetid("my", 1))
    onnx.save(model, tmp_path / "m.onnx")
    x = random(1, 2, 3, 5).astype(np.float16)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", np.where(x < 0, x / 2, x))
    run_command(
        tmp_path, "run m.onnx --custom-layers layers.xml --input x.npy --expect y.npy --atol 0 --rtol 0 --check"
    )


@pytest.mark.parametrize(
    "code",
    [
        "kernel void k(global const half* x, global half* y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }",
        (
            "kernel void k(global const INPUT0_TYPE* x, global half* y) { "
            "vstore_half(2 * x[get_global_id(0)], get_global_id(0), y); }"
        ),
    ],
)
def test_a_kernel_that_names_half_is_told_what_the_device_lacks(code):
    x = random(4).astype(np.float16)
    if clgraft.Engine().device.supports_f16:
        assert_array_equal(clgraft.Model(kernel_graph(code, "k", [4], dtype="f16"))(x=x)["y"], 2 * x)
        return
    with pytest.raises(clgraft.Error, match=r"The device has no half arithmetic \(cl_khr_fp16\)"):
        clgraft.Model(kernel_graph(code, "k", [4], dtype="f16"))
