"""The commands for a new device."""

import json
import re
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest

import clgraft

COMMAND = Path(clgraft.__file__).with_name("bin") / "clgraft"


def command(*words, **settings):
    return subprocess.run([COMMAND, *words], capture_output=True, text=True, **settings)


def test_every_built_in_passes_the_test_of_the_device():
    ran = command("devices", "--test", "--json")
    report = json.loads(ran.stdout)
    assert [case for case in report["cases"] if "failure" in case] == []
    assert (ran.returncode, report["failures"]) == (0, 0)
    assert all(case["ms"] > 0 for case in report["cases"])
    built_ins = set(re.findall(r"(?m)^## (\w+)$", command("primitives").stdout)) - {"input_layout", "data", "custom_op"}
    assert built_ins <= {case["kind"] for case in report["cases"]}


def test_a_driver_that_miscompiles_fails_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CLGRAFT_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-D_cl_sqrt=_cl_fabs")
    with subprocess.Popen([COMMAND, "devices", "--test"], stdout=subprocess.PIPE, text=True) as running:
        # The later cases would take as long again.
        *before, last = takewhile(lambda line: not line.startswith("rms_norm"), running.stdout)
        running.kill()
    assert re.search(r"^layer_norm +FAILED: the result at \[\d+, \d+\] is \S+, but should be", last)
    assert re.search(r"^softmax +ok", before[-1])


def test_calibration_is_stored_and_listed_only_if_it_finishes(tmp_path):
    file = tmp_path / "tuning.jsonl"
    report = json.loads(command("tune", "--tuning", file, "--budget", "3600", "--json", check=True).stdout)
    assert report["file"] == str(file)
    assert set(report["ratios"]["gemm_block_kib"]) == {"32", "128", "256", "512"}
    (entry,) = json.loads(command("tuning", "--tuning", file, "--json").stdout)["entries"]
    assert (entry["kind"], entry["choices"]) == ("calibration", report["choices"])
    assert "calibration: " in command("tuning", "--tuning", file).stdout

    stored = file.read_bytes()
    hurried = json.loads(command("tune", "--tuning", file, "--budget", "0.01", "--json", check=True).stdout)
    assert (hurried["ended"], hurried["choices"]) == ("out_of_time", {})
    assert file.read_bytes() == stored
    assert "nothing was stored" in command("tune", "--tuning", tmp_path / "new.jsonl", "--budget", "0.01").stdout
    assert not (tmp_path / "new.jsonl").exists()


@pytest.mark.parametrize("words", [("tune", "--dim", "N=4"), ("devices", "--device", "cpu")])
def test_flags_that_would_do_nothing_are_refused(words):
    ran = command(*words)
    assert ran.returncode == 2
    assert "without a model" in ran.stderr or "requires --test" in ran.stderr
