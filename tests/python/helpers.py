import re
import shlex
import subprocess
from pathlib import Path

import numpy as np

import clgraft

ROOT = Path(__file__).parents[2]
COMMAND = Path(clgraft.__file__).with_name("bin") / "clgraft"
SCALE = """kernel void scale(global const float* x, global float* y, float factor) {
    y[get_global_id(0)] = factor * x[get_global_id(0)];
}"""
# It never ends before the host, which needs the GIL for that, has changed x[0].
HANDSHAKE = """kernel void handshake(global const int* x, global int* y) {
    volatile global int* shared = (volatile global int*)x;
    shared[1] = 1;
    while (shared[0] == 0) {}
    y[0] = shared[0];
}"""


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def kernel_graph(source, entry_point, shape, *scalars, dtype="f32", **keys):
    graph = clgraft.Topology()
    graph.input("x", shape, dtype)
    node = {"kernel_arguments": [{"input": 0}, {"output": 0}, *scalars], "output_layouts": [{"like": 0}], **keys}
    graph.add("custom_gpu_primitive", "y", "x", kernels_code=[source], kernel_entry_point=entry_point, **node)
    return graph


def run_command(folder, words, code=0, **options):
    """Returns all that it printed."""
    done = subprocess.run([COMMAND, *shlex.split(words)], cwd=folder, capture_output=True, text=True, **options)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
