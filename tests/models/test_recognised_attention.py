"""Small models of each family, with random weights, as PyTorch's two exporters spell them."""

import warnings
from collections import Counter

import numpy as np
import pytest

import clgraft
from small_models import assert_near, reference

TOKENS = np.arange(3, 17).reshape(2, 7)
MASKED = {"input_ids": TOKENS, "attention_mask": np.int64(TOKENS < 15)}
SOUND = {"input_features": np.random.default_rng(0).standard_normal((2, 8, 12), np.float32)}
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 48}
WHISPER = {"d_model": 32, "num_mel_bins": 8, "max_source_positions": 6}
WHISPER |= {
    f"{part}_{key}": size for part in ("encoder", "decoder") for key, size in (("layers", 1), ("attention_heads", 4))
}
# The settings, the inputs and the number of attentions.
FAMILIES = {
    "bert": (SIZES, MASKED, 1),
    "gpt2": ({"n_embd": 32, "n_layer": 1, "n_head": 4}, MASKED, 1),
    "llama": (SIZES | {"num_key_value_heads": 2}, MASKED, 1),
    "t5": (
        {"d_model": 32, "d_kv": 8, "num_layers": 1, "num_heads": 4},
        MASKED | {"decoder_input_ids": TOKENS[:, :3]},
        3,
    ),
    "whisper": (WHISPER, SOUND | {"decoder_input_ids": TOKENS[:, :3]}, 3),
}


@pytest.mark.parametrize("implementation", ["eager", "sdpa"])
@pytest.mark.parametrize("family", FAMILIES)
def test_no_softmax_is_left(family, implementation, tmp_path):
    torch = pytest.importorskip("torch", reason="exporting needs PyTorch: scripts/test-python --all")
    from transformers import AutoConfig, AutoModel

    settings, inputs, count = FAMILIES[family]

    class States(torch.nn.Module):
        def __init__(self):
            super().__init__()
            config = AutoConfig.for_model(family, **settings, use_cache=False)
            self.model = AutoModel.from_config(config, attn_implementation=implementation)

        def forward(self, *tensors):
            return self.model(**dict(zip(inputs, tensors, strict=True)))[0]

    torch.manual_seed(0)
    path, tensors = tmp_path / "m.onnx", tuple(torch.tensor(value) for value in inputs.values())
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        # The older exporter lacks an operator of Whisper's.
        is_new = implementation == "sdpa" or family == "whisper"
        exporter = {"dynamo": True, "external_data": False} if is_new else {"dynamo": False}
        torch.onnx.export(States().eval(), tensors, path, input_names=list(inputs), output_names=["y"], **exporter)
    graph = clgraft.load_onnx(path)
    kinds = Counter(node.kind for node in graph.nodes())
    assert (kinds["onnx.Attention"], kinds["onnx.Softmax"]) == (count, 0)
    assert kinds["onnx.Split"] > 0
    assert_near(clgraft.Model(graph)(inputs)["y"], reference(path)(inputs)["y"])
