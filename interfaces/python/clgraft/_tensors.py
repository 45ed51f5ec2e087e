"""Tensors as a call's results, and what autograd must learn of the call. Imported only once a tensor has been seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ._types import DTYPES, name_of
from .arrays import Array
from .errors import Error

_REMEDY = "detach them, or call under torch.no_grad()"


class _NoGradient(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Makes a tensor follow from its sources, so that a backward pass through it raises and skips nothing."""

    @staticmethod
    def forward(ctx: Any, tensor: Any, *sources: Any) -> Any:
        ctx.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise Error(f"a plain call has no gradient for its inputs: use torch_op with a backward kernel, {_REMEDY}")


def torch_type(dtype: np.dtype[Any]) -> Any:
    return getattr(torch, dtype.name)


def numpy_type(dtype: Any) -> np.dtype[Any]:
    return DTYPES["bf16"] if dtype == torch.bfloat16 else np.dtype(str(dtype).removeprefix("torch."))


def tracked(tensors: Sequence[Any], gives_tensors: bool) -> list[Any]:
    """Those of a call's tensors that autograd follows."""
    if any(torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
        raise Error("a kernel has no forward-mode derivative, and a tensor has a tangent")
    found = [tensor for tensor in tensors if tensor.requires_grad] if torch.is_grad_enabled() else []
    if found and not gives_tensors:
        raise Error(f"tensors require a gradient, which results that are not tensors would lose; {_REMEDY}")
    return found


def note_write(name: str, tensor: Any, sources: Sequence[Any]) -> None:
    """Before a run writes the tensor, so that what autograd forbids is refused while the values are intact."""
    is_tracked = tensor.requires_grad and torch.is_grad_enabled()
    if is_tracked and (tensor.is_leaf or (tensor._base is not None and tensor._base.is_leaf)):
        raise Error(f'"{name}" cannot be updated outside torch.no_grad(): it is a leaf that requires grad', node=name)
    if is_tracked or sources:
        _NoGradient.apply(tensor, *sources)
    torch.autograd.graph.increment_version(tensor)


def result(array: Array, sources: Sequence[Any]) -> Any:
    if name_of(array.dtype) == "bf16":
        tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    else:
        tensor = torch.from_numpy(array)
    return _NoGradient.apply(tensor, *sources) if sources else tensor
