import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import clgraft
import export


def check_against(session, model, inputs):
    ours = list(model(inputs).values())
    for actual, expected in zip(ours, session.run(None, inputs), strict=True):
        assert actual.shape == expected.shape
        assert np.abs(actual - expected).max() <= 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("name", export.NAMES)
def test_it_agrees_with_onnx_runtime(model_file, name):
    session, model = onnxruntime.InferenceSession(model_file(name)), clgraft.Model(model_file(name))
    for batch, length in ((1, 128), (3, 37)):
        check_against(session, model, export.inputs(name, batch, length))


@pytest.mark.parametrize("name", ["minilm", "mobilenetv2"])
def test_the_kernels_for_a_gpu_agree_too(model_file, name):
    model = clgraft.Model(model_file(name), kernel_style="gpu")
    check_against(onnxruntime.InferenceSession(model_file(name)), model, export.inputs(name, 2, 11))


@pytest.mark.parametrize("name", ["minilm", "resnet50"])
def test_a_checked_run_finds_nothing(model_file, name):
    report = clgraft.Model(model_file(name)).check(export.inputs(name, 1, 11))
    assert report.findings == []
    assert report.notices == []


# PoCL keeps each kernel that it has compiled, for a local size too, as a shared library in its cache folder.
SWEEP = """
import json, pathlib, sys, numpy as np, clgraft, export
model = clgraft.Model(sys.argv[1])
rows = []
for length in range(1, 129):
    model(export.inputs("minilm", 1, length))
    resident = int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6
    rows.append([model.engine.cache_stats().compiles, len(list(pathlib.Path("pocl").rglob("*.so"))), resident])
print(json.dumps(rows))
"""


def test_lengths_share_kernels_and_weights(model_file, tmp_path):
    path = model_file("minilm")
    environment = {**os.environ, "CLGRAFT_CACHE_DIR": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    environment["PYTHONPATH"] += os.pathsep + str(Path(__file__).parent)
    printed = subprocess.check_output([sys.executable, "-c", SWEEP, path], env=environment, cwd=tmp_path)
    ours, drivers, resident = np.array(json.loads(printed)).T
    compiled_at = np.flatnonzero(np.diff(ours + drivers, prepend=0)) + 1
    print(f"compiled at lengths {compiled_at}; resident MB {resident[[0, 7, 15, 63, 127]]}")
    assert 1 <= len(compiled_at) <= 5
    # The packed weights take 42 MB, and eight plans are kept.
    assert resident.max() - resident[7] < 30


def test_the_guide_to_models(model_file, tmp_path, monkeypatch):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model.onnx").symlink_to(model_file("minilm"))
    page = (Path(__file__).parents[2] / "docs/guides/models.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    files = {kind: text for kind, text in blocks if kind != "sh"}
    assert files["c"].count("\n") == 10
    (tmp_path / "mine.json").write_text(files["json"])
    script = "".join(text for kind, text in blocks if kind == "sh" and not text.startswith("hf download"))
    folders = [Path(clgraft.__file__).with_name("bin"), Path(sys.executable).parent, os.environ["PATH"]]
    environment = {**os.environ, "PATH": os.pathsep.join(map(str, folders))}

    def follow(kernel):
        (tmp_path / "softmax.cl").write_text(kernel)
        return subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment).returncode

    assert follow(files["c"]) == 0
    assert "self/Softmax" in (tmp_path / "trace.json").read_text()
    assert follow(files["c"].replace("1 / sum", "0.99f / sum")) == 1

    monkeypatch.chdir(tmp_path)
    names = {}
    exec(files["python"], names)
    [tapped] = Path("seen").glob("*Softmax*")
    np.testing.assert_array_equal(np.load(tapped), names["seen"][names["name"]])
    np.testing.assert_allclose(np.load(tapped).sum(-1), 1, rtol=1e-5)


def test_the_guide_to_grafts(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers", reason="it needs PyTorch: scripts/test-python --all")
    try:
        export.download(lambda: transformers.AutoConfig.from_pretrained("google-t5/t5-small"))
    except export.UnavailableError as cause:
        pytest.skip(f"t5-small cannot be downloaded: {cause}")
    page = (Path(__file__).parents[2] / "docs/guides/graft.md").read_text(encoding="utf-8")
    *steps, (_, mistake) = blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    assert sum(text.count("\n") for kind, text in blocks if kind == "python") <= 15
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, text in steps:
        if kind == "python":
            exec(text, names)
        else:
            assert "global const float* x1, global float* y0" in Path("norm/kernel.cl").read_text()
            Path("norm.cl").write_text(text)
    report = names["comparison"]
    assert report["matches"] and len(report["sites"]) == 13 and len(report["shapes_tried"]) >= 10
    assert all(item["before_ms"] > 0 and item["after_ms"] > 0 for item in [report, *report["sites"]])
    assert report["outputs"][0]["largest_error"] < 1e-5
    with pytest.raises(clgraft.Error, match="at site 1 of 13") as raised:
        exec(mistake, names)
    assert raised.value.node == names["norm"]["outputs"][0]
