"""The weights and decoders of small language models."""

import numpy as np

from small_models import RANDOM, model, node, normal

CARRY = {"present.*": "past_key_values.*"}


def quantized(name, depth, columns, bits=4, block=32, zeros=False, dtype=np.float32):
    """The constants of a MatMulNBits, whose results are about as large as its inputs."""
    blocks = -(-depth // block)
    made = {
        f"{name}.q": RANDOM.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8),
        f"{name}.s": (normal(columns, blocks) * 3 / 2**bits / depth**0.5).astype(dtype),
    }
    if zeros:
        made[f"{name}.z"] = RANDOM.integers(0, 256, (columns, -(-blocks * bits // 8)), np.uint8)
    return made


def rotary_tables(positions, pairs, dtype=np.float32):
    angles = np.outer(np.arange(positions), 100.0 ** -np.linspace(0, 1, pairs))
    return {"cos": np.cos(angles).astype(dtype), "sin": np.sin(angles).astype(dtype)}


class Decoder:
    """Two layers with random weights, laid out as onnxruntime-genai's builder does."""

    WIDTH, INNER, VOCABULARY, POSITIONS = 64, 96, 50, 80

    def __init__(self, heads, shared, size, bits=4, packed=True, dtype=np.float32, **attention):
        self.empty = lambda batch: {
            f"past_key_values.{layer}.{part}": np.zeros((batch, shared, 0, size), dtype)
            for layer in range(2)
            for part in ("key", "value")
        }
        self._bits, self._dtype = bits, dtype
        self._constants = {
            "one": np.int64([1]),
            "second": np.int64(1),
            **rotary_tables(self.POSITIONS, size // 2, dtype),
        }
        self._constants |= {"table": normal(self.VOCABULARY, self.WIDTH, dtype=dtype)}
        self._nodes = [
            node("ReduceSum", "attention_mask,one", "count", keepdims=0),
            node("Sub", "count,one", "last64"),
            node("Cast", "last64", "last", to=6),
            node("Shape", "attention_mask", "shape"),
            node("Gather", "shape,second", "total64"),
            node("Cast", "total64", "total", to=6),
            node("Gather", "table,input_ids", "sum0"),
            node("SimplifiedLayerNormalization", f"sum0,{self._gain()}", "x0"),
        ]
        for i in range(2):
            widths = [(heads + 2 * shared) * size] if packed else [heads * size, shared * size, shared * size]
            projected = [self._product(f"x{i}", self.WIDTH, width, f"qkv{i}.{j}") for j, width in enumerate(widths)]
            inputs = (
                ",".join([*projected, "", ""][:3])
                + f",past_key_values.{i}.key,past_key_values.{i}.value,last,total,cos,sin"
            )
            outputs = f"mixed{i},present.{i}.key,present.{i}.value"
            self._nodes.append(
                node(
                    "ms.GroupQueryAttention",
                    inputs,
                    outputs,
                    num_heads=heads,
                    kv_num_heads=shared,
                    do_rotary=1,
                    **attention,
                )
            )
            self._skip(f"sum{i}", self._product(f"mixed{i}", heads * size, self.WIDTH, f"o{i}"), f"h{i},,,half{i}")
            gate, up = (self._product(f"h{i}", self.WIDTH, self.INNER, f"{name}{i}") for name in ("gate", "up"))
            self._nodes += [
                node("Sigmoid", gate, f"s{i}"),
                node("Mul", f"{gate},s{i}", f"a{i}"),
                node("Mul", f"a{i},{up}", f"m{i}"),
            ]
            self._skip(f"half{i}", self._product(f"m{i}", self.INNER, self.WIDTH, f"down{i}"), f"x{i + 1},,,sum{i + 1}")
        self._product("x2", self.WIDTH, self.VOCABULARY, "logits")
        inputs = {"input_ids": (np.int64, ["batch", "new"]), "attention_mask": (np.int64, ["batch", "all"])}
        inputs |= dict.fromkeys(self.empty(1), (dtype, ["batch", shared, "past", "size"]))
        outputs = ",".join(["logits", *(name.replace("past_key_values", "present") for name in self.empty(1))])
        self.serialised = model(self._nodes, inputs, outputs, self._constants)

    def _gain(self):
        name = f"gain{len(self._constants)}"
        self._constants[name] = 1 + normal(self.WIDTH, dtype=self._dtype) / 4
        return name

    def _skip(self, x, skip, outputs):
        self._nodes.append(
            node("ms.SkipSimplifiedLayerNormalization", f"{x},{skip},{self._gain()}", outputs, epsilon=1e-5)
        )

    def _product(self, x, depth, columns, name):
        if self._bits:
            weights = quantized(name, depth, columns, self._bits, zeros=self._bits == 8, dtype=self._dtype)
            self._nodes.append(
                node(
                    "ms.MatMulNBits", ",".join([x, *weights]), name, K=depth, N=columns, bits=self._bits, block_size=32
                )
            )
        else:
            weights = {f"{name}.w": (normal(depth, columns) / depth**0.5).astype(self._dtype)}
            self._nodes.append(node("MatMul", f"{x},{name}.w", name))
        self._constants |= weights
        return name


def fed_back(outputs):
    return {name.replace("present", "past_key_values"): value for name, value in outputs.items() if name != "logits"}
