import subprocess
from pathlib import Path

import numpy as np
import onnx

import clgraft
from helpers import random, run_command

COMMAND = Path(clgraft.__file__).with_name("bin") / "clgraft"


def test_a_models_external_data_is_never_replaced(tmp_path):
    text = '<ir_version: 9, opset_import: ["": 20]> g (float[5,3] x) => (float[5,3] y) { y = Add(x, w) }'
    model, weights = onnx.parser.parse_model(text), random(5, 3, seed=1)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="y.npy", size_threshold=0)
    np.save(tmp_path / "x.npy", random(5, 3))
    command = [COMMAND, "run", "m.onnx", "-i", "x.npy", "-o", "."]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2 and "would replace" in result.stderr
    assert (tmp_path / "y.npy").read_bytes() == weights.tobytes()


def test_a_tap_outlasts_the_check_of_a_lone_kernels_guesses_and_is_saved(tmp_path):
    body = "{ y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"
    (tmp_path / "k.cl").write_text(f"kernel void k(global const float* x, global float* y) {body}")
    values = random(5, 3)
    np.save(tmp_path / "x.npy", values)
    for out, words in {"flags": ["k.cl", "--tap", "x", "--save-topology", "k.json"], "saved": ["k.json"]}.items():
        subprocess.run([COMMAND, "run", *words, "-i", "x=x.npy", "-o", out], cwd=tmp_path, check=True)
        np.testing.assert_array_equal(np.load(tmp_path / out / "x.npy"), values)
        np.testing.assert_array_equal(np.load(tmp_path / out / "y.npy"), 2 * values)


def test_a_newcomers_slips_are_told_what_to_type(tmp_path):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 20]> g (float[N] x) => (y) { y = Neg(x) }')
    model.graph.node[0].name = "negate"
    onnx.save(model, tmp_path / "m.onnx")
    assert 'that is a node, which gives "y"' in run_command(tmp_path, "plan m.onnx --tap negate", code=2)
    assert "the names are [N]" in run_command(tmp_path, "plan m.onnx --dim n=3", code=2)
    (tmp_path / "k.cl").write_text("kernel void k(global const float* x, global float* y) { y[0] = x[0]; }")
    np.save(tmp_path / "x.npy", np.ones(1))
    assert "save it as float32" in run_command(tmp_path, "run k.cl -i x=x.npy --gws 1", code=2)
