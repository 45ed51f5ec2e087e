"""Products and convolutions of 8-bit tensors, against NumPy's integers."""

import itertools
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clgraft
from small_models import RANDOM, assert_near, model, node, normal, reference

F = np.float32
TYPES = list(itertools.product((np.uint8, np.int8), repeat=2))
# A processor without a dot product of its own takes "halves" for both.
WAYS = [{"choices": {"byte_product": "dot"}}, {"choices": {"byte_product": "halves"}}, {"kernel_style": "gpu"}]
WAYS += [{"choices": {"byte_product": "halves", "register_tile": "6x64"}}, {"choices": {"register_tile": "6x16"}}]
WAYS.append({"kernel_style": "gpu", "choices": {"gemm_split": "on", "gemm_tile": "64"}})


def anywhere(dtype, *shape):
    """A third of them are at each end of the range, where sums of pairs saturate."""
    limits = np.iinfo(dtype)
    return np.asarray(RANDOM.integers(limits.min - 255, limits.max + 256, shape).clip(limits.min, limits.max), dtype)


def convolved(x, w, groups, strides, dilations, pads):
    x = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]])
    spans = [(size - 1) * step + 1 for size, step in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, (2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    grouped = windows.reshape(len(x), groups, -1, *windows.shape[2:])
    sums = np.einsum("ngcyxij,gfcij->ngfyx", grouped, w.reshape(groups, -1, *w.shape[1:]))
    return sums.reshape(len(x), -1, *sums.shape[3:])


def cases(first, second, is_small=False):
    """Gives a model, its inputs and its exact outputs."""
    nodes, inputs, constants, expected = [], {}, {}, {}

    def add(op_type, a, b, a_zero, b_zero, work, **attributes):
        name = f"case{len(nodes)}"
        inputs.update({name + "a": a, name + "az": a_zero.ravel() if a_zero.ndim else a_zero})
        (inputs if len(nodes) % 3 == 2 else constants).update(
            {name + "b": b, name + "bz": b_zero.ravel() if b_zero.ndim else b_zero}
        )
        nodes.append(node(op_type, f"{name}a,{name}b,{name}az,{name}bz", name, **attributes))
        expected[name] = work(a.astype(np.int64) - a_zero, b.astype(np.int64) - b_zero).astype(np.int32)

    middle = np.array(128 if second is np.uint8 else 0, second)
    large = [] if is_small else [((13, 4099), (4099, 300)), ((2, 9000), (9000, 3)), ((1, 33001), (33001, 2))]
    # A GPU takes four bytes at a time where the depth allows it, and sixteen where that does.
    in_words = [((7, 36), (36, 19)), ((2, 1, 3, 48), (3, 48, 8)), ((1, 80), (80, 21)), ((44,), (44, 3))]
    for left, right in [((7, 37), (37, 19)), ((2, 1, 3, 5), (3, 5, 17)), ((1,), (1, 2)), *in_words, *large]:
        add("MatMulInteger", anywhere(first, *left), anywhere(second, *right), anywhere(first), middle, np.matmul)
    add(
        "MatMulInteger",
        anywhere(first, 8, 21),
        anywhere(second, 21, 5),
        anywhere(first, 8, 1),
        anywhere(second, 5),
        np.matmul,
    )
    for channels, filters, groups, strides, dilations in [
        (6, 17, 1, [2, 1], [1, 1]),
        (34, 6, 2, [1, 2], [2, 2]),
        (5, 5, 5, [1, 1], [1, 2]),
        (24, 6, 2, [1, 2], [2, 1]),
        (16, 12, 1, [1, 1], [1, 1]),
    ]:
        window = {"strides": strides, "dilations": dilations, "pads": [1, 0, 2, 1]}
        x, w = anywhere(first, 2, channels, 5, 7), anywhere(second, filters, channels // groups, 2, 3)
        add(
            "ConvInteger",
            x,
            w,
            anywhere(first),
            anywhere(second, filters, 1, 1, 1),
            lambda x, w, groups=groups, window=window: convolved(x, w, groups, **window),
            group=groups,
            **window,
        )
    return model(nodes, inputs, ",".join(expected), constants), inputs, expected


@pytest.mark.parametrize(
    ("types", "way"),
    [(TYPES[types], WAYS[way]) for types, way in ((1, 0), (2, 0), (0, 1), (3, 1), (2, 2), (1, 3), (0, 4), (1, 5))],
)
def test_the_sums_are_exact_over_the_whole_range(types, way):
    serialised, inputs, expected = cases(*types)
    loaded = clgraft.Model(clgraft.load_onnx(serialised), **way)
    for name, actual in loaded(inputs).items():
        assert_array_equal(actual, expected[name], name, strict=True)
    assert loaded.check(inputs).findings == []


def test_the_kernels_in_plain_opencl_c_on_oclgrind(tmp_path):
    serialised, inputs, expected = cases(np.int8, np.int8, is_small=True)
    (tmp_path / "bytes.onnx").write_bytes(serialised)
    words = [
        Path(clgraft.__file__).with_name("bin") / "clgraft",
        "run",
        "bytes.onnx",
        "--check=deep",
        "--kernel-style=cpu",
    ]
    for flag, arrays in (("--input", inputs), ("--expect", expected)):
        for name, array in arrays.items():
            np.save(tmp_path / name, array)
            words += [flag, f"{name}={name}.npy"]
    subprocess.run(words, cwd=tmp_path, check=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantisers_fuse_into_integer_kernels(dtype):
    def rounded(name):
        return [
            node("QuantizeLinear", f"{name},step,zero", f"{name}8"),
            node("DequantizeLinear", f"{name}8,step,zero", f"{name}r"),
        ]

    nodes = [
        *rounded("x"),
        node("DequantizeLinear", "w8,by_filter,zeros", "w", axis=0),
        node("DequantizeLinear", "m8,by_filter,zeros", "m", axis=0),
        node("DequantizeLinear", "n8,by_filter,zeros", "n", axis=1),
        node("Conv", "xr,w,bias", "c", pads=[1, 1, 0, 1]),
        *rounded("c"),
        node("MaxPool", "cr", "p", kernel_shape=[2, 2], pads=[1, 0, 0, 0]),
        node("Flatten", "p", "f", axis=3),
        *rounded("f"),
        node("Gemm", "fr,m,bias", "y", transB=1, alpha=0.5, beta=2.0),
        node("MatMul", "fr,n", "z"),
        # These scales differ along the depth, so the product must stay in floats.
        node("MatMul", "fr,m", "deep"),
    ]
    weights = {
        name: anywhere(np.int8, *shape) for name, shape in (("w8", (6, 3, 3, 3)), ("m8", (6, 6)), ("n8", (6, 6)))
    }
    # With powers of two, the floats are exact too.
    scales = {
        "step": F(2**-4),
        "by_filter": F(2.0 ** RANDOM.integers(-10, -7, 6)),
        "bias": F(RANDOM.integers(-9, 9, 6) / 8),
    }
    inputs = {"x": normal(2, 3, 5, 7)}
    serialised = model(
        nodes, inputs, "y,z,deep", {**weights, **scales, "zero": dtype(100), "zeros": np.zeros(6, np.int8)}, 21
    )
    loaded = clgraft.Model(clgraft.load_onnx(serialised))
    actual = loaded(inputs)
    for name, expected in reference(serialised)(inputs).items():
        assert_near(actual[name], expected, 1e-6, name)
    plan = loaded.plan(inputs).text
    assert "c + c8 (" in plan and "xr" not in plan and "cr" not in plan
