"""The C API's structs. One that may grow can end early, since the library goes by struct_size."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


def array_of(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)


Texts = POINTER(c_char_p)


class Sized(ctypes.Structure):
    _fields_ = _fields((c_size_t, "struct_size"))

    def __init__(self, **values: Any) -> None:
        super().__init__(ctypes.sizeof(self), **values)


class Failure(Sized):
    _fields_ = _fields((c_int64, "status"), (c_char_p, "message node build_log"))


class Expr(ctypes.Structure):
    _fields_ = _fields((c_int64, "value"), (c_char_p, "text"))


class Layout(Sized):
    _fields_ = _fields(
        (c_int32, "data_type shape_source"), (POINTER(Expr), "shape"), (c_size_t, "rank"),
        (POINTER(c_int64), "order"), (c_size_t, "order_count"),
        (POINTER(c_int64), "lower_padding"), (c_size_t, "lower_padding_count"),
        (POINTER(c_int64), "upper_padding"), (c_size_t, "upper_padding_count like_input"),
    )  # fmt: skip


LAYOUT_ATTRIBUTE = 6
BYTES_ATTRIBUTE = 8


class Attribute(Sized):
    _fields_ = _fields(
        (c_char_p, "name"), (c_int64, "type integer"), (c_double, "real"), (c_char_p, "text"),
        (POINTER(Layout), "layout"), (c_size_t, "count"), (c_void_p, "integers reals texts layouts bytes"),
    )  # fmt: skip


class Primitive(Sized):
    _fields_ = _fields(
        (c_char_p, "kind id"), (Texts, "inputs"), (c_size_t, "input_count"),
        (POINTER(Attribute), "attributes"), (c_size_t, "attribute_count"),
    )  # fmt: skip


class DeviceInfo(Sized):
    _fields_ = _fields(
        (c_size_t, "index"), (c_int32, "backend type"), (c_char_p, "name platform driver_version"),
        (c_uint64, "compute_units global_memory_bytes max_buffer_bytes local_memory_bytes max_work_group_size"),
        (c_int64, "shares_host_memory supports_f16 supports_f64 supports_images"),
        (c_uint64, "sub_group_size"), (c_int64, "supports_sub_groups"),
        (c_uint64, "float_vector_width half_vector_width byte_vector_width dot_product_width"),
        (c_int64, "supports_bf16"),
    )  # fmt: skip


class EngineConfig(Sized):
    _fields_ = _fields(
        (c_char_p, "device cache_dir"), (c_uint64, "cache_limit_bytes"), (c_int64, "disable_disk_cache"),
        (c_void_p, "native_context native_queue on_progress progress_user_data on_launch launch_user_data"),
        (c_char_p, "tuning_file"),
    )  # fmt: skip


class CacheStats(Sized):
    _fields_ = _fields((c_uint64, "hits compiles"))


class ProgramOptions(Sized):
    _fields_ = _fields(
        (c_size_t, "streams"), (c_int64, "disable_fusion disable_buffer_reuse kernel_style"),
        (Texts, "choices"), (c_size_t, "choice_count"), (c_int64, "check"),
        (Texts, "carried"), (c_size_t, "carried_count"), (c_int64, "precision"),
    )  # fmt: skip


class InputInfo(Sized):
    _fields_ = _fields((c_char_p, "name"), (POINTER(Layout), "layout"))


class CarriedInfo(Sized):
    _fields_ = _fields((c_char_p, "output input"), (POINTER(Layout), "layout"), (c_int64, "axis"))


class NetworkConfig(Sized):
    _fields_ = _fields((c_int64, "profiling"))


class ProfileEntry(Sized):
    _fields_ = _fields((c_char_p, "node device"), (c_size_t, "stream"), (c_int64, "start_ns end_ns"))


class CheckEntry(Sized):
    _fields_ = _fields(
        (c_int32, "kind is_finding"), (c_char_p, "message node"), (c_int64, "argument"), (c_char_p, "parameter tensor"),
        (c_int64, "offset"), (POINTER(c_int64), "index"), (c_size_t, "rank"), (c_uint64, "count"),
        (c_char_p, "file"), (c_size_t, "line"),
    )  # fmt: skip


class TuningProgress(Sized):
    _fields_ = _fields(
        (c_double, "seconds"), (c_char_p, "node"), (c_size_t, "nodes_done node_count candidates"),
        (c_double, "default_ms best_ms"),
    )  # fmt: skip


TuningCallback = ctypes.CFUNCTYPE(c_int32, c_void_p, POINTER(TuningProgress))


class TuningOptions(Sized):
    _fields_ = _fields(
        (c_double, "budget_seconds"), (c_size_t, "max_candidates"), (c_double, "tolerance"),
        (Texts, "nodes"), (c_size_t, "node_count"), (TuningCallback, "on_progress"),
    )  # fmt: skip


NoticeCallback = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)


class OnnxOptions(Sized):
    _fields_ = _fields(
        (c_void_p, "bindings"), (c_size_t, "binding_count"),
        (Texts, "binding_files"), (c_size_t, "binding_file_count"),
        (Texts, "binding_texts"), (c_size_t, "binding_text_count"),
        (Texts, "custom_layer_files"), (c_size_t, "custom_layer_file_count"),
        (Texts, "custom_layer_texts"), (c_size_t, "custom_layer_text_count"),
        (POINTER(Attribute), "output_layouts"), (c_size_t, "output_layout_count"),
        (c_char_p, "base_dir"), (c_int64, "allow_embedded_kernels"), (NoticeCallback, "on_notice"),
        (c_void_p, "notice_user_data"), (c_int64, "disable_rewrites"),
        (Texts, "taps"), (c_size_t, "tap_count"), (c_int64, "keep_originals"),
    )  # fmt: skip


class OnnxGroup(Sized):
    _fields_ = _fields((Texts, "inputs"), (c_size_t, "input_count"), (Texts, "outputs"), (c_size_t, "output_count"))


class NodeInfo(Sized):
    _fields_ = _fields(
        (c_char_p, "id kind"), (Texts, "inputs"), (c_size_t, "input_count"),
        (POINTER(POINTER(Layout)), "outputs"), (c_size_t, "output_count"), (c_char_p, "problem"),
    )  # fmt: skip


class DataTypeInfo(Sized):
    _fields_ = _fields((c_char_p, "name"), (c_int64, "family"), (c_uint64, "bytes"))


class KernelSetting(Sized):
    _fields_ = _fields((c_char_p, "key parameter text"), (POINTER(Layout), "layout"))


class SettingForm(ctypes.Structure):
    _fields_ = _fields((c_char_p, "key form"))


class KernelRequest(Sized):
    _fields_ = _fields(
        (POINTER(KernelSetting), "settings"), (c_size_t, "setting_count"),
        (POINTER(SettingForm), "forms"), (c_size_t, "form_count"), (c_int64, "for_calls"),
    )  # fmt: skip


class KernelBinding(Sized):
    _fields_ = _fields(
        (c_char_p, "entry_point node"), (Texts, "inputs"), (c_size_t, "input_count"),
        (Texts, "outputs"), (c_size_t, "output_count"), (Texts, "call_parameters"), (c_size_t, "call_parameter_count"),
        (Texts, "guesses"), (c_size_t, "guess_count"), (Texts, "notices"), (c_size_t, "notice_count"),
        (Texts, "input_ids records"), (POINTER(c_size_t), "member_counts"),
        (Texts, "parameters"), (c_size_t, "parameter_count"),
    )  # fmt: skip


def items(pointers: Any, count: int) -> list[Any]:
    return [pointers[index].contents for index in range(count)]
