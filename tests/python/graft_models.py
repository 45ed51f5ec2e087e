"""Small ONNX models with groups that repeat, and kernels for them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from helpers import random

RMS = """kernel void rms(global const float* x, global const float* w, global float* y, int n) {
    x += get_global_id(0) * n; y += get_global_id(0) * n;
    float s = 0; for (int i = 0; i < n; i++) s += x[i] * x[i];
    for (int i = 0; i < n; i++) y[i] = x[i] * rsqrt(s / n + 1e-6f) * w[i]; }"""
WRONG = RMS.replace("s / n", "s / (n - 1)")


def op(kind, inputs, outputs, **attributes):
    domain, _, kind = kind.rpartition("::")
    return helper.make_node(kind, inputs.split(","), outputs.split(","), domain=domain, **attributes)


def make_model(nodes, inputs, outputs, constants=None, functions=()):
    """`inputs` has the shape of each float input."""
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split(",")],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid(*item) for item in (("", 18), ("my", 1), ("com.microsoft", 1))]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=functions).SerializeToString()


def reference(model, inputs):
    session = onnxruntime.InferenceSession(model)
    return dict(zip((item.name for item in session.get_outputs()), session.run(None, inputs), strict=True))


def norm(x, tag, weights_first=False):
    scaled = f"w{tag},d{tag}" if weights_first else f"d{tag},w{tag}"
    return [
        op("Mul", f"{x},{x}", f"s{tag}"),
        op("ReduceMean", f"s{tag},last", f"m{tag}", **({"keepdims": 1} if weights_first else {})),
        op("Add", f"m{tag},eps{tag}", f"e{tag}"),
        op("Sqrt", f"e{tag}", f"r{tag}"),
        op("Div", f"{x},r{tag}", f"d{tag}"),
        op("Mul", scaled, f"n{tag}"),
    ]


def norms(outputs="n3", epsilons=(1e-6, 1e-6, 1e-6), shape=("N", 8)):
    """Three norms with products between them. The second is spelled otherwise, and shares its epsilon's tensor."""
    constants = {"last": np.int64([-1]), "p1": random(8, 5), "p2": random(5, 7)}
    for name, epsilon in zip(("eps1", "shared", "eps3"), epsilons, strict=True):
        constants[name] = np.float32(epsilon)
    constants |= {"w1": random(8), "w2": random(5), "w3": random(7)}
    nodes = [*norm("x", 1), op("MatMul", "n1,p1", "h1"), op("Identity", "shared", "eps2"), *norm("h1", 2, True)]
    return make_model([*nodes, op("MatMul", "n2,p2", "h2"), *norm("h2", 3)], {"x": shape}, outputs, constants)


def rms_binding(code=RMS, inputs="x,w1", outputs="n1", **keys):
    kernel = {
        "kernels_code": code,
        "kernel_entry_point": "rms",
        "kernel_arguments": [{"input": 0}, {"input": 1}, {"output": 0}, {"i32": "dim(0, -1)"}],
        "output_layouts": [{}],
        "gws": ["count(0) / dim(0, -1)"],
        "lws": [1],
    }
    return {"between": ends(inputs, outputs), "every_match": True, "implementation": kernel, **keys}


def ends(inputs, outputs):
    return {"inputs": inputs.split(","), "outputs": outputs.split(",")}
