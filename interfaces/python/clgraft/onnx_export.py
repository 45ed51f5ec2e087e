"""Kernels' operators as nodes of an ONNX model. docs/guides/pytorch.md describes the export."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._descriptor import descriptor
from .arrays import dense
from .errors import Error

if TYPE_CHECKING:
    from ._callee import KernelCallee

_DOMAIN, _TYPE = "custom.ops", "CustomKernel"


def onnx_translations() -> dict[Any, Callable[..., Any]]:
    """The `custom_translation_table` of torch.onnx.export, for every operator that Kernel.torch_op has defined."""
    import torch

    from ._callee import KernelCallee
    from ._operator import DEFINED

    table = {}
    for name, callee in DEFINED.items():
        if isinstance(callee, KernelCallee):
            space, _, operator = name.partition("::")
            table[getattr(getattr(torch.ops, space), operator).default] = _translation(callee)
    return table


def _custom_kernel(input_count: int, output_count: int) -> Any:
    """The exporter learns how many outputs a node has from its schema alone."""
    import onnx
    import onnxscript

    schema: Any = onnx.defs.OpSchema
    inputs, outputs = [f"x{i}" for i in range(input_count)], [f"y{i}" for i in range(output_count)]
    # The exporter asks for a type, and does not hold a custom node to it.
    types = ["tensor(float)"]
    described = schema(
        _TYPE,
        _DOMAIN,
        1,
        inputs=[schema.FormalParameter(name, name) for name in inputs],
        outputs=[schema.FormalParameter(name, name) for name in outputs],
        type_constraints=[(name, types, "") for name in inputs + outputs],
        attributes=[schema.Attribute("descriptor", schema.AttrType.STRING, "")],
    )
    return onnxscript.values.Op(onnxscript.values.Opset(_DOMAIN, 1), _TYPE, described)


def _translation(callee: "KernelCallee") -> Callable[..., Any]:
    def translate(*values: Any) -> Any:
        import onnxscript

        tensors, scalars = {}, {}
        for (name, kind), value in zip(callee.parameters.items(), values, strict=True):
            if kind == "Tensor":
                tensors[name] = value
                continue
            numbers = {name: value} if kind == "Scalar" else {f"{name}[{i}]": item for i, item in enumerate(value)}
            if not all(isinstance(number, int | float) for number in numbers.values()):
                remedy = f'give an expression, as in scalars={{"{name}": "dim(x, 0)"}}'
                raise Error(f'"{name}" changes between runs, but a descriptor fixes it; {remedy}', node=name)
            scalars.update(numbers)
        types, node = callee.described[tuple((value.dtype.numpy(), len(value.shape)) for value in tensors.values())]
        inputs = []
        for (name, value), dtype in zip(tensors.items(), types, strict=True):
            # It refuses, or warns of, what a call does.
            dense(np.zeros(1, value.dtype.numpy()), dtype, name)
            taken = onnxscript.ir.DataType.from_numpy(dtype)
            inputs.append(value if value.dtype == taken else onnxscript.opset18.Cast(value, to=int(taken)))
        return _custom_kernel(len(inputs), len(callee.outputs))(*inputs, descriptor=descriptor(node, scalars))

    return translate
