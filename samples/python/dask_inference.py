"""Batch inference on a Dask cluster: python dask_inference.py [SCHEDULER_ADDRESS]

Without an address it starts two worker processes on 127.0.0.1. The workers of a real cluster need the clgraft package,
and share compiled kernels if the engine's cache folder is on a file system that they all see.
"""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from distributed import Client, Future, LocalCluster
from numpy.typing import NDArray

import clgraft

Batch = NDArray[np.float32]

SQUASH = """
kernel void squash(global const float* x, global float* y) {
    const float value = x[get_global_id(0)];
    y[get_global_id(0)] = value / (1 + fabs(value));
}"""


def make_model(cache_dir: str) -> clgraft.Model:
    """A classifier of 96 features, with a kernel of our own between its two layers."""
    random = np.random.default_rng(0)
    graph = clgraft.Topology()
    graph.input("x", ["N", 96])
    graph.data("first", random.standard_normal((96, 200), np.float32))
    graph.data("second", random.standard_normal((200, 10), np.float32))
    graph.add("gemm", "hidden", ["x", "first"])
    graph.add(
        "custom_gpu_primitive",
        "squashed",
        "hidden",
        kernels_code=[SQUASH],
        kernel_entry_point="squash",
        kernel_arguments=[{"input": 0}, {"output": 0}],
        output_layouts=[{"like": 0}],
    )
    graph.add("gemm", "logits", ["squashed", "second"])
    graph.add("softmax", "y", "logits")
    return clgraft.Model(graph, clgraft.Engine(cache_dir=cache_dir))


def make_batches(count: int) -> list[Batch]:
    return list(np.random.default_rng(1).standard_normal((count, 33, 96), np.float32))


def predict(model: clgraft.Model, batch: Batch) -> Batch:
    return model(x=batch)["y"]


def _identity(model: clgraft.Model) -> clgraft.Model:
    return model


def submit(client: Any, model: clgraft.Model, batches: Sequence[Batch]) -> "list[Future[Batch]]":
    # One run here fills the cache, so that the workers compile nothing.
    predict(model, batches[0])
    model.engine.flush_cache()
    # As a task's result, the model reaches each worker once. Unlike scattered data, it outlives the worker that had it.
    shipped = client.submit(_identity, model, pure=False)
    return [client.submit(predict, shipped, batch, pure=False) for batch in batches]


def local_cluster() -> Any:
    """Its workers are spawned, Dask's default. A forked one could not use a device."""
    start: Any = LocalCluster
    return start(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main(addresses: list[str]) -> None:
    connect: Any = Client
    with ExitStack() as stack:
        model = make_model(stack.enter_context(tempfile.TemporaryDirectory()))
        client = stack.enter_context(connect(addresses[0] if addresses else stack.enter_context(local_cluster())))
        results = client.gather(submit(client, model, make_batches(24)))
        print("rows in each class:", np.bincount(np.concatenate(results).argmax(axis=1)))


if __name__ == "__main__":
    main(sys.argv[1:])
