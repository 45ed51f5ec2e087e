"""A kernel's node as the descriptor of a CustomKernel, which names no file."""

import json
import math
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# Comments and strings match too, so that a directive within one is passed over.
_DIRECTIVES = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|^[ \t]*\#[ \t]*"""
    r"""(?:include[ \t]*(?P<header>"[^"\n]+"|<[^>\n]+>)|(?P<once>pragma[ \t]+once\b))""",
    re.DOTALL | re.MULTILINE,
)
_FOLDER_OPTION = re.compile(r"""(?:^|\s)-I\s*("[^"]*"|'[^']*'|\S+)""")
_SOURCES = ("kernels_code", "kernel_files", "build_options"), ("cuda_code", "cuda_files", "cuda_build_options")


def _expanded(text: str, folders: Sequence[Path], within: tuple[Path, ...], seen: dict[Path, int]) -> str:
    """With each header in place of its #include, but for clgraft's and the compiler's. `seen` numbers the files."""
    is_once = False

    def replace(found: re.Match[str]) -> str:
        nonlocal is_once
        is_once |= bool(found["once"])
        if not found["header"]:
            return "" if found["once"] else found[0]
        beside = [within[-1].parent] if within and found["header"][0] == '"' else []
        paths = (folder / found["header"][1:-1] for folder in (*beside, *folders))
        path = next((path.resolve() for path in paths if path.is_file()), None)
        if path is None:
            return found[0]
        return "" if path in within else _expanded(path.read_text(errors="replace"), folders, (*within, path), seen)

    body = _DIRECTIVES.sub(replace, text.removeprefix("\ufeff")) + "\n"
    if not (is_once and within):
        return body
    guard = f"CLGRAFT_ONCE_{seen.setdefault(within[-1], len(seen))}"
    return f"#ifndef {guard}\n#define {guard}\n{body}#endif\n"


def _without_files(keys: Mapping[str, Any], general: Mapping[str, Any]) -> dict[str, Any]:
    """`keys` are those of the `general` kernel or of a variant."""
    result = dict(keys)
    for code, files, options in _SOURCES:
        named = _FOLDER_OPTION.findall(f"{general.get(options, '')} {keys.get(options, '')}")
        folders = [Path(folder) for folder in (*general.get("include_dirs", ()), *shlex.split(" ".join(named)))]
        seen: dict[Path, int] = {}
        sources = [_expanded(text, folders, (), seen) for text in result.pop(code, ())]
        for path in (Path(file).resolve() for file in result.pop(files, ())):
            sources.append(_expanded(path.read_text(errors="replace"), folders, (path,), seen))
        if sources:
            result[code] = sources
        if options in keys:
            result[options] = _FOLDER_OPTION.sub("", keys[options])
    return result


def _with_values(item: Any, scalars: Mapping[str, float]) -> Any:
    """An argument, or a list of them, with the values of its named scalars."""
    if isinstance(item, list):
        return [_with_values(member, scalars) for member in item]
    if not isinstance(item, dict):
        return item
    if item.get("name") not in scalars:
        return {key: _with_values(value, scalars) for key, value in item.items()}
    (kind,), value = item.keys() - {"name"}, scalars[item["name"]]
    if not math.isfinite(value):
        return {kind: str(value)}
    return {kind: int(value) if not kind.startswith("f") and value == int(value) else float(value)}


def descriptor(node: Mapping[str, Any], scalars: Mapping[str, float]) -> str:
    def standalone(keys: Mapping[str, Any]) -> dict[str, Any]:
        result = _without_files(keys, node)
        if "kernel_arguments" in keys:
            result["kernel_arguments"] = _with_values(keys["kernel_arguments"], scalars)
        if "variants" in keys:
            result["variants"] = list(map(standalone, keys["variants"]))
        return result

    omitted = "id", "inputs", "include_dirs", "device"
    return json.dumps({key: value for key, value in standalone(node).items() if key not in omitted})
