"""Times samples/tiled_matmul tuned and untuned, and clgraft's search against Kernel Tuner's on the same space.

Kernel Tuner's exhaustive search gives the reference time of every combination. A search has found the best result
when it has tried one whose reference time is within --within of the lowest. Every search starts on empty caches.
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

SAMPLE = Path(__file__).resolve().parent.parent / "samples" / "tiled_matmul"
VARIANT = json.loads((SAMPLE / "net.json").read_text())["nodes"][-1]["variants"][0]

Combination = tuple[int, ...]


class Trial(NamedTuple):
    combination: Combination
    seconds: float
    milliseconds: float


class Found(Exception):
    """Ends a search that has reached its goal."""


def combination_of(values: dict[str, Any]) -> Combination:
    return tuple(int(values[name]) for name in VARIANT["tunables"])


def empty_caches(folder: str) -> dict[str, str]:
    """The environment for it."""
    return {"POCL_CACHE_DIR": folder, "CLGRAFT_CACHE_DIR": folder, "PYOPENCL_NO_CACHE": "1", "CUDA_CACHE_DISABLE": "1"}


def kernel_tuner_search(device_name: str, size: int, strategy: str, seed: int, goal: set[Combination]) -> list[Trial]:
    """Runs in a process of its own. Importing, and making the data, are not timed."""
    import kernel_tuner
    import numpy as np
    import pyopencl

    platform, index, device = next(
        (p, d, device)
        for p, owner in enumerate(pyopencl.get_platforms())
        for d, device in enumerate(owner.get_devices())
        if device.name.strip() == device_name
    )
    random.seed(seed)
    np.random.seed(seed)
    a, b = np.random.uniform(-1, 1, (2, size, size)).astype(np.float32)
    answer = [None, None, a @ b, None, None]
    restrictions = []
    for text in VARIANT["constraints"]:
        text = text.replace("device(local_memory_bytes)", str(device.local_mem_size))
        restrictions.append(str(size) + text[1:] if text[0] in "MNK" else text)
    trials: list[Trial] = []

    def note(result: dict[str, Any]) -> float:
        trials.append(Trial(combination_of(result), time.perf_counter() - start, result["time"]))
        if trials[-1].combination in goal:
            raise Found
        return trials[-1].seconds

    start = time.perf_counter()
    try:
        kernel_tuner.tune_kernel(
            VARIANT["kernel_entry_point"],
            (SAMPLE / "tiled.cl").read_text(),
            (size, size),
            [a, b, np.zeros_like(a), np.int32(size), np.int32(size)],
            VARIANT["tunables"],
            block_size_names=VARIANT["lws"],
            grid_div_x=["GROUP_X", "WIDTH"],
            grid_div_y=["GROUP_Y", "ROWS"],
            restrictions=restrictions,
            answer=answer,
            atol=1e-3,
            lang="OpenCL",
            platform=platform,
            device=index,
            strategy=strategy,
            strategy_options={} if strategy == "brute_force" else {"max_fevals": 1000},
            metrics={"seconds": note},
            quiet=True,
        )
    except Found:
        pass
    return trials


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.device = ""

    def clgraft(self, command: str, folder: str, *flags: str) -> Any:
        sizes = [f"--dim={name}={self.options.size}" for name in "MNK"]
        line = [self.options.clgraft, command, str(SAMPLE / "net.json"), "--json", *sizes, *flags]
        environment = os.environ | empty_caches(folder) | {"CLGRAFT_TUNING": f"{folder}/tuning.jsonl"}
        return json.loads(subprocess.run(line, env=environment, stdout=subprocess.PIPE, check=True).stdout)

    def kernel_tuner(self, strategy: str, seed: int, goal: set[Combination]) -> list[Trial]:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(empty_caches(folder))
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.apply(kernel_tuner_search, (self.device, self.options.size, strategy, seed, goal))

    def tune(self, folder: str) -> list[Trial]:
        """The times count from the start of the process."""
        start = time.perf_counter()
        report = self.clgraft("tune", folder, "--choose=variant=tiled", f"--budget={self.options.budget}")
        before = time.perf_counter() - start - report["seconds"]
        return [
            Trial(combination_of(item["choices"]), before + item["seconds"], item["ms"])
            for item in report["nodes"][0]["candidates"]
            if "ms" in item
        ]

    def compare_runs(self, folder: str) -> None:
        sides = {"tuned": [], "default": ["--tuning=off"], "general kernel": ["--choose=variant=general"]}
        times: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(self.options.repeats):
            for name, flags in sides.items():
                report = self.clgraft("bench", folder, *flags)
                times[name].append(report["median_ms"])
                self.device = report["device"]
        print(f"{self.device}, matrices of {self.options.size} by {self.options.size}")
        for name, samples in times.items():
            median = statistics.median(samples)
            print(f"{name}: {median:.2f} ms, {median / statistics.median(times['tuned']):.2f} times the tuned time")

    def run(self) -> None:
        ours = []
        for repeat in range(self.options.repeats):
            with tempfile.TemporaryDirectory() as folder:
                ours.append(self.tune(folder))
                if repeat == 0:
                    self.compare_runs(folder)
        everything = self.kernel_tuner("brute_force", 0, set())
        lowest = min(trial.milliseconds for trial in everything)
        goal = {trial.combination for trial in everything if trial.milliseconds <= (1 + self.options.within) * lowest}
        print(f"{len(goal)} of {len(everything)} combinations are within {self.options.within:.0%} of {lowest:.2f} ms")

        searches = {"clgraft": ours, "Kernel Tuner, brute_force (its default)": [everything]}
        for strategy in self.options.strategies:
            runs = [self.kernel_tuner(strategy, seed, goal) for seed in range(self.options.repeats)]
            searches[f"Kernel Tuner, {strategy}"] = runs
        our_time = statistics.median(seconds_to(goal, trials) for trials in ours)
        for name, runs in searches.items():
            seconds = sorted(seconds_to(goal, trials) for trials in runs)
            each = sum(trials[-1].seconds for trials in runs) / sum(len(trials) for trials in runs)
            print(
                f"{name}: the best after {statistics.median(seconds):.1f} s ({seconds[0]:.1f} to {seconds[-1]:.1f}); "
                f"{each:.2f} s a candidate; clgraft takes {our_time / statistics.median(seconds):.2f} of its time",
                flush=True,
            )


def seconds_to(goal: set[Combination], trials: list[Trial]) -> float:
    return min((trial.seconds for trial in trials if trial.combination in goal), default=float("inf"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clgraft", help="the command's path")
    parser.add_argument("--size", type=int, default=512, help="a multiple of 256")
    parser.add_argument("--budget", type=float, default=30, help="seconds for each of clgraft's searches")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--within", type=float, default=0.05)
    parser.add_argument("--strategies", nargs="*", default=["random_sample", "genetic_algorithm", "bayes_opt"])
    Benchmark(parser.parse_args()).run()


if __name__ == "__main__":
    main()
