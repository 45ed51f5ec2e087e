"""A Kernel's default shape and work size are guesses, and its own faults are errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clgraft
from helpers import random


def kernel(scalar, statement, **settings):
    parameters = f"global const float* x, global float* y{', ' + scalar if scalar else ''}"
    source = f"#include <clgraft/fault.h>\nkernel void k({parameters}) {{ int i = get_global_id(0); {statement}; }}"
    return clgraft.Kernel(source, **settings)


@pytest.mark.parametrize("rows", [3, 9001])
@pytest.mark.parametrize(
    ("scalar", "statement", "fits", "misfits", "finding"),
    [
        ("int n", "if (i < n) y[i] = x[i]", 2**20, 4, "unwritten"),
        ("float n", "if (i < n) y[i] = x[i]", 1e9, 4.5, "unwritten"),
        ("int n", "y[i + n] = x[i]", 0, 3, "past the end"),
        ("int n", "y[i + n] = x[i]", 0, 3_000_000, "past the end"),
        ("long n", "y[i + n] = x[i]", 0, -700_000, "before the start"),
        ("int n", "y[i] = x[i + n]", 0, 5, "outside argument 0"),
        ("int n", "y[i] = x[i + n]", 0, 500_000, "past the end of argument 0"),
        ("int n", "y[i] = x[i]; y[i + n] *= n == 0", 0, 2_000_000_000, "past the end"),
        ("int n", "y[i * n] = x[i]", 1, 4000, "past the end"),
    ],
)
def test_each_new_scalar_is_checked(rows, scalar, statement, fits, misfits, finding):
    copy, x = kernel(scalar, statement), random(rows, 5)
    assert_array_equal(copy(100 * x, fits), 100 * x)
    for _ in range(2):
        with pytest.raises(clgraft.Error, match=f"(?s)give gws and shapes.*{finding}"):
            copy(x, misfits)
    assert_array_equal(copy(x, fits), x)


@pytest.mark.parametrize("rows", [3, 9001])
def test_no_call_sees_an_earlier_result(rows):
    positive, x = kernel("", "if (x[i] > 0) y[i] = x[i]"), random(rows, 5)
    positive(np.abs(x) + 100)
    assert_array_equal(positive(x), np.maximum(x, 0))


def test_a_setting_in_a_small_array_is_checked_as_a_scalar_is():
    source = "kernel void k(global const float* x, global const int* at, global float* y) {"
    shift = clgraft.Kernel(source + "y[get_global_id(0) + *at] = x[get_global_id(0)]; }", shapes={"y": "x"})
    x = random(3, 7)
    assert_array_equal(shift(x, np.int32([0])), x)
    with pytest.raises(clgraft.Error, match="past the end"):
        shift(x, np.int32([4]))


def test_a_fill_does_not_hide_a_wrong_shape():
    settings = {"gws": "dim(x, 0)", "scalars": {"n": "dim(x, 1)"}, "fills": {"y": 0}}
    statement, x = "for (int j = 0; j < n; ++j) y[i] += x[i * n + j]", random(3, 5)
    with pytest.raises(clgraft.Error, match="unwritten"):
        kernel("int n", statement, **settings)(x)
    assert_allclose(kernel("int n", statement, shapes={"y": ["dim(x, 0)"]}, **settings)(x), x.sum(1), atol=1e-6)
    rectified = np.maximum(x, 0)
    assert_array_equal(kernel("", "y[i] += x[i]", gws="count(x)", fills={"y": 1})(rectified), rectified + 1)


def test_a_kernel_reports_a_fault():
    root = kernel("CLGRAFT_FAULTS", "if (x[i] < 0) CLGRAFT_FAULT(i); y[i] = sqrt(x[i])", fault="element {} is negative")
    x = np.abs(random(3, 5))
    bad = x.copy()
    bad[2, 1] = -1
    for _ in range(2):
        with pytest.raises(clgraft.Error, match="element 11 is negative") as raised:
            root(bad)
        assert raised.value.node == "k"
        assert_allclose(root(x), np.sqrt(x), rtol=1e-6)


def test_a_bad_token_leaves_the_model_usable():
    table, graph = random(50, 7), clgraft.Topology()
    graph.input("ids", ["N"], "i64")
    graph.add("gather", "lookup", [graph.data("table", table), "ids"])
    model = clgraft.Model(graph)
    for count in (3, 20_000):
        ids = np.arange(count) % 50
        with pytest.raises(clgraft.Error, match='"lookup": the index 50 is outside axis 0'):
            model(ids=np.append(ids[:-1], 50))
        assert_array_equal(model(ids=ids)["lookup"], table[ids])
