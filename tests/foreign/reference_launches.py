"""Usage: reference_launches.py FOLDER COUNT RESULT.pickle

Draws kernels from a project's source, and runs each through PyOpenCL on made-up arguments. clgraft plays no part.

The draw is seeded, and blind to signatures. It goes through the files of up to 20 kB that compile with no defines, and
takes at most two kernels from each. A kernel counts if some made-up launch is sound: it ends, changes something, and
neither reads nor writes beside its buffers, nor depends on local memory that it has not written. Each launch is one
work-group, so that PoCL runs it in a fixed order.
"""

import itertools
import multiprocessing
import os
import pickle
import random
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

ELEMENTS = 1 << 13
GUARD_BYTES = 1 << 16
LOCAL_BYTES = 1 << 14
CONSTANT_BYTES = 1 << 16
IMAGE_SIDE = 24
SCALARS = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
    "half": "f2",
    "float": "f4",
    "double": "f8",
}
CHANNELS = {
    "float32": cl.channel_type.FLOAT,
    "int32": cl.channel_type.SIGNED_INT32,
    "uint32": cl.channel_type.UNSIGNED_INT32,
}


def isolated(function, *arguments):
    """None if it fails, crashes or hangs. This process never opens a device, so it can fork."""
    receiver, sender = multiprocessing.Pipe(False)

    def work():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sender.send(function(*arguments))

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(60) else None
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def build(context, path, more=""):
    return cl.Program(context, path.read_text(errors="replace") + more).build(
        f"-cl-kernel-arg-info -I {path.parent}", cache_dir=False
    )


def open_queue():
    (platform,) = (item for item in cl.get_platforms() if "Portable" in item.name)
    return cl.CommandQueue(cl.Context(platform.get_devices()[:1]))


def kernel_names(path):
    return sorted(kernel.function_name for kernel in build(open_queue().context, path).all_kernels())


def resolve(queue, path, name):
    """The scalar and the width of a type. A struct counts as bytes."""
    if (parts := re.fullmatch(r"([a-z]+)(\d*)", name)) and parts[1] in SCALARS:
        return np.dtype(SCALARS[parts[1]]), int(parts[2] or 1)
    candidates = [(scalar, width) for scalar in SCALARS if scalar != "half" for width in ("", "2", "3", "4", "8", "16")]
    code = " + ".join(
        f"{i} * __builtin_types_compatible_p({name}, {''.join(item)})" for i, item in enumerate(candidates, 1)
    )
    probe = build(
        queue.context, path, f"\nkernel void resolve_type(global int* y) {{ y[0] = {code}; y[1] = sizeof({name}); }}"
    )
    answer, buffer = np.zeros(2, np.int32), cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 8)
    cl.Kernel(probe, "resolve_type")(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, answer, buffer)
    if not answer[0]:
        return np.dtype(np.uint8), int(answer[1])
    scalar, width = candidates[answer[0] - 1]
    return np.dtype(SCALARS[scalar]), int(width or 1)


def make_arguments(queue, kernel, path, size):
    """Each is (name, kind, value). An image has three axes or more.

    The kinds are "read", "written", "value", "local" and "sampler".
    """
    rng, info, arguments = np.random.default_rng(0), cl.kernel_arg_info, []
    for i in range(kernel.num_args):
        name, declared, space = (
            kernel.get_arg_info(i, key) for key in (info.NAME, info.TYPE_NAME, info.ADDRESS_QUALIFIER)
        )
        declared = declared.replace("unsigned ", "u").rstrip("*")
        if declared == "sampler_t" or space == cl.kernel_arg_address_qualifier.LOCAL:
            arguments.append((name, "sampler" if declared == "sampler_t" else "local", None))
            continue
        if declared.startswith("image"):
            call = re.search(
                rf"_image(f|i|ui)\s*\(\s*{name}\b", path.read_text(errors="replace").split(kernel.function_name, 1)[1]
            )
            dtype = np.dtype({"f": "f4", "i": "i4", "ui": "u4"}[call[1] if call else "f"])
            shape = (IMAGE_SIDE,) * int(declared[5]) + (4,)
            is_read = kernel.get_arg_info(i, info.ACCESS_QUALIFIER) == cl.kernel_arg_access_qualifier.READ_ONLY
        else:
            dtype, width = resolve(queue, path, declared)
            if space == cl.kernel_arg_address_qualifier.PRIVATE:
                numbers = rng.uniform(0.5, 1.5, width) if dtype.kind == "f" else size + (i + np.arange(width)) % 3
                arguments.append((name, "value", numbers.astype(dtype)))
                continue
            width += width == 3
            is_constant = space == cl.kernel_arg_address_qualifier.CONSTANT
            shape = (min(ELEMENTS, CONSTANT_BYTES // width // dtype.itemsize) if is_constant else ELEMENTS, width)
            is_read = is_constant or kernel.get_arg_info(i, info.TYPE_QUALIFIER) & cl.kernel_arg_type_qualifier.CONST
        values = rng.uniform(0.5, 1.5, shape) if dtype.kind == "f" else rng.integers(0, 4, shape)
        arguments.append((name, "read" if is_read else "written", values.astype(dtype)))
    return arguments


def fill_local_memory(queue, byte):
    """PoCL's one thread keeps its local memory from launch to launch."""
    code = "kernel void fill(volatile local uchar* x, int n, int byte) { for (int i = 0; i < n; ++i) x[i] = byte; }"
    fill = cl.Kernel(cl.Program(queue.context, code).build(cache_dir=False), "fill")
    size = queue.device.local_mem_size
    fill(queue, (1,), (1,), cl.LocalMemory(size), np.int32(size), np.int32(byte)).wait()


def run(queue, kernel, arguments, group, guard):
    """The written arrays. Each lies between guards of this byte, which must stay."""
    context, flags, passed, stores = queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, [], []
    for _, kind, value in arguments:
        if kind == "local":
            passed.append(cl.LocalMemory(LOCAL_BYTES))
        elif kind == "sampler":
            passed.append(cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR))
        elif kind == "value":
            passed.append(np.append(value, value[: len(value) == 3]).tobytes())
        else:
            whole = np.full(value.nbytes + 2 * GUARD_BYTES + 128, guard, np.uint8)
            start = GUARD_BYTES + -whole.ctypes.data % 128
            inner = whole[start : start + value.nbytes].view(value.dtype).reshape(value.shape)
            inner[...] = value
            stores.append((kind, whole, inner, value))
            if value.ndim > 2:
                form = cl.ImageFormat(cl.channel_order.RGBA, CHANNELS[value.dtype.name])
                passed.append(cl.create_image(context, flags, form, value.shape[-2::-1], hostbuf=inner))
            else:
                passed.append(cl.Buffer(context, flags, hostbuf=inner))
    fill_local_memory(queue, guard)
    kernel(queue, group, group, *passed).wait()
    results = [inner.copy() for kind, _, inner, _ in stores if kind == "written"]
    for _, whole, inner, _ in stores:
        inner.view(np.uint8)[...] = guard
        assert (whole == guard).all()
    return results


def sound_launch(path, name, size):
    queue = open_queue()
    kernel = cl.Kernel(build(queue.context, path), name)
    required = kernel.get_work_group_info(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, queue.device)
    group = tuple(required) if required[0] else (8, 4, 1)
    arguments = make_arguments(queue, kernel, path, size)
    signal.setitimer(signal.ITIMER_PROF, 6)
    first, second = (run(queue, kernel, arguments, group, guard) for guard in (0, 0x3E))
    before = [value.tobytes() for _, kind, value in arguments if kind == "written"]
    assert before != [array.tobytes() for array in first] == [array.tobytes() for array in second]
    return {
        "path": path,
        "name": name,
        "group": group,
        "arguments": arguments,
        "results": first,
        "local_bytes": LOCAL_BYTES,
    }


def draw(folder):
    rng = random.Random(0)
    files = sorted(path for path in folder.rglob("*.cl") if path.stat().st_size <= 20_000)
    for path in rng.sample(files, len(files)):
        names = isolated(kernel_names, path) or []
        for name in rng.sample(names, min(2, len(names))):
            if launch := isolated(sound_launch, path, name, 8) or isolated(sound_launch, path, name, 1):
                yield launch


if __name__ == "__main__":
    os.environ["POCL_MAX_PTHREAD_COUNT"] = "1"
    Path(sys.argv[3]).write_bytes(pickle.dumps(list(itertools.islice(draw(Path(sys.argv[1])), int(sys.argv[2])))))
