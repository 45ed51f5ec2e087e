"""Devices, and the engines that open them."""

import functools
import os
from collections.abc import Sequence
from ctypes import POINTER, byref, c_size_t, pointer
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import DTypeLike

from . import _structs
from ._library import Handle, StrPath, check, decode, lib, listed, text_from
from ._types import DTYPES, type_name
from .arrays import Sizes, make_layout
from .errors import Error
from .topology import Topology


@dataclass(frozen=True)
class Device:
    index: int
    backend: Literal["opencl", "cuda"]
    type: Literal["cpu", "gpu", "accelerator"]
    name: str
    platform: str
    driver_version: str
    compute_units: int
    global_memory_bytes: int
    max_buffer_bytes: int
    local_memory_bytes: int
    max_work_group_size: int
    shares_host_memory: bool
    supports_f16: bool
    supports_f64: bool
    supports_images: bool
    sub_group_size: int
    supports_sub_groups: bool
    float_vector_width: int
    half_vector_width: int
    byte_vector_width: int
    dot_product_width: int
    supports_bf16: bool


@dataclass(frozen=True)
class CacheStats:
    hits: int
    compiles: int


def _device(info: _structs.DeviceInfo) -> Device:
    values: dict[str, Any] = {name: getattr(info, name) for name in Device.__dataclass_fields__}
    values.update({name: decode(value) for name, value in values.items() if isinstance(value, bytes)})
    values["backend"] = ("opencl", "cuda")[info.backend]
    values["type"] = ("cpu", "gpu", "accelerator")[info.type]
    values.update({name: bool(values[name]) for name, kind in Device.__annotations__.items() if kind is bool})
    return Device(**values)


def devices() -> list[Device]:
    """The OpenCL devices, then the CUDA ones."""
    all_devices = Handle(lib.clgraft_device_list_release, lib.clgraft_device_list_create)
    found: list[Device] = []
    while info := lib.clgraft_device_list_get(all_devices, c_size_t(len(found))):
        found.append(_device(info.contents))
    return found


class Engine:
    """A device and its caches. Threads may share it.

    `device` is one of `devices()`, an index, a type ("gpu", "cpu:1"), a backend ("cuda") or part of a name. An
    architecture such as "sm_90" compiles and plans CUDA source with no driver.

    `tuning_file` may be "off". What is left empty or zero comes from $CLGRAFT_DEVICE, $CLGRAFT_CACHE_DIR,
    $CLGRAFT_CACHE_LIMIT_MB and $CLGRAFT_TUNING, or the library's defaults. `plugins` are libraries of host operators.
    """

    def __init__(
        self,
        device: Device | str | int | None = None,
        *,
        cache_dir: StrPath = "",
        cache_limit_bytes: int = 0,
        disk_cache: bool = True,
        tuning_file: StrPath = "",
        plugins: Sequence[StrPath] | StrPath = (),
    ) -> None:
        if not 0 <= cache_limit_bytes < 2**64:
            raise Error(f"cache_limit_bytes must be a size in bytes, not {cache_limit_bytes}")
        spec = "" if device is None else str(device.index if isinstance(device, Device) else device)
        self._settings = Settings(
            spec,
            os.fspath(cache_dir),
            cache_limit_bytes,
            disk_cache,
            os.fspath(tuning_file),
            tuple(os.fspath(path) for path in listed(plugins)),
        )
        config = _structs.EngineConfig(
            device=spec.encode(),
            cache_dir=os.fsencode(cache_dir),
            cache_limit_bytes=cache_limit_bytes,
            disable_disk_cache=not disk_cache,
            tuning_file=os.fsencode(tuning_file),
        )
        self._handle = Handle(lib.clgraft_engine_release, lib.clgraft_engine_create, byref(config))
        for path in self._settings.plugins:
            check(lib.clgraft_engine_load_plugin(self._handle, os.fsencode(path)))
        info = POINTER(_structs.DeviceInfo)()
        check(lib.clgraft_engine_get_device(self._handle, byref(info)))
        self.device = _device(info.contents)

    def cache_stats(self) -> CacheStats:
        stats = _structs.CacheStats()
        check(lib.clgraft_engine_get_cache_stats(self._handle, byref(stats)))
        return CacheStats(stats.hits, stats.compiles)

    def why_unsupported(self, kind: str, inputs: Sequence[tuple[DTypeLike, Sizes]], /, **attributes: Any) -> str | None:
        """None if one such node can run on inputs of these types and shapes. The rest is as for Topology.add."""
        alone = Topology()
        try:
            alone.add(kind, kind, ["input"] * len(inputs), **attributes)
            layouts = [pointer(make_layout(DTYPES[type_name(dtype)], shape)) for dtype, shape in inputs]
        except Error as error:
            return str(error)
        given = _structs.array_of(POINTER(_structs.Layout), layouts)
        function = lib.clgraft_engine_why_unsupported
        return text_from(function, self._handle, *next(alone._nodes()), given, c_size_t(len(given))) or None

    def flush_cache(self) -> None:
        """Writes every compiled program to the disk cache now, where other processes find it."""
        check(lib.clgraft_engine_flush_cache(self._handle))

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_engine, (self._settings,)

    def __repr__(self) -> str:
        return f"<clgraft.Engine on {self.device.name}>"


@dataclass(frozen=True)
class Settings:
    """What an engine is made from, and all that a pickle holds of it."""

    device: str = ""
    cache_dir: str = ""
    cache_limit_bytes: int = 0
    disk_cache: bool = True
    tuning_file: str = ""
    plugins: tuple[str, ...] = ()


@functools.cache
def shared_engine(settings: Settings) -> Engine:
    """The process's one engine with these settings, for what was unpickled or was given no engine."""
    return Engine(**vars(settings))
