"""Past a limit the command says so, within caps on memory and processor time."""

import json
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import clgraft
from helpers import SCALE

COMMAND = Path(clgraft.__file__).with_name("bin") / "clgraft"
HEAD = '{"version": 1, "nodes": ['


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def sparse(path):
    with path.open("wb") as file:
        file.truncate(100 << 30)


def with_shape(shape):
    return HEAD + json.dumps({"id": "x", "type": "input_layout", "layout": {"data_type": "f32", "shape": shape}}) + "]}"


def doubling_functions(levels, body):
    text = '<ir_version: 9, opset_import: ["": 20, "my": 1]> g (float[2] x) => (float[2] y) { y = my.F0(x) }'
    for level in range(levels + 1):
        inner = f"t = my.F{level + 1}(a) b = my.F{level + 1}(t)" if level < levels else body
        text += f'<domain: "my", opset_import: ["": 20, "my": 1]> F{level} (a) => (b) {{ {inner} }}'
    return onnx.parser.parse_model(text).SerializeToString()


LARGE_ATTRIBUTE = f"c = Constant<value_ints = {[1] * 50_000}>() b = Neg(a)"
CASES = {
    "large file": ("net.json", sparse, "limit of 256 MiB"),
    "endless file": ("net.json", lambda path: path.symlink_to("/dev/zero"), "limit of 256 MiB"),
    "large kernel": ("k.cl", sparse, "limit of 256 MiB"),
    "deep JSON": ("net.json", lambda: "[" * 1_000_000, "nested more than 64"),
    "wide JSON": ("net.json", lambda: HEAD + "[]," * 20_000_000 + "[]]}", "objects and lists"),
    "many nodes": ("net.json", lambda: HEAD + "{}," * 1_000_000 + "{}]}", "at most 1000000 nodes"),
    "deep expression": ("net.json", lambda: with_shape(["(" * 1_000_000]), "nested"),
    "high rank": ("net.json", lambda: with_shape([1] * 9), "8"),
    "large tensor": ("net.json", lambda: with_shape([2**31, 2**31, 2**31]), "overflows 64 bits"),
    "large model": ("m.onnx", sparse, "107374182400 bytes, and an ONNX model holds under 2 GiB"),
    "deep functions": ("m.onnx", lambda: doubling_functions(101, "b = Neg(a)"), "nested more than 100"),
    "many calls": ("m.onnx", lambda: doubling_functions(40, "b = Neg(a)"), "functions expand to more than"),
    "large calls": ("m.onnx", lambda: doubling_functions(17, LARGE_ATTRIBUTE), "more than 256 MiB"),
    "deep XML": (
        "layers.xml",
        lambda: '<CustomLayer name="A">' + "<a>" * 1_000_000 + "</a>" * 1_000_000 + "</CustomLayer>",
        "layers.xml",
    ),
    "large array": ("x.npy", sparse, "limit of 65536 MiB"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_refusal(case, tmp_path):
    name, make, message = CASES[case]
    (tmp_path / "k.cl").write_text(SCALE)
    (tmp_path / "m.onnx").write_bytes(doubling_functions(0, "b = Neg(a)"))
    np.save(tmp_path / "x.npy", np.ones(2, np.float32))
    content = make(*[tmp_path / name][: make.__code__.co_argcount])
    if content:
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    arguments = {"layers.xml": ["m.onnx", "--custom-layers", name], "x.npy": ["m.onnx", "--input", name]}.get(
        name, [name]
    )
    result = subprocess.run(
        [COMMAND, "plan", *arguments], cwd=tmp_path, preexec_fn=cap, stderr=subprocess.PIPE, text=True
    )
    (tmp_path / name).unlink()
    assert result.returncode == 2 and message in result.stderr, result.stderr[:1000]
    assert len(result.stderr) < 10_000
