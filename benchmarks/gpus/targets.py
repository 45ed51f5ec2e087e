"""Plans a model for a GPU that is not there, and compiles its kernels with that GPU's own compiler.

CUDA needs only NVRTC. OpenCL plans are made on the GPU that Intel's driver simulates, which a layer of the loader makes
pass for the target. That driver dumps the sources that it is given.
"""

import json
import math
import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import assembly

# Queries of OpenCL and of AMD's extension.
_UNITS, _GROUP_SIZE, _EXTENSIONS, _WAVE = 0x1002, 0x1004, 0x1030, 0x4043


def _amd(units: int, wave: int) -> dict[int, bytes]:
    return {
        _UNITS: units.to_bytes(4, "little"),
        _WAVE: wave.to_bytes(4, "little"),
        _GROUP_SIZE: (256).to_bytes(8, "little"),
        _EXTENSIONS: b"cl_khr_fp16 cl_amd_device_attribute_query\0",
    }


# How each differs from the simulated GPU.
TARGETS: dict[str, dict[int, bytes]] = {
    "sm_86": {},
    "gfx906": _amd(60, 64),
    "gfx1030": _amd(40, 32),
    "tgllp": {},
    "dg2": {_UNITS: (512).to_bytes(4, "little")},
}


class ToolError(Exception):
    pass


@dataclass
class Compiled:
    # As `clgraft plan --json` has them.
    launches: list[dict[str, Any]]
    # By entry point. Those that fold constants are among them.
    kernels: dict[str, assembly.Kernel]


def output_of(*command: str | Path, **environment: str | Path) -> str:
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    ran = subprocess.run(command, env=settings, capture_output=True, text=True, errors="replace")
    if ran.returncode != 0:
        raise ToolError(f"{Path(command[0]).name} failed:\n{ran.stderr or ran.stdout}")
    return ran.stdout


@dataclass
class Tools:
    build: Path
    # From scripts/gpu-tools.
    unpacked: Path

    @property
    def clgraft(self) -> Path:
        return self.build / "bin/clgraft"

    @property
    def _libraries(self) -> Path:
        return self.unpacked / "usr/lib/x86_64-linux-gnu"

    def compile(self, target: str, model: list[str]) -> Compiled:
        """`model` has the arguments of `clgraft plan`."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if target.startswith("sm_"):
                launches = self._plan([*model, "--device", target], folder)
                return Compiled(launches, self._read_cubins(folder, launches))
            answers = [[query, list(answer)] for query, answer in TARGETS[target].items()]
            launches = self._plan(
                [*model, "--device", "opencl"],
                folder,
                OCL_ICD_VENDORS=self._libraries / "intel-opencl/libigdrcl.so",
                OPENCL_LAYERS=self.build / "lib/libclgraft_disguising_layer.so",
                CLGRAFT_DISGUISE=json.dumps(answers),
                NEOReadDebugKeys="1",
                SetCommandStreamReceiver="1",
                ProductFamilyOverride="tgllp",
                AUBDumpCaptureFileName="/dev/null",
                **self._dumping(folder / "tgllp"),
            )
            kernels: dict[str, assembly.Kernel] = {}
            for source in (folder / "tgllp").glob("*.cl") if target != "tgllp" else ():
                kernels |= self._compile_again(target, source, folder / target)
            for listing in sorted((folder / target).glob("*.asm"), key=lambda path: path.stat().st_mtime_ns):
                settings, width = listing.with_suffix(".cos"), int(re.findall(r"simd(\d+)", listing.name)[0])
                # Of the widths that the compiler tried, only the one that it kept has settings.
                if settings.exists():
                    kernels |= assembly.read_intel(listing.read_text(), settings.read_text(), width)
            return Compiled(launches, kernels)

    def _plan(self, arguments: list[str], folder: Path, **environment: str | Path) -> list[dict[str, Any]]:
        text = output_of(
            self.clgraft, "plan", *arguments, "--json", CLGRAFT_CACHE_DIR=folder, CLGRAFT_TUNING="off", **environment
        )
        return list(json.loads(text)["kernels"])

    def _dumping(self, folder: Path) -> dict[str, str | Path]:
        folder.mkdir(exist_ok=True)
        return {"LD_LIBRARY_PATH": self._libraries, "IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": folder}

    def _read_cubins(self, cache: Path, launches: list[dict[str, Any]]) -> dict[str, assembly.Kernel]:
        groups = {item["entry_point"]: math.prod(item["lws"]) for item in launches if item["lws"]}
        kernels: dict[str, assembly.Kernel] = {}
        for entry in (cache / "programs").glob("*.clgraft"):
            _, magic, rest = entry.read_bytes().partition(b"\x7fELF")
            if magic:
                (cache / "cubin").write_bytes(magic + rest)
                usage = output_of(self.unpacked / "cuda/bin/cuobjdump", "-res-usage", cache / "cubin")
                listing = output_of(self.unpacked / "cuda/bin/nvdisasm", "-c", cache / "cubin")
                kernels |= assembly.read_nvidia(usage, listing, groups)
        return kernels

    def _compile_again(self, target: str, source: Path, folder: Path) -> dict[str, assembly.Kernel]:
        """Intel's compiler leaves its results in the folder."""
        options = source.with_name(source.stem + "_options.txt").read_text().strip("\0 \n")
        if target.startswith("gfx"):
            words = f"-x cl -cl-std=CL1.2 -O3 -w -target amdgcn-amd-amdhsa -mcpu={target} -S -o -".split()
            bitcode = f"--rocm-device-lib-path={self._libraries}/amdgcn/bitcode"
            return assembly.read_amd(output_of("clang-15", *words, *shlex.split(options), bitcode, source))
        words = ["compile", "-q", "-device", target, "-options", options, "-out_dir", str(folder)]
        output_of(self.unpacked / "usr/bin/ocloc", *words, "-file", source, **self._dumping(folder))
        return {}
