"""Scalars, vectors and structs by value, and arrays of structs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clgraft
from helpers import random, run_command
from random_signatures import SCALARS, Signature

SETTINGS = "typedef struct { uchar on; long count; float2 gain; } settings;"
APPLY = (
    SETTINGS
    + """
kernel void k(global const float* x, global float* y, settings s) {
    int i = get_global_id(0);
    y[i] = s.on * s.gain.y * x[i] + s.count;
}"""
)
PARTICLE = "typedef struct { uchar kind; float3 at; short id; } particle;"
MOVE = PARTICLE + (
    "kernel void k(global particle* p, float by) { "
    "int i = get_global_id(0); p[i].at += by * p[i].kind; p[i].id = -p[i].id; }"
)
FIELDS = [("kind", "u1"), ("at", "f4", 3), ("id", "i2")]
AS_COMPILED = np.dtype(
    {"names": ["kind", "at", "id"], "formats": ["u1", "3f4", "i2"], "offsets": [0, 16, 32], "itemsize": 48}
)


@pytest.mark.parametrize("seed", range(3))
def test_random_signatures(seed, tmp_path):
    """Each kernel writes the bits of all the scalars that it gets."""
    signatures = [Signature(f"k{i}", [seed, i]) for i in range(8)]
    (tmp_path / "k.cl").write_text("\n".join(signature.source() for signature in signatures))
    graph = clgraft.Topology()
    for signature in signatures:
        size = [len(signature.bits())]
        node = {"kernel_files": [tmp_path / "k.cl"], "kernel_entry_point": signature.name, "gws": [1]}
        arguments = [{"output": 0}, *signature.arguments()]
        graph.add(
            "custom_gpu_primitive",
            signature.name,
            kernel_arguments=arguments,
            output_layouts=[{"data_type": "u64", "shape": size}],
            **node,
        )
        kernel = clgraft.Kernel(tmp_path / "k.cl", signature.name, shapes={"y": size}, gws=1)
        assert kernel(*signature.values()).tolist() == signature.bits(), signature.source()
    found = clgraft.Model(clgraft.Topology.from_json(graph.to_json()))()
    assert {name: bits.tolist() for name, bits in found.items()} == {item.name: item.bits() for item in signatures}

    first = signatures[0]
    run_command(
        tmp_path, f"run k.cl --entry k0 --shape y={len(first.bits())} --gws 1 --output-dir . --check {first.flags()}"
    )
    assert np.load(tmp_path / "y.npy").tolist() == first.bits()


def test_each_integer_type_takes_its_whole_range_and_no_more():
    names = [name for name, dtype in SCALARS.items() if dtype.kind in "iu"]
    code = "".join(
        f"typedef struct {{ {name} v; }} boxed_{name};"
        f"kernel void of_{name}(global {name}* y, {name} a, {name}2 b, boxed_{name} c) {{ "
        "y[0] = a; y[1] = b.y; y[2] = c.v; }"
        for name in names
    )
    for name in names:
        kernel, limits = clgraft.Kernel(code, f"of_{name}", shapes={"y": [3]}, gws=1), np.iinfo(SCALARS[name])
        for end, beyond in ((limits.min, limits.min - 1), (limits.max, limits.max + 1)):
            assert kernel(end, (0, end), [end]).tolist() == [end] * 3
            for bad in ((beyond, (0, 0), [0]), (0, (0, beyond), [0]), (0, (0, 0), [beyond]), (0, (0, 0.5), [0])):
                with pytest.raises(clgraft.Error, match=r"cannot hold|fit in 64 bits"):
                    kernel(*bad)


def test_a_struct_may_be_a_structured_scalar_of_any_layout():
    x, kernel = random(3, 5), clgraft.Kernel(APPLY)
    for align in (False, True):
        settings = np.array(
            (3, -7, (0, 0.5)), np.dtype([("on", "u1"), ("count", "i8"), ("gain", "f4", 2)], align=align)
        )
        for given in (settings, settings[()]):
            np.testing.assert_allclose(kernel(x, given), 1.5 * x - 7, 1e-6)
    fixed = clgraft.Kernel(APPLY, scalars={"s": (1, "count(x)", (0, 2))})
    assert_array_equal(fixed(x), 2 * x + 15)
    assert_array_equal(fixed(x[:2]), 2 * x[:2] + 10)
    with pytest.raises(clgraft.Error, match="holds 4 numbers, got 3"):
        kernel(x, (1, 2, 3))


def struct_model(members, code=APPLY):
    graph = clgraft.Topology()
    node = {"kernels_code": code, "kernel_entry_point": "k", "output_layouts": [{"like": 0}]}
    graph.add(
        "custom_gpu_primitive",
        "y",
        graph.input("x", [4]),
        kernel_arguments=[{"input": 0}, {"output": 0}, {"struct": members}],
        **node,
    )
    return clgraft.Model(graph)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([{"u8": 1}, {"i64": 2}], "it has 2 scalars, and the parameter 4"),
        ([{"u8": 1}, {"f64": 2}, {"f32": [1, 2]}], "scalar 1: the parameter has long there, not double"),
        ([{"i8": -1}, {"i64": 2}, {"f32": [1, 2]}], "u8 cannot hold the value -1"),
        ([{"i8": 1, "name": "on"}, {"i64": 2}, {"f32": [1, 2]}], "has uchar there, not char"),
        ([{"input": 0}], "not input"),
        ([{"f32": [1] * 5}], "a vector of 5"),
        ([], "needs members"),
    ],
)
def test_a_struct_that_is_not_the_compilers_is_refused(members, words):
    with pytest.raises(clgraft.Error, match=words):
        struct_model(members)


@pytest.mark.parametrize("alignment", [16, 32, 64])
def test_an_aligned_struct_arrives_whole_after_an_odd_one(alignment):
    code = f"""typedef struct {{ int a[6]; }} odd;
    typedef struct __attribute__((aligned({alignment}))) {{ int a[8]; }} wide;
    __kernel void k(global int* y, odd first, wide second) {{
        local int shared[8];
        const int i = get_local_id(0);
        shared[7 - i] = second.a[i] + first.a[5];
        barrier(CLK_LOCAL_MEM_FENCE);
        y[i] = shared[i];
    }}"""
    kernel = clgraft.Kernel(code, shapes={"y": [8]}, gws=8, lws=8)
    assert kernel(range(6), range(10, 18)).tolist() == list(range(22, 14, -1))


def test_a_union_is_checked_by_its_size():
    code = (
        "typedef union { "
        "int i; float f[2]; } either;"
        "kernel void k(global const float* x, global float* y, either e) { y[get_global_id(0)] = e.f[1]; }"
    )
    assert (struct_model([{"f32": 1}, {"f32": 2.5}], code)(x=random(4))["y"] == 2.5).all()
    assert (clgraft.Kernel(code, scalars={"e": "f32:1, f32:2.5"})(random(4)) == 2.5).all()
    with pytest.raises(clgraft.Error, match="take 12 bytes"):
        struct_model([{"f32": 1}] * 3, code)
    with pytest.raises(clgraft.Error, match="TYPE:VALUE"):
        clgraft.Kernel(code)


def test_a_winner_is_kept_to_the_members_that_it_was_compared_on(tmp_path):
    code = APPLY.replace(
        "y[i] =", "for (volatile int j = 0; j < DELAY; ++j) {} y[i] = DELAY == 0 && s.count == 9 ? 0 :"
    )
    engine = clgraft.Engine(tuning_file=tmp_path / "t.jsonl")
    kernel, x = (
        clgraft.Kernel(code, gws="count(x)", lws=1, tunables={"DELAY": [2_000_000, 0]}, engine=engine),
        random(3, 5),
    )
    kernel.tune({"x": x, "s": (1, 0, (0, 2))})
    assert "DELAY=0" in str(kernel.plan(x, (1, 0, (0, 2))))
    assert_array_equal(kernel(x, (1, 9, (0, 2))), 2 * x + 9)


def test_the_command_sets_members_and_large_numbers(tmp_path):
    (tmp_path / "k.cl").write_text(
        "kernel void k(global ulong* y, ulong seed, ushort2 v, double d) { "
        "y[0] = seed; y[1] = v.y; y[2] = d * 1e-300; }"
    )
    start = "run k.cl --shape y=3 --gws 1 --output-dir . --arg d=4e300 "
    run_command(tmp_path, start + "--arg seed=0xfffffffffffffffe --arg v={1,2} --save-topology t.json")
    assert np.load(tmp_path / "y.npy").tolist() == [2**64 - 2, 2, 4]
    run_command(tmp_path, f"plan t.json --set k.seed={2**64 - 1} --set k.v[1]=65535 --lowered --output low.json")
    run_command(tmp_path, "run low.json --output-dir .")
    assert np.load(tmp_path / "y.npy").tolist() == [2**64 - 1, 65535, 4]
    assert "holds 2 numbers, got 3" in run_command(tmp_path, start + "--arg seed=1 --arg v=1,2,3", 2)
    assert "65536" in run_command(tmp_path, start + "--arg seed=1 --arg v=1,65536", 2)
    run_command(tmp_path, start + f"--arg seed={2**64} --arg v=1", 2)


def particles(dtype, *shape):
    array, rng = np.zeros(shape, dtype), np.random.default_rng(0)
    array["kind"], array["at"], array["id"] = rng.integers(0, 3, shape), random(*shape, 3), rng.integers(-99, 99, shape)
    return array


def check_moved(found, before):
    assert (found.dtype, found.shape) == (before.dtype, before.shape)
    assert_array_equal(found["at"], before["at"] + np.float32(0.5) * before["kind"][..., None])
    assert_array_equal(found["id"], -before["id"])


@pytest.mark.parametrize(
    "dtype",
    [AS_COMPILED, np.dtype(FIELDS), np.dtype(FIELDS).newbyteorder(">")],
    ids=["as compiled", "packed", "big-endian"],
)
def test_arrays_of_structs(dtype, tmp_path):
    move = clgraft.Kernel(MOVE)
    for shape in ((3, 5), (70, 90)):
        p = particles(dtype, *shape)
        check_moved(move(p, 0.5), p)
        check_moved(move.update(p, 0.5), particles(dtype, *shape))
    assert not move.check(p, 0.5).findings

    (tmp_path / "k.cl").write_text(MOVE)
    np.save(tmp_path / "p.npy", np.asfortranarray(p))
    run_command(tmp_path, "run k.cl --input p.npy --arg by=0.5 --output-dir out")
    check_moved(np.load(tmp_path / "out/p.npy"), p)


def test_a_new_array_of_structs_may_leave_its_padding_unwritten():
    code = (
        PARTICLE
        + """
    kernel void k(global const particle* p, global particle* q, int last) {
        int i = get_global_id(0);
        q[i].kind = p[i].kind; q[i].at = p[i].at + 0.5f * p[i].kind; q[i].id = last == 5 ? -p[i].id : 0;
    }
    kernel void make(global particle* q) {
        int i = get_global_id(0); q[i].kind = 1; q[i].at = 2; if (i < 3) q[i].id = i; }"""
    )
    p = particles(np.dtype(FIELDS), 3, 5)
    kernel = clgraft.Kernel(code, "k", scalars={"last": "dim(p, -1)"})
    check_moved(kernel(p), p)
    assert not kernel.check(p).findings
    assert clgraft.Kernel(code, "make", shapes={"q": [3]})().tolist() == [(1, 2, 2, 2, i) for i in range(3)]
    assert clgraft.Kernel(code, "make", shapes={"q": [3]}, dtypes={"q": FIELDS})()["id"].tolist() == [0, 1, 2]
    assert clgraft.Kernel(code, "make", shapes={"q": [4]}, gws=4).check().findings
    with pytest.raises(clgraft.Error, match=r"are 15 bytes with u8, f32, f32, f32, u16, but particle is 48 bytes"):
        kernel(np.zeros(3, [*FIELDS[:2], ("id", "u2")]))


def test_a_parameter_may_have_the_name_of_a_built_in_function():
    code = "kernel void mix(global const float* length, global float* sign, float step) {"
    kernel = clgraft.Kernel(
        code + "sign[get_global_id(0)] = step * length[get_global_id(0)]; }", shapes={"sign": "length"}
    )
    assert_array_equal(kernel(step=2, length=random(3, 5)), 2 * random(3, 5))
