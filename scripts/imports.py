"""Fails if the top-level modules of a crate import each other in a circle."""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

# Only the last group is code. The others are comments, raw strings, strings and characters.
TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|b?r(#*)".*?"\1|b?"(?:\\.|[^"\\])*"|b?'(?:\\.|[^'\\])'|(\w+|::|\S)""", re.S)


def tokens(file: Path) -> list[str]:
    return [match[2] for match in TOKEN.finditer(file.read_text("utf-8")) if match[2]]


def heads(code: list[str], at: int) -> Iterator[str]:
    """The first name of the path that begins at `at`, or of each path in the braces there."""
    depth = 0
    for index in range(at, len(code)):
        if index == at or (depth == 1 and code[index - 1] in "{,"):
            yield code[index]
        depth += (code[index] == "{") - (code[index] == "}")
        if depth == 0:
            return


def taken_from_root(code: list[str], depth: int) -> Iterator[str]:
    """The names that a module, `depth` below the root, reaches by `crate::` or by enough of `super::`."""
    blocks: list[bool] = []
    climbed = 0
    for index, token in enumerate(code):
        if token == "{":
            blocks.append(code[index - 2] == "mod")
        elif token == "}":
            blocks.pop()
        elif token == "::" and (code[index - 1] == "crate" or climbed == depth + sum(blocks)):
            yield from heads(code, index + 1)
        climbed = climbed + (token == "super") if token in ("super", "::") else 0


def imports(root: Path) -> dict[str, dict[str, str]]:
    """For each module those that it imports, each with an example. What the root defines is a module too."""
    text = " ".join(tokens(root))
    modules = set(re.findall(r"\bmod (\w+) ;", text))
    export = r"\bpub (?:\( crate \) )?use (?:(?:crate|self) :: )?(\w+)([^;]*);"
    own = re.sub(rf"{export}|\bmod \w+ ;", "", text)
    homes = dict.fromkeys(re.findall(r"\b(?:const|enum|fn|static|struct|trait|type) (\w+)", own), root.name)
    for module, names in re.findall(export, text):
        homes |= dict.fromkeys(re.findall(r"(\w+) (?=[,}]|$)", names) if module in modules else [], module)
    homes |= {module: module for module in modules}

    uses = [(root.name, root, name) for name in re.findall(r"(?<![.] )\b(?:[A-Z]\w*|\w+(?= ::| \())", own)]
    for file in sorted(root.parent.rglob("*.rs")):
        path = [part for part in file.relative_to(root.parent).with_suffix("").parts if part != "mod"]
        if path and path[0] in modules:
            uses += [(path[0], file, name) for name in taken_from_root(tokens(file), len(path))]
    graph: dict[str, dict[str, str]] = defaultdict(dict)
    for module, file, name in uses:
        for home in sorted(set(homes.values())) if name == "*" else [homes.get(name, module)]:
            if home != module:
                graph[module].setdefault(home, f"{file} uses {name}")
    return graph


def faults(roots: list[Path]) -> Iterator[str]:
    for root in roots:
        graph = imports(root)
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            circle = error.args[1][::-1]
            yield f"{root.parent}: imports run in a circle: {' -> '.join(circle)}"
            yield from (f"  {graph[module][imported]}" for module, imported in pairwise(circle))


if __name__ == "__main__":
    tracked = subprocess.check_output(["git", "ls-files", "*/src/lib.rs", "*/src/*main.rs"], text=True).splitlines()
    sys.exit("\n".join(faults([Path(name) for name in tracked])) or None)
