"""The manual's examples run, its links lead somewhere, and its generated pages are current.

The pages that need PyTorch, ONNX Runtime's libraries or a downloaded model are followed beside the tests of those.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import reference
from helpers import COMMAND, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
SUFFIXES = {"c": "cl", "cpp": "cpp", "xml": "xml"}


def check_printed(printed, shown):
    """Each line that is shown is printed. "..." stands for any text, and a measured number for any other."""
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        pattern = re.sub(r"\d+\\\.\d+(e\\-\d+)?", r"[-+.e\\d]+", pattern)
        assert re.search(pattern, " ".join(printed.split())), f"{line}\nis not in\n{printed}"


def run_console(block):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == (1 if "finding:" in shown else 2 if "needs:" in shown else 0), command + done.stdout
        check_printed(done.stdout, shown)


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """An empty folder with the samples, where the command and the library are found as if they were installed."""
    monkeypatch.chdir(tmp_path)
    Path("samples").symlink_to(ROOT / "samples")
    libraries = COMMAND.parents[1] / "lib"
    Path("clgraft.pc").write_text(
        f"Name: clgraft\nDescription: The build\nVersion: 0\nCflags: -I{ROOT}/api/include\n"
        f"Libs: -L{libraries} -lclgraft -Wl,-rpath,{libraries}\n"
    )
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tmp_path))
    monkeypatch.setenv("PATH", f"{COMMAND.parent}:{Path(sys.executable).parent}", prepend=os.pathsep)
    monkeypatch.setenv("CLGRAFT_TUNING", str(tmp_path / "tuning.jsonl"))


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/cli.md", "docs/grafts.md", "docs/streams.md"]
    + [f"docs/guides/{name}.md" for name in ("kernel", "speed", "embed", "porting")],
)
def test_the_examples_print_what_the_page_shows(page, workplace, capsys):
    """Source is saved under the last such file name before it. A block of text is what the Python before it prints."""
    text = (ROOT / page).read_text(encoding="utf-8")
    names = {}
    blocks = list(BLOCK.finditer(text))
    assert {"console", "python"} & {block[1] for block in blocks}
    for block in blocks:
        kind, body = block.groups()
        if kind in SUFFIXES:
            Path(re.findall(rf"`(\w+\.{SUFFIXES[kind]})`", text[: block.start()])[-1]).write_text(body)
        elif kind == "console":
            run_console(body)
        elif kind == "python":
            exec(body, names)
        elif kind == "text":
            check_printed(capsys.readouterr().out, body)


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
def test_the_sample_model_is_its_text():
    assert onnx.load(ROOT / "samples/graft/model.onnx") == onnx.load(ROOT / "samples/graft/model.onnxtxt")


@pytest.mark.parametrize("page", reference.PAGES)
def test_a_generated_page_is_current(page):
    assert (ROOT / "docs" / page).read_text(encoding="utf-8") == reference.PAGES[page](), "run scripts/reference"


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page))):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert not set(PAGES[1:]) - {target for target, _ in links(PAGES[0])}


def test_the_pages_that_the_code_names_exist():
    folders = "api benchmarks cl_kernels cmake engine formats interfaces primitives samples scripts tests".split()
    search = ["grep", "-rIohE", r"docs/[a-z/-]+\.md", *folders]
    named = subprocess.run(search, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    assert not {page for page in named if not (ROOT / page).exists()}


def test_the_guides_stay_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in (ROOT / "docs/guides").iterdir()) < 9000
