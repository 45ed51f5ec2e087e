"""Where memory or disk space runs out, the message says what needed how much."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import clgraft
from helpers import SCALE

COMMAND = Path(clgraft.__file__).with_name("bin") / "clgraft"
LIMIT = 3 << 30


def run(folder, *command, limit=(resource.RLIMIT_AS, LIMIT), **environment):
    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(limit[0], (limit[1], limit[1]))

    # Each thread takes address space.
    few_threads = dict.fromkeys(("POCL_MAX_PTHREAD_COUNT", "MALLOC_ARENA_MAX", "OPENBLAS_NUM_THREADS"), "2")
    return subprocess.run(
        command,
        cwd=folder,
        preexec_fn=cap,
        env=os.environ | few_threads | {"CLGRAFT_DEVICE": "cpu"} | environment,
        capture_output=True,
        text=True,
    )


def check(result, code, *words):
    assert result.returncode == code and all(word in result.stderr for word in words), result.stderr[:1000]


def parse(graph):
    return onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 20]> ' + graph)


def save_folded(path):
    """Its constants are five tensors of 800 MB, which the device would compute first."""
    sums = " ".join(f"c{i + 1} = CumSum(c{i}, axis)" for i in range(5))
    onnx.save(
        parse(f"""g (float[1] x) => (float[N] y) {{
            size = Constant<value_ints = [200000000]>() axis = Constant<value_int = 0>() c0 = ConstantOfShape(size)
            {sums} y = Sum(x, c1, c2, c3, c4, c5) }}"""),
        path,
    )


def test_constants_that_cannot_fit_are_not_computed(tmp_path):
    save_folded(tmp_path / "m.onnx")
    words = ("out of memory", "the network, whose largest tensor", "200000000", f"ulimit -v allows the process {LIMIT}")
    check(run(tmp_path, COMMAND, "bench", "m.onnx"), 3, *words)
    script = "import clgraft, numpy; clgraft.Model(clgraft.load_onnx('m.onnx'))(x=numpy.ones(1, 'f'))"
    check(run(tmp_path, sys.executable, "-c", script), 1, *words)


def test_the_input_that_does_not_fit_is_named(tmp_path):
    onnx.save(
        parse("g (float[2] a, float[N] b) => (float[2] y, float[1] z) { y = Neg(a) z = ReduceSum(b) }"),
        tmp_path / "m.onnx",
    )
    result = run(tmp_path, COMMAND, "bench", "m.onnx", "--dim", f"N={LIMIT // 4 - 1000}")
    check(result, 3, 'node "b"', f"needs {LIMIT - 4000} bytes")


def test_external_data_that_cannot_fit_is_not_read(tmp_path):
    model = parse("g (float[1] x) => (float[N] y) { y = Sum(x, w0, w1, w2, w3) }")
    for i in range(4):
        weights = model.graph.initializer.add(name=f"w{i}", data_type=onnx.TensorProto.FLOAT, dims=[1 << 28])
        weights.data_location = onnx.TensorProto.EXTERNAL
        weights.external_data.add(key="location", value="weights")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with (tmp_path / "weights").open("wb") as file:
        file.truncate(1 << 30)
    check(run(tmp_path, COMMAND, "plan", "m.onnx"), 3, f"its external data needs {4 << 30} bytes")


def test_an_array_that_cannot_fit_is_named(tmp_path):
    (tmp_path / "k.cl").write_text(SCALE)
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (1 << 30,))
    check(run(tmp_path, COMMAND, "run", "k.cl", "-i", "x.npy"), 3, "reading x.npy needs")


@pytest.mark.parametrize("room", [0, 100_000])
def test_no_room_for_the_compiler_is_not_laid_to_the_kernel(room, tmp_path):
    if clgraft.Engine("cpu").device.platform != "Portable Computing Language":
        pytest.skip("only PoCL is known to compile through its cache")
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    folders = {"POCL_CACHE_DIR": str(tmp_path / "pocl"), "CLGRAFT_CACHE_DIR": str(tmp_path / "own")}
    result = run(tmp_path, COMMAND, "plan", "m.onnx", limit=(resource.RLIMIT_FSIZE, room), **folders)
    check(result, 3, folders["POCL_CACHE_DIR"], "Make room there")


@pytest.mark.parametrize("prefixes", [("", ""), ("./", "../folder/")])
def test_headers_that_double_are_refused_within_a_cap_on_processor_time(prefixes, tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    for level in range(40):
        (folder / f"h{level}.h").write_text("".join(f'#include "{prefix}h{level + 1}.h"\n' for prefix in prefixes))
    (folder / "h40.h").write_text("\n")
    (folder / "k.cl").write_text('#include "h0.h"\n' + SCALE)
    result = run(folder, COMMAND, "plan", "k.cl", limit=(resource.RLIMIT_CPU, 8))
    check(result, 2, "the source is over 67108864 bytes", "h40.h is included")
