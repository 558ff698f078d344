"""The Python blocks of the README and of docs/."""

import re

import pytest
from reference import ROOT, blocks_of, run_python

PAGES = [it for it in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks_of(it)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs_and_prints_what_it_says(page, tmp_path):
    # Only the tutorial's blocks build on one another.
    programs = ["\n".join(blocks_of(page))] if page.stem == "tutorial" else blocks_of(page)
    printed = "".join(run_python("-c", it, cwd=tmp_path).stdout for it in programs)
    assert printed and "nan" not in printed
    for promised in re.findall(r"prints:\n\n```text\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        assert promised in printed
