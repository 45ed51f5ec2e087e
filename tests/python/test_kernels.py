import ctypes
import mmap
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clgraft
from helpers import HANDSHAKE, ROOT, SCALE, kernel_graph, random

SUMS = """kernel void sums(global const float* x, global float* y, global int* calls, local float* part, int n) {
    const int i = get_global_id(0), lane = get_local_id(0);
    part[lane] = i < n ? x[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane != 0) return;
    float total = 0;
    for (int j = 0; j < GROUP; ++j) total += part[j];
    y[get_group_id(0)] = total;
    atomic_inc(calls);
}"""


@pytest.fixture(scope="module")
def scale():
    return clgraft.Kernel(SCALE)


class Tensor:
    """It offers DLPack alone."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def misaligned(array, offset):
    moved = np.ndarray(array.shape, array.dtype, clgraft.empty([array.nbytes + offset], np.uint8), offset)
    moved[...] = array
    return moved


def read_only(array):
    pages = mmap.mmap(-1, array.nbytes)
    pages[:] = array.tobytes()
    moved = np.frombuffer(pages, array.dtype).reshape(array.shape)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(moved.ctypes.data), ctypes.c_size_t(array.nbytes), 1) == 0
    moved.flags.writeable = False
    return moved


FORMS = {
    "plain": lambda x: x,
    "transposed": lambda x: x.T,
    "backwards": lambda x: x[::-1, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
    "big-endian": lambda x: x.astype(">f4"),
    "odd address": lambda x: misaligned(x, 1),
    "read-only pages": read_only,
    "empty": lambda x: x[:0],
    "rank 0": lambda x: x[1, 2, ...],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(5, 3), (301, 203)])
@pytest.mark.parametrize("form", FORMS)
def test_any_array(scale, form, shape):
    x = FORMS[form](random(*shape))
    assert_array_equal(scale(x, 2.5), x.astype(np.float32) * np.float32(2.5), strict=True)


def test_dlpack(scale):
    x = random(301, 203)[::2].T
    assert_array_equal(scale(factor=np.float32(-3), x=Tensor(x)), -3 * x)


def test_results_outlive_later_calls(scale):
    arrays = [random(rows, 7, seed=seed) for seed in range(2) for rows in (3, 9000, 3, 9001)]
    results = [scale(x, index) for index, x in enumerate(arrays)]
    for index, (x, y) in enumerate(zip(arrays, results, strict=True)):
        assert_array_equal(y, index * x)
    assert np.signbit(scale(np.ones(1, np.float32), -0.0))


def test_other_types_are_converted_or_refused(scale):
    with pytest.warns(clgraft.Notice, match="float64 values are converted") as notices:
        assert_array_equal(scale(np.array([1.5, np.inf]), 2), [3, np.inf])
    assert notices[0].filename == __file__
    with pytest.raises(clgraft.Error, match="cannot hold its value 1e\\+300"):
        scale(np.array([1, 1e300]), 2)
    with pytest.raises(clgraft.Error, match="complex128"):
        scale(np.array([1j]), 2)
    integers = clgraft.Kernel(SCALE.replace("float", "int"))
    with pytest.raises(clgraft.Error, match="cannot hold its value 4294967296"):
        integers(np.array([2**32]), 1)
    with pytest.raises(clgraft.Error, match="astype"):
        integers(np.array([0.5]), 1)
    with pytest.raises(clgraft.Error, match="2.5"):
        integers(np.ones(1, np.int32), 2.5)


@pytest.mark.parametrize("offset", [0, 16, 32])
def test_wide_loads_get_aligned_storage(offset):
    x = misaligned(random(1031, 32), offset)
    assert_array_equal(clgraft.Kernel(SCALE.replace("float*", "float16*"))(x, 2), 2 * x)
    cast = "if (i % 16 == 0) *(global float16*)(y + i) = 2 * *(global const float16*)(x + i)"
    assert_array_equal(each("global const float* x, global float* y", cast)(x), 2 * x)
    graph = kernel_graph(SCALE.replace("float*", "float16*"), "scale", x.shape, {"f32": 2}, gws=["count(0) / 16"])
    assert_array_equal(clgraft.Model(graph)(x=x)["y"], 2 * x)


def test_arrays_are_used_in_place_without_the_gil():
    kernel = clgraft.Kernel(HANDSHAKE, shapes={"y": [1]}, gws=[1])
    if kernel.engine.device.platform != "Portable Computing Language":
        pytest.skip("only PoCL lets the host see a running kernel's memory")
    x = np.zeros(100_000, np.int32)

    def answer():
        while x[1] == 0:
            time.sleep(0.001)
        x[0] = 42

    threading.Thread(target=answer, daemon=True).start()
    assert kernel(x) == [42]


def test_threads_share_a_kernel(scale):
    def work(index):
        x = random(1 + index % 3 * 4000, 5, seed=index)
        assert_array_equal(scale(x, index), index * x)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))


def test_groups_fills_and_several_outputs():
    settings = {
        "shapes": {"y": ["ceil_div(count(x), 8)"], "calls": [1]},
        "gws": ["round_up(count(x), 8)"],
        "scalars": {"n": "count(x)"},
        "fills": {"calls": 0},
        "defines": {"GROUP": 8},
    }
    kernel = clgraft.Kernel(SUMS, lws=[8], buffer_bytes={"part": 32}, **settings)
    x = random(7, 3)
    for same in (kernel, pickle.loads(pickle.dumps(kernel))):
        y, calls = same(x)
        assert_allclose(y, np.add.reduceat(x.ravel(), [0, 8, 16]), atol=1e-5)
        assert calls == [3]
    with pytest.raises(clgraft.Error, match="needs:\n  lws=SIZES: it works in groups"):
        clgraft.Kernel(SUMS, buffer_bytes={"part": 32}, **settings)
    with pytest.raises(clgraft.Error, match='buffer_bytes={"part": SIZE}'):
        clgraft.Kernel(SUMS, lws=[8], **settings)(x)


def test_defaults_that_do_not_fit_are_refused():
    halves = SCALE.replace("y[get_global_id(0)]", "y[get_global_id(0) / 2]")
    with pytest.raises(clgraft.Error, match="give gws and shapes"):
        clgraft.Kernel(halves)(random(5, 3), 1)
    (finding,) = clgraft.Kernel(halves).check(random(5, 3), 1).findings
    assert (finding.kind, finding.index, finding.count) == (clgraft.CheckKind.NEVER_WRITTEN, (2, 2), 7)
    assert (finding.node, finding.parameter) == ("scale", "y")
    two = clgraft.Kernel(SCALE.replace("float factor", "global const float* w").replace("factor", "*w"))
    with pytest.raises(clgraft.Error, match='shapes={"y": SIZES}.*one shape'):
        two(random(5), random(1))


def test_a_store_hook_is_the_first_output():
    source = """float unit_store(float v) { return -v; }
        kernel void k(global const float* x, CLGRAFT_OUTPUT, global int* places) {
            const int i = get_global_id(0);
            CLGRAFT_STORE(i, unit_store(x[i]));
            places[i] = i; }"""
    x = random(5, 3)
    y, places = clgraft.Kernel(source)(x)
    assert (y == -x).all() and (places.ravel() == np.arange(15)).all()
    with pytest.raises(clgraft.Error, match="must come before"):
        clgraft.Kernel(source.replace("CLGRAFT_OUTPUT, global int* places", "global int* places, CLGRAFT_OUTPUT"))


def test_no_size_is_guessed_where_a_check_could_miss_the_fault(tmp_path):
    (tmp_path / "lane.h").write_text("#define LANE get_local_id(0)")
    (tmp_path / "k.cl").write_text('#include "lane.h"\n' + SCALE.replace("factor *", "LANE *"))
    with pytest.raises(clgraft.Error, match="works in groups"):
        clgraft.Kernel(tmp_path / "k.cl")
    with pytest.raises(clgraft.Error, match="one work-item for each element"):
        clgraft.Kernel(SCALE.replace("get_global_id(0)", "0"))
    with pytest.raises(clgraft.Error, match="several dimensions"):
        clgraft.Kernel(SCALE.replace("factor *", "get_global_id(1) *"))
    with pytest.raises(clgraft.Error, match="works in groups"):
        clgraft.Kernel(SCALE.replace("{", "{ barrier(CLK_GLOBAL_MEM_FENCE);"))
    with pytest.raises(clgraft.Error, match="undefined contents"):
        clgraft.Kernel(SCALE.replace("= factor", "+= factor") + "// barrier")(random(5, 3), 1)


def test_layout_defines_and_expressions_see_the_arrays():
    source = """kernel void k(global const INPUT0_TYPE* x, global OUTPUT0_TYPE* y) {
        y[get_global_id(0)] = x[get_global_id(0)] / 2 + N; }"""
    kernel = clgraft.Kernel(source, defines={"N": {"expr": "count(x)"}})
    for x, expected in ((np.int32([3, 2**25 + 2]), [3, 2**24 + 3]), (np.float32([3, 5, 1]), [4.5, 5.5, 3.5])):
        assert kernel(x).dtype == x.dtype and kernel(x).tolist() == expected


def each(parameters, statement, before="", **settings):
    source = f"{before}\nkernel void k({parameters}) {{ const int i = get_global_id(0); {statement}; }}"
    return clgraft.Kernel(source, **settings)


def test_a_hook_takes_no_type_from_integers():
    gather = each("global const int* at, global const float* x, CLGRAFT_OUTPUT", "CLGRAFT_STORE(i, x[at[i]])")
    assert_array_equal(gather(np.int32([1, 0]), np.float32([0.25, 1.5])), np.float32([1.5, 0.25]), strict=True)
    halve = ("global const uchar* x, CLGRAFT_OUTPUT", "CLGRAFT_STORE(i, x[i] / 2.f)")
    with pytest.raises(clgraft.Error, match='dtypes={"output"'):
        each(*halve)(np.uint8([1, 255]))
    assert_array_equal(
        each(*halve, dtypes={"output": np.float16})(np.uint8([1, 255])), np.float16([0.5, 127.5]), strict=True
    )


@pytest.mark.filterwarnings("ignore::clgraft.Notice")
def test_types_follow_the_inputs_as_the_kernel_gets_them():
    halves = np.float32([0.5, 1.5])
    fixed = each("global const float* x, global OUTPUT0_TYPE* y", "y[i] = x[i] / 2")
    assert_array_equal(fixed([1, 3]), halves, strict=True)
    generic = ("global const INPUT0_TYPE* x, global OUTPUT0_TYPE* y", "y[i] = x[i] / 2")
    for settings in ({"input_layouts": [{"data_type": "f32"}]}, {"dtypes": {"x": "f32"}}):
        assert_array_equal(each(*generic, **settings)(np.int32([1, 3])), halves, strict=True)
    both = ("global const int* x, global OUTPUT0_TYPE* y, global OUTPUT1_TYPE* z", "y[i] = z[i] = x[i]")
    x = np.int32([2**24 + 1])
    for settings, types in (({}, "ii"), ({"dtypes": {"z": np.int64}}, "il")):
        for result, code in zip(each(*both, **settings)(x), types, strict=True):
            assert_array_equal(result, x.astype(code), strict=True)

    named = ("global const real* x, global real* y", "y[i] = x[i] / 2", "typedef float real;")
    assert_array_equal(each(*named)([1, 3]), halves, strict=True)
    assert_array_equal(each(*named, dtypes=dict.fromkeys("xy", np.float32))([1, 3]), halves, strict=True)
    with pytest.raises(clgraft.Error, match="real is float"):
        each(*named, dtypes=dict.fromkeys("xy", np.int32))([1, 3])


def test_typedefs_stand_for_their_types():
    before = "typedef float4 quad; typedef long wide; typedef enum { PLUS, MINUS } way;"
    kernel = each("global const quad* x, global quad* y, wide n, way s", "y[i] = s == MINUS ? x[i] - n : x[i]", before)
    x = random(3, 8)
    assert_array_equal(kernel(x, -(2**33), 1), x + np.float32(2**33), strict=True)


def test_tunables_may_change_the_width():
    wide = (
        "global const T* x, global T* y",
        "y[i] = 2 * x[i]",
        "#if W == 4\n#define T float4\n#else\n#define T float\n#endif",
    )
    with pytest.raises(clgraft.Error, match="needs:\n  gws="):
        each(*wide, tunables={"W": [4, 1]})
    kernel = each(*wide, tunables={"W": [4, 1]}, constraints=iter(["count(x) % W == 0"]), gws="count(x) / W")
    for x in (random(7, 3), random(4, 3)):
        assert_array_equal(kernel(x), 2 * x)


def test_a_variant_names_inputs_and_gets_aligned_storage(tmp_path):
    (tmp_path / "wide.cl").write_text(SCALE.replace("float*", "float16*").replace("factor *", "-factor *"))
    variant = {
        "name": "wide",
        "guard": "count(x) % 16 == 0",
        "kernel_files": [tmp_path / "wide.cl"],
        "gws": "count(x) / 16",
    }
    kernel = clgraft.Kernel(SCALE, gws="count(x)", shapes={"y": "x"}, variants=[variant])
    for x, factor in ((misaligned(random(1031, 32), 16), -2), (random(5, 3), 2)):
        assert_array_equal(kernel(x, 2), factor * x)


@pytest.mark.parametrize("gws", [15, "15", "count(x)", ["count(x)"]])
def test_a_lone_size_is_a_list_of_one(gws):
    x = random(5, 3)
    assert (clgraft.Kernel(SCALE, gws=gws, lws=5, shapes={"y": "x"})(x, 2) == 2 * x).all()


def test_integer_scalars_keep_all_their_digits():
    kernel = clgraft.Kernel("kernel void k(global long* y, long seed) { *y = seed; }", gws=1, shapes={"y": [1]})
    assert kernel(np.int64(2**62 + 1)) == [2**62 + 1]
    with pytest.raises(clgraft.Error, match="i64 cannot hold"):
        kernel(2**63)


def test_a_setting_of_zero_is_not_taken_for_its_default():
    with pytest.raises(clgraft.Error, match="tolerance must be above zero"):
        clgraft.Kernel(SCALE).tune({"x": random(5, 3), "factor": 1}, tolerance=0)


def test_a_wrong_call_is_told_what_is_wrong(scale):
    x = random(3)
    with pytest.raises(TypeError, match="the call lacks factor$"):
        scale(x)
    with pytest.raises(TypeError, match="it has no parameter factr$"):
        scale(x, factr=2)
    with pytest.raises(TypeError, match=r"gives all of \(x, y, factor\)"):
        scale(x, 1, 2, 3)


def test_a_misspelt_setting_is_answered_with_the_kernels_own():
    with pytest.raises(clgraft.Error, match='no setting "shape". Did you mean "shapes"'):
        clgraft.Kernel(SCALE, shape={"y": [3]})
    with pytest.raises(clgraft.Error, match='unknown key "define".*"defines".*Kernel also takes: entry_point, shapes'):
        clgraft.Kernel(SCALE, define={"A": 1})


def test_wrong_calls(scale):
    x = random(3)
    for arguments, named in (([x], {}), ([x, 1, 2, 3], {}), ([x], {"x": x}), ([x], {"z": x, "factor": 1})):
        with pytest.raises(TypeError, match=r"takes \(x, factor\) and returns \(y\)"):
            scale(*arguments, **named)
    with pytest.raises(clgraft.Error, match="shapes names"):
        clgraft.Kernel(SCALE, shapes={"z": [1]})
    with pytest.raises(clgraft.Error, match="entry_point must name"):
        clgraft.Kernel(SCALE + SCALE.replace("scale", "other"))
    with pytest.raises(clgraft.Error, match="pathlib.Path"):
        clgraft.Kernel("scale.cl")


def test_a_build_error_has_its_node_and_log(tmp_path):
    path = tmp_path / "mein Kérnel.cl"
    path.write_text("\n" + SCALE.replace("factor *", "factr *"))
    with pytest.raises(clgraft.Error) as raised:
        clgraft.Kernel(path, "scale")
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (error.status, error.node) == (clgraft.Status.BUILD_FAILED, "scale")
        assert "mein Kérnel.cl:3" in error.build_log and "factr" in error.build_log


@pytest.fixture
def interruptible():
    """A shell starts background jobs with SIGINT ignored, and Python then raises no KeyboardInterrupt."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_tuning(tmp_path, interruptible):
    source = """kernel void k(global const float* x, global float* y, float a) {
        float sum = a * x[get_global_id(0)];
        for (volatile int i = 0; i < DELAY; ++i) {}
        y[get_global_id(0)] = sum + (DELAY == 7); }"""
    engine = clgraft.Engine(tuning_file=tmp_path / "tuning.jsonl")
    kernel = clgraft.Kernel(source, gws="count(x)", lws=[1], tunables={"DELAY": [100_000, 7, 0]}, engine=engine)
    x, seen = random(64), []
    assert "DELAY=100000" in str(kernel.plan(x, 1))
    assert kernel.tune({"x": x, "a": 2}, on_progress=seen.append)["nodes"]
    assert seen[-1].node_count == 1
    assert "DELAY=0" in str(kernel.plan(x, 2)) and "DELAY=100000" in str(kernel.plan(x, 1))
    assert_array_equal(kernel(x, 2), 2 * x)

    def interrupt(progress):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.1)

    with pytest.raises(KeyboardInterrupt):
        kernel.tune({"x": x, "a": 2}, on_progress=interrupt)


def test_profile():
    (entry,) = clgraft.Kernel(ROOT / "samples/scale_gelu/scale.cl").profile(random(9, 5), 1)
    assert entry.node == "scale" and entry.end_ns >= entry.start_ns == 0


def test_a_kernel_keeps_nothing_for_each_shape():
    kernel = clgraft.Kernel(SCALE)

    def entries_after(sizes):
        for size in sizes:
            # A call with `out` is bound anew each time.
            x, y = random(size), np.empty(size, np.float32)
            kernel(x, 2, out=y)
            assert_array_equal(y, 2 * x)
        return sum(len(value) for value in vars(kernel).values() if isinstance(value, dict | list | set))

    assert entries_after([1]) == entries_after(range(2, 9))
