import subprocess
from pathlib import Path

import numpy as np
import onnx

import clgraft
from helpers import random


def test_a_models_external_data_is_never_replaced(tmp_path):
    text = '<ir_version: 9, opset_import: ["": 20]> g (float[5,3] x) => (float[5,3] y) { y = Add(x, w) }'
    model, weights = onnx.parser.parse_model(text), random(5, 3, seed=1)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="y.npy", size_threshold=0)
    np.save(tmp_path / "x.npy", random(5, 3))
    command = [Path(clgraft.__file__).with_name("bin") / "clgraft", "run", "m.onnx", "-i", "x.npy", "-o", "."]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2 and "would replace" in result.stderr
    assert (tmp_path / "y.npy").read_bytes() == weights.tobytes()
