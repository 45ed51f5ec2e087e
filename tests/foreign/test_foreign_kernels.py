"""Other projects' kernels run unchanged, and give what PyOpenCL does. reference_launches.py says how they are drawn."""

import os
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import clgraft

EACH = 10


def run_unchanged(launch, engine):
    def named(*kinds):
        # PyOpenCL has the names as PoCL changed them.
        return {name.removeprefix("_cl_"): value for name, kind, value in launch["arguments"] if kind in kinds}

    kernel = clgraft.Kernel(
        launch["path"],
        launch["name"],
        gws=launch["group"],
        lws=launch["group"],
        in_place=list(named("written")),
        buffer_bytes=dict.fromkeys(named("local"), launch["local_bytes"]),
        scalars=dict.fromkeys(named("sampler"), "CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR"),
        engine=engine,
    )
    results = kernel(
        **named("read", "written"), **{name: value.squeeze()[()] for name, value in named("value").items()}
    )
    return results if isinstance(results, tuple) else [results]


@pytest.mark.parametrize("project", ["darktable", "ufo-filters-data", "silx", "gputools"])
def test_a_projects_kernels(project, tmp_path):
    folder, script = Path(os.environ["CLGRAFT_FOREIGN"]), Path(__file__).with_name("reference_launches.py")
    command = [sys.executable, script, folder / "sources" / project, str(EACH), tmp_path / "launches"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(folder / "peer")}, check=True)
    launches = pickle.loads((tmp_path / "launches").read_bytes())
    assert len(launches) == EACH
    engine = clgraft.Engine("Portable", disk_cache=False)
    for launch in launches:
        title = f"{launch['path'].name}: {launch['name']}"
        with warnings.catch_warnings():
            warnings.simplefilter("error", clgraft.Notice)
            results = run_unchanged(launch, engine)
        for found, expected in zip(results, launch["results"], strict=True):
            assert_array_equal(found, expected, title, strict=True)
