"""The topology that a Kernel's source and settings make, for the arrays of a call."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from ._library import listed
from .arrays import DTYPES, Array, Sizes, type_name
from .engine import Engine
from .errors import Error, Status
from .signature import Parameter, read_signature
from .topology import Topology

_NAMES_INPUT = re.compile(r"\b((?:dim|count|rank)\s*\(\s*)(\w+)")

Scalars = dict[tuple[str, str], float]


def _nearest_type(array: Array) -> str:
    dtype = array.dtype.newbyteorder("=")
    return type_name(dtype) if dtype in DTYPES.values() else "i64" if dtype.kind in "iu" else "f32"


def _rewritten(node: Mapping[str, Any], rewrite: Callable[[Any], Any]) -> dict[str, Any]:
    """A kernel's node or one of its variants, with each expression rewritten."""
    by_key: dict[str, Callable[[Any], Any]] = {
        "gws": lambda sizes: [rewrite(size) for size in listed(sizes)],
        "lws": lambda sizes: [rewrite(size) for size in listed(sizes)],
        "guard": rewrite,
        "constraints": lambda items: [str(rewrite(item)) for item in listed(items)],
        "defines": lambda items: {
            name: {**value, "expr": rewrite(value.get("expr"))} if isinstance(value, Mapping) else value
            for name, value in items.items()
        },
        "kernel_arguments": lambda items: [{key: rewrite(value) for key, value in item.items()} for item in items],
        "variants": lambda items: [_rewritten(item, rewrite) for item in items],
    }
    return {key: by_key[key](value) if key in by_key else value for key, value in node.items()}


class KernelNode:
    """`keys` are those of a custom_gpu_primitive; Kernel describes the other settings. It keeps no engine."""

    def __init__(
        self,
        keys: dict[str, Any],
        *,
        shapes: dict[str, Sizes | str],
        types: dict[str, str],
        scalars: dict[str, float | str],
        fills: dict[str, float],
        buffers: dict[str, int | str],
        fault: str,
        engine: Engine,
        entry_point: str | None,
    ) -> None:
        lists = ("gws", "lws", "constraints", "variants", "input_layouts")
        self.keys = {key: listed(value) if key in lists else value for key, value in keys.items()}
        self._shapes, self._types, self._scalars, self._fills, self._buffers = shapes, types, scalars, fills, buffers
        self._fault = fault
        # Until there are inputs, what depends on them is 1.
        stand_in = _rewritten(self.keys, lambda size: 1 if _NAMES_INPUT.search(str(size)) else size)
        self.signature = read_signature(engine, stand_in | {"variants": [], "input_layouts": []}, entry_point)
        # No parameter can have this name.
        self.id = self.signature.entry_point + "()"

        parameters = self.signature.parameters
        tensors = [item for item in parameters if item.kind in ("buffer", "hook") and item.name not in buffers]
        self.inputs = [item.name for item in tensors if item.is_read_only]
        self.outputs = [item.name for item in tensors if not item.is_read_only]
        self.open_scalars = [item.name for item in parameters if item.kind == "value" and item.name not in scalars]
        self.call_names = [item.name for item in parameters if item.name in self.inputs + self.open_scalars]
        self.guesses_shapes = any(name not in shapes for name in self.outputs)
        self._check_settings()
        self._check_work_sizes()

    def error(self, message: str, status: Status = Status.ATTRIBUTE_NOT_SET) -> Error:
        return Error(f"{self.signature.entry_point}: {message}", status, self.id)

    def topology(self, engine: Engine, arrays: dict[str, Array], scalars: Scalars) -> Topology:
        graph = Topology()
        parameters, types = self._resolve_types(engine, arrays)
        for name, array in arrays.items():
            graph.input(name, [f"{name}_{axis}" for axis in range(array.ndim)], types[name])
        first = parameters[self.outputs[0]]
        layouts = [{"data_type": types[name], "shape": self._output_shape(name, arrays)} for name in self.outputs]
        count = " * ".join(["1", *(f"({size})" for size in layouts[0]["shape"])])
        node = _rewritten(self.keys, self._expression)
        node["kernel_arguments"] = [self._argument(parameter, scalars) for parameter in parameters.values()]
        for launch in (node, *node.get("variants", ())):
            for argument in launch.get("kernel_arguments", ()):
                if advice := self._guess_advice(argument.get("output")):
                    argument["guessed"] = advice
        graph.add(
            "custom_gpu_primitive",
            self.id,
            list(arrays),
            **{**node, "gws": node["gws"] or [f"{count} / {first.width}"], "store_hook": first.kind == "hook"},
            kernel_entry_point=self.signature.entry_point,
            output_layouts=layouts,
        )
        return graph

    def _guess_advice(self, output: int | None) -> str | None:
        """None unless this is the index of an output whose shape, or the work size for it, is left to a default."""
        if output not in range(len(self.outputs)):
            return None
        is_guessed = self.outputs[output or 0] not in self._shapes or (output == 0 and not self.keys["gws"])
        return "give gws and shapes, and fills if it adds to an output or leaves gaps" if is_guessed else None

    def _check_settings(self) -> None:
        parameters = self.signature.parameters
        values = [item.name for item in parameters if item.kind == "value"]
        pointers = [item.name for item in parameters if item.kind not in ("value", "fault") and not item.is_read_only]
        for setting, given, known in (
            ("shapes", self._shapes, self.outputs),
            ("dtypes", self._types, self.inputs + self.outputs),
            ("fills", self._fills, self.outputs),
            ("scalars", self._scalars, values),
            ("buffer_bytes", self._buffers, pointers),
        ):
            if unknown := [name for name in given if name not in known]:
                raise self.error(f"{setting} names {unknown}, but it is for {known}")
        if not self.outputs:
            raise self.error("it has no output, which is a global pointer that is not const")
        if any(item.kind == "hook" and item.name != self.outputs[0] for item in parameters):
            raise self.error("CLGRAFT_OUTPUT must come before the kernel's other outputs", Status.INVALID_VALUE)

    def _check_work_sizes(self) -> None:
        """Refuses a default where a checked run could miss that it is wrong."""
        signature, gws = self.signature, self.keys["gws"]
        if self._fills and not gws:
            raise self.error("give gws: with a filled output, it may not have a work-item for each element")
        if (self.keys.get("tunables") or self.keys.get("variants")) and not gws:
            raise self.error("give gws: the work-items that it needs may depend on its tunables or variants")
        if signature.uses_higher_dimensions and not gws:
            raise self.error("give gws, with dimension 0 first: it uses several dimensions")
        if signature.uses_groups and not (gws and (self.keys["lws"] or signature.fixes_local_size)):
            raise self.error("give gws and lws: it works in groups, so its results may depend on their size")
        if not signature.uses_global_id and not gws:
            raise self.error("give gws: it may not have one work-item for each element of its output")

    def _expression(self, size: Any) -> Any:
        """The engine's expressions go by an input's position."""
        if not isinstance(size, str):
            return size
        positions = {name: str(index) for index, name in enumerate(self.inputs)}
        return _NAMES_INPUT.sub(lambda use: use[1] + positions.get(use[2], use[2]), size)

    def _parameters_for(self, engine: Engine, arrays: dict[str, Array], types: dict[str, str]) -> dict[str, Parameter]:
        """Their types may come from layout defines, such as INPUT0_TYPE."""
        node: dict[str, Any] = _rewritten(self.keys, self._expression) | {"variants": []}
        layouts = [{"data_type": types[name], "shape": array.shape} for name, array in arrays.items()]
        for layout, asked in zip(layouts, node.get("input_layouts", ()), strict=False):
            layout.update({key: value for key, value in asked.items() if key != "like"})
        node["input_layouts"] = layouts
        node["output_layouts"] = [
            {"like": 0, **({"data_type": self._types[name]} if name in self._types else {})} for name in self.outputs
        ]
        return {item.name: item for item in read_signature(engine, node, self.signature.entry_point).parameters}

    def _tensor_type(self, pointer: Parameter, default: str | None = None) -> str:
        told = None if pointer.kind == "hook" else pointer.tensor_type
        if found := self._types.get(pointer.name) or told or default:
            return found
        declared = "CLGRAFT_OUTPUT" if pointer.kind == "hook" else f"{pointer.type}* {pointer.name}"
        raise self.error(
            f'"{declared}" does not tell a tensor\'s type: give it, as in dtypes={{"{pointer.name}": "f32"}}'
        )

    def _resolve_types(self, engine: Engine, arrays: dict[str, Array]) -> tuple[dict[str, Parameter], dict[str, str]]:
        """The parameters, and the type of each input and output."""
        offered = {name: self._types.get(name) or _nearest_type(array) for name, array in arrays.items()}
        parameters = self._parameters_for(engine, arrays, offered)
        types = {
            name: self._tensor_type(
                parameters[name], type_name(array.dtype) if parameters[name].underlying_type == "void" else None
            )
            for name, array in arrays.items()
        }
        if types != offered:
            parameters = self._parameters_for(engine, arrays, types)
        floating = {name for name in types.values() if DTYPES[name].kind == "f"}
        of_hook = floating.pop() if len(floating) == 1 else None
        for name in self.outputs:
            types[name] = self._tensor_type(parameters[name], of_hook if parameters[name].kind == "hook" else None)
        return parameters, types

    def _argument(self, parameter: Parameter, scalars: Scalars) -> dict[str, Any]:
        name = parameter.name
        if name in self._buffers:
            return {
                "local_bytes" if parameter.kind == "local" else "scratch_bytes": self._expression(self._buffers[name])
            }
        if name in self.inputs:
            return {"input": self.inputs.index(name)}
        if name in self.outputs:
            return {
                "output": self.outputs.index(name),
                **({"fill": self._fills[name]} if name in self._fills else {}),
            }
        if parameter.kind == "fault":
            return {"fault": self._fault}
        if parameter.kind == "local":
            raise self.error(f'give the size of the local buffer, as in buffer_bytes={{"{name}": 256}}')
        if parameter.scalar_type is None:
            raise self.error(f'"{parameter.type} {name}" needs a Topology, or has no counterpart', Status.UNSUPPORTED)
        if name in self._scalars:
            return {parameter.scalar_type: self._expression(self._scalars[name])}
        return {parameter.scalar_type: scalars.get((self.id, name), 0), "name": name}

    def _output_shape(self, name: str, arrays: dict[str, Array]) -> list[Any]:
        shape = self._shapes.get(name, next(iter(arrays), ""))
        if not isinstance(shape, str):
            return [self._expression(size) for size in listed(shape)]
        if shape not in arrays:
            raise self.error(f'the shape of "{name}" is a list of sizes, or one of the inputs {list(arrays)}')
        return [self._expression(f"dim({shape}, {axis})") for axis in range(arrays[shape].ndim)]
