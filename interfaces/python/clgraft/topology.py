"""Graphs of nodes, as docs/topology.md describes them."""

import json
import math
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from ctypes import POINTER, byref, c_size_t, c_void_p, pointer
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _structs
from ._library import Handle, StrPath, check, decode, lib, listed, text_from, texts
from ._types import DTYPES, NAMES, type_name
from .arrays import Sizes, as_array, dense, make_layout

# Models may share a topology's handle, which serves one thread at a time.
_lock = threading.RLock()
# The thread that held it does not exist in a forked child.
os.register_at_fork(after_in_child=lambda: globals().update(_lock=threading.RLock()))


def topology_lock() -> AbstractContextManager[bool]:
    return _lock


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(as_array(value, "an attribute").tolist())
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, np.dtype | type):
        return type_name(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def to_document(**keys: Any) -> bytes:
    """A topology or bindings file with these keys."""
    return json.dumps(_plain({"version": 1, **keys})).encode()


def topology_handle(function: Any, *arguments: Any) -> Handle:
    return Handle(lib.clgraft_topology_release, function, *arguments)


@dataclass(frozen=True)
class TensorInfo:
    """A size is a number, an expression over the named dimensions, or None if they do not decide it."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None


@dataclass(frozen=True)
class NodeInfo:
    id: str
    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[TensorInfo, ...]
    problem: str | None
    """Why it cannot run at any sizes."""


def _tensor_info(name: str, layout: _structs.Layout) -> TensorInfo:
    sizes = [decode(size.text) if size.text else size.value for size in layout.shape[: layout.rank]]
    shape = tuple(None if size == "?" else size for size in sizes)
    return TensorInfo(
        name, DTYPES[NAMES[layout.data_type]] if layout.data_type else None, None if layout.shape_source else shape
    )


def _node_info(info: _structs.NodeInfo) -> NodeInfo:
    name = decode(info.id)
    layouts = enumerate(info.outputs[: info.output_count])
    outputs = tuple(_tensor_info(f"{name}:{i}" if i else name, layout.contents) for i, layout in layouts)
    inputs = tuple(decode(item) for item in info.inputs[: info.input_count])
    return NodeInfo(name, decode(info.kind), inputs, outputs, decode(info.problem) or None)


class Topology:
    """Nodes, in any order. It needs no device. Each method that adds a node returns its id."""

    def __init__(self) -> None:
        self._handle = topology_handle(lib.clgraft_topology_create)
        self._is_shared = False

    @classmethod
    def _of(cls, handle: Handle) -> "Topology":
        made = cls()
        made._handle = handle
        return made

    @classmethod
    def load(cls, path: StrPath) -> "Topology":
        """A topology file, or an ONNX model as it is."""
        return cls._of(topology_handle(lib.clgraft_topology_load, os.fsencode(path)))

    @classmethod
    def from_json(cls, text: str, base_dir: StrPath = ".") -> "Topology":
        folder = os.fsencode(os.path.abspath(base_dir))
        return cls._of(topology_handle(lib.clgraft_topology_from_json, text.encode(), folder))

    def to_json(self) -> str:
        return text_from(lib.clgraft_topology_to_json, self._handle)

    def save(self, path: StrPath) -> None:
        """Large constants go to a folder beside the file: "net.json" has "net.data". Those of earlier saves stay."""
        check(lib.clgraft_topology_save(self._handle, os.fsencode(path)))

    def add(self, kind: str, id: str, inputs: Sequence[str] | str = (), /, **attributes: Any) -> str:
        """Adds any primitive, a custom_gpu_primitive too. The attributes are its keys in a topology file."""
        node = {"id": id, "type": kind, "inputs": listed(inputs), **attributes}
        alone = Topology.from_json(to_document(nodes=[node]).decode())
        for kernel, other in alone._nodes():
            function = lib.clgraft_topology_add_kernel if kernel else lib.clgraft_topology_add
            check(function(self._writable(), kernel or other))
        return id

    def input(self, id: str, shape: Sizes, dtype: DTypeLike = np.float32, **order_and_padding: Any) -> str:
        """A size may be a name, such as "N"."""
        return self.add("input_layout", id, layout={"data_type": type_name(dtype), "shape": shape, **order_and_padding})

    def data(self, id: str, values: object, dtype: DTypeLike | None = None) -> str:
        """A constant, which is copied. By default it has its array's type, or float32 where that is float64 or none."""
        if dtype is None:
            own = as_array(values, id).dtype if hasattr(values, "dtype") else np.float32
            dtype = np.float32 if own == np.float64 else own
        array = dense(values, DTYPES[type_name(dtype)], id)
        layout = pointer(make_layout(array.dtype, array.shape))
        attributes = [
            _structs.Attribute(name=b"layout", type=_structs.LAYOUT_ATTRIBUTE, layout=layout),
            _structs.Attribute(
                name=b"values", type=_structs.BYTES_ATTRIBUTE, bytes=array.ctypes.data, count=array.nbytes
            ),
        ]
        fields = _structs.array_of(_structs.Attribute, attributes)
        node = _structs.Primitive(kind=b"data", id=id.encode(), attributes=fields, attribute_count=len(fields))
        check(lib.clgraft_topology_add(self._writable(), byref(node)))
        return id

    def set_outputs(self, *names: str) -> None:
        """With none, every output that no node consumes is one."""
        check(lib.clgraft_topology_set_outputs(self._writable(), texts(names), c_size_t(len(names))))

    def nodes(self) -> list[NodeInfo]:
        """Each node after those that it reads, with the types and shapes that hold at all sizes."""
        found, count = POINTER(POINTER(_structs.NodeInfo))(), c_size_t()
        with topology_lock():
            check(lib.clgraft_topology_infer(self._handle, byref(found), byref(count)))
            return [_node_info(item.contents) for item in found[: count.value]]

    def __len__(self) -> int:
        count = c_size_t()
        check(lib.clgraft_topology_node_count(self._handle, byref(count)))
        return count.value

    def _nodes(self) -> Iterator[tuple[c_void_p, c_void_p]]:
        """Each node's DTO, as a kernel or as another primitive."""
        for index in range(len(self)):
            kernel, other = c_void_p(), c_void_p()
            check(lib.clgraft_topology_get_node(self._handle, c_size_t(index), byref(kernel), byref(other)))
            yield kernel, other

    def _kinds(self) -> set[bytes]:
        return {
            b"custom_gpu_primitive" if kernel else _structs.Primitive.from_address(other.value or 0).kind
            for kernel, other in self._nodes()
        }

    def __copy__(self) -> "Topology":
        """The two share their nodes until one changes."""
        twin = Topology._of(self._handle)
        self._is_shared = twin._is_shared = True
        return twin

    def _writable(self) -> Handle:
        if self._is_shared:
            self.__setstate__(self.__getstate__())
        return self._handle

    def __getstate__(self) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder, "net.json"))
            files = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
            return {str(path.relative_to(folder)): path.read_bytes() for path in files}

    def __setstate__(self, files: dict[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            self._handle = Topology.load(Path(folder, "net.json"))._handle
        self._is_shared = False


def describe_primitives() -> str:
    """The reference page of every kind and its attributes, in Markdown."""
    return text_from(lib.clgraft_describe_primitives)
