"""One OpenCL kernel as a function of arrays."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _tools
from ._binding import ByParameter, bind, with_lists
from ._library import listed
from .arrays import Array, Sizes, as_array, type_name
from .engine import Engine, Settings, shared_engine
from .errors import Error
from .model import NARROW_ALIGNMENT, Model
from .reports import CheckReport, Plan, ProfileEntry, TuningProgress
from .topology import Topology

Scalars = dict[tuple[str, str], float]

_COMMENTS = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
# Source with none of these cannot name a type that needs more alignment than NumPy gives. No compiler reports that, and
# the signature does not show it, since a kernel may cast its pointers.
_MAY_BE_WIDE = re.compile(
    r"(int|float|half|short)(8|16)\b|(long|double)(3|4|8|16)\b|##|#\s*include|__attribute|__builtin|kernel_files"
)

_SHAPE_AND_TYPE = operator.attrgetter("shape", "dtype")


class Kernel:
    """OpenCL C, as text or as a pathlib.Path. Its pointers to const are inputs, and its other pointers outputs.

    A call takes the inputs and scalars, in order or by name, and returns the output, or a tuple of several. The other
    settings go by parameter name; sizes may be expressions such as "dim(x, -1)" and "count(x)".

    shapes        each output's sizes, or the name of an input that has them. Default: those that all inputs have
    dtypes        the element type of a pointer that does not tell it, such as one to a struct. Default: its array's
    gws, lws      the work-items, and those of a group. Default: one work-item for each element of the first output
    scalars       values that calls then do not give, as in {"n": "count(x)"}
    fills         what to fill an output with before the launch
    buffer_bytes  the size of a local buffer, or of a global one that is scratch
    partial       the outputs of which the kernel may leave elements unwritten
    reinterpret   the pointers whose type may differ from their tensor's
    fault         the error's message when the kernel calls CLGRAFT_FAULT(value); "{}" stands for the value

    CLGRAFT_OUTPUT is named "output". By default it has the type of the floating inputs, if they have one. OUTPUT0_TYPE
    and its like default to the type of the first input.

    Where a shape or `gws` is left to its default, a call with new shapes or scalars is checked first, which takes
    several times as long. It raises if the kernel then writes too far or too little, or its results follow undefined
    memory. Other keys of a custom_gpu_primitive, such as `defines`, `tunables` and `variants`, pass through. A
    variant's work sizes are taken as they are given.
    """

    def __init__(
        self,
        source: str | Path,
        entry_point: str | None = None,
        *,
        shapes: Mapping[str, Sizes | str] | None = None,
        dtypes: Mapping[str, DTypeLike] | None = None,
        gws: Sizes | int = (),
        lws: Sizes | int = (),
        scalars: Mapping[str, float | str] | None = None,
        fills: Mapping[str, float] | None = None,
        buffer_bytes: Mapping[str, int | str] | None = None,
        partial: Sequence[str] | str = (),
        reinterpret: Sequence[str] | str = (),
        fault: str | None = None,
        engine: Engine | None = None,
        **keys: Any,
    ) -> None:
        is_file = not isinstance(source, str)
        if not is_file and "(" not in str(source):
            raise Error(f"{source!r} is not OpenCL C; give a file as a pathlib.Path")
        self._settings = engine._settings if engine else Settings()
        self._engine = engine
        code = {"kernel_files": [Path(source).absolute()]} if is_file else {"kernels_code": [source]}
        self._keys = with_lists({**keys, **code, "gws": gws, "lws": lws, "kernel_entry_point": entry_point})
        self._by_parameter: ByParameter = {
            "shape": {
                name: shape if isinstance(shape, str) else listed(shape) for name, shape in (shapes or {}).items()
            },
            "type": {name: type_name(dtype) for name, dtype in (dtypes or {}).items()},
            "value": dict(scalars or {}),
            "fill": dict(fills or {}),
            "bytes": dict(buffer_bytes or {}),
            "partial": dict.fromkeys(listed(partial), ""),
            "reinterpret": dict.fromkeys(listed(reinterpret), ""),
            "fault": {} if fault is None else {"": fault},
        }
        self._names, _ = bind(self.engine, self._keys, self._by_parameter, {})
        self._open_scalars = [name for name in self._names.call_parameters if name not in self._names.inputs]
        text = Path(source).read_bytes().decode(errors="replace") if is_file else str(source)
        self._is_narrow = not _MAY_BE_WIDE.search(
            _COMMENTS.sub(" ", text) + repr({key: self._keys[key] for key in keys})
        )
        self._models: dict[tuple[Any, ...], Model] = {}
        self._by_shapes: dict[tuple[Any, ...], Model] = {}

    @property
    def engine(self) -> Engine:
        return self._engine or shared_engine(self._settings)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        arrays, scalars = self._bind(arguments, named)
        key = tuple(map(_SHAPE_AND_TYPE, arrays.values()))
        model = self._by_shapes.get(key)
        if model is None:
            model = self._by_shapes[key] = self._model(arrays)
        outputs = tuple(model._program().run(arrays, scalars).values())
        return outputs if len(outputs) > 1 else outputs[0]

    def check(self, *arguments: Any, **named: Any) -> CheckReport:
        """As Model.check, with the arguments of a call."""
        arrays, scalars = self._bind(arguments, named)
        return _tools.checked_run(self._model(arrays)._program(checked=True), arrays, scalars)

    def profile(self, *arguments: Any, **named: Any) -> list[ProfileEntry]:
        arrays, scalars = self._bind(arguments, named)
        return _tools.profile(self._model(arrays)._program(), arrays, scalars)

    def plan(self, *arguments: Any, **named: Any) -> Plan:
        arrays, scalars = self._bind(arguments, named)
        return _tools.plan(self._model(arrays)._program(), arrays, scalars)

    def tune(
        self,
        arguments: Mapping[str, Any],
        *,
        budget: float = 60,
        max_candidates: int | None = None,
        tolerance: float | None = None,
        on_progress: Callable[[TuningProgress], object] | None = None,
    ) -> dict[str, Any]:
        """As Model.tune, with the arguments of a call by name."""
        arrays, scalars = self._bind((), dict(arguments))
        model = Model(self._topology(arrays), self.engine)
        for (node, name), value in scalars.items():
            model.set_parameter(node, name, value)
        try:
            return model.tune(
                arrays, budget=budget, max_candidates=max_candidates, tolerance=tolerance, on_progress=on_progress
            )
        finally:
            for known in self._models.values():
                known._programs = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_engine": None, "_models": {}, "_by_shapes": {}}

    def _bind(self, arguments: Sequence[Any], named: dict[str, Any]) -> tuple[dict[str, Array], Scalars]:
        names = self._names
        taken = names.call_parameters
        given = dict(zip(taken, arguments))  # noqa: B905
        given.update(named)
        if len(arguments) + len(named) != len(taken) or (named and given.keys() != set(taken)):
            raise TypeError(
                f"{names.entry_point} takes ({', '.join(taken)}) and returns "
                f"({', '.join(names.outputs)}); a pointer is an input only if it points to const"
            )
        # Loops, since this is on the path of every call and a comprehension is a call of its own.
        arrays, scalars = {}, {}
        for name in names.inputs:
            arrays[name] = as_array(given[name])
        for name in self._open_scalars:
            value = given[name]
            scalars[names.node, name] = value.item() if isinstance(value, np.generic) else value
        return arrays, scalars

    def _topology(self, arrays: dict[str, Array]) -> Topology:
        return bind(self.engine, self._keys, self._by_parameter, arrays)[1]

    def _model(self, arrays: dict[str, Array]) -> Model:
        """One serves all shapes of the same ranks, but a default shape is only for inputs that share theirs."""
        have_one_shape = len({array.shape for array in arrays.values()}) == 1
        key = (have_one_shape, *((array.ndim, array.dtype) for array in arrays.values()))
        if key not in self._models:
            model = Model(self._topology(arrays), self.engine)
            if self._is_narrow:
                model._alignment = model._program().alignment = NARROW_ALIGNMENT
            self._models[key] = model
        return self._models[key]
