"""Small ONNX models, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import clgraft

RANDOM = np.random.default_rng(18)


def normal(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def node(op_type, inputs, outputs, **attributes):
    """The lists have commas between their names. "ms." marks an operator of ONNX Runtime's."""
    domain = "com.microsoft" if op_type.startswith("ms.") else ""
    return helper.make_node(
        op_type.removeprefix("ms."), inputs.split(","), outputs.split(","), domain=domain, **attributes
    )


def model(nodes, inputs, outputs, constants=None, opset=23):
    """An input is an example, or a type and a shape."""

    def declared(name, given):
        dtype, shape = given if isinstance(given, tuple) else (given.dtype, given.shape)
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)

    graph = helper.make_graph(
        nodes,
        "test",
        [declared(*item) for item in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs.split(",")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def reference(serialised):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(serialised, options)
    names = [item.name for item in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def assert_near(actual, expected, share=1e-4, name=""):
    largest = np.abs(np.nan_to_num(expected)).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * largest, err_msg=name, strict=True)


def check(nodes, inputs, outputs="y", constants=None, share=1e-5):
    """Returns the topology."""
    serialised = model(nodes, inputs, outputs, constants)
    graph = clgraft.load_onnx(serialised)
    actual = clgraft.Model(graph)(inputs)
    for name, expected in reference(serialised)(inputs).items():
        assert_near(actual[name], expected, share, name)
    return graph
