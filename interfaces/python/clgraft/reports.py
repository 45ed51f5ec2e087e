"""What checks, profiles, tuning and plans give back."""

from dataclasses import dataclass
from enum import IntEnum


class CheckKind(IntEnum):
    WRITE_BEFORE = 0
    WRITE_PAST = 1
    WRITE_IN_PADDING = 2
    NEVER_WRITTEN = 3
    INPUT_CHANGED = 4
    FOLLOWS_UNDEFINED = 5
    STRAY_READ = 6
    STRAY_WRITE = 7
    DATA_RACE = 8
    OTHER_FAULT = 9
    RESULTS_DIFFER = 10
    NOT_FINITE = 11
    INCOMPLETE = 12


@dataclass(frozen=True)
class CheckEntry:
    """All that one kernel did of one kind to one buffer. `offset` and `index` are of the first element concerned."""

    kind: CheckKind
    message: str
    node: str
    argument: int
    parameter: str
    tensor: str
    offset: int
    index: tuple[int, ...]
    count: int
    file: str
    line: int


@dataclass(frozen=True)
class CheckReport:
    """Findings are faults. A correct kernel may get notices."""

    findings: list[CheckEntry]
    notices: list[CheckEntry]

    def __str__(self) -> str:
        return "\n".join(entry.message for entry in self.findings + self.notices) or "nothing was found"


@dataclass(frozen=True)
class ProfileEntry:
    """One launch. Fused nodes are joined by " + ". Times count from the start of the run's first entry."""

    node: str
    device: str
    stream: int
    start_ns: int
    end_ns: int


@dataclass(frozen=True)
class TuningProgress:
    seconds: float
    node: str
    nodes_done: int
    node_count: int
    candidates: int
    default_ms: float
    best_ms: float


@dataclass(frozen=True, repr=False)
class Plan:
    """The steps of a run. A notebook shows it as a picture, for which Graphviz must be installed."""

    text: str
    dot: str

    def __repr__(self) -> str:
        return self.text

    def _repr_svg_(self) -> str:
        import subprocess

        return subprocess.run(
            ["dot", "-Tsvg"], input=self.dot, capture_output=True, encoding="utf-8", check=True
        ).stdout
