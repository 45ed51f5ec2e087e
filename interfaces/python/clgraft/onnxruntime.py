"""clgraft as an execution provider of ONNX Runtime 1.24 and later. docs/execution-provider.md is the manual."""

import os
import threading
from collections.abc import Sequence
from typing import Any

from ._library import FOLDER, OnnxModel, StrPath, listed, path_or_bytes
from .engine import Device, Engine

__all__ = ["MEMORY_VENDOR_ID", "get_custom_ops_path", "get_ep_name", "get_ep_names", "get_library_path", "session"]

# With "gpu" and a device's index, it names that device's memory to ONNX Runtime.
MEMORY_VENDOR_ID = 0x1434C

_registering = threading.Lock()


def _path_of(library: str) -> str:
    path = FOLDER / "lib" / library
    if not path.exists():
        raise FileNotFoundError(f"there is no {path}: clgraft was built without ONNXRUNTIME_ROOT of 1.24 or later")
    return str(path)


def get_library_path() -> str:
    """For onnxruntime.register_execution_provider_library."""
    return _path_of("libclgraft_ep.so")


def get_custom_ops_path() -> str:
    """For onnxruntime.SessionOptions.register_custom_ops_library."""
    return _path_of("libclgraft_ort.so")


def get_ep_name() -> str:
    return "ClgraftExecutionProvider"


def get_ep_names() -> list[str]:
    return [get_ep_name()]


def _listed_device(index: int) -> Any:
    import onnxruntime

    if not hasattr(onnxruntime, "get_ep_devices"):
        raise RuntimeError(f"the provider needs ONNX Runtime 1.24 or later, and this is {onnxruntime.__version__}")
    with _registering:
        if all(item.ep_name != get_ep_name() for item in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(get_ep_name(), get_library_path())
    for item in onnxruntime.get_ep_devices():
        if item.ep_name == get_ep_name() and int(item.ep_metadata["index"]) == index:
            return item
    raise ValueError(f"the provider does not list device {index}; it lists OpenCL devices alone")


def _files(given: Sequence[StrPath] | StrPath, option: str) -> str:
    items = listed(given)
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise TypeError(f"the provider reads {option} from files, so give their paths: see docs/guides/onnx-runtime.md")
    return ";".join(map(os.fspath, items))


def session(
    model: OnnxModel,
    options: Any = None,
    *,
    device: Device | str | int | None = None,
    bindings: Sequence[StrPath] | StrPath = (),
    custom_layers: Sequence[StrPath] | StrPath = (),
    cache_dir: StrPath = "",
    tuning_file: StrPath = "",
    precision: str = "",
    keep_small_groups: bool = False,
) -> Any:
    """An onnxruntime.InferenceSession on the provider, which is registered if need be.

    The provider is added to `options`, an onnxruntime.SessionOptions, so those serve one session. The other arguments
    are the provider's options. A failure is raised, where ONNX Runtime would start again on its CPU provider.
    """
    import onnxruntime

    model = path_or_bytes(model)
    options = onnxruntime.SessionOptions() if options is None else options
    chosen = Engine(device).device
    if chosen.type == "cpu":
        try:
            options.get_session_config_entry("session.intra_op.allow_spinning")
        except RuntimeError:
            # Its idle threads would keep the cores from the device.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    given = {
        "bindings": _files(bindings, "bindings"),
        "custom_layers": _files(custom_layers, "custom_layers"),
        "cache_dir": os.fspath(cache_dir),
        "tuning_file": os.fspath(tuning_file),
        "precision": precision,
        "keep_small_groups": str(int(keep_small_groups)),
    }
    options.add_provider_for_devices([_listed_device(chosen.index)], {key: text for key, text in given.items() if text})
    return onnxruntime.InferenceSession(
        model if isinstance(model, bytes) else os.fspath(model), options, enable_fallback=False
    )
