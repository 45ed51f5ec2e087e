"""Measures clgraft beside its peers. A whole run rewrites the table and the chart of docs/performance.md."""

import argparse
from pathlib import Path

import measure
import report
from works import DECODING, RESNET, THROUGH_PROVIDER, WORKS

START_UP = "start-up"
MEMORY = "memory"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"parts of the names of the works to run, {START_UP} or {MEMORY}")
    parser.add_argument("--models", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--without", action="append", default=[], metavar="PEER", help="leaves out a slow peer")
    given = parser.parse_args()

    def is_wanted(name: str) -> bool:
        return not given.only or any(part.lower() in name.lower() for part in given.only)

    steady = [measure.steady_times(work, given.models, set(given.without)) for work in WORKS if is_wanted(work.name)]
    rows = steady + (measure.start_up(RESNET, given.models) if is_wanted(START_UP) else [])
    rows += [measure.peak_memory(work, given.models) for work in (RESNET, *DECODING) if is_wanted(MEMORY)]
    rows += [measure.peak_memory(work, given.models) for work in THROUGH_PROVIDER if is_wanted(f"provider {MEMORY}")]
    if not rows:
        parser.error("no work has such a name; there are: " + "; ".join(work.name for work in WORKS))
    print(report.table(rows), end="")
    if not given.only and not given.without:
        docs = Path(__file__).parents[2] / "docs"
        report.draw([row for row in steady if next(iter(row.samples)) == "clgraft"], docs / "performance.svg")
        report.write_page(docs / "performance.md", report.table(rows))


if __name__ == "__main__":
    main()
