"""The parameters of a kernel, as its compiler reports them."""

import re
from ctypes import c_size_t
from dataclasses import dataclass
from typing import Any

from . import _structs
from ._library import Handle, decode, lib
from .engine import Engine
from .errors import Error
from .topology import Topology

_KINDS = ("value", "buffer", "buffer", "local", "other", "hook")
_TENSOR_TYPES = {
    "float": "f32",
    "half": "f16",
    "char": "i8",
    "uchar": "u8",
    "int": "i32",
    "long": "i64",
    "bool": "bool",
}
_SCALAR_TYPES = {"float": "f32", "int": "i32", "uint": "u32", "long": "i64", "ulong": "u64", "enum": "i32"}
HOOKED_NAME = "output"
# That of the parameter which CLGRAFT_FAULTS declares.
_FAULT_NAME = "clgraft_fault"


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    kind: str
    is_read_only: bool
    underlying_type: str

    @property
    def scalar_type(self) -> str | None:
        """None if no argument has its type."""
        return _SCALAR_TYPES.get(self.underlying_type) if self.kind == "value" else None

    @property
    def tensor_type(self) -> str | None:
        """None if tensors have no type like what it points to."""
        return _TENSOR_TYPES.get(self.underlying_type.rstrip("0123456789"))

    @property
    def width(self) -> int:
        return int(re.sub(r"^\D*", "", self.underlying_type) or 1) if self.tensor_type else 1


@dataclass(frozen=True)
class Signature:
    entry_point: str
    parameters: list[Parameter]
    fixes_local_size: bool
    uses_global_id: bool
    uses_higher_dimensions: bool
    uses_groups: bool


def read_signature(engine: Engine, node: dict[str, Any], entry_point: str | None) -> Signature:
    """`node` has the source, and whatever else of a custom_gpu_primitive the source can see."""
    probe = Topology()
    unknown = {
        "kernel_entry_point": entry_point or "unknown",
        "kernel_arguments": [{"output": 0}],
        "output_layouts": [{"like": 0}],
    }
    probe.add("custom_gpu_primitive", entry_point or "kernel", **{**unknown, **node})
    ((kernel, _),) = probe._nodes()
    listed = Handle(lib.clgraft_signature_list_release, lib.clgraft_signature_list_create, engine._handle, kernel)
    found: dict[str, Any] = {}
    while item := lib.clgraft_signature_list_get(listed, c_size_t(len(found))):
        found[decode(item.contents.entry_point)] = item.contents
    if entry_point is None and len(found) == 1:
        (entry_point,) = found
    if entry_point not in found:
        raise Error(f"entry_point must name one of the source's kernels: {list(found)}")
    chosen = found[entry_point]
    parameters = [
        Parameter(
            HOOKED_NAME if _KINDS[item.kind] == "hook" else decode(item.name),
            decode(item.type),
            "fault" if decode(item.name) == _FAULT_NAME else _KINDS[item.kind],
            bool(item.is_read_only),
            decode(item.underlying_type),
        )
        for item in _structs.items(chosen.parameters, chosen.parameter_count)
    ]
    uses = (chosen.uses_global_id, chosen.uses_higher_dimensions, chosen.uses_groups)
    return Signature(entry_point, parameters, chosen.required_local_size[0] != 0, *map(bool, uses))
