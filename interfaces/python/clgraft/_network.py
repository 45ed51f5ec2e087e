"""A program, and the networks that move arrays through it."""

import bisect
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes import POINTER, addressof, byref, c_char, c_double, c_int64, c_size_t, c_uint64, c_void_p
from functools import lru_cache
from typing import Any

import numpy as np

from . import _structs
from ._library import Handle, check, decode, lib, memory_handle
from ._recycler import Recycler
from ._types import DTYPES, NAMES
from .arrays import Array, address, as_number, dense, detached, empty, make_layout, numbers_in, start_of, stored_form
from .device_array import DeviceArray
from .engine import Engine
from .errors import Error, Status

Parameters = Mapping[tuple[str, str], float]
Operand = Array | DeviceArray
Targets = Mapping[str, Operand]
"""By output, what takes its values. They are writable and do not overlap each other, but may overlap inputs."""
Places = tuple[list[tuple[int, str]], list[tuple[int, list[tuple[str, str]]]]]
"""Where a call's values have each input, and each scalar, vector or struct, with the parameters that it holds."""

# Copying less than this takes no longer than making a buffer.
_LEAST_SHARED_BYTES = 1 << 16
_MANY_ARRAYS = 16
_READ = 1
_ZERO = c_size_t()
_PLAIN_VALUES = int, float, np.generic, tuple, list
_bytes_of: Any = c_char.from_buffer
_SET_SIGNED: Any = lib.clgraft_network_set_integer_parameter, c_int64
_SET_UNSIGNED: Any = lib.clgraft_network_set_unsigned_parameter, c_uint64
# The many inputs of a decoder have few shapes.
_dense_layout = lru_cache(maxsize=64)(make_layout)


def _is_dense(layout: _structs.Layout) -> bool:
    return not (layout.order_count or layout.lower_padding_count or layout.upper_padding_count)


def _has_shape(layout: _structs.Layout) -> bool:
    """If not, only a run tells it."""
    return bool(layout.data_type)


def form_of(layout: _structs.Layout) -> tuple[list[int], np.dtype[Any]]:
    return [size.value for size in layout.shape[: layout.rank]], DTYPES[NAMES[layout.data_type]]


def _execute_interruptibly(network: Handle, *arguments: Any) -> int:
    """Python sees Ctrl-C only between calls of C, so a run that may never end gets a thread of its own."""
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(lambda: check(lib.clgraft_network_execute(network, *arguments)))
        try:
            run.result()
        finally:
            # The run may not have begun yet.
            while not run.done():
                lib.clgraft_network_cancel(network)
                wait([run], 0.01)
    return 0


def _check_target(key: str, target: Operand, dtype: np.dtype[Any], shape: Sequence[int]) -> None:
    if stored_form(target) != (dtype, tuple(shape)):
        found = f"it is {target.dtype} {list(target.shape)}, and the output is {dtype} {list(shape)}"
        raise Error(f'"{key}" cannot be updated: {found}', node=key)


class Program:
    """`alignment` is what its kernels need of an input that they read in place."""

    def __init__(
        self, engine: Engine, topology: Handle, options: _structs.ProgramOptions, alignment: int, has_loops: bool
    ) -> None:
        self.engine = engine
        self.has_loops = has_loops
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
        carried = POINTER(POINTER(_structs.CarriedInfo))()
        check(lib.clgraft_program_get_carried(self.handle, byref(carried), byref(count)))
        # By the name of either end: that of the input, and the type.
        self.carried = {
            decode(name): (decode(item.input), DTYPES[NAMES[item.layout.contents.data_type]])
            for item in _structs.items(carried, count.value)
            for name in (item.input, item.output)
        }
        self._idle: list[Network] = []

    def arrays(self, given: Mapping[str, object], keeps_device: bool = False) -> dict[str, Any]:
        """Dense arrays of the inputs' types. With `keeps_device`, also the DeviceArrays that need no conversion."""
        if given.keys() != self.dtypes.keys():
            status = Status.INVALID_VALUE if given.keys() - self.dtypes.keys() else Status.ATTRIBUTE_NOT_SET
            raise Error(f"the inputs are {list(self.dtypes)}, got {list(given)}", status)
        arrays: dict[str, Operand] = {}
        for name, dtype in self.dtypes.items():
            value = given[name]
            if type(value) is np.ndarray:
                arrays[name] = dense(value, dtype, name)
            elif keeps_device and isinstance(value, DeviceArray) and self._takes(name, value):
                arrays[name] = value
            else:
                arrays[name] = dense(detached(value), dtype, name)
        return arrays

    def _takes(self, name: str, array: DeviceArray) -> bool:
        self.check_engine(name, array)
        return stored_form(array)[0] == self.dtypes[name] and _is_dense(self.inputs[name])

    def check_engine(self, name: str, array: DeviceArray) -> None:
        if array.engine is not self.engine:
            raise Error(f'"{name}" belongs to another engine; DeviceArray(array, engine) copies it', node=name)

    def allocate(self, name: str, array: Array) -> Handle:
        """A memory for the input, in its declared order and padding."""
        layout, declared = _dense_layout(array.dtype, array.shape), self.inputs[name]
        if not _is_dense(declared) and layout.rank == declared.rank:
            layout = make_layout(array.dtype, array.shape)
            for field in ("order", "lower_padding", "upper_padding"):
                setattr(layout, field, getattr(declared, field))
                setattr(layout, field + "_count", getattr(declared, field + "_count"))
        return memory_handle(lib.clgraft_memory_allocate, self.engine._handle, byref(layout))

    def run(
        self, given: Mapping[str, object], parameters: Parameters, targets: Targets, on_device: bool
    ) -> dict[str, Operand]:
        """Each thread takes a network for itself. The run has ended when this returns."""
        arrays = self.arrays(given, on_device)
        try:
            network = self._idle.pop()
        except IndexError:
            network = Network(self)
        outputs = network.run(self, arrays, parameters, targets, on_device)
        self._idle.append(network)
        return outputs

    def repeat(self, values: Sequence[Any], places: Places) -> Any:
        """As Network.repeat."""
        try:
            network = self._idle.pop()
        except IndexError:
            return None
        outputs = network.repeat(values, places)
        self._idle.append(network)
        return outputs


class Network:
    """It keeps no reference to its Program, whose pool holds it: a cycle would delay the release of device memory."""

    def __init__(self, program: Program, profiling: bool = False) -> None:
        config = _structs.NetworkConfig(profiling=profiling)
        self.handle = Handle(lib.clgraft_network_release, lib.clgraft_network_create, program.handle, byref(config))
        self._engine = program.engine._handle
        self._execute: Any = _execute_interruptibly if program.has_loops else lib.clgraft_network_execute
        self._shares = program.engine.device.shares_host_memory
        self._outputs = list(program.outputs.values())
        self._staged: dict[str, tuple[tuple[int, ...], np.dtype[Any], Handle, c_size_t]] = {}
        # During a run: the arrays that it uses where they are, after their addresses and in that order.
        self._wrapped: list[tuple[int, Array, Handle]] = []
        self._lent: list[Array] = []
        self._has_many = self._shares and len(program.inputs) + len(program.outputs) >= _MANY_ARRAYS
        self._storages = {name: Recycler() for name in program.outputs}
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
            staged = array.shape, array.dtype, program.allocate(name, array), c_size_t(array.nbytes)
            check(lib.clgraft_network_set_input(self.handle, name.encode(), staged[2]))
            self._staged[name] = staged
        check(lib.clgraft_memory_write(staged[2], address(array), staged[3]))

    def _in_place(self, program: Program, operand: Operand) -> Handle | None:
        """A memory through which the run uses the operand where it is, if that is possible and worth it."""
        array, least = (operand._storage, 1) if isinstance(operand, DeviceArray) else (operand, _LEAST_SHARED_BYTES)
        if isinstance(array, Handle):
            return array
        if not self._shares or array.nbytes < least:
            return None
        flags = array.flags
        # A driver may pin the pages for writing.
        if not (flags.writeable and flags.c_contiguous and array.dtype.isnative):
            return None
        start, form = start_of(array), stored_form(array)
        if start % program.alignment:
            return None
        # Two buffers may not have the same storage.
        place = bisect.bisect(self._wrapped, (start,))
        for first, other, memory in self._wrapped[max(place - 1, 0) : place + 1]:
            if first < start + array.nbytes and start < first + other.nbytes:
                return memory if (start, form) == (first, stored_form(other)) else None
        layout, size = byref(_dense_layout(*form)), c_size_t(array.nbytes)
        memory = memory_handle(lib.clgraft_memory_wrap_host, self._engine, layout, c_void_p(start), size)
        self._wrapped.insert(place, (start, array, memory))
        return memory

    def _set_inputs(self, program: Program, arrays: Mapping[str, Operand]) -> list[bytes]:
        """Returns the names of those that are read in place."""
        placed = []
        for name, array in arrays.items():
            if type(array) is np.ndarray and array.nbytes < _LEAST_SHARED_BYTES:
                self.stage(program, name, array)
            elif _is_dense(program.inputs[name]) and (memory := self._in_place(program, array)):
                self._staged.pop(name, None)
                placed.append(name.encode())
                check(lib.clgraft_network_set_input(self.handle, placed[-1], memory))
            else:
                self.stage(program, name, dense(array, program.dtypes[name], name))
        return placed

    def read_output(self, name: bytes) -> Array:
        """Waits for the latest run."""
        memory = c_void_p()
        check(lib.clgraft_network_get_output(self.handle, name, byref(memory)))
        try:
            # Once a carried tensor has grown, the network's own answer is about the next run.
            check(lib.clgraft_memory_get_layout(memory, self._layout_address))
            array = np.empty(*form_of(self._layout[0]))
            if status := lib.clgraft_memory_read(memory, address(array), c_size_t(array.nbytes)):
                check(status)
        finally:
            lib.clgraft_memory_release(memory)
        return array

    def _set_output(
        self, program: Program, key: str, target: Operand | None, on_device: bool
    ) -> tuple[Operand, Handle] | None:
        """What the run writes in place: the target, or without one a new array, if that is possible and worth it."""
        check(lib.clgraft_network_get_output_layout(self.handle, program.outputs[key], self._layout_address))
        layout = self._layout[0]
        if isinstance(target, DeviceArray):
            program.check_engine(key, target)
        if not _has_shape(layout):
            return None
        shape, dtype = form_of(layout)
        if target is None:
            if not (self._shares and (on_device or math.prod(shape) * dtype.itemsize >= _LEAST_SHARED_BYTES)):
                return None
            target = self._storages[key].empty(shape, dtype)
            if on_device:
                target = DeviceArray._of(target, dtype, target.shape, program.engine)
        else:
            _check_target(key, target, dtype, shape)
        if not (_is_dense(layout) and (memory := self._in_place(program, target))):
            return None
        check(lib.clgraft_network_set_output(self.handle, program.outputs[key], memory))
        return target, memory

    def _finish_in_place(self, name: bytes, target: Operand, memory: Handle) -> Operand:
        if self._shares:
            # This waits for the run, and brings the array up to date where the driver keeps a copy.
            mapped = c_void_p()
            check(lib.clgraft_memory_map(memory, _READ, byref(mapped)))
            check(lib.clgraft_memory_unmap(memory, mapped))
        check(lib.clgraft_network_set_output(self.handle, name, None))
        return target

    def _fetch(self, program: Program, name: bytes, target: Operand | None) -> Operand:
        """An output that the run wrote to the network's own memory, in the target or else as a DeviceArray."""
        if target is not None:
            array = self.read_output(name)
            _check_target(decode(name), target, array.dtype, array.shape)
            if isinstance(target, DeviceArray):
                target._write(array)
            else:
                np.copyto(target[..., None].view(np.uint8) if target.dtype.names else target, array)
        else:
            # Later runs leave this memory alone while it is held.
            memory = memory_handle(lib.clgraft_network_get_output, self.handle, name)
            check(lib.clgraft_memory_get_layout(memory, self._layout_address))
            shape, dtype = form_of(self._layout[0])
            if self._shares or not _is_dense(self._layout[0]):
                return DeviceArray(self.read_output(name), program.engine)
            return DeviceArray._of(memory, dtype, tuple(shape), program.engine)
        return target

    def run(
        self, program: Program, arrays: Mapping[str, Operand], parameters: Parameters, targets: Targets, on_device: bool
    ) -> dict[str, Operand]:
        """After an exception the network is abandoned."""
        try:
            self.set_parameters(parameters)
            if self._has_many and not (targets or on_device):
                return self._run_many(program, arrays)
            placed = self._set_inputs(program, arrays)
            direct = {}
            # The arrays of small outputs are made later, while the device is at work.
            if placed or targets or on_device or not self._expects_small:
                for key in program.outputs:
                    if made := self._set_output(program, key, targets.get(key), on_device):
                        direct[key] = made
            if self._shares or not (direct or on_device):
                check(self._execute(self.handle, None, _ZERO, None))
            else:
                # No read waits for this run, and a fault belongs to this call.
                check(lib.clgraft_event_wait(self.execute()))
            outputs = {}
            for key, name in program.outputs.items():
                if key in direct:
                    outputs[key] = self._finish_in_place(name, *direct[key])
                elif on_device or key in targets:
                    outputs[key] = self._fetch(program, name, targets.get(key))
                else:
                    outputs[key] = self.read_output(name)
            self._expects_small = not (direct or targets)
            for name in placed:
                check(lib.clgraft_network_set_input(self.handle, name, None))
            self._wrapped.clear()
            return outputs
        except BaseException:
            self.abandon(program)
            raise

    def _run_many(self, program: Program, arrays: Mapping[str, Any]) -> dict[str, Operand]:
        """For so many of NumPy's arrays that a few calls for each would outlast the device's work."""
        self._staged.clear()
        self._expects_small = False
        starts, layouts = [], []
        for array in arrays.values():
            start = start_of(array)
            # A driver may pin the pages for writing.
            if start % program.alignment or not array.flags.writeable:
                array, original = empty(array.shape, array.dtype), array
                array[...] = original
                start = start_of(array)
            starts.append(start)
            layouts.append(_dense_layout(array.dtype, array.shape))
            self._lent.append(array)
        inputs, found = c_void_p * len(starts), POINTER(c_void_p)()
        described = inputs(*map(addressof, layouts))
        check(
            lib.clgraft_network_lend_inputs(
                self.handle, inputs(*starts), described, c_size_t(len(starts)), byref(found)
            )
        )
        places = found[: len(self._outputs)]
        if places and not _has_shape(_structs.Layout.from_address(places[0])):
            check(lib.clgraft_event_wait(self.execute()))
            results: dict[str, Operand] = {key: self.read_output(name) for key, name in program.outputs.items()}
            for name in program.inputs:
                check(lib.clgraft_network_set_input(self.handle, name.encode(), None))
            self._lent.clear()
            return results
        forms = {place: form_of(_structs.Layout.from_address(place)) for place in set(places)}
        outputs = {
            key: storage.empty(*forms[place])
            for (key, storage), place in zip(self._storages.items(), places, strict=True)
        }
        targets = (c_void_p * len(outputs))(*map(start_of, outputs.values()))
        check(lib.clgraft_network_run_into(self.handle, targets, c_size_t(len(outputs))))
        self._lent.clear()
        return dict(outputs)

    def abandon(self, program: Program) -> None:
        """Waits for the run, which may be using the caller's arrays, and lets go of those."""
        self.handle.close()

    def execute(self) -> Handle:
        return Handle(lib.clgraft_event_release, self._execute, self.handle, None, _ZERO)

    def repeat(self, values: Sequence[Any], places: Places) -> Any:
        """As `run`, for numbers and for small dense arrays like those of the run before. Else it gives None.

        It returns the output, or a tuple of several. Such a run takes microseconds, so every call of Python's shows.
        """
        if not self._expects_small:
            return None
        for place, name in places[0]:
            array = values[place]
            try:
                shape, dtype, memory, size = self._staged[name]
                if type(array) is not np.ndarray or array.dtype is not dtype or array.shape != shape:
                    return None
                data = byref(_bytes_of(array))
            except (KeyError, TypeError, ValueError):
                return None
            if status := lib.clgraft_memory_write(memory, data, size):
                check(status)
        for place, keys in places[1]:
            value = values[place]
            if len(keys) == 1 and value is self._parameters.get(keys[0], self):
                continue
            if not isinstance(value, _PLAIN_VALUES) or len(numbers := numbers_in(value, keys[0][1])) != len(keys):
                return None
            self.set_parameters(dict(zip(keys, numbers)))  # noqa: B905
        if status := self._execute(self.handle, None, _ZERO, None):
            check(status)
        names = self._outputs
        return self.read_output(names[0]) if len(names) == 1 else tuple(map(self.read_output, names))
