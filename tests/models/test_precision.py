"""Products in a narrower type than the model's, against ONNX Runtime on operands that are rounded beforehand."""

import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import clgraft
from small_models import assert_near, model, node, normal, reference

TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
WAYS = [
    ("f32", {}),
    ("f16", {}),
    ("f16", {"kernel_style": "gpu"}),
    ("bf16", {"kernel_style": "gpu"}),
    ("bf16", {"choices": {"bf16_product": "rounded"}}),
    ("bf16", {"choices": {"bf16_product": "pairs", "register_tile": "6x16"}}),
    ("bf16", {"choices": {"bf16_product": "pairs", "register_tile": "6x64"}}),
]
CASES = [
    ("MatMul", (17, 37), (37, 112), {}),
    ("MatMul", (1, 45), (45, 70), {}),
    ("MatMul", (2, 13, 4099), (2, 4099, 19), {}),
    ("Conv", (2, 5, 9, 14), (19, 5, 3, 3), {"pads": [2, 0, 1, 2], "strides": [2, 1]}),
    ("Conv", (1, 32, 16, 17), (32, 32, 3, 3), {"pads": [1, 1, 1, 1]}),
    ("Conv", (1, 10, 700), (4, 5, 301), {"group": 2, "dilations": [2], "strides": [9]}),
    ("ConvTranspose", (1, 9, 4, 5), (9, 7, 2, 3), {"strides": [2, 2]}),
]


def made(rounding):
    """Gives a model of all the cases and its inputs, which are the same each time but for the rounding."""
    random, nodes, inputs, constants = np.random.default_rng(0), [], {}, {}
    for i, (op_type, left, right, attributes) in enumerate(CASES):
        a, b = (
            random.standard_normal(shape, np.float32).astype(rounding).astype(np.float32) for shape in (left, right)
        )
        inputs[f"a{i}"] = a
        (inputs if i % 3 == 2 else constants)[f"b{i}"] = b
        nodes.append(node(op_type, f"a{i},b{i}", f"y{i}", **attributes))
    return model(nodes, inputs, ",".join(f"y{i}" for i in range(len(CASES))), constants), inputs


@pytest.mark.parametrize(("precision", "way"), WAYS)
def test_operands_are_rounded_and_sums_are_not(precision, way):
    serialised, inputs = made(np.float32)
    compiled = clgraft.Model(clgraft.load_onnx(serialised), precision=precision, **way)
    rounded, rounded_inputs = made(TYPES[precision])
    found = compiled(inputs)
    for name, expected in reference(rounded)(rounded_inputs).items():
        assert_near(found[name], expected, 1e-5, name)
    assert not compiled.check(inputs).findings


@pytest.mark.parametrize("way", ["pairs", "rounded"])
def test_what_is_not_finite_stays_in_its_row(way):
    a, b = normal(7, 33), np.abs(normal(33, 5)) + np.float32(1)
    a[2, 32], a[4, 0] = np.nan, np.inf
    serialised = model([node("MatMul", "a,b", "y")], {"a": a}, "y", {"b": b})
    y = clgraft.Model(clgraft.load_onnx(serialised), precision="bf16", choices={"bf16_product": way})(a=a)["y"]
    assert np.isnan(y[2]).all() and (y[4] == np.inf).all() and np.isfinite(y[[0, 1, 3, 5, 6]]).all()


def test_the_command_takes_a_precision(tmp_path):
    a, b = np.float32([[1 + 2**-9, 3]]), np.float32([[1], [2**-20]])
    (tmp_path / "m.onnx").write_bytes(model([node("MatMul", "a,b", "y")], {"a": a}, "y", {"b": b}))
    np.save(tmp_path / "a.npy", a)
    command = [
        Path(clgraft.__file__).with_name("bin") / "clgraft",
        "run",
        "m.onnx",
        "--input=a=a.npy",
        "--output-dir=.",
    ]
    for flags, first in (([], 1 + 2**-9), (["--precision=f16"], 1 + 2**-9), (["--precision=bf16"], 1)):
        subprocess.run(command + flags, cwd=tmp_path, check=True, capture_output=True)
        assert np.load(tmp_path / "y.npy").item() == first + 3 * 2**-20
    refused = subprocess.run([*command, "--precision=i8"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert refused.returncode == 2 and "bf16" in refused.stderr


def test_an_unknown_precision_is_refused():
    with pytest.raises(clgraft.Error, match="f32, f16 or bf16, not 'half'"):
        clgraft.Model(clgraft.load_onnx(made(np.float32)[0]), precision="half")
