"""Hands a Kernel's source and settings to the library's binder."""

from collections.abc import Mapping
from ctypes import POINTER, byref, pointer
from dataclasses import dataclass
from typing import Any

from . import _structs
from ._library import decode, lib, listed
from .arrays import DTYPES, Array, as_number, make_layout, notify
from .engine import Engine
from .topology import Topology, topology_handle

# How messages ask for each setting.
_FORMS = {
    "shape": 'shapes={"{name}": {value}}',
    "type": 'dtypes={"{name}": {value}}',
    "value": 'scalars={"{name}": {value}}',
    "bytes": 'buffer_bytes={"{name}": {value}}',
    "fill": 'fills={"{name}": {value}}',
    "partial": 'partial=["{name}"]',
    "reinterpret": 'reinterpret=["{name}"]',
    **{keyword: keyword + "={value}" for keyword in ("fault", "entry_point", "gws", "lws")},
}
_LISTS = {"gws", "lws", "constraints", "variants", "input_layouts"}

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


def with_lists(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a kernel or of a variant, with a list wherever a lone item or an iterator may stand for one."""
    result = {**keys, **{key: listed(keys[key]) for key in keys.keys() & _LISTS}}
    for key, convert in (("constraints", str), ("variants", with_lists)):
        if key in result:
            result[key] = list(map(convert, result[key]))
    return result


def _text(value: Any, name: str) -> str:
    """An expression, or a number with all its digits."""
    if isinstance(value, str):
        return value
    number = as_number(value, name)
    return repr(int(number) if isinstance(number, bool) else number)


def _setting(key: str, name: str, value: Any) -> _structs.KernelSetting:
    made = _structs.KernelSetting(key=key.encode(), parameter=name.encode())
    if key == "shape" and not isinstance(value, str):
        made.layout = pointer(make_layout(None, [_text(size, name).removesuffix(".0") for size in value]))
    else:
        made.text = _text(value, name).encode()
    return made


def _input(name: str, array: Array) -> _structs.KernelSetting:
    dtype = array.dtype.newbyteorder("=")
    layout = make_layout(dtype if dtype in DTYPES.values() else None, array.shape)
    nearest = b"i64" if dtype.kind in "iu" else b"f32"
    return _structs.KernelSetting(key=b"input", parameter=name.encode(), text=nearest, layout=pointer(layout))


def bind(
    engine: Engine, keys: Mapping[str, Any], settings: ByParameter, arrays: Mapping[str, Array]
) -> tuple[Names, Topology]:
    """`keys` are those of a custom_gpu_primitive. The topology cannot be used unless every input has its array."""
    holder = Topology()
    holder.add("custom_gpu_primitive", "kernel", kernel_arguments=[], output_layouts=[{"like": 0}], **keys)
    ((kernel, _),) = holder._nodes()
    items = [_input(name, array) for name, array in arrays.items()]
    items += [_setting(key, name, value) for key, values in settings.items() for name, value in values.items()]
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

        def texts_of(field: str) -> list[str]:
            return [decode(text) for text in getattr(found, field + "s")[: getattr(found, field + "_count")]]

        for message in texts_of("notice"):
            notify(message)
        lists = map(texts_of, ("input", "output", "call_parameter"))
        return Names(decode(found.entry_point), decode(found.node), *lists), Topology._of(graph)
    finally:
        lib.clgraft_kernel_binding_release(made)
