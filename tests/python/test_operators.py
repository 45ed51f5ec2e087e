"""Kernels and models as torch.library operators, and their export."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import clgraft
from helpers import SCALE, python_blocks, random

torch = pytest.importorskip("torch", reason="PyTorch comes with scripts/test-python --all")
close = torch.testing.assert_close

PRODUCT = """kernel void product(global const T* in, global const T* w, global T* y, T gain) {
    const size_t i = get_global_id(0); y[i] = gain * exp(in[i]) * w[i]; }"""
PRODUCT_BACKWARD = """kernel void back(global const T* grad_y, global const T* in, global const T* y, T gain,
                                       global T* grad_w, global T* grad_in) {
    const size_t i = get_global_id(0); grad_in[i] = grad_y[i] * y[i]; grad_w[i] = grad_y[i] * gain * exp(in[i]); }"""
EVEN_ROWS = """kernel void even_rows(global const float* x, global float* y, global int* above, int n, float2 line) {
    const int row = get_global_id(0);
    above[row] = 0;
    for (int i = 0; i < n; ++i) above[row] += (y[row * n + i] = line.x * x[2 * row * n + i] + line.y) > 0; }"""


def tensor(*shape, seed=0):
    return torch.tensor(random(*shape, seed=seed))


@pytest.fixture(autouse=True)
def fresh_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    torch.compiler.reset()


@pytest.fixture(scope="module")
def product():
    return clgraft.Kernel(PRODUCT).torch_op("tests::product", backward=clgraft.Kernel(PRODUCT_BACKWARD))


@pytest.fixture(scope="module")
def even_rows():
    rows = "ceil_div(dim(x, 0), 2)"
    shapes = {"y": [rows, "dim(x, -1)"], "above": [rows]}
    return clgraft.Kernel(EVEN_ROWS, shapes=shapes, gws=rows, scalars={"n": "dim(x, 1)"}).torch_op("tests::even_rows")


def even_rows_by_torch(x, line):
    y = line[0] * x[::2] + line[1]
    return y, (y > 0).sum(1, dtype=torch.int32)


def test_opcheck(product, even_rows):
    x, w = tensor(5, 3).requires_grad_(), tensor(3, 5).t().requires_grad_()
    close(torch.ops.tests.product(in_=x, w=w, gain=2), 2 * x.exp() * w)
    close(even_rows(x, [2, 0.5]), even_rows_by_torch(x, [2, 0.5]))
    for operator, arguments in ((product, (x, w, 0.5)), (even_rows, (x.detach(), [2, 0.5]))):
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_bf16():
    twice = clgraft.Kernel(SCALE.replace("float*", "T*")).torch_op("tests::twice")
    x = tensor(5, 3).bfloat16()
    close(twice(x, 2), 2 * x)
    torch.library.opcheck(twice, (x, 2), test_utils=("test_schema", "test_faketensor"))


def test_gradcheck(product):
    x, w = (tensor(3, 2, seed=seed).double().requires_grad_() for seed in range(2))
    assert torch.autograd.gradcheck(product, (x, w, 0.7))
    assert torch.autograd.gradcheck(product, (x.detach(), w, -2))


def test_an_updated_pointer_is_copied_and_has_a_gradient():
    source = "kernel void f(global const T* x, global T* y) { y[get_global_id(0)] *= x[get_global_id(0)]; }"
    back = """kernel void b(global const T* x, global const T* y, global T* grad_y, global T* grad_x) {
        const size_t i = get_global_id(0); grad_x[i] = grad_y[i] * y[i]; grad_y[i] *= x[i]; }"""
    times = clgraft.Kernel(source, in_place="y").torch_op("tests::times", clgraft.Kernel(back, in_place="grad_y"))
    x, y = (tensor(3, 2, seed=seed).double().requires_grad_() for seed in range(2))
    close(times(x, y), x * y)
    assert torch.autograd.gradcheck(times, (x, y))


def test_a_gradient_that_no_kernel_gives_is_an_error(product, even_rows):
    x = tensor(5, 3).requires_grad_()
    for run in (even_rows, torch.compile(lambda *given: even_rows(*given), fullgraph=True, backend="aot_eager")):
        y, _ = run(x, [2, 0.5])
        with pytest.raises(clgraft.Error, match='takes "grad_y" and gives "grad_x"'):
            y.sum().backward()
    (first,) = torch.autograd.grad(product(x, x, 1).sum(), x, create_graph=True)
    with pytest.raises(clgraft.Error, match="product_backward has no backward"):
        first.sum().backward()

    source = """kernel void f(global const float* x, global float* a, global float* b) {
        a[get_global_id(0)] = b[get_global_id(0)] = 2 * x[get_global_id(0)]; }"""
    back = SCALE.replace("x", "grad_a").replace("y", "grad_x")
    pair = clgraft.Kernel(source).torch_op("tests::pair", clgraft.Kernel(back, scalars={"factor": 2}))
    close(torch.autograd.grad(pair(x)[0].sum(), x)[0], torch.full_like(x, 2))
    with pytest.raises(clgraft.Error, match='takes "grad_b"'):
        sum(pair(x)).sum().backward()


def test_forward_mode_is_refused(product):
    x = tensor(5, 3)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(clgraft.Error, match="forward-mode"):
        product(torch.autograd.forward_ad.make_dual(x, x), x, 1)
    with pytest.raises(clgraft.Error, match="forward-mode"):
        torch.func.jvp(lambda x: product(x, x, 1), (x,), (x,))


def test_mistakes_in_a_definition():
    scale = clgraft.Kernel(SCALE)
    with pytest.raises(clgraft.Error, match="mine::scale"):
        scale.torch_op("scale")
    with pytest.raises(clgraft.Error, match='takes the Tensor "dy"'):
        scale.torch_op("tests::wrong", clgraft.Kernel(SCALE.replace("x", "dy")))
    with pytest.raises(clgraft.Error, match='gives "y", but it may give only: grad_x'):
        scale.torch_op("tests::wrong", scale)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_compiled_graph_serves_all_sizes(product, even_rows, backend):
    def function(x, w):
        return even_rows(product(x, w, 0.5).detach(), [2, -0.25]), product(x, w, 3)

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    for stance, shape in (("default", (5, 3)), ("fail_on_recompile", (8, 7)), ("fail_on_recompile", (11, 2))):
        x, w = tensor(*shape).requires_grad_(), tensor(*shape, seed=1)
        with torch.compiler.set_stance(stance):
            rows, y = compiled(x, w)
        close(rows, even_rows_by_torch(0.5 * x.exp() * w, [2, -0.25]))
        close(torch.autograd.grad(y, x, w)[0], 3 * x.exp() * w * w)


@pytest.mark.parametrize(
    "size",
    [
        "count(x) / 2 - dim(x, -1) % 3 * rank(x) + attr(extra)",
        "round_up(dim(x, 0), 4) + min(dim(x, 0), 6) * max(dim(x, 1), 4) - -7 / 2",
        "dim(x, 0) > 6 && !(dim(x, 1) == 2) ? 2 * dim(x, 0) : dim(x, 1) <= 2 || dim(x, 0) < 5 ? 7 : 9",
        "2 + (dim(x, 0) >= 8) + (dim(x, 1) != 3) + (rank(x) == 2 ? 1 : 1 / (rank(x) - 2))",
    ],
)
def test_symbolic_sizes_are_the_librarys(size):
    source = "kernel void ones(global const float* x, global float* y) { y[get_global_id(0)] = 1; }"
    ones = clgraft.Kernel(source, shapes={"y": [size]}, gws=size, lws=1, attributes={"extra": 5})
    operator = ones.torch_op("tests::ones")
    module = type("Sized", (torch.nn.Module,), {"forward": lambda _, x: x.new_empty(operator(x).shape)})()
    exported = torch.export.export(module, (tensor(5, 3),), dynamic_shapes=[[torch.export.Dim.DYNAMIC] * 2]).module()
    for shape in ((5, 3), (8, 7), (11, 2), (4, 9)):
        assert exported(tensor(*shape)).shape == ones(random(*shape)).shape


def linear(name, weights, result):
    graph = clgraft.Topology()
    graph.add("gemm", result, [graph.input(name, ["N", len(weights)]), graph.data("w", weights)])
    return clgraft.Model(graph)


def test_a_model_as_an_operator():
    w, x = tensor(3, 7), tensor(5, 3).requires_grad_()
    operator = linear("x.1", w, "y").torch_op("tests::linear", linear("grad_y", w.t(), "grad_x.1"))
    close(operator(x), x @ w)
    close(torch.autograd.grad(operator(x), x, tensor(5, 7))[0], tensor(5, 7) @ w.t())
    assert set(torch.library.opcheck(operator, (x,)).values()) == {"SUCCESS"}


def export(function, *examples):
    module = type("Exported", (torch.nn.Module,), {"forward": lambda _, x: function(x)})().eval()
    options = {"dynamic_shapes": [{0: "N"}], "custom_translation_table": clgraft.onnx_translations(), "verbose": False}
    return torch.onnx.export(module, examples, input_names=["x"], **options).model_proto


def in_clgraft(model, x):
    graph = clgraft.load_onnx(model.SerializeToString(), allow_embedded_kernels=True)
    outputs = clgraft.Model(graph)(x=x)
    return tuple(outputs[output.name] for output in model.graph.output)


def in_onnxruntime(model, x):
    library = Path(clgraft.__file__).with_name("lib") / "libclgraft_ort.so"
    if not library.exists():
        pytest.skip("libclgraft_ort is built by scripts/test-onnxruntime")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("clgraft.allow_embedded_kernels", "1")
    options.register_custom_ops_library(str(library))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return tuple(map(torch.from_numpy, session.run(None, {"x": x.numpy()})))


@pytest.fixture(scope="module")
def exported(product, even_rows):
    return export(lambda x: even_rows(product(x, x + 1, 0.5), [2, -0.25]), tensor(5, 3))


@pytest.mark.parametrize("run", [in_clgraft, in_onnxruntime])
def test_an_exported_model_runs_at_any_size(exported, run):
    onnx.checker.check_model(exported)
    assert [node.op_type for node in exported.graph.node if node.domain == "custom.ops"] == ["CustomKernel"] * 2
    for rows in (5, 8, 1):
        x = tensor(rows, 3)
        close(run(exported, x), even_rows_by_torch(0.5 * x.exp() * (x + 1), [2, -0.25]))


@pytest.mark.filterwarnings("ignore::clgraft.Notice")
@pytest.mark.parametrize("run", [in_clgraft, in_onnxruntime])
def test_an_export_has_the_kernels_files_and_conversions(tmp_path, run):
    folder = tmp_path / "source"
    (folder / "more").mkdir(parents=True)
    (folder / "more/three.h").write_text('#pragma once\n#include "three.h"\nfloat three(void) { return 3; }')
    (folder / "six.h").write_text('/*\n#include "six.h" */\n#include <three.h>\n#define SIX (2 * three())')
    (folder / "k.cl").write_text('#include "six.h"\n#include "three.h"\n' + SCALE.replace("= factor", "= SIX * factor"))
    scale = clgraft.Kernel(folder / "k.cl", build_options=f"-I {folder}/more").torch_op("tests::from_files")
    x = tensor(5, 3).half()
    model = export(lambda x: scale(x, -2), x)
    shutil.rmtree(folder)
    descriptor = model.graph.node[-1].attribute[0].s.decode()
    assert str(tmp_path) not in descriptor and "include_dirs" not in json.loads(descriptor)
    close(run(model, x), (-12 * x.float(),))


def test_a_scalar_that_follows_a_size_is_not_fixed_by_an_export(product):
    with pytest.raises(torch.onnx.OnnxExporterError, match="changes between runs"):
        export(lambda x: product(x, x, x.shape[0]), tensor(5, 3))


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in python_blocks("docs/guides/pytorch.md"):
        exec(block, names)
    x, layer = names["x"], names["layer"]
    close(names["y"], x * torch.sigmoid(1.5 * x))
    close(names["outputs"]["y"], layer(x))
    assert np.isfinite(layer.linear.weight.grad.numpy()).all() and layer.linear.weight.grad.any()
