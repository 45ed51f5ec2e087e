"""What the wheel of scripts/wheel has beyond any installed package. It is run as test_installed.py is."""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import clgraft
import clgraft.onnxruntime

X = np.float32([-1, 0, 1])
GELU = [-0.1586553, 0, 0.8413447]


def model_of(operator):
    head = '<ir_version: 9, opset_import: ["": 20, "custom.ops": 1]>'
    return onnx.parser.parse_model(f"{head} g (float[3] x) => (float[3] y) {{ y = {operator}(x) }}").SerializeToString()


def test_the_custom_operators_run():
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(clgraft.onnxruntime.get_custom_ops_path())
    session = onnxruntime.InferenceSession(model_of("custom.ops.CustomGelu"), options)
    np.testing.assert_allclose(session.run(None, {"x": X})[0], GELU, atol=1.5e-6)


def test_the_provider_runs():
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = clgraft.onnxruntime.session(model_of("Gelu"), options, keep_small_groups=True)
    np.testing.assert_allclose(session.run(None, {"x": X})[0], GELU, atol=1.5e-6)


def test_it_loads_only_its_own_libraries_and_the_languages_runtimes():
    package = Path(clgraft.__file__).parent
    runtimes = ("libc.so", "libm.so", "libstdc++.so", "libgcc_s.so")
    libraries = ["libclgraft.so.0", "libclgraft_ort.so", "libclgraft_ep.so", "clgraft-precompile"]
    for file in [package / "bin/clgraft", *(package / "lib" / name for name in libraries)]:
        lines = subprocess.check_output(["ldd", "-r", file], text=True).splitlines()
        assert not [line for line in lines if "undefined symbol" in line]
        paths = [line.split()[2] for line in lines if "=>" in line and not line.strip().startswith(runtimes)]
        assert paths and all(path.startswith(str(package)) for path in paths), lines


def test_no_symbol_can_meet_another_protobuf_or_pugixml():
    # The dynamic linker logs each symbol as it binds it.
    code = "import ctypes, clgraft.onnxruntime as c; ctypes.CDLL(c.get_library_path()); ctypes.CDLL(c.get_custom_ops_path())"  # noqa: E501
    done = subprocess.run(
        [sys.executable, "-c", code], env={"LD_DEBUG": "bindings"}, capture_output=True, text=True, check=True
    )
    for namespace in ("6google8protobuf", "4pugi"):
        bound = [line for line in done.stderr.splitlines() if namespace in line]
        assert bound
        assert not [line for line in bound if not line.endswith(".clgraft'")]


def test_each_bundled_library_has_its_licence():
    files = importlib.metadata.files("clgraft")
    bundled = {file.name.split("-")[0] for file in files if file.parts[0] == "clgraft.libs"}
    notices = [file.name for file in files if "licenses" in file.parts]
    assert bundled
    assert not [name for name in bundled if not any(name.lower() in notice for notice in notices)]
