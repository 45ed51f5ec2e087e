"""Llama decoders, as PyTorch exports them and as onnxruntime-genai builds them, and the loop that generates from one.

python decoder.py FOLDER builds the latter.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import export

Arrays = Mapping[str, np.ndarray]
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Layers, heads that hold keys, and the size of a head.
SIZES = {"smollm2": (30, 3, 64), "tiny-llama": (2, 2, 16)}


def _cache_names(name: str, prefix: str) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(SIZES[name][0]) for part in ("key", "value")]


def _torch_model(name: str) -> Any:
    import torch
    from transformers import AutoModelForCausalLM, LlamaConfig

    settings = {"dtype": torch.float32, "attn_implementation": "eager"}
    if name == "smollm2":
        return export.download(lambda: AutoModelForCausalLM.from_pretrained(SMOLLM2, **settings))
    torch.manual_seed(0)
    sizes = {"hidden_size": 96, "intermediate_size": 160, "num_attention_heads": 6, "num_key_value_heads": 2}
    return AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=500, num_hidden_layers=2, **sizes), **settings)


def _export(name: str, target: Path) -> None:
    import torch
    from transformers import DynamicCache

    class Step(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = _torch_model(name)

        def forward(self, tokens: Any, mask: Any, positions: Any, past: Any) -> Any:
            cache = DynamicCache()
            for layer in range(len(past) // 2):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            logits = self.model(tokens, mask, positions, past_key_values=cache, use_cache=True).logits
            return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    example = inputs(name, np.ones((2, 5), np.int64), 7)
    tensors = [torch.from_numpy(array) for array in example.values()]
    text = {0: "batch", 1: "sequence"}
    with torch.no_grad():
        torch.onnx.export(
            Step().eval(),
            (*tensors[:3], tensors[3:]),
            target,
            input_names=list(example),
            output_names=["logits", *_cache_names(name, "present")],
            dynamic_shapes=(text, {0: "batch", 1: "total"}, text, [{0: "batch", 2: "past"}] * len(tensors[3:])),
            external_data=False,
        )


def model_file(name: str, folder: Path) -> Path:
    """FOLDER/NAME.onnx, made if it is not there. Raises export.UnavailableError."""
    target = folder / f"{name}.onnx"
    if not target.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _export(name, Path(scratch) / target.name)
            os.replace(Path(scratch) / target.name, target)
    return target


def published_file(precision: str, folder: Path) -> Path:
    """SmolLM2 in "int4" or "fp32", with its tokenizer beside it. Raises export.UnavailableError."""
    target = folder / f"smollm2-{precision}"
    if not target.exists():
        from huggingface_hub import snapshot_download

        source = export.download(lambda: snapshot_download(SMOLLM2, allow_patterns=["*.json", "model.safetensors"]))
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", source, "-p", precision]
            command += ["-e", "cpu", "-o", "built", "--extra_options", "hf_token=false"]
            subprocess.run(command, cwd=scratch, check=True, capture_output=True)
            os.replace(Path(scratch) / "built", target)
    return target / "model.onnx"


def prompt(model: Path, length: int) -> np.ndarray:
    """So many tokens of plain text."""
    from tokenizers import Tokenizer

    things = "river", "lighthouse", "orchard", "railway", "library", "glacier", "market"
    text = " ".join(
        f"On day {day} the travellers reached the {things[day % 7]}, and wrote down what they saw there."
        for day in range(length // 8 + 1)
    )
    return np.array([Tokenizer.from_file(str(model.with_name("tokenizer.json"))).encode(text).ids[:length]])


def inputs(name: str, tokens: np.ndarray, past: int, outputs: Arrays | None = None) -> dict[str, np.ndarray]:
    """For these tokens after `past` others. The cache is that of `outputs`, or zeros."""
    batch, length = tokens.shape
    _, heads, size = SIZES[name]
    cache = {
        given: outputs[made] if outputs else np.zeros((batch, heads, past, size), np.float32)
        for given, made in zip(_cache_names(name, "past_key_values"), _cache_names(name, "present"), strict=True)
    }
    positions = np.tile(np.arange(past, past + length), (batch, 1))
    mask = np.ones((batch, past + length), np.int64)
    return {"input_ids": tokens, "attention_mask": mask, "position_ids": positions, **cache}


def generate(name: str, run: Callable[[Arrays], Arrays], prompt: np.ndarray) -> Iterator[tuple[Arrays, Arrays]]:
    """Greedily and without end: the inputs and outputs of each run."""
    tokens, past, outputs = prompt, 0, None
    while True:
        given = inputs(name, tokens, past, outputs)
        outputs = run(given)
        yield given, outputs
        tokens, past = outputs["logits"][:, -1:].argmax(-1), past + tokens.shape[1]


if __name__ == "__main__":
    for chosen in ("int4", "fp32"):
        print(published_file(chosen, Path(sys.argv[1])), flush=True)
