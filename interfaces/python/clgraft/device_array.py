"""Arrays that stay on a device between calls."""

import math
from ctypes import byref, c_size_t
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._dlpack import CPU, CUDA, OPENCL, to_dlpack
from ._library import Handle, check, lib, memory_handle
from .arrays import (
    Array,
    Readable,
    address,
    as_array,
    dense,
    element_type,
    empty,
    is_own_storage,
    make_layout,
    stored_form,
)
from .engine import Engine, Settings, devices, shared_engine


class DeviceArray(Readable):
    """A dense copy of `values` on an engine's device. A call that is given one returns its results as such.

    The default engine is that of a Kernel or Model that was given none. Threads may share an array that none writes.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    engine: Engine
    # An array where the device shares the host's memory. Each run wraps it anew, since DLPack may have lent it out.
    _storage: Array | Handle
    # What lent the storage.
    _lender: object = None

    def __init__(self, values: object, engine: Engine | None = None, dtype: DTypeLike | None = None) -> None:
        element = element_type(as_array(values).dtype if dtype is None else dtype)
        array = as_array(values) if element.names else dense(values, element, "values")
        self.shape, self.dtype, self.engine = array.shape, element, engine or shared_engine(Settings())
        if self.engine.device.shares_host_memory:
            self._storage = empty(self.shape, element)
        else:
            layout = byref(make_layout(*stored_form(self)))
            self._storage = memory_handle(lib.clgraft_memory_allocate, self.engine._handle, layout)
        self._write(array.astype(element, casting="equiv", copy=False))

    @classmethod
    def _of(
        cls, storage: Array | Handle, dtype: np.dtype[Any], shape: tuple[int, ...], engine: Engine
    ) -> "DeviceArray":
        made = cls.__new__(cls)
        made._storage, made.dtype, made.shape, made.engine = storage, dtype, shape, engine
        return made

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def numpy(self) -> Array:
        """A copy on the host."""
        if isinstance(self._storage, np.ndarray):
            return self._storage.copy()
        array = np.empty(self.shape, self.dtype)
        check(lib.clgraft_memory_read(self._storage, address(array), c_size_t(array.nbytes)))
        return array

    def _write(self, array: Array) -> None:
        """The array has the same shape and type, or is their stored form."""
        array = np.ascontiguousarray(array).reshape(-1).view(self.dtype).reshape(self.shape)
        if isinstance(self._storage, np.ndarray):
            self._storage[...] = array
        else:
            check(lib.clgraft_memory_write(self._storage, address(array), c_size_t(array.nbytes)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if isinstance(self._storage, np.ndarray) and not copy:
            array = self._storage.view()
        elif copy is False:
            raise ValueError(f"{self!r} cannot be read without a copy")
        else:
            array = self.numpy()
        if copy is False and dtype is not None and dtype != array.dtype:
            raise ValueError(f"{self!r} cannot become {np.dtype(dtype)} without a copy")
        return np.asarray(array, dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        if isinstance(self._storage, np.ndarray):
            return CPU
        own = self.engine.device
        ordinal = sum(other.backend == own.backend for other in devices()[: own.index])
        return CUDA if own.backend == "cuda" else OPENCL, ordinal

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Lends the host's memory, which then outlives this array. Any other is copied, if the CPU is asked for."""
        is_lent = isinstance(self._storage, np.ndarray)
        if tuple(dl_device or self.__dlpack_device__()) != CPU or (copy is False and not is_lent):
            remedy = "" if is_lent else ', and as a copy: give device="cpu" to from_dlpack, or call numpy()'
            raise BufferError(f"{self!r} is exported only to the CPU{remedy}")
        return to_dlpack(self.__array__(copy=copy), max_version)

    def __bool__(self) -> bool:
        return bool(self.__array__())

    def __reduce__(self) -> tuple[Any, ...]:
        return DeviceArray, (self.numpy(), self.engine)

    def __copy__(self) -> "DeviceArray":
        return DeviceArray(self, self.engine)

    def __deepcopy__(self, _: object) -> "DeviceArray":
        return self.__copy__()

    def __repr__(self) -> str:
        return f"<clgraft.DeviceArray of {self.dtype} {list(self.shape)} on {self.engine.device.name}>"


def from_dlpack(tensor: object, engine: Engine | None = None, *, copy: bool | None = None) -> DeviceArray:
    """A DeviceArray in the very memory of a CPU tensor, if that is dense and writable and the device shares it.

    Otherwise it is a copy. With `copy=True` it always is, and `copy=False` raises BufferError instead.
    """
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"a {type(tensor).__name__} has no __dlpack__; DeviceArray copies any values")
    engine, array = engine or shared_engine(Settings()), as_array(tensor)
    obstacle = ""
    if not engine.device.shares_host_memory:
        obstacle = f"{engine.device.name} does not share the host's memory"
    elif not (is_own_storage(array, tensor) and array.flags.c_contiguous and array.dtype == element_type(array.dtype)):
        obstacle = "the tensor is not dense, writable and in the host's memory"
    if obstacle and copy is False:
        raise BufferError(f"a copy is needed: {obstacle}")
    if obstacle or copy:
        return DeviceArray(array, engine)
    made = DeviceArray._of(array.view(), array.dtype, array.shape, engine)
    made._lender = tensor
    return made
