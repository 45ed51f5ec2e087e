"""Operators in combination: views, orders, rewrites, folding, buffer reuse and changing shapes meet here as no single
case has them.

CLGRAFT_RANDOM_GRAPHS=FIRST:END runs other seeds. A tensor's name has its graph's seed.
"""

import os

import numpy as np
import pytest

import clgraft
from random_graphs import RUNS, Graph, in_run, join_graphs
from random_steps import STEPS

SEEDS = range(*map(int, os.environ.get("CLGRAFT_RANDOM_GRAPHS", "0:200").split(":")))
TOGETHER = 20


@pytest.mark.parametrize("first", SEEDS[::TOGETHER])
def test_random_graphs_agree_with_onnx_runtime_as_their_shapes_change(first):
    turn = first // TOGETHER
    dtype, tolerance = (np.float16, 2e-2) if turn % 5 == 4 else (np.float32, 1e-4)
    seeds = range(first, min(first + TOGETHER, SEEDS.stop))
    text, inputs, expected = join_graphs(
        [Graph(seed, dtype).grow(STEPS, 24 if seed % 20 == 0 else 5) for seed in seeds]
    )
    settings = {"kernel_style": "gpu" if turn % 3 == 2 else "cpu", "streams": 1 + turn % 2 * 2}
    for fusion in (True, False):
        model = clgraft.Model(clgraft.load_onnx(text), fusion=fusion, **settings)
        # The last run returns to shapes that the model has seen.
        for run in (*range(RUNS), 0):
            outputs = model(in_run(inputs, run))
            for name, wanted in in_run(expected, run).items():
                allowed = tolerance * max(1.0, float(np.abs(wanted).max()))
                where = f"{name}, run {run}, fusion {fusion}"
                np.testing.assert_allclose(outputs[name], wanted, rtol=0, atol=allowed, err_msg=where, strict=True)
