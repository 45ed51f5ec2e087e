"""The smaller of the popular models. scripts/models runs them all."""

import importlib.util
import os
from pathlib import Path

import pytest

import export
import popular

EXPORTED = ("resnet18-qdq", "resnet18-qlinear", "yolo")


@pytest.mark.parametrize("name", ["silero", "silero-sequence", "minilm-int8", "piper", *EXPORTED])
def test_it_agrees_with_onnx_runtime(name):
    if name in EXPORTED and not importlib.util.find_spec("torch"):
        pytest.skip("exporting needs PyTorch: scripts/test-python --all")
    try:
        error = popular.error_of(name, Path(os.environ["CLGRAFT_MODELS"]))
    except export.UnavailableError as cause:
        pytest.skip(f"{name} cannot be downloaded: {cause}")
    assert error <= popular.MODELS[name].tolerance
