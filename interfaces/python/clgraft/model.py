"""A topology, compiled and ready for arrays."""

import copy
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _structs, _tools
from ._calls import by_output, call, is_traced, untraced
from ._library import OnnxModel, listed, texts
from ._network import Network, Program
from ._tools import Inputs, joined
from ._types import CODES
from .arrays import Array, as_number
from .engine import Engine, Settings, shared_engine
from .errors import Error, Status
from .reports import CheckReport, Plan, ProfileEntry, TuningProgress
from .session import Session
from .topology import Topology, topology_lock

if TYPE_CHECKING:
    from .kernel import Kernel

_STYLES = {"device": 0, "cpu": 1, "gpu": 2}
# What NumPy gives, and what a CPU's widest loads may assume.
NARROW_ALIGNMENT = 16
WIDE_ALIGNMENT = 64


def _own_topology(given: Topology | OnnxModel) -> Topology:
    if isinstance(given, Topology):
        return copy.copy(given)
    if isinstance(given, str | os.PathLike):
        return Topology.load(given)
    from .onnx_import import load_onnx

    return load_onnx(given)


class Model:
    """Runs a topology, an ONNX model, or a file of either. Threads may share it, and it pickles as its description.

    Inputs are NumPy arrays, CPU tensors or DeviceArrays, given by keyword or in a mapping. `choices` selects variants,
    by "NAME" or "NODE.NAME", and `kernel_style` forces a family of built-in kernels. `precision` is the type to which
    products round their operands.
    """

    def __init__(
        self,
        topology: Topology | OnnxModel,
        engine: Engine | None = None,
        *,
        streams: int = 1,
        fusion: bool = True,
        buffer_reuse: bool = True,
        choices: Mapping[str, str | int] | None = None,
        kernel_style: Literal["device", "cpu", "gpu"] = "device",
        precision: Literal["f32", "f16", "bf16"] | None = None,
    ) -> None:
        if kernel_style not in _STYLES:
            raise Error(f"kernel_style is one of {list(_STYLES)}, not {kernel_style!r}")
        if precision not in (None, "f32", "f16", "bf16"):
            raise Error(f"precision is f32, f16 or bf16, not {precision!r}")
        self._topology = _own_topology(topology)
        self._settings = engine._settings if engine else Settings()
        self._options = {
            "streams": streams,
            "disable_fusion": not fusion,
            "disable_buffer_reuse": not buffer_reuse,
            "kernel_style": _STYLES[kernel_style],
            "precision": CODES[precision] if precision else 0,
        }
        self._choices = [f"{name}={option}" for name, option in (choices or {}).items()]
        self._parameters: dict[tuple[str, str], float] = {}
        with topology_lock():
            kinds = self._topology._kinds()
        has_foreign_code = kinds & {b"custom_gpu_primitive", b"custom_op"} or "clblast" in (choices or {}).values()
        self._has_loops = b"onnx.clgraft::LoopEnd" in kinds
        self._alignment = WIDE_ALIGNMENT if has_foreign_code else NARROW_ALIGNMENT
        self._engine = engine
        self._programs: dict[tuple[bool, tuple[str, ...]], Program] = {}
        self._program()

    @property
    def engine(self) -> Engine:
        return self._engine or shared_engine(self._settings)

    @property
    def input_names(self) -> list[str]:
        return list(self._program().inputs)

    @property
    def output_names(self) -> list[str]:
        return list(self._program().outputs)

    def _program(self, checked: bool = False, carried: tuple[str, ...] = ()) -> Program:
        key = checked, carried
        if program := self._programs.get(key):
            return program
        options = _structs.ProgramOptions(
            **self._options, choices=texts(self._choices), choice_count=len(self._choices), check=checked
        )
        options.carried, options.carried_count = texts(carried), len(carried)
        with topology_lock():
            if key not in self._programs:
                self._programs[key] = Program(
                    self.engine, self._topology._handle, options, self._alignment, self._has_loops
                )
            return self._programs[key]

    def session(self, carry: Mapping[str, str]) -> Session:
        """Calls in which each of these outputs is the next call's input. "*" stands for the same text in both names.

        Sessions with the same `carry` share their weights.
        """
        if not isinstance(carry, Mapping):
            raise TypeError("carry gives each output its input, as in {'present.*': 'past_key_values.*'}")
        return Session(self, self._program(carried=tuple(f"{output}={name}" for output, name in carry.items())))

    @overload
    def __call__(self, inputs: Mapping[str, Array] | None = None, /, **named: Array) -> dict[str, Array]: ...
    @overload
    def __call__(self, inputs: Inputs | None = None, /, **named: object) -> dict[str, Any]: ...
    def __call__(self, inputs: Inputs | None = None, /, **named: object) -> dict[str, Any]:
        """Runs once, without the GIL. The outputs come by name, as new arrays of the inputs' kind.

        Unless an input has that name, `out` gives arrays to write instead: by name, in order, or one alone.
        """
        if is_traced():
            return dict(untraced(self.__call__)(inputs, **named))
        program = self._program()
        out = by_output(named.pop("out"), program.outputs) if "out" in named and "out" not in program.inputs else {}
        given = joined(inputs, named)
        return call(program, given, self._parameters, given.values(), out, {})

    def torch_op(self, name: str, backward: "Kernel | Model | None" = None) -> Any:
        """As Kernel.torch_op, with the order of `input_names` and `output_names`. It does not export to ONNX."""
        from ._operator import define

        return define(name, self, backward)

    def set_parameter(self, node: str, name: str, value: float) -> None:
        """Changes a named scalar argument, or a snippet's parameter, for later runs and searches."""
        value = as_number(value, name)
        Network(self._program()).set_parameters({(node, name): value})
        self._parameters = {**self._parameters, (node, name): value}

    def check(self, inputs: Inputs | None = None, /, **named: object) -> CheckReport:
        """Runs slowly, with guards around every buffer, and reports what the kernels did wrong."""
        return _tools.checked_run(self._program(checked=True), joined(inputs, named), self._parameters)

    def profile(self, inputs: Inputs | None = None, /, **named: object) -> list[ProfileEntry]:
        """Runs twice, and times each launch of the second run on the device."""
        return _tools.profile(self._program(), joined(inputs, named), self._parameters)

    def plan(self, inputs: Inputs | None = None, /, **named: object) -> Plan:
        """The plan for inputs of these shapes. None is needed where all shapes are fixed, and no value decides one."""
        return _tools.plan(self._program(), joined(inputs, named), self._parameters)

    def tune(
        self,
        inputs: Inputs,
        *,
        budget: float = 60,
        max_candidates: int | None = None,
        tolerance: float | None = None,
        nodes: Sequence[str] | str = (),
        on_progress: Callable[[TuningProgress], object] | None = None,
    ) -> dict[str, Any]:
        """Searches for `budget` seconds, and returns the report that docs/tuning.md describes.

        The winners go to the engine's tuning file; this model and later ones use them. `on_progress` runs on another
        thread. An exception from it, or Ctrl-C, stops the search, which keeps what it has found.
        """
        for name, value in (("budget", budget), ("max_candidates", max_candidates), ("tolerance", tolerance)):
            if value is not None and not value > 0:
                raise Error(f"{name} must be above zero, not {value}")
        options = _structs.TuningOptions(
            budget_seconds=budget, max_candidates=max_candidates or 0, tolerance=tolerance or 0
        )
        try:
            return _tools.tune(self._program(), inputs, self._parameters, options, listed(nodes), on_progress)
        finally:
            # A new program would forget that a proof has failed.
            if getattr(sys.exc_info()[1], "status", None) != Status.MISMATCH:
                self._programs = {}

    def __getstate__(self) -> dict[str, Any]:
        """The device is opened again, and the kernels compiled or fetched, at the copy's first use."""
        with topology_lock():
            return {**vars(self), "_topology": self._topology.__getstate__(), "_engine": None, "_programs": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _topology=Topology())
        self._topology.__setstate__(state["_topology"])
