"""What is measured: each work is a model file, its inputs and the peers that run it too."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import decoder
import export
import popular

IN_F32 = "clgraft in f32"
Prepared = tuple[Path, dict[str, np.ndarray]]


@dataclass
class Work:
    name: str
    # clgraft is set against the fastest of the first `limits`.
    peers: tuple[str, ...]
    # Takes a folder for this work alone, and the folder of models.
    prepare: Callable[[Path, Path], Prepared]
    # Without one, the expected result is ONNX Runtime's, or else the first peer's.
    reference: Callable[[np.ndarray], np.ndarray] | None = None
    limits: int = 1
    ours: str = "clgraft"
    # How far results may be apart, as a share of the largest value.
    tolerance: float = 1e-4
    error: Callable[[list[np.ndarray], list[np.ndarray]], float] = popular.largest_error


def _write_topology(path: Path, inputs: dict[str, np.ndarray], *nodes: dict[str, Any]) -> Path:
    declared = [
        {"id": name, "type": "input_layout", "layout": {"data_type": f"f{8 * array.itemsize}", "shape": array.shape}}
        for name, array in inputs.items()
    ]
    path.write_text(json.dumps({"version": 1, "nodes": [*declared, *nodes]}))
    return path


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def _gemm(m: int, n: int, k: int, constant: bool, folder: Path, _models: Path) -> Prepared:
    inputs = {"a": _random(m, k), "b": _random(n, k).T.copy()}
    nodes: list[dict[str, Any]] = [{"id": "y", "type": "gemm", "inputs": ["a", "b"]}]
    if constant:
        np.save(folder / "b.npy", inputs.pop("b"))
        nodes.append({"id": "b", "type": "data", "file": "b.npy"})
    return _write_topology(folder / "gemm.json", inputs, *nodes), inputs


_SCALE, _BIAS = _random(2, 1024)


def _rows(kind: str, folder: Path, _models: Path) -> Prepared:
    inputs = {"x": _random(8192, 1024).astype(np.float16) if kind == "gelu" else _random(4096, 1024)}
    copy = {
        "id": "y",
        "type": "custom_gpu_primitive",
        "inputs": ["x"],
        "kernels_code": "kernel void copy(global const float4* x, global float4* y) "
        "{ y[get_global_id(0)] = x[get_global_id(0)]; }",
        "kernel_entry_point": "copy",
        "kernel_arguments": [{"input": 0, "reinterpret": True}, {"output": 0, "reinterpret": True}],
        "output_layouts": [{"like": 0}],
        "gws": [inputs["x"].nbytes // 16],
    }
    _write_topology(folder / "copy.json", inputs, copy)
    weights = {"scale": _SCALE, "bias": _BIAS} if kind == "layer_norm" else {}
    data = [{"id": name, "type": "data", "values": values.tolist()} for name, values in weights.items()]
    node = {"id": "y", "type": kind, "inputs": ["x", *weights]}
    return _write_topology(folder / "rows.json", inputs, node, *data), inputs


def _softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x)
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def _layer_norm(x: np.ndarray) -> np.ndarray:
    return np.asarray((x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * _SCALE + _BIAS)


def _beyond_f16(results: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """The largest error that remains after GELU's relative bound and one unit in the last place."""
    allowed = 1e-6 * np.abs(expected[0]) + np.spacing(np.abs(expected[0]).astype(np.float16))
    return float(np.max(np.abs(results[0] - expected[0]) - allowed, initial=0))


def _gelu(x: np.ndarray) -> np.ndarray:
    return np.asarray(x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2)


def _model(name: str, batch: int, _folder: Path, models: Path) -> Prepared:
    return export.model_file(name, models), export.inputs(name, batch)


def _round_trip(_folder: Path, _models: Path) -> Prepared:
    return Path(__file__).parents[2] / "samples/scale_gelu/scale.cl", {"x": _random(1024)}


def _update(folder: Path, _models: Path) -> Prepared:
    (folder / "negate.cl").write_text("kernel void negate(global float* x) { x[get_global_id(0)] *= -1; }")
    return folder / "negate.cl", {"x": _random(1 << 24)}


def _gemm_work(m: int, n: int, k: int, constant: bool) -> Work:
    name = f"GEMM {m}x{n}x{k}, {'constant' if constant else 'varying'} B"
    return Work(name, ("OpenBLAS", "CLBlast"), partial(_gemm, m, n, k, constant))


def _published(precision: str, length: int, goes_on: bool, _folder: Path, models: Path) -> Prepared:
    path = decoder.published_file(precision, models)
    return path, {"prompt": decoder.prompt(path, length), "goes_on": np.array(goes_on)}


def _decoder_work(precision: str, length: int, goes_on: bool, by_hand: bool = False) -> Work:
    what = "a token after" if goes_on else "a prompt of"
    return Work(
        f"SmolLM2-135M {precision}, {what} {length:,}{', fed back by hand' if by_hand else ''}",
        ("ONNX Runtime loop" if by_hand else "onnxruntime-genai",),
        partial(_published, precision, length, goes_on),
        ours="clgraft loop" if by_hand else "clgraft session",
        # Both sides round the activations to 8 bits, and a difference in one last bit grows from layer to layer.
        tolerance=0.05 if precision == "int4" else 1e-4,
    )


def _popular_work(name: str, title: str, *others: str) -> Work:
    described = popular.MODELS[name]

    def prepare(folder: Path, models: Path) -> Prepared:
        if others:
            (folder / "f32.onnx").symlink_to(models / f"{name.split('-')[0]}.onnx")
        (folder / "model.onnx").symlink_to(popular.model_file(name, models))
        return folder / "model.onnx", described.inputs(0)

    return Work(title, ("ONNX Runtime", *others), prepare, tolerance=described.tolerance, error=described.error)


def _network_work(title: str, name: str, *others: str, batch: int = 1) -> Work:
    return Work(title, ("ONNX Runtime", "OpenVINO", *others), partial(_model, name, batch), limits=2)


def _in_bf16(work: Work) -> Work:
    peers = ("OpenVINO in bf16", "clgraft in f16", "ONNX Runtime")
    return replace(work, name=f"{work.name}, in bf16", peers=peers, limits=1, ours="clgraft in bf16", tolerance=0.1)


def _through_provider(work: Work, side: str) -> Work:
    return replace(work, name=f"{work.name}, through the provider", peers=(work.ours,), limits=1, ours=side)


DECODING = (_decoder_work("int4", 128, True), _decoder_work("int4", 2000, True))
_OPENCL_ENGINES = ("tinygrad", "OpenCV")
RESNET = _network_work("ResNet-50, batch 1", "resnet50", *_OPENCL_ENGINES)
# A search takes minutes for each distinct kernel, and MiniLM has the fewest.
_MINILM = _network_work("MiniLM-L6, 128 tokens", "minilm", "tinygrad with BEAM", "tinygrad")
_NETWORKS = (
    RESNET,
    _network_work("MobileNetV2", "mobilenetv2", *_OPENCL_ENGINES),
    _MINILM,
    _network_work("ViT-B/16", "vit"),
    _network_work("DistilGPT2, 128 tokens", "distilgpt2"),
)
_BY_HAND = _decoder_work("int4", 128, True, by_hand=True)
THROUGH_PROVIDER = (
    _through_provider(RESNET, "provider"),
    _through_provider(_MINILM, "provider"),
    _through_provider(DECODING[0], "provider with IO binding"),
    _through_provider(_BY_HAND, "provider loop"),
)
WORKS = (
    _gemm_work(1024, 1024, 1024, True),
    _gemm_work(128, 1536, 384, True),
    _gemm_work(3136, 64, 576, True),
    _gemm_work(1, 4096, 4096, True),
    _gemm_work(1024, 1024, 1024, False),
    _gemm_work(1000, 999, 1001, False),
    *_NETWORKS,
    _network_work("ResNet-50, batch 8", "resnet50", batch=8),
    _popular_work("efficientnet", "EfficientNet-B0"),
    _popular_work("rapidocr", "RapidOCR's detector, 640x640"),
    *map(_in_bf16, _NETWORKS),
    _popular_work("minilm-int8", "MiniLM-L6 in dynamic int8, 128 tokens", IN_F32),
    _popular_work("resnet18-qdq", "ResNet-18 in QDQ int8", IN_F32),
    _popular_work("piper", "Piper, 30 phonemes"),
    _popular_work("kokoro", "Kokoro-82M, 14 phonemes"),
    _popular_work("ssdlite", "ssdlite"),
    _popular_work("silero", "Silero VAD, a step"),
    *DECODING,
    _BY_HAND,
    _decoder_work("int4", 128, False),
    _decoder_work("fp32", 128, True),
    _decoder_work("fp32", 128, False),
    *THROUGH_PROVIDER,
    Work("Softmax 4096x1024", ("copy",), partial(_rows, "softmax"), _softmax),
    Work("Layer normalisation 4096x1024", ("copy",), partial(_rows, "layer_norm"), _layer_norm),
    Work("GELU of 2^23 f16", ("copy",), partial(_rows, "gelu"), _gelu, tolerance=1.5e-6, error=_beyond_f16),
    Work("A small kernel, from NumPy and back", ("PyOpenCL",), _round_trip, ours="clgraft.Kernel"),
    Work("2^24 floats of NumPy, updated in place", ("bare launch",), _update, ours="Kernel.update"),
)
