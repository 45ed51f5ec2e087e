"""Random ONNX graphs, grown a node at a time. ONNX Runtime runs each node alone, which gives the reference values.

A graph is grown for several runs at once. A size is an integer, or a tuple with an integer for each run.
"""

import math

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

OPSET = 20
MOST_ELEMENTS = 30000
RUNS = 3


class UnsuitableError(Exception):
    """The step does not fit its operand, or would make the comparison ill-conditioned."""


def require(condition):
    if not condition:
        raise UnsuitableError


def each(size):
    return size if isinstance(size, tuple) else (size,) * RUNS


def least(size):
    return min(each(size))


def are_fixed(*sizes):
    return not any(isinstance(size, tuple) for size in sizes)


def shape_of(arrays):
    by_axis = zip(*(array.shape for array in arrays), strict=True)
    return [sizes if len(set(sizes)) > 1 else sizes[0] for sizes in by_axis]


def describe(name, arrays, with_names=True):
    def dimension(size):
        return size if are_fixed(size) else "n" + "_".join(map(str, size)) if with_names else None

    element = helper.np_dtype_to_tensor_dtype(arrays[0].dtype)
    return helper.make_tensor_value_info(name, element, [dimension(size) for size in shape_of(arrays)])


def make_model(nodes, inputs, outputs, constants):
    initializers = [numpy_helper.from_array(arrays[0], name) for name, arrays in constants.items()]
    graph = helper.make_graph(nodes, "random", [describe(*item) for item in inputs.items()], outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9).SerializeToString()


def in_run(tensors, run):
    return {name: arrays[run] for name, arrays in tensors.items()}


class Graph:
    """Fresh values are multiples of 1/8. A tensor is `exact` while no step has rounded it."""

    def __init__(self, seed, dtype):
        self.seed, self.dtype = seed, dtype
        self.random = np.random.default_rng(seed)
        self.nodes, self.values, self.inputs, self.constants = [], {}, {}, {}
        self.exact, self.live, self.shown = set(), [], {}

    def pick(self, *items):
        return items[self.random.integers(len(items))]

    def below(self, limit):
        return int(self.random.integers(limit))

    def size(self):
        return self.pick(1, 2, 3, 3, 4, 5, 7, 8, 13, 16, 19, 32)

    def changing_size(self):
        """Some pass through one, or through a multiple of 16, where other kernels apply."""
        return self.pick((5, 9, 6), (19, 23, 18), (7, 1, 12), (1, 4, 3), (17, 16, 15), (2, 3, 33))

    def any_size(self):
        return self.changing_size() if self.below(4) == 0 else self.size()

    def shape(self, name):
        return shape_of(self.values[name])

    def name(self, later=0):
        return f"seed{self.seed}_{len(self.values) + later}"

    def keep(self, make, is_input=False):
        """`make` gives the array for a run. A constant has that of the first."""
        name = self.name()
        arrays = [np.asarray(make(run)) for run in range(RUNS)] if is_input else [np.asarray(make(0))] * RUNS
        self.values[name] = (self.inputs if is_input else self.constants)[name] = arrays
        self.exact.add(name)
        return name

    def fresh(self, shape, scale=1.0, is_input=None):
        require(math.prod(max(each(size)) for size in shape) <= MOST_ELEMENTS)

        def make(run):
            sizes = [each(size)[run] for size in shape]
            return np.asarray(self.random.integers(-16, 17, sizes) * (scale / 8), self.dtype)

        return self.keep(make, not are_fixed(*shape) or (self.below(3) == 0 if is_input is None else is_input))

    def weights(self, shape, terms):
        return self.fresh(shape, 2.0 ** -round(math.log2(max(each(terms))) / 2))

    def reals(self, values):
        return self.keep(lambda _: np.asarray(values, self.dtype))

    def integers(self, values):
        return self.keep(lambda _: np.asarray(values, np.int64))

    def length(self, x, axis):
        """A list of one integer, worked out as exporters do."""
        return self.add("Gather", self.add("Shape", x), self.integers([axis]))

    def size_list(self, x, sizes):
        """A tensor of these sizes. Those that change must be sizes of x."""
        if are_fixed(*sizes):
            return self.integers(sizes)
        shape = self.shape(x)
        parts = [self.integers([size]) if are_fixed(size) else self.length(x, shape.index(size)) for size in sizes]
        return self.add("Concat", *parts, axis=0)

    def partner(self, shape):
        """Something that broadcasts to the shape: often an earlier result, so that branches meet again."""
        earlier = [name for name in self.live if self.shape(name) == shape]
        if earlier and self.below(2):
            return self.pick(*earlier)
        return self.fresh([self.pick(size, size, 1) for size in shape[self.below(len(shape) + 1) :]])

    def add(self, op_type, *inputs, rounds=False, outputs=1, **attributes):
        names = [self.name(i) for i in range(outputs)]
        node = helper.make_node(op_type, inputs, names, **attributes)
        given = {name: self.values[name] for name in inputs if name}
        wide = {
            name: [array.astype(np.float32) if array.dtype == np.float16 else array for array in arrays]
            for name, arrays in given.items()
        }
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        model = make_model([node], wide, [helper.make_empty_tensor_value_info(name) for name in names], {})
        session = onnxruntime.InferenceSession(model, options)
        results = list(zip(*(session.run(None, in_run(wide, run)) for run in range(RUNS)), strict=True))
        for item in (array for arrays in results for array in arrays):
            require(0 < item.size <= MOST_ELEMENTS and item.ndim <= 6 and np.abs(item).max() < 100)
        for name, arrays in zip(names, results, strict=True):
            self.values[name] = [item.astype(self.dtype) if item.dtype == np.float32 else item for item in arrays]
            if not rounds and self.exact.issuperset(given):
                self.exact.add(name)
        self.nodes.append(node)
        return names[0] if outputs == 1 else names

    def start(self):
        shape = [self.any_size() for _ in range(self.pick(1, 2, 3, 3, 4, 4, 4, 5))]
        if not self.live:
            shape[self.below(len(shape))] = self.changing_size()
        self.live.append(self.fresh(shape, is_input=self.below(4) != 0))

    def grow(self, steps, count):
        """A step takes the graph, a tensor and its shape, and returns the name of one result or a list of them."""
        while len(self.live) < count:
            try:
                if not self.live or self.below(12) == 0:
                    self.start()
                x = self.pick(self.live[-1], self.live[-1], self.pick(*self.live))
                made = self.pick(*steps)(self, x, self.shape(x))
                self.live += [made] if isinstance(made, str) else made
            except UnsuitableError:
                continue
        return self

    def outputs(self):
        """What nothing reads, and a few tensors that others do."""
        read = {name for node in self.nodes for name in node.input}
        made = [name for node in self.nodes for name in node.output]
        self.shown = self.shown or {name: self.values[name] for name in made if name not in read or not self.below(16)}
        return self.shown


def join_graphs(graphs):
    """One model of them all, so that their kernels compile together; its inputs; and its expected outputs."""
    inputs, constants, expected = {}, {}, {}
    for graph in graphs:
        inputs |= graph.inputs
        constants |= graph.constants
        expected |= graph.outputs()
    nodes = [node for graph in graphs for node in graph.nodes]
    outputs = [describe(name, arrays, with_names=False) for name, arrays in expected.items()]
    return make_model(nodes, inputs, outputs, constants), inputs, expected
