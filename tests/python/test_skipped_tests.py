"""scripts/skipped-tests, on what CTest and pytest really write."""

import subprocess
import sys

import pytest

from helpers import ROOT


def judge(report):
    return subprocess.run([ROOT / "scripts/skipped-tests", report], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "code", "listed"),
    [
        ("true", 0, ": 0"),
        ("echo SKIPPED one: it needs a GPU; exit 77", 0, "one: it needs a GPU"),
        ("echo SKIPPED one: it needs a GPU; echo SKIPPED two: no tool; exit 77", 1, "two: no tool"),
        ("echo SKIPPED one: no tool", 1, "one: no tool"),
        ("exit 77", 1, "suite"),
    ],
)
def test_ctest(command, code, listed, tmp_path):
    (tmp_path / "suite.sh").write_text(command)
    (tmp_path / "CTestTestfile.cmake").write_text(
        "add_test(suite sh suite.sh)\nset_tests_properties(suite PROPERTIES SKIP_RETURN_CODE 77)\n"
    )
    subprocess.run(["ctest", "--test-dir", tmp_path, "--output-junit", tmp_path / "report.xml"], check=True)
    result = judge(tmp_path / "report.xml")
    assert result.returncode == code and listed in result.stdout


@pytest.mark.parametrize(
    ("text", "code", "listed"),
    [
        ("def test(): pytest.skip('vit cannot be downloaded')", 0, "vit cannot be downloaded"),
        ("def test(): pytest.skip('no tool')", 1, "no tool"),
        ("pytest.importorskip('absent_module')", 1, "absent_module"),
    ],
)
def test_pytest(text, code, listed, tmp_path):
    (tmp_path / "test_one.py").write_text(f"import pytest\n{text}\n")
    subprocess.run([sys.executable, "-m", "pytest", "--junit-xml=report.xml"], cwd=tmp_path)
    result = judge(tmp_path / "report.xml")
    assert result.returncode == code and listed in result.stdout
