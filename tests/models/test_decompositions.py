"""The operators that are made of others, against ONNX Runtime.

A family is one model, so that its kernels compile together. All its sizes are named, and it runs at several.
"""

import os
import re

import numpy as np
import pytest

import clgraft
from small_models import RANDOM, assert_near, model, node, normal, reference

F = np.float32


def whole(low, high, *shape, dtype=np.int64):
    return RANDOM.integers(low, high, shape, dtype)


class Known:
    """An input that is a constant of the model."""

    def __init__(self, value):
        self.value = np.asarray(value)


def op(op_type, *inputs, outputs=1, **attributes):
    return op_type, inputs, outputs, attributes


def elements(n):
    x, bits = normal(n, 7), whole(-128, 128, n, 7, dtype=np.int8)
    return [
        op("Celu", x, alpha=0.7),
        op("Softsign", x),
        op("ThresholdedRelu", x, alpha=0.3),
        op("Shrink", x, bias=0.25, lambd=0.6),
        op("Shrink", bits, bias=-2.0, lambd=30.0),
        op("Shrink", bits, bias=128.0),
        op("BitwiseXor", bits, whole(-128, 128, 7, dtype=np.int8)),
        op("BitwiseNot", bits),
        op("BitShift", whole(0, 2**32, n, 7, dtype=np.uint32), whole(0, 32, 7, dtype=np.uint32), direction="LEFT"),
    ]


def statistics(n):
    x, last = normal(2, n, 7), Known([-1])
    return [
        op("ReduceLogSumExp", 100 * x, last, keepdims=0),
        op("ReduceLogSum", np.abs(x), Known([0, 2])),
        op("ReduceL1", whole(-9, 9, n, 3, dtype=np.int32), last),
        op("ReduceSumSquare", x, Known([1])),
        op("LpNormalization", x, axis=1, p=1),
        op("MeanVarianceNormalization", x, axes=[0, 2]),
        op("Hardmax", whole(0, 3, 2, n, 7).astype(F), axis=1),
        op("LpPool", normal(2, 3, n + 4, 7), kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 0, 1], p=3),
        op("GlobalLpPool", x),
        op("SoftmaxCrossEntropyLoss", normal(n, 4, 3), whole(0, 4, n, 3), normal(4), ignore_index=1, reduction="sum"),
    ]


def einsums(n):
    return [
        op("Einsum", normal(2, 3, n, 4), normal(2, 3, 6, 4), equation="bhqd,bhkd->bhqk"),
        op("Einsum", normal(2, n, 3), normal(3, 4), normal(4, n), equation="...ij, jk, ki"),
        op("Einsum", normal(n, 2, n), normal(3), equation="iji,k->kij"),
        op("Einsum", normal(3, 1, n), normal(1, 4, n), equation="...i,...i->..."),
        op("Einsum", whole(-9, 9, n, 3), whole(-9, 9, 2, 3), equation="aZ,BZ->Ba"),
        op("Einsum", normal(n, 3), equation="ij->"),
    ]


def indexing(n):
    x, ties = normal(4, n, 6), whole(0, 5, 3, n + 40, 2)
    tuples = np.stack([whole(-4, 4, 3, 2), whole(0, n, 3, 2)], -1)
    return [
        op("ScatterElements", x, whole(-6, 6, 3, n, 9), normal(3, n, 9), axis=-1, reduction="add"),
        op("ScatterElements", x, whole(0, 4, 5, n, 2), normal(5, n, 2), reduction="max"),
        op("ScatterND", x, tuples, normal(3, 2, 6), reduction="mul"),
        op("ScatterND", x > 0, Known([[2], [-1]]), normal(2, n, 6) > 0),
        op("TopK", ties, Known([17]), outputs=2, axis=1),
        op("TopK", x, Known([6]), outputs=2, largest=0),
        op("ReverseSequence", x, whole(1, n + 1, 4), batch_axis=0, time_axis=1),
        op("OneHot", whole(-7, 7, n, 2), Known(5), normal(2), axis=1),
        op("EyeLike", normal(n, 4), k=1, dtype=7),
        op("CenterCropPad", x, Known([7, 3]), axes=[0, 2]),
        op("Col2Im", normal(n, 12, 15), Known([5, 6]), Known([2, 3]), strides=[2, 1], pads=[1, 1, 0, 0]),
    ]


def sampling(n):
    x, grid = normal(2, 3, n + 1, 6), 1.2 * normal(2, 4, n, 2)
    return [
        op("GridSample", x, grid),
        op("GridSample", x, grid, mode="nearest", padding_mode="reflection", align_corners=1),
        op("GridSample", x, grid, mode="cubic", padding_mode="reflection"),
        op("GridSample", normal(1, 2, 3, n, 5), normal(1, 2, n, 4, 3), padding_mode="border"),
        op("AffineGrid", normal(2, 2, 3), Known([2, 3, 4, 5])),
    ]


def signals(n):
    return [
        op("DFT", normal(2, n + 4, 3, 2), None, Known(1)),
        op("DFT", normal(2, n + 4, 2), Known(8), inverse=1),
        op("DFT", normal(n, 7, 1), onesided=1),
        op("STFT", normal(2, 20 + n, 1), Known(3), normal(8)),
        op("STFT", normal(2, 20 + n), Known(4), normal(6)),
    ]


def recurrent(n):
    def layer(op_type, gates, directions, *more, **attributes):
        weights = [0.4 * normal(directions, gates * 19, size) for size in (4, 19)]
        lengths = np.int32([n, (n + 1) // 2, 1])
        given = (normal(n, 3, 4), *weights, normal(directions, gates * 38), lengths, normal(directions, 3, 19), *more)
        return op(op_type, *given, outputs=2 + (gates == 4), hidden_size=19, **attributes)

    functions = ["HardSigmoid", "Softsign", "Sigmoid", "LeakyRelu"]
    return [
        layer("LSTM", 4, 2, normal(2, 3, 19), normal(2, 57), direction="bidirectional"),
        layer("LSTM", 4, 1, input_forget=1, clip=0.8),
        layer("GRU", 3, 1, direction="reverse", linear_before_reset=1),
        layer(
            "GRU",
            3,
            2,
            direction="bidirectional",
            activations=functions,
            activation_alpha=[0.3, 0.1],
            activation_beta=[0.4],
        ),
        layer("RNN", 1, 2, direction="bidirectional"),
    ]


def quantisers(n):
    def unsigned(*shape):
        return whole(0, 256, *shape, dtype=np.uint8)

    x, scales, zero = normal(n, 3, 5), F([0.01, 0.02, 0.03]), Known(np.uint8(120))
    image, filters = unsigned(2, 6, n + 4, 7), Known(unsigned(4, 3, 3, 2))
    window = {"group": 2, "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}
    factor, wide = Known(F(2**-7)), Known(F(2**-4))
    return [
        op("QuantizeLinear", x, scales, whole(-9, 9, 3, dtype=np.int8)),
        op("QuantizeLinear", x, 0.01 + np.abs(normal(n, 3, 3)), unsigned(n, 3, 3), axis=2, block_size=2),
        op("DequantizeLinear", unsigned(n, 3, 5), scales, unsigned(3)),
        op("DynamicQuantizeLinear", x, outputs=3),
        op("MatMulInteger", unsigned(2, n, 600), Known(unsigned(600, 19)), zero, unsigned(19)),
        op("QLinearMatMul", unsigned(n, 30), factor, zero, unsigned(30, 5), factor, zero, wide, zero),
        op(
            "QLinearMatMul",
            unsigned(9),
            factor,
            zero,
            unsigned(2, 9, n),
            F(2.0 ** -whole(6, 9, 2, 1, n)),
            unsigned(2, 1, n),
            wide,
            zero,
        ),
        op("ConvInteger", image, filters, zero, zero, **window),
        op(
            "QLinearConv",
            image,
            factor,
            zero,
            filters,
            factor,
            zero,
            wide,
            zero,
            whole(-999, 999, 4, dtype=np.int32),
            **window,
        ),
    ]


def selections(n):
    x, few = normal(3, n, 70), whole(0, 3, n + 20, 2, 2)
    corners = RANDOM.uniform(0, 30, (2, 60 * n, 2))
    boxes, scores = F(np.concatenate([corners + 3, corners], -1)), F(RANDOM.random((2, 3, 60 * n)))
    images, owners = normal(2, 3, n + 6, 9), whole(0, 2, n + 2)
    regions = F(np.sort(RANDOM.uniform(-4, 24, (n + 2, 2, 2)), 1).reshape(-1, 4))
    return [
        op("NonZero", np.maximum(x, 0)),
        op("NonZero", few > 5),
        op("Compress", x, normal(66) > 0, axis=-1),
        op("Compress", few, normal(9) > 0),
        op("Unique", F(whole(-4, 9, n, 7)), outputs=4),
        op("Unique", few, outputs=4, axis=0, sorted=0),
        op("NonMaxSuppression", boxes, scores, Known([2**63 - 1]), F([0.2]), F([0.1])),
        op("NonMaxSuppression", boxes, scores, np.int64([n]), F([0.4]), center_point_box=1),
        op("RoiAlign", images, regions, owners, output_height=2, output_width=3, spatial_scale=0.5),
        op(
            "RoiAlign",
            images,
            regions,
            owners,
            output_width=2,
            sampling_ratio=2,
            mode="max",
            coordinate_transformation_mode="output_half_pixel",
        ),
    ]


def quantised_layers(n):
    """The scales are powers of two, so that no result lies just beside the edge between two steps."""

    def operand(*shape, scale=2**-5, zero=131):
        return whole(0, 256, *shape, dtype=np.uint8), Known(F(scale)), Known(np.uint8(zero))

    result, weights = (Known(F(2**-4)), Known(np.uint8(100))), Known(whole(-60, 60, 19, 7, dtype=np.int8))
    scales, zero = Known(F(2.0 ** -whole(6, 9, 7))), Known(np.zeros(7, np.int8))
    return [
        op("ms.QLinearAdd", *operand(n, 7, scale=0.125), *operand(7, scale=0.0625), *result),
        op("ms.QLinearMul", *operand(n, 7, scale=0.25), *operand(n, 1, scale=0.25, zero=7), *result),
        op("ms.QLinearSigmoid", *operand(n, 7), Known(F(2**-8)), Known(np.uint8(0))),
        op("ms.QLinearLeakyRelu", *operand(n, 7, scale=0.5), *result, alpha=0.25),
        op("ms.QLinearGlobalAveragePool", *operand(n, 3, 3, 5, scale=0.25), *result),
        op("ms.QLinearAveragePool", *operand(1, 2, n + 3, 7, scale=0.25), *result, kernel_shape=[3, 1]),
        op("ms.QLinearSoftmax", *operand(n, 7), Known(F(2**-8)), Known(np.uint8(0)), opset=13, axis=-1),
        op("ms.QLinearConcat", *result, *operand(n, 3, scale=0.125), *operand(n, 2, scale=0.0625), axis=1),
        op("ms.QGemm", *operand(n, 19), weights, scales, zero, Known(whole(-99, 99, 7, dtype=np.int32)), alpha=0.5),
        op(
            "ms.MatMulIntegerToFloat",
            operand(2, n, 19)[0],
            weights,
            Known(F(0.1)),
            scales,
            np.array(9, np.uint8),
            zero,
            normal(7),
        ),
        op("ms.DynamicQuantizeMatMul", normal(n, 19), weights, scales, zero, normal(7)),
    ]


def assembled(cases):
    nodes, inputs, constants = [], {}, {}
    for index, (op_type, given, outputs, attributes) in enumerate(cases):
        names = ["" if value is None else f"{op_type}{index}.in{i}" for i, value in enumerate(given)]
        inputs |= {name: value for name, value in zip(names, given, strict=True) if isinstance(value, np.ndarray)}
        constants |= {name: value.value for name, value in zip(names, given, strict=True) if isinstance(value, Known)}
        results = ",".join(f"{op_type}{index}.out{i}" for i in range(outputs))
        nodes.append(node(op_type, ",".join(names), results, **attributes))
    named = {name: (value.dtype, [None] * value.ndim) for name, value in inputs.items()}
    return model(nodes, named, ",".join(name for item in nodes for name in item.output), constants, 21), inputs


def run(*cases):
    serialised, inputs = assembled(cases)
    return list(clgraft.Model(clgraft.load_onnx(serialised))(inputs).values())


@pytest.mark.parametrize(
    ("family", "style"),
    [
        *((family, "cpu") for family in (elements, statistics, einsums, indexing, sampling, signals, quantisers)),
        (quantised_layers, "cpu"),
        *((family, style) for family in (recurrent, selections) for style in ("cpu", "gpu")),
    ],
)
def test_against_onnx_runtime(family, style):
    serialised, _ = assembled(family(5))
    loaded, expected_for = clgraft.Model(clgraft.load_onnx(serialised), kernel_style=style), reference(serialised)
    for size in (5, 6, 1):
        _, inputs = assembled(family(size))
        actual = loaded(inputs)
        for name, expected in expected_for(inputs).items():
            if expected.dtype.kind == "f":
                assert_near(actual[name], expected, 2e-5, name)
            else:
                np.testing.assert_array_equal(actual[name], expected, name, strict=True)
    assert loaded.check(inputs).findings == []


@pytest.mark.skipif("CUDA_HOME" not in os.environ, reason="it needs NVRTC")
def test_their_own_kernels_compile_for_cuda():
    serialised, inputs = assembled(
        [*indexing(5)[:5], *recurrent(5), *selections(5)[-2:], *quantisers(5)[-2:], op("RandomNormalLike", normal(9))]
    )
    plan = clgraft.Model(clgraft.load_onnx(serialised), clgraft.Engine("sm_90")).plan(inputs)
    launched = set(re.findall(r"LaunchKernel \d+: ([A-Za-z]+)", plan.text))
    assert launched == {
        "ScatterElements",
        "ScatterND",
        "TopK",
        "LSTM",
        "GRU",
        "RNN",
        "RoiAlign",
        "ConvInteger",
        "QLinearConv",
        "RandomNormalLike",
    }
    # Only a run could plan what follows these, but the first segment is compiled before it is launched.
    serialised, inputs = assembled(selections(5)[:7])
    with pytest.raises(clgraft.Error, match="only serves to compile"):
        clgraft.Model(clgraft.load_onnx(serialised), clgraft.Engine("sm_90")).plan(inputs)


def test_nan_is_the_greatest_to_top_k():
    x = F([1, np.nan, np.inf, -3, np.nan])
    _, first, _, last = run(op("TopK", x, Known([3]), outputs=2), op("TopK", x, Known([5]), outputs=2, largest=0))
    assert (first.tolist(), last.tolist()) == ([1, 4, 2], [3, 0, 2, 1, 4])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("ScatterND", normal(4, 6), np.int64([[1, 6]]), normal(1)), "the index 6 is outside"),
        (op("ScatterElements", normal(4, 6), np.int64([[-5]]), normal(1, 1)), "the index -5 is outside"),
        (op("ScatterND", normal(4, 6), np.int64([[1]]), normal(1, 5)), r'"updates" must be \[1, 6\]'),
        (op("ScatterElements", normal(0), np.int64([0]), normal(1)), "has no elements"),
        (op("TensorScatter", normal(1, 3, 1), normal(1, 2, 1), np.int64([-1])), "is outside"),
        (op("ReverseSequence", normal(3, 2), np.int64([-1, 3])), "is outside"),
        (op("TopK", normal(4), Known([5]), outputs=2), "from 0 to 4"),
        (op("Einsum", normal(2, 3), normal(4), equation="ij,j"), "has 4 elements"),
        (op("Einsum", normal(2, 3), equation="ij->ik"), "be in an input"),
        (op("RNN", normal(2, 1, 3), normal(1, 4, 3), normal(1, 4, 4), None, np.int32([3])), "sequence length 3"),
        (op("DFT", normal(1, 4097, 1)), "1 to 4096 elements"),
        (op("QuantizeLinear", normal(2, 3), normal(2)), r'"y_scale" must be \[3\]'),
    ],
)
def test_misfits_are_errors(case, message):
    with pytest.raises(clgraft.Error, match=message):
        run(case)


def test_where_the_reference_and_onnx_runtime_differ():
    x = F(np.arange(8))
    backwards, strided, resized = run(
        op("Slice", x, Known([3]), Known([2**63 - 1]), Known([0]), Known([-1])),
        op("Conv", x.reshape(1, 1, 8), F([[[1]]]), auto_pad="SAME_UPPER", strides=[4]),
        op("Resize", np.uint8([[0, 3]]), None, None, Known([1, 4]), mode="linear"),
    )
    assert (backwards.tolist(), strided.ravel().tolist(), resized[0].tolist()) == ([], [0, 4], [0, 1, 2, 3])
