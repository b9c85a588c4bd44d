"""The parts that every page is made of."""

import numpy as np
import pytest

from ppl_em import InputError
from ppl_em.report.figure import Figure
from ppl_em.report.html import jsonable, math
from ppl_em.report.shapes import Axis, Key, Line, Panel

AWKWARD = "<b>x</b> $x$ </script> 正 &amp; %{x}"


def test_a_figure_shows_awkward_text_as_it_is(visit):
    panel = Panel([Line(np.arange(3.0), [1, np.nan, 2], "#000000")], Axis(AWKWARD), title=AWKWARD)
    seen = visit(Figure(AWKWARD, AWKWARD, (panel,), (Key(AWKWARD, "#000000"),)).page())
    for part in (".figure-title", "figcaption", "ul.legend li", ".xtitle", ".panel-title"):
        assert seen.page.text_content(part) == AWKWARD
    assert seen.console == seen.requests == []


@pytest.mark.parametrize(
    ("name", "opening"),
    [("x.png", b"\x89PNG"), ("x.PDF", b"%PDF"), ("x.svg", b"<?xml"), ("x.html", b"<!doctype")],
)
def test_a_file_is_what_its_name_says_and_always_the_same(name, opening, tmp_path):
    figure = Figure("Title", "Caption", [Panel([Line([0, 1], [1, 2], "#000000")])])
    content = figure.save(tmp_path / name).read_bytes()
    assert content.startswith(opening)
    assert figure.save(tmp_path / name).read_bytes() == content


@pytest.mark.parametrize(
    ("name", "size", "said"),
    [("x.gif", "page", "must end in"), ("x.pdf", "A0", "no size"), ("no/x.pdf", "page", "cannot")],
)
def test_a_figure_that_cannot_be_saved_leaves_nothing(name, size, said, tmp_path):
    with pytest.raises(InputError, match=said):
        Figure("Title", "Caption").save(tmp_path / name, size)
    assert not any(tmp_path.iterdir())


def test_rounding_keeps_small_differences_between_large_numbers():
    values = np.array([1e9 + 0.001, 1e9 + 0.002, np.nan, np.inf])
    first, second, *gaps = jsonable(values)
    assert abs(second - first - 0.001) < 1e-6
    assert gaps == [None, None]


def test_a_formula_escapes_its_signs_once():
    assert "<mo>&lt;</mo>" in math("p < q")
    assert "<mi>θ</mi>" in math(r"\theta")
