"""Every lesson runs, with its own checks, and the site is built from them."""

import ast
import re
import runpy
from pathlib import Path

import jupytext
import pytest

COURSE = Path(__file__).parents[1] / "comparisons"
LESSONS = sorted(COURSE.glob("[0-9][0-9]_*.py"))


def test_the_lessons_run_and_make_a_site_that_needs_no_network(tmp_path):
    built = runpy.run_path(str(COURSE / "build.py"))["build"](tmp_path)
    assert len(built) == len(LESSONS) >= 10
    index = (tmp_path / "index.html").read_text(encoding="utf-8")
    for lesson in LESSONS:
        assert f'href="{lesson.stem}.html"' in index
        page = (tmp_path / f"{lesson.stem}.html").read_text(encoding="utf-8")
        assert len(page) < 1_000_000
        assert not re.search(r"<p>[^<]*\$", page), "a formula was not typeset"
        for address in re.findall(r'(?:src|href)="(?!data:|#)([^"]+)"', page):
            assert (tmp_path / address).is_file()
    pages = {page.address[:2]: page.body for page in built}
    assert "<mfrac>" in pages["03"]
    assert 'class="chart"' in pages["03"]
    assert "starts reach -30.848" in pages["04"]
    assert "image/svg+xml" in pages["05"]


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_is_a_notebook_that_uses_only_the_public_interface(lesson):
    cells = jupytext.read(lesson).cells
    words = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    for heading in ("Question", "Result", "Exercise"):
        assert f"## {heading}" in words
    for node in ast.walk(ast.parse(lesson.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert "ppl_em." not in ast.unparse(node)
    assert f"({lesson.name})" in (COURSE / "README.md").read_text(encoding="utf-8")
