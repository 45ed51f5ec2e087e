"""Hands a Kernel's source and settings to the library's binder."""

import ast
from collections.abc import Mapping
from ctypes import POINTER, byref, pointer
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _structs
from ._library import decode, lib, listed
from ._types import name_of
from .arrays import Array, make_layout, notify, numbers_in
from .engine import Engine
from .errors import Error
from .topology import Topology, topology_handle

# How messages ask for each setting.
_FORMS = {
    "shape": 'shapes={"{name}": {value}}',
    "type": 'dtypes={"{name}": {value}}',
    "value": 'scalars={"{name}": {value}}',
    "bytes": 'buffer_bytes={"{name}": {value}}',
    "fill": 'fills={"{name}": {value}}',
    "partial": 'partial=["{name}"]',
    "in_place": 'in_place=["{name}"]',
    "record": 'dtypes={"{name}": {value}}',
    "reinterpret": 'reinterpret=["{name}"]',
    **{keyword: keyword + "={value}" for keyword in ("fault", "entry_point", "gws", "lws")},
}
_LISTS = {"gws", "lws", "global_offset", "constraints", "variants", "input_layouts"}

ByParameter = Mapping[str, Mapping[str, Any]]
"""Settings by the binder's key, and then by parameter."""


@dataclass(frozen=True)
class Names:
    """clgraft_kernel_binding describes the fields."""

    entry_point: str
    node: str
    inputs: list[str]
    outputs: list[str]
    call_parameters: list[str]
    input_ids: list[str]
    records: list[np.dtype[Any] | None]
    member_counts: list[int]
    parameters: list[str]


def with_lists(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a kernel or of a variant, with a list wherever a lone item or an iterator may stand for one."""
    result = {**keys, **{key: listed(keys[key]) for key in keys.keys() & _LISTS}}
    for key, convert in (("constraints", str), ("variants", with_lists)):
        if key in result:
            result[key] = list(map(convert, result[key]))
    return result


def _text(value: Any, name: str) -> str:
    """An expression or a number with all its digits, or a list of them."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return ",".join(_text(item, name) for item in value)
    return ",".join(repr(int(number) if isinstance(number, bool) else number) for number in numbers_in(value, name))


def describe_record(dtype: np.dtype[Any], name: str) -> str:
    try:
        return repr(dtype.descr)
    except ValueError as cause:
        raise Error(f'the fields of "{name}" overlap, or are not in the order of their offsets', node=name) from cause


def _setting(key: str, name: str, value: Any) -> _structs.KernelSetting:
    made = _structs.KernelSetting(key=key.encode(), parameter=name.encode())
    if key == "shape" and not isinstance(value, str):
        made.layout = pointer(make_layout(None, [_text(size, name).removesuffix(".0") for size in value]))
    else:
        made.text = _text(value, name).encode()
    return made


def _input(name: str, array: Array) -> list[_structs.KernelSetting]:
    if array.dtype.names:
        as_bytes = _input(name, np.broadcast_to(np.uint8(0), (*array.shape, array.itemsize)))
        return [*as_bytes, _setting("record", name, describe_record(array.dtype, name))]
    layout = make_layout(array.dtype if name_of(array.dtype) else None, array.shape)
    return [_structs.KernelSetting(key=b"input", parameter=name.encode(), text=b"f32", layout=pointer(layout))]


def bind(
    engine: Engine, keys: Mapping[str, Any], settings: ByParameter, arrays: Mapping[str, Array]
) -> tuple[Names, Topology]:
    """`keys` are those of a custom_gpu_primitive. The topology cannot be used unless every input has its array."""
    holder = Topology()
    holder.add("custom_gpu_primitive", "kernel", kernel_arguments=[], output_layouts=[{"like": 0}], **keys)
    ((kernel, _),) = holder._nodes()
    items = [item for name, array in arrays.items() for item in _input(name, array)]
    items += [
        _setting(key, name, value)
        for key, values in settings.items()
        for name, value in values.items()
        if key != "record" or name not in arrays
    ]
    forms = [_structs.SettingForm(key.encode(), form.encode()) for key, form in _FORMS.items()]
    request = _structs.KernelRequest(
        settings=_structs.array_of(_structs.KernelSetting, items),
        setting_count=len(items),
        forms=_structs.array_of(_structs.SettingForm, forms),
        form_count=len(forms),
        for_calls=True,
    )
    made = POINTER(_structs.KernelBinding)()
    graph = topology_handle(lib.clgraft_kernel_binding_create, engine._handle, kernel, byref(request), byref(made))
    try:
        found = made.contents

        def texts_of(field: str, counted: str = "") -> list[str]:
            return [
                decode(text) for text in getattr(found, field + "s")[: getattr(found, (counted or field) + "_count")]
            ]

        for message in texts_of("notice"):
            notify(message)
        return Names(
            decode(found.entry_point),
            decode(found.node),
            inputs=texts_of("input"),
            outputs=texts_of("output"),
            call_parameters=texts_of("call_parameter"),
            input_ids=texts_of("input_id", "input"),
            records=[
                np.lib.format.descr_to_dtype(ast.literal_eval(text)) if text else None
                for text in texts_of("record", "output")
            ],
            member_counts=found.member_counts[: found.call_parameter_count],
            parameters=texts_of("parameter"),
        ), Topology._of(graph)
    finally:
        lib.clgraft_kernel_binding_release(made)
