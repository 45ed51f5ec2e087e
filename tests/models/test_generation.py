"""Decoders in the form that publishers ship, with the cache carried and fed back by hand."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import clgraft
import decoder
import export
from language_models import CARRY, Decoder, fed_back
from small_models import RANDOM, assert_near, node, normal, reference
from small_models import model as model_of

ROOT = Path(__file__).parents[2]
SHAPES = {
    "heads of 48": ({"heads": 4, "shared": 4, "size": 48, "bits": 8, "packed": False}, "cpu"),
    "one shared head of 256": ({"heads": 2, "shared": 1, "size": 256, "bits": 0, "local_window_size": 5}, "cpu"),
    "halves": ({"heads": 12, "shared": 1, "size": 80, "dtype": np.float16, "softcap": 3.0}, "cpu"),
    "for a GPU": ({"heads": 6, "shared": 2, "size": 128, "packed": False}, "gpu"),
}


def prompt(*lengths):
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    return {"input_ids": RANDOM.integers(0, Decoder.VOCABULARY, mask.shape), "attention_mask": mask}


def following(given, count=1):
    new = prompt(*[count] * len(given["input_ids"]))
    return new | {"attention_mask": np.concatenate([given["attention_mask"], new["attention_mask"]], 1)}


@pytest.fixture(scope="module")
def small():
    return Decoder(6, 2, 16)


@pytest.fixture(scope="module")
def small_model(small):
    return clgraft.Model(clgraft.load_onnx(small.serialised))


@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_of_decoder(shape):
    settings, style = SHAPES[shape]
    built = Decoder(**settings)
    expected_for = reference(built.serialised)
    model = clgraft.Model(clgraft.load_onnx(built.serialised), kernel_style=style)
    session = model.session(CARRY)
    share = 2e-2 if "dtype" in settings else 1e-4
    for lengths in ([37], [9, 4, 7])[: 1 + (shape in ("heads of 48", "for a GPU"))]:
        session.reset()
        given, past = prompt(*lengths), built.empty(len(lengths))
        for step in range(4):
            expected, by_hand = expected_for(given | past), model(given | past)
            # What a padding token gives means nothing.
            real = given["attention_mask"][:, -given["input_ids"].shape[1] :] == 1
            for logits in (session(given)["logits"], by_hand["logits"]):
                assert_near(logits[real], expected["logits"][real], share)
            for name in list(expected)[1:] if step or len(lengths) == 1 else ():
                written = np.arange(expected[name].shape[2]) < given["attention_mask"].sum(1)[:, None]
                assert_near(session[name] * written[:, None, :, None], expected[name], share, name)
            given, past = following(given), fed_back(by_hand)


def test_a_session_can_go_back_and_outlives_errors(small, small_model):
    session, other = small_model.session(CARRY), small_model.session(CARRY)
    assert (session.input_names, session.output_names) == (["input_ids", "attention_mask"], ["logits"])
    first = prompt(11)
    second = following(first)
    session(first)
    other(prompt(3))
    expected = session(second)["logits"]
    cache = session["present.1.key"]

    with pytest.raises(clgraft.Error, match=r"82 tokens is longer than the model's 80 positions"):
        session(following(second, 70))
    with pytest.raises(clgraft.Error, match="50"):
        session(following(second) | {"input_ids": np.int64([[50]])})
    with pytest.raises(clgraft.Error, match="length 20"):
        session(following(second, 8) | {"input_ids": np.int64([[1]])})
    assert session.length == 12
    assert np.array_equal(session["past_key_values.1.key"], cache)

    session.cut(11)
    for name in small.empty(1):
        other[name] = session[name]
    for same in (session, other):
        assert np.array_equal(same(second)["logits"], expected)


def test_tokens_compile_nothing_and_take_few_launches(small):
    model = clgraft.Model(clgraft.load_onnx(small.serialised), clgraft.Engine(), kernel_style="cpu")
    session, given, lookups = model.session(CARRY), prompt(1), []
    for _ in range(Decoder.POSITIONS):
        session(given)
        given = following(given)
        lookups.append(model.engine.cache_stats())
    assert lookups[2] == lookups[-1]
    assert len(model.profile(prompt(1) | small.empty(1))) <= 2 * 6 + 5
    assert model.check(prompt(5, 3) | small.empty(2)).findings == []


def test_results_that_are_held_stay_as_they_are(small_model, small):
    # With eight more outputs, the call takes the way for many arrays.
    taps = [f"{name}{layer}" for name in ("o", "h", "m", "mixed") for layer in range(2)]
    model = clgraft.Model(clgraft.load_onnx(small.serialised, taps=taps))
    given, past, held = prompt(30), small.empty(1), []
    for step in range(12):
        outputs = model(given | past)
        assert_near(outputs["logits"], small_model(given | past)["logits"], 1e-5)
        past = fed_back({name: outputs[name] for name in outputs if name.startswith("present")})
        if step % 3 == 0:
            held += [(view := outputs["present.0.key"][0, 1], view.copy())]
        given = following(given)
    assert all(np.array_equal(*pair) for pair in held)


NORM = """kernel void k(global const float* x, global const float* skip, global const float* gain, global float* y,
                        global float* sum, int n) {
    const int row = get_global_id(0) * n;
    float squares = 0;
    for (int i = row; i < row + n; ++i) sum[i] = x[i] + skip[i], squares += sum[i] * sum[i];
    for (int i = row; i < row + n; ++i) y[i] = sum[i] * rsqrt(squares / n + EPSILON) * gain[i - row];
}"""
PRODUCT = """kernel void k(global const float* x, global const uchar* w, global const float* scales,
                           global float* y, int K, int N) {
    const int row = get_global_id(0) / N, column = get_global_id(0) % N;
    float sum = 0;
    for (int i = column * K; i < (column + 1) * K; ++i)
        sum += x[row * K + i % K] * ((w[i / 2] >> i % 2 * 4 & 15) - 8) * scales[i / 32];
    y[get_global_id(0)] = sum;
}"""


@pytest.mark.parametrize(("epsilon", "matches"), [("1e-5f", True), ("0.1f", False)])
def test_a_users_kernels_replace_operators_and_are_compared(small, small_model, epsilon, matches):
    def binding(op_type, source, outputs, scalars, ignored, **keys):
        arguments = [{"input": i} for i in range(3)] + [{"output": i} for i in range(len(outputs))]
        kernel = {"type": "custom_gpu_primitive", "kernels_code": source, "kernel_entry_point": "k", **keys}
        kernel |= {
            "kernel_arguments": arguments + [{"i32": size} for size in scalars],
            "output_layouts": [{}] * len(outputs),
        }
        return {"op_type": op_type, "outputs": outputs, "implementation": kernel, "ignored": ignored}

    bindings = [
        binding(
            "SkipSimplifiedLayerNormalization",
            NORM.replace("EPSILON", epsilon),
            [0, 3],
            ["dim(0, -1)"],
            ["epsilon"],
            gws=["count(0) / dim(0, -1)"],
        ),
        binding("MatMulNBits", PRODUCT, [0], ["dim(0, -1)", "dim(1, 0)"], ["K", "N", "bits", "block_size"]),
    ]
    given = prompt(5)
    assert clgraft.compare(small.serialised, given | small.empty(1), bindings=bindings)["matches"] == matches
    if matches:
        proved = [item | {"tolerance": 1e-4} for item in bindings]
        sessions = [
            model.session(CARRY)
            for model in (clgraft.Model(clgraft.load_onnx(small.serialised, bindings=proved)), small_model)
        ]
        for step in (given, following(given)):
            assert_near(*(session(step)["logits"] for session in sessions))


def test_the_command_carries_the_cache(small, small_model, tmp_path):
    def report(*words):
        command = [Path(clgraft.__file__).with_name("bin") / "clgraft", *words, "m.onnx", "--json"]
        done = subprocess.run(
            [*command, "--carry", "present.*=past_key_values.*"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    (tmp_path / "m.onnx").write_bytes(small.serialised)
    given, session = prompt(6), small_model.session(CARRY)
    for name, value in given.items():
        np.save(tmp_path / f"{name}.npy", value)
    for _ in range(3):
        np.save(tmp_path / "logits.npy", session(given)["logits"])
        given = following(given) | {"input_ids": given["input_ids"][:, -1:]}
    np.save(tmp_path / "keys.npy", session["present.1.key"])
    files = [f"--input={name}={name}.npy" for name in given]
    checked = report(
        "run", *files, "--steps", "3", "--check", "--expect", "logits=logits.npy", "--expect", "present.1.key=keys.npy"
    )
    assert checked["check"]["findings"] == []
    timed = report("bench", "--dim", "new=6", "--steps", "5")
    assert (timed["runs"], timed["carried_length"]) == (5, 11)
    report("tune", "--dim", "new=6", "--budget", "1", "--tuning", "results")


def published(precision):
    pytest.importorskip("torch", reason="building needs PyTorch: scripts/test-python --all")
    try:
        return decoder.published_file(precision, Path(os.environ["CLGRAFT_MODELS"]))
    except export.UnavailableError as cause:
        pytest.skip(f"SmolLM2 cannot be downloaded: {cause}")


@pytest.mark.parametrize(("precision", "tokens"), [("fp32", 64), ("int4", 4)])
def test_smollm2_agrees_with_onnx_runtime(precision, tokens, tmp_path):
    path = published(precision)
    given = {"input_ids": decoder.prompt(path, 40), "attention_mask": np.ones((1, 40), np.int64)}
    if precision == "int4":
        exact = onnx.load(path)
        for attribute in (
            item for step in exact.graph.node for item in step.attribute if item.name == "accuracy_level"
        ):
            attribute.i = 0
        onnx.save(exact, path := tmp_path / "exact.onnx")
    model, expected_for = clgraft.Model(path), reference(path)
    session, past = model.session(CARRY), dict.fromkeys(model.input_names[2:], np.zeros((1, 3, 0, 64), np.float32))
    for _ in range(tokens):
        logits, expected = session(given)["logits"], expected_for(given | past)
        assert_near(logits, expected["logits"])
        assert logits[0, -1].argmax() == expected["logits"][0, -1].argmax()
        given, past = following(given) | {"input_ids": logits[:, -1:].argmax(-1)}, fed_back(expected)


def test_the_sample_and_the_manual_generate_text(monkeypatch):
    folder = published("int4").parent
    command = [
        sys.executable,
        ROOT / "samples/python/generate.py",
        folder,
        "What is the capital of France?",
        "--tokens",
        "12",
    ]
    assert "Paris" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lost = subprocess.run([*command[:2], folder.parent, "Hello"], capture_output=True, text=True)
    assert lost.returncode == 2 and "has no genai_config.json" in lost.stderr

    monkeypatch.chdir(folder.parent)
    names = {}
    for block in (ROOT / "docs/guides/language-models.md").read_text().split("```python\n")[1:]:
        exec(block.split("```")[0], names)
    assert names["session"].length == 0


def test_calls_that_would_write_over_the_cache_are_refused(small_model):
    session, first = small_model.session(CARRY), prompt(4, 4)
    session(first)
    keys = session["present.0.key"]
    with pytest.raises(clgraft.Error, match="one token at a time"):
        session(following(first, 3))
    with pytest.raises(clgraft.Error, match="the mask must cover them all"):
        session(prompt(1, 1))
    assert np.array_equal(session["present.0.key"], keys)


def test_a_small_output_that_grows_with_a_carried_tensor():
    nodes = [node("Concat", "past,x", "all", axis=1), node("Neg", "all", "y")]
    inputs = {"x": (np.float32, [2, "new"]), "past": (np.float32, [2, "old"])}
    session = clgraft.Model(clgraft.load_onnx(model_of(nodes, inputs, "y,all"))).session({"all": "past"})
    x = normal(2, 7)
    for first, end in ((0, 3), (3, 4), (4, 7)):
        assert np.array_equal(session(x=x[:, first:end])["y"], -x[:, :end])


@pytest.mark.parametrize("tokens", [1, 2])
def test_a_failed_call_that_went_back_by_its_mask_loses_the_cache(small_model, tokens):
    session, first = small_model.session(CARRY), prompt(9)
    session(first)
    back = following(first, tokens)
    back["attention_mask"][:, -4:] = 0
    back["input_ids"][0, 0] = Decoder.VOCABULARY
    with pytest.raises(clgraft.Error, match="50"):
        session(back)
    with pytest.raises(clgraft.Error, match="reset it"):
        session(following(first))
    session.reset()
    assert session(first)["logits"].shape[1] == 9
