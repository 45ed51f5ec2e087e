"""A program, and the networks that move arrays through it."""

from collections.abc import Mapping
from ctypes import POINTER, byref, c_char, c_double, c_int64, c_size_t, c_uint64, c_void_p
from functools import lru_cache
from typing import Any

import numpy as np

from . import _structs
from ._library import Handle, check, decode, lib
from ._types import DTYPES, NAMES
from .arrays import Array, as_number, dense, empty, make_layout
from .engine import Engine
from .errors import Error, Status

Parameters = Mapping[tuple[str, str], float]
Updated = Mapping[str, str]
"""By output, the input whose array a run may write it into."""
_NONE: Updated = {}

# Copying less than this takes no longer than making a buffer.
_LEAST_SHARED_BYTES = 1 << 16
_READ = 1
_ZERO = c_size_t()
_SET_SIGNED: Any = lib.clgraft_network_set_integer_parameter, c_int64
_SET_UNSIGNED: Any = lib.clgraft_network_set_unsigned_parameter, c_uint64
# The many inputs of a decoder have few shapes.
_dense_layout = lru_cache(maxsize=64)(make_layout)


def _memory(function: Any, *arguments: Any) -> Handle:
    return Handle(lib.clgraft_memory_release, function, *arguments)


def _address(array: Any) -> object:
    # The first way takes a third of the time, but is not for every array.
    try:
        return byref(c_char.from_buffer(array))
    except (TypeError, ValueError):
        return c_void_p(array.ctypes.data)


def _is_dense(layout: _structs.Layout) -> bool:
    return not (layout.order_count or layout.lower_padding_count or layout.upper_padding_count)


class Program:
    """`alignment` is what its kernels need of an input that they read in place."""

    def __init__(self, engine: Engine, topology: Handle, options: _structs.ProgramOptions, alignment: int) -> None:
        self.engine = engine
        self.alignment = alignment
        self.handle = Handle(
            lib.clgraft_program_release, lib.clgraft_program_create, engine._handle, topology, byref(options)
        )
        inputs, outputs, count = POINTER(POINTER(_structs.InputInfo))(), _structs.Texts(), c_size_t()
        check(lib.clgraft_program_get_inputs(self.handle, byref(inputs), byref(count)))
        self.inputs = {decode(item.name): item.layout.contents for item in _structs.items(inputs, count.value)}
        self.dtypes = {name: DTYPES[NAMES[layout.data_type]] for name, layout in self.inputs.items()}
        check(lib.clgraft_program_get_outputs(self.handle, byref(outputs), byref(count)))
        self.outputs = {decode(name): name for name in outputs[: count.value]}
        self._idle: list[Network] = []

    def arrays(self, given: Mapping[str, object]) -> dict[str, Array]:
        if given.keys() != self.dtypes.keys():
            status = Status.INVALID_VALUE if given.keys() - self.dtypes.keys() else Status.ATTRIBUTE_NOT_SET
            raise Error(f"the inputs are {list(self.dtypes)}, got {list(given)}", status)
        arrays = {}
        for name, dtype in self.dtypes.items():
            arrays[name] = dense(given[name], dtype, name)
        return arrays

    def allocate(self, name: str, array: Array) -> Handle:
        """A memory for the input, in its declared order and padding."""
        layout, declared = _dense_layout(array.dtype, array.shape), self.inputs[name]
        if not _is_dense(declared) and layout.rank == declared.rank:
            layout = make_layout(array.dtype, array.shape)
            for field in ("order", "lower_padding", "upper_padding"):
                setattr(layout, field, getattr(declared, field))
                setattr(layout, field + "_count", getattr(declared, field + "_count"))
        return _memory(lib.clgraft_memory_allocate, self.engine._handle, byref(layout))

    def run(self, given: Mapping[str, object], parameters: Parameters, updated: Updated = _NONE) -> dict[str, Array]:
        """Each thread takes a network for itself."""
        arrays = self.arrays(given)
        try:
            network = self._idle.pop()
        except IndexError:
            network = Network(self)
        outputs = network.run(self, arrays, parameters, updated)
        self._idle.append(network)
        return outputs


class Network:
    """It keeps no reference to its Program, whose pool holds it: a cycle would delay the release of device memory."""

    def __init__(self, program: Program, profiling: bool = False) -> None:
        config = _structs.NetworkConfig(profiling=profiling)
        self.handle = Handle(lib.clgraft_network_release, lib.clgraft_network_create, program.handle, byref(config))
        self._engine = program.engine._handle
        self._shares = program.engine.device.shares_host_memory
        self._staged: dict[str, tuple[tuple[int, ...], Handle, c_size_t]] = {}
        # The latest run had small outputs, and the inputs still have their shapes.
        self._expects_small = False
        self._layout = POINTER(_structs.Layout)()
        self._layout_address = byref(self._layout)
        self._parameters: dict[tuple[str, str], float] = {}

    def set_parameters(self, parameters: Parameters) -> None:
        for (node, name), given in parameters.items():
            value = as_number(given, name)
            # Zero equals minus zero.
            if value == 0 or self._parameters.get((node, name)) != value:
                if isinstance(value, int):
                    if not -(2**63) <= value < 2**64:
                        raise Error(f'"{name}" is {value}, but an integer parameter must fit in 64 bits')
                    function, number = _SET_SIGNED if value < 0 else _SET_UNSIGNED
                    check(function(self.handle, node.encode(), name.encode(), number(value)))
                else:
                    check(lib.clgraft_network_set_parameter(self.handle, node.encode(), name.encode(), c_double(value)))
                self._parameters[node, name] = value

    def stage(self, program: Program, name: str, array: Array) -> None:
        """Copies an input to a memory that later runs with its shape use again."""
        staged = self._staged.get(name)
        if staged is None or staged[0] != array.shape:
            self._expects_small = False
            staged = array.shape, program.allocate(name, array), c_size_t(array.nbytes)
            check(lib.clgraft_network_set_input(self.handle, name.encode(), staged[1]))
            self._staged[name] = staged
        check(lib.clgraft_memory_write(staged[1], _address(array), staged[2]))

    def _wrap(self, array: Array) -> Handle:
        layout, data = _dense_layout(array.dtype, array.shape), _address(array)
        return _memory(lib.clgraft_memory_wrap_host, self._engine, byref(layout), data, c_size_t(array.nbytes))

    def _set_inputs(self, program: Program, arrays: dict[str, Array]) -> dict[str, Handle]:
        """Returns the memories of those that are read in place."""
        wrapped: dict[str, Handle] = {}
        for name, array in arrays.items():
            if (
                self._shares
                and array.nbytes >= _LEAST_SHARED_BYTES
                and array.ctypes.data % program.alignment == 0
                and _is_dense(program.inputs[name])
                # A driver may pin the pages for writing, and two buffers may not have the same storage.
                and array.flags.writeable
                and not any(np.may_share_memory(array, arrays[other]) for other in wrapped)
            ):
                self._staged.pop(name, None)
                wrapped[name] = self._wrap(array)
                check(lib.clgraft_network_set_input(self.handle, name.encode(), wrapped[name]))
            else:
                self.stage(program, name, array)
        return wrapped

    def _empty_output(self, name: bytes) -> tuple[Array, _structs.Layout]:
        check(lib.clgraft_network_get_output_layout(self.handle, name, self._layout_address))
        layout = self._layout[0]
        sizes = [size.value for size in layout.shape[: layout.rank]]
        return np.empty(sizes, DTYPES[NAMES[layout.data_type]]), layout

    def read_output(self, name: bytes) -> Array:
        """Waits for the latest run."""
        array, _ = self._empty_output(name)
        data, size, memory = _address(array), c_size_t(array.nbytes), c_void_p()
        try:
            check(lib.clgraft_network_get_output(self.handle, name, byref(memory)))
            check(lib.clgraft_memory_read(memory, data, size))
        finally:
            lib.clgraft_memory_release(memory)
        return array

    def _share_output(self, name: bytes, into: tuple[Array, Handle] | None) -> tuple[Array, Handle] | None:
        """An array that the run writes in place, if that is possible and worth it."""
        if into is None:
            array, layout = self._empty_output(name)
            if not (self._shares and array.nbytes >= _LEAST_SHARED_BYTES and _is_dense(layout)):
                return None

            array = empty(array.shape, array.dtype)
            into = array, self._wrap(array)
        check(lib.clgraft_network_set_output(self.handle, name, into[1]))
        return into

    def _finish_shared(self, name: bytes, array: Array, memory: Handle) -> Array:
        # Mapping waits for the run, and brings the array up to date where the driver keeps a copy.
        mapped = c_void_p()
        check(lib.clgraft_memory_map(memory, _READ, byref(mapped)))
        check(lib.clgraft_memory_unmap(memory, mapped))
        check(lib.clgraft_network_set_output(self.handle, name, None))
        return array

    def run(
        self, program: Program, arrays: dict[str, Array], parameters: Parameters, updated: Updated
    ) -> dict[str, Array]:
        """After an exception the network is closed."""
        try:
            self.set_parameters(parameters)
            wrapped = self._set_inputs(program, arrays)
            names = program.outputs
            shared = {}
            # The arrays of small outputs are made later, while the device is at work.
            if wrapped or not self._expects_small:
                into = {key: (arrays[name], wrapped[name]) for key, name in updated.items() if name in wrapped}
                shared = {
                    name: made for key, name in names.items() if (made := self._share_output(name, into.get(key)))
                }
            check(lib.clgraft_network_execute(self.handle, None, _ZERO, None))
            outputs = {
                key: self._finish_shared(name, *shared[name]) if name in shared else self.read_output(name)
                for key, name in names.items()
            }
            self._expects_small = not shared
            for name in wrapped:
                check(lib.clgraft_network_set_input(self.handle, name.encode(), None))
            return outputs
        except BaseException:
            # This waits for the run, which may be using the arrays.
            self.handle.close()
            raise
