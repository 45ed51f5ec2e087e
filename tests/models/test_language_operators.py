"""ONNX Runtime's operators for language models, and the rewrites of attention, against ONNX Runtime itself."""

from collections import Counter

import numpy as np
import pytest

import clgraft
from language_models import quantized, rotary_tables
from small_models import RANDOM, check, model, node, normal


def kinds(graph):
    return Counter(item.kind.rpartition(":")[2].removeprefix("onnx.") for item in graph.nodes())


@pytest.mark.parametrize(("bits", "block", "zeros"), [(4, 32, False), (4, 16, True), (8, 64, True), (2, 32, False)])
def test_products_and_rows_of_quantised_weights(bits, block, zeros):
    weights = quantized("w", 192, 37, bits, block, zeros)
    listed = ",".join([*weights, ""][:3])
    nodes = [
        node("ms.MatMulNBits", f"{x},{listed},,bias", f"{x}.y", K=192, N=37, bits=bits, block_size=block) for x in "ab"
    ]
    nodes.append(
        node(
            "ms.GatherBlockQuantized",
            ",".join(["flat", "ids", *list(weights)[1:]]),
            "rows",
            bits=bits,
            block_size=block,
        )
    )
    constants = weights | {"bias": normal(37), "flat": weights["w.q"].reshape(37, -1)}
    check(
        nodes, {"a": normal(1, 192), "b": normal(2, 5, 192), "ids": np.int64([[3, -1, 36]])}, "a.y,b.y,rows", constants
    )


def test_rows_of_rank_three_and_zero_points_that_are_floats():
    weights = quantized("w", 70, 12) | {"z": 8 + normal(12, 3)}
    nodes = [
        node("ms.MatMulNBits", "x,w.q,w.s,z", "y", K=70, N=12, bits=4, block_size=32),
        node("ms.GatherBlockQuantized", "cube,ids,scales", "rows", block_size=32, quantize_axis=2),
    ]
    constants = weights | {"cube": weights["w.q"].reshape(4, 3, 48), "scales": weights["w.s"].reshape(4, 3, 3)}
    check(nodes, {"x": normal(3, 70), "ids": np.int32([3, 0])}, "y,rows", constants)


def test_only_accuracy_level_4_rounds_the_activations():
    weights, x = quantized("w", 64, 20), normal(3, 64)
    nodes = [
        node("ms.MatMulNBits", "x,w.q,w.s", f"y{level}", K=64, N=20, bits=4, block_size=32, accuracy_level=level)
        for level in range(5)
    ]
    outputs = clgraft.Model(clgraft.load_onnx(model(nodes, {"x": x}, "y0,y1,y2,y3,y4", weights)))(x=x)
    assert all(np.array_equal(outputs["y0"], outputs[f"y{level}"]) for level in (1, 2, 3))
    np.testing.assert_allclose(outputs["y4"], outputs["y0"], atol=0.02 * np.abs(outputs["y0"]).max())
    # The manual's "about 0.5%" is a root mean square, which varies over so few values.
    assert np.linalg.norm(outputs["y4"] - outputs["y0"]) <= 0.01 * np.linalg.norm(outputs["y0"])


def test_the_norms():
    nodes = [
        node("SimplifiedLayerNormalization", "x,gain", "a,inverse", epsilon=0.1),
        node("ms.SkipSimplifiedLayerNormalization", "x,skip,gain,bias", "b,,,b.sum", epsilon=0.1),
        node("ms.SkipLayerNormalization", "x,skip,gain,beta,bias", "c,,,c.sum"),
        node("ms.SkipLayerNormalization", "x,skip,gain", "d"),
    ]
    constants = {name: normal(20) for name in ("gain", "beta", "bias")}
    check(nodes, {"x": normal(2, 3, 20), "skip": normal(1, 3, 20)}, "a,inverse,b,b.sum,c,c.sum,d", constants)


def test_both_rotary_embeddings():
    inputs = {
        "flat": normal(2, 3, 48),
        "heads": normal(2, 4, 3, 24),
        "ids": RANDOM.integers(0, 9, (2, 3)),
        "first": np.int64([5]),
    }
    nodes = [
        node("ms.RotaryEmbedding", "flat,ids,cos,sin", "a"),
        node("ms.RotaryEmbedding", "heads,first,cos,sin", "b", interleaved=1, rotary_embedding_dim=16, num_heads=4),
        node("RotaryEmbedding", "flat,cos,sin,ids", "c", num_heads=2, rotary_embedding_dim=16),
    ]
    check(nodes, inputs, "a,b,c", rotary_tables(9, 8))


GROUPED = {
    "a first prompt": (7, 0, [7, 7], {}),
    "a token in rows of different lengths": (1, 7, [8, 3], {"rotary_interleaved": 1}),
    "a later prompt": (3, 6, [9], {"scale": 0.4, "softcap": 1.5, "smooth_softmax": -1}),
    "a window": (9, 0, [9], {"local_window_size": 3}),
    "a window in a cache with room": (1, 20, [6, 9], {"local_window_size": 4, "do_rotary": 0}),
    "no causal mask": (4, 0, [4], {"causal": 0}),
    "a bias": (2, 20, [8], {"more": "bias"}),
    "positions": (1, 5, [6, 4], {"more": "positions"}),
}


@pytest.mark.parametrize("case", GROUPED)
def test_group_query_attention(case):
    new, past, lengths, attributes = GROUPED[case]
    batch, total, attributes = len(lengths), max(lengths), {"do_rotary": 1, **attributes}
    inputs = {name: normal(batch, new, heads * 16) for name, heads in (("q", 6), ("k", 2), ("v", 2))}
    inputs |= {name: normal(batch, 2, past, 16) for name in ("pk", "pv")}
    inputs |= {"last": np.int32(lengths) - 1, "total": np.array(total, np.int32)}
    listed = ",".join(inputs) + ",cos,sin"
    if more := attributes.pop("more", None):
        inputs[more] = normal(1, 6, new, total) if more == "bias" else RANDOM.integers(0, 30, (batch, new))
        listed += ",,bias" if more == "bias" else ",positions"
    grouped = node("ms.GroupQueryAttention", listed, "y,nk,nv", num_heads=6, kv_num_heads=2, **attributes)
    check([grouped], inputs, "y,nk,nv", rotary_tables(30, 8))


MULTIPLE = {
    "cross, with a bias": ({"k": (2, 5, 32), "v": (2, 5, 48), "bias": (112,)}, "q,k,v,bias", {}),
    "keys in heads": ({"k": (2, 4, 5, 8), "v": (2, 4, 5, 8)}, "q,k,v", {"scale": 0.2}),
    "a past": (
        {"k": (2, 3, 32), "v": (2, 3, 32), "pk": (2, 4, 6, 8), "pv": (2, 4, 6, 8)},
        "q,k,v,,,,pk,pv",
        {"unidirectional": 1},
    ),
    "a mask and a bias": (
        {"k": (2, 5, 32), "v": (2, 5, 32), "added": (1, 4, 3, 5)},
        "q,k,v,,mask,added",
        {"mask_filter_value": -2.0},
    ),
    "lengths": ({"k": (2, 5, 32), "v": (2, 5, 32)}, "q,k,v,,lengths", {}),
}


@pytest.mark.parametrize("case", MULTIPLE)
def test_multi_head_attention(case):
    shapes, listed, attributes = MULTIPLE[case]
    inputs = {name: normal(*shape) for name, shape in {"q": (2, 3, 32), **shapes}.items()}
    masks = {"mask": np.int32([[1, 0, 1, 1, 0], [1, 1, 1, 1, 1]]), "lengths": np.int32([5, 2])}
    inputs |= {name: mask for name, mask in masks.items() if name in listed}
    outputs = "y,nk,nv" if "pk" in inputs else "y"
    check([node("ms.MultiHeadAttention", listed, outputs, num_heads=4, **attributes)], inputs, outputs)


def test_packed_heads_are_the_separate_ones():
    packed = normal(2, 3, 4, 3, 8)
    inputs = {"all": packed, "pair": packed[:, :, :, 1:].copy()}
    inputs |= {name: packed[:, :, :, i].reshape(2, 3, 32) for i, name in enumerate("qkv")}
    nodes = [
        node("ms.MultiHeadAttention", listed, f"y{i}", num_heads=4)
        for i, listed in enumerate(("q,k,v", "all", "q,pair"))
    ]
    outputs = clgraft.Model(clgraft.load_onnx(model(nodes, inputs, "y0,y1,y2")))(inputs)
    assert np.array_equal(outputs["y0"], outputs["y1"]) and np.array_equal(outputs["y0"], outputs["y2"])


@pytest.mark.parametrize(
    ("op_type", "listed", "attributes", "name"),
    [
        ("GroupQueryAttention", "x,,,,,x,x,,,,,x", {"kv_num_heads": 1, "num_heads": 1}, "head_sink"),
        ("GroupQueryAttention", "x,,,,,x,x,,,,,,,,,,x", {"kv_num_heads": 1, "num_heads": 1}, "query_seqlens"),
        (
            "GroupQueryAttention",
            "x,,,,,x,x",
            {"kv_num_heads": 1, "num_heads": 1, "smooth_softmax": 1},
            "smooth_softmax",
        ),
        ("GroupQueryAttention", "x,,,,,x,x", {"kv_num_heads": 1, "num_heads": 1, "novelty": 0}, "novelty"),
        ("MultiHeadAttention", "x,x,x,,,,,,x", {"num_heads": 1}, "past_sequence_length"),
        ("MatMulNBits", "x,x,x,,x", {"K": 8, "N": 1, "block_size": 16}, "g_idx"),
        ("MatMulNBits", "x,x,x", {"K": 8, "N": 1, "block_size": 16, "bits": 3}, "bits"),
        ("RotaryEmbedding", "x,x,x,x", {"is_packed_batching": 1}, "is_packed_batching"),
        ("GatherBlockQuantized", "x,x,x", {"gather_axis": 1}, "gather_axis"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(op_type, listed, attributes, name):
    serialised = model([node("ms." + op_type, listed, "y", **attributes)], {"x": normal(1, 2, 8)}, "y")
    with pytest.raises(clgraft.Error, match=f'"{name}"') as refused:
        clgraft.Model(clgraft.load_onnx(serialised))
    assert refused.value.status == clgraft.Status.UNSUPPORTED


def steps(*lines):
    """Each line is "Type inputs output"."""
    attributes = {"Transpose": {"perm": [0, 1, 3, 2]}}
    return [node(*line.split(), **attributes.get(line.split()[0], {})) for line in lines]


SCORES = ("Transpose k kt", "MatMul q,kt s")
WEIGH = ("Softmax m w", "MatMul w,v y")
CLEARED = ("Softmax m w", "IsNaN w bad", "Where bad,zero,w c", "MatMul c,v y")
REPEAT = [(f"Unsqueeze {x}2,two {x}5", f"Expand {x}5,wide {x}6", f"Reshape {x}6,heads {x}4") for x in "kv"]
# Whether it is recognised, and the nodes.
SPELLINGS = {
    "scaled scores": (True, *SCORES, "Div s,three d", "Add bias,d m", *WEIGH),
    "scaled operands": (True, "Transpose k kt", "Mul three,q a", "Div kt,three b", "MatMul a,b m", *WEIGH),
    "a selection and a mask": (True, *SCORES, "Where keep,s,lowest d", "Add d,bias m", *WEIGH),
    "a bias and a mask": (True, *SCORES, "Add s,column d", "Add bias,d m", *WEIGH),
    "rows without a key": (True, *SCORES, "Where keep,minus_inf,s m", *WEIGH),
    "those rows cleared": (True, *SCORES, "Where keep,minus_inf,s m", *CLEARED),
    "repeated heads": (
        True,
        *REPEAT[0],
        *REPEAT[1],
        "Transpose k4 kt",
        "MatMul q,kt m",
        "Softmax m w",
        "MatMul w,v4 y",
    ),
    "operands that broadcast": (True, "MatMul q,one_head s", "Add s,column m", *WEIGH),
    "a mask that adds a batch": (True, "MatMul few,one_head s", "Add s,bias m", "Softmax m w", "MatMul w,v y"),
    "a scaled mask": (False, *SCORES, "Add s,bias d", "Mul d,three m", *WEIGH),
    "a small filler": (False, *SCORES, "Where keep,s,three m", *WEIGH),
    "weights that are read again": (False, *SCORES, "Softmax s w", "MatMul w,v a", "MatMul w,k b", "Add a,b y"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelled_out_attention(spelling):
    is_recognised, *lines = SPELLINGS[spelling]
    keep = RANDOM.random((2, 1, 5, 7)) < 0.5
    keep[0, 0, :2] = [[True], [False]]
    shapes = {"q": (2, 4, 5, 8), "k": (2, 4, 7, 8), "v": (2, 4, 7, 8), "k2": (2, 2, 7, 8), "v2": (2, 2, 7, 8)}
    shapes |= {"bias": (2, 1, 5, 7), "one_head": (1, 1, 8, 7), "column": (5, 1), "few": (1, 4, 1, 8)}
    inputs = {name: normal(*shape) for name, shape in shapes.items()} | {"keep": keep}
    numbers = {"zero": 0, "three": 3, "lowest": np.finfo(np.float32).min, "minus_inf": -np.inf}
    constants = {name: np.float32(value) for name, value in numbers.items()}
    constants |= {"two": np.int64([2]), "wide": np.int64([2, 2, 2, 7, 8]), "heads": np.int64([2, 4, 7, 8])}
    found = kinds(check(steps(*lines), inputs, constants=constants))
    assert (found["Attention"], found["Softmax"], found["Expand"]) == (is_recognised, not is_recognised, 0)


def test_products_that_share_an_input_are_merged():
    lines = [f"MatMul x,w{name} {name}" for name in "abcd"] + ["Add bias,a e", "Relu d r"]
    lines += [f"Reshape {name},heads {name}.h" for name in "ebc"]
    constants = {f"w{name}": normal(20, width) for name, width in zip("abcd", (32, 16, 48, 16), strict=True)}
    constants |= {"bias": normal(32), "heads": np.int64([0, 0, -1, 16])}
    found = kinds(check(steps(*lines), {"x": normal(2, 3, 20)}, "e.h,b.h,c.h,r", constants))
    assert (found["MatMul"], found["Split"]) == (2, 1)


def test_one_unidirectional_query_sees_all_keys():
    nodes = [node("ms.MultiHeadAttention", "q,k,v", "y", num_heads=2, unidirectional=1)]
    pair = {"k": normal(1, 5, 16), "v": normal(1, 5, 16)}
    check(nodes, {"q": normal(1, 1, 16), **pair})
    with pytest.raises(clgraft.Error, match="one for each new key; got 3 for 5"):
        check(nodes, {"q": normal(1, 3, 16), **pair})


@pytest.mark.parametrize("queries", [1, 12])
@pytest.mark.parametrize("case", ["no keys", "a hidden key of NaN", "two masks"])
def test_recognised_attention_at_its_edges(case, queries):
    keys = 0 if case == "no keys" else 11
    inputs = {"q": normal(1, 2, queries, 8), "k": normal(1, 2, keys, 8), "v": normal(1, 2, keys, 8)}
    inputs |= {"early": np.tri(queries, keys, -1, dtype=bool), "real": np.arange(keys) > 1}
    if case == "a hidden key of NaN":
        inputs["k"][:, :, 0] = np.nan
    nodes = [
        node("Transpose", "k", "kt", perm=[0, 1, 3, 2]),
        node("MatMul", "q,kt", "s"),
        node("Where", "early,s,lowest", "s1"),
        node("Where", "real,s1,lowest", "s2"),
        node("Softmax", "s2", "w", axis=-1),
        node("MatMul", "w,v", "y"),
    ]
    assert kinds(check(nodes, inputs, constants={"lowest": np.finfo(np.float32).min}))["Attention"] == 1
