import importlib.util
import os
from pathlib import Path

import pytest

import export


@pytest.fixture(scope="session")
def model_file():
    def find(name):
        if name != "minilm" and not importlib.util.find_spec("torch"):
            pytest.skip("exporting needs PyTorch: scripts/test-python --all")
        try:
            return export.model_file(name, Path(os.environ["CLGRAFT_MODELS"]))
        except export.UnavailableError as cause:
            pytest.skip(f"{name} cannot be downloaded: {cause}")

    return find
