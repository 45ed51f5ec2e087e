"""Between callers' arrays and the engine's element types and layouts."""

import itertools
import math
import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from ctypes import addressof, byref, c_char, c_void_p
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._dlpack import from_dlpack
from ._library import FOLDER
from ._structs import Expr, Layout, array_of
from ._types import CODES, DTYPES, name_of, type_name
from .errors import Error, Notice

Array = NDArray[Any]
Sizes = Sequence[int | str]
"""Integers, or expressions as in a topology file."""


# OpenCL's widest type, long16.
ALIGNMENT = 128
_NUMBERS = frozenset((bool, int, float))


class Readable:
    """Its __array__ gives its values, wherever they are."""


def is_tensor(value: object) -> bool:
    """A program that has a tensor has imported PyTorch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def detached(value: Any) -> Any:
    return value.detach() if is_tensor(value) and value.requires_grad else value


def is_structured(dtype: DTypeLike) -> bool:
    return not (isinstance(dtype, str) and dtype in CODES) and np.dtype(dtype).names is not None


def element_type(dtype: DTypeLike) -> np.dtype[Any]:
    return np.dtype(dtype) if is_structured(dtype) else DTYPES[type_name(dtype)]


def stored_form(array: Any) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The type and shape that the engine sees. Records become a last axis of bytes."""
    if array.dtype.names:
        return DTYPES["u8"], (*array.shape, array.dtype.itemsize)
    return array.dtype if array.dtype.isnative else array.dtype.newbyteorder("="), array.shape


def address(array: Any) -> object:
    # The first way takes a third of the time, but is not for every array.
    try:
        return byref(c_char.from_buffer(array))
    except (TypeError, ValueError):
        return c_void_p(array.ctypes.data)


def start_of(array: Any) -> int:
    """As `address`, but as a number."""
    try:
        return addressof(c_char.from_buffer(array))
    except (TypeError, ValueError):
        return int(array.ctypes.data)


def make_layout(dtype: np.dtype[Any] | None, shape: Sizes) -> Layout:
    sizes = [Expr(0, size.encode()) if isinstance(size, str) else Expr(size) for size in shape]
    return Layout(
        data_type=0 if dtype is None else CODES[type_name(dtype)], shape=array_of(Expr, sizes), rank=len(sizes)
    )


def empty(shape: Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """As numpy.empty, but so aligned that any kernel can use the array in place."""
    element = element_type(dtype)
    storage = np.empty(math.prod(shape) * element.itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, element, storage, -storage.ctypes.data % ALIGNMENT)


def _readable(value: Any, name: str) -> Any:
    """The value with an array in place of each tensor. NumPy would read the storage, and miss a mask or a sign."""
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview):
        return value if _NUMBERS.issuperset(map(type, value)) else [_readable(item, name) for item in value]
    if is_tensor(value):
        try:
            # A view of PyTorch's may stand for the negative or the conjugate of its storage. DLPack does not tell.
            plain = value.resolve_conj().resolve_neg()
            torch = sys.modules["torch"]
            # numpy() refuses to lose a gradient, but a view of another type has lost it by then.
            if plain.dtype != torch.bfloat16 or (plain.requires_grad and torch.is_grad_enabled()):
                return plain.numpy()
            return plain.view(torch.int16).numpy().view(DTYPES["bf16"])
        except (BufferError, RuntimeError, TypeError) as cause:
            raise Error(f'"{name}" cannot be read: {cause}', node=name) from cause
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray | Readable):
        return from_dlpack(value)
    if not hasattr(value, "__array__"):
        return value
    array = np.asanyarray(value)
    if np.any(getattr(array, "mask", False)):
        raise Error(f'"{name}" has masked elements; give them values, as with filled(0)', node=name)
    return np.asarray(array)


def _kind(dtype: np.dtype[Any]) -> str:
    return "f" if name_of(dtype) == "bf16" else dtype.kind


def as_array(value: object, name: str = "an input", floats: np.dtype[Any] = DTYPES["f32"]) -> Array:
    """A list of floats and integers becomes an array of floats, so its integers must be exact in the type `floats`."""
    if type(value) is np.ndarray:
        return value
    readable = _readable(value, name)
    array = np.asarray(readable)
    if isinstance(value, Sequence) and array.dtype.kind == "f" and _kind(floats) != "f":
        # NumPy makes floats of a list that has integers both below and above 2^63.
        items = np.asarray(readable, object)
        if all(isinstance(item, int | np.integer) and 0 <= item < 2**64 for item in items.flat):
            return items.astype(np.uint64)
    elif isinstance(value, Sequence) and array.dtype.kind == "f":
        large = np.abs(array) >= 2.0 ** (np.finfo(floats).nmant + 1 if floats.kind == "f" else 8)
        for item in np.asarray(readable, object)[large] if large.any() else ():
            if np.asarray(item).dtype.kind in "iu":
                _convert(np.asarray([item]), floats, name)
    return array


def is_own_storage(array: Array, value: object) -> bool:
    """Whether writing to what as_array gave changes the value. A list is read through a copy, as is a negative view."""
    return array.flags.writeable and (array is value or not array.size or np.may_share_memory(array, as_array(value)))


def as_number(value: Any, name: str) -> Any:
    """One of Python's own numbers, which cannot change later, for a scalar of NumPy's or a tensor of one element."""
    return value if type(value) in _NUMBERS else as_array(detached(value), name).item()


def numbers_in(value: Any, name: str) -> list[Any]:
    """The numbers of a vector or a struct, however they are nested. PyOpenCL's types have fields for their padding."""
    if type(value) in _NUMBERS:
        return [value]
    if isinstance(value, np.integer | np.floating):
        return [value.item()]
    if isinstance(value, list | tuple):
        return [number for item in value for number in numbers_in(item, name)]
    array = as_array(value, name)
    if array.dtype.kind == "c":
        return numbers_in(np.stack([array.real, array.imag], -1), name)
    if not array.dtype.names:
        return list(array.ravel().tolist())
    fields = [field for field in array.dtype.names if not re.fullmatch(r"padding\d+", field)]
    return numbers_in([record[field] for record in array.ravel() for field in fields], name)


def notify(message: str) -> None:
    """Warns in the name of the first caller outside this package."""
    inner = itertools.takewhile(lambda frame: frame.filename.startswith(str(FOLDER)), traceback.extract_stack()[::-1])
    warnings.warn(message, Notice, stacklevel=len(list(inner)) + 1)


def _convert(array: Array, dtype: np.dtype[Any], name: str) -> Array:
    if name_of(array.dtype) == "bf16":
        array = array.astype(np.float32)
    kinds = array.dtype.kind + _kind(dtype)
    if kinds[0] not in "biuf" or (kinds[0] == "f" != kinds[1] and array.size):
        raise Error(f'"{name}" takes {dtype}, but the array is {array.dtype}; convert it with astype', node=name)
    with np.errstate(over="ignore"):
        converted = array.astype(dtype, order="C")
    if array.itemsize < dtype.itemsize and dtype.kind != "V" and np.can_cast(array.dtype, dtype):
        return converted
    if kinds == "ff":
        lost = np.isinf(converted) & ~np.isinf(array)
    else:
        # A long double holds every integer of 64 bits. NumPy would compare one with a float as two doubles.
        lost = (converted.astype(np.float64) if kinds[1] == "f" else converted).astype(np.longdouble) != array
    if lost.any():
        raise Error(f'"{name}" takes {dtype}, which cannot hold its value {array[lost].flat[0]}', node=name)
    return converted


def dense(value: object, dtype: np.dtype[Any], name: str) -> Array:
    """The value as a C-contiguous array of this type. It is copied only if it is not one.

    The records of a structured array become a last axis of bytes.
    """
    array = value if type(value) is np.ndarray else as_array(value, name, dtype)
    if array.dtype == dtype:
        return array if array.flags.c_contiguous else array.copy()
    if array.dtype.names and dtype == np.uint8:
        return np.ascontiguousarray(array[..., None]).view(dtype)
    converted = _convert(array, dtype, name)
    # Lists and Python's numbers have no type that the caller chose.
    if hasattr(value, "dtype") and array.dtype.newbyteorder("=") != dtype:
        notify(f'"{name}" takes {dtype}, so its {array.dtype} values are converted')
    return converted
