import itertools
import os
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import clgraft
import decoder

NAME = "tiny-llama"


@pytest.fixture(scope="module")
def path():
    pytest.importorskip("torch", reason="exporting needs PyTorch: scripts/test-python --all")
    return decoder.model_file(NAME, Path(os.environ["CLGRAFT_MODELS"]))


@pytest.mark.parametrize(("batch", "style"), [(1, "cpu"), (2, "gpu")])
def test_tokens_agree_with_onnx_runtime_and_share_plans(path, batch, style):
    session, model = onnxruntime.InferenceSession(path), clgraft.Model(path, kernel_style=style)
    prompt = np.random.default_rng(0).integers(0, 500, (batch, 9))
    lookups = []
    for given, outputs in itertools.islice(decoder.generate(NAME, model, prompt), 40):
        for actual, expected in zip(outputs.values(), session.run(None, given), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max(), strict=True)
        # Making a plan asks the cache for its programs.
        lookups.append(model.engine.cache_stats())
    assert len(set(lookups)) <= (4 if style == "cpu" else 16)


def test_its_norms_are_recognised_and_its_shapes_inferred(path):
    nodes = clgraft.load_onnx(path).nodes()
    assert Counter(node.kind for node in nodes)["onnx.RMSNormalization"] == 5
    assert [node.problem for node in nodes if node.problem] == []
    shapes = {output.name: output.shape for node in nodes for output in node.outputs}
    assert shapes["logits"] == ("batch", "sequence", 500)
    assert shapes["present.1.key"] == ("batch", 2, "past + sequence", 16)
