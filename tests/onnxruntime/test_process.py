"""What shows only from outside a process: its exit, the disk cache, the library's symbols and the manual's examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from models import BUILD, LIBRARY, chain, check_close, gelu, gelu_node, model, random, tensor, unary

HERE = Path(__file__).parent
MANUAL = (HERE / "../../docs/onnxruntime.md").read_text()


def run(*command, folder=HERE, **environment):
    words = [str(word) for word in command]
    return subprocess.run(words, cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=300)


def run_python(script, **more):
    result = run(sys.executable, "-c", script, **more)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def examples(language):
    found = re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)
    assert found
    return found


def test_exit_is_clean_and_programs_reach_the_disk_cache(tmp_path):
    def cache_after(rows, ending):
        script = f"""
import ctypes, gc
from models import *
for _ in range(2):
    running = None
    gc.collect()
    running = session(chain(unary("x[i] * 3"), ["N", 7]))
    for rows in {rows}:
        check_close(running.run(None, dict(x=random(rows, 7)))[0], -gelu(gelu(-random(rows, 7)) * 3))
{ending}
"""
        run_python(script, CLGRAFT_CACHE_DIR=str(tmp_path))
        return {path: path.stat().st_ino for path in tmp_path.rglob("*") if path.is_file()}

    # The session is never destroyed here.
    first = cache_after([5], "ctypes.CDLL(None).exit(0)")
    assert len(first) >= 2
    # A compilation would add an entry or replace one.
    assert cache_after([5, 1, 64, 1000], "") == first
    assert cache_after([3], "del running; gc.collect()") == first


@pytest.mark.parametrize("mode", ["default", "own_domain", "allowed"])
def test_registering_in_process_with_a_static_session(mode, tmp_path):
    x = random(11)

    def run_model(serialized):
        (tmp_path / "model.onnx").write_bytes(serialized)
        return run(BUILD / "bin" / "clgraft_ort_in_process", tmp_path / "model.onnx", mode, *x)

    def check_result(result, expected):
        assert (result.returncode, result.stderr) == (0, "")
        check_close([float(line) for line in result.stdout.split()], expected)

    gelus = model([gelu_node("x", "a"), gelu_node("a", "y")], [tensor("x", ["N"])], [tensor("y")])
    check_result(run_model(gelus), gelu(gelu(x)))
    result = run_model(chain(unary("x[i] * 3"), ["N"]))
    if mode == "allowed":
        check_result(result, -gelu(gelu(-x) * 3))
    else:
        assert result.returncode == 1
        assert "allow_embedded_kernels in clgraft::ort::options" in result.stderr


def test_the_library_exports_two_symbols_and_links_to_no_runtime():
    assert run("nm", "-D", "--defined-only", "-j", LIBRARY).stdout.split() == [
        "RegisterCustomOps",
        "clgraft_ort_add_operators",
    ]
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", LIBRARY).stdout)
    assert "libclgraft.so.0" in needed
    assert not [name for name in needed if "onnxruntime" in name or "cuda" in name]


def test_the_manuals_python_runs(tmp_path):
    (tmp_path / "build").symlink_to(BUILD)
    printed = run_python("".join(examples("python")), folder=tmp_path)
    assert printed == examples("text")[0]


def test_the_manuals_cpp_is_part_of_a_tested_program():
    program = [line.strip() for line in (HERE / "in_process.cpp").read_text().splitlines()]
    for line in "".join(examples("cpp")).splitlines():
        assert line.split("  //")[0].strip() in program
