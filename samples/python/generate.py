"""Streams a language model's answer to a prompt.

The folder is one that onnxruntime-genai's builder has made: see docs/guides/language-models.md.
It needs `transformers`.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer, TextStreamer

import clgraft


def generate(session: clgraft.Session, prompt: list[int], temperature: float) -> Iterator[int]:
    """The tokens that follow the prompt, without end."""
    random = np.random.default_rng()
    tokens = prompt
    while True:
        past, total = session.length, session.length + len(tokens)
        inputs = {"input_ids": [tokens], "attention_mask": [[1] * total], "position_ids": [list(range(past, total))]}
        logits = session({name: inputs[name] for name in session.input_names})["logits"][0, -1]
        # With this noise, the greatest logit is a sample from the softmax.
        noise = temperature * random.gumbel(size=logits.shape) if temperature else 0
        tokens = [int(np.argmax(logits + noise))]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
    parser.add_argument("--temperature", type=float, default=0, help="0 takes the likeliest token")
    given = parser.parse_args()

    if not (given.folder / "genai_config.json").is_file():
        parser.error(f"{given.folder} has no genai_config.json: docs/guides/language-models.md shows how to build one")
    settings = json.loads((given.folder / "genai_config.json").read_text(encoding="utf-8"))["model"]
    tokenizer = AutoTokenizer.from_pretrained(given.folder)
    prompt = tokenizer(given.prompt)["input_ids"]
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": given.prompt}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)["input_ids"]

    model = clgraft.Model(given.folder / settings["decoder"]["filename"])
    session = model.session({"present.*": "past_key_values.*"})
    most = min(given.tokens, max(settings["context_length"] - len(prompt), 1))
    printer = TextStreamer(tokenizer, skip_special_tokens=True)
    for _, token in zip(range(most), generate(session, prompt, given.temperature), strict=False):
        if token in np.ravel(settings["eos_token_id"]):
            break
        printer.put(np.array([token]))
    printer.end()


if __name__ == "__main__":
    main()
