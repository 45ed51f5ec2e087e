"""ONNX's node cases, in the folder $CLGRAFT_ONNX_NODE_CASES.

$CLGRAFT_NODE_SHARE=K/N checks the values of only the Kth of every N.
"""

import ctypes
import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import clgraft
import sessions

TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}
BATCH = 48
WITH_OUTER_VALUES = ["test_affine_grid_2d_align_corners_expanded", "test_affine_grid_2d_expanded"]


@dataclass
class Case:
    name: str
    folder: Path
    model: onnx.ModelProto

    def tensors(self, role: str) -> list[onnx.TensorProto]:
        count = len(getattr(self.model.graph, role))
        return [onnx.load_tensor(self.folder / f"test_data_set_0/{role}_{i}.pb") for i in range(count)]


def unoptimised() -> Any:
    """Folding would leave some cases without a node."""
    settings = sessions.options()
    settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return settings


def runs_alone(case: Case) -> bool:
    try:
        return not any(node.problem for node in clgraft.load_onnx(case.folder / "model.onnx").nodes())
    except clgraft.Error:
        return False


def loads_without_the_provider(case: Case) -> bool:
    """A missing kernel does not count."""
    try:
        ort.InferenceSession(case.model.SerializeToString(), unoptimised(), providers=["CPUExecutionProvider"])
    except Exception as failure:
        return "NOT_IMPLEMENTED" in str(failure)
    return True


def why_refused(case: Case) -> str:
    try:
        sessions.whole(case.model, unoptimised())
    except Exception as failure:
        return str(failure)
    return ""


@pytest.fixture(scope="module")
def cases() -> list[tuple[Case, str]]:
    """Those that clgraft imports, each with why the provider does not take it whole."""
    found = []
    for folder in sorted(Path(os.environ["CLGRAFT_ONNX_NODE_CASES"]).iterdir()):
        case = Case(folder.name, folder, onnx.load(folder / "model.onnx"))
        ends = (*case.model.graph.input, *case.model.graph.output)
        if all(item.type.tensor_type.elem_type in TYPES for item in ends) and runs_alone(case):
            found.append((case, why_refused(case)))
    return found


def test_the_provider_takes_all_that_clgraft_runs(cases: list[tuple[Case, str]]) -> None:
    assert len(cases) >= 1843
    left = [case for case, reason in cases if reason]
    # ONNX Runtime itself refuses the opsets and forms that are newer than it is.
    loadable = [case for case in left if loads_without_the_provider(case)]
    assert [case.name for case in loadable] == ([] if sessions.HANDS_OVER_BODIES else WITH_OUTER_VALUES)
    assert not [reason for _, reason in cases if "clgraft" in reason]
    assert len(cases) - len(left) >= 1393


def joined(batch: list[Case]) -> onnx.ModelProto:
    """One group, whose kernels compile together."""
    made = onnx.ModelProto(ir_version=max(case.model.ir_version for case in batch))
    made.opset_import.extend(batch[0].model.opset_import)
    made.graph.name = "cases"
    for case in batch:
        graph = onnx.compose.add_prefix_graph(case.model.graph, case.name + "/")
        for field in ("node", "input", "output", "initializer", "value_info"):
            getattr(made.graph, field).extend(getattr(graph, field))
    return made


def as_value(tensor: onnx.TensorProto) -> Any:
    array = onnx.numpy_helper.to_array(tensor).copy()
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(f"u{array.itemsize}"), tensor.data_type)


def check_value(case: Case, value: Any, tensor: onnx.TensorProto) -> None:
    wanted = onnx.numpy_helper.to_array(tensor)
    assert (tuple(value.shape()), value.element_type()) == (wanted.shape, tensor.data_type), case.name
    actual = np.frombuffer(ctypes.string_at(value.data_ptr(), wanted.nbytes), wanted.dtype).reshape(wanted.shape)
    if wanted.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, wanted, err_msg=case.name)
    else:
        # The tolerances of ONNX's own runner. Only attention needs its wider one for bf16.
        rtol = 2**-6 if case.name.startswith("test_attention") and case.name.endswith("_bf16") else 1e-3
        np.testing.assert_allclose(actual.astype(float), wanted.astype(float), rtol, 1e-7, err_msg=case.name)


def test_values(cases: list[tuple[Case, str]]) -> None:
    def opsets(case: Case) -> list[tuple[str, int]]:
        return sorted((item.domain, item.version) for item in case.model.opset_import)

    # These expect NumPy's own random numbers.
    random = re.compile("bernoulli|training_dropout(?!_zero_ratio)")
    taken = [case for case, reason in cases if not reason and not random.search(case.name)]
    first, step = map(int, os.environ.get("CLGRAFT_NODE_SHARE", "1/1").split("/"))
    chosen = taken[first - 1 :: step]
    assert chosen
    for _, alike in itertools.groupby(sorted(chosen, key=opsets), opsets):
        while batch := list(itertools.islice(alike, BATCH)):
            session = sessions.whole(joined(batch), unoptimised())
            inputs = {
                f"{case.name}/{declared.name}": as_value(tensor)
                for case in batch
                for declared, tensor in zip(case.model.graph.input, case.tensors("input"), strict=True)
            }
            wanted = [(case, tensor) for case in batch for tensor in case.tensors("output")]
            for value, (case, tensor) in zip(session.run_with_ort_values(None, inputs), wanted, strict=True):
                check_value(case, value, tensor)
