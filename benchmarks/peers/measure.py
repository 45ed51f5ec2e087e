"""Runs the sides of a work in turns, and compares their results."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from works import IN_F32, Work

_TURNS = 25
_TURN_MS = 60
# A slow side stops taking turns once it has had three and this much time.
_SIDE_MS = 15_000


@dataclass
class Row:
    name: str
    unit: str
    # By side: clgraft, then the limit, then other peers.
    samples: dict[str, list[float]] = field(default_factory=dict)


class Worker:
    """A side's process. It is stopped between its turns, since native libraries keep their idle threads spinning."""

    def __init__(self, side: str, model: Path, folder: Path, environment: dict[str, str] | None = None) -> None:
        self._side = side
        self._result = folder / f"{side}.npy"
        start = time.perf_counter()
        self._process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("sides.py"), side, model, folder / "inputs.npz", self._result],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | (environment or {}),
        )
        self.peak_mb: float = self._answer()["peak_mb"]
        self.first_result_ms = (time.perf_counter() - start) * 1000
        self.times(0)

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def _answer(self) -> Any:
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"the side {self._side} failed")
        return json.loads(line)

    def times(self, runs: int) -> list[float]:
        self._process.send_signal(signal.SIGCONT)
        print(runs, file=self._process.stdin, flush=True)
        answer: list[float] = self._answer()
        self._process.send_signal(signal.SIGSTOP)
        return answer

    def result(self) -> np.ndarray:
        return np.asarray(np.load(self._result))


def _prepare(work: Work, folder: Path, models: Path) -> tuple[Path, dict[str, Any]]:
    model, inputs = work.prepare(folder, models)
    arrays: dict[str, Any] = inputs
    np.savez(folder / "inputs.npz", **arrays)
    return model, arrays


def _check(work: Work, side: str, result: np.ndarray, expected: np.ndarray) -> None:
    error = work.error([result], [expected])
    print(f"{work.name}: {side} is off by {error:.1e} of the largest value", file=sys.stderr)
    # The f32 form is another model.
    if side != IN_F32 and not error <= work.tolerance:
        raise RuntimeError(f"{work.name}: the result of {side} is wrong")


def steady_times(work: Work, models: Path, left_out: set[str]) -> Row:
    """A sample is the median of one turn."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model, inputs = _prepare(work, folder, models)
        sides = [work.ours, work.peers[0], *(peer for peer in work.peers[1:] if peer not in left_out)]
        workers = {side: stack.enter_context(Worker(side, model, folder)) for side in sides}
        if work.reference:
            _check(work, "clgraft", workers["clgraft"].result(), work.reference(inputs["x"].astype(np.float64)))
        else:
            trusted = "ONNX Runtime" if "ONNX Runtime" in sides else sides[1]
            for side in (side for side in sides if side != trusted):
                _check(work, side, workers[side].result(), workers[trusted].result())

        row = Row(work.name, "ms", {side: [] for side in sides})
        runs = {side: max(1, round(_TURN_MS / worker.times(1)[0])) for side, worker in workers.items()}
        for turn in range(_TURNS):
            for side, worker in workers.items():
                if turn < 3 or sum(row.samples[side]) * runs[side] < _SIDE_MS:
                    row.samples[side].append(float(np.median(worker.times(runs[side]))))
        limit = min(work.peers[: work.limits], key=lambda side: float(np.median(row.samples[side])))
        row.samples = {side: row.samples[side] for side in (work.ours, limit, *sides)}
        return row


def peak_memory(work: Work, models: Path) -> Row:
    """Until the first result, with warm caches."""
    has_context = work.peers[0].startswith("clgraft")
    allowance = work.peers[0] if has_context else f"{work.peers[0]} and an idle context"
    memory = Row(f"{work.name}, peak resident memory", "MB", {work.ours: [], allowance: []})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model, _ = _prepare(work, folder, models)

        def start(side: str) -> Worker:
            with Worker(side, model, folder) as worker:
                return worker

        start(work.ours)
        for _ in range(3):
            memory.samples[work.ours].append(start(work.ours).peak_mb)
            context_mb = 0 if has_context else start("idle context").peak_mb - start("nothing").peak_mb
            memory.samples[allowance].append(start(work.peers[0]).peak_mb + context_mb)
    return memory


def start_up(work: Work, models: Path) -> list[Row]:
    """From the start of a Python process to its first result."""
    name = work.name.split(",")[0]
    limit = work.peers[0]
    cold = Row(f"{name}, first result, caches empty", "ms", {"clgraft": [], limit: []})
    warm = Row(f"{name}, first result, caches warm", "ms", {"clgraft": [], limit: []})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model, _ = _prepare(work, folder, models)

        def start(side: str, caches: int) -> Worker:
            places = {name: str(folder / f"{name} {caches}") for name in ("CLGRAFT_CACHE_DIR", "POCL_CACHE_DIR")}
            with Worker(side, model, folder, places) as worker:
                return worker

        for caches in range(3):
            for side, samples in cold.samples.items():
                samples.append(start(side, caches).first_result_ms)
        for _ in range(9):
            ours, theirs = start("clgraft", 0), start(limit, 0)
            warm.samples["clgraft"].append(ours.first_result_ms)
            warm.samples[limit].append(theirs.first_result_ms)
    return [cold, warm]
