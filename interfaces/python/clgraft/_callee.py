"""A Kernel or a Model, as a torch.library operator sees it."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ._sizes import evaluate
from ._tensors import numpy_type
from .arrays import Array
from .errors import Error
from .kernel import Kernel
from .model import Model
from .topology import TensorInfo, Topology

Inferred = list[tuple[Any, list[Any]]]
"""Each output's NumPy type and sizes."""

# Stands for a size that follows data. It suits an image's channels and the commonest vectors.
_SOME_SIZE = 4


def _tensors_of(topology: Topology) -> dict[str, TensorInfo]:
    nodes = topology.nodes()
    for node in nodes:
        if node.problem:
            raise Error(node.problem, node=node.id)
    return {output.name: output for node in nodes for output in node.outputs}


class KernelCallee:
    """`parameters` has, for each, its type in a schema."""

    def __init__(self, kernel: Kernel) -> None:
        names, self.kernel = kernel._names, kernel
        self.parameters = {
            name: "Tensor" if name in names.inputs else "Scalar[]" if count else "Scalar"
            for name, count in zip(names.call_parameters, names.member_counts, strict=True)
        }
        self.outputs = names.outputs
        # By the inputs' types and ranks: their types in the topology, and its kernel. Export follows inference.
        self.described: dict[tuple[Any, ...], tuple[list[Any], dict[str, Any]]] = {}

    def run(self, values: Sequence[Any]) -> Sequence[Array]:
        results = self.kernel(*values)
        return results if isinstance(results, tuple) else [results]

    def infer(self, tensors: Sequence[Any]) -> Inferred:
        arrays = {}
        for id, tensor in zip(self.kernel._names.input_ids, tensors, strict=True):
            # The topology serves all sizes. int() would tie a trace to these.
            hints = [size if isinstance(size, int) else size.node.hint for size in tensor.shape]
            shape = [_SOME_SIZE if hint is None else hint for hint in hints]
            arrays[id] = np.broadcast_to(np.zeros((), numpy_type(tensor.dtype)), shape)
        names, topology = self.kernel._topology(arrays)
        if any(record is not None for record in names.records):
            raise Error(f"{names.entry_point} gives records, which a tensor cannot hold", node=names.node)
        infos = _tensors_of(topology)
        node = next(node for node in json.loads(topology.to_json())["nodes"] if node["id"] == names.node)
        key = tuple((array.dtype, array.ndim) for array in arrays.values())
        self.described[key] = [infos[id].dtype for id in arrays], node

        # The kernel's own expressions are exact where Topology.nodes() gives up, as on a condition.
        shapes = [list(tensor.shape) for tensor in tensors]
        functions: dict[str, Any] = {
            "dim": lambda input, axis: shapes[input][axis],
            "count": lambda input: math.prod(shapes[input]),
            "rank": lambda input: len(shapes[input]),
            "attr": lambda value: value,
        }
        sizes = [
            shapes[layout["like"]]
            if "like" in layout
            else [evaluate(size, node.get("attributes", {}), **functions) for size in layout["shape"]]
            for layout in node["output_layouts"]
        ]
        return [(infos[name].dtype, shape) for name, shape in zip(self.outputs, sizes, strict=True)]


class ModelCallee:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._infos = _tensors_of(model._topology)
        self.parameters = dict.fromkeys(model.input_names, "Tensor")
        self.outputs = model.output_names
        for name in self.outputs:
            if self._infos[name].shape is None or self._infos[name].dtype is None:
                raise Error(f'the type and rank of "{name}" are not known before a run', node=name)

    def run(self, values: Sequence[Any]) -> Sequence[Array]:
        return list(self._model(dict(zip(self.parameters, values, strict=True))).values())

    def infer(self, tensors: Sequence[Any]) -> Inferred:
        named: dict[str, Any] = {}
        for name, tensor in zip(self.parameters, tensors, strict=True):
            declared = self._infos[name].shape or ()
            if len(declared) != tensor.ndim:
                raise Error(f'"{name}" takes {list(declared)}, got {list(tensor.shape)}', node=name)
            named = dict(zip(map(str, declared), tensor.shape, strict=True)) | named

        def value_of(size: int | str | None) -> Any:
            return torch.library.get_ctx().new_dynamic_size() if size is None else evaluate(size, named)

        infos = [self._infos[name] for name in self.outputs]
        return [(info.dtype, list(map(value_of, info.shape or ()))) for info in infos]


Callee = KernelCallee | ModelCallee


def callee_of(runner: Kernel | Model) -> Callee:
    if not isinstance(runner, Kernel | Model):
        raise TypeError(f"an operator runs a Kernel or a Model, not a {type(runner).__name__}")
    return KernelCallee(runner) if isinstance(runner, Kernel) else ModelCallee(runner)
