"""The command and Kernel have one binder, so they run a kernel alike and ask for the same things."""

import ctypes
import json
import pickle
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clgraft
from clgraft._library import lib
from clgraft._types import CODES, DTYPES
from clgraft.arrays import Array
from helpers import COMMAND, SCALE, random

X = random(3, 8)
XY = "global const float* x, global float* y"


def source(parameters: str, statement: str) -> str:
    types = "typedef struct { float a, b; } pair; typedef struct { float v; } boxed;"
    return f"{types}\nkernel void k({parameters}) {{ const int i = get_global_id(0); {statement}; }}"


def command(folder: Path, code: str, flags: str, x: Array = X, verb: str = "run") -> subprocess.CompletedProcess[str]:
    (folder / "k.cl").write_text(code)
    np.save(folder / "x.npy", x)
    words = [str(COMMAND), verb, "k.cl", "-i", "x=x.npy", "--json", *flags.split()]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("parameters", "statement", "flags", "settings", "expected"),
    [
        ("global const float4* x, global float4* y", "y[i] = -x[i]", "", {}, -X),
        ("global const float* x, global bool* y", "y[i] = x[i] > 0", "", {}, X > 0),
        ("global const float* x, CLGRAFT_OUTPUT", "CLGRAFT_STORE(i, -x[i])", "", {}, -X),
        (XY, "y[i] += x[i]", "--fill y=0.5 --gws count(x)", {"fills": {"y": 0.5}, "gws": "count(x)"}, X + 0.5),
        (XY + ", int n", "y[i] = x[i] * n", "--arg n=4.0", {"scalars": {"n": 4.0}}, X * 4),
        (XY + ", boxed s", "y[i] = x[i] * s.v", "--arg s=f32:2", {"scalars": {"s": "f32:2"}}, X * 2),
        (
            "global const pair* x, global float* y", "y[i] = x[i].b",
            "--shape y=count(x)/2", {"shapes": {"y": ["count(x)/2"]}}, X.ravel()[1::2],
        ),
        (
            "global const uint* x, global uint* y", "y[i] = x[i] ^ 0x80000000",
            "--shape y=f32:x --reinterpret x --reinterpret y",
            {"shapes": {"y": "x"}, "dtypes": {"y": "f32"}, "reinterpret": ["x", "y"]}, -X,
        ),
    ],
)  # fmt: skip
def test_both_give_the_same_result(
    tmp_path: Path, parameters: str, statement: str, flags: str, settings: dict[str, Any], expected: Array
) -> None:
    code = source(parameters, statement)
    result = command(tmp_path, code, flags + " -o out")
    assert result.returncode == 0, result.stderr
    (output,) = json.loads(result.stdout)["outputs"]
    assert_array_equal(np.load(tmp_path / output["file"]), expected, strict=True)
    assert_array_equal(pickle.loads(pickle.dumps(clgraft.Kernel(code, **settings)))(X), expected, strict=True)


@pytest.mark.parametrize(
    ("parameters", "statement", "flags", "settings", "as_flags", "as_keywords"),
    [
        ("global const float3* x, global float3* y", "y[i] = x[i]", "", {}, ["--gws SIZE:"], ["gws=SIZE:"]),
        (
            XY + ", local float* part", "y[i] = x[get_local_id(0)]", "", {},
            ["--bytes part=SIZE", "--lws SIZES", "--gws SIZE"],
            ['buffer_bytes={"part": SIZE}', "lws=SIZES", "gws=SIZE"],
        ),
        (
            XY, "y[0] = x[i]", "--partial y --gws 1", {"partial": "y", "gws": 1},
            ["--shape y=SIZES"], ['shapes={"y": SIZES}'],
        ),
        (
            "global const float* x, global pair* y", "y[i].a = x[i]", "", {},
            ["--shape y=TYPE:SIZES"], ['dtypes={"y": TYPE}'],
        ),
        (XY, "y[i] = x[i]", "--fill x=0", {"fills": {"x": 0}}, ['--fill names "x"'], ['fills names "x"']),
        (
            XY, "y[i / 2] += x[i]", "--fill y=0 --gws count(x)", {"fills": {"y": 0}, "gws": "count(x)"},
            ["give --gws and --shape", "unwritten"], ["give gws and shapes", "unwritten"],
        ),
    ],
)  # fmt: skip
def test_both_ask_for_the_same_in_their_own_words(
    tmp_path: Path,
    parameters: str,
    statement: str,
    flags: str,
    settings: dict[str, Any],
    as_flags: list[str],
    as_keywords: list[str],
) -> None:
    code = source(parameters, statement)
    result = command(tmp_path, code, flags)
    assert result.returncode == 2 and all(text in result.stderr for text in as_flags), result.stderr
    with pytest.raises(clgraft.Error) as raised:
        clgraft.Kernel(code, **settings)(X)
    assert all(text in str(raised.value) for text in as_keywords) and "--" not in str(raised.value)


def xxh3_128(text):
    class Hash(ctypes.Structure):
        _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))

    function = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    function.restype = Hash
    result = function(text, ctypes.c_size_t(len(text)))
    return f"{result.high:016x}{result.low:016x}"


def test_a_released_result_finds_its_kernel(tmp_path: Path) -> None:
    code = (
        "kernel void k(global const float* x, global float* y, float f) { size_t i = get_global_id(0); "
        "for (volatile int j = 0; j < DELAY; ++j) {} y[i] = f * x[i]; }"
    )
    entry = json.loads((Path(__file__).parents[1] / "frozen/python_tuning.jsonl").read_text())
    device = clgraft.Engine().device
    entry["device"] = {key: getattr(device, key) for key in entry["device"]}
    fields = [*entry["device"].values(), entry["key"], entry["kind"], "DELAY", "0"]
    entry["check"] = xxh3_128("".join(f"{len(field.encode())}:{field}," for field in fields).encode())
    (tmp_path / "t.jsonl").write_text(json.dumps(entry) + "\n")
    engine = clgraft.Engine(tuning_file=tmp_path / "t.jsonl")
    kernel = clgraft.Kernel(code, gws="count(x)", lws=1, tunables={"DELAY": [200_000, 0]}, engine=engine)
    assert_array_equal(kernel(X, 2.0), 2 * X)
    assert "DELAY=0" in str(kernel.plan(X, 2.0))


def test_a_pointer_to_void_takes_no_type_that_its_array_lacks() -> None:
    kernel = clgraft.Kernel(source("global const void* x, global float* y", "y[i] = ((global const float*)x)[i]"))
    with pytest.warns(clgraft.Notice, match="gets f32 values, unchecked"):
        assert_array_equal(kernel(X), X)
    with pytest.raises(clgraft.Error, match='dtypes={"x": TYPE}'):
        kernel(X.astype(np.complex64))


def test_an_output_is_dense_whatever_layout_the_kernel_asks_of_its_input() -> None:
    kernel = clgraft.Kernel(source(XY, "y[i] = x[i]"), input_layouts=[{"order": [1, 0]}])
    assert_array_equal(kernel(X), X.T.reshape(X.shape))


def test_new_shapes_are_not_bound_again(tmp_path: Path) -> None:
    path = tmp_path / "k.cl"
    path.write_text(source("global const float* x, global const float* w, global float* y", "y[i] = x[i] * w[i]"))
    kernel = clgraft.Kernel(path)
    assert_array_equal(kernel(X, X), X * X)
    with pytest.raises(clgraft.Error, match="one shape"):
        kernel(X, random(8, 3))
    path.write_text(SCALE)
    assert_array_equal(kernel(X[:2], X[1:]), X[:2] * X[1:])


def test_the_types_are_the_librarys() -> None:
    assert DTYPES.items() >= {"f16": np.dtype("e"), "i8": np.dtype("b"), "bool": np.dtype("?")}.items()
    assert not any(lib.clgraft_describe_data_type(code) for code in (-1, 0, len(CODES) + 1))
    for name, dtype in DTYPES.items():
        graph, values = clgraft.Topology(), np.arange(2).astype(dtype)
        graph.input("x", [2], name)
        graph.add("reshape", "y", "x", shape=[2])
        assert_array_equal(clgraft.Model(graph)(x=values)["y"], values, strict=True)
