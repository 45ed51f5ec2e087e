"""Real models as ONNX files, for the tests and the benchmarks. Weights come from Hugging Face and are never committed.

python export.py FOLDER [NAME...] writes FOLDER/NAME.onnx for those that are not there yet.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

NAMES = ("minilm", "resnet50", "mobilenetv2", "vit", "distilgpt2")
OPSET = 17


class UnavailableError(Exception):
    """The weights could not be downloaded."""


def download(fetch: Callable[[], Any]) -> Any:
    try:
        return fetch()
    except OSError as cause:
        raise UnavailableError(str(cause).splitlines()[0]) from cause


def inputs(name: str, batch: int = 1, length: int = 128, seed: int = 0) -> dict[str, np.ndarray]:
    """Random inputs for a model. `length` is the sequence length of a text model."""
    random = np.random.default_rng(seed)
    if name not in ("minilm", "distilgpt2"):
        return {"image": random.standard_normal((batch, 3, 224, 224), dtype=np.float32)}
    tokens = random.integers(1000, 30000, (batch, length), dtype=np.int64)
    if name == "distilgpt2":
        return {"input_ids": tokens}
    # Each row is padded more than the one before.
    mask = np.arange(length) < np.maximum(1, length - 3 * np.arange(batch))[:, None]
    return {"input_ids": tokens, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(tokens)}


def untrained(name: str) -> Any:
    """One of timm's networks, with seeded random weights."""
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(name)
    # Without measured statistics, the activations of an untrained network shrink to nothing.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    return model


def _mobilenet() -> Any:
    import timm

    try:
        return download(lambda: timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True))
    except UnavailableError as cause:
        print(f"mobilenetv2 has seeded random weights: {cause}", file=sys.stderr)
    return untrained("mobilenetv2_100")


def _logits_of(model: Any, **settings: Any) -> Any:
    import torch

    class Logits(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, x: Any) -> Any:
            return self.model(x, **settings).logits

    return Logits()


def _torch_model(name: str) -> Any:
    if name == "mobilenetv2":
        return _mobilenet()
    if name == "resnet50":
        import timm

        return download(lambda: timm.create_model("resnet50.a1_in1k", pretrained=True))
    from transformers import AutoModelForCausalLM, AutoModelForImageClassification

    if name == "vit":
        return _logits_of(
            download(lambda: AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224"))
        )
    return _logits_of(download(lambda: AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")), use_cache=False)


def _export(name: str, target: Path) -> None:
    import torch

    ((input_name, example),) = inputs(name, batch=2, length=9).items()
    axes = {0: "batch", 1: "sequence"} if name == "distilgpt2" else {0: "batch"}
    model = _torch_model(name).eval()
    # Both of PyTorch's exporters are covered. Only the newer one can trace GPT-2's mask for every length.
    settings = (
        {"dynamo": True, "dynamic_shapes": (axes,), "external_data": False}
        if name == "distilgpt2"
        else {"dynamo": False, "dynamic_axes": {input_name: axes, "logits": axes}, "opset_version": OPSET}
    )
    with torch.no_grad():
        torch.onnx.export(
            model, (torch.from_numpy(example),), target, input_names=[input_name], output_names=["logits"], **settings
        )


def made_once(target: Path, make: Callable[[Path], object]) -> Path:
    """`make` writes a file in a folder of its own, which takes the target's place once it is whole."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            make(Path(scratch) / target.name)
            os.replace(Path(scratch) / target.name, target)
    return target


def from_hub(repository: str, name: str, target: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(download(lambda: hf_hub_download(repository, name)), target)


def model_file(name: str, folder: Path) -> Path:
    """FOLDER/NAME.onnx, made if it is not there. Raises UnavailableError. Only minilm needs no PyTorch."""
    if name not in NAMES:
        raise ValueError(f"unknown model {name!r}; the models are {', '.join(NAMES)}")
    make = (
        partial(from_hub, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx") if name == "minilm" else partial(_export, name)
    )
    return made_once(folder / f"{name}.onnx", make)


if __name__ == "__main__":
    for chosen in sys.argv[2:] or NAMES:
        print(model_file(chosen, Path(sys.argv[1])), flush=True)
