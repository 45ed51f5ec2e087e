"""The table and the chart of docs/performance.md."""

import re
from pathlib import Path

import numpy as np

from measure import Row


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _cell(samples: list[float], unit: str) -> str:
    low, median, high = np.quantile(samples, (0.25, 0.5, 0.75))
    return f"{_figure(median)} {unit} ±{(high - low) / median / 2:.0%}"


def _ratios(row: Row) -> dict[str, float]:
    """Each side's median over the limit's."""
    medians = {side: float(np.median(samples)) for side, samples in row.samples.items()}
    limit = list(medians.values())[1]
    return {side: median / limit for side, median in medians.items()}


def table(rows: list[Row]) -> str:
    lines = [
        "| Work | clgraft | Set against | Ratio | Others, and how many times as long they take |",
        "| --- " * 5 + "|",
    ]
    for row in rows:
        ours, limit, *others = row.samples
        ratios = _ratios(row)
        peers = "; ".join(
            f"{side} {_cell(row.samples[side], row.unit)} ({ratios[side] / ratios[ours]:.1f})" for side in others
        )
        against = f"{limit} {_cell(row.samples[limit], row.unit)}"
        lines.append(
            f"| {row.name} | {_cell(row.samples[ours], row.unit)} | {against} | {ratios[ours]:.2f} | {peers} |"
        )
    return "\n".join(lines) + "\n"


def draw(rows: list[Row], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.5, 0.3 * len(rows) + 1.3), layout="constrained")
    axes = figure.subplots()
    markers = {"clgraft": "o", "CLBlast": "s", "tinygrad": "^", "tinygrad with BEAM": "v", "OpenCV": "D"}
    for side, marker in markers.items():
        points = [(_ratios(row)[side], place) for place, row in enumerate(rows) if side in row.samples]
        axes.plot([x for x, _ in points], [y for _, y in points], marker, label=side)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    ticks = (0.5, 1, 2, 5, 10, 20, 50, 100)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlabel("Time, as a multiple of native code's or a copy's (less is better)")
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.invert_yaxis()
    axes.grid(axis="y", color="0.92")
    axes.legend(loc="lower right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "clgraft"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def write_page(page: Path, text: str) -> None:
    """Replaces what stands between the page's two markers."""
    between = re.compile(r"(?<=<!-- scripts/bench -->\n).*(?=<!-- end -->)", re.DOTALL)
    changed, count = between.subn(lambda _: text, page.read_text(encoding="utf-8"))
    if count != 1:
        raise RuntimeError(f"{page} has lost its markers")
    page.write_text(changed, encoding="utf-8")
