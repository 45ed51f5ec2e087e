"""Makes the pages of the manual that come from the code. scripts/reference writes them."""

import re
import subprocess
from collections import defaultdict

import onnx

import clgraft
from helpers import COMMAND, ROOT

# Where the meaning of a flag starts, on its line or on the next.
HELP_COLUMN = 30
OPERATORS = ROOT / "formats/onnx/operators"
MICROSOFT = "com.microsoft::"
# The importer spreads their bodies out, so they are no kinds.
WITH_BODIES = {"If", "Loop", "Scan"}


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def help_of(*words):
    return subprocess.run([COMMAND, *words, "--help"], check=True, stdout=subprocess.PIPE, text=True).stdout


def entries(text):
    """The heading, the form and the meaning of each entry of a help text."""
    for heading, body in re.findall(r"^(\w.*):\n((?:  .*\n)+)", text, re.MULTILINE):
        for entry in re.split(r"\n(?=  \S)", body):
            form, _, below = entry.partition("\n")
            form, meaning = (form, below) if below else (form[:HELP_COLUMN], form[HELP_COLUMN:])
            yield heading, form.strip(), re.sub(r" \[([^[]*)\]$", r". Default: \1", meaning.strip()).replace("*", r"\*")


def spelled(form):
    """One spelling, with its value. What the manual shows is a promise, so it leaves the others out."""
    names, _, rest = form.partition(" ")
    name = "-D" if names.startswith("-D,") else names.split(",")[-1]
    value = rest.split(" ")[0]
    if options := re.fullmatch(r"TEXT:\{(.*)\}", value):
        value = options[1].replace(",", "|")
    if "{" in name:
        return f"`{name.split('{')[0]}`"
    value = re.sub(r"^U?INT.*", "N", re.sub(r"^FLOAT.*", "NUMBER", value))
    return f"`{name} {value}`" if value and value not in ("Excludes:", "Needs:") else f"`{name}`"


def commands_page():
    commands = {form: meaning for heading, form, meaning in entries(help_of()) if heading == "Subcommands"}
    helps = {name: help_of(name) for name in commands}
    takers = defaultdict(list)
    for name, text in helps.items():
        for heading, form, meaning in entries(text):
            if form.startswith("-") and "--help" not in form:
                takers[heading, spelled(form), meaning].append(name)
    with_models = [name for name, text in helps.items() if "\n  model " in text]
    sections = {"Of every command that takes a model": [], "Of some commands": []}
    for (heading, flag, meaning), names in takers.items():
        if names != with_models:
            sections["Of some commands"].append([flag, ", ".join(names), meaning])
        else:
            title = "Of every command that takes a model" if heading == "Options" else heading
            sections.setdefault(title, []).append([flag, meaning])
    examples = {name: re.search(r"Example: (.*)", text)[1] for name, text in helps.items()}
    page = (
        "# Commands and flags\n\n"
        "`scripts/reference` makes this page from `clgraft COMMAND --help`. [cli.md](cli.md) has the rules.\n\n"
    )
    page += table(
        ["Command", "Does", "Example"], [[f"`{name}`", commands[name], f"`{examples[name]}`"] for name in helps]
    )
    for title, rows in sections.items():
        page += f"\n## {title}\n\n" + table(
            ["Flag", "For", "Meaning"] if len(rows[0]) == 3 else ["Flag", "Meaning"], rows
        )
    return page


def is_operator(name):
    """The library asks for the opset of a kind that it knows."""
    try:
        clgraft.Topology().add(f"onnx.{name}", "node", [])
    except clgraft.Error as failure:
        return failure.status == clgraft.Status.ATTRIBUTE_NOT_SET
    return False


def operator_rows():
    """Each note of a file of operators with the names that it is about, and then the file's other operators."""
    seen = set()
    for path in sorted(OPERATORS.glob("*.cpp")):
        family = re.search(
            r"((?:^///.*\n)*)^std::vector<operator_row> \w+\(\) \{((?s:.*))", path.read_text(), re.MULTILINE
        )
        if not family:
            continue
        texts = dict.fromkeys(re.findall(rf'"((?:{MICROSOFT})?[A-Z]\w+)"', family[2]))
        names = [name for name in texts if name not in seen and is_operator(name)]
        for note in family[1].split("/// - ")[1:]:
            subjects, text = " ".join(note.replace("///", "").split()).split(": ", 1)
            noted = [name if name in names or name in WITH_BODIES else MICROSOFT + name for name in subjects.split()]
            assert set(noted) <= {*names, *WITH_BODIES} - seen, f"{path.name} has a stray note on {subjects}"
            seen.update(noted)
            yield noted, text
        yield [name for name in names if name not in seen], ""
        seen.update(names)


def operators_page():
    standard, others = [], []
    for names, note in operator_rows():
        for rows, is_standard in ((standard, True), (others, False)):
            if chosen := [name for name in names if onnx.defs.has(name) == is_standard]:
                rows.append([" ".join(f"`{name.removeprefix(MICROSOFT)}`" for name in chosen), note])
    count = sum(len(names.split()) for names, _ in standard)
    (newest,) = re.findall(r"newest_onnx_opset = (\d+)", (OPERATORS / "kinds.hpp").read_text())
    refused = defaultdict(list)
    for case, reason in re.findall(r"^(\w+): (.*)", (ROOT / "tests/onnx_nodes/refused.txt").read_text(), re.MULTILINE):
        refused[reason].append(f"`{case}`")
    return f"""# ONNX operators

`scripts/reference` makes this page from the files in `formats/onnx/operators`.

clgraft runs {count} of ONNX's operators, in opsets 9 to {newest}, on [its data types](topology.md#layouts).
A node of an older opset runs if it means the same as in opset 9. An attribute, a type or a value that is not
supported is refused. Convolutions, average pools, normalisations and linear resizing take no f64.

Elementwise operators, casts and quantisers are [snippets](elementwise.md), and fuse. The others lower to the
[primitives](primitives.md). An input that [the host must know](control-flow.md#values-on-the-host) decides a shape.

## Operators

{table(["Operators", "Notes"], standard)}
## ONNX Runtime's operators

All but `SimplifiedLayerNormalization` are in the domain `com.microsoft`.
Those for language models take f32, f16 and bf16.

{table(["Operators", "Notes"], others)}
## Refused node tests

These are the [node tests of ONNX](onnx.md#tested-models) that clgraft refuses. An operator stands for all its tests.

{table(["Tests", "The error says"], [[" ".join(cases), reason] for reason, cases in refused.items()])}"""


PAGES = {
    "commands.md": commands_page,
    "onnx-operators.md": operators_page,
    "primitives.md": clgraft.describe_primitives,
}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (ROOT / "docs" / page).write_text(make(), encoding="utf-8")
