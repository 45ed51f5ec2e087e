"""ONNX models, with your own kernels in them. docs/onnx.md describes the bindings."""

import os
import re
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_size_t, pointer
from typing import Any

from . import _structs
from ._implementation import as_implementation
from ._library import OnnxModel, StrPath, decode, lib, listed, path_or_bytes, paths, texts
from .arrays import Sizes, make_layout, notify
from .errors import Error
from .kernel import Kernel
from .topology import Topology, to_document, topology_handle

Node = Mapping[str, Any]
Implementation = str | Node | Kernel

_KERNEL_SOURCE = re.compile(r'^\s*(extern "C"\s+)?(kernel|__kernel|__global__)\s+void\s', re.MULTILINE)
_KERNEL_FILE = re.compile(r"\S+\.(cl|cu)")


def _written(binding: Node) -> Node:
    """The binding as a file has it."""
    code = binding.get("implementation")
    if isinstance(code, Kernel):
        node, open_scalars = as_implementation(code)
        return {**binding, "implementation": node, "required": [*binding.get("required", ()), *open_scalars]}
    if isinstance(code, str):
        if _KERNEL_SOURCE.search(code):
            raise Error("a string is a snippet, such as 'x0 + 1'; give a whole kernel as clgraft.Kernel(source)")
        if _KERNEL_FILE.fullmatch(code):
            raise Error(f"a string is a snippet, such as 'x0 + 1'; give a file as clgraft.Kernel(Path({code!r}))")
        return {**binding, "implementation": {"type": "elementwise", "expression": code}}
    if code is not None and not isinstance(code, Mapping):
        raise TypeError(f"an implementation is a snippet, a Kernel or a node as a dict, not a {type(code).__name__}")
    return binding


def load_onnx(
    model: OnnxModel,
    *,
    replace: Mapping[str, Implementation] | None = None,
    bindings: Sequence[Node | StrPath] | Node | StrPath = (),
    custom_layers: Sequence[StrPath] | StrPath = (),
    output_shapes: Mapping[str, Sizes] | None = None,
    base_dir: StrPath = "",
    allow_embedded_kernels: bool = False,
    rewrites: bool = True,
    taps: Sequence[str] | str = (),
    keep_originals: bool = False,
) -> Topology:
    """Imports a file, an onnx.ModelProto or a serialised model.

    `replace` gives operator types their implementations: a Kernel, a snippet over x0, x1 and so on, or a node as in a
    topology file. Each of `bindings` is one binding in full, with such an implementation, or a file of bindings.
    `custom_layers` are OpenVINO's XML files, and `output_shapes` is for bound outputs whose shape the model lacks.
    `base_dir` is the folder for the paths in bindings given here, and for the files of a serialised model. Without
    `rewrites`, spelled-out operators stay as they are. `taps` are tensors that become outputs too. `keep_originals` is
    what `compare` sets.
    """
    model = path_or_bytes(model)
    all_bindings = listed(bindings)
    all_bindings += [{"op_type": op_type, "implementation": code} for op_type, code in (replace or {}).items()]
    given = [_written(item) for item in all_bindings if isinstance(item, Mapping)]
    tapped = texts(listed(taps))
    documents = _structs.array_of(c_char_p, [to_document(bindings=given)] if given else [])
    files = paths(item for item in all_bindings if not isinstance(item, Mapping))
    layers = paths(listed(custom_layers))
    layouts = {name: make_layout(None, listed(shape)) for name, shape in (output_shapes or {}).items()}
    shapes = [
        _structs.Attribute(name=name.encode(), type=_structs.LAYOUT_ATTRIBUTE, layout=pointer(layout))
        for name, layout in layouts.items()
    ]
    notices: list[bytes] = []
    options = _structs.OnnxOptions(
        binding_files=files,
        binding_file_count=len(files),
        binding_texts=documents,
        binding_text_count=len(documents),
        custom_layer_files=layers,
        custom_layer_file_count=len(layers),
        output_layouts=_structs.array_of(_structs.Attribute, shapes),
        output_layout_count=len(shapes),
        base_dir=os.fsencode(base_dir),
        allow_embedded_kernels=allow_embedded_kernels,
        disable_rewrites=not rewrites,
        taps=tapped,
        tap_count=len(tapped),
        keep_originals=keep_originals,
        on_notice=_structs.NoticeCallback(lambda _, message: notices.append(message)),
    )
    if isinstance(model, bytes):
        handle = topology_handle(lib.clgraft_onnx_from_bytes, model, c_size_t(len(model)), byref(options))
    else:
        handle = topology_handle(lib.clgraft_onnx_load, os.fsencode(model), byref(options))
    for message in notices:
        notify(decode(message))
    return Topology._of(handle)
