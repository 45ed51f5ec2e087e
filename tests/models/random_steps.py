"""The ways in which a random graph grows."""

import math

import numpy as np
from onnx import TensorProto

from random_graphs import are_fixed, each, least, require


def activate(graph, x, shape):
    if graph.below(2):
        return graph.add(graph.pick("Relu", "Neg", "Abs", "Identity"), x)
    smooth = ("Tanh", "Sigmoid", "Erf", "Gelu", "HardSwish", "Softplus", "Mish", "Elu", "LeakyRelu", "Sin")
    return graph.add(graph.pick(*smooth), x, rounds=True)


def combine(graph, x, shape):
    op_type = graph.pick("Add", "Add", "Sub", "Mul", "Max", "Min")
    return graph.add(op_type, *graph.random.permutation([x, graph.partner(shape)]).tolist(), rounds=op_type == "Mul")


def select(graph, x, shape):
    other = graph.partner(shape)
    require({x, other} <= graph.exact)
    condition = graph.add(graph.pick("Less", "Equal", "GreaterOrEqual"), x, other)
    return graph.add("Where", condition, graph.partner(shape), x)


def through_integers(graph, x, shape):
    require(x in graph.exact and shape)
    if graph.below(2):
        axis = graph.below(len(shape))
        whole = graph.add("ArgMax", x, axis=axis, keepdims=graph.below(2), select_last_index=graph.below(2))
    else:
        whole = graph.add("Cast", x, to=graph.pick(TensorProto.INT8, TensorProto.INT32, TensorProto.BOOL))
        whole = transpose(graph, whole, shape)
    return graph.add("CastLike", whole, x)


def from_sizes(graph, x, shape):
    """Values that follow from a shape, as positions and causal masks do."""
    require(shape)
    if len(shape) > 1 and graph.below(2):
        ones = graph.add("Expand", graph.reals(1), graph.size_list(x, shape[-2:]))
        return graph.add("Mul", x, graph.add("Trilu", ones, upper=graph.below(2)))
    length = graph.add("Squeeze", graph.length(x, -1))
    positions = graph.add("Range", graph.integers(0), length, graph.integers(1))
    return graph.add("Add", x, graph.add("CastLike", graph.pick(positions, positions, length), x))


def transpose(graph, x, shape):
    require(len(shape) > 1)
    return graph.add("Transpose", x, perm=graph.random.permutation(len(shape)).tolist())


def reshape(graph, x, shape):
    axis = graph.below(len(shape) + 1)
    counts = np.prod([each(size) for size in [1, *shape[axis : axis + 2]]], axis=0).tolist()
    first = graph.pick(*(size for size in range(1, counts[0] + 1) if math.gcd(*counts) % size == 0))
    middle = graph.pick([-1], [first, -1], [-1, 1, first])
    return graph.add("Reshape", x, graph.size_list(x, shape[:axis] + middle + shape[axis + 2 :]))


def cut(graph, x, shape):
    require(shape)
    axis = graph.below(len(shape))
    first = graph.below(least(shape[axis]))
    from_end = graph.add("Sub", graph.length(x, axis), graph.integers([first])) if graph.below(2) else None
    if first and from_end and graph.below(2):
        sizes = graph.add("Concat", graph.integers([first]), from_end, axis=0)
        return graph.add("Split", x, sizes, axis=axis, outputs=2)
    step = graph.pick(1, 1, 2, -1, -3)
    start, end = (graph.integers([0]), from_end) if from_end and step > 0 else (graph.integers([first]), None)
    return graph.add("Slice", x, start, end or graph.integers([step * 1000]), *map(graph.integers, ([axis], [step])))


def join(graph, x, shape):
    require(shape)
    axis = graph.below(len(shape))

    def fits(other):
        return len(other) == len(shape) and all(i == axis or size == shape[i] for i, size in enumerate(other))

    others = [name for name in graph.live if fits(graph.shape(name))]
    others.append(graph.fresh([*shape[:axis], graph.any_size(), *shape[axis + 1 :]]))
    return graph.add("Concat", graph.pick(*others), x, *others[: graph.below(2)], axis=axis)


def gather(graph, x, shape):
    require(shape)
    axis = graph.below(len(shape))
    op_type = graph.pick("Gather", "Gather", "GatherElements")
    sizes = graph.pick([], [5], [2, 3]) if op_type == "Gather" else [1 + graph.below(least(size)) for size in shape]
    limit = least(shape[axis])
    indices = graph.keep(lambda _: graph.random.integers(-limit, limit, sizes), is_input=graph.below(2) == 0)
    return graph.add(op_type, x, indices, axis=axis)


def enlarge(graph, x, shape):
    require(shape)
    op_type = graph.pick("Pad", "Pad", "Tile", "Expand")
    if op_type == "Tile":
        return graph.add(op_type, x, graph.integers([graph.pick(1, 1, 2, 3) for _ in shape]))
    if op_type == "Expand":
        sizes = [graph.pick(2, shape[0])] * graph.below(2) + [3 if size == 1 else 1 for size in shape]
        return graph.add(op_type, x, graph.size_list(x, sizes))
    pads = [graph.below(min(least(size), 3)) for size in shape * 2]
    return graph.add(op_type, x, graph.integers(pads), mode=graph.pick("constant", "edge", "reflect"))


def resize(graph, x, shape):
    require(len(shape) == 4)
    sizes = graph.size_list(x, [*shape[:2], graph.size(), graph.size()])
    return graph.add("Resize", x, "", "", sizes, mode=graph.pick("linear", "cubic"), rounds=True)


def multiply(graph, x, shape):
    require(shape)
    batch = [graph.pick(size, 1) for size in shape[graph.below(len(shape)) : -2]]
    if len(shape) > 1 and graph.below(3) == 0:
        return graph.add("MatMul", graph.weights([*batch, graph.size(), shape[-2]], shape[-2]), x, rounds=True)
    if len(shape) == 2 and graph.below(2):
        columns, turned = graph.size(), graph.below(2)
        b = graph.weights([columns, shape[1 - turned]], shape[1 - turned])
        return graph.add("Gemm", x, b, graph.fresh([columns]), transA=turned, transB=1, alpha=0.5, rounds=True)
    return graph.add("MatMul", x, graph.weights([*batch, shape[-1], graph.any_size()], shape[-1]), rounds=True)


def window(graph, shape):
    require(3 <= len(shape) <= 5)
    side = graph.pick(1, 3, 3, None)
    sizes = [min(side or 1 + graph.below(4), least(size)) for size in shape[2:]]
    return {
        "kernel_shape": sizes,
        "strides": [1 if side == 3 else 1 + graph.below(2) for _ in sizes],
        "pads": [graph.below((size + 1) // 2) for size in sizes * 2],
    }


def convolve(graph, x, shape):
    attributes = window(graph, shape)
    sizes, channels = attributes["kernel_shape"], shape[1]
    require(are_fixed(channels))
    groups = graph.pick(1, 1, channels, 2 - channels % 2)
    filters = groups * (graph.pick(3, 16, 32, 32) if groups == 1 else graph.pick(1, 1, 3))
    op_type = graph.pick("Conv", "Conv", "Conv", "ConvTranspose")
    first = [filters, channels // groups] if op_type == "Conv" else [channels, filters // groups]
    operands = [graph.weights(first + sizes, math.prod(sizes) * channels // groups), graph.fresh([filters])]
    y = graph.add(op_type, x, *operands[: 1 + graph.below(2)], group=groups, rounds=True, **attributes)
    return normalise_batch(graph, y, graph.shape(y)) if graph.below(3) == 0 else y


def pool(graph, x, shape):
    op_type = graph.pick("MaxPool", "AveragePool")
    return graph.add(op_type, x, rounds=op_type == "AveragePool", **window(graph, shape))


def reduce(graph, x, shape):
    require(shape)
    axes = graph.random.permutation(len(shape))[: 1 + graph.below(2)]
    if graph.below(6) == 0:
        return graph.add("CumSum", x, graph.integers(axes[0]), reverse=graph.below(2), rounds=True)
    op_type = graph.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2")
    return graph.add(op_type, x, graph.integers(axes), keepdims=graph.below(2), rounds=op_type != "ReduceMax")


# It keeps a row that is nearly flat from magnifying earlier rounding.
LARGE_EPSILON = 0.5


def normalise_batch(graph, x, shape):
    channels = shape[1:2] or [1]
    require(shape and are_fixed(*channels))
    operands = [graph.fresh(channels, is_input=False) for _ in range(3)] + [graph.reals(np.full(channels, 1.5))]
    return graph.add("BatchNormalization", x, *operands, epsilon=LARGE_EPSILON, rounds=True)


def normalise(graph, x, shape):
    require(shape)
    axis = graph.below(len(shape))
    op_type = graph.pick("Softmax", "LogSoftmax", "LayerNormalization", "InstanceNormalization", "BatchNormalization")
    if op_type.endswith("Softmax"):
        return graph.add(op_type, x, axis=axis, rounds=True)
    if op_type == "LayerNormalization":
        return graph.add(op_type, x, graph.fresh(shape[axis:]), axis=axis, epsilon=LARGE_EPSILON, rounds=True)
    if op_type == "BatchNormalization":
        return normalise_batch(graph, x, shape)
    require(len(shape) > 2)
    return graph.add(op_type, x, graph.fresh(shape[1:2]), graph.fresh(shape[1:2]), epsilon=LARGE_EPSILON, rounds=True)


def spell_gelu(graph, x, shape):
    erf = graph.add("Erf", graph.add("Div", x, graph.reals(math.sqrt(2)), rounds=True))
    # With another constant it only looks like GELU.
    half = graph.reals(graph.pick(0.5, 0.5, 0.5, 0.75))
    return graph.add("Mul", graph.add("Mul", x, graph.add("Add", erf, graph.reals(1))), half)


def spell_normalisation(graph, x, shape):
    """Layer or RMS normalisation. Its axes may not be the last, and its scale may be narrower or wider than x."""
    require(shape)
    axes = graph.pick([-1], [-1], [len(shape) - 1], [-2, -1][-len(shape) :], [0])
    if graph.below(2):
        x = graph.add("Sub", x, graph.add("ReduceMean", x, graph.integers(axes), rounds=True))
    square = graph.add("Pow", x, graph.reals(2), rounds=True) if graph.below(2) else graph.add("Mul", x, x, rounds=True)
    mean = graph.add("ReduceMean", square, graph.integers(axes))
    root = graph.add("Sqrt", graph.add("Add", mean, graph.reals(LARGE_EPSILON)))
    y = graph.add("Div", x, root) if graph.below(2) else graph.add("Mul", x, graph.add("Reciprocal", root))
    spanned = [graph.pick(1, 3) if size == 1 else size if are_fixed(size) else 1 for size in shape[-len(axes) :]]
    for op_type in ("Mul", "Add")[: graph.below(3)]:
        y = graph.add(op_type, y, graph.fresh(graph.pick(spanned, spanned, [1, *spanned], []), is_input=False))
    return y


STEPS = (
    *(activate, combine, transpose, reshape, convolve, multiply) * 2,
    *(select, through_integers, from_sizes, cut, join, gather, enlarge, resize, pool, reduce, normalise),
    *(spell_gelu, spell_normalisation),
)
