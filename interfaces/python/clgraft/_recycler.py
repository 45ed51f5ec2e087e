"""Storage for an output that grows from call to call, such as a decoder's cache."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import ALIGNMENT, Array, empty, start_of

# NumPy gives larger arrays huge pages, whose faults cost little.
_MOST_BYTES = 4 << 20
# The result that a caller still has, the one being made, and one more.
_KEPT = 3


class Recycler:
    """Each such array would be a little too large for the memory of the last, and so would fault in new pages."""

    def __init__(self) -> None:
        self._latest = _MOST_BYTES
        self._kept: list[tuple[Array, int]] = []

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        size = math.prod(shape) * dtype.itemsize
        has_grown, self._latest = self._latest < size < _MOST_BYTES, size
        if not has_grown:
            self._kept.clear()
            return empty(shape, dtype)
        for item in self._kept:
            # Every view of the storage refers to it. So do the tuple and this call.
            if item[0].size >= size + ALIGNMENT and sys.getrefcount(item[0]) == 2:
                return np.ndarray(shape, dtype, *item)
        storage = np.empty(size + size // 4 + ALIGNMENT, np.uint8)
        self._kept = [*self._kept[1 - _KEPT :], (storage, -start_of(storage) % ALIGNMENT)]
        return np.ndarray(shape, dtype, *self._kept[-1])
