"""Writes the node cases of the installed ONNX release into a folder, laid out as ONNX's own runner has them."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.case.node import collect_testcases

# The specification does not say whether the part of a window that only ceil_mode adds counts as padding. This case
# counts it. PyTorch and ONNX Runtime do not, so the latter gives the expected values.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def write_cases(root: Path) -> None:
    # Some cases divide by zero on purpose.
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    for case in cases:
        assert case.model is not None and case.data_sets is not None
        ((inputs, outputs),) = case.data_sets
        # Sequences and optional values are no tensors.
        if not all(isinstance(value, np.ndarray | np.generic | onnx.TensorProto) for value in (*inputs, *outputs)):
            continue
        # An expanded case has the values of the whole operator, which rounds once where its steps each round.
        if "_expanded" in case.name and any(str(getattr(value, "dtype", "")).endswith("float16") for value in inputs):
            continue
        if case.name == DISPUTED:
            outputs = onnxruntime.InferenceSession(case.model.SerializeToString()).run(None, {"x": inputs[0]})
        if case.name.startswith("test_dft_inverse"):
            # Its values come from a transform in f32, whose errors are above the tolerance where the result is zero.
            exact = np.fft.ifft(np.asarray(inputs[0], np.float64).view(np.complex128), axis=1)
            outputs = [np.ascontiguousarray(exact).view(np.float64).astype(np.float32)]
        data = root / case.name / "test_data_set_0"
        data.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, data.parent / "model.onnx")
        for role, values in (("input", inputs), ("output", outputs)):
            for index, value in enumerate(values):
                tensor = (
                    value if isinstance(value, onnx.TensorProto) else onnx.numpy_helper.from_array(np.asarray(value))
                )
                onnx.save_tensor(tensor, data / f"{role}_{index}.pb")


if __name__ == "__main__":
    write_cases(Path(sys.argv[1]))
