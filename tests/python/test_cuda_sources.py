"""Lone CUDA kernels: planned for an architecture, and run on the host by the recording driver of tests/cuda."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clgraft
from helpers import random, run_command

DRIVER = Path(clgraft.__file__).parents[2] / "recording"
ON_DRIVER = {**os.environ, "LD_LIBRARY_PATH": str(DRIVER), "CLGRAFT_NVRTC": str(DRIVER / "libcuda.so.1")}
SOURCE = """
struct inner { signed char a; short b; };
struct settings { double d; unsigned char c; inner pair; float4 v; };
template <typename Real>
__global__ void axpy(Real a, const Real* __restrict__ x, Real* y) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}
extern "C" __global__ void __launch_bounds__(64) unpack(settings s, unsigned long long seed, bool on, double* y) {
    const double all[] = {s.d, (double)s.c, (double)s.pair.a, (double)s.pair.b, s.v.w, (double)(seed >> 60), 1.0 * on};
    y[threadIdx.x] = all[threadIdx.x];
}
__global__ void reverse(const float* x, float* y) {
    extern __shared__ float clgraft_shared[];
    __shared__ float fixed[1000];
    fixed[threadIdx.x] = clgraft_shared[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = clgraft_shared[blockDim.x - 1 - threadIdx.x] + fixed[0];
}
"""
RUNNABLE = SOURCE[: SOURCE.index("__global__ void reverse")]
UNPACK = (
    "--entry unpack --arg s=0.1,200,-3,-300,1,2,3,4 --arg seed=18446744073709551615 --arg on=true "
    "--shape y=7 --gws 7 --lws 7"
)

pytestmark = pytest.mark.skipif(
    "CUDA_HOME" not in os.environ or not DRIVER.exists(), reason="it needs NVRTC, and a whole build"
)


def test_plan_compiles_and_checks_with_no_driver(tmp_path):
    (tmp_path / "k.cu").write_text(SOURCE)
    plan = "plan k.cu --device sm_90 "
    assert "on sm_90" in run_command(tmp_path, plan + UNPACK)
    reverse = "--entry reverse --shape x=64 --gws 64 --lws 64 --bytes clgraft_shared="
    run_command(tmp_path, plan + reverse + "200000")
    for flags, words in {
        "": "axpy, unpack, reverse",
        UNPACK.replace("200", "256"): "u8 cannot hold the value 256",
        UNPACK.replace("--gws 7 --lws 7", "--gws 128 --lws 128"): "this kernel can have 64",
        UNPACK + " --global-offset 1": "CUDA has no global offset",
        reverse + "230000": "(4000 declared in the kernel)",
        "--entry reverse --shape x=64": "--bytes clgraft_shared=SIZE",
    }.items():
        assert words in run_command(tmp_path, plan + flags, 2)
    assert "local memory" in run_command(tmp_path, f"plan k.cu --device sm_86 {reverse}200000", 2)
    assert "sm_90" in run_command(tmp_path, "plan k.cu --device sm_91", 3)
    assert "only serves to compile and plan" in run_command(tmp_path, f"run k.cu --device sm_90 {UNPACK}", 3)
    (tmp_path / "k.cu").write_text(SOURCE.replace("a * x[i]", "a * z[i]"))
    assert "k.cu:7" in run_command(tmp_path, plan + "--entry axpy", 2)


def test_built_ins_are_planned_too():
    graph = clgraft.Topology()
    graph.add("gemm", "y", [graph.input("x", ["N", 3]), graph.add("gelu", "w", graph.data("raw", random(3, 5)))])
    model = clgraft.Model(graph, clgraft.Engine("sm_80"))
    assert "LaunchKernel 0: y" in str(model.plan(x=random(2, 3)))
    with pytest.raises(clgraft.Error, match="only serves"):
        model(x=random(2, 3))


def test_the_command_runs_a_lone_file(tmp_path):
    (tmp_path / "k.cu").write_text(RUNNABLE)
    run_command(tmp_path, f"run k.cu {UNPACK} --output-dir . --check --save-topology t.json", env=ON_DRIVER)
    assert_array_equal(np.load(tmp_path / "y.npy"), [0.1, 200, -3, -300, 4, 15, 1])
    run_command(tmp_path, "run t.json --device cuda --expect y.npy", env=ON_DRIVER)


def test_python_runs_source():
    script = f"""
import clgraft, ml_dtypes, numpy as np
axpy = clgraft.Kernel({RUNNABLE!r}, "axpy")
assert axpy.engine.device.backend == "cuda"
for dtype in (np.float64, np.uint16, np.float16, ml_dtypes.bfloat16):
    x, y = np.arange(15).reshape(3, 5).astype(dtype), np.ones((3, 5), dtype)
    assert axpy.update(2, x, y) is y and y.ravel().tolist() == list(range(1, 30, 2)), y
"""
    subprocess.run([sys.executable, "-c", script], env=ON_DRIVER, check=True)
