"""One OpenCL kernel as a function of arrays."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _tools
from ._library import listed
from .arrays import DTYPES, Array, Sizes, as_array, notify, type_name
from .engine import Engine, Settings, shared_engine
from .errors import Error, Status
from .model import NARROW_ALIGNMENT, Model
from .reports import CheckKind, CheckReport, Plan, ProfileEntry, TuningProgress
from .signature import SCALAR_TYPES, Parameter, read_signature
from .topology import Topology

_COMMENTS = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
# Source with none of these cannot name a type that needs more alignment than NumPy gives.
_MAY_BE_WIDE = re.compile(
    r"(int|float|half|short)(8|16)\b|(long|double)(3|4|8|16)\b|##|#\s*include|__attribute|__builtin"
)

_NAMES_INPUT = re.compile(r"\b((?:dim|count|rank)\s*\(\s*)(\w+)")

_SHAPE_AND_TYPE = operator.attrgetter("shape", "dtype")

Scalars = dict[tuple[str, str], float]


def _nearest_type(array: Array) -> str:
    dtype = array.dtype.newbyteorder("=")
    return type_name(dtype) if dtype in DTYPES.values() else "i64" if dtype.kind in "iu" else "f32"


class Kernel:
    """OpenCL C, as text or as a pathlib.Path. Its pointers to const are inputs, and its other pointers outputs.

    A call takes the inputs and scalars, in order or by name, and returns the output, or a tuple of several. The other
    settings go by parameter name; sizes may be expressions such as "dim(x, -1)" and "count(x)".

    shapes        each output's sizes, or the name of an input that has them. Default: those that all inputs have
    gws, lws      the work-items, and those of a group. Default: one work-item for each element of the first output
    scalars       values that calls then do not give, as in {"n": "count(x)"}
    fills         what to fill an output with before the launch
    buffer_bytes  the size of a local buffer, or of a global one that is scratch

    CLGRAFT_OUTPUT is named "output", and has the type of the first input.

    Where a shape or `gws` is left to its default, the first call with each set of input shapes is checked, and raises
    if the kernel then writes too far or too little, or its results follow undefined memory. Other keys of a
    custom_gpu_primitive, such as `defines`, `build_options` and `tunables`, pass through.
    """

    def __init__(
        self,
        source: str | Path,
        entry_point: str | None = None,
        *,
        shapes: Mapping[str, Sizes | str] | None = None,
        gws: Sizes | int = (),
        lws: Sizes | int = (),
        scalars: Mapping[str, float | str] | None = None,
        fills: Mapping[str, float] | None = None,
        buffer_bytes: Mapping[str, int | str] | None = None,
        engine: Engine | None = None,
        **keys: Any,
    ) -> None:
        is_file = not isinstance(source, str)
        if not is_file and "(" not in str(source):
            raise Error(f"{source!r} is not OpenCL C; give a file as a pathlib.Path")
        self._node = {
            **keys,
            **({"kernel_files": [Path(source).absolute()]} if is_file else {"kernels_code": [source]}),
        }
        self._settings = engine._settings if engine else Settings()
        self._engine = engine
        gws, lws = listed(gws), listed(lws)
        self._shapes, self._gws, self._lws = dict(shapes or {}), gws, lws
        # Until there are inputs, what depends on them is 1.
        stand_in = self._described(lambda size: 1 if _NAMES_INPUT.search(str(size)) else size)
        self._signature = signature = read_signature(self.engine, stand_in, entry_point)
        # No parameter can have this name.
        self._id = signature.entry_point + "()"
        self._scalars, self._fills, self._buffers = dict(scalars or {}), dict(fills or {}), dict(buffer_bytes or {})

        parameters = signature.parameters
        tensors = [item for item in parameters if item.kind in ("buffer", "hook") and item.name not in self._buffers]
        self._inputs = {item.name: item for item in tensors if item.is_read_only}
        self._outputs = {item.name: item for item in tensors if not item.is_read_only}
        values = [item.name for item in parameters if item.kind == "value"]
        self._open_scalars = [name for name in values if name not in self._scalars]
        self._call_names = [item.name for item in parameters if item.name in (*self._inputs, *self._open_scalars)]
        self._is_guessed = not gws or bool(self._outputs.keys() - self._shapes.keys())

        pointers = [item.name for item in parameters if item.kind != "value" and not item.is_read_only]
        for setting, given, known in (
            ("shapes", self._shapes, self._outputs),
            ("fills", self._fills, self._outputs),
            ("scalars", self._scalars, values),
            ("buffer_bytes", self._buffers, pointers),
        ):
            if unknown := [name for name in given if name not in known]:
                raise self._error(f"{setting} names {unknown}, but it is for {list(known)}")
        if not self._outputs:
            raise self._error("it has no output, which is a global pointer that is not const")
        if self._fills and not gws:
            raise self._error("give gws: with a filled output, it may not have a work-item for each element")
        if any(item.kind == "hook" for item in list(self._outputs.values())[1:]):
            raise self._error("CLGRAFT_OUTPUT must come before the kernel's other outputs", Status.INVALID_VALUE)
        if signature.uses_dimensions and not gws:
            raise self._error("give gws, with dimension 0 first: it uses several dimensions")
        if signature.uses_groups and not (gws and (lws or signature.fixes_local_size)):
            raise self._error("give gws and lws: it works in groups, so its results may depend on their size")
        if not signature.uses_global_id and not gws:
            raise self._error("give gws: it may not have one work-item for each element of its output")
        text = Path(source).read_bytes().decode(errors="replace") if is_file else str(source)
        self._is_narrow = not _MAY_BE_WIDE.search(_COMMENTS.sub(" ", text) + repr(keys))
        self._models: dict[tuple[Any, ...], Model] = {}
        self._confirmed: dict[tuple[Any, ...], Model] = {}

    @property
    def engine(self) -> Engine:
        return self._engine or shared_engine(self._settings)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        arrays, scalars = self._bind(arguments, named)
        key = tuple(map(_SHAPE_AND_TYPE, arrays.values()))
        model = self._confirmed.get(key)
        if model is None:
            model = self._confirmed[key] = self._confirm(arrays, scalars)
        outputs = tuple(model._program().run(arrays, scalars).values())
        return outputs if len(outputs) > 1 else outputs[0]

    def check(self, *arguments: Any, **named: Any) -> CheckReport:
        """As Model.check, with the arguments of a call."""
        arrays, scalars = self._bind(arguments, named)
        return _tools.checked_run(self._model(arrays)._program(checked=True), arrays, scalars)

    def profile(self, *arguments: Any, **named: Any) -> list[ProfileEntry]:
        arrays, scalars = self._bind(arguments, named)
        return _tools.profile(self._confirm(arrays, scalars)._program(), arrays, scalars)

    def plan(self, *arguments: Any, **named: Any) -> Plan:
        arrays, _ = self._bind(arguments, named)
        return self._model(arrays).plan(arrays)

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
        self._confirm(arrays, scalars)
        model = Model(self._topology(arrays, scalars), self.engine)
        try:
            return model.tune(
                arrays, budget=budget, max_candidates=max_candidates, tolerance=tolerance, on_progress=on_progress
            )
        finally:
            for known in self._models.values():
                known._programs = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_engine": None, "_models": {}, "_confirmed": {}}

    def _error(self, message: str, status: Status = Status.ATTRIBUTE_NOT_SET) -> Error:
        return Error(f"{self._signature.entry_point}: {message}", status, self._id)

    def _bind(self, arguments: Sequence[Any], named: dict[str, Any]) -> tuple[dict[str, Array], Scalars]:
        given = dict(zip(self._call_names, arguments))  # noqa: B905
        given.update(named)
        if len(arguments) + len(named) != len(self._call_names) or (named and given.keys() != set(self._call_names)):
            raise TypeError(
                f"{self._signature.entry_point} takes ({', '.join(self._call_names)}) and returns "
                f"({', '.join(self._outputs)}); a pointer is an input only if it points to const"
            )
        # Loops, since this is on the path of every call and a comprehension is a call of its own.
        arrays, scalars = {}, {}
        for name in self._inputs:
            arrays[name] = as_array(given[name])
        for name in self._open_scalars:
            value = given[name]
            scalars[self._id, name] = value.item() if isinstance(value, np.generic) else value
        return arrays, scalars

    def _confirm(self, arrays: dict[str, Array], scalars: Scalars) -> Model:
        if self._outputs.keys() - self._shapes.keys() and len({array.shape for array in arrays.values()}) != 1:
            raise self._error(f"give shapes for {list(self._outputs)}: the inputs do not have one shape to go by")
        model = self._model(arrays)
        if self._is_guessed:
            report = _tools.checked_run(model._program(checked=True), arrays, scalars)
            faults = report.findings + [item for item in report.notices if item.kind == CheckKind.FOLLOWS_UNDEFINED]
            if faults:
                lines = "".join(f"\n  {fault.message}" for fault in faults)
                raise self._error(f"it is faulty, or needs gws and shapes, or fills:{lines}", Status.INVALID_VALUE)
            for entry in report.notices:
                if entry.kind == CheckKind.RESULTS_DIFFER:
                    notify(entry.message)
        return model

    def _model(self, arrays: dict[str, Array]) -> Model:
        """One serves all shapes of the same ranks."""
        key = tuple((array.ndim, array.dtype) for array in arrays.values())
        if key not in self._models:
            model = Model(self._topology(arrays, {}), self.engine)
            if self._is_narrow:
                model._alignment = model._program().alignment = NARROW_ALIGNMENT
            self._models[key] = model
        return self._models[key]

    def _expression(self, size: Any) -> Any:
        """The engine's expressions go by an input's position."""
        if not isinstance(size, str):
            return size
        positions = {name: str(index) for index, name in enumerate(self._inputs)}
        return _NAMES_INPUT.sub(lambda use: use[1] + positions.get(use[2], use[2]), size)

    def _described(self, rewrite: Callable[[Any], Any]) -> dict[str, Any]:
        """What the source can see of the node, with each expression rewritten."""
        defines = {
            name: {**value, "expr": rewrite(value.get("expr"))} if isinstance(value, Mapping) else value
            for name, value in self._node.get("defines", {}).items()
        }
        return {
            **self._node,
            "defines": defines,
            "constraints": [str(rewrite(item)) for item in listed(self._node.get("constraints", ()))],
            "gws": [rewrite(size) for size in self._gws],
            "lws": [rewrite(size) for size in self._lws],
        }

    def _parameters_for(self, arrays: dict[str, Array]) -> list[Parameter]:
        """Their types may come from layout defines, such as INPUT0_TYPE."""
        layouts = [{"data_type": _nearest_type(array), "shape": array.shape} for array in arrays.values()]
        node = {**self._described(self._expression), "input_layouts": layouts}
        return read_signature(self.engine, node, self._signature.entry_point).parameters

    def _argument(self, parameter: Parameter, scalars: Scalars) -> dict[str, Any]:
        name = parameter.name
        if name in self._buffers:
            return {
                "local_bytes" if parameter.kind == "local" else "scratch_bytes": self._expression(self._buffers[name])
            }
        if name in self._inputs:
            return {"input": list(self._inputs).index(name)}
        if name in self._outputs:
            return {
                "output": list(self._outputs).index(name),
                **({"fill": self._fills[name]} if name in self._fills else {}),
            }
        if parameter.kind == "local":
            raise self._error(f'give the size of the local buffer, as in buffer_bytes={{"{name}": 256}}')
        if parameter.kind != "value" or parameter.type not in SCALAR_TYPES:
            raise self._error(f'"{parameter.type} {name}" needs a Topology, or has no counterpart', Status.UNSUPPORTED)
        if name in self._scalars:
            return {SCALAR_TYPES[parameter.type]: self._expression(self._scalars[name])}
        return {SCALAR_TYPES[parameter.type]: scalars.get((self._id, name), 0), "name": name}

    def _output_shape(self, name: str, arrays: dict[str, Array]) -> list[Any]:
        shape = self._shapes.get(name, next(iter(arrays), ""))
        if not isinstance(shape, str):
            return [self._expression(size) for size in listed(shape)]
        if shape not in arrays:
            raise self._error(f'the shape of "{name}" is a list of sizes, or one of the inputs {list(arrays)}')
        return [self._expression(f"dim({shape}, {axis})") for axis in range(arrays[shape].ndim)]

    def _topology(self, arrays: dict[str, Array], scalars: Scalars) -> Topology:
        graph = Topology()
        parameters = {item.name: item for item in self._parameters_for(arrays)}
        types = {name: parameters[name].tensor_type or type_name(array.dtype) for name, array in arrays.items()}
        for name, array in arrays.items():
            graph.input(name, [f"{name}_{axis}" for axis in range(array.ndim)], types[name])
        outputs = {name: parameters[name] for name in self._outputs}
        first = next(iter(outputs.values()))
        layouts: list[dict[str, Any]] = []
        for name, parameter in outputs.items():
            data_type = next(iter(types.values()), "f32") if parameter.kind == "hook" else parameter.tensor_type
            if not data_type:
                raise self._error(f'no tensor has the type of "{parameter.type}* {name}"', Status.UNSUPPORTED)
            layouts.append({"data_type": data_type, "shape": self._output_shape(name, arrays)})
        count = " * ".join(["1", *(f"({size})" for size in layouts[0]["shape"])])
        node = self._described(self._expression)
        graph.add(
            "custom_gpu_primitive",
            self._id,
            list(arrays),
            **{**node, "gws": node["gws"] or [f"{count} / {first.width}"], "store_hook": first.kind == "hook"},
            kernel_entry_point=self._signature.entry_point,
            kernel_arguments=[self._argument(parameter, scalars) for parameter in parameters.values()],
            output_layouts=layouts,
        )
        return graph
