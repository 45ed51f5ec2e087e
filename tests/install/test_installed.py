"""scripts/test-install runs this on an installed package, away from the checkout."""

import importlib.metadata
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

USES = {
    "clgraft": """
import clgraft, math, numpy as np
x = np.random.default_rng(0).standard_normal((5, 3), np.float32)
scale = clgraft.Kernel("kernel void k(global const float* x, global float* y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }")
np.testing.assert_array_equal(scale(x), 2 * x)
gelu = clgraft.Model(clgraft.load_onnx("gelu.onnx"))
np.testing.assert_allclose(gelu(x=x)["y"], x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5)), atol=1.5e-6)
""",  # noqa: E501
    "onnx": "import onnx; onnx.checker.check_model(onnx.load('gelu.onnx'))",
    "onnxruntime": """
import onnxruntime, numpy as np
(y,) = onnxruntime.InferenceSession("gelu.onnx").run(None, {"x": np.ones((5, 3), np.float32)})
assert abs(y - 0.8413447).max() < 1e-6
""",
    "torch": "import torch; assert torch.ones(3, 2).mm(torch.ones(2, 5)).sum() == 30",
}
DLPACK = "t = torch.randn(300, 200).T; np.testing.assert_array_equal(scale(t), 2 * t.numpy())"


def test_it_is_the_installed_package():
    import clgraft

    assert Path(clgraft.__file__).is_relative_to(sys.prefix)
    assert Path(clgraft.__file__).with_name("py.typed").exists()
    assert clgraft.__version__ == importlib.metadata.version("clgraft")


@pytest.mark.parametrize("others", [("onnx", "onnxruntime"), ("torch", "onnx", "onnxruntime")], ids="-".join)
@pytest.mark.parametrize("place", ["first", "last"])
def test_it_shares_a_process(others, place, tmp_path):
    import onnx

    if not importlib.util.find_spec(others[0]):
        pytest.skip("PyTorch comes with scripts/test-install --all")
    text = '<ir_version: 9, opset_import: ["": 20]> g (float[5,3] x) => (float[5,3] y) { y = Gelu(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "gelu.onnx")
    names = ["clgraft", *others] if place == "first" else [*others, "clgraft"]
    lines = [USES[name] for name in names * 2] + [DLPACK] * ("torch" in others)
    subprocess.run([sys.executable, "-c", "\n".join(lines)], cwd=tmp_path, check=True, timeout=300)
