"""How reading a file and making its plan grow with its size: PYTHONPATH=build/python python benchmarks/reading.py"""

import json
import statistics
import time
import timeit
from collections.abc import Callable
from functools import partial

import onnx

import clgraft

USUAL = 5_000


def _topology(nodes: int) -> Callable[[], clgraft.Topology]:
    first = {"id": "0", "type": "input_layout", "layout": {"data_type": "f32", "shape": [2, 3]}}
    chain = [{"id": str(index + 1), "type": "softmax", "inputs": [str(index)]} for index in range(nodes)]
    return partial(clgraft.Topology.from_json, json.dumps({"version": 1, "nodes": [first, *chain]}))


def _model(nodes: int) -> Callable[[], clgraft.Topology]:
    """Its nodes all have one name, as some exporters leave them."""
    chain = [onnx.helper.make_node("Softmax", [str(index)], [str(index + 1)], "node") for index in range(nodes)]
    first, last = (onnx.helper.make_tensor_value_info(str(index), 1, [2, 3]) for index in (0, nodes))
    model = onnx.helper.make_model(onnx.helper.make_graph(chain, "chain", [first], [last]))
    return partial(clgraft.load_onnx, model.SerializeToString())


def _time_matching(nodes: int) -> Callable[[], float]:
    """Each five nodes are a copy of one group."""
    steps = (("Mul", "ii"), ("Exp", "a"), ("Add", "bi"), ("Tanh", "c"), ("Sub", "da"))
    chain = []
    for copy in range(nodes // len(steps)):
        names = {"i": f"e{copy}", **{letter: f"{letter}{copy + 1}" for letter in "abcde"}}
        for (kind, inputs), output in zip(steps, "abcde", strict=True):
            chain.append(onnx.helper.make_node(kind, [names[letter] for letter in inputs], [names[output]]))
    first, last = (onnx.helper.make_tensor_value_info(name, 1, [2, 3]) for name in ("e0", chain[-1].output[0]))
    model = onnx.helper.make_model(onnx.helper.make_graph(chain, "chain", [first], [last])).SerializeToString()
    code = "tanh(exp(x0 * x0) + x0) - x0 * x0"
    binding = {"between": {"inputs": ["e0"], "outputs": ["e1"]}, "every_match": True, "implementation": code}
    return lambda: timeit.timeit(partial(clgraft.load_onnx, model, bindings=binding), number=1)


def main() -> None:
    few, many = _time_matching(1_000), _time_matching(10_000)
    usual, large = map(statistics.median, zip(*((few(), many()) for _ in range(9)), strict=True))
    print(f"every_match: 1000 nodes in {usual:.3f} s; ten times as many take {large / usual:.1f} times as long")
    for name, make in (("topology", _topology), ("ONNX", _model)):
        readers = make(USUAL), make(10 * USUAL)
        turns = []
        for _ in range(5):
            for read in readers:
                start = time.perf_counter()
                clgraft.Model(read())
                turns.append(time.perf_counter() - start)
        usual, large = statistics.median(turns[::2]), statistics.median(turns[1::2])
        print(f"{name}: {USUAL} nodes in {usual:.2f} s; ten times as many take {large / usual:.1f} times as long")


if __name__ == "__main__":
    main()
