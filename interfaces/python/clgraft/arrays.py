"""Between callers' arrays and the engine's element types and layouts."""

import itertools
import math
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._library import FOLDER, decode, lib
from ._structs import Expr, Layout, array_of
from .errors import Error, Notice

Array = NDArray[Any]
Sizes = Sequence[int | str]
"""Integers, or expressions as in a topology file."""


def _library_types() -> dict[str, np.dtype[Any]]:
    """In the order of their codes, which start at 1."""
    types: dict[str, np.dtype[Any]] = {}
    while info := lib.clgraft_describe_data_type(len(types) + 1):
        types[decode(info.contents.name)] = np.dtype(f"{chr(info.contents.family)}{info.contents.bytes}")
    return types


DTYPES = _library_types()
BY_CODE = dict(enumerate(DTYPES.values(), 1))
_CODES = {dtype: code for code, dtype in BY_CODE.items()}
# OpenCL's widest type, long16.
_ALIGNMENT = 128
_NUMBERS = frozenset((bool, int, float))


def type_name(dtype: DTypeLike) -> str:
    """The engine's name for a NumPy type. The engine's own names go first: "i8" is one byte, not NumPy's eight."""
    if isinstance(dtype, str) and dtype in DTYPES:
        return dtype
    given = np.dtype(dtype).newbyteorder("=")
    for name, known in DTYPES.items():
        if known == given:
            return name
    raise Error(f"there are no tensors of {given}; use one of {', '.join(map(str, DTYPES.values()))}")


def make_layout(dtype: np.dtype[Any] | None, shape: Sizes) -> Layout:
    sizes = [Expr(0, size.encode()) if isinstance(size, str) else Expr(size) for size in shape]
    return Layout(data_type=0 if dtype is None else _CODES[dtype], shape=array_of(Expr, sizes), rank=len(sizes))


def empty(shape: Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """As numpy.empty, but so aligned that any kernel can use the array in place."""
    element = DTYPES[type_name(dtype)]
    storage = np.empty(math.prod(shape) * element.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, element, storage, -storage.ctypes.data % _ALIGNMENT)


def _readable(value: Any, name: str) -> Any:
    """The value with an array in place of each tensor. NumPy would read the storage, and miss a mask or a sign."""
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview):
        return value if _NUMBERS.issuperset(map(type, value)) else [_readable(item, name) for item in value]
    if hasattr(value, "resolve_neg"):
        try:
            # A view of PyTorch's may stand for the negative or the conjugate of its storage. DLPack does not tell.
            return value.resolve_conj().resolve_neg().numpy()
        except (RuntimeError, TypeError) as cause:
            raise Error(f'"{name}" cannot be read: {cause}', node=name) from cause
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return np.from_dlpack(value)
    if not hasattr(value, "__array__"):
        return value
    array = np.asanyarray(value)
    if np.any(getattr(array, "mask", False)):
        raise Error(f'"{name}" has masked elements; give them values, as with filled(0)', node=name)
    return np.asarray(array)


def as_array(value: object, name: str = "an input", floats: np.dtype[Any] = DTYPES["f32"]) -> Array:
    """A list of floats and integers becomes an array of floats, so its integers must be exact in the type `floats`."""
    if type(value) is np.ndarray:
        return value
    readable = _readable(value, name)
    array = np.asarray(readable)
    if isinstance(value, Sequence) and array.dtype.kind == floats.kind == "f":
        large = np.abs(array) >= 2.0 ** (np.finfo(floats).nmant + 1)
        for item in np.asarray(readable, object)[large] if large.any() else ():
            if np.asarray(item).dtype.kind in "iu":
                _convert(np.asarray([item]), floats, name)
    return array


def as_number(value: Any, name: str) -> Any:
    """One of Python's own numbers, which cannot change later, for a scalar of NumPy's or a tensor of one element."""
    return value if type(value) in _NUMBERS else as_array(value, name).item()


def notify(message: str) -> None:
    """Warns in the name of the first caller outside this package."""
    inner = itertools.takewhile(lambda frame: frame.filename.startswith(str(FOLDER)), traceback.extract_stack()[::-1])
    warnings.warn(message, Notice, stacklevel=len(list(inner)) + 1)


def _convert(array: Array, dtype: np.dtype[Any], name: str) -> Array:
    kinds = array.dtype.kind + dtype.kind
    if kinds[0] not in "biuf" or (kinds[0] == "f" != kinds[1] and array.size):
        raise Error(f'"{name}" takes {dtype}, but the array is {array.dtype}; convert it with astype', node=name)
    with np.errstate(over="ignore"):
        converted = array.astype(dtype, order="C")
    if array.itemsize < dtype.itemsize and np.can_cast(array.dtype, dtype):
        return converted
    if kinds == "ff":
        lost = np.isinf(converted) & ~np.isinf(array)
    else:
        # A long double holds every integer of 64 bits. NumPy would compare one with a float as two doubles.
        lost = (converted.astype(np.longdouble) if dtype.kind == "f" else converted) != array
    if lost.any():
        raise Error(f'"{name}" takes {dtype}, which cannot hold its value {array[lost].flat[0]}', node=name)
    return converted


def dense(value: object, dtype: np.dtype[Any], name: str) -> Array:
    """The value as a C-contiguous array of this type. It is copied only if it is not one."""
    array = value if type(value) is np.ndarray else as_array(value, name, dtype)
    if array.dtype == dtype:
        return array if array.flags.c_contiguous else array.copy()
    converted = _convert(array, dtype, name)
    # Lists and Python's numbers have no type that the caller chose.
    if hasattr(value, "dtype") and array.dtype.newbyteorder("=") != dtype:
        notify(f'"{name}" takes {dtype}, so its {array.dtype} values are converted')
    return converted
