from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from models import (
    RELEASE,
    chain,
    check_close,
    check_gelu,
    gelu,
    gelu_node,
    kernel,
    kernel_node,
    model,
    random,
    session,
    tensor,
    unary,
)


def misaligned(values):
    """A copy that starts 4 bytes past a multiple of 64."""
    storage = np.full(values.size + 32, np.nan, np.float32)
    start = (4 - storage.ctypes.data) % 64 // 4
    result = storage[start : start + values.size].reshape(values.shape)
    result[...] = values
    return result


def run_into(running, x, y):
    binding = running.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    running.run_with_iobinding(binding)


def test_gelu_takes_any_shape_and_needs_no_permission():
    nodes = [gelu_node("x", "a"), helper.make_node("Sub", ["a", "x"], ["b"]), gelu_node("b", "y")]
    running = session(model(nodes, [tensor("x")], [tensor("y")]), allow_embedded_kernels=None)
    for shape in [(3, 5), (), (0, 4), (70001,), (2, 1, 3, 1, 2, 1, 1, 2, 3), (3, 5)]:
        x = random(*shape)
        check_close(running.run(None, {"x": x})[0], gelu(gelu(x) - x))


def test_gelu_refuses_other_types():
    with pytest.raises(Exception, match="double"):
        session(model([gelu_node("x", "y")], [tensor("x", [3], TensorProto.DOUBLE)], [tensor("y")]))


def test_shapes_are_inferred_through_both_operators():
    running = session(chain(unary("x[i] * 3"), ["batch", 7]))
    assert running.get_outputs()[0].shape == ["batch", 7]
    for rows in [5, 0, 131]:
        x = random(rows, 7)
        check_close(running.run(None, {"x": x})[0], -gelu(gelu(-x) * 3))


def test_sizes_that_are_not_known_are_not_taken_to_be_equal():
    def repeat(times):
        shape = [f"dim(0, 0) * {times}", "dim(0, -1)", 1]
        return unary("x[i % COUNT]", output_layouts=[{"data_type": "f32", "shape": shape}], defines=count)

    count = {"COUNT": {"expr": "count(0)"}}
    nodes = [kernel_node(["x"], ["a"], repeat(2)), kernel_node(["x"], ["b"], repeat(3))]
    nodes[1].name = "other"
    running = session(model(nodes, [tensor("x", [None, "width"])], [tensor("a"), tensor("b")]))
    first, second = (output.shape for output in running.get_outputs())
    assert first[1:] == second[1:] == ["width", 1]
    assert first[0] != second[0]
    x = random(3, 5)
    for result, times in zip(running.run(None, {"x": x}), [2, 3], strict=True):
        check_close(result, np.tile(x, (times, 1))[..., None])


def test_a_kernel_takes_inputs_of_changing_rank():
    running = session(chain(unary("x[i] * 3"), None, value_info=[tensor("c")]))
    for shape in [(2, 3), (), (4, 1, 5), (6, 2)]:
        x = random(*shape)
        check_close(running.run(None, {"x": x})[0], -gelu(gelu(-x) * 3))


def test_several_inputs_and_outputs_of_several_types():
    descriptor = kernel(
        "global const float* x, global const long* k, global const half* h, global const float* again, "
        "global uchar* positive, global float* sum, volatile global int* count, float scale",
        "positive[i] = x[i] > 0; sum[i] = scale * x[i] + k[i % 3] + vload_half(i, h) * again[i]; "
        "if (x[i] > 0) atomic_inc(count)",
        inputs=4,
        output_layouts=[{"like": 0, "data_type": "bool"}, {"like": 0}, {"data_type": "i32", "shape": []}],
    )
    descriptor["kernel_arguments"][-1:] = [{"output": 2, "fill": 0}, {"f32": 2.5}]
    k = np.array([7, -2, 40], np.int64)
    nodes = [
        helper.make_node("Cast", ["x"], ["h"], to=TensorProto.FLOAT16),
        kernel_node(["x", "k", "h", "x"], ["positive", "sum", "count"], descriptor),
        helper.make_node("Where", ["positive", "sum", "x"], ["y"]),
    ]
    # From 1.19 on, the type of the first output is inferred.
    stated = [tensor("sum")] + ([tensor("positive", None, TensorProto.BOOL)] if RELEASE < (1, 19) else [])
    outputs = [tensor("y"), tensor("count", None, TensorProto.INT32)]
    weights = [numpy_helper.from_array(k, "k")]
    running = session(model(nodes, [tensor("x", ["N", 3])], outputs, initializer=weights, value_info=stated))
    for rows in [11, 0, 4]:
        x = random(rows, 3, seed=rows)
        y, count = running.run(None, {"x": x})
        check_close(y, np.where(x > 0, 2.5 * x + k + x.astype(np.float16) * x.astype(np.float64), x))
        assert count == np.sum(x > 0)


def test_one_input_gives_an_output_of_another_type():
    # Before 1.18 a lone output has a lone input's type, so the input is listed twice.
    inputs = ["x", "x"] if RELEASE < (1, 18) else ["x"]
    descriptor = kernel("global const float* x, global int* y", "y[i] = floor(x[i])")
    descriptor["output_layouts"] = [{"like": 0, "data_type": "i32"}]
    outputs = [tensor("y", None, TensorProto.INT32)]
    running = session(model([kernel_node(inputs, ["y"], descriptor)], [tensor("x", [9])], outputs))
    check_close(running.run(None, {"x": random(9)})[0], np.floor(random(9)))


def test_a_kernel_with_no_input():
    descriptor = kernel("global float* y", "y[i] = i", 0, output_layouts=[{"data_type": "f32", "shape": [5]}])
    nodes = [kernel_node([], ["ramp"], descriptor), helper.make_node("Add", ["x", "ramp"], ["y"])]
    running = session(model(nodes, [tensor("x", [2, 5])], [tensor("y")], value_info=[tensor("ramp")]))
    check_close(running.run(None, {"x": random(2, 5)})[0], random(2, 5) + np.arange(5))


def test_a_kernel_may_use_other_layouts_than_the_model():
    x = random(2, 3, 4, 5)
    like = unary("x[i] + i", input_layouts=[{"order": "byxf"}])
    running = session(model([kernel_node(["x"], ["y"], like)], [tensor("x", x.shape)], [tensor("y")]))
    check_close(running.run(None, {"x": x})[0], x + np.arange(x.size).reshape(2, 4, 5, 3).transpose(0, 3, 1, 2))

    padded = kernel("global const float* x, global float* y", "y[OUTPUT0_OFFSET + i] = -x[i]")
    padded["output_layouts"] = [{"data_type": "f32", "shape": ["count(0)"], "padding": {"lower": [3], "upper": [2]}}]
    running = session(model([kernel_node(["x"], ["y"], padded)], [tensor("x")], [tensor("y")]))
    check_close(running.run(None, {"x": x})[0], -x.ravel())


@pytest.mark.parametrize("use_gelu", [False, True])
def test_the_callers_storage_may_be_misaligned_or_shared(use_gelu):
    wide = kernel(
        "global const float16* x, global float16* y",
        "y[i] = x[get_global_size(0) - 1 - i] + (float)(((size_t)x | (size_t)y) % 64)",
        gws=["count(0) / 16"],
    )
    node = gelu_node("x", "y") if use_gelu else kernel_node(["x"], ["y"], wide)
    running = session(model([node], [tensor("x", ["N", 16])], [tensor("y")]))
    check = check_gelu if use_gelu else check_close
    for seed, rows in enumerate([9, 9, 300]):
        values = random(rows, 16, seed=seed)
        expected = gelu(values) if use_gelu else values[::-1]
        x, y = misaligned(values), misaligned(values * np.nan)
        run_into(running, x, y)
        check(y, expected)
        run_into(running, x, x)
        check(x, expected)


def test_threads_share_a_session_and_make_their_own():
    shared = session(chain(unary("x[i] - 0.75f"), ["N", 3]), parallel=True)

    def work(seed):
        running = shared if seed % 4 else session(chain(unary("x[i] - 0.75f"), ["N", 3]))
        for step in range(25):
            x = random(1 + (seed * 7 + step * 13) % 200, 3, seed=seed * 100 + step)
            check_close(running.run(None, {"x": x})[0], -gelu(gelu(-x) - 0.75))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_a_node_of_a_topology_file_runs_with_its_files(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "factor.h").write_text("#define FACTOR 5\n")
    (tmp_path / "sub" / "k.cl").write_text('#include "factor.h"\n' + unary("x[i] * FACTOR")["kernels_code"])
    node = {"id": "scaled", "type": "custom_gpu_primitive", "inputs": ["z"], **unary(""), "kernel_files": ["sub/k.cl"]}
    del node["kernels_code"]
    x = random(4, 3)
    running = session(chain(node, [4, 3]), kernel_dir=tmp_path)
    check_close(running.run(None, {"x": x})[0], -gelu(gelu(-x) * 5))


@pytest.mark.parametrize(
    ("descriptor", "entries", "message"),
    [
        (unary("1"), {"allow_embedded_kernels": None}, 'node "mine".*clgraft.allow_embedded_kernels to 1'),
        (unary("1"), {"allow_embedded_kernels": "0"}, "clgraft.allow_embedded_kernels to 1"),
        (unary("1"), {"allow_embedded_kernels": "yes"}, "must be 0 or 1"),
        (unary("1"), {"device": "no such thing"}, 'no device matches "no such thing"'),
        (unary("1", device="cpu"), {}, "may not name a device"),
        (unary("1", kernel_files=["k.cl"]), {}, "clgraft.kernel_dir"),
        (unary("1", include_dirs=["."]), {}, "clgraft.kernel_dir"),
        (unary("1", kernel_files=["a/../../k.cl"]), {"kernel_dir": "."}, "stay inside"),
        (unary("1", cuda_files=["/k.cu"]), {"kernel_dir": "."}, "stay inside"),
        (unary("1", type="data"), {}, "type must be custom_gpu_primitive"),
        (unary("1", inputs=1) | {"inputs": ["a", "b"]}, {}, "lists 2 inputs, but the node has 1"),
        (unary("1", gsw=[1]), {}, 'unknown key "gsw"'),
        (unary("1", output_layouts=[{"like": 0}] * 500), {}, "500 output layouts, but the node has 1"),
        ('{"gws": [1], "gws": [2]}', {}, "appears twice"),
        ('{"gws": [1]}, {"id": "more"}', {}, "not valid JSON"),
        pytest.param('{"gws": ' + "[" * 100000 + "]" * 100000 + "}", {}, "nested more than", id="deep"),
        ("[]", {}, "must be a JSON object"),
    ],
)
def test_a_session_is_refused(descriptor, entries, message):
    with pytest.raises(Exception, match=message):
        session(model([kernel_node(["x"], ["y"], descriptor)], [tensor("x", [3])], [tensor("y")]), **entries)


def test_a_bad_descriptor_inside_a_model_is_named():
    with pytest.raises(Exception, match='unknown key "gsw"'):
        session(chain(unary("1", gsw=[1]), [3]))


def test_a_node_needs_its_descriptor():
    node = helper.make_node("CustomKernel", ["x"], ["y"], domain="custom.ops")
    with pytest.raises(Exception, match='string attribute "descriptor"'):
        session(model([node], [tensor("x", [3])], [tensor("y")]))


@pytest.mark.parametrize(
    ("descriptor", "dtype", "message"),
    [
        (unary("nonsense"), np.float32, '(?s)node "mine".*nonsense'),
        (unary("1"), np.float64, '(?s)node "mine".*f64'),
        (unary("1"), np.int32, '(?s)node "mine".*i32'),
    ],
)
def test_a_run_is_refused(descriptor, dtype, message):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [kernel_node(["x"], ["y"], descriptor)]
    running = session(model(nodes, [tensor("x", [3], element)], [tensor("y", None, element)]))
    with pytest.raises(Exception, match=message):
        running.run(None, {"x": np.zeros(3, dtype)})


def test_a_type_that_inference_cannot_see_is_checked_in_the_run():
    outputs = [tensor("y", None, TensorProto.INT8)]
    running = session(model([kernel_node(["x", "x"], ["y"], unary("1"))], [tensor("x")], outputs))
    with pytest.raises(Exception, match="makes output 0 f32, but in the model it is i8"):
        running.run(None, {"x": random(3)})


def test_a_session_runs_again_after_a_failure():
    running = session(chain(unary("x[i] * 3", input_layouts=[{"shape": ["dim(0, 0)", 3]}]), ["N", "M"]))
    with pytest.raises(Exception, match=r"\[2, 4\]"):
        running.run(None, {"x": random(2, 4)})
    check_close(running.run(None, {"x": random(2, 3)})[0], -gelu(gelu(-random(2, 3)) * 3))


def one_kernel(descriptor):
    return session(model([kernel_node(["x"], ["y"], descriptor)], [tensor("x", ["N", 3])], [tensor("y")]))


def test_a_shape_that_is_left_out_is_checked():
    x = np.float32([[1, 2, 3], [4, 5, 6]])
    np.testing.assert_array_equal(one_kernel(unary("2 * x[i]", output_layouts=[{}])).run(None, {"x": x})[0], 2 * x)
    row_sums = unary("x[3 * i] + x[3 * i + 1] + x[3 * i + 2]", output_layouts=[{}], gws=["dim(0, 0)"])
    with pytest.raises(Exception, match="(?s)mine.*give the shape.*unwritten"):
        one_kernel(row_sums).run(None, {"x": x})


def test_a_fault_fails_one_run():
    descriptor = kernel(
        "global const float* x, global float* y, CLGRAFT_FAULTS", "if ((y[i] = x[i]) < 0) CLGRAFT_FAULT(i)"
    )
    descriptor["kernels_code"] = ["#include <clgraft/fault.h>", descriptor["kernels_code"]]
    descriptor["kernel_arguments"].append({"fault": "element {} is negative"})
    running, x = one_kernel(descriptor), np.float32([[1, 2, 3], [4, -5, 6]])
    with pytest.raises(Exception, match="mine.*element 4 is negative"):
        running.run(None, {"x": x})
    np.testing.assert_array_equal(running.run(None, {"x": abs(x)})[0], abs(x))


def test_a_kernel_updates_a_copy_and_takes_a_struct_and_a_template_type():
    descriptor = {
        "kernels_code": (
            "typedef struct { uchar n; double2 by; } gain; kernel void k(gain g, global T* y) { "
            "y[get_global_id(0)] *= g.n * g.by.y; }"
        ),
        "kernel_entry_point": "k",
        "kernel_arguments": [{"struct": [{"u8": 4}, {"f64": [0, 0.5]}]}, {"output": 0, "from_input": 0}],
        "output_layouts": [{}],
        "gws": ["count(0) - 1"],
        "global_offset": [1],
    }
    for dtype in map(np.dtype, ("float64", "float16", "uint16", "uint32", "uint64", "int16")):
        ends = [[tensor(name, [3, 5], helper.np_dtype_to_tensor_dtype(dtype))] for name in "xy"]
        x = np.arange(1, 16, dtype=dtype).reshape(3, 5)
        (y,) = session(model([kernel_node(["x"], ["y"], descriptor)], *ends)).run(None, {"x": x})
        assert (y.dtype, y.ravel().tolist(), x.sum()) == (dtype, [1, *range(4, 31, 2)], 120)


def test_a_kernel_takes_images():
    body = "const int2 at = (int2)(i, get_global_id(1)); write_imagef(y, at, -read_imagef(x, s, at))"
    descriptor = kernel(
        "read_only image2d_t x, write_only image2d_t y, sampler_t s", body, gws=["dim(0, 1)", "dim(0, 0)"]
    )
    descriptor["kernel_arguments"].append({"sampler": "CLK_ADDRESS_CLAMP"})
    running = session(model([kernel_node(["x"], ["y"], descriptor)], [tensor("x", ["H", 5, "C"])], [tensor("y")]))
    for shape in [(3, 5, 4), (2, 5, 3), (3, 5, 4)]:
        x = random(*shape)
        np.testing.assert_array_equal(running.run(None, {"x": x})[0], -x)
