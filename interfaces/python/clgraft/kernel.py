"""One kernel as a function of arrays."""

import copy
import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _tools
from ._binding import ByParameter, Names, bind, describe_record, with_lists
from ._calls import Records, by_output, call, is_traced, untraced
from ._library import listed
from ._network import Places, Program
from ._types import type_name
from .arrays import Sizes, as_array, detached, is_structured, numbers_in
from .device_array import DeviceArray
from .engine import Engine, Settings, shared_engine
from .errors import Error
from .model import NARROW_ALIGNMENT, Model
from .reports import CheckReport, Plan, ProfileEntry, TuningProgress
from .topology import Topology

Scalars = dict[tuple[str, str], float]
Arrays = dict[str, Any]
Bound = tuple[Model, Records]

_COMMENTS = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
# Source with none of these cannot name a type that needs more alignment than NumPy gives. No compiler reports that, and
# the signature does not show it, since a kernel may cast its pointers.
_MAY_BE_WIDE = re.compile(
    r"(int|float|half|short)(8|16)\b|(long|double)(3|4|8|16)\b|##|#\s*include|__attribute|__builtin|kernel_files"
)


class Kernel:
    """OpenCL C or CUDA, as text or as a pathlib.Path. Its pointers to const are inputs, and its other pointers outputs.

    A call takes the inputs and scalars, in order or by name, and returns the output, or a tuple of several. It may
    also give an array for a pointer that is not const. With no other output, the kernel then updates a copy of that,
    which the call returns. Results are of the inputs' kind: DeviceArrays, else tensors, else NumPy's. Unless a
    parameter has that name, `out` gives arrays to write instead: one alone, in order, or by name.

    The other settings go by parameter name; sizes may be expressions such as "dim(x, -1)" and "count(x)".

    shapes        each output's sizes, or the name of an input that has them. Default: those that all inputs have
    dtypes        the element type of a pointer that does not tell it, such as one to a struct. Default: its array's
    gws, lws      the work-items, and those of a group. Default: one work-item for each element of the first output
    global_offset the first work-item's global id
    in_place      the pointers that calls give, and get back updated
    scalars       values that calls then do not give, as in {"n": "count(x)"}; also the flags of samplers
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
        global_offset: Sizes | int = (),
        in_place: Sequence[str] | str = (),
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
            raise Error(f"{source!r} is not source code; give a file as a pathlib.Path")
        text = Path(source).read_bytes().decode(errors="replace") if is_file and Path(source).is_file() else str(source)
        text = _COMMENTS.sub(" ", text)
        is_cuda = Path(source).suffix.lower() == ".cu" if is_file else "__global__" in text and "__CUDACC__" not in text
        default = Settings("cuda" if is_cuda and "CLGRAFT_DEVICE" not in os.environ else "")
        self._settings = engine._settings if engine else default
        self._engine = engine
        if is_file:
            code: dict[str, Any] = {"cuda_files" if is_cuda else "kernel_files": [Path(source).absolute()]}
        else:
            code = {"cuda_code" if is_cuda else "kernels_code": [source]}
        if is_cuda and "build_options" in keys:
            code["cuda_build_options"] = keys["build_options"]
        sizes = {"gws": gws, "lws": lws, "global_offset": global_offset}
        self._keys = with_lists({**keys, **code, **sizes, "kernel_entry_point": entry_point})
        types = dict(dtypes or {})
        self._by_parameter: ByParameter = {
            "shape": {
                name: shape if isinstance(shape, str) else listed(shape) for name, shape in (shapes or {}).items()
            },
            "type": {name: type_name(dtype) for name, dtype in types.items() if not is_structured(dtype)},
            "record": {
                name: describe_record(np.dtype(dtype), name) for name, dtype in types.items() if is_structured(dtype)
            },
            "in_place": dict.fromkeys(listed(in_place), ""),
            "value": dict(scalars or {}),
            "fill": dict(fills or {}),
            "bytes": dict(buffer_bytes or {}),
            "partial": dict.fromkeys(listed(partial), ""),
            "reinterpret": dict.fromkeys(listed(reinterpret), ""),
            "fault": {} if fault is None else {"": fault},
        }
        self._is_narrow = not _MAY_BE_WIDE.search(text + repr({key: self._keys[key] for key in keys}))
        try:
            self._read_signature()
        except Error as cause:
            _suggest_keyword(cause, keys)
            raise

    def _read_signature(self) -> None:
        self._names = names = bind(self.engine, self._keys, {**self._by_parameter, "names_only": {"": ""}}, {})[0]
        self._input_ids = list(zip(names.inputs, names.input_ids, strict=True))
        counts = zip(names.call_parameters, names.member_counts, strict=True)
        # Each scalar, vector or struct: its name, its count of members, and the network's parameters for it.
        self._open_values = [
            (name, count, [(names.node, f"{name}[{place}]") for place in range(count)] or [(names.node, name)])
            for name, count in counts
            if name not in names.inputs
        ]
        self._models: dict[tuple[Any, ...], Bound] = {}
        # By the outputs for which a call gives arrays.
        self._forms: dict[tuple[str, ...], Kernel] = {}
        # By a call's count of positional arguments and its keywords: what served the latest such call.
        self._latest: dict[object, tuple[Program, Places]] = {}

    @property
    def engine(self) -> Engine:
        return self._engine or shared_engine(self._settings)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        style = (len(arguments), *named) if named else len(arguments)
        values = (*arguments, *named.values()) if named else arguments
        latest = self._latest.get(style)
        if latest and (outputs := latest[0].repeat(values, latest[1])) is not None:
            return outputs
        if is_traced():
            return untraced(self.__call__)(*arguments, **named)
        out = self._take_out(named)
        form, arrays, scalars = self._bind(arguments, named)
        model, records = form._model(arrays)
        program = model._program()
        if len(values) != len(arguments) + len(named):
            values = (*arguments, *named.values())
        elif not (latest and latest[0] is program or records):
            self._remember(style, form, program, arrays, [*form._names.call_parameters[: len(arguments)], *named])
        return _returned(call(program, arrays, scalars, values, by_output(out, program.outputs), records))

    def update(self, *arguments: Any, **named: Any) -> Any:
        """As a call, but the kernel updates the caller's own arrays, which must have its types.

        They may be partly updated if it raises.
        """
        if is_traced():
            return untraced(self.update)(*arguments, **named)
        out = self._take_out(named)
        form, arrays, scalars = self._bind(arguments, named)
        model, records = form._model(arrays)
        program = model._program()
        updated = {name: id for name, id in form._input_ids if name in program.outputs}
        if not updated:
            raise TypeError(f"{form._names.entry_point} updates none of the arrays that it is given")
        given = dict(zip(form._names.call_parameters, arguments), **named)  # noqa: B905
        targets = {} if out is None else by_output(out, [name for name in program.outputs if name not in updated])
        for name, id in updated.items():
            own, taken = arrays[id].dtype, program.dtypes[id]
            if own != taken and not own.names and own.newbyteorder("=") != taken:
                raise Error(f'"{name}" cannot be updated: it is {own}, and the kernel takes {taken}', node=name)
            targets[name] = given[name]
        return _returned(call(program, arrays, scalars, given.values(), targets, records))

    def torch_op(self, name: str, backward: "Kernel | Model | None" = None) -> Any:
        """Defines the torch.library operator "NAMESPACE::NAME", which takes and returns what a call does.

        `backward` takes any of this kernel's inputs, scalars and outputs by their names, and "grad_OUTPUT". It gives
        "grad_INPUT". docs/guides/pytorch.md has the rules.
        """
        from ._operator import define

        return define(name, self, backward)

    def check(self, *arguments: Any, **named: Any) -> CheckReport:
        """As Model.check, with the arguments of a call."""
        form, arrays, scalars = self._bind(arguments, named)
        return _tools.checked_run(form._model(arrays)[0]._program(checked=True), arrays, scalars)

    def profile(self, *arguments: Any, **named: Any) -> list[ProfileEntry]:
        form, arrays, scalars = self._bind(arguments, named)
        return _tools.profile(form._model(arrays)[0]._program(), arrays, scalars)

    def plan(self, *arguments: Any, **named: Any) -> Plan:
        form, arrays, scalars = self._bind(arguments, named)
        return _tools.plan(form._model(arrays)[0]._program(), arrays, scalars)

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
        form, arrays, scalars = self._bind((), dict(arguments))
        model = Model(form._topology(arrays)[1], self.engine)
        for (node, name), value in scalars.items():
            model.set_parameter(node, name, value)
        try:
            return model.tune(
                arrays, budget=budget, max_candidates=max_candidates, tolerance=tolerance, on_progress=on_progress
            )
        finally:
            for known, _ in form._models.values():
                known._programs = {}
            self._latest = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_engine": None, "_models": {}, "_forms": {}, "_latest": {}}

    def _take_out(self, named: dict[str, Any]) -> object:
        return named.pop("out") if "out" in named and "out" not in self._names.parameters else None

    def _remember(self, style: object, form: "Kernel", program: Program, arrays: Arrays, order: list[str]) -> None:
        """Lets later calls in this style skip the binding. An array of another type might need another program."""
        if all(array.dtype == program.dtypes[id] for id, array in arrays.items()):
            inputs = [(order.index(name), id) for name, id in form._input_ids]
            scalars = [(order.index(name), keys) for name, _, keys in form._open_values]
            self._latest[style] = program, (inputs, scalars)

    def _bind(self, arguments: Sequence[Any], named: dict[str, Any]) -> tuple["Kernel", Arrays, Scalars]:
        """The kernel for this form of call, its inputs by their ids, and its parameters."""
        names = self._names
        taken = names.call_parameters
        given = dict(zip(taken, arguments))  # noqa: B905
        given.update(named)
        if len(arguments) + len(named) != len(taken) or (named and given.keys() != set(taken)):
            return self._form_for(len(arguments), named)._bind(arguments, named)
        # Loops, since this is on the path of every call and a comprehension is a call of its own.
        arrays, scalars = {}, {}
        for name, id in self._input_ids:
            value = given[name]
            is_ready = type(value) is np.ndarray or isinstance(value, DeviceArray)
            arrays[id] = value if is_ready else as_array(detached(value), name)
        for name, count, keys in self._open_values:
            value = given[name]
            if not count:
                scalars[keys[0]] = value.item() if isinstance(value, np.generic) else value
                continue
            numbers = numbers_in(detached(value), name)
            if len(numbers) != count:
                raise Error(f'"{name}" holds {count} numbers, got {len(numbers)}', node=names.node)
            scalars.update(zip(keys, numbers, strict=True))
        return self, arrays, scalars

    def _form_for(self, positional: int, named: Mapping[str, Any]) -> "Kernel":
        """For a call that gives arrays for outputs: for all of them, or by their names."""
        names = self._names
        gives_all = positional + len(named) == len(names.parameters) and named.keys() <= set(names.parameters)
        extra = tuple(name for name in names.outputs if name not in names.inputs and (gives_all or name in named))
        if not extra:
            raise TypeError(
                f"{names.entry_point} takes ({', '.join(names.call_parameters)}) and returns "
                f"({', '.join(names.outputs)}); {_mistake(names, positional, named)}"
            )
        if extra not in self._forms:
            form = copy.copy(self)
            form._engine = self._engine
            form._by_parameter = {**self._by_parameter, "takes_array": dict.fromkeys(extra, "")}
            form._read_signature()
            self._forms[extra] = form
        return self._forms[extra]

    def _topology(self, arrays: Arrays) -> tuple[Names, Topology]:
        return bind(self.engine, self._keys, self._by_parameter, {name: arrays[id] for name, id in self._input_ids})

    def _model(self, arrays: Arrays) -> Bound:
        """One serves all shapes of the same ranks, but a default shape is only for inputs that share theirs."""
        have_one_shape = len({array.shape for array in arrays.values()}) == 1
        key = (have_one_shape, *((array.ndim, array.dtype) for array in arrays.values()))
        if key not in self._models:
            names, topology = self._topology(arrays)
            model = Model(topology, self.engine)
            if self._is_narrow:
                model._alignment = model._program().alignment = NARROW_ALIGNMENT
            records = zip(names.outputs, names.records, strict=True)
            self._models[key] = model, {name: record for name, record in records if record is not None}
        return self._models[key]


def _suggest_keyword(cause: Error, keys: Mapping[str, Any]) -> None:
    """The library lists the keys of a node, which lack Kernel's own keywords."""
    import difflib

    own = list(inspect.signature(Kernel).parameters)[1:-1]
    for key in keys:
        if f'unknown key "{key}"' not in str(cause):
            continue
        if close := difflib.get_close_matches(key, own, 1, cutoff=0.8):
            cause.args = (f'Kernel has no setting "{key}". Did you mean "{close[0]}"?',)
        else:
            cause.args = (f"{cause}. Kernel also takes: {', '.join(own)}",)


def _mistake(names: Names, positional: int, named: Mapping[str, Any]) -> str:
    """Why a call fits none of the kernel's forms."""
    if unknown := [name for name in named if name not in names.parameters]:
        return f"it has no parameter {', '.join(unknown)}"
    if missing := [name for name in names.call_parameters[positional:] if name not in named]:
        return f"the call lacks {', '.join(missing)}"
    return (
        "a pointer that is not const is an input only if a call names it, or gives all of "
        f"({', '.join(names.parameters)})"
    )


def _returned(outputs: dict[str, Any]) -> Any:
    results = tuple(outputs.values())
    return results if len(results) > 1 else results[0]
