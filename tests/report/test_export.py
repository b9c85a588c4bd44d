"""Figures and tables as files: what is written, and that pdfLaTeX sets it as it was meant."""

import re
import unicodedata
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from matplotlib.image import imread

import ppl_em
from ppl_em.report import latex
from ppl_em.report.table import Table

NAMES = [r"a_b & 5% #1 $x$ {\end{table}", "[é]~^<>|ñ--β 正😀", "*" + "W" * 90]


@pytest.fixture(scope="module")
def awkward():
    answers = dict(zip(NAMES, ([1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0]), strict=True))
    return ppl_em.assess(answers, components=1, family="latent-class")


@pytest.fixture
def typeset(tool, tmp_path):
    """The text of the PDF that pdfLaTeX makes, with no package, and its log."""

    def run(body):
        document = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
        (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
        log = tool("pdflatex", "-halt-on-error", "paper.tex")
        return unicodedata.normalize("NFC", tool("pdftotext", "-layout", "paper.pdf", "-")), log

    return run


def test_the_tables_compile_whatever_the_columns_are_called(awkward, typeset, tmp_path):
    paths = ppl_em.export(awkward, tmp_path, tables="latex")
    text, _ = typeset("".join(rf"\input{{tables/{path.name}}}" for path in paths))
    for said in ("& 5% #1 $x$", r"\end{table}", "é", "[U+6B63]", "0.75", "Dempster, A. P."):
        assert said in text
    assert "Hoffman" not in text  # nothing was sampled


def test_a_large_table_is_split_and_loses_nothing(typeset):
    cells = [[f"{row}.{column:04}" for column in range(20)] for row in range(100)]
    rows = [[f"name {at}", *row] for at, row in enumerate(cells)]
    text, log = typeset(latex.floats(Table("Large", ["", *"abcdefghijklmnopqrst"], rows), "x"))
    assert sorted(re.findall(r"\d+\.\d{4}", text)) == sorted(cell for row in cells for cell in row)
    assert not re.search("Overfull|too large", log)


def test_a_wide_table_is_one_float_and_breaks_no_word(typeset):
    words = ["maximised, with a conjugate prior", "independent log-Normals"]
    rows = [[f"Variational-Bayes{at}", *words, *["0.4813 ± 0.0022"] * 4] for at in range(9)]
    source = latex.floats(Table("Wide", ["Method", *"abcdef"], rows, names=3), "x")
    text, log = typeset(source)
    assert (source.count(r"\begin{table}"), text.count("Method")) == (1, 2)
    assert text.count("log-Normals") == text.count("conjugate") == 9
    assert "Overfull" not in log


@pytest.mark.filterwarnings("ignore:Glyph")  # an SVG holds text, so its viewer finds the font
def test_names_stay_text_in_a_figure_file(awkward, tmp_path):
    figure = replace(awkward.figures()["items"], title=r"$\bad{$ <b>β</b> \$")
    texts = [*ElementTree.parse(figure.save(tmp_path / "x.svg")).getroot().itertext()]
    assert figure.title in texts
    assert any(text.startswith("a_b & 5%") for text in texts)


@pytest.mark.parametrize(("size", "pixels"), [("column", 3.4 * 600), ("slide", 1920)])
def test_a_figure_has_the_width_of_its_paper(two_coins, size, pixels, tmp_path):
    image = imread(two_coins.figures()["race"].save(tmp_path / "x.png", size))
    assert image.shape[1] == pixels


def test_five_figures_are_light_in_a_notebook(two_coins):
    figures = two_coins.figures()
    shown = [figures[name] for name in ("marginals", "pairs", "climb", "landscape", "chains")]
    assert not hasattr(shown[0], "_repr_html_")
    assert sum(len(each._repr_png_()) for each in shown) * 4 / 3 < 1e6


def test_the_command_writes_every_figure_and_spares_a_changed_file(awkward, run, tmp_path):
    awkward.save("saved")
    assert run("report", "saved", "--figures", "svg", "--tables", "markdown")[0] == 0
    assert {path.stem for path in tmp_path.glob("saved/figures/*.svg")} == set(awkward.figures())
    table = tmp_path / "saved/tables/estimates.md"
    assert r"| p\[1, a\_b \& 5% \#1 \$x\$ {\\end{table}\] | 0.50 |" in table.read_text("utf-8")

    table.write_text("mine")
    status, _, error = run("report", "saved", "--tables", "markdown")
    assert (bool(status), "has been changed" in error, table.read_text()) == (True, True, "mine")
    assert run("report", "saved", "--tables", "markdown", "--out", "other")[0] == 0
    awkward.save("saved")  # the exported files do not stand in the way of a new run


def test_only_the_named_files_are_written_and_the_others_stay(awkward, run, tmp_path):
    awkward.save("saved")
    assert run("report", "saved", "--figures", "svg", "--only", "climb")[0] == 0
    both = "--figures", "svg", "--tables", "markdown"
    assert run("report", "saved", *both, "--only", "components, estimates")[0] == 0
    names = {path.name for path in tmp_path.glob("saved/*/[a-z]*")}
    assert names == {"climb.svg", "components.svg", "estimates.md"}
    status, _, error = run("report", "saved", "--figures", "svg", "--only", "climb,estimates")
    assert status == 2 and "no 'estimates' to write; choose from" in error


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(("title", "font"), [("é β", "CID TrueType"), ("正面", "Type 3")])
def test_a_pdf_declares_its_fonts_rightly(awkward, title, font, tool, tmp_path):
    replace(awkward.figures()["climb"], title=title).save(tmp_path / "x.pdf")
    assert all(font in line for line in tool("pdffonts", "x.pdf").splitlines()[2:])


def test_a_study_has_a_file_for_each_slice_and_names_on_every_row(typeset, tmp_path):
    options = {"methods": "mle,map", "quick": True, "jobs": 1, "replicates": 3}
    study = ppl_em.study(trials=[10, 20], flips=[5, 9], **options)
    assert study.figures()["error_2"].title.endswith("with 9 flips")
    paths = ppl_em.export(study, tmp_path, tables="latex")
    text, _ = typeset("".join(rf"\input{{tables/{path.name}}}" for path in paths))
    assert re.search(r"20 trials, 9 flips +MAP", text)
    assert "Morris, T. P." in text
