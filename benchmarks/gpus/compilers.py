"""What scripts/gpu-compilers runs: python compilers.py BUILD TOOLS MODELS [MODEL [FLAG...]]"""

import json
import math
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import assembly
import traffic
from targets import TARGETS, Compiled, ToolError, Tools, output_of

RESNET, MOBILENET, MINILM = "ResNet-50", "MobileNetV2", "MiniLM"
# By target and network.
Results = dict[tuple[str, str], Compiled]


def networks(models: Path) -> dict[str, list[str]]:
    """The arguments of `clgraft plan`. Raises export.UnavailableError."""
    import decoder
    import export

    resnet, mobilenet, minilm = (str(export.model_file(name, models)) for name in ("resnet50", "mobilenetv2", "minilm"))
    carrying = [str(decoder.published_file("int4", models)), "--carry=present.*=past_key_values.*"]
    return {
        RESNET: [resnet],
        "ResNet-50, batch 16": [resnet, "--dim=batch=16"],
        MOBILENET: [mobilenet],
        MINILM: [minilm, "--dim=sequence_length=128"],
        "SmolLM2 int4, a token": carrying,
        "SmolLM2 int4, a prompt": [*carrying, "--dim=sequence_length=128", "--dim=total_sequence_length=128"],
    }


def print_table(target: str, results: Results) -> None:
    print(f"\n## {target}\n\n| Kernel | First for | Registers | Spilled | Local bytes | Resident | Main loop |")
    print("| --- " * 7 + "|")
    seen = set()
    for (own, network), compiled in results.items():
        users = {item["entry_point"]: item["nodes"][0] for item in reversed(compiled.launches)}
        for name, kernel in sorted(compiled.kernels.items()) if own == target else ():
            if name not in seen:
                short, user = re.sub(r"^unit_|(?<=_[0-9a-f]{4})[0-9a-f]{28}$", "", name), users.get(name, "a constant")
                figures = (kernel.registers, kernel.spilled, kernel.local_bytes, kernel.resident or "", kernel.mix())
                print(f"| {short} | {network}: {user} | {' | '.join(map(str, figures))} |")
            seen.add(name)


def _launched(results: Results, target: str, pattern: str = "", *only: str) -> list[assembly.Kernel]:
    """Those whose entry point and first node, with a space between, match."""
    return [
        compiled.kernels[item["entry_point"]]
        for (own, network), compiled in results.items()
        for item in compiled.launches
        if own == target
        and (network in only or not only)
        and re.search(pattern, f"{item['entry_point']} {item['nodes'][0]}")
    ]


def _filled_share(model: str, compiled: Compiled, units: int) -> float:
    """Of the products of a network with one image, those in launches with a group for each unit."""
    import onnx

    graph = onnx.shape_inference.infer_shapes(onnx.load(model)).graph
    shapes = {item.name: [side.dim_value for side in item.type.tensor_type.shape.dim] for item in graph.value_info}
    weights = {item.name: math.prod(item.dims) for item in graph.initializer}
    work = {
        node.name: weights[node.input[1]] * math.prod(shapes.get(node.output[0], [])[2:])
        for node in graph.node
        if node.op_type in ("Conv", "Gemm")
    }
    products = (item for item in compiled.launches if item["entry_point"].startswith("unit_product"))
    return sum(work[item["nodes"][0]] for item in products if item["gws"][0] >= units * item["lws"][0]) / sum(
        work.values()
    )


def print_proxies(tools: Tools, models: dict[str, list[str]], results: Results) -> None:
    def shares(pattern: str, *only: str) -> str:
        found = [kernel.fma_share() for kernel in _launched(results, "sm_86", pattern, *only)]
        return f"{min(found):.0%} to {max(found):.0%}"

    tiled = r"^unit_product_\w{32} "
    plan = json.loads(output_of(tools.clgraft, "plan", *models[MINILM], "--kernel-style=gpu", "--json"))
    depthwise = max(kernel.cost_of_fma(turns=3) for kernel in _launched(results, "sm_86", "^unit_depthwise"))
    rows = {
        "Fewest groups resident on sm_86": min(kernel.resident or 0 for kernel in _launched(results, "sm_86")),
        "Fewest waves on gfx906": min(kernel.resident or 0 for kernel in _launched(results, "gfx906")),
        "FMAs in the main loop on sm_86: MiniLM's products": shares(tiled, MINILM),
        "The same: convolutions": shares(tiled + ".*Conv"),
        "The same: four-bit products of a prompt": shares(tiled + ".*Q4"),
        "Most instructions for each FMA, in a whole depthwise 3x3 kernel on sm_86": f"{depthwise:.1f}",
        "ResNet-50's arithmetic at batch 1, in launches with a group for each of 128 units": (
            f"{_filled_share(models[RESNET][0], results['sm_86', RESNET], 128):.1%}"
        ),
        "MiniLM's launches with `--kernel-style gpu`": plan["launches"],
        "The same on 128 units": len(results["sm_86", MINILM].launches),
        **{
            f"{name}: bytes read, over the least": f"{traffic.share_read(tools, *case):.2f}"
            for name, case in traffic.CASES.items()
        },
    }
    print("\n## Proxies\n\n| Proxy | Figure |\n| --- | --- |")
    print("\n".join(f"| {name} | {figure} |" for name, figure in rows.items()))


def main(build: str, unpacked: str, folder: str, *own: str) -> int:
    import export

    tools = Tools(Path(build), Path(unpacked))
    try:
        models = {Path(own[0]).name: list(own)} if own else networks(Path(folder))
    except export.UnavailableError as cause:
        print(f"SKIPPED a model cannot be downloaded: {cause}")
        return 0
    # A kernel that has source for one back end alone is left to that one's targets.
    lacking = re.compile(r"it has no (CUDA kernel|OpenCL kernel|source for)")
    results: Results = {}
    problems = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {key: pool.submit(tools.compile, key[0], models[key[1]]) for key in product(TARGETS, models)}
        for key, job in jobs.items():
            try:
                results[key] = job.result()
            except ToolError as failure:
                if not (own and lacking.search(str(failure))):
                    problems.append(f"{', '.join(key)}: {failure}")
    for target in dict.fromkeys(target for target, _ in results):
        print_table(target, results)
    for (target, network), compiled in results.items():
        unread = {item["entry_point"] for item in compiled.launches} - compiled.kernels.keys()
        problems += [f"{target}, {network}: the compiler left nothing on {name}" for name in unread]
        problems += [f"{target}, {network}: {name} spills" for name, item in compiled.kernels.items() if item.spilled]
    if not problems and not own:
        print_proxies(tools, models, results)
    print("\n" + ("\n".join(problems) or "Every kernel compiles, and none spills."))
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
