"""Describes what programs may rely on. `PYTHONPATH=build/python python interface.py` adds what is new to the lists."""

import inspect
import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import clgraft

HERE = Path(__file__).parent
HEADERS = HERE.parents[1] / "api/include"
BUILT = Path(clgraft.__file__).parent


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def exported_symbols():
    return output_of("nm", "-D", "--defined-only", "--format=just-symbols", BUILT / "lib/libclgraft.so").split()


def soname():
    return re.search(r"SONAME +(\S+)", output_of("objdump", "-p", BUILT / "lib/libclgraft.so"))[1]


def write_abi(headers, symbols, target):
    """The library has no debug information, and the types behind its handles are private. So this describes a stand-in,
    with a pointer to each exported function as the headers declare it."""
    lines = [f"#include <clgraft/{path.name}>" for path in sorted(Path(headers, "clgraft").glob("*.h"))]
    lines += [f"__typeof__({name})* to_{name};" for name in sorted(name.split("@")[0] for name in symbols)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text("\n".join(lines))
        flags = ["-shared", "-fPIC", "-g", "-fno-eliminate-unused-debug-types", "-Wpadded", "-Werror"]
        subprocess.run(["gcc", *flags, "-I", headers, "probe.c", "-o", "probe.so"], cwd=folder, check=True)
        quiet = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--short-locs", "--no-elf-needed"]
        Path(target).write_text(output_of("abidw", *quiet, Path(folder, "probe.so")))
        return ElementTree.fromstring(output_of("abidw", "--load-all-types", Path(folder, "probe.so")))


def c_facts(headers, symbols, target):
    facts = {f"symbol {name}" for name in symbols}
    types = write_abi(headers, symbols, target)
    for struct in types.iter("class-decl"):
        name = struct.get("name")
        for member in struct.findall("data-member") if name.startswith("clgraft_") else ():
            facts.add(f"offset {name}.{member[0].get('name')} {int(member.get('layout-offset-in-bits')) // 8}")
        # Arrays of a struct with no struct_size have no stride but its size.
        if name.startswith("clgraft_") and len(struct) and struct[0][0].get("name") != "struct_size":
            facts.add(f"size {name} {int(struct.get('size-in-bits')) // 8}")
    constants = (item.attrib for item in types.iter("enumerator"))
    return facts | {
        f"constant {item['name']} {item['value']}" for item in constants if item["name"].startswith("CLGRAFT")
    }


def abidiff(current, *options):
    """The report of what has changed beside new functions, or nothing."""
    command = ["abidiff", "--no-added-syms", *options, HERE / "baseline.abi", current]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return result.stdout or "abidiff failed" if result.returncode else ""


def command_facts():
    program = BUILT / "bin/clgraft"
    commands = re.findall(r"^  (\w+) ", output_of(program, "--help").split("Subcommands:")[1], re.MULTILINE)
    facts = set()
    for command in commands:
        for flags in re.findall(r"^  (-\S+)", output_of(program, command, "--help"), re.MULTILINE):
            facts |= {f"flag {command} {flag.split('{')[0]}" for flag in flags.split(",")}
    return facts


def primitive_facts():
    """Each attribute with its type and default."""
    facts = set()
    for section in clgraft.describe_primitives().split("\n## ")[1:]:
        for table in re.findall(r"^\| Attribute .*?\n\n", section + "\n\n", re.MULTILINE | re.DOTALL):
            for row in table.strip().splitlines()[2:]:
                cells = [cell.strip(" `") for cell in row.split("|")[1:4]]
                facts.add(f"attribute {section.split()[0]}.{cells[0]} {cells[1]} = {cells[2]}".strip())
    return facts


def python_facts():
    facts = set()
    for name in clgraft.__all__:
        item = getattr(clgraft, name)
        members = {name: item}
        if inspect.isclass(item):
            own = (key for key in vars(item) if key in ("__init__", "__call__") or not key.startswith("_"))
            members |= {f"{name}.{key}": getattr(item, key) for key in own}
        for key, member in members.items():
            facts.add(f"python {key}")
            parameters = inspect.signature(member).parameters.values() if inspect.isfunction(member) else ()
            for position, parameter in enumerate(parameters):
                place = position if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD else "keyword"
                facts.add(f"python {key}({parameter.name}) {place}")
    return facts


def all_facts(abi_file):
    of_library = c_facts(HEADERS, exported_symbols(), abi_file) | {f"soname {soname()}"}
    return of_library | command_facts() | primitive_facts() | python_facts()


def frozen_facts():
    return set((HERE / "interface.txt").read_text().splitlines())


def breaks(facts, before, abi_file):
    """The changes that are more than additions."""
    report = abidiff(abi_file, "--suppressions", HERE / "growth.abignore")
    return "\n".join([*sorted(before - facts), report]).strip()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        current = Path(scratch, "current.abi")
        found = all_facts(current)
        if broken := breaks(found, frozen_facts(), current):
            raise SystemExit(f"released programs rely on these:\n{broken}")
        (HERE / "baseline.abi").write_text(current.read_text())
        (HERE / "interface.txt").write_text("".join(fact + "\n" for fact in sorted(found)))
