"""The provider's options, and users' kernels in a session."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import clgraft
import clgraft.onnxruntime
import sessions
from sessions import check_close, divided, model, options, random, whole
from test_groups import TEXT, through_text

X = random(3, 5)
LEAKY = model("(float[N, 5] x) => (float[N, 5] y) { a = LeakyRelu(x) y = Neg(a) }")
KERNEL = "kernel void k(global const float* x, global float* y) { y[get_global_id(0)] = 3 * x[get_global_id(0)] + 1; }"


def bindings(folder: Path, expression: str, **binding: Any) -> Path:
    path = folder / f"{len(list(folder.iterdir()))}.json"
    implementation = {"type": "elementwise", "expression": expression}
    path.write_text(json.dumps({"version": 1, "bindings": [{**binding, "implementation": implementation}]}))
    return path


def gelu(x: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 * x * np.vectorize(math.erfc)(-x.astype(float) / math.sqrt(2)), np.float32)


def by_hand(made: onnx.ModelProto, **given: str) -> Any:
    whole(LEAKY)
    index = str(clgraft.Engine().device.index)
    devices = [item for item in ort.get_ep_devices() if item.ep_name == sessions.NAME]
    settings = options()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings.add_provider_for_devices([item for item in devices if item.ep_metadata["index"] == index], given)
    return ort.InferenceSession(made.SerializeToString(), settings, enable_fallback=False)


def test_names_and_devices() -> None:
    assert clgraft.onnxruntime.get_ep_names() == ["ClgraftExecutionProvider"]
    assert whole(LEAKY).get_providers()[0] == "ClgraftExecutionProvider"
    listed = [item.ep_metadata for item in ort.get_ep_devices() if item.ep_name == sessions.NAME]
    wanted = [(str(item.index), item.name, item.type) for item in clgraft.devices() if item.backend == "opencl"]
    assert [(item["index"], item["name"], item["type"]) for item in listed] == wanted


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"binding": "x.json"}, 'no provider option "binding"; the options are: bindings, cache_dir'),
        ({"keep_small_groups": "yes"}, 'must be 0 or 1, got "yes"'),
        ({"precision": "f8"}, 'must be f32, f16 or bf16, got "f8"'),
        ({"device": "no such thing"}, "no such thing"),
        ({"bindings": "/nowhere/missing.json"}, "missing.json"),
    ],
)
def test_bad_options(given: dict[str, str], message: str) -> None:
    with pytest.raises(Exception, match=message):
        by_hand(LEAKY, **given)


def test_the_precision_option() -> None:
    made = model("(float[N, 5] x, float[5, 2] w) => (float[N, 2] y) { y = MatMul(x, w) }")
    w = random(5, 2, seed=1)
    rounded = X.astype(np.float16).astype(np.float64) @ w.astype(np.float16)
    (found,) = whole(made, precision="f16").run(None, {"x": X, "w": w})
    assert np.abs(found - rounded).max() < 1e-6 < np.abs(found - X @ w).max()


def test_the_device_option(tmp_path: Path) -> None:
    own = clgraft.Engine().device
    other = next(item for item in clgraft.devices() if item.index != own.index)
    if own.type != "cpu":
        with pytest.raises(Exception, match="which then holds the tensors"):
            by_hand(LEAKY, device=str(other.index))
        return
    session = by_hand(LEAKY, device=str(other.index), cache_dir=str(tmp_path))
    check_close(session.run(None, {"x": X}), sessions.expected(LEAKY, {"x": X}))
    # Only that device's programs are in the folder.
    for device, compiles in ((other, False), (own, True)):
        engine = clgraft.Engine(device, cache_dir=tmp_path)
        clgraft.Model(clgraft.load_onnx(LEAKY.SerializeToString()), engine)(x=X)
        assert (engine.cache_stats().compiles != 0) == compiles


def test_bindings_need_not_take_the_defaults_that_the_runtime_adds(tmp_path: Path) -> None:
    files = [bindings(tmp_path, "x0 * 3", op_type="LeakyRelu"), bindings(tmp_path, "x0 + 1", node="y")]
    check_close(whole(LEAKY, bindings=files).run(None, {"x": X}), [3 * X + 1])
    with pytest.raises(Exception, match='node "y".*does not take the attributes "alpha"'):
        whole(model("(float[N, 5] x) => (float[N, 5] y) { y = LeakyRelu<alpha = 0.5>(x) }"), bindings=files[0])


def test_a_bound_node_is_never_left_as_a_scrap(tmp_path: Path) -> None:
    made = model(f"(float[3, 5] x) => (float[3, 5] y) {{ {through_text('x', 'a')} y = Sin(a) }}")
    found = divided(made, {"x": X}, bindings=bindings(tmp_path, "x0 * 3", op_type="Sin"))
    assert (found.groups, found.others) == (1, TEXT)
    check_close(found.outputs, [3 * X])


def test_a_function_can_be_bound_and_so_can_its_nodes(tmp_path: Path) -> None:
    function = '<domain: "my.ops", opset_import: ["": 20]> Mine (a) => (b) { s = Sin(a) b = Add(s, s) }'
    made = model("(float[N, 5] x) => (float[N, 5] y) { y = my.ops.Mine(x) }", function)
    for op_type, factor in (("my.ops::Mine", 3), ("Sin", 6)):
        session = whole(made, bindings=bindings(tmp_path, "x0 * 3", op_type=op_type))
        check_close(session.run(None, {"x": X}), [factor * X])


def test_a_recognised_pattern_can_be_bound(tmp_path: Path) -> None:
    made = model(f"""(float[3, 5] x) => (float[3, 5] y)
        <float r = {{1.4142135}}, float one = {{1}}, float h = {{0.5}}> {{
        {through_text("x", "t")} a = Div(t, r) b = Erf(a) c = Add(b, one) d = Mul(t, c) y = Mul(d, h) }}""")
    for level in (ort.GraphOptimizationLevel.ORT_DISABLE_ALL, ort.GraphOptimizationLevel.ORT_ENABLE_ALL):
        settings = options()
        settings.graph_optimization_level = level
        check_close(
            divided(made, {"x": X}, settings, bindings=bindings(tmp_path, "x0 * 3", op_type="Gelu")).outputs, [3 * X]
        )


def test_a_group_and_its_copies_in_other_parts(tmp_path: Path) -> None:
    # The second copy starts before the nodes that stay, and ends after them.
    made = model(f"""(float[N, 5] x, float[N, 5] z) => (float[N, 5] y) {{
        a = Sin(x) b = Mul(a, z) {through_text("b", "t")} c = Sin(z) y = Mul(c, t) }}""")
    group = {"between": {"inputs": ["x", "z"], "outputs": ["b"]}, "every_match": True}
    z = random(3, 5, seed=2)
    found = divided(made, {"x": X, "z": z}, bindings=bindings(tmp_path, "x0 - 2 * x1", differs=True, **group))
    assert (found.groups, found.others) == (2, TEXT)
    check_close(found.outputs, [z - 2 * (X - 2 * z)])
    proved = divided(made, {"x": X, "z": z}, bindings=bindings(tmp_path, "sin(x0) * x1", **group))
    check_close(proved.outputs, [np.sin(z) * np.sin(X) * z])
    with pytest.raises(Exception, match='"b"'):
        divided(made, {"x": X, "z": z}, bindings=bindings(tmp_path, "cos(x0) * x1", **group))


def test_a_group_may_hold_an_operator_that_clgraft_lacks(tmp_path: Path) -> None:
    made = model(
        "(float[N, 1, 1] x) => (float[N, 1, 1] y) { d = Det(x) y = Unsqueeze(d, axes) }", axes=np.array([1, 2])
    )
    path = bindings(tmp_path, "x0", between={"inputs": ["x"], "outputs": ["y"]}, differs=True)
    check_close(whole(made, bindings=path).run(None, {"x": random(4, 1, 1)}), [random(4, 1, 1)])


@pytest.mark.parametrize("binding", [{"op_type": "Leaky"}, {"between": {"inputs": ["x"], "outputs": ["gone"]}}])
def test_a_binding_that_matches_nothing_is_an_error(binding: dict[str, Any], tmp_path: Path) -> None:
    path = bindings(tmp_path, "x0", **binding)
    with pytest.raises(Exception, match="matches no (node|group)"):
        clgraft.onnxruntime.session(LEAKY.SerializeToString(), options(), bindings=path)
    # Here nothing is compiled.
    with pytest.raises(Exception, match="matches no (node|group)"):
        divided(model("(float[3, 3] x) => (float y) { y = Det(x) }"), {"x": random(3, 3)}, bindings=path)


def test_a_session_takes_a_model_in_memory_but_bindings_in_files() -> None:
    check_close(clgraft.onnxruntime.session(LEAKY, options()).run(None, {"x": X}), [-np.maximum(X, X / 100)])
    with pytest.raises(TypeError, match="reads bindings from files"):
        clgraft.onnxruntime.session(LEAKY, bindings=[{"op_type": "Neg", "implementation": "x0"}])


def test_a_binding_in_a_body_runs_or_is_refused(tmp_path: Path) -> None:
    made = model(f"""(float[3, 5] x, bool c) => (float[3, 5] y) {{
        y = If(c) <then_branch = t () => (float[3, 5] r) {{ r = Sin(x) }},
                   else_branch = e () => (float[3, 5] s) {{ {through_text("x", "s")} }}> }}""")
    inputs, path = {"x": X, "c": np.array(True)}, bindings(tmp_path, "x0 * 3", op_type="Sin")
    if sessions.RELEASE >= (1, 24, 4):
        check_close(divided(made, inputs, bindings=path).outputs, [3 * X])
    else:
        with pytest.raises(Exception, match='node "r": before 1.24.4'):
            divided(made, inputs, bindings=path)


def test_custom_layers(tmp_path: Path) -> None:
    (tmp_path / "k.cl").write_text(KERNEL)
    (tmp_path / "layers.xml").write_text("""<CustomLayer name="LeakyRelu" type="SimpleGPU" version="1">
        <Kernel entry="k"><Source filename="k.cl"/></Kernel>
        <Buffers><Tensor arg-index="0" type="input" port-index="0"/><Tensor arg-index="1" type="output" port-index="0"/>
        </Buffers></CustomLayer>""")
    check_close(whole(LEAKY, custom_layers=tmp_path / "layers.xml").run(None, {"x": X}), [-(3 * X + 1)])


def with_kernel(**source: Any) -> onnx.ModelProto:
    made = model("""(float[N, 5] x) => (float[N, 5] y) {
        a = Neg(x) b = custom.ops.CustomKernel(a) c = custom.ops.CustomGelu(b) y = Neg(c) }""")
    descriptor = {"kernel_entry_point": "k", "kernel_arguments": [{"input": 0}, {"output": 0}], **source}
    text = json.dumps({**descriptor, "output_layouts": [{"like": 0}]})
    made.graph.node[1].attribute.append(onnx.helper.make_attribute("descriptor", text))
    return made


@pytest.mark.parametrize("with_operator_library", [False, True])
def test_custom_operators_join_their_group(with_operator_library: bool) -> None:
    settings = options(allow_embedded_kernels=1)
    if with_operator_library:
        settings.register_custom_ops_library(clgraft.onnxruntime.get_custom_ops_path())
    found = divided(with_kernel(kernels_code=KERNEL), {"x": X}, settings)
    assert (found.groups, found.others) == (1, [])
    check_close(found.outputs, [-gelu(1 - 3 * X)])


def test_an_embedded_kernel_needs_permission_and_a_folder(tmp_path: Path) -> None:
    with pytest.raises(Exception, match='node "b".*clgraft.allow_embedded_kernels'):
        clgraft.onnxruntime.session(with_kernel(kernels_code=KERNEL).SerializeToString(), options())
    (tmp_path / "k.cl").write_text(KERNEL)
    with pytest.raises(Exception, match="clgraft.kernel_dir"):
        whole(with_kernel(kernel_files=["k.cl"]), options(allow_embedded_kernels=1))
    with pytest.raises(Exception, match="stay inside it"):
        whole(with_kernel(kernel_files=["../k.cl"]), options(allow_embedded_kernels=1, kernel_dir=tmp_path))
    session = whole(with_kernel(kernel_files=["k.cl"]), options(allow_embedded_kernels=1, kernel_dir=tmp_path))
    check_close(session.run(None, {"x": X}), [-gelu(1 - 3 * X)])


def test_a_kernel_that_does_not_compile_is_named() -> None:
    with pytest.raises(Exception, match='(?s)node "b".*undeclared'):
        whole(with_kernel(kernels_code=KERNEL.replace("3", "three")), options(allow_embedded_kernels=1)).run(
            None, {"x": X}
        )


def test_the_tuning_file_is_read(tmp_path: Path) -> None:
    # The result shows the option, and the default spins for many milliseconds.
    code = KERNEL.replace("{", "{ for (volatile int i = 0; i < SPINS; ++i) {}").replace("+ 1", "+ 1 + 1e-3f * !SPINS")
    made = with_kernel(kernels_code=code, tunables={"SPINS": [1000000, 0]})
    engine = clgraft.Engine("cpu", tuning_file=tmp_path / "tuning.jsonl")
    alone = clgraft.Model(clgraft.load_onnx(made.SerializeToString(), allow_embedded_kernels=True), engine)
    alone.tune({"x": X}, tolerance=1e-2, nodes="b")
    for file, shift in ((tmp_path / "tuning.jsonl", 1.001), ("off", 1)):
        session = whole(made, options(allow_embedded_kernels=1), device="cpu", tuning_file=file)
        check_close(session.run(None, {"x": X}), [-gelu(shift - 3 * X)])
