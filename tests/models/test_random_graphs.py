"""Operators in combination: views, orders, rewrites, folding, buffer reuse and changing shapes meet here as no single
case has them.

CLGRAFT_RANDOM_GRAPHS=FIRST:END runs other seeds. A tensor's name has its graph's seed.
"""

import ctypes
import os
import re

import numpy as np
import pytest

import clgraft
from clgraft._library import lib
from random_graphs import RUNS, Graph, in_run, join_graphs
from random_steps import STEPS

SEEDS = range(*map(int, os.environ.get("CLGRAFT_RANDOM_GRAPHS", "0:200").split(":")))
TOGETHER = 20


def check_runs(model, inputs, expected, tolerance, label):
    # The last run returns to shapes that the model has seen.
    for run in (*range(RUNS), 0):
        outputs = model(in_run(inputs, run))
        for name, wanted in in_run(expected, run).items():
            allowed = tolerance * max(1.0, float(np.abs(wanted).max()))
            where = f"{name}, run {run}, {label}"
            np.testing.assert_allclose(outputs[name], wanted, rtol=0, atol=allowed, err_msg=where, strict=True)


def check_inferred(topology, graph):
    """Each tensor's inferred type and shape are those that ONNX Runtime gave it. A size's name holds its values."""
    for node in topology.nodes():
        assert node.problem is None
        for output in (item for item in node.outputs if item.name in graph.values):
            for run, array in enumerate(graph.values[output.name]):
                assert output.dtype == array.dtype, output
                for size, actual in zip(output.shape, array.shape, strict=True):
                    text = re.sub(r"n(\d+_\d+_\d+)", lambda found, run=run: found[1].split("_")[run], str(size))
                    value = ctypes.c_int64()
                    assert size is None or not lib.clgraft_evaluate(text.encode(), None, None, ctypes.byref(value))
                    assert size is None or value.value == actual, output


@pytest.mark.parametrize("first", SEEDS[::TOGETHER])
def test_random_graphs_agree_with_onnx_runtime_as_their_shapes_change(first):
    turn = first // TOGETHER
    dtype, tolerance = (np.float16, 2e-2) if turn % 5 == 4 else (np.float32, 1e-4)
    seeds = range(first, min(first + TOGETHER, SEEDS.stop))
    graphs = [Graph(seed, dtype).grow(STEPS, 24 if seed % 20 == 0 else 5) for seed in seeds]
    settings = {"kernel_style": "gpu" if turn % 3 == 2 else "cpu", "streams": 1 + turn % 2 * 2}
    text, inputs, expected = join_graphs(graphs)
    for enabled in (True, False):
        model = clgraft.Model(clgraft.load_onnx(text, rewrites=enabled), fusion=enabled, **settings)
        check_runs(model, inputs, expected, tolerance, f"rewrites and fusion {enabled}")
    # Together they hardly ever meet all their guards again. Alone, many keep one plan for several runs.
    for graph in graphs:
        text, inputs, expected = join_graphs([graph])
        topology = clgraft.load_onnx(text)
        check_inferred(topology, graph)
        check_runs(clgraft.Model(topology, **settings), inputs, expected, tolerance, "alone")
