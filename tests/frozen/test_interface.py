import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import clgraft
import interface
from interface import BUILT, HEADERS, HERE, output_of


def test_nothing_has_changed_or_gone(tmp_path):
    facts = interface.all_facts(tmp_path / "current.abi")
    assert not interface.breaks(facts, interface.frozen_facts(), tmp_path / "current.abi")
    assert not facts - interface.frozen_facts(), "run tests/frozen/interface.py to add these"
    assert not interface.abidiff(tmp_path / "current.abi")


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("int64_t profiling;", "int64_t added, profiling;", "offset clgraft_network_config.profiling"),
        ("} clgraft_network_config;", "int64_t added; } clgraft_network_config;", None),
        ("} clgraft_expr;", "int64_t added; } clgraft_expr;", "size clgraft_expr"),
        ("CLGRAFT_TYPE_F16 = 2", "CLGRAFT_TYPE_F16 = 9", "constant CLGRAFT_TYPE_F16"),
        (
            "clgraft_cache_clear(const char* dir)",
            "clgraft_cache_clear(const char* dir, int all)",
            "clgraft_cache_clear",
        ),
    ],
)
def test_a_changed_header_is_judged(old, new, broken, tmp_path):
    header = shutil.copytree(HEADERS, tmp_path / "include") / "clgraft/clgraft.h"
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))
    before = interface.c_facts(HEADERS, interface.exported_symbols(), tmp_path / "abi")
    after = interface.c_facts(tmp_path / "include", interface.exported_symbols(), tmp_path / "abi")
    report = interface.breaks(after, before, tmp_path / "abi")
    assert broken in report if broken else not report
    assert "added" not in new or "added" in interface.abidiff(tmp_path / "abi")


def test_a_dropped_symbol_is_caught(tmp_path):
    symbols = [name for name in interface.exported_symbols() if "clgraft_event_wait" not in name]
    gone = interface.frozen_facts() - interface.c_facts(HEADERS, symbols, tmp_path / "abi")
    assert any(fact.startswith("symbol clgraft_event_wait") for fact in gone)
    assert "clgraft_event_wait" in interface.abidiff(tmp_path / "abi")


def test_a_flag_is_frozen_once_the_docs_show_it():
    assert interface.command_facts({"cli.md": "Give `--no-fusion`."}) == {
        f"flag {command} --no-fusion" for command in ("run", "bench", "compare", "extract", "plan", "tune")
    }


def test_python_is_frozen_as_far_as_the_docs_show_it():
    def facts(manual):
        return interface.python_facts({"README.md": "", "checking.md": "", "python.md": manual})

    manual = "```python\nclgraft.Model(graph, fusion=False).profile()[0].stream\n```\nIt has `output_names`."
    shown = "Model(#0) Model(fusion=) Model.profile Kernel.profile ProfileEntry.stream Model.output_names"
    shown += " Session.output_names"
    assert facts(manual) - facts("") == {f"python {fact}" for fact in shown.split()}


def test_the_header_has_the_version():
    numbers = re.findall(r"#define CLGRAFT_VERSION_\w+ (\d+)", (HEADERS / "clgraft/clgraft.h").read_text())
    assert ".".join(numbers) == clgraft.__version__


def check_outputs(folder, x):
    """What net.json means."""
    scaled = np.maximum(x[:, ::-1] * 2.5 + [0.5, 0, -0.5, 1], 0)
    hidden = scaled @ np.arange(8).reshape(4, 2) / 8
    np.testing.assert_allclose(
        np.load(folder / "y.npy"), np.exp(hidden) / np.exp(hidden).sum(1, keepdims=True), rtol=1e-5
    )
    np.testing.assert_array_equal(np.load(folder / "rows.npy"), [len(x)])


def test_a_stored_topology_runs_and_reports_the_same_keys(tmp_path):
    x = np.random.default_rng(0).standard_normal((5, 4), np.float32)
    np.save(tmp_path / "x.npy", x)
    model = [HERE / "net.json", "--input", f"x={tmp_path}/x.npy", "--json"]
    report = json.loads(output_of(BUILT / "bin/clgraft", "run", *model, "--check", "--output-dir", tmp_path))
    check_outputs(tmp_path, x)
    assert {"device", "cache", "launches", "first_result_ms", "outputs", "check"} <= report.keys()
    assert {"name", "file", "data_type", "shape"} <= report["outputs"][0].keys()
    assert {"hits", "compiles"} <= report["cache"].keys() and {"findings", "notices"} <= report["check"].keys()
    report = json.loads(output_of(BUILT / "bin/clgraft", "bench", *model, "--runs", "3"))
    assert {"median_ms", "p10_ms", "p90_ms", "runs", "nodes"} <= report.keys()
    assert {"node", "median_ms"} <= report["nodes"][0].keys()


def test_a_stored_topology_of_every_primitive_opens_whole():
    stored = json.loads((HERE / "primitives.json").read_text())["nodes"]
    graph = clgraft.Topology.load(HERE / "primitives.json")
    for before, now in zip(stored, json.loads(graph.to_json())["nodes"], strict=True):
        assert before.items() <= now.items()


def test_stored_tuning_results_open_whole_and_still_belong_to_their_node(tmp_path):
    def entries(file):
        report = json.loads(output_of(BUILT / "bin/clgraft", "tuning", "--tuning", file, "--json"))
        assert report["unreadable"] == 0
        return [(entry["kind"], entry["key"], entry["choices"]) for entry in report["entries"]]

    if clgraft.Engine().device.type != "cpu":
        pytest.skip("the stored key is a CPU's")
    subprocess.run([BUILT / "bin/clgraft", "tune", HERE / "tuned.json", "--tuning", tmp_path / "fresh"], check=True)
    assert entries(HERE / "tuning.jsonl") == entries(tmp_path / "fresh") != []
