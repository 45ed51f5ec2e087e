"""What a new shape costs, against a repeat of one; and a decoder's memory, against ONNX Runtime's.

PYTHONPATH=build/python:tests/models python benchmarks/shapes.py MODELS,
in the environment of `scripts/python-env torch`.
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import decoder
import export

PROMPT = np.arange(1000, 1016)[None]
TOKENS = 64


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def report(label: str, pairs: list[tuple[float, float]]) -> None:
    new, repeat = (statistics.median(side) for side in zip(*pairs, strict=True))
    print(f"{label}: {new:.2f} ms, and {repeat:.2f} ms for a repeat; ratio {new / repeat:.3f}", flush=True)


def unseen_lengths(path: Path) -> None:
    import clgraft

    pairs = []
    for turn in range(6):
        model = clgraft.Model(path)
        model(export.inputs("minilm", 1, 8))
        for length in range(9, 33):
            given = export.inputs("minilm", 1, length)
            pair = milliseconds(lambda: model(given)), milliseconds(lambda: model(given))  # noqa: B023
            # The first turn fills the caches of compiled kernels.
            pairs += [pair] if turn else []
    report("MiniLM at an unseen length", pairs)


def runner(side: str, path: Path) -> Callable[[decoder.Arrays], decoder.Arrays]:
    if side == "clgraft":
        import clgraft

        return clgraft.Model(path)
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return lambda given: dict(zip(names, session.run(None, given), strict=True))


def tokens(path: Path) -> None:
    run = runner("clgraft", path)
    times: list[float] = []

    def twice(given: decoder.Arrays) -> decoder.Arrays:
        times.extend(milliseconds(lambda: run(given)) for _ in range(2))
        return run(given)

    for _ in itertools.islice(decoder.generate("smollm2", twice, PROMPT), 2 + TOKENS):
        pass
    report("SmolLM2, a token", list(zip(times[4::2], times[5::2], strict=True)))


def memory_of(side: str, path: Path) -> None:
    def megabytes(key: str) -> float:
        return int(Path("/proc/self/status").read_text().split(key)[1].split()[0]) * 1024 / 1e6

    steps = decoder.generate("smollm2", runner(side, path), PROMPT)
    next(itertools.islice(steps, 2, None))
    before = megabytes("VmRSS:")
    each = statistics.median(milliseconds(lambda: next(steps)) for _ in range(TOKENS))
    print(
        json.dumps(
            {
                "peak MB": round(megabytes("VmHWM:")),
                "growth MB": round(megabytes("VmRSS:") - before, 1),
                "ms": round(each, 1),
            }
        )
    )


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if sys.argv[1] == "--memory":
        return memory_of(sys.argv[2], Path(sys.argv[3]))
    unseen_lengths(export.model_file("minilm", Path(sys.argv[1])))
    path = decoder.model_file("smollm2", Path(sys.argv[1]))
    tokens(path)
    for side in ("clgraft", "onnxruntime"):
        print(f"SmolLM2 on {side}, over {TOKENS} tokens:", end=" ", flush=True)
        subprocess.run([sys.executable, __file__, "--memory", side, path], check=True)


if __name__ == "__main__":
    main()
