"""From 32 MiB, a model's weights wait in an unnamed file."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import clgraft
from helpers import random

SIZES = [(1031, 2250), (2250, 3001), (3001, 17)]


def save(path, held_by):
    weights = [random(*size, seed=seed) / 50 for seed, size in enumerate(SIZES)]
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 20]>
        g (float[N, 1031] x) => (float[N, 17] y, float[3001, 17] itself) {
            a = MatMul(x, w0)
            b = MatMul(a, w1)
            y = MatMul(b, w2)
            itself = Identity(w2)
        }""")
    for index, values in enumerate(weights):
        tensor = numpy_helper.from_array(values, f"w{index}")
        if held_by == "nodes":
            model.graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], value=tensor))
        else:
            model.graph.initializer.append(tensor)
    onnx.save(model, path, save_as_external_data=held_by == "another file")
    return weights


def check(model, weights):
    for rows in (1, 7):
        x = random(rows, 1031)
        results = model(x=x)
        expected = x.astype("d") @ weights[0] @ weights[1] @ weights[2]
        np.testing.assert_allclose(results["y"], expected, rtol=0, atol=1e-4 * np.abs(expected).max())
        np.testing.assert_array_equal(results["itself"], weights[2])


def resident_kib(folder):
    """Of each mapped file that the folder had and that has no name."""
    entries = Path("/proc/self/smaps").read_text().split(f"{folder}/#")[1:]
    return [int(entry.split("Rss:")[1].split()[0]) for entry in entries]


@pytest.mark.parametrize("held_by", ["initializers", "another file", "nodes"])
def test_weights_take_no_memory_of_their_own_and_outlive_the_model_file(tmp_path, monkeypatch, held_by):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    weights = save(tmp_path / "m.onnx", held_by)
    model = clgraft.Model(tmp_path / "m.onnx")
    for path in tmp_path.iterdir():
        os.truncate(path, 0)
    check(model, weights)
    [resident] = resident_kib(tmp_path)
    assert resident < 4096


def test_weights_stay_in_memory_where_there_is_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    weights = save(tmp_path / "m.onnx", "initializers")
    check(clgraft.Model(tmp_path / "m.onnx"), weights)


def test_a_model_that_ends_after_some_of_its_weights_is_refused(tmp_path):
    weights = save(tmp_path / "m.onnx", "initializers")
    whole = (tmp_path / "m.onnx").read_bytes()
    end = whole.index(weights[1].tobytes()) + weights[1].nbytes
    for size in (end - 1, end, end + 1):
        (tmp_path / "cut.onnx").write_bytes(whole[:size])
        with pytest.raises(clgraft.Error, match="damaged or cut short"):
            clgraft.Model(tmp_path / "cut.onnx")
