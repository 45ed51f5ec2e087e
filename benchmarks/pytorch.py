"""PyTorch's side of clgraft_benchmarks: pytorch.py DEVICE WORK SIZE prints the median milliseconds of one pass.

It exits with 77 where it cannot run. The shapes are those of built_ins.cpp and cuda.cpp.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

try:
    import torch
except ImportError:
    sys.exit(77)

F = torch.nn.functional


def _convolution(channels: int, filters: int, size: int, stride: int = 1) -> Any:
    return torch.nn.Conv2d(channels, filters, size, stride, size // 2)


def _bottleneck(channels: int, width: int, stride: int) -> Callable[[Any], Any]:
    first, second = _convolution(channels, width, 1), _convolution(width, width, 3, stride)
    third = _convolution(width, 4 * width, 1)
    shortcut = _convolution(channels, 4 * width, 1, stride) if channels != 4 * width else torch.nn.Identity()
    return lambda x: third(second(first(x).relu_()).relu_()).add_(shortcut(x)).relu_()


def _resnet50(batch: int) -> Callable[[], Any]:
    """With its batch normalisations folded away."""
    steps = [_convolution(3, 64, 7, 2), torch.relu_, torch.nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for index in range(count):
            steps.append(_bottleneck(channels, width, 2 if index == 0 and width > 64 else 1))
            channels = 4 * width
    steps += [partial(torch.mean, dim=(2, 3)), torch.nn.Linear(channels, 1000)]
    image = torch.randn(batch, 3, 224, 224)

    def run() -> Any:
        x = image
        for step in steps:
            x = step(x)
        return x

    return run


WORKS: dict[str, Callable[[int], Callable[[], Any]]] = {
    "gelu": lambda size: partial(F.gelu, torch.rand(size) * 8 - 4),
    "gemm": lambda size: partial(torch.mm, torch.randn(size, size), torch.randn(size, size)),
    "convolution": lambda size: partial(_convolution(128, 128, 3), torch.randn(size, 128, 28, 28)),
    "resnet50": _resnet50,
    "reduction": lambda size: partial(torch.sum, torch.randn(size, 1024), -1),
    "softmax": lambda size: partial(torch.softmax, torch.randn(size, 1024), -1),
    "layer_norm": lambda size: partial(F.layer_norm, torch.randn(size, 1024), [1024]),
    "permute": lambda size: torch.randn(size, 1024).T.contiguous,
}


def main(device: str, work: str, size: str) -> None:
    on_gpu = device != "cpu"
    if on_gpu and not torch.cuda.is_available():
        sys.exit(77)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_default_device(device)
    torch.set_grad_enabled(False)
    run = WORKS[work](int(size))
    passes = 10 if on_gpu else 1

    def turn() -> float:
        start = time.perf_counter()
        for _ in range(passes):
            run()
        if on_gpu:
            torch.cuda.synchronize(device)
        return (time.perf_counter() - start) * 1000 / passes

    turn()
    print(statistics.median(turn() for _ in range(15)))


if __name__ == "__main__":
    main(*sys.argv[1:])
