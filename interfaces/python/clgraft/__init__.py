"""Runs your own GPU kernels inside a network. docs/python.md is the manual."""

from . import _library
from .arrays import empty
from .device_array import DeviceArray, from_dlpack
from .engine import CacheStats, Device, Engine, devices
from .errors import Error, Notice, Status
from .kernel import Kernel
from .model import Model
from .onnx_export import onnx_translations
from .onnx_import import load_onnx
from .reports import CheckEntry, CheckKind, CheckReport, Plan, ProfileEntry, TuningProgress
from .session import Session
from .studies import Report, bench, compare, extract
from .topology import NodeInfo, TensorInfo, Topology, describe_primitives

__version__ = _library.decode(_library.lib.clgraft_version())

__all__ = [
    "CacheStats", "CheckEntry", "CheckKind", "CheckReport", "Device", "DeviceArray", "Engine", "Error", "Kernel",
    "Model", "NodeInfo", "Notice", "Plan", "ProfileEntry", "Report", "Session",
    "Status", "TensorInfo", "Topology",
    "TuningProgress", "bench", "compare", "describe_primitives", "devices", "empty", "extract", "from_dlpack",
    "load_onnx", "onnx_translations",
]  # fmt: skip
