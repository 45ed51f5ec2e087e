"""Every function of the C headers is called with sound arguments, and then with each one null, zero or out of range."""

import ctypes
import re
from ctypes import byref, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import onnx
import pytest

import clgraft
from clgraft import _structs, _tools
from clgraft._library import Handle, lib, texts
from clgraft._network import Network
from clgraft.arrays import make_layout
from helpers import ROOT, SCALE, kernel_graph

HEADERS = re.sub(
    r"/\*.*?\*/", "", "".join(path.read_text() for path in ROOT.glob("api/include/clgraft/*.h")), flags=re.S
)
FUNCTIONS = {
    name: (result, [re.fullmatch(r"(.*?) ?(\w+)", " ".join(item.split())).groups() for item in listed.split(",")])
    for result, name, listed in re.findall(r"^CLGRAFT_API ([^(]*?)\s*clgraft_(\w+)\(([^)]*)\);", HEADERS, re.MULTILINE)
    if listed != "void" and name != "plugin_ops"
}
# Where null or zero has a meaning.
OPTIONAL = {
    "config", "options", "base_dir", "dir", "file", "done", "wait_count", "convert_to", "access", "format", "index",
    "save_npy_records.record", "offset", "weight_count", "choice_count",
    "network_set_input.memory", "network_set_output.memory", "topology_set_outputs.count",
    "engine_why_unsupported.primitive", "engine_why_unsupported.input_count",
}  # fmt: skip
Callback = ctypes.CFUNCTYPE(c_int32, c_void_p, c_void_p)


class Implementation(_structs.Sized):
    _fields_ = (("id", ctypes.c_char_p), ("unused", c_void_p * 3), ("execute", Callback))


class Weight(_structs.Sized):
    _fields_ = (("location", ctypes.c_char_p), ("data", c_void_p), ("size", c_size_t))


class Words(_structs.Sized):
    _fields_ = (("words", c_int64 * 3),)


def pointer_from(function, *arguments):
    result = c_void_p()
    assert function(*arguments, byref(result)) == 0
    return result


class World:
    """Sound values for the parameters of one function, by name."""

    def __init__(self, function, folder):
        self.x = x = np.ones((2, 3), np.float32)
        graph = kernel_graph(SCALE, "scale", x.shape, {"f32": 2, "name": "factor"}, lws=[1])
        self.model = clgraft.Model(graph, clgraft.Engine(tuning_file=folder / "tuning"))
        program = self.model._program(checked="check" in function)
        network = self.network = Network(program, profiling="check" not in function)
        network.stage(program, "x", x)
        event = network.execute()
        memory, blank = program.allocate("x", x), clgraft.Topology()
        np.save(folder / "x.npy", x)
        graph.save(folder / "net.json")
        text = '<ir_version: 9, opset_import: ["": 20]> g (float[2] x) => (float[2] y) { y = Neg(x) }'
        (folder / "m.onnx").write_bytes(model := onnx.parser.parse_model(text).SerializeToString())
        for name in ("tuning", "other"):
            (folder / name).touch()
        (_, primitive), (kernel, _) = graph._nodes()
        paths = {
            "npy": "x.npy",
            "onnx": "m.onnx",
            "plugin": Path(clgraft.__file__).with_name("lib") / "libclgraft_sample_plugin.so",
        }
        path = bytes(folder / next((name for word, name in paths.items() if word in function), "net.json"))
        self.values = {
            "engine": program.engine._handle, "topology": (blank if "_add" in function else graph)._handle,
            "program": program.handle, "network": network.handle, "memory": memory, "event": event,
            "array": Handle(lib.clgraft_array_release, lib.clgraft_array_load_npy, bytes(folder / "x.npy"), 0),
            "expression": b"N", "record": b"", "dimensions": byref((ctypes.c_char_p * 2)(b"N")), "count": c_size_t(1),
            "path": path, "json": graph.to_json().encode(), "base_dir": bytes(folder), "dir": bytes(folder),
            "file": bytes(folder / "tuning"), "to": bytes(folder / "other"), "from": bytes(folder / "other"),
            "kernel": kernel, "primitive": primitive, "names": texts(["y"]), "index": c_size_t(0),
            "defaults": Words(), "handles": Words(), "stats": Words(),
            "config": _structs.Sized(), "options": _structs.Sized(),
            "request": _structs.KernelRequest(for_calls=True),
            "implementation": Implementation(id=b"my.op", execute=Callback(lambda *_: 0)),
            "layout": make_layout(x.dtype, x.shape), "buffer": pointer_from(lib.clgraft_memory_get_native, memory),
            "data": pointer_from(lib.clgraft_memory_map, memory, 0) if "unmap" in function else c_void_p(x.ctypes.data),
            "bytes": model if "onnx" in function else c_size_t(x.nbytes), "size": c_size_t(len(model)),
            "native": pointer_from(lib.clgraft_event_get_native, event), "node": b"y",
            "name": b"factor" if "parameter" in function else b"x" if "input" in function else b"y",
            "value": c_int64(1) if "integer" in function or "unsigned" in function else c_double(1),
            "access": c_int32(1), "convert_to": c_int32(1), "format": c_int32(1),
            "wait_for": (c_void_p * 1)(event._as_parameter_), "wait_count": c_size_t(1),
            "input_names": texts(["x"]), "inputs": (c_void_p * 1)(memory._as_parameter_), "input_count": c_size_t(1),
        }  # fmt: skip
        if "unsupported" in function:
            self.values |= {"primitive": None, "inputs": ctypes.pointer(ctypes.pointer(self.values["layout"]))}
        if function in ("network_compare", "network_extract"):
            loaded = clgraft.load_onnx(model, replace={"Neg": "-x0"}, taps=["x"], keep_originals=True)
            self.model = clgraft.Model(loaded, program.engine)
            self.network = _tools.loaded(self.model._program(), {"x": x[0, :2]}, {})
            group = _structs.OnnxGroup(inputs=texts(["x"]), input_count=1, outputs=texts(["y"]), output_count=1)
            self.values |= {"network": self.network.handle, "path": bytes(folder / "m.onnx"), "group": group}
            self.values["folder"] = bytes(folder / "group")
        if "onnx_model" in function:
            opened = Handle(
                lib.clgraft_onnx_model_release,
                lib.clgraft_onnx_model_open,
                *(model, c_size_t(len(model)), None, c_size_t(0), None),
            )
            group = _structs.OnnxGroup(inputs=texts(["x"]), input_count=1, outputs=texts(["y"]), output_count=1)
            weights = Weight(location=b"w")
            self.values |= {"model": opened, "group": group, "weights": weights, "weight_count": c_size_t(1)}
        self.values |= {"offset": c_size_t(0), "source": memory, "target": program.allocate("x", x)}
        self.values |= {"choices": texts(["register_tile=6x16"]), "choice_count": c_size_t(1)}
        if "carried" in function:
            grows = clgraft.Topology()
            grows.input("past", ["P", 3])
            grows.add("concatenation", "y", ["past", grows.data("row", x)])
            self.session = clgraft.Model(grows, program.engine).session({"y": "past"})
            self.session()
            self.values |= {"program": self.session._program.handle, "network": self.session._network.handle}
            self.values["length"] = c_int64(1)
        self.y = np.empty_like(x)
        self.values["arrays"] = (c_void_p * 1)(self.y.ctypes.data)
        self.values["layouts"] = (c_void_p * 1)(ctypes.addressof(self.values["layout"]))
        self.graph = graph


def is_result(kind):
    return kind.endswith("**") or kind in ("size_t*", "int32_t*", "int64_t*")


def bad_values(kind, name, sound):
    if isinstance(sound, _structs.Sized):
        sizes = (0, 3, 2**63)
        return [None, *(byref((c_size_t * 64)(size)) for size in sizes)]
    if "*" in kind:
        return [None]
    if kind in ("double", "int64_t", "uint64_t"):
        return []
    return [c_size_t(0), c_size_t(2**63)] if kind == "size_t" else [c_int32(-1), c_int32(99)]


def test_all_are_found():
    assert len(FUNCTIONS) == HEADERS.count("CLGRAFT_API ") - 4


@pytest.mark.parametrize("function", FUNCTIONS)
def test_bad_arguments(function, tmp_path):
    result, parameters = FUNCTIONS[function]
    call = getattr(lib, "clgraft_" + function)
    if result != "clgraft_status":
        answer = call(None, c_size_t(0))
        assert result == "void" or not answer
        return

    def status_with(position=None, choose=None):
        world = World(function, tmp_path)
        values = [c_void_p() if is_result(kind) else world.values[name] for kind, name in parameters]
        arguments = [
            byref(value) if is_result(kind) or isinstance(value, _structs.Sized) else value
            for value, (kind, _) in zip(values, parameters, strict=True)
        ]
        if position is None:
            return call(*arguments), values
        arguments[position] = choose
        status = call(*arguments)
        if status != 0:
            assert not any(value.value for value, (kind, _) in zip(values, parameters, strict=True) if is_result(kind))
        return status, values

    status, values = status_with()
    assert status == 0, lib.clgraft_last_error().contents.message
    for position, (kind, name) in enumerate(parameters):
        for bad in bad_values(kind, name, values[position]):
            is_zero = bad is None or getattr(bad, "value", None) == 0
            is_allowed = is_zero and (name in OPTIONAL or f"{function}.{name}" in OPTIONAL)
            if is_allowed and name in ("dir", "file"):
                continue
            status, _ = status_with(position, bad)
            assert (status == 0) == is_allowed, f"{name} = {bad}"
            assert status not in (clgraft.Status.INTERNAL_ERROR, clgraft.Status.OUT_OF_MEMORY), f"{name} = {bad}"
