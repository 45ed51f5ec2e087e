"""Random ONNX graphs, grown a node at a time. ONNX Runtime runs each node alone, which gives the reference values."""

import math

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

OPSET = 20
MOST_ELEMENTS = 30000


def describe(name, array):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def make_model(nodes, inputs, outputs, constants):
    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "random", [describe(*item) for item in inputs.items()], outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9).SerializeToString()


class UnsuitableError(Exception):
    """The step does not fit its operand, or would make the comparison ill-conditioned."""


def require(condition):
    if not condition:
        raise UnsuitableError


class Graph:
    """Fresh values are multiples of 1/8. A tensor is `exact` while no step has rounded it."""

    def __init__(self, seed, dtype):
        self.random = np.random.default_rng(seed)
        self.dtype = dtype
        self.nodes, self.values, self.inputs, self.constants = [], {}, {}, {}
        self.exact, self.live = set(), []

    def pick(self, *items):
        return items[self.random.integers(len(items))]

    def below(self, limit):
        return int(self.random.integers(limit))

    def size(self):
        return self.pick(1, 2, 3, 3, 4, 5, 7, 8, 13, 16, 19, 32)

    def keep(self, array, is_input=False):
        name = f"t{len(self.values)}"
        self.values[name] = (self.inputs if is_input else self.constants)[name] = np.asarray(array)
        self.exact.add(name)
        return name

    def fresh(self, shape, scale=1.0, is_input=None):
        require(math.prod(shape) <= MOST_ELEMENTS)
        array = np.asarray(self.random.integers(-16, 17, shape) * (scale / 8), self.dtype)
        return self.keep(array, self.below(3) == 0 if is_input is None else is_input)

    def weights(self, shape, terms):
        return self.fresh(shape, 2.0 ** -round(math.log2(terms) / 2))

    def integers(self, values):
        return self.keep(np.asarray(values, np.int64))

    def partner(self, shape):
        """Something that broadcasts to the shape: often an earlier result, so that branches meet again."""
        earlier = [name for name in self.live if self.values[name].shape == tuple(shape)]
        if earlier and self.below(2):
            return self.pick(*earlier)
        return self.fresh([self.pick(size, size, 1) for size in shape[self.below(len(shape) + 1) :]])

    def add(self, op_type, *inputs, rounds=False, outputs=1, **attributes):
        names = [f"t{len(self.values) + i}" for i in range(outputs)]
        node = helper.make_node(op_type, inputs, names, **attributes)
        given = {name: self.values[name] for name in inputs if name}
        wide = {name: array.astype(np.float32) if array.dtype == np.float16 else array for name, array in given.items()}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        model = make_model([node], wide, [helper.make_empty_tensor_value_info(name) for name in names], {})
        results = onnxruntime.InferenceSession(model, options).run(None, wide)
        require(all(0 < item.size <= MOST_ELEMENTS and item.ndim <= 6 and np.abs(item).max() < 100 for item in results))
        for name, result in zip(names, results, strict=True):
            self.values[name] = result.astype(self.dtype) if result.dtype == np.float32 else result
            if not rounds and self.exact.issuperset(given):
                self.exact.add(name)
        self.nodes.append(node)
        return names[0] if outputs == 1 else names

    def grow(self, steps):
        while len(self.live) < steps:
            try:
                if not self.live or self.below(12) == 0:
                    shape = [self.size() for _ in range(self.pick(1, 2, 3, 3, 4, 4, 4, 5))]
                    self.live.append(self.fresh(shape, is_input=not self.live or self.below(4) != 0))
                x = self.pick(self.live[-1], self.live[-1], self.pick(*self.live))
                made = self.pick(*STEPS)(self, x, list(self.values[x].shape))
                self.live += [made] if isinstance(made, str) else made
            except UnsuitableError:
                continue
        return self

    def finish(self):
        """The model, its inputs and its expected outputs: what nothing reads, and a few tensors that others do."""
        read = {name for node in self.nodes for name in node.input}
        made = [name for node in self.nodes for name in node.output]
        expected = {name: self.values[name] for name in made if name not in read or self.below(10) == 0}
        outputs = [describe(*item) for item in expected.items()]
        return make_model(self.nodes, self.inputs, outputs, self.constants), self.inputs, expected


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


def transpose(graph, x, shape):
    require(len(shape) > 1)
    return graph.add("Transpose", x, perm=graph.random.permutation(len(shape)).tolist())


def reshape(graph, x, shape):
    axis = graph.below(len(shape) + 1)
    count = math.prod(shape[axis : axis + 2])
    first = graph.pick(*(size for size in range(1, count + 1) if count % size == 0))
    middle = graph.pick([count], [first, count // first], [first, 1, count // first])
    return graph.add("Reshape", x, graph.integers(shape[:axis] + middle + shape[axis + 2 :]))


def cut(graph, x, shape):
    require(shape)
    axis = graph.below(len(shape))
    first = graph.below(shape[axis])
    if first and graph.below(3) == 0:
        return graph.add("Split", x, graph.integers([first, shape[axis] - first]), axis=axis, outputs=2)
    step = graph.pick(1, 1, 2, -1, -3)
    return graph.add("Slice", x, *(graph.integers([item]) for item in (first, step * 1000, axis, step)))


def join(graph, x, shape):
    require(shape)
    axis = graph.below(len(shape))

    def fits(other):
        return len(other) == len(shape) and all(i == axis or size == shape[i] for i, size in enumerate(other))

    others = [name for name in graph.live if fits(graph.values[name].shape)]
    others.append(graph.fresh([*shape[:axis], graph.size(), *shape[axis + 1 :]]))
    return graph.add("Concat", graph.pick(*others), x, *others[: graph.below(2)], axis=axis)


def gather(graph, x, shape):
    require(shape)
    axis = graph.below(len(shape))
    op_type = graph.pick("Gather", "Gather", "GatherElements")
    sizes = graph.pick([], [5], [2, 3]) if op_type == "Gather" else [1 + graph.below(size) for size in shape]
    indices = graph.keep(graph.random.integers(-shape[axis], shape[axis], sizes), is_input=graph.below(2) == 0)
    return graph.add(op_type, x, indices, axis=axis)


def enlarge(graph, x, shape):
    require(shape)
    op_type = graph.pick("Pad", "Pad", "Tile", "Expand")
    if op_type == "Tile":
        return graph.add(op_type, x, graph.integers([graph.pick(1, 1, 2, 3) for _ in shape]))
    if op_type == "Expand":
        return graph.add(op_type, x, graph.integers([2] * graph.below(2) + [3 if n == 1 else 1 for n in shape]))
    pads = [graph.below(min(size, 3)) for size in shape * 2]
    return graph.add(op_type, x, graph.integers(pads), mode=graph.pick("constant", "edge", "reflect"))


def resize(graph, x, shape):
    require(len(shape) == 4)
    sizes = graph.integers([*shape[:2], graph.size(), graph.size()])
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
    return graph.add("MatMul", x, graph.weights([*batch, shape[-1], graph.size()], shape[-1]), rounds=True)


def window(graph, shape):
    require(3 <= len(shape) <= 5)
    side = graph.pick(1, 3, 3, None)
    sizes = [min(side or 1 + graph.below(4), size) for size in shape[2:]]
    return {
        "kernel_shape": sizes,
        "strides": [1 if side == 3 else 1 + graph.below(2) for _ in sizes],
        "pads": [graph.below((size + 1) // 2) for size in sizes * 2],
    }


def convolve(graph, x, shape):
    attributes = window(graph, shape)
    sizes, channels = attributes["kernel_shape"], shape[1]
    groups = graph.pick(1, 1, channels, 2 - channels % 2)
    filters = groups * (graph.pick(3, 16, 32, 32) if groups == 1 else graph.pick(1, 1, 3))
    op_type = graph.pick("Conv", "Conv", "Conv", "ConvTranspose")
    first = [filters, channels // groups] if op_type == "Conv" else [channels, filters // groups]
    operands = [graph.weights(first + sizes, math.prod(sizes) * channels // groups), graph.fresh([filters])]
    return graph.add(op_type, x, *operands[: 1 + graph.below(2)], group=groups, rounds=True, **attributes)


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


def normalise(graph, x, shape):
    require(shape)
    axis = graph.below(len(shape))
    op_type = graph.pick("Softmax", "LogSoftmax", "LayerNormalization", "InstanceNormalization", "BatchNormalization")
    if op_type.endswith("Softmax"):
        return graph.add(op_type, x, axis=axis, rounds=True)
    # A large epsilon keeps a row that is nearly flat from magnifying earlier rounding.
    if op_type == "LayerNormalization":
        return graph.add(op_type, x, graph.fresh(shape[axis:]), axis=axis, epsilon=0.5, rounds=True)
    require(len(shape) > 2 or op_type == "BatchNormalization")
    channels = shape[1:2] or [1]
    operands = [graph.fresh(channels, is_input=False) for _ in range(2)]
    if op_type == "BatchNormalization":
        operands += [graph.fresh(channels, is_input=False), graph.keep(np.full(channels, 1.5, graph.dtype))]
    return graph.add(op_type, x, *operands, epsilon=0.5, rounds=True)


STEPS = (
    *(activate, combine, transpose, reshape, convolve, multiply) * 2,
    *(select, through_integers, cut, join, gather, enlarge, resize, pool, reduce, normalise),
)
