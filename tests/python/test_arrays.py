"""A value arrives as it is, or is refused. Only floats are rounded."""

import collections

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clgraft
from helpers import SCALE, kernel_graph, random

pytestmark = pytest.mark.filterwarnings("ignore::clgraft.Notice")


def through_a_model(values, dtype="f32"):
    graph, shape = clgraft.Topology(), ["N", "M"][: 1 + np.iterable(values[0])]
    graph.add("elementwise", "y", graph.input("x", shape, dtype), expression="x0")
    return clgraft.Model(graph)(x=values)["y"]


def through_a_constant(values, dtype="f32"):
    graph = clgraft.Topology()
    graph.add("elementwise", "y", graph.data("x", values, dtype), expression="x0")
    return clgraft.Model(graph)()["y"]


def through_a_kernel(values):
    return clgraft.Kernel(SCALE)(values, 1)


@pytest.fixture(params=[through_a_model, through_a_constant, through_a_kernel])
def passed(request):
    return request.param


@pytest.mark.parametrize(
    "values",
    [
        [2**24 + 1],
        [[0.5, 1], [2, -(2**24) - 1]],
        (0.5, 2**53 + 1),
        [0.5, np.int32(2**24 + 1)],
        [np.float32([1]), np.int32([2**24 + 1])],
        range(2**24, 2**24 + 2),
        np.int32([2**24 + 1]),
        np.int64([2**53 + 1]),
        np.int64([2**63 - 1]),
        np.uint64([2**64 - 1]),
    ],
    ids=repr,
)
def test_an_integer_that_would_change_is_refused(passed, values):
    with pytest.raises(clgraft.Error, match="cannot hold its value"):
        passed(values)


@pytest.mark.parametrize("values", [[0.1, 0.2], [2**24 + 1.0, 2**40, -3], np.int64([2**24 + 2, -(2**63)]), [True, 2]])
def test_floats_are_rounded_and_exact_integers_pass(passed, values):
    assert_array_equal(passed(values), np.float32(values), strict=True)


@pytest.mark.parametrize("passed", [through_a_model, through_a_constant])
def test_half_precision_holds_fewer_integers(passed):
    assert_array_equal(passed([0.1, 2048], "f16"), np.float16([0.1, 2048]), strict=True)
    for values in ([2049], [0.5, 2049], np.int16([2049])):
        with pytest.raises(clgraft.Error, match="cannot hold its value 2049"):
            passed(values, "f16")


def test_a_mask_is_not_dropped(passed):
    x = random(2, 3)
    assert_array_equal(passed(np.ma.array(x, mask=False)), x, strict=True)
    masked = np.ma.array(x, mask=x == x[1, 2])
    wrapper = type("Wrapper", (), {"__array__": lambda *_, **__: masked, "__getitem__": lambda _, i: masked[i]})()
    for values in (masked, masked.astype(np.float64), list(masked), collections.deque(masked), wrapper):
        with pytest.raises(clgraft.Error, match="masked"):
            passed(values)


def test_pytorch_views_have_their_own_values(passed):
    torch = pytest.importorskip("torch", reason="PyTorch comes with scripts/test-python --all")
    x = random(5, 3)
    negative = torch.complex(torch.zeros(5, 3), torch.from_numpy(x)).conj().imag
    assert negative.is_neg()
    assert_array_equal(passed(negative), -x)
    assert_array_equal(passed(list(negative)), -x)
    with pytest.raises(clgraft.Error, match="detach"):
        passed([torch.ones(2, requires_grad=True)])


def scaled(x, factor):
    model = clgraft.Model(kernel_graph(SCALE, "scale", [5, 3], {"f32": 2, "name": "factor"}))
    model.set_parameter("y", "factor", factor)
    return model(x=x)["y"]


def test_scalars_arrive_as_they_are():
    x, scale = random(5, 3), clgraft.Kernel(SCALE)
    for call in (scaled, scale):
        for factor in (2**24 + 1, np.int64(2**24 + 1), np.array(2**24 + 1)):
            with pytest.raises(clgraft.Error, match="cannot hold the integer 16777217"):
                call(x, factor)
        with pytest.raises(clgraft.Error, match="masked"):
            call(x, np.ma.masked)
        assert_array_equal(call(x, 2**24 + 1.0), x * 2**24)
    factor = np.array(2.0)
    assert_array_equal(scale(x, factor), 2 * x)
    factor[...] = 4
    assert_array_equal(scale(x, factor), 4 * x)


def test_a_model_is_tuned_at_its_parameters(tmp_path):
    source = """kernel void k(global const float* x, global float* y, int n) {
        if (STEP == 1) for (volatile int i = 0; i < 100000; ++i) {}
        y[get_global_id(0)] = n / STEP * STEP * x[get_global_id(0)]; }"""
    graph = kernel_graph(source, "k", [5, 3], {"i32": 7, "name": "n"}, lws=[1], tunables={"STEP": [1, 8]})
    model, x = clgraft.Model(graph, clgraft.Engine(tuning_file=tmp_path / "tuning.jsonl")), random(5, 3)
    model.set_parameter("y", "n", 64)
    model.tune({"x": x})
    for n, step in ((64, 8), (7, 1)):
        model.set_parameter("y", "n", n)
        assert f"STEP={step}" in str(model.plan())
        assert_array_equal(model(x=x)["y"], n * x)
