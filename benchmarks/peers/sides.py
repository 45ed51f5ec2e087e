"""One side of a comparison, in a process of its own: python sides.py SIDE MODEL INPUTS.npz RESULT.npy

It prints a line of JSON after its first run, and then writes that run's result. For each number on its standard input
it runs so many times, and prints their milliseconds. Peers are imported only by the side that needs them.
"""

import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import decoding

Inputs = dict[str, np.ndarray]


@dataclass
class Side:
    run: Callable[[], object]
    result: Callable[[], np.ndarray]
    after_first_run: Callable[[], None] = lambda: None


def _keeping_result(compute: Callable[[], np.ndarray]) -> Side:
    kept: dict[None, np.ndarray] = {}
    return Side(lambda: kept.update({None: compute()}), lambda: kept[None])


def _clgraft(model: str, inputs: Inputs, **settings: Any) -> Side:
    """Inputs and outputs stay on the device, as in `clgraft bench`. The package's public calls would make arrays."""
    import clgraft
    from clgraft import _tools
    from clgraft._library import check, lib

    compiled = clgraft.Model(model, **settings)
    network = _tools.loaded(compiled._program(), inputs, {})
    return Side(
        lambda: check(lib.clgraft_event_wait(network.execute())),
        lambda: network.read_output(compiled.output_names[0].encode()),
        compiled.engine.flush_cache,
    )


def _clgraft_kernel(source: str, inputs: Inputs) -> Side:
    import clgraft

    scale, x = clgraft.Kernel(Path(source)), inputs["x"]
    return _keeping_result(lambda: scale(x, 2.5))


def _pyopencl(source: str, inputs: Inputs) -> Side:
    """At its best: the buffers are made once, the scalar's type is declared, and only the last copy waits."""
    import pyopencl as cl

    context, x = cl.create_some_context(interactive=False), inputs["x"]
    queue = cl.CommandQueue(context)
    scale = cl.Program(context, Path(source).read_text()).build().scale
    scale.set_scalar_arg_dtypes([None, None, np.float32])
    on_device = [cl.Buffer(context, cl.mem_flags.READ_WRITE, x.nbytes) for _ in range(2)]

    def round_trip() -> np.ndarray:
        # Dropping this event sooner would wait for it.
        written = cl.enqueue_copy(queue, on_device[0], x, is_blocking=False)
        scale(queue, x.shape, None, *on_device, 2.5)
        y = np.empty_like(x)
        cl.enqueue_copy(queue, y, on_device[1])
        del written
        return y

    return _keeping_result(round_trip)


def _clgraft_update(source: str, inputs: Inputs) -> Side:
    import clgraft

    negate, x = clgraft.Kernel(Path(source)), inputs["x"]
    return Side(lambda: negate.update(x), x.copy)


def _bare_update(source: str, inputs: Inputs) -> Side:
    """The buffer stays on the device, and the argument is set once."""
    import pyopencl as cl

    context, x = cl.create_some_context(interactive=False), inputs["x"]
    queue = cl.CommandQueue(context)
    negate = cl.Program(context, Path(source).read_text()).build().negate
    on_device = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=x)
    negate.set_args(on_device)

    def result() -> np.ndarray:
        y = np.empty_like(x)
        cl.enqueue_copy(queue, y, on_device)
        return y

    return Side(lambda: cl.enqueue_nd_range_kernel(queue, negate, x.shape, None).wait(), result)


def _openblas(model: str, inputs: Inputs) -> Side:
    a = inputs["a"]
    b = inputs["b"] if "b" in inputs else np.load(Path(model).with_name("b.npy"))
    product = np.empty((a.shape[0], b.shape[1]), np.float32)
    return Side(lambda: np.matmul(a, b, out=product), lambda: product)


def _onnxruntime(make_session: Callable[[str], Any], model: str, inputs: Inputs) -> Side:
    session = make_session(model)
    return _keeping_result(lambda: session.run(None, inputs)[0])


def _openvino(precision: str, model: str, inputs: Inputs) -> Side:
    """At its best: the shapes are fixed, and the tensors stay in the request."""
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    for name, array in inputs.items():
        request.get_tensor(name).data[...] = array
    return Side(partial(request.infer, share_outputs=True), lambda: np.array(request.get_output_tensor(0).data))


def _tinygrad(beam: int, model: str, inputs: Inputs) -> Side:
    os.environ |= {"DEV": "CL", "JITBEAM": str(beam), "PARALLEL": "0"}
    # A kernel's search ends with a round that gains under 10 µs. Its alarm would go off in a stopped process.
    os.environ |= {"BEAM_MIN_PROGRESS": "10", "BEAM_TIMEOUT_SEC": "0"}
    from tinygrad import Tensor, TinyJit
    from tinygrad.nn.onnx import OnnxRunner

    runner = OnnxRunner(model)
    tensors = {name: Tensor(array).realize() for name, array in inputs.items()}
    jitted = TinyJit(lambda **given: next(iter(runner(given).values())).realize())
    # The first call traces and the second captures.
    for _ in range(2):
        jitted(**tensors)
    return _keeping_result(lambda: jitted(**tensors).numpy())


def _opencv(model: str, inputs: Inputs) -> Side:
    # Otherwise OpenCV takes Intel's GPUs alone, and falls back to its native code without a word.
    os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":ALL:0")
    os.environ["OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES"] = "1"
    import cv2

    if not cv2.ocl.useOpenCL():
        raise RuntimeError("OpenCV has no OpenCL device")
    network = cv2.dnn.readNetFromONNX(model)
    network.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
    network.setPreferableTarget(cv2.dnn.DNN_TARGET_OPENCL)

    def forward() -> np.ndarray:
        for name, array in inputs.items():
            network.setInput(array, name)
        return np.asarray(network.forward())

    return _keeping_result(forward)


def _decoder(make: Callable[[str], decoding.Decoder], model: str, inputs: Inputs) -> Side:
    """A run is the prompt, or else one of the tokens after it. A rewind is too rare to move the median."""
    decoder = make(model)
    logits = decoder.prompt(inputs["prompt"])
    if not inputs["goes_on"]:
        return Side(lambda: decoder.prompt(inputs["prompt"]), lambda: logits)
    count = itertools.count(1)

    def step() -> None:
        decoder.token()
        if next(count) % decoding.TOKENS == 0:
            decoder.rewind()

    # These count toward the peak memory.
    for _ in range(decoding.TOKENS):
        step()
    return Side(step, lambda: logits)


def _idle(with_context: bool) -> Side:
    if with_context:
        import ctypes

        opencl = ctypes.CDLL("libOpenCL.so.1")
        opencl.clCreateContext.restype = ctypes.c_void_p
        platform, device = ctypes.c_void_p(), ctypes.c_void_p()
        opencl.clGetPlatformIDs(1, ctypes.byref(platform), None)
        opencl.clGetDeviceIDs(platform, ctypes.c_uint64(0xFFFFFFFF), 1, ctypes.byref(device), None)
        if not opencl.clCreateContext(None, 1, ctypes.byref(device), None, None, None):
            raise RuntimeError("no OpenCL context")
    return _keeping_result(lambda: np.zeros(1, np.float32))


SIDES: dict[str, Callable[[str, Inputs], Side]] = {
    "clgraft": _clgraft,
    "CLBlast": partial(_clgraft, choices={"gemm": "clblast"}),
    "clgraft in bf16": partial(_clgraft, precision="bf16"),
    "clgraft in f16": partial(_clgraft, precision="f16"),
    "OpenVINO": partial(_openvino, "f32"),
    "OpenVINO in bf16": partial(_openvino, "bf16"),
    "copy": lambda model, inputs: _clgraft(str(Path(model).with_name("copy.json")), inputs),
    "clgraft in f32": lambda model, inputs: _clgraft(str(Path(model).with_name("f32.onnx")), inputs),
    "clgraft.Kernel": _clgraft_kernel,
    "PyOpenCL": _pyopencl,
    "Kernel.update": _clgraft_update,
    "bare launch": _bare_update,
    "OpenBLAS": _openblas,
    "ONNX Runtime": partial(_onnxruntime, decoding.onnxruntime_session),
    "provider": partial(_onnxruntime, decoding.provider_session),
    "tinygrad": partial(_tinygrad, 0),
    "tinygrad with BEAM": partial(_tinygrad, 2),
    "OpenCV": _opencv,
    **{name: partial(_decoder, make) for name, make in decoding.DECODERS.items()},
    "nothing": lambda model, inputs: _idle(False),
    "idle context": lambda model, inputs: _idle(True),
}


def _peak_megabytes() -> float:
    # getrusage would count the parent's peak too, which exec keeps.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def _milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def main(name: str, model: str, inputs: str, result: str) -> None:
    # Peers and drivers print too.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    side = SIDES[name](model, dict(np.load(inputs)))
    side.run()
    first = side.result()
    print(json.dumps({"peak_mb": _peak_megabytes()}), file=answers)
    np.save(result, first)
    side.after_first_run()
    for line in sys.stdin:
        print(json.dumps([_milliseconds(side.run) for _ in range(int(line))]), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
