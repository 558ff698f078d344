"""Fails if modules of a crate import each other in a circle, and prints one such circle.

A folder counts as one module among its siblings. Re-exports are followed to the module that
defines the name, and tests are left out.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

CHECKOUT = Path(__file__).parent.parent
CRATES = ["src", "src/bin/halocline", *(f"bindings/{it}/src" for it in ("c", "common", "python"))]
USE = re.compile(r"^\s*(pub\S* )?use ([^;]*);", re.MULTILINE)


def paths_in(tree: str) -> Iterator[str]:
    """`a::{b, c::{d, e}}` gives `a::b`, `a::c::d` and `a::c::e`."""
    innermost = re.compile(r"([\w:]*)\{([^{}]*)\}")
    tree = re.sub(r" as \w+|\s", "", tree)
    while "{" in tree:
        tree = innermost.sub(lambda it: ",".join(it[1] + p for p in it[2].split(",") if p), tree)
    yield from tree.split(",")


def without_tests(source: str) -> str:
    """Drops comments, imports for tests, and the tests that end a file."""
    source = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", re.sub(r"//.*", "", source))[0]
    return re.sub(r"#\[cfg\(test\)\]\s*(pub\S* )?use [^;]*;", "", source)


class Crate:
    """The modules under one folder."""

    def __init__(self, root: Path) -> None:
        self.sources: dict[Module, str] = {}
        for file in root.rglob("*.rs"):
            parts = file.relative_to(root).with_suffix("").parts
            if parts[0] != "bin" and not any(re.search("test(s|ing)$", it) for it in parts):
                module = parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts
                self.sources[module] = without_tests(file.read_text(encoding="utf-8"))
        # A module that `#[path]` takes from elsewhere is checked where it lies.
        for module, source in list(self.sources.items()):
            for name in re.findall(r"\bmod (\w+);", source):
                self.sources.setdefault((*module, name), "")

    def resolve(self, start: Module, path: str) -> Module | None:
        """The module that defines what `path` names in `start`, if that is in this crate."""
        names, module = path.split("::"), start
        if names[0] in ("crate", "halocline"):
            names, module = names[1:], ()
            if path.startswith("halocline") and "extern crate self" not in self.sources[()]:
                return None
        elif names[0] not in ("self", "super") and (*start, names[0]) not in self.sources:
            return None
        for name in names:
            if name == "super":
                module = module[:-1]
            elif (*module, name) in self.sources:
                module = (*module, name)
            elif name != "self":
                for _, tree in USE.findall(self.sources[module]):
                    for imported in paths_in(tree):
                        if imported.endswith(f"::{name}") and (module, imported) != (start, path):
                            return self.resolve(module, imported)
                break
        return module

    def imports(self) -> dict[Module, set[Module]]:
        """What each module uses, at the level at which the two part."""
        graph = defaultdict(set)
        for module, source in self.sources.items():
            paths = [
                p for public, tree in USE.findall(source) if not public for p in paths_in(tree)
            ]
            for path in paths + re.findall(r"(?<![:\w])\w+(?:::\w+)+", USE.sub("", source)):
                used = self.resolve(module, path)
                if used is not None and used != module:
                    depth = 1 + sum(module[:n] == used[:n] for n in range(1, len(module) + 1))
                    graph[module[:depth]].add(used[:depth])
        # A parent's own code is one more sibling of its children.
        own = {it: (*it, "self") for it in self.sources}
        siblings = defaultdict(set)
        for user, all_used in graph.items():
            for used in all_used:
                first = own[user] if len(user) < len(used) else user
                siblings[first].add(own[used] if len(used) < len(user) else used)
        return siblings


def main() -> int:
    """Checks each crate."""
    status = 0
    for root in CRATES:
        try:
            graphlib.TopologicalSorter(Crate(CHECKOUT / root).imports()).prepare()
        except graphlib.CycleError as error:
            print(f"{root}:", " uses ".join("::".join(it) for it in reversed(error.args[1])))
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
