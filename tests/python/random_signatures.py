"""Kernels with random parameters by value, which write the bits of each scalar to `y`."""

import numpy as np

from clgraft._types import type_name

_CODES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
    "float": "f4",
    "double": "f8",
}
SCALARS = {name: np.dtype(code) for name, code in _CODES.items()}
_UNSIGNED = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}


class Signature:
    """A type is (its name, the scalars in it by their paths, a function from their values to an argument)."""

    def __init__(self, name, seed):
        self.name = name
        self._rng = np.random.default_rng(seed)
        self._definitions = []
        self._types = [self._any_type(2) for _ in range(self._rng.integers(2, 6))]
        self._values = [[self._value(scalar) for _, scalar in scalars] for _, scalars, _ in self._types]

    def _define(self, text):
        name = f"{self.name}_type{len(self._definitions)}"
        self._definitions.append(f"typedef {text} {name};")
        return name

    def _any_type(self, depth):
        if depth and self._rng.random() < 0.5:
            return self._struct(depth - 1)
        scalar = str(self._rng.choice(list(SCALARS)))
        width = int(self._rng.choice([1, 1, 1, 1, 2, 3, 4, 8 if depth == 2 else 2]))
        name, key = scalar + str(width) * (width > 1), type_name(SCALARS[scalar])
        name = self._define(name) if self._rng.random() < 0.3 else name
        if width == 1:
            return name, [("", scalar)], lambda values: {key: next(values)}
        return (
            name,
            [(f".s{i}", scalar) for i in range(width)],
            lambda values: {key: [next(values) for _ in range(width)]},
        )

    def _struct(self, depth):
        members, scalars, parts = "", [], []
        for i in range(self._rng.integers(1, 4)):
            name, inner, argument = self._any_type(depth)
            length = int(self._rng.choice([0, 0, 0, 2]))
            members += f"{name} m{i}" + f"[{length}]" * (length > 0) + "; "
            places = [f"[{j}]" for j in range(length)] or [""]
            scalars += [(f".m{i}{place}{path}", scalar) for place in places for path, scalar in inner]
            parts += [argument] * len(places)
        attribute = self._rng.choice(
            ["", "", "", "__attribute__((packed))", *(f"__attribute__((aligned({n})))" for n in (16, 64))]
        )
        name = self._define(f"struct {attribute} {{ {members}}}")
        return name, scalars, lambda values: {"struct": [part(values) for part in parts]}

    def _value(self, scalar):
        dtype = SCALARS[scalar]
        if dtype.kind == "f":
            return dtype.type(self._rng.standard_normal() * 10.0 ** self._rng.integers(-20, 20))
        return self._rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, dtype=dtype, endpoint=True)

    def source(self):
        parameters = "".join(f", {name} p{i}" for i, (name, _, _) in enumerate(self._types))
        scalars = [(f"p{i}{path}", scalar) for i, (_, inner, _) in enumerate(self._types) for path, scalar in inner]
        body = "".join(
            f"y[{i}] = as_{_UNSIGNED[SCALARS[scalar].itemsize]}({path}); " for i, (path, scalar) in enumerate(scalars)
        )
        return "\n".join([*self._definitions, f"kernel void {self.name}(global ulong* y{parameters}) {{ {body}}}"])

    def bits(self):
        return [int(value.view(f"u{value.itemsize}")) for values in self._values for value in values]

    def _numbers(self):
        """Where there are no types to go by, a vector of three bytes in a struct takes a fourth number."""
        for (_, scalars, _), values in zip(self._types, self._values, strict=True):
            paths = [path for path, _ in scalars]
            numbers = []
            for path, value in zip(paths, values, strict=True):
                is_third = ".m" in path and path.endswith(".s2") and path[:-1] + "3" not in paths
                numbers += [value] * (2 if is_third and value.itemsize == 1 else 1)
            yield numbers

    def values(self):
        """For a call: a struct is a structured scalar."""
        made = []
        for (_, scalars, _), values in zip(self._types, self._numbers(), strict=True):
            dtype = [(f"f{i}", value.dtype) for i, value in enumerate(values)]
            made.append(np.array(tuple(values), dtype)[()] if ".m" in scalars[0][0] else np.array(values).squeeze()[()])
        return made

    def arguments(self):
        return [
            argument(value.item() for value in values)
            for (_, _, argument), values in zip(self._types, self._values, strict=True)
        ]

    def flags(self):
        return " ".join(
            f"--arg p{i}=" + ",".join(repr(value.item()) for value in values)
            for i, values in enumerate(self._numbers())
        )
