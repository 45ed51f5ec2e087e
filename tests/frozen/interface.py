"""Describes what programs may rely on, which is what the user docs show.

The docs name the C headers as the reference of the C API, so all that those declare counts. Of the command's flags
and of the Python package, only what the docs spell out counts.

`PYTHONPATH=build/python python interface.py` adds what is newly shown to the lists.
"""

import ast
import dataclasses
import enum
import inspect
import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import clgraft

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
HEADERS = ROOT / "api/include"
BUILT = Path(clgraft.__file__).parent


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def user_docs(root=ROOT):
    """The text of each page, by its path within docs/."""
    pages = {str(page.relative_to(root / "docs")): page for page in (root / "docs").rglob("*.md")}
    del pages["architecture.md"]
    return {name: page.read_text() for name, page in {"README.md": root / "README.md", **pages}.items()}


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


def command_facts(docs):
    program = BUILT / "bin/clgraft"
    shown = set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", "\n".join(docs.values())))
    commands = re.findall(r"^  (\w+) ", output_of(program, "--help").split("Subcommands:")[1], re.MULTILINE)
    facts = set()
    for command in commands:
        for flags in re.findall(r"^  (-\S+)", output_of(program, command, "--help"), re.MULTILINE):
            spellings = {flag.split("{")[0] for flag in flags.split(",")}
            facts |= {f"flag {command} {flag}" for flag in spellings & shown}
    return facts


def primitive_facts():
    """Each attribute with its type and default. docs/primitives.md is this same text."""
    facts = set()
    for section in clgraft.describe_primitives().split("\n## ")[1:]:
        for table in re.findall(r"^\| Attribute .*?\n\n", section + "\n\n", re.MULTILINE | re.DOTALL):
            for row in table.strip().splitlines()[2:]:
                cells = [cell.strip(" `") for cell in row.split("|")[1:4]]
                facts.add(f"attribute {section.split()[0]}.{cells[0]} {cells[1]} = {cells[2]}".strip())
    return facts


def quoted_names(page):
    """The names that a page's sentences and tables set as code, but for those in string literals."""
    spans = re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", page, flags=re.DOTALL))
    return {name for span in spans for name in re.findall(r"\w+", re.sub(r'".*?"', "", span))}


class PythonManual:
    """What the docs show of the package. Names are matched without types, so `tune` stands for that of every class."""

    def __init__(self, docs):
        python_pages = "".join(docs.get(name, "") for name in ("python.md", "guides/pytorch.md", "guides/graft.md"))
        examples = python_pages + docs["README.md"] + docs.get("guides/language-models.md", "")
        blocks = re.findall(r"```python\n(.*?)```", examples, re.DOTALL)
        nodes = [node for block in blocks for node in ast.walk(ast.parse(block))]
        self.calls = [node for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)]
        self.used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        self.quoted = quoted_names(python_pages)
        self.of_checks = quoted_names(docs["checking.md"])

    def members(self, item):
        if issubclass(item, enum.Enum):
            # These are the C headers' constants.
            return set(item.__members__)
        if dataclasses.is_dataclass(item):
            shown = self.used | (self.of_checks if item in (clgraft.CheckReport, clgraft.CheckEntry) else set())
            return {field.name for field in dataclasses.fields(item)} & shown
        own = vars(item("") if issubclass(item, Exception) else item)
        return own.keys() & (self.used | self.quoted | {"__call__"})

    def parameters(self, name, function):
        """Each position that an example fills, and each keyword that the docs give."""
        calls = [call for call in self.calls if call.func.attr == name]
        keywords = self.quoted | {keyword.arg for call in calls for keyword in call.keywords}
        filled = max((len(call.args) for call in calls), default=0)
        taken = [item for item in inspect.signature(function).parameters.values() if item.name != "self"]
        by_position = [item for item in taken if item.kind in (item.POSITIONAL_ONLY, item.POSITIONAL_OR_KEYWORD)]
        by_name = {item.name for item in taken if item.kind in (item.POSITIONAL_OR_KEYWORD, item.KEYWORD_ONLY)}
        positions = {f"#{position}" for position in range(min(filled, len(by_position)))}
        return positions | {f"{keyword}=" for keyword in by_name & keywords}


def python_facts(docs):
    manual = PythonManual(docs)
    facts = set()
    # docs/python.md offers all these names.
    for name in clgraft.__all__:
        item = getattr(clgraft, name)
        found = {name: item}
        if inspect.isclass(item):
            found |= {f"{name}.{member}": getattr(item, member, None) for member in manual.members(item)}
            # Programs receive reports and errors, and do not make them.
            if dataclasses.is_dataclass(item) or issubclass(item, enum.Enum | Exception):
                found[name] = None
        for key, member in found.items():
            parameters = manual.parameters(key.split(".")[-1], member) if callable(member) else ()
            facts |= {f"python {key}", *(f"python {key}({parameter})" for parameter in parameters)}
    return facts


def all_facts(abi_file):
    """What the library, the command and the package have, and the user docs show."""
    docs = user_docs()
    of_library = c_facts(HEADERS, exported_symbols(), abi_file) | {f"soname {soname()}"}
    return of_library | command_facts(docs) | primitive_facts() | python_facts(docs)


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
            raise SystemExit(f"released programs rely on these, so they must stay and be documented:\n{broken}")
        (HERE / "baseline.abi").write_text(current.read_text())
        (HERE / "interface.txt").write_text("".join(fact + "\n" for fact in sorted(found)))
