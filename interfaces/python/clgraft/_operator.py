"""Defines torch.library operators, and their gradients."""

import keyword
import re
from collections.abc import Sequence
from typing import Any

import torch

from . import _tensors
from ._callee import Callee, callee_of
from .arrays import as_array, detached, is_tensor
from .errors import Error
from .kernel import Kernel
from .model import Model

_GRAD = "grad_"

DEFINED: dict[str, Callee] = {}
"""By the operator's name."""


def _no_contribution(gradient: Any, sizes: Sequence[Any], dtype: Any, message: str) -> Any:
    if gradient.any():
        raise Error(message)
    return gradient.new_zeros(sizes, dtype=dtype)


# Stands for a term that no kernel computes, which is known only where its factor is zero. It is an operator so that it
# raises in a backward pass that runs, and not in one that torch.compile merely traces.
_missing_term = torch.library.custom_op(
    "clgraft::missing_term",
    _no_contribution,
    mutates_args=(),
    schema="(Tensor gradient, SymInt[] sizes, ScalarType dtype, str message) -> Tensor",
)
_missing_term.register_fake(lambda gradient, sizes, dtype, message: gradient.new_empty(sizes, dtype=dtype))


def _schema(callee: Callee) -> str:
    kinds: dict[str, str] = {}
    for name, kind in callee.parameters.items():
        word = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        while keyword.iskeyword(word) or word in kinds:
            word += "_"
        kinds[word] = kind
    results = ", ".join(["Tensor"] * len(callee.outputs))
    return f"({', '.join(f'{kind} {word}' for word, kind in kinds.items())}) -> ({results})"


def _register(name: str, callee: Callee) -> Any:
    def packed(results: list[Any]) -> Any:
        return tuple(results) if len(results) > 1 else results[0]

    def run(*values: Any) -> Any:
        # torch.func.jvp hides the tangents from an operator, and takes its derivative to be zero.
        if torch.autograd.forward_ad._current_level >= 0:
            raise Error(f"{name} has no forward-mode derivative")
        arrays = [as_array(detached(value)) if is_tensor(value) else value for value in values]
        return packed([_tensors.result(array, ()) for array in callee.run(arrays)])

    def infer(*values: Any) -> Any:
        tensors = list(filter(is_tensor, values))
        device = tensors[0].device if tensors else "cpu"
        inferred = callee.infer(tensors)
        return packed(
            [torch.empty(sizes, dtype=_tensors.torch_type(dtype), device=device) for dtype, sizes in inferred]
        )

    operator = torch.library.custom_op(name, run, mutates_args=(), schema=_schema(callee))
    operator.register_fake(infer)
    DEFINED[name] = callee
    return operator


def _check_backward(forward: Callee, backward: Callee) -> None:
    results = [*forward.outputs, *(_GRAD + name for name in forward.outputs)]
    offered = dict.fromkeys(results, "Tensor") | forward.parameters
    for name, kind in backward.parameters.items():
        if offered.get(name) != kind:
            choices = ", ".join(f"{kind} {name}" for name, kind in offered.items())
            raise Error(f'the backward kernel takes the {kind} "{name}", but it may take only: {choices}', node=name)
    wanted = [_GRAD + name for name, kind in forward.parameters.items() if kind == "Tensor"]
    for name in backward.outputs:
        if name not in wanted:
            raise Error(f'the backward kernel gives "{name}", but it may give only: {", ".join(wanted)}', node=name)


def define(name: str, runner: Kernel | Model, backward_runner: Kernel | Model | None) -> Any:
    if not re.fullmatch(r"[A-Za-z_]\w*::[A-Za-z_]\w*", name, re.ASCII):
        raise Error(f'an operator has a name such as "mine::scale", not {name!r}')
    forward = callee_of(runner)
    taken: list[str] = []
    given: list[str] = []
    if backward_runner is not None:
        backward = callee_of(backward_runner)
        _check_backward(forward, backward)
        taken, given = list(backward.parameters), backward.outputs
        backward_operator = define(name + "_backward", backward_runner, None)

    def save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        outputs = dict(zip(forward.outputs, output if isinstance(output, tuple) else [output], strict=True))
        # An updated pointer is both, and its name stands for the input.
        values = outputs | dict(zip(forward.parameters, inputs, strict=True))
        ctx.forms = [(list(value.shape), value.dtype) if is_tensor(value) else None for value in inputs]
        ctx.scalars = {key: values[key] for key in taken if key in values and not is_tensor(values[key])}
        ctx.saved_names = [key for key in taken if is_tensor(values.get(key))]
        ctx.save_for_backward(*(values[key] for key in ctx.saved_names))

    def differentiate(ctx: Any, *gradients: Any) -> Any:
        arriving = {_GRAD + key: gradient for key, gradient in zip(forward.outputs, gradients, strict=True)}
        values = arriving | ctx.scalars | dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True))
        computed = backward_operator(*(values[key] for key in taken)) if given else ()
        found = dict(zip(given, [computed] if is_tensor(computed) else computed, strict=True))
        results = []
        for key, form, is_needed in zip(forward.parameters, ctx.forms, ctx.needs_input_grad, strict=True):
            total = found.get(_GRAD + key) if is_needed else None
            for source, gradient in arriving.items() if is_needed else ():
                if gradient is None or not gradient.is_floating_point() or (_GRAD + key in found and source in taken):
                    continue
                message = f'{name} has no backward kernel that takes "{source}" and gives "{_GRAD}{key}"'
                term = _missing_term(gradient, *form, message)
                total = term if total is None else total + term
            results.append(total)
        return tuple(results)

    operator = _register(name, forward)
    operator.register_autograd(differentiate, setup_context=save)
    return operator
