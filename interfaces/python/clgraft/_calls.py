"""Where a call's results go: into `out`, or into new arrays of the kind that it was given."""

import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from ._network import Operand, Parameters, Program, Targets
from .arrays import Array, as_array, detached, is_own_storage, is_tensor
from .device_array import DeviceArray
from .errors import Error

Records = Mapping[str, np.dtype[Any]]
"""The types of the outputs that are structured."""

_PLAIN = frozenset((np.ndarray, bool, int, float, tuple, list, *np.sctypeDict.values()))


def is_traced() -> bool:
    """Whether torch.compile is tracing this call. It would rewrite NumPy's calls, so the call must go `untraced`."""
    return "torch.compiler" in sys.modules and sys.modules["torch.compiler"].is_dynamo_compiling()


def untraced(method: Any) -> Any:
    return sys.modules["torch.compiler"].disable(method)


def by_output(out: object, names: Collection[str]) -> dict[str, object]:
    """`out` is one array, a sequence with an entry for each output, or a mapping. None stands for a new array."""
    if out is None:
        return {}
    if not isinstance(out, Mapping):
        items = out if isinstance(out, tuple | list) else [out]
        if len(items) != len(names):
            raise Error(f"out has {len(items)} entries, but the outputs are {list(names)}")
        out = dict(zip(names, items, strict=True))
    if unknown := [name for name in out if name not in names]:
        raise Error(f"out has {unknown}, but the outputs are {list(names)}")
    return {name: value for name, value in out.items() if value is not None}


def _repeats_elements(array: Array) -> bool:
    axes = zip(array.shape, array.strides, strict=True)
    return not array.flags.c_contiguous and any(size > 1 and not step for size, step in axes)


def _target(name: str, value: object, record: np.dtype[Any] | None) -> Operand:
    plain = value if type(value) is np.ndarray else detached(value)
    target = plain if isinstance(plain, DeviceArray) else as_array(plain, name)
    if isinstance(target, np.ndarray) and (_repeats_elements(target) or not is_own_storage(target, plain)):
        raise Error(f'"{name}" cannot be updated: it must be a writable array or tensor', node=name)
    if record is not None and target.dtype != record:
        raise Error(f'"{name}" cannot be updated: it is {target.dtype}, and the output is {record}', node=name)
    return target


def _overlap(*targets: Operand) -> bool:
    a, b = (target._storage if isinstance(target, DeviceArray) else target for target in targets)
    return bool(np.shares_memory(a, b)) if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) else a is b


def _targets(out: Mapping[str, object], records: Records) -> dict[str, Operand]:
    targets: dict[str, Operand] = {}
    for name, value in out.items():
        target = _target(name, value, records.get(name))
        for other in targets:
            if _overlap(target, targets[other]):
                raise Error(f'"{name}" overlaps "{other}", and the call writes both', node=name)
        targets[name] = target
    return targets


def _as_records(output: Operand, record: np.dtype[Any]) -> Operand:
    if isinstance(output, np.ndarray):
        return output.view(record)[..., 0]
    storage = output._storage
    storage = storage.view(record)[..., 0] if isinstance(storage, np.ndarray) else storage
    return DeviceArray._of(storage, record, output.shape[:-1], output.engine)


def call(
    program: Program,
    inputs: Mapping[str, object],
    parameters: Parameters,
    given: Collection[object],
    out: Mapping[str, object],
    records: Records,
    run: Callable[[Mapping[str, object], Parameters, Targets, bool], dict[str, Operand]] | None = None,
) -> dict[str, Any]:
    """`given` has the caller's own values. One DeviceArray among them decides the results' kind, or else one tensor."""
    run = run or program.run
    targets = _targets(out, records) if out else {}
    if not records and _PLAIN.issuperset(map(type, (*given, *out.values()) if out else given)):
        return run(inputs, parameters, targets, False)
    on_device = any(isinstance(value, DeviceArray) for value in given)
    tensors = list(filter(is_tensor, given))
    lenders = {name: value._lender if isinstance(value, DeviceArray) else value for name, value in out.items()}
    written = {name: value for name, value in lenders.items() if is_tensor(value)}
    new = [name for name in program.outputs if name not in out]
    new_tensors = [name for name in new if name not in records] if tensors and not on_device else []
    if tensors or written:
        from . import _tensors

        sources = _tensors.tracked(tensors, new_tensors == new and all(map(is_tensor, out.values())))
        for name, tensor in written.items():
            _tensors.note_write(name, tensor, sources)
    results: dict[str, Any] = run(inputs, parameters, targets, on_device)
    for name in new:
        if name in records:
            results[name] = _as_records(results[name], records[name])
        elif name in new_tensors:
            results[name] = _tensors.result(results[name], sources)
    return {**results, **out}
