"""As much of clgraft's C API as the benchmark needs."""

import ctypes
import os
from ctypes import byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

_TYPE_CODES = {np.dtype(np.float32): 1, np.dtype(np.int64): 6}


class _Error(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("status", c_int64), ("message", c_char_p))


class _Expr(ctypes.Structure):
    _fields_ = (("value", c_int64), ("text", c_char_p))


class _Layout(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("data_type", c_int32),
        ("shape_source", c_int32),
        ("shape", ctypes.POINTER(_Expr)),
        ("rank", c_size_t),
        ("order_and_padding", c_size_t * 7),
    )


class _Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("defaults", c_int64 * 4),
        ("choices", ctypes.POINTER(c_char_p)),
        ("choice_count", c_size_t),
    )


class Engine:
    """An engine of the library that $CLGRAFT_LIBRARY names. Nothing is released: each side has its own process."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(os.environ["CLGRAFT_LIBRARY"])
        self._library.clgraft_last_error.restype = ctypes.POINTER(_Error)
        self.handle = self.make("engine_create", None)

    def call(self, name: str, *arguments: Any) -> None:
        if getattr(self._library, "clgraft_" + name)(*arguments) != 0:
            raise RuntimeError(self._library.clgraft_last_error().contents.message.decode())

    def make(self, name: str, *arguments: Any) -> c_void_p:
        made = c_void_p()
        self.call(name, *arguments, byref(made))
        return made

    def release(self, kind: str, handle: c_void_p) -> None:
        getattr(self._library, f"clgraft_{kind}_release")(handle)

    def upload(self, array: np.ndarray) -> c_void_p:
        shape = (_Expr * array.ndim)(*(_Expr(size) for size in array.shape))
        layout = _Layout(ctypes.sizeof(_Layout), _TYPE_CODES[array.dtype], 0, shape, array.ndim)
        memory = self.make("memory_allocate", self.handle, byref(layout))
        self.call("memory_write", memory, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return memory

    def download(self, memory: c_void_p) -> np.ndarray:
        """The memory must hold f32."""
        layout = _Layout.from_address(self.make("memory_get_layout", memory).value or 0)
        array = np.empty([layout.shape[axis].value for axis in range(layout.rank)], np.float32)
        self.call("memory_read", memory, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return array


class Network:
    """A model with its inputs on the device."""

    def __init__(self, path: str, inputs: dict[str, np.ndarray], choices: tuple[str, ...] = ()) -> None:
        self.engine = engine = Engine()
        options = _Options(ctypes.sizeof(_Options))
        options.choices = (c_char_p * len(choices))(*(choice.encode() for choice in choices))
        options.choice_count = len(choices)
        topology = engine.make("topology_load", os.fsencode(path))
        program = engine.make("program_create", engine.handle, topology, byref(options))
        engine.release("topology", topology)
        names = ctypes.POINTER(c_char_p)()
        engine.call("program_get_outputs", program, byref(names), byref(c_size_t()))
        self._output = names[0]
        self._network = engine.make("network_create", program, None)
        for name, array in inputs.items():
            engine.call("network_set_input", self._network, name.encode(), engine.upload(array))

    def run(self) -> None:
        done = self.engine.make("network_execute", self._network, None, c_size_t(0))
        self.engine.call("event_wait", done)
        self.engine.release("event", done)

    def result(self) -> np.ndarray:
        """The first output of the latest run."""
        memory = self.engine.make("network_get_output", self._network, self._output)
        array = self.engine.download(memory)
        self.engine.release("memory", memory)
        return array
