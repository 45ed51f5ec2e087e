"""bench, compare and extract."""

import json
import shlex

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import clgraft
from graft_models import WRONG, ends, make_model, norms, op, reference, rms_binding
from helpers import random, run_command

X = {"x": random(3, 8)}


def test_compare_gives_each_sites_error_and_time():
    report = clgraft.compare(norms(), X, bindings=rms_binding())
    assert report["matches"] and report["smallest_failure"] is None
    assert {1, 3, 17} <= {sizes["N"] for sizes in report["shapes_tried"]}
    assert [site["site"] for site in report["sites"]] == ["n1", "n2", "n3"]
    assert all(item["before_ms"] > 0 and item["after_ms"] > 0 for item in [report, *report["sites"]])

    report = clgraft.compare(norms("n1"), X, bindings=rms_binding(WRONG))
    largest = abs(reference(norms("n1"), X)["n1"]).max() * (1 - np.sqrt(7 / 8))
    assert not report["matches"] and "too far" in str(report)
    assert_allclose(
        [report["outputs"][0]["largest_error"], report["sites"][0]["outputs"][0]["largest_error"]], largest, 1e-3
    )
    assert clgraft.compare(norms("n1"), X, bindings=rms_binding(WRONG, differs=True))["matches"]


def test_compare_takes_any_binding():
    model = make_model([op("Relu", "x", "t"), op("my::Twice", "t", "y")], {"x": [3, 8]}, "y")
    report = clgraft.compare(model, X, replace={"Relu": "x0", "Twice": "2 * x0"})
    assert not report["matches"]
    assert [site["before_ms"] is None for site in report["sites"]] == [False, True]
    assert_allclose(report["outputs"][0]["largest_error"], -2 * X["x"].min())
    assert clgraft.compare(model, X, replace={"Relu": "max(x0, 0)", "Twice": "2 * x0"})["matches"]


@pytest.mark.parametrize(
    ("body", "sizes", "words"),
    [
        ("if (i < rows * n) y[i] = i / n < 6 || i % n < 4 ? -x[i] : 0;", {"M": 5, "N": 7}, "[6, 4]"),
        ("if (i < rows * n) y[i] = -x[i / n * rows + i % n];", {"M": 1, "N": 2}, "[1, 0]"),
        ("y[i] = i < rows * n ? -x[i] : 0;", {"M": 1, "N": 1}, "past the end"),
    ],
)
def test_compare_finds_the_smallest_shape_that_fails(body, sizes, words):
    code = (
        f"kernel void k(global const float* x, global float* y, int rows, int n) {{ int i = get_global_id(0); {body} }}"
    )
    kernel = clgraft.Kernel(code, gws="round_up(count(x), 4)", lws=4, scalars={"rows": "dim(x, 0)", "n": "dim(x, 1)"})
    report = clgraft.compare(
        make_model([op("Neg", "x", "y")], {"x": ["N", "M"]}, "y"), {"x": random(4, 4)}, replace={"Neg": kernel}
    )
    assert report["sites"][0]["outputs"][0]["matches"] and not report["matches"]
    assert report["smallest_failure"]["dimensions"] == sizes
    assert words in report["smallest_failure"]["message"]


def test_bench_totals_by_operator_and_by_group():
    report = clgraft.bench(clgraft.Model(clgraft.load_onnx(norms(), rewrites=False)), X)
    (group,) = (item for item in report["groups"] if item["count"] == 3)
    assert group["operators"] == ["Mul", "ReduceMean", "Add", "Sqrt", "Div", "Mul"]
    assert group["between"] == ends("x,w1", "n1")
    (products,) = (item for item in report["operators"] if item["operator"] == "MatMul")
    assert products["count"] == 2
    assert_allclose(products["gflop_per_s"] * products["median_ms"] * 1e6, 2 * 3 * (8 * 5 + 5 * 7))
    assert_allclose(sum(item["median_ms"] for item in report["operators"]), report["device_ms"])
    assert {item["tensor"]: item["shapes"] for item in report["nodes"]}["h1"] == "f32[3, 8], f32[8, 5] -> f32[3, 5]"
    assert report["reach"]["gb_per_s"] > 0 and report["reach"]["gflop_per_s"] > 0


def test_bench_shows_your_kernel_however_quick():
    nodes = [op("Softmax", f"t{i}", f"t{i + 1}") for i in range(25)] + [op("Neg", "x", "mine")]
    model = make_model(nodes, {"t0": [256, 1024], "x": [3, 8]}, "t25,mine")
    report = clgraft.bench(
        clgraft.Model(clgraft.load_onnx(model, replace={"Neg": "-x0"})), {"t0": random(256, 1024), **X}
    )
    (mine,) = (item for item in report["nodes"] if item["is_own"])
    assert_allclose(mine["gb_per_s"] * mine["median_ms"] * 1e6, 2 * X["x"].nbytes)
    assert "(elementwise f32[3, 8] -> f32[3, 8])  [yours]" in str(report)


def test_an_extracted_group_runs_alone_and_its_binding_fits_the_whole(tmp_path):
    (tmp_path / "m.onnx").write_bytes(norms())
    np.save(tmp_path / "x.npy", X["x"])
    extract = 'extract m.onnx --input x.npy --from h1 --from w2 --to n2 --output-dir "it\'s here" --json'
    report = json.loads(run_command(tmp_path, extract).splitlines()[0])
    folder = tmp_path / "it's here"
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    x, w, y = (np.load(folder / f"{name}.npy") for name in ("x0", "x1", "y0"))
    assert_allclose(y, reference(norms("n2"), X)["n2"], 1e-4, 1e-5)
    assert_allclose(reference(str(folder / "model.onnx"), {"h1": x[:2], "w2": w})["n2"], y[:2], 1e-4, 1e-5)

    command = report["command"].removeprefix("clgraft ")
    assert 'the tensor "n2" differs' in run_command(tmp_path, command, 1)
    run_command(tmp_path, extract)
    body = """float s = 0;
        for (int j = 0; j < size1; ++j) s += pown(x0[i / size1 * size1 + j], 2);
        y0[i] = x0[i] * x1[i % size1] * rsqrt(s / size1 + 1e-6f);"""
    written = (folder / "kernel.cl").read_text().replace("y0[i] = 0;", body)
    (folder / "kernel.cl").write_text(written)
    run_command(tmp_path, command)
    assert "(sites: 3)" in run_command(
        tmp_path, f"run m.onnx --input x.npy --bindings {shlex.quote(str(folder))}/bindings.json"
    )
    assert "kernel.cl is there already" in run_command(tmp_path, extract, 2)
    assert (folder / "kernel.cl").read_text() == written


def test_names_stay_text_in_what_extract_writes(tmp_path):
    name = 'a"\n#error */ $(x) \\'
    (tmp_path / "m.onnx").write_bytes(
        make_model([op("Relu", "x", name), op("Transpose", name, "y", perm=[1, 0])], {"x": [3, 8]}, "y")
    )
    report = clgraft.extract(tmp_path / "m.onnx", X, {"inputs": name, "outputs": "y"}, tmp_path / "out")
    assert report["operators"] == ["Transpose"]
    assert 'the tensor "y" differs' in run_command(tmp_path, report["command"].removeprefix("clgraft "), 1)
    with pytest.raises(clgraft.Error, match="not closed"):
        clgraft.extract(tmp_path / "m.onnx", X, {"inputs": [], "outputs": "y"}, tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_generated_inputs_keep_to_the_range_of_the_given_ones():
    model = make_model([op("Log", "x", "t"), op("ReduceSum", "t,axes", "y")], {"x": ["N", 64]}, "y", {"axes": [1]})
    code = "kernel void k(global const float* x, global float* y) { float s = 0;"
    code += "for (int i = 0; i < 64; ++i) s += log(x[i]);"
    binding = {"between": ends("x", "y"), "implementation": clgraft.Kernel(code + "y[get_global_id(0)] = s; }")}
    assert clgraft.compare(model, {"x": abs(random(1, 64))}, bindings=binding)["smallest_failure"]["dimensions"] == {
        "N": 2
    }


def test_what_extract_expects_is_not_what_a_binding_gives(tmp_path):
    (tmp_path / "m.onnx").write_bytes(make_model([op("Relu", "x", "y")], {"x": [3, 8]}, "y"))
    clgraft.extract(tmp_path / "m.onnx", X, ends("x", "y"), tmp_path, replace={"Relu": "x0"})
    assert_allclose(np.load(tmp_path / "y0.npy"), np.maximum(X["x"], 0))
