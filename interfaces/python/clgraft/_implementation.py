"""Turns a Kernel into the implementation of a binding, which serves tensors of any rank."""

import json
from typing import Any

import numpy as np

from ._binding import bind
from .errors import Error, Status
from .kernel import Kernel


def as_implementation(kernel: Kernel) -> tuple[dict[str, Any], list[str]]:
    """Returns the node, and the attributes that it needs for the scalars that calls would give.

    An output with no stated shape or type gets that of what it replaces.
    """
    names, settings = kernel._names, kernel._by_parameter
    shapes = settings["shape"]
    own_outputs = [name for name in names.outputs if name not in names.inputs]
    # The binder needs arrays and shapes, so it gets stand-ins. None of them is left in the node.
    stand_ins = {name: np.empty((1,) * 2, np.float32) for name in names.inputs}
    with_shapes = {**settings, "shape": {**{name: [1] for name in own_outputs}, **shapes}}
    topology = bind(kernel.engine, kernel._keys, with_shapes, stand_ins)[1]
    node: dict[str, Any] = next(item for item in json.loads(topology.to_json())["nodes"] if item["id"] == names.node)
    if node.pop("inputs", []) != names.input_ids:
        raise Error(f"{names.entry_point} takes structured arrays, which an ONNX model does not have")
    del node["id"]

    for name, layout in zip(names.outputs, node["output_layouts"], strict=False):
        if name not in own_outputs:
            continue
        if name not in settings["type"]:
            layout.pop("data_type", None)
        if name not in shapes:
            del layout["shape"]
        elif isinstance(shapes[name], str):
            del layout["shape"]
            layout["like"] = names.inputs.index(shapes[name])
    if not kernel._keys["gws"]:
        # The engine's own default is a work-item for each element. The binder's is for each vector.
        if not node.pop("gws")[0].endswith("/ 1"):
            raise Error(
                f"in a model, {names.entry_point} needs gws: its output is of vectors", Status.ATTRIBUTE_NOT_SET
            )

    counts = dict(zip(names.call_parameters, names.member_counts, strict=True))
    scalars = [name for name in counts if name not in names.inputs]
    return node, [item for name in scalars for item in [f"{name}_{i}" for i in range(counts[name])] or [name]]
