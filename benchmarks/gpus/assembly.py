"""What three vendors' assembly says of a kernel."""

import re
from collections import Counter
from dataclasses import dataclass

_FMA = re.compile(r"FFMA|v_(pk_)?(fma|fmac|mac|mad)(_mix)?_f32|mad:f")
_KINDS = {
    "FMA": _FMA,
    "global": re.compile(r"[LS][DT]G|(global|flat|buffer)_|send\.(dc|ugm)"),
    "local": re.compile(r"LDS|STS|ds_|send\.slm"),
}


@dataclass
class Kernel:
    # For Intel, whose threads all have 128, the width that they are shared among.
    registers: str
    # For each work-item, the bytes that registers could not hold.
    spilled: int
    local_bytes: int
    # Groups on a multiprocessor, or waves on a SIMD unit. Intel's compiler does not say.
    resident: int | None
    # Each is an operation, and the place that it may jump to.
    code: list[tuple[str, int | None]]

    def main_loop(self) -> list[str]:
        """The loop in which FMAs are most and densest. The whole kernel competes too."""
        names = [name for name, _ in self.code]
        loops = [names[to : at + 1] for at, (_, to) in enumerate(self.code) if to is not None and to <= at]
        return max([names, *loops], key=lambda loop: _count_fmas(loop) ** 2 / len(loop))

    def fma_share(self) -> float:
        return _count_fmas(self.main_loop()) / len(self.main_loop())

    def cost_of_fma(self, turns: int) -> float:
        """The instructions for each, if all code runs once and the main loop so many times."""
        run = [name for name, _ in self.code] + self.main_loop() * (turns - 1)
        return len(run) / _count_fmas(run)

    def mix(self) -> str:
        loop = self.main_loop()
        kinds = Counter(next((kind for kind, rule in _KINDS.items() if rule.match(name)), "other") for name in loop)
        return f"{len(loop)}: " + ", ".join(f"{kinds[kind] / len(loop):.0%} {kind}" for kind in (*_KINDS, "other"))


def _count_fmas(names: list[str]) -> int:
    return sum(_FMA.match(name) is not None for name in names)


def _number(pattern: str, text: str) -> int:
    return max((int(found, 0) for found in re.findall(pattern, text)), default=0)


def _code(lines: list[tuple[str, str, str]]) -> list[tuple[str, int | None]]:
    """Each line is a label, or an operation and its operands."""
    places: dict[str, int] = {}
    operations: list[tuple[str, str]] = []
    for label, name, operands in lines:
        if label:
            places[label] = len(operations)
        elif name.lower() != "nop":
            operations.append((name, operands))
    return [
        (name, min((places[word] for word in re.findall(r"[.\w]+", operands) if word in places), default=None))
        for name, operands in operations
    ]


def read_nvidia(usage: str, listing: str, groups: dict[str, int]) -> dict[str, Kernel]:
    """From `cuobjdump -res-usage` and `nvdisasm -c`, for sm_86. `groups` has each kernel's work-items in a group."""
    kernels = {}
    sections = dict(re.findall(r"(?ms)^\.text\.(\w+):$(.*?)(?=^\.text\.|\Z)", listing))
    for name, figures in re.findall(r"Function (\w+):\s+(.*)", usage):
        registers, shared = _number(r"REG:(\d+)", figures), _number(r"SHARED:(\d+)", figures)
        warps = -(-groups.get(name, 256) // 32)
        # Each quarter has 16,384 registers, which threads get eight at a time. The driver takes 1 KiB for each group.
        fitting_warps = min(48, 4 * (16384 // (32 * 8 * max(1, -(-registers // 8)))))
        lines = re.findall(r"(?m)^(\.L\w+):|/\*\w+\*/\s+(?:@\S+ )?([\w.]+)([^;]*);", sections[name])
        resident = min(16, fitting_warps // warps, 102400 // (shared + 1024))
        kernels[name] = Kernel(str(registers), _number(r"STACK:(\d+)", figures), shared, resident, _code(lines))
    return kernels


def read_amd(listing: str) -> dict[str, Kernel]:
    """From clang's assembly."""
    return {
        name: Kernel(
            str(_number(r"NumVgprs: (\d+)", figures)),
            _number(r"ScratchSize: (\d+)", figures),
            _number(r"LDSByteSize: (\d+)", figures),
            _number(r"Occupancy: (\d+)", figures),
            _code(re.findall(r"(?m)^(\.LBB\w+):|^\t([a-z]\w+)([^;\n]*)", body)),
        )
        for name, body, figures in re.findall(
            r"(?ms)-- Begin function (\w+)$(.*?)-- End function(.*?)(?=-- Begin function|\Z)", listing
        )
    }


def _intel_name(name: str, operands: str) -> str:
    """Only the operands tell a float's mad from an integer's, and on Tiger Lake local memory from global."""
    if name == "mad" and re.search(r":f\b", operands):
        return "mad:f"
    return "send.slm" if name.startswith("send.dc") and re.search(r"0x\w{6}FE\b", operands) else name


def read_intel(listing: str, settings: str, width: int) -> dict[str, Kernel]:
    """From the .asm and .cos files of one kernel, as the compiler dumps them."""
    pattern = r"(?m)^(\w+):$|^(?:\(\S+\))?\s+([a-z][\w.]+) +(?:\(\d+\|M\d+\))?([^/\n]*)"
    lines = [(label, _intel_name(name, operands), operands) for label, name, operands in re.findall(pattern, listing)]
    spilled = _number(r"//\.spill size (\d+)", listing) + _number(r"PerThreadPrivateMemorySize ?= (\w+)", settings)
    local_bytes = _number(r"TotalInlineLocalMemorySize = (\w+)", settings)
    name = re.findall(r"//\.kernel (\w+)", listing)[0]
    return {name: Kernel(f"SIMD{width}", -(-spilled // width), local_bytes, None, _code(lines))}
