"""Reads and writes DLPack tensors, also those of bf16, which NumPy refuses."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._types import DTYPES, name_of

# The host, and the types of other devices.
CPU = 1, 0
CUDA, OPENCL = 2, 4

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# Where each kind of capsule has the code of its tensor's type.
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}
_UNSIGNED, _BFLOAT = 1, 4


def _code(capsule: object) -> ctypes.c_uint8:
    name = _name_of(capsule)
    return ctypes.c_uint8.from_address(_address_of(capsule, name) + _CODE_OFFSETS[name])


class _AsBits:
    """Exports a tensor, and calls it unsigned if it is bf16. Each export is a new struct that its reader owns."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self.is_bf16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._tensor.__dlpack__(**options)
        code = _code(capsule)
        self.is_bf16 = code.value == _BFLOAT
        if self.is_bf16:
            code.value = _UNSIGNED
        return capsule

    def __dlpack_device__(self) -> Any:
        return self._tensor.__dlpack_device__()


def from_dlpack(tensor: Any) -> NDArray[Any]:
    exported = _AsBits(tensor)
    array: NDArray[Any] = np.from_dlpack(exported)
    return array.view(DTYPES["bf16"]) if exported.is_bf16 else array


def to_dlpack(array: NDArray[Any], max_version: tuple[int, int] | None) -> object:
    """The capsule keeps the array alive."""
    is_bf16 = name_of(array.dtype) == "bf16"
    bits: Any = array.view(np.uint16) if is_bf16 else array
    try:
        capsule = bits.__dlpack__(max_version=max_version)
    except TypeError:
        # NumPy before 2.1. Every reader takes a capsule with no version.
        capsule = bits.__dlpack__()
    if is_bf16:
        _code(capsule).value = _BFLOAT
    return capsule
