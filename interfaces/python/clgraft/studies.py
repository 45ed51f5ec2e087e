"""Finding what is worth a kernel, and judging that kernel. docs/grafts.md lists the reports' keys."""

import json
import os
from collections.abc import Mapping, Sequence
from ctypes import byref
from typing import Any

from . import _structs, _tools
from ._library import OnnxModel, StrPath, lib, listed, text_from, texts
from ._tools import Inputs
from .engine import Engine
from .errors import Error
from .model import Model
from .onnx_import import load_onnx


class Report(dict[str, Any]):
    """The keys of the command's JSON report. It prints as the command's text."""

    def __init__(self, made: str) -> None:
        super().__init__(json.loads(made))
        self._text: str = self.pop("text")

    def __str__(self) -> str:
        return self._text.rstrip()


def _study(function: Any, model: Model, inputs: Inputs, *arguments: Any) -> Report:
    network = _tools.loaded(model._program(), inputs, model._parameters)
    return Report(text_from(function, network.handle, *arguments))


def bench(model: Model | OnnxModel, inputs: Inputs) -> Report:
    """Where the device's time goes: by launch, by operator type and by repeated group."""
    return _study(lib.clgraft_network_survey, model if isinstance(model, Model) else Model(model), inputs)


def compare(model: OnnxModel, inputs: Inputs, *, engine: Engine | None = None, **options: Any) -> Report:
    """Sets each binding against what it replaces, on these inputs and on generated ones. `options` are load_onnx's.

    A difference raises nothing. The report's key "matches" is then false.
    """
    loaded = Model(load_onnx(model, **options, keep_originals=True), engine)
    return _study(lib.clgraft_network_compare, loaded, inputs)


def extract(
    model: StrPath,
    inputs: Inputs,
    between: Mapping[str, Sequence[str] | str],
    folder: StrPath,
    *,
    engine: Engine | None = None,
    **options: Any,
) -> Report:
    """Writes a group as a small model, with its real inputs and outputs, a binding and the skeleton of a kernel.

    `between` has the keys "inputs" and "outputs", as in a binding. `options` are load_onnx's.
    """
    if not between.keys() >= {"inputs", "outputs"}:
        raise Error(f'between needs the keys "inputs" and "outputs", and has {list(between)}')
    starts, ends = listed(between["inputs"]), listed(between["outputs"])
    group = _structs.OnnxGroup(
        inputs=texts(starts), input_count=len(starts), outputs=texts(ends), output_count=len(ends)
    )
    tapped = Model(load_onnx(model, **options, taps=starts + ends), engine)
    return _study(lib.clgraft_network_extract, tapped, inputs, os.fsencode(model), byref(group), os.fsencode(folder))
