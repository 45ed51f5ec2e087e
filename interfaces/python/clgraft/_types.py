"""The engine's element types, as NumPy's."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._library import decode, lib
from .errors import Error


def _library_types() -> dict[str, str]:
    """NumPy's codes, in the order of the library's, which start at 1."""
    types: dict[str, str] = {}
    while info := lib.clgraft_describe_data_type(len(types) + 1):
        types[decode(info.contents.name)] = f"{chr(info.contents.family)}{info.contents.bytes}"
    return types


class _Dtypes(dict[str, np.dtype[Any]]):
    def __missing__(self, name: str) -> np.dtype[Any]:
        """NumPy lacks bf16, and most programs never need the package that adds it."""
        if name != "bf16":
            raise KeyError(name)
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return dtype


_NUMPY_CODES = _library_types()
NAMES = dict(enumerate(_NUMPY_CODES, 1))
CODES = {name: code for code, name in NAMES.items()}
DTYPES = _Dtypes({name: np.dtype(code) for name, code in _NUMPY_CODES.items() if name != "bf16"})
_BY_DTYPE = {dtype: name for name, dtype in DTYPES.items()}


def name_of(dtype: np.dtype[Any]) -> str | None:
    """None if no tensor has this type, in either byte order."""
    if dtype.kind == "V":
        return "bf16" if dtype.name == "bfloat16" else None
    return _BY_DTYPE.get(dtype if dtype.isnative else dtype.newbyteorder("="))


def type_name(dtype: DTypeLike) -> str:
    """The engine's name for a NumPy type. The engine's own names go first: "i8" is one byte, not NumPy's eight."""
    if isinstance(dtype, str) and dtype in CODES:
        return dtype
    if name := name_of(np.dtype(dtype)):
        return name
    raise Error(
        f"there are no tensors of {np.dtype(dtype)}; use one of {', '.join(map(str, DTYPES.values()))}, bfloat16"
    )
