"""Makes the tests' models and sessions. No session here can pass on ONNX Runtime's CPU provider unnoticed."""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

import clgraft.onnxruntime

Arrays = Mapping[str, np.ndarray]
RELEASE = tuple(int(part) for part in ort.__version__.split(".")[:3])
# Earlier releases keep an If, Loop or Scan to themselves if its bodies read outer values.
HANDS_OVER_BODIES = RELEASE >= (1, 27)
NAME = clgraft.onnxruntime.get_ep_name()


def random(*shape: int, seed: int = 1) -> np.ndarray:
    return np.asarray(np.random.default_rng((seed, *shape)).uniform(-2, 2, shape), np.float32)


def model(text: str, functions: str = "", **weights: np.ndarray) -> onnx.ModelProto:
    """From ONNX's textual form. A node is named after its first output."""
    opsets = '["": 20, "com.microsoft": 1, "custom.ops": 1, "my.ops": 1]'
    made = onnx.parser.parse_model(f"<ir_version: 9, opset_import: {opsets}> g {text} {functions}")
    made.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    return made


def options(**entries: object) -> Any:
    """The keys follow "clgraft."."""
    made = ort.SessionOptions()
    made.log_severity_level = 4
    for key, value in entries.items():
        made.add_session_config_entry(f"clgraft.{key}", str(value))
    return made


def _source(given: onnx.ModelProto | Path) -> bytes | Path:
    return given if isinstance(given, Path) else given.SerializeToString()


def whole(given: onnx.ModelProto | Path, settings: Any = None, **more: Any) -> Any:
    """Fails unless the provider takes every node."""
    settings = settings or options()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return clgraft.onnxruntime.session(_source(given), settings, **more)


@dataclass
class Division:
    outputs: list[np.ndarray]
    # From ONNX Runtime's profile: how many groups ran on the provider, and the types of the nodes that ran elsewhere.
    groups: int
    others: list[str]


def divided(given: onnx.ModelProto | Path, inputs: Arrays, settings: Any = None, **more: Any) -> Division:
    settings = settings or options()
    with tempfile.TemporaryDirectory() as folder:
        settings.enable_profiling = True
        settings.profile_file_prefix = os.path.join(folder, "profile")
        session = clgraft.onnxruntime.session(_source(given), settings, **more)
        outputs = session.run(None, dict(inputs))
        events = json.loads(Path(session.end_profiling()).read_text())
    nodes = {item["name"]: item["args"] for item in events if item["name"].endswith("_kernel_time")}
    types = [item["op_name"] for item in nodes.values() if not re.match("Memcpy(From|To)Host", item["op_name"])]
    others = sorted(name for name in types if not name.startswith(NAME))
    return Division(outputs, len(types) - len(others), others)


def expected(given: onnx.ModelProto | Path, inputs: Arrays) -> list[np.ndarray]:
    session = ort.InferenceSession(_source(given), options(), providers=["CPUExecutionProvider"])
    return list(session.run(None, dict(inputs)))


def check_close(actual: list[np.ndarray], wanted: list[np.ndarray], tolerance: float = 1e-5) -> None:
    """The tolerance is a share of each output's largest value."""
    assert [(item.shape, item.dtype) for item in actual] == [(item.shape, item.dtype) for item in wanted]
    for a, b in zip(actual, wanted, strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * np.abs(b).max(initial=0), equal_nan=False)


def check_whole(given: onnx.ModelProto | Path, *runs: Arrays, tolerance: float = 1e-5) -> None:
    session = whole(given)
    for inputs in runs:
        check_close(session.run(None, dict(inputs)), expected(given, inputs), tolerance)
