"""Fails on a broken link in the manual, and on a block of code that no test would see."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])
BLOCK = re.compile(r"^```([^\n]*)\n.*?^```$", re.MULTILINE | re.DOTALL)
# A block marked `py` or `rust,ignore` would escape the tests.
LANGUAGES = {"rust", "python", "c", "fortran", "sh", "toml", "json", "text"}


def prose(page: Path) -> str:
    """The page without its blocks of code."""
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """Those that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


def faults(page: Path) -> Iterator[str]:
    """Links to other sites are not followed."""
    for link in re.findall(r"\]\((?!https://)([^)]*)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link {link} leads nowhere"
    languages = set(BLOCK.findall(page.read_text(encoding="utf-8")))
    for language in languages - LANGUAGES:
        yield f"a block has the unknown language {language!r}"
    name = page.relative_to(CHECKOUT).as_posix()
    if "rust" in languages and f'"{name}"' not in (CHECKOUT / "src/manual.rs").read_text():
        yield "it has Rust blocks, but is not listed in src/manual.rs"
    if name != "README.md" and f"]({name})" not in prose(CHECKOUT / "README.md"):
        yield "the README does not link to it"


def main() -> int:
    """Checks each page."""
    found = [f"{page.relative_to(CHECKOUT)}: {fault}" for page in PAGES for fault in faults(page)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
