"""Builds the models and sessions of the tests."""

import json
import math
import os
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper

BUILD = Path(os.environ["CLGRAFT_BUILD_DIR"])
LIBRARY = BUILD / "lib" / "libclgraft_ort.so"
RELEASE = tuple(int(part) for part in ort.__version__.split(".")[:2])


def tensor(name, shape=None, element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def gelu_node(source, result):
    return helper.make_node("CustomGelu", [source], [result], domain="custom.ops")


def kernel_node(inputs, outputs, descriptor):
    text = descriptor if isinstance(descriptor, str) else json.dumps(descriptor)
    return helper.make_node("CustomKernel", inputs, outputs, name="mine", domain="custom.ops", descriptor=text)


def kernel(parameters, body, inputs=1, **more):
    """A descriptor whose kernel takes the inputs and then the outputs, with `i` as its work-item's number."""
    outputs = more.setdefault("output_layouts", [{"like": 0}])
    return {
        "kernels_code": f"kernel void k({parameters}) {{ const size_t i = get_global_id(0); {body}; }}",
        "kernel_entry_point": "k",
        "kernel_arguments": [{"input": i} for i in range(inputs)] + [{"output": i} for i in range(len(outputs))],
        **more,
    }


def unary(expression, **more):
    return kernel("global const float* x, global float* y", f"y[i] = {expression}", **more)


def model(nodes, inputs, outputs, **more):
    graph = helper.make_graph(nodes, "test", inputs, outputs, **more)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("custom.ops", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def session(serialized, parallel=False, **entries):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    if parallel:
        options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    for key, value in {"allow_embedded_kernels": "1", **entries}.items():
        if value is not None:
            options.add_session_config_entry(f"clgraft.{key}", str(value))
    options.register_custom_ops_library(str(LIBRARY))
    return ort.InferenceSession(serialized, options, providers=["CPUExecutionProvider"])


def chain(descriptor, shape, **more):
    """y = -gelu(kernel(gelu(-x))), with no shape stated for what lies between."""
    if RELEASE == (1, 18):
        more["value_info"] = [tensor("c")]
    nodes = [
        helper.make_node("Neg", ["x"], ["a"]),
        gelu_node("a", "b"),
        kernel_node(["b"], ["c"], descriptor),
        gelu_node("c", "d"),
        helper.make_node("Neg", ["d"], ["y"]),
    ]
    return model(nodes, [tensor("x", shape)], [tensor("y")], **more)


def random(*shape, seed=1):
    return np.asarray(np.random.default_rng(seed).uniform(-4, 4, shape), np.float32)


def gelu(x):
    x = np.asarray(x, np.float64)
    return 0.5 * x * np.vectorize(math.erfc, otypes=[np.float64])(-x / math.sqrt(2))


def check_close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=5e-6, equal_nan=False)


def check_gelu(actual, expected):
    """For the result of a single GELU, whose bound is in docs/primitives.md."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1.5e-6, equal_nan=False)
