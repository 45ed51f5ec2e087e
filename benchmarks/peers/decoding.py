"""Greedy generation from a model of onnxruntime-genai's builder, in each of the ways that are compared."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

# After so many tokens a decoder goes back to the end of its prompt.
TOKENS = 64


class Decoder(Protocol):
    def prompt(self, tokens: np.ndarray) -> np.ndarray:
        """Starts anew, and gives the last token's logits."""

    def token(self) -> None: ...

    def rewind(self) -> None: ...


class Carrying:
    """clgraft, with the cache on the device."""

    def __init__(self, model: str) -> None:
        import clgraft

        self._session = clgraft.Model(model).session({"present.*": "past_key_values.*"})

    def _run(self, tokens: np.ndarray) -> np.ndarray:
        self._length += tokens.shape[1]
        mask = np.ones((1, self._length), np.int64)
        logits: np.ndarray = self._session(input_ids=tokens, attention_mask=mask)["logits"][:, -1:].copy()
        self._next = logits.argmax(-1)
        return logits

    def prompt(self, tokens: np.ndarray) -> np.ndarray:
        self._session.reset()
        self._length = 0
        logits = self._run(tokens)
        self._start = self._length, self._next
        return logits

    def token(self) -> None:
        self._run(self._next)

    def rewind(self) -> None:
        self._length, self._next = self._start
        self._session.cut(self._length)


class Looping:
    """Feeds the outputs back by hand."""

    def __init__(self, run: Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]], inputs: list[str]) -> None:
        self._model = run
        self._past = [name for name in inputs if name.startswith("past")]

    def _run(self, tokens: np.ndarray, past: dict[str, np.ndarray]) -> np.ndarray:
        mask = np.ones((1, past[self._past[0]].shape[2] + tokens.shape[1]), np.int64)
        outputs = self._model({"input_ids": tokens, "attention_mask": mask, **past})
        logits = outputs["logits"][:, -1:].copy()
        self._next = logits.argmax(-1), {name: outputs[name.replace("past_key_values", "present")] for name in past}
        return logits

    def prompt(self, tokens: np.ndarray) -> np.ndarray:
        logits = self._run(tokens, dict.fromkeys(self._past, np.zeros((1, 3, 0, 64), np.float32)))
        self._start = self._next
        return logits

    def token(self) -> None:
        self._run(*self._next)

    def rewind(self) -> None:
        self._next = self._start


def clgraft_loop(model: str) -> Decoder:
    import clgraft

    loaded = clgraft.Model(model)
    return Looping(loaded, loaded.input_names)


def onnxruntime_session(model: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def provider_session(model: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    import clgraft.onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return clgraft.onnxruntime.session(model, options)


class Binding:
    """The provider, with each past and its present bound to one buffer, as onnxruntime-genai does."""

    def __init__(self, model: str) -> None:
        self._session = provider_session(model)
        self._binding = self._session.io_binding()
        self._caches: list[Any] = []

    def _run(self, tokens: np.ndarray) -> np.ndarray:
        self._length += tokens.shape[1]
        mask, logits = np.ones((1, self._length), np.int64), np.empty((*tokens.shape, 49152), np.float32)
        self._binding.bind_cpu_input("input_ids", tokens)
        self._binding.bind_cpu_input("attention_mask", mask)
        self._binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        self._session.run_with_iobinding(self._binding)
        last = logits[:, -1:].copy()
        self._next = last.argmax(-1)
        return last

    def _bind_caches(self, positions: int) -> None:
        import onnxruntime

        import clgraft.onnxruntime

        device = clgraft.Engine().device
        place = () if device.type == "cpu" else ("gpu", device.index, clgraft.onnxruntime.MEMORY_VENDOR_ID)
        for item in self._session.get_inputs():
            if item.name.startswith("past"):
                cache = onnxruntime.OrtValue.ortvalue_from_shape_and_type((1, 3, positions, 64), np.float32, *place)
                self._caches.append(cache)
                self._binding.bind_ortvalue_input(item.name, cache)
                self._binding.bind_ortvalue_output(item.name.replace("past_key_values", "present"), cache)

    def prompt(self, tokens: np.ndarray) -> np.ndarray:
        if not self._caches:
            self._bind_caches(tokens.shape[1] + TOKENS)
        self._length = 0
        logits = self._run(tokens)
        self._start = self._length, self._next
        return logits

    def token(self) -> None:
        self._run(self._next)

    def rewind(self) -> None:
        self._length, self._next = self._start


def onnxruntime_loop(make_session: Callable[[str], Any], model: str) -> Decoder:
    session = make_session(model)
    names = [item.name for item in session.get_outputs()]
    inputs = [item.name for item in session.get_inputs()]
    return Looping(lambda given: dict(zip(names, session.run(None, given), strict=True)), inputs)


class Genai:
    """Its cache has room for the prompt and the tokens, and no more."""

    def __init__(self, model: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime_genai

        self._genai = onnxruntime_genai
        config = onnxruntime_genai.Config(str(Path(model).parent))
        threads = len(os.sched_getaffinity(0))
        config.overlay(f'{{"model": {{"decoder": {{"session_options": {{"intra_op_num_threads": {threads}}}}}}}}}')
        self._model = onnxruntime_genai.Model(config)
        self._generator: Any = None

    def prompt(self, tokens: np.ndarray) -> np.ndarray:
        self._start = tokens.shape[1]
        if self._generator is None:
            settings = self._genai.GeneratorParams(self._model)
            most = self._start + TOKENS + 8
            # It would stop at the token that ends a text.
            settings.set_search_options(max_length=most, min_length=most - 1)
            self._generator = self._genai.Generator(self._model, settings)
        else:
            self._generator.rewind_to(0)
        self._generator.append_tokens(tokens[0])
        logits = np.array(self._generator.get_logits())
        self._generator.generate_next_token()
        return logits

    def token(self) -> None:
        self._generator.generate_next_token()

    def rewind(self) -> None:
        self._generator.rewind_to(self._start)
        self._generator.append_tokens(np.ones(1, np.int32))
        self._generator.generate_next_token()


DECODERS: dict[str, Callable[[str], Decoder]] = {
    "clgraft session": Carrying,
    "clgraft loop": clgraft_loop,
    "onnxruntime-genai": Genai,
    "ONNX Runtime loop": partial(onnxruntime_loop, onnxruntime_session),
    "provider with IO binding": Binding,
    "provider loop": partial(onnxruntime_loop, provider_session),
}
