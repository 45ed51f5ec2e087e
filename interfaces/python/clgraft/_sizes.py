"""The expressions of docs/topology.md, over PyTorch's symbolic sizes."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

Value = Callable[[], Any]
"""An operand, which is evaluated only if it counts."""


def _is_less(a: Any, b: Any) -> Any:
    """1 or 0, by arithmetic alone: a comparison would tie a trace to the sizes on one side of it."""
    return torch.sym_min(torch.sym_max(b - a, 0), 1)


def _differs(a: Any, b: Any) -> Any:
    return _is_less(a, b) + _is_less(b, a)


def _choose(condition: Value, first: Value, second: Value) -> Any:
    holds = _differs(condition(), 0)
    if isinstance(holds, int):
        return first() if holds else second()
    try:
        return holds * first() + (1 - holds) * second()
    except ZeroDivisionError:
        return first() if holds == 1 else second()


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*(operand() for operand in operands))


def _ceil_div(a: Any, b: Any) -> Any:
    return (a + b - 1) // b if b > 0 else -(-a // b)


# From the loosest to the tightest.
_LEVELS: list[dict[str, Callable[..., Any]]] = [
    {"||": lambda a, b: _choose(a, lambda: 1, lambda: _differs(b(), 0))},
    {"&&": lambda a, b: _choose(a, lambda: _differs(b(), 0), lambda: 0)},
    {
        "==": _strict(lambda a, b: 1 - _differs(a, b)),
        "!=": _strict(_differs),
        "<": _strict(_is_less),
        ">": _strict(lambda a, b: _is_less(b, a)),
        "<=": _strict(lambda a, b: 1 - _is_less(b, a)),
        ">=": _strict(lambda a, b: 1 - _is_less(a, b)),
    },
    {"+": _strict(operator.add), "-": _strict(operator.sub)},
    {"*": _strict(operator.mul), "/": _strict(operator.floordiv), "%": _strict(operator.mod)},
]
_PREFIXES = {"-": _strict(operator.neg), "!": _strict(lambda a: 1 - _differs(a, 0))}
_FUNCTIONS = {
    "min": torch.sym_min,
    "max": torch.sym_max,
    "ceil_div": _ceil_div,
    "round_up": lambda a, b: _ceil_div(a, b) * b,
}


def evaluate(text: int | str, names: Mapping[str, Any], **functions: Callable[..., Any]) -> Any:
    """The library has checked the expression. `names` has the dimensions, and `functions` has `dim` and its like."""
    tokens = ["", *reversed(re.findall(r"\w+|&&|\|\||[<>=!]=|\S", str(text)))]

    def choice() -> Value:
        condition = chain(0)
        if tokens[-1] != "?":
            return condition
        _, first, _, second = tokens.pop(), choice(), tokens.pop(), choice()
        return partial(_choose, condition, first, second)

    def chain(level: int) -> Value:
        if level == len(_LEVELS):
            return operand()
        value = chain(level + 1)
        while tokens[-1] in _LEVELS[level]:
            value = partial(_LEVELS[level][tokens.pop()], value, chain(level + 1))
        return value

    def operand() -> Value:
        token = tokens.pop()
        if token in _PREFIXES:
            return partial(_PREFIXES[token], operand())
        if token == "(":
            value, _ = choice(), tokens.pop()
            return value
        if tokens[-1] != "(":
            return lambda: int(token) if token.isdigit() else names[token]
        arguments = []
        while tokens.pop() != ")":
            arguments.append(choice())
        return partial(_strict({**_FUNCTIONS, **functions}[token]), *arguments)

    return choice()()
