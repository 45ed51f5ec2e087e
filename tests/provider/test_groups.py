"""Which nodes the provider takes, and what they give. A Cast to text and back is a node that it cannot take."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import clgraft.onnxruntime
import sessions
from sessions import HANDS_OVER_BODIES, RELEASE, check_close, check_whole, divided, expected, model, random

TEXT = ["Cast", "Cast"]


def through_text(source: str, result: str) -> str:
    return f"{result}_text = Cast<to = 8>({source}) {result} = Cast<to = 1>({result}_text)"


def check_division(
    made: onnx.ModelProto, inputs: sessions.Arrays, groups: int, others: list[str], **more: bool
) -> None:
    found = divided(made, inputs, **more)
    assert (found.groups, found.others) == (groups, others)
    check_close(found.outputs, expected(made, inputs))


def test_named_dimensions_take_any_size() -> None:
    text = "(float[N, 7] x) => (float[N, 5] y) { a = MatMul(x, w) b = Add(a, bias) y = Softmax(b) }"
    check_whole(model(text, w=random(7, 5), bias=random(5)), *({"x": random(n, 7)} for n in (3, 1, 0, 18)))


def test_sizes_of_one_name_may_differ() -> None:
    made = model("(float[N, 3] a, float[N, 3] b) => (float[?, 3] y) { c = Concat<axis = 0>(a, b) y = Tanh(c) }")
    check_whole(made, *({"a": random(n, 3), "b": random(m, 3, seed=2)} for n, m in ((2, 2), (2, 5), (4, 4))))


def test_an_input_of_unknown_rank() -> None:
    made = model("(float[] x) => (float[] y) { a = Exp(x) y = ReduceSum<keepdims = 0>(a, last) }", last=np.array([-1]))
    check_whole(made, {"x": random(3, 4)}, {"x": random(2, 3, 5)}, {"x": random(6)})


def test_a_stale_shape_at_the_start_of_a_group() -> None:
    made = model(f"(float[N, 3] x) => (float[N, 3] y) {{ {through_text('x', 'a')} y = Sigmoid(a) }}")
    made.graph.value_info.append(onnx.helper.make_tensor_value_info("a", 1, [1, 3]))
    check_division(made, {"x": random(4, 3)}, 1, TEXT, keep_small_groups=True)


def test_an_initializer_that_is_an_input_can_be_overridden() -> None:
    made = model("(float[2, 3] x, float[3] w) => (float[2, 3] y) { y = Mul(x, w) }", w=random(3))
    check_whole(made, {"x": random(2, 3)}, {"x": random(2, 3), "w": random(3, seed=5)})


def test_halves() -> None:
    made = model("(float16[N, 9] x) => (float16[N, 4] y) { a = MatMul(x, w) y = Relu(a) }", w=random(9, 4).astype("f2"))
    x = random(5, 9).astype("f2")
    exact = np.maximum(x.astype(float) @ random(9, 4).astype("f2").astype(float), 0)
    check_close(sessions.whole(made).run(None, {"x": x}), [exact.astype("f2")], 2**-10)


def test_sizes_that_the_data_decides() -> None:
    text = "(float[N] x) => (float[?] y, int64[1, ?] at) { p = Greater(x, z) at = NonZero(p) y = Compress(x, p) }"
    made = model(text, z=np.zeros((), "f4"))
    check_whole(made, {"x": random(11)}, {"x": -np.abs(random(4))}, {"x": random(30)})


def test_external_data(tmp_path: Path) -> None:
    made = model("(float[N, 700] x) => (float[N, 390] y) { y = MatMul(x, w) }", w=random(700, 390))
    inputs = {"x": random(1, 700)}
    wanted = expected(made, inputs)
    onnx.save(made, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    session = sessions.whole(tmp_path / "model.onnx")
    # The provider has a copy of its own.
    (tmp_path / "weights").write_bytes(b"")
    check_close(session.run(None, inputs), wanted)


def test_no_group_forms_a_cycle() -> None:
    made = model(f"""(float[N, 5] x) => (float[N, 5] y, float[N, 5] side) {{
        a = Sin(x) {through_text("a", "b")} c = Add(a, b) {through_text("c", "d")} e = Mul(d, a) y = Sub(e, c)
        side = Cos(x) unread = Exp(c) }}""")
    check_division(made, {"x": random(3, 5)}, 3, TEXT * 2, keep_small_groups=True)


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_with_nodes_that_stay(seed: int) -> None:
    generator = np.random.default_rng(seed)
    names, lines, left = ["x", "z"], [], 0
    for i in range(24):
        a, b = generator.choice(names[-6:], 2)
        stays = generator.random() < 0.25
        left += stays
        operator = generator.choice(["Add", "Sub", "Max"])
        lines.append(through_text(a, f"t{i}") if stays else f"t{i} = {operator}({a}, {b})")
        names.append(f"t{i}")
    made = model(f"(float[N, 5] x, float[N, 5] z) => ({', '.join(f'float[N, 5] {name}' for name in names[2:])}) "
                 f"{{ {' '.join(lines)} }}")  # fmt: skip
    settings = sessions.options()
    settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    inputs = {"x": random(3, 5), "z": random(3, 5, seed=2)}
    session = clgraft.onnxruntime.session(made.SerializeToString(), settings, keep_small_groups=True)
    # From its second run on, ONNX Runtime cuts the inner tensors from one allocation.
    for _ in range(3):
        check_close(session.run(None, inputs), expected(made, inputs))
    settings = sessions.options()
    settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    found = divided(made, inputs, settings, keep_small_groups=True)
    assert found.others == TEXT * left
    assert 1 <= found.groups <= left + 1


def test_a_scrap_is_left_and_work_is_not() -> None:
    made = model(f"""(float[4, 96] x) => (float[4, 200] y) {{
        a = Neg(x) {through_text("a", "b")} c = Relu(b) {through_text("c", "d")} e = MatMul(d, w) y = Abs(e) }}""",
                 w=random(96, 200))  # fmt: skip
    check_division(made, {"x": random(4, 96)}, 1, [*TEXT * 2, "Neg", "Relu"])


def test_work_on_weights_goes_to_the_group_that_reads_it() -> None:
    weights = {"q": (random(6, 4) * 50).astype("i1"), "scale": np.array(0.02, "f4")}
    text = f"""(float[N, 6] x) => (float[N, 4] y) {{
        w = DequantizeLinear(q, scale) {through_text("x", "a")} y = MatMul(a, w) }}"""
    made, inputs = model(text, **weights), {"x": random(3, 6)}
    found = divided(made, inputs, keep_small_groups=True)
    assert (found.groups, found.others) == (1, TEXT)
    check_close(found.outputs, [inputs["x"] @ (weights["q"] * weights["scale"])])


def test_the_log_says_what_was_left_and_why(capfd: pytest.CaptureFixture[str]) -> None:
    made = model("(float[2, 3, 3] x) => (float[2] y) { d = Det(x) y = Neg(d) }")
    settings = sessions.options()
    settings.log_severity_level = 1
    clgraft.onnxruntime.session(made.SerializeToString(), settings)
    log = capfd.readouterr().err
    assert 'the Det node "d" is left to ONNX Runtime: the operator is not built in' in log
    assert 'the Neg node "y" is left to ONNX Runtime: its group is so small that the copies would cost more' in log
    assert "takes 0 of 2 nodes" in log


def test_a_form_of_an_operator_that_clgraft_refuses_is_left() -> None:
    text = "(float[2, 3] x) => (float[2, 3] y, bool[2, 3] kept) { a = Sin(x) y, kept = Dropout(a, ratio, trains) }"
    made, x = model(text, ratio=np.array(0.5, "f4"), trains=np.array(True)), random(2, 3)
    found = divided(made, {"x": x}, keep_small_groups=True)
    assert (found.groups, found.others) == (1, ["Dropout"])
    check_close(found.outputs[:1], [2 * np.sin(x) * found.outputs[1]])


def test_a_function_of_the_model_is_taken() -> None:
    function = '<domain: "my.ops", opset_import: ["": 20]> Twice (a) => (b) { s = Sin(a) b = Add(s, s) }'
    check_whole(
        model("(float[N, 3] x) => (float[N, 3] y) { a = my.ops.Twice(x) y = Neg(a) }", function), {"x": random(2, 3)}
    )


def branches(otherwise: str) -> onnx.ModelProto:
    text = f"""(float[N, 5] x, float[N, 5] z, bool c) => (float[N, 5] y) {{
        a = Neg(x)
        y = If(c) <then_branch = t () => (float[N, 5] r) {{ q = Add(a, z) r = Mul(q, w) }},
                   else_branch = e () => (float[N, 5] s) {{ {otherwise} s = Sub(u, w) }}> }}"""
    return model(text, w=random(5))


@pytest.mark.parametrize("condition", [True, False])
def test_branches(condition: bool) -> None:
    inputs = {"x": random(3, 5), "z": random(3, 5, seed=2), "c": np.array(condition)}
    in_bodies = RELEASE >= (1, 24, 4)
    in_branch = [] if in_bodies else ["Add", "Mul"] if condition else ["Sub"]
    if HANDS_OVER_BODIES:
        check_whole(branches("u = Sin(z)"), inputs)
    else:
        others = sorted(["If", *in_branch, *["Sin"] * (not condition and not in_bodies)])
        check_division(branches("u = Sin(z)"), inputs, 1 + in_bodies, others, keep_small_groups=True)
    # With a node that must stay, ONNX Runtime has the If, and the provider has the rest of both branches.
    others = sorted(["If", *in_branch, *TEXT * (not condition)])
    check_division(branches(through_text("z", "u")), inputs, 1 + in_bodies, others, keep_small_groups=True)


def test_a_loop() -> None:
    made = model("""(float[N, 4] x, int64 turns) => (float[N, 4] y, float[?, N, 4] all) {
        y, all = Loop(turns, , x) <body = b (int64 i, bool c, float[N, 4] h) => (bool d, float[N, 4] g, float[N, 4] k) {
            d = Identity(c) p = MatMul(h, w) g = Tanh(p) k = Neg(g) }> }""", w=random(4, 4))  # fmt: skip
    check_whole(made, *({"x": random(n, 4), "turns": np.array(turns)} for n, turns in ((3, 5), (2, 1))))


def test_a_failure_names_its_node_and_the_session_goes_on() -> None:
    made = model("(int64[N] at) => (float[N, 3] y) { rows = Gather(w, at) y = Neg(rows) }", w=random(5, 3))
    session = sessions.whole(made)
    with pytest.raises(Exception, match='clgraft: node "rows".* 7'):
        session.run(None, {"at": np.array([1, 7])})
    check_close(session.run(None, {"at": np.array([4, 0])}), [-random(5, 3)[[4, 0]]])


@pytest.mark.parametrize("reduction", [b"add", b"a\0dd", b"add\0", b"\0add"])
def test_a_string_attribute_arrives_whole(reduction: bytes) -> None:
    text = '(float[3] x, float[2] u) => (float[3] y) { y = ScatterElements<reduction = "add">(x, at, u) }'
    made = model(text, at=np.array([2, 0]))
    made.graph.node[0].attribute[0].s = reduction
    division = (1, []) if reduction == b"add" else (0, ["ScatterElements"])
    check_division(made, {"x": random(3), "u": random(2)}, *division, keep_small_groups=True)
