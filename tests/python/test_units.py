"""A folder compiles as one unit, but its files stay free to name their private things."""

import subprocess

from helpers import ROOT

PROJECT = f"""cmake_minimum_required(VERSION 3.22)
project(program CXX)
set(CLGRAFT_UNITY_BUILD ON)
include("{ROOT}/cmake/unite.cmake")
add_executable(program a.cpp b.cpp)
clgraft_unite(program)
"""


def test_two_files_may_share_a_private_name(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "a.cpp").write_text('#include "a.hpp"\nstatic int own() { return ONES; }\nint a() { return own(); }\n')
    (tmp_path / "b.cpp").write_text("static int own() { return 20; }\nint a();\nint main() { return a() + own(); }\n")
    assert run("cmake", "-S", ".", "-B", "build", "-G", "Ninja").returncode == 0
    for ones in (1, 2):
        (tmp_path / "a.hpp").write_text(f"#define ONES {ones}\n")
        assert run("ninja", "-C", "build").returncode == 0
        assert run("build/program").returncode == 20 + ones

    (tmp_path / "a.hpp").write_text("#define ONES unknown\n")
    failed = run("ninja", "-C", "build")
    assert failed.returncode != 0 and "unknown" in failed.stdout and "redefinition" not in failed.stdout
