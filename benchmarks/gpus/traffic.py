"""The bytes that kernels read from global memory, as Oclgrind counts them."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from targets import Tools, output_of

_RANDOM = np.random.default_rng(0)


def _floats(*shape: int) -> np.ndarray:
    return _RANDOM.standard_normal(shape, np.float32)


# Each is a node, and its inputs. The least that it can read is each of them once.
CASES: dict[str, tuple[dict[str, Any], list[np.ndarray]]] = {
    "One row times f32": ({"type": "gemm"}, [_floats(1, 512), _floats(512, 256)]),
    "One row times transposed f32": ({"type": "fully_connected"}, [_floats(1, 512), _floats(256, 512)]),
    "One row times four-bit weights": (
        {"type": "quantized_gemm"},
        [_floats(1, 512), _RANDOM.integers(0, 256, (256, 16, 16), np.uint8), _floats(256, 16)],
    ),
    "Softmax": ({"type": "softmax"}, [_floats(32, 1000)]),
    "Layer norm": ({"type": "layer_norm"}, [_floats(256, 768), _floats(768), _floats(768)]),
    "RMS norm": ({"type": "rms_norm"}, [_floats(256, 576), _floats(576)]),
}


def share_read(tools: Tools, node: dict[str, Any], inputs: list[np.ndarray]) -> float:
    """Over the least possible."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        names = [f"x{i}" for i in range(len(inputs))]
        nodes = [{**node, "id": "y", "inputs": names}]
        for name, array in zip(names, inputs, strict=True):
            np.save(folder / name, array)
            layout = {"data_type": "u8" if array.dtype == np.uint8 else "f32", "shape": array.shape}
            nodes.append({"id": name, "type": "input_layout", "layout": layout})
        (folder / "net.json").write_text(json.dumps({"version": 1, "nodes": nodes}))
        flags = [f"--input={name}={folder / name}.npy" for name in names]
        command = ("run", str(folder / "net.json"), *flags, "--kernel-style=gpu", "--device=oclgrind", "--tuning=off")
        counts = output_of("oclgrind", "--inst-counts", tools.clgraft, *command, CLGRAFT_CACHE_DIR=folder)
    # A vload4 counts as a call, and here each is of 32-bit elements.
    wide = re.findall(r"(\d[\d,]*) - call _Z6vload4\w+AS1", counts)
    plain = re.findall(r"load global \((\d[\d,]*) bytes\)", counts)
    read = sum(int(text.replace(",", "")) * size for texts, size in ((wide, 16), (plain, 1)) for text in texts)
    return read / sum(array.nbytes for array in inputs)
