"""The library as a file, and in processes of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import clgraft.onnxruntime
from sessions import model, random

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["CLGRAFT_BUILD_DIR"])


def run(*command: object, **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | environment)


def test_it_is_not_linked_to_the_runtime_and_exports_two_functions() -> None:
    library = clgraft.onnxruntime.get_library_path()
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", library).stdout)
    assert "libclgraft.so.0" in needed and not [name for name in needed if "onnxruntime" in name]
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout.split()
    assert exported == ["CreateEpFactories", "ReleaseEpFactory"]


def test_an_older_runtime_gets_a_clear_error() -> None:
    code = "import sys, onnxruntime; onnxruntime.register_execution_provider_library('a', sys.argv[1])"
    done = run(
        sys.executable, "-c", code, clgraft.onnxruntime.get_library_path(), PYTHONPATH=os.environ["CLGRAFT_OLD_RUNTIME"]
    )
    assert done.returncode == 1
    assert "needs ONNX Runtime 1.24 or later, and this is 1.23" in done.stderr


def test_without_a_driver_no_device_is_listed(tmp_path: Path) -> None:
    code = """import onnxruntime as o, clgraft.onnxruntime as c
o.register_execution_provider_library("a", c.get_library_path())
print([item.ep_name for item in o.get_ep_devices()])"""
    done = run(sys.executable, "-c", code, OCL_ICD_VENDORS=str(tmp_path))
    assert (done.returncode, done.stdout) == (0, "['CPUExecutionProvider']\n")
    assert "no OpenCL driver was found" in done.stderr


def test_the_examples_of_the_manual(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    page = (ROOT / "docs/guides/onnx-runtime.md").read_text() + (ROOT / "docs/execution-provider.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("leaky.json").write_text(re.findall(r"```json\n(.*?)```", page, re.DOTALL)[0])
    done = run(sys.executable, "-c", "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    assert done.returncode == 0, done.stderr
    assert done.stdout == "".join(re.findall(r"```text\n(\[.*?)```", page, re.DOTALL))


def test_the_sample(tmp_path: Path) -> None:
    onnx.save(model("(float[N, 3] x) => (float[N, 2] y) { y = MatMul(x, w) }", w=random(3, 2)), tmp_path / "m.onnx")
    done = run(BUILD / "bin/clgraft_sample_provider", clgraft.onnxruntime.get_library_path(), tmp_path / "m.onnx")
    assert done.returncode == 0, done.stderr
    *_, result = done.stdout.splitlines()
    assert result == "y starts with " + " ".join(f"{value:.4f}" for value in random(3, 2).sum(0))
