"""Plain calls with PyTorch's tensors."""

import gc

import numpy as np
import pytest

import clgraft
from helpers import SCALE, kernel_graph, random

torch = pytest.importorskip("torch", reason="PyTorch comes with scripts/test-python --all")
pytestmark = pytest.mark.filterwarnings("error::clgraft.Notice")

AXPY = "kernel void axpy(T a, global const T* x, global T* y) { y[get_global_id(0)] += a * x[get_global_id(0)]; }"
TWICE = "kernel void twice(global const T* x, global T* y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"


def tensor(*shape, seed=0):
    return torch.tensor(random(*shape, seed=seed))


def same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.fixture(scope="module", params=["kernel", "model"])
def twice(request):
    if request.param == "kernel":
        return clgraft.Kernel(TWICE)
    model = clgraft.Model(kernel_graph(SCALE, "scale", ["N", "M"], {"f32": 2}))
    return lambda x, **out: model(x=x, **out)["y"]


@pytest.mark.parametrize("shape", [(5, 3), (301, 203), (0, 3), ()])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.int64])
def test_tensors_in_give_tensors_out(dtype, shape):
    x, twice = (9 * tensor(*shape)).to(dtype), clgraft.Kernel(TWICE)
    out = torch.zeros_like(x)
    same(twice(x.t()), 2 * x.t())
    assert twice(x, out=out) is out
    same(out, 2 * x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_parameter_works_and_its_gradient_is_never_skipped(dtype):
    weight, twice = torch.nn.Parameter(tensor(5, 3).to(dtype)), clgraft.Kernel(TWICE)
    for y in (twice(weight), twice(weight, out=torch.empty(5, 3, dtype=dtype))):
        same(y, 2 * weight)
        with pytest.raises(clgraft.Error, match="no gradient"):
            (y + weight).sum().backward()
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not twice(weight).requires_grad
    with pytest.raises(clgraft.Error, match="detach"):
        twice([weight])
    assert not twice.check(weight).findings


def test_other_ways_to_lose_a_gradient(twice):
    x, weight = tensor(5, 3), torch.nn.Parameter(tensor(5, 3))
    for out in (np.empty((5, 3), np.float32), clgraft.DeviceArray(x)):
        with pytest.raises(clgraft.Error, match="would lose"):
            twice(weight, out=out)
    overwritten = twice(x, out=3 * weight)
    for y in (twice(weight), overwritten, clgraft.Kernel(SCALE)(x, weight[0, 0])):
        with pytest.raises(clgraft.Error, match="no gradient"):
            y.sum().backward()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(clgraft.Error, match="forward-mode"):
        twice(torch.autograd.forward_ad.make_dual(x, x))
    for transformed in (
        lambda: torch.func.grad(lambda x: twice(x).sum())(x),
        lambda: torch.func.jvp(twice, (x,), (x,)),
    ):
        with pytest.raises((clgraft.Error, RuntimeError)):
            transformed()


@pytest.mark.parametrize("shape", [(5, 3), (301, 203)])
def test_autograd_learns_of_writes(twice, shape):
    weight, axpy = torch.nn.Parameter(tensor(*shape)), clgraft.Kernel(AXPY)
    for write in (
        lambda x: twice(x, out=x),
        lambda x: axpy.update(1, x, x),
        lambda x: twice(x, out=clgraft.from_dlpack(x, copy=False)),
    ):
        x = tensor(*shape, seed=1)
        loss = (weight * x).sum()
        write(x)
        same(x, 2 * tensor(*shape, seed=1))
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_parameter_is_updated_only_under_no_grad():
    weight, step, axpy = torch.nn.Parameter(tensor(5, 3)), tensor(5, 3, seed=1), clgraft.Kernel(AXPY)
    for target in (weight, weight[:]):
        with pytest.raises(clgraft.Error, match="no_grad"):
            axpy.update(2, step, target)
    with torch.no_grad():
        assert axpy.update(2, step, weight) is weight
    same(weight.data, tensor(5, 3) + 2 * step)
    assert weight.is_leaf and weight.requires_grad


def test_tensors_that_cannot_be_written(twice):
    x = tensor(5, 3)
    for out in (torch.zeros(3).expand(5, 3), torch.complex(x, x).conj().imag):
        with pytest.raises(clgraft.Error, match="writable"):
            twice(x, out=out)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dlpack_both_ways(dtype):
    x, twice = tensor(5, 3).to(dtype), clgraft.Kernel(TWICE)
    borrowed = clgraft.from_dlpack(x, copy=False)
    assert torch.from_dlpack(borrowed).data_ptr() == x.data_ptr()
    result = twice(borrowed)
    lent = torch.from_dlpack(result)
    lent += lent
    same(torch.from_dlpack(twice(result)), 8 * x)
    del result
    gc.collect()
    twice(borrowed)
    same(lent, 4 * x)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_plain_call_in_a_compiled_function_is_a_graph_break(twice):
    x = tensor(5, 3)
    compiled = torch.compile(lambda x: twice(x + 1) - 3, backend="aot_eager")
    for given in (x, -x):
        same(compiled(given), 2 * (given + 1) - 3)
