"""Real models, whole and in pieces. Those marked slow need files that scripts/test-provider --all makes."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import clgraft
import decoder
import export
import popular
import sessions
from sessions import check_close, divided, whole

MODELS = Path(os.environ["CLGRAFT_MODELS"])
# Their branches read outer values.
WITH_BODIES = {"silero", "whisper", "ssdlite"}


def slow(name: str) -> object:
    return pytest.param(name, marks=pytest.mark.slow)


def model_file(name: str) -> Path:
    try:
        return (popular if name in popular.MODELS else export).model_file(name, MODELS)  # type: ignore[no-any-return]
    except export.UnavailableError as cause:
        pytest.skip(f"{name} cannot be downloaded: {cause}")


@pytest.mark.parametrize("name", ["minilm", *map(slow, ("resnet50", "mobilenetv2", "vit", "distilgpt2"))])
def test_a_whole_model(name: str) -> None:
    runs = export.inputs(name), export.inputs(name, 2, 37, seed=1)
    sessions.check_whole(model_file(name), *runs, tolerance=1e-4)


@pytest.mark.parametrize("name", map(slow, popular.MODELS))
def test_a_popular_model(name: str) -> None:
    path, described = model_file(name), popular.MODELS[name]
    reference = popular.exact_session(path)
    if name in WITH_BODIES and not sessions.HANDS_OVER_BODIES:
        found = divided(path, described.inputs(0), keep_small_groups=True)
        assert {"If", "Loop"} & set(found.others)
        assert described.error(found.outputs, reference.run(None, described.inputs(0))) <= described.tolerance
        return
    session = whole(path)
    for given in map(described.inputs, range(2)):
        assert described.error(session.run(None, given), reference.run(None, given)) <= described.tolerance


@pytest.mark.parametrize(
    ("name", "after"), [("minilm", "Softmax"), pytest.param("resnet50", "Add", marks=pytest.mark.slow)]
)
def test_a_model_that_is_split_in_several_places(name: str, after: str) -> None:
    path, inputs = model_file(name), export.inputs(name)
    made = onnx.load(path)
    places = [node for node in made.graph.node if node.op_type == after][1::2][:3]
    for node in places:
        # A matrix of one element is its own determinant.
        result = node.output[0]
        node.output[0] = f"{result}/before"
        made.graph.node.append(onnx.helper.make_node("Unsqueeze", [node.output[0], "last two"], [f"{result}/matrices"]))
        made.graph.node.append(onnx.helper.make_node("Det", [f"{result}/matrices"], [result]))
    made.graph.initializer.append(onnx.numpy_helper.from_array(np.array([4, 5]), "last two"))
    unsqueezes = onnx.helper.make_attribute("axes", [4, 5])
    for node in made.graph.node:
        if node.input[1:] == ["last two"] and made.opset_import[0].version < 13:
            node.attribute.append(unsqueezes)
            del node.input[1]
    found = divided(made, inputs)
    assert (found.groups, found.others) == (4, ["Det"] * 3)
    check_close(found.outputs, sessions.expected(path, inputs), 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("int4", 0.05)])
def test_a_published_decoder(precision: str, tolerance: float) -> None:
    path = decoder.published_file(precision, MODELS)
    ours, theirs, alone = whole(path), popular.exact_session(path), clgraft.Model(path)
    past = {item.name: np.zeros((1, 3, 0, 64), np.float32) for item in ours.get_inputs() if "past" in item.name}
    tokens, length = np.array([[504, 3575, 282, 4649, 314]]), 0
    for _ in range(4):
        length += tokens.shape[1]
        inputs = {"input_ids": tokens, "attention_mask": np.ones((1, length), np.int64), **past}
        outputs = ours.run(None, inputs)
        # In int4 both sides round the activations to 8 bits, and the bound is one for the logits.
        check_close(outputs[:1], theirs.run(None, inputs)[:1], tolerance)
        expected = alone(inputs)
        check_close(outputs, [expected[item.name] for item in ours.get_outputs()], 1e-4)
        tokens = outputs[0][:, -1:].argmax(-1)
        named = dict(zip((item.name for item in ours.get_outputs()), outputs, strict=True))
        past = {name: named[name.replace("past_key_values", "present")] for name in past}


@pytest.mark.slow
def test_rapidocr_with_only_its_session_changed(monkeypatch: pytest.MonkeyPatch) -> None:
    import cv2
    import rapidocr_onnxruntime

    lines = ["Kernels run on any device", "Invoice 20481"]
    image = np.full((200, 760, 3), 255, np.uint8)
    for row, line in enumerate(lines):
        cv2.putText(image, line, (20, 70 + 80 * row), cv2.FONT_HERSHEY_DUPLEX, 1.4, (0, 0, 0), 2, cv2.LINE_AA)
    wanted, _ = rapidocr_onnxruntime.RapidOCR()(image)
    made = []

    def session(path: str, sess_options: object, providers: object) -> object:
        made.append(whole(Path(path), sess_options))
        return made[-1]

    monkeypatch.setattr(rapidocr_onnxruntime.utils.infer_engine, "InferenceSession", session)
    found, _ = rapidocr_onnxruntime.RapidOCR()(image)
    assert len(made) == 3
    assert "20481" in found[-1][1]
    assert [item[:2] for item in found] == [item[:2] for item in wanted]
    np.testing.assert_allclose([item[2] for item in found], [item[2] for item in wanted], atol=1e-4)
