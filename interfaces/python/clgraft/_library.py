"""Calls into libclgraft. ctypes releases the GIL for each.

No argument types are declared, since ctypes is slow to convert by them: pass a bare Python int only for a C int.
"""

import ctypes
import os
from collections.abc import Iterable, Mapping
from ctypes import POINTER, byref, c_char_p, c_void_p
from pathlib import Path
from typing import Any, Protocol

from . import _structs
from .errors import Error, Status

StrPath = str | os.PathLike[str]

FOLDER = Path(__file__).parent
lib = ctypes.CDLL(str(FOLDER / "lib" / "libclgraft.so.0"))
lib.clgraft_version.restype = c_char_p
lib.clgraft_last_error.restype = POINTER(_structs.Failure)
lib.clgraft_device_list_get.restype = POINTER(_structs.DeviceInfo)
lib.clgraft_describe_data_type.restype = POINTER(_structs.DataTypeInfo)


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


class ModelProto(Protocol):
    """The package onnx's, which clgraft does not need."""

    def SerializeToString(self) -> bytes: ...


OnnxModel = StrPath | bytes | ModelProto


def path_or_bytes(model: OnnxModel) -> StrPath | bytes:
    if isinstance(model, str | os.PathLike | bytes):
        return model
    if not hasattr(model, "SerializeToString"):
        raise TypeError(f"a model is a path, an onnx.ModelProto or its bytes, not a {type(model).__name__}")
    return model.SerializeToString()


def listed(items: Any) -> list[Any]:
    """A lone item stands for a list of one. A string would otherwise pass for a list of its characters."""
    return [items] if isinstance(items, str | os.PathLike | Mapping) or not isinstance(items, Iterable) else list(items)


def texts(items: Iterable[str]) -> Any:
    return _structs.array_of(c_char_p, [item.encode() for item in items])


def paths(items: Iterable[StrPath]) -> Any:
    return _structs.array_of(c_char_p, [os.fsencode(item) for item in items])


def check(status: int) -> None:
    if status:
        failure = lib.clgraft_last_error().contents
        raise Error(decode(failure.message), Status(status), decode(failure.node), decode(failure.build_log))


def text_from(function: Any, *arguments: Any) -> str:
    """Calls a function whose last parameter gives a string to free."""
    text = c_char_p()
    check(function(*arguments, byref(text)))
    try:
        return decode(text.value or b"")
    finally:
        lib.clgraft_string_free(text)


class Handle:
    """Owns what a function gives through its last parameter. It passes as that pointer."""

    __slots__ = ("_as_parameter_", "_release")

    def __init__(self, release: Any, function: Any, *arguments: Any) -> None:
        self._release = release
        self._as_parameter_ = c_void_p()
        check(function(*arguments, byref(self._as_parameter_)))

    def close(self) -> None:
        self._release(self._as_parameter_)
        self._as_parameter_.value = None

    __del__ = close


def memory_handle(function: Any, *arguments: Any) -> Handle:
    return Handle(lib.clgraft_memory_release, function, *arguments)
