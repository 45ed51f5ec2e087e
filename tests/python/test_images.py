"""Images, samplers and the global offset."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clgraft
from helpers import random, run_command

SOURCE = """
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
#define AT (int2)(get_global_id(0), get_global_id(1))
#define AT3 (int4)(AT, get_global_id(2), 0)
#define RIGHT (int2)(1, 0)
float4 fetch(read_only image2d_t from) { return read_imagef(from, edge, AT + RIGHT); }
kernel void of_f(read_only image2d_t x, write_only image2d_t y) { write_imagef(y, AT, fetch(x)); }
kernel void of_i(read_only image2d_t x, write_only image2d_t y) {
    write_imagei(y, AT, read_imagei(x, edge, AT + RIGHT)); }
kernel void of_u(read_only image2d_t x, write_only image2d_t y) {
    write_imageui(y, AT, read_imageui(x, edge, AT + RIGHT)); }
kernel void volume(read_only image3d_t x, write_only image3d_t y) {
    write_imagef(y, AT3, read_imagef(x, edge, AT3 + (int4)(0, 0, 1, 0))); }
kernel void layers(read_only image2d_array_t x, write_only image2d_array_t y) {
    write_imagef(y, AT3, 2 * read_imagef(x, edge, AT3)); }
kernel void sampled(read_only image2d_t x, sampler_t s, float2 scale, global float4* y) {
    y[AT.y * get_global_size(0) + AT.x] = read_imagef(x, s, (convert_float2(AT) + (float2)(1, 0.5f)) * scale);
}
kernel void dot_in(write_only image2d_t y) { write_imagef(y, (int2)(2, 1), (float4)(9)); }
"""
PLANE = {"gws": ["dim(x, 1)", "dim(x, 0)"], "shapes": {"y": "x"}}


def source_of(name):
    """One kernel, with what comes before them all."""
    start, *kernels = SOURCE.split("kernel void ")
    return start + "kernel void " + next(text for text in kernels if text.startswith(name))


@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,)])
@pytest.mark.parametrize(("name", "dtypes"), [("of_f", "fe"), ("of_i", "bhi"), ("of_u", "BHI")])
def test_each_type_and_number_of_channels(name, dtypes, channels):
    for dtype in map(np.dtype, dtypes):
        kernel = clgraft.Kernel(source_of(name), dtypes={"y": dtype}, **PLANE)
        for seed in range(2):
            x = (random(3, 5, *channels, seed=seed) * 40).astype(int).astype(dtype)
            assert_array_equal(kernel(x), x[:, [1, 2, 3, 4, 4]], strict=True)
    assert not kernel.check(x).findings


def test_bytes_that_are_read_as_floats_are_normalised():
    x = np.arange(45, dtype=np.uint8).reshape(3, 5, 3) * 5
    assert_allclose(clgraft.Kernel(SOURCE, "of_f", **PLANE)(x), x[:, [1, 2, 3, 4, 4]] / 255, 1e-6)
    assert_array_equal(clgraft.Kernel(SOURCE, "of_f", dtypes={"y": np.uint8}, **PLANE)(x), x[:, [1, 2, 3, 4, 4]])


def test_volumes_and_arrays():
    sizes, x = {"gws": ["dim(x, 2)", "dim(x, 1)", "dim(x, 0)"], "shapes": {"y": "x"}}, random(3, 4, 5, 2)
    assert_array_equal(clgraft.Kernel(SOURCE, "volume", **sizes)(x), x[[1, 2, 2]])
    assert_array_equal(clgraft.Kernel(SOURCE, "layers", **sizes)(x[..., 0]), 2 * x[..., 0])


def test_samplers(tmp_path):
    def sample(flags, x, scale):
        return clgraft.Kernel(SOURCE, "sampled", scalars={"s": flags}, shapes={"y": [2, 4, 4]}, gws=[4, 2])(x, scale)

    x = random(2, 4, 4)
    assert_allclose(
        sample("CLK_ADDRESS_CLAMP_TO_EDGE|CLK_FILTER_LINEAR", x, (1, 1)), (x + x[:, [1, 2, 3, 3]]) / 2, 0, 1e-6
    )
    assert_array_equal(sample("CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT", x, (0.25, 0.5)), np.roll(x, -1, 1))
    # What an image lacks is zero, and its alpha one.
    for channels in (1, 2, 3):
        found = sample("CLK_ADDRESS_CLAMP_TO_EDGE", x[..., :channels], (1, 1))
        assert (found[..., channels:] == [0, 0, 0, 1][channels:]).all()
    for flags, words in {
        "CLK_LINEAR": "no flag",
        "CLK_ADDRESS_REPEAT": "needs CLK_NORM",
        "CLK_FILTER_LINEAR|CLK_FILTER_NEAREST": "two",
    }.items():
        with pytest.raises(clgraft.Error, match=words):
            sample(flags, x, (1, 1))

    (tmp_path / "k.cl").write_text(SOURCE)
    np.save(tmp_path / "x.npy", x)
    words = "run k.cl --entry sampled --input x.npy --shape y=x --gws 4,2 --arg scale=1 --output-dir ."
    assert "--arg s=FLAGS" in run_command(tmp_path, words, 2)
    run_command(tmp_path, words + " --arg s=CLK_ADDRESS_CLAMP --check=deep")
    assert_array_equal(np.load(tmp_path / "y.npy"), np.pad(x[:, 1:], [(0, 0), (0, 1), (0, 0)]))


def test_an_image_can_be_filled_or_updated_and_a_check_finds_its_gaps():
    x = random(2, 3, 3)
    expected = x.copy()
    expected[1, 2] = 9
    assert_array_equal(clgraft.Kernel(SOURCE, "dot_in", gws=1)(x), expected)
    filled = clgraft.Kernel(SOURCE, "dot_in", gws=1, shapes={"y": [2, 3]}, fills={"y": 1})()
    assert filled.tolist() == [[1, 1, 1], [1, 1, 9]]
    for shape in ([2, 3, 3], [2, 3, 4]):
        (finding,) = clgraft.Kernel(SOURCE, "dot_in", gws=1, shapes={"y": shape}).check().findings
        assert finding.count == 5 * shape[-1]


@pytest.mark.parametrize(
    ("name", "x", "words"),
    [
        ("of_f", random(3, 5, 5), "1 to 4 channels"),
        ("of_f", random(2, 3, 5, 4), r"\[H, W\]"),
        ("of_f", np.ones((3, 5), np.int32), "i32 needs read_imagei"),
        ("of_u", random(3, 5), "f32 needs read_imagef"),
        ("of_f", random(1, 100_000), "above the device's limit"),
    ],
)
def test_a_tensor_that_the_image_would_misread_is_refused(name, x, words):
    with pytest.raises(clgraft.Error, match=words):
        clgraft.Kernel(SOURCE, name, **PLANE)(x)


def test_a_global_offset(tmp_path):
    code = "kernel void k(global float* y) { y[get_global_id(1) * 5 + get_global_id(0)] += get_global_offset(0); }"
    kernel = clgraft.Kernel(code, in_place="y", gws=[2, 1], global_offset=[3, "dim(y, 0) - 1"])
    for rows in (2, 7, 4):
        expected = random(rows, 5)
        expected[-1, 3:] += 3
        assert_array_equal(kernel(random(rows, 5)), expected)
    (tmp_path / "k.cl").write_text(code)
    np.save(tmp_path / "y.npy", random(4, 5))
    np.save(tmp_path / "expected.npy", expected)
    run_command(tmp_path, "run k.cl --input y.npy --gws 2,1 --global-offset 3,3 --expect expected.npy --check")
    assert "past the end" in run_command(tmp_path, "run k.cl --input y.npy --gws 2,1 --global-offset 4,3 --check", 1)
    assert "negative" in run_command(tmp_path, "run k.cl --input y.npy --gws 2,1 --global-offset=-1,0", 2)
    assert "global_offset has 1" in run_command(tmp_path, "run k.cl --input y.npy --gws 2,1 --global-offset 1", 2)
