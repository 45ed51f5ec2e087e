"""A model whose carried tensors stay on the device from one call to the next."""

import operator
import threading
from collections.abc import Mapping
from ctypes import POINTER, byref, c_int64, c_size_t
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _structs
from ._calls import call
from ._library import check, lib, memory_handle
from ._network import Network, Operand, Parameters, Program, Targets, form_of
from ._tools import Inputs, joined
from .arrays import Array, address, dense, detached, make_layout
from .errors import Error

if TYPE_CHECKING:
    from .model import Model


class _LastingNetwork(Network):
    def abandon(self, program: Program) -> None:
        # This waits for the run, and undoes it if it has failed.
        lib.clgraft_network_get_carried_length(self.handle, byref(c_int64()))
        for name in program.inputs:
            lib.clgraft_network_set_input(self.handle, name.encode(), None)
        for output in program.outputs.values():
            lib.clgraft_network_set_output(self.handle, output, None)
        self._staged.clear()
        self._wrapped.clear()
        self._lent.clear()


class Session:
    """What Model.session gives. It is called like its model, but without the carried inputs and outputs.

    A call that fails leaves the carried tensors as they were. Calls from several threads take turns.
    """

    def __init__(self, model: "Model", program: Program) -> None:
        self._model = model
        self._program = program
        self._network = _LastingNetwork(program)
        self._lock = threading.Lock()

    @property
    def input_names(self) -> list[str]:
        return list(self._program.inputs)

    @property
    def output_names(self) -> list[str]:
        return list(self._program.outputs)

    def __call__(self, inputs: Inputs | None = None, /, **named: object) -> dict[str, Any]:
        given = joined(inputs, named)
        return call(self._program, given, self._model._parameters, given.values(), {}, {}, self._run)

    def _run(
        self, given: Mapping[str, object], parameters: Parameters, targets: Targets, on_device: bool
    ) -> dict[str, Operand]:
        arrays = self._program.arrays(given, on_device)
        with self._lock:
            return self._network.run(self._program, arrays, parameters, targets, on_device)

    @property
    def length(self) -> int:
        """How far the carried tensors have grown. For a cache, that is the number of tokens."""
        length = c_int64()
        with self._lock:
            check(lib.clgraft_network_get_carried_length(self._network.handle, byref(length)))
        return length.value

    def reset(self) -> None:
        """Starts anew. The next call may have another batch size."""
        with self._lock:
            check(lib.clgraft_network_reset_carried(self._network.handle))

    def cut(self, length: int) -> None:
        """Keeps only the first `length` positions of each carried tensor."""
        if not 0 <= operator.index(length) < 2**63:
            raise Error(f"a session cannot be cut back to the length {length}")
        with self._lock:
            check(lib.clgraft_network_cut_carried(self._network.handle, c_int64(length)))

    def __getitem__(self, name: str) -> Array:
        """A copy of a carried tensor, by the name of its input or of its output."""
        with self._lock:
            memory = memory_handle(lib.clgraft_network_get_carried, self._network.handle, name.encode())
        layout = POINTER(_structs.Layout)()
        check(lib.clgraft_memory_get_layout(memory, byref(layout)))
        array = np.empty(*form_of(layout[0]))
        check(lib.clgraft_memory_read(memory, address(array), c_size_t(array.nbytes)))
        return array

    def __setitem__(self, name: str, values: object) -> None:
        if name not in self._program.carried:
            raise Error(f'"{name}" is not among the carried tensors, which are {list(self._program.carried)}')
        input_name, dtype = self._program.carried[name]
        array = dense(detached(values), dtype, name)
        layout = byref(make_layout(dtype, array.shape))
        memory = memory_handle(lib.clgraft_memory_allocate, self._program.engine._handle, layout)
        check(lib.clgraft_memory_write(memory, address(array), c_size_t(array.nbytes)))
        with self._lock:
            check(lib.clgraft_network_set_input(self._network.handle, input_name.encode(), memory))

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a session cannot be copied or pickled; read its tensors by name, and set those of a new one")
