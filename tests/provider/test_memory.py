"""Tensors that stay where the device works on them."""

import json
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import clgraft
import clgraft.onnxruntime
import sessions
from language_models import Decoder
from sessions import check_close, model, random, whole

DEVICE = clgraft.Engine().device
PLACE = ("cpu", 0, -1) if DEVICE.type == "cpu" else ("gpu", DEVICE.index, clgraft.onnxruntime.MEMORY_VENDOR_ID)


def placed(array: np.ndarray) -> Any:
    return ort.OrtValue.ortvalue_from_numpy(array.copy(), *PLACE)


def test_an_output_is_the_next_input_without_leaving_the_device() -> None:
    session = whole(model("(float[N, 3] x) => (float[?, 3] y) { a = Sin(x) y = Concat<axis = 0>(x, a) }"))
    wanted = random(2, 3)
    value = placed(wanted)
    for _ in range(4):
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", value)
        wanted = np.concatenate([wanted, np.sin(wanted)])
        value = placed(np.zeros_like(wanted))
        binding.bind_ortvalue_output("y", value)
        session.run_with_iobinding(binding)
        assert (value.device_name() == "cpu") == (DEVICE.type == "cpu")
    check_close([value.numpy()], [wanted])


@pytest.mark.parametrize("nodes", ["y = Sin(x)", "y = Transpose(x)", "t = Transpose(x) y = MatMul(t, x)"])
def test_an_output_may_replace_an_input(nodes: str) -> None:
    made = model(f"(float[6, 6] x) => (float[6, 6] y) {{ {nodes} }}")
    session = whole(made)
    binding, value = session.io_binding(), placed(random(6, 6))
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    session.run_with_iobinding(binding)
    check_close([value.numpy()], sessions.expected(made, {"x": random(6, 6)}))


@pytest.mark.parametrize("shares_buffers", [True, False])
def test_a_decoder_keeps_its_cache_in_place(shares_buffers: bool) -> None:
    built = Decoder(4, 2, 16)
    made = onnx.load_from_string(built.serialised)
    session, capacity = whole(made), 12
    # What lies beyond a sequence must be neither read nor written.
    past = built.empty(1)
    caches = {name: placed(np.full((1, 2, capacity, 16), np.nan, np.float32)) for name in past}
    binding, length = session.io_binding(), 0
    for count in (5, 1, 1):
        length += count
        tokens = np.random.default_rng(length).integers(0, Decoder.VOCABULARY, (1, count))
        inputs = {"input_ids": tokens, "attention_mask": np.ones((1, length), np.int64)}
        wanted = sessions.expected(made, inputs | past)
        if not shares_buffers:
            check_close(session.run(None, inputs | past), wanted, 1e-4)
        past = dict(zip(past, wanted[1:], strict=True))
        if not shares_buffers:
            continue
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for name, cache in caches.items():
            binding.bind_ortvalue_input(name, cache)
            binding.bind_ortvalue_output(name.replace("past_key_values", "present"), cache)
        session.run_with_iobinding(binding)
        kept = [cache.numpy() for cache in caches.values()]
        check_close([binding.copy_outputs_to_cpu()[0], *(item[:, :, :length] for item in kept)], wanted, 1e-4)
        assert all(np.isnan(item[:, :, length:]).all() for item in kept)


def test_a_processor_works_in_the_callers_arrays() -> None:
    descriptor = {
        "kernels_code": "kernel void k(global const float* x, global long* y) { y[0] = (long)x; y[1] = (long)y; }",
        "kernel_entry_point": "k",
        "kernel_arguments": [{"input": 0}, {"output": 0}],
        "output_layouts": [{"data_type": "i64", "shape": [2]}],
        "gws": [1],
    }
    made = model("(float[8] x) => (int64[2] y) { y = custom.ops.CustomKernel(x) }")
    made.graph.node[0].attribute.append(onnx.helper.make_attribute("descriptor", json.dumps(descriptor)))
    session = whole(made, sessions.options(allow_embedded_kernels=1), device="cpu")
    x, y = clgraft.empty([8], np.float32), clgraft.empty([2], np.int64)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, np.int64, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    assert y.tolist() == [x.ctypes.data, y.ctypes.data]


@pytest.mark.parametrize("more", ["", "at = NonZero(y)"])
def test_new_values_in_the_same_arrays(more: str) -> None:
    outputs = "float[?, ?] y" + (", int64[2, ?] at" if more else "")
    made = model(f"(float[12] x, int64[2] sizes) => ({outputs}) {{ a = Relu(x) y = Reshape(a, sizes) {more} }}")
    session = whole(made)
    inputs = {"x": clgraft.empty([12], np.float32), "sizes": clgraft.empty([2], np.int64)}
    for seed, sizes in enumerate(([3, 4], [2, 6], [2, 6], [12, 1])):
        inputs["x"][:], inputs["sizes"][:] = random(12, seed=seed), sizes
        check_close(session.run(None, inputs), sessions.expected(made, inputs))


def test_arrays_that_overlap_or_are_not_aligned() -> None:
    made = model("(float[N] a, float[N] b) => (float[N] y) { y = Sub(a, b) }")
    session, storage = whole(made), clgraft.empty([64], np.float32)
    for seed, (first, second) in enumerate(((0, 32), (0, 4), (0, 4), (0, 0), (1, 1), (1, 32), (0, 32))):
        storage[:] = random(64, seed=seed)
        a, b = storage[first : first + 20], storage[second : second + 20]
        check_close(session.run(None, {"a": a, "b": b}), [a - b])
