"""Operators in combination: views, orders, fusion, folding and buffer reuse meet here as no single case has them.

CLGRAFT_RANDOM_GRAPHS=FIRST:END runs other seeds.
"""

import os

import numpy as np
import pytest

import clgraft
from random_graphs import Graph


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("CLGRAFT_RANDOM_GRAPHS", "0:6").split(":"))))
def test_a_random_graph_agrees_with_onnx_runtime(seed):
    dtype, tolerance = (np.float16, 2e-2) if seed % 5 == 4 else (np.float32, 1e-4)
    model, inputs, expected = Graph(seed, dtype).grow(24).finish()
    style = "gpu" if seed % 3 == 2 else "cpu"
    outputs = clgraft.Model(clgraft.load_onnx(model), kernel_style=style, streams=1 + seed % 2 * 2)(inputs)
    for name, wanted in expected.items():
        scale = max(1.0, float(np.abs(wanted).max()))
        np.testing.assert_allclose(outputs[name], wanted, rtol=0, atol=tolerance * scale, err_msg=name, strict=True)
