"""The report as a whole: what it says, what it needs, and how a browser shows it."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from markupsafe import Markup

import ppl_em
from ppl_em.report.html import plotting_library

HEADS = [1, 2, 2, 3, 8, 9, 9, 8]
# All but the table's numbers, and the charts' axes.
WORDS_ON_SCREEN = """() => {
    const [walker, range] = [document.createTreeWalker(document.body, 4), new Range()];
    let words = 0;
    while (walker.nextNode()) {
        const text = walker.currentNode;
        range.selectNode(text);
        const box = range.getBoundingClientRect();
        const isNumber = text.parentElement.closest('tr:not(.meaning) > td:not(.text), .chart');
        if (box.height && box.top < innerHeight && !isNumber)
            words += text.data.split(/\\s+/).filter(word => /\\p{L}/u.test(word)).length;
    }
    return words;
}"""
RANDOM = np.random.default_rng(0)


def row(html, name):
    """The cells of the first table row with this name."""
    found = re.search(rf">{re.escape(name)}</span></td>.*?</tr>", html, re.DOTALL)[0]
    return re.findall(r"<td[^>]*>(.*?)</td>", found)


def own_part(html):
    return html.replace(plotting_library(), "")


@pytest.mark.parametrize(
    ("name", "options", "figure"),
    [
        ("three-coins", {}, "marginals"),
        ("saxony", {}, "components"),
        ("faithful", {}, "ellipses"),
        ("gss82", {"methods": "mle,gibbs"}, "profile_plot"),
        ("betablocker", {"components": 3, "shared": "treatment", "group": "center"}, "curves"),
    ],
)
def test_the_first_screen_has_the_table_and_one_figure(name, options, figure, visit):
    html = ppl_em.compare(name, draws=300, bootstrap=0, **options).html()
    page = visit(html, width=1280, height=800).page
    for part in ("#estimates", f"#figure-{figure}"):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] <= 800 and 0 <= box["x"] <= 1280 - box["width"]
    assert 15 < page.evaluate(WORDS_ON_SCREEN) < 80
    assert page.evaluate("document.documentElement.scrollHeight") <= 5 * 800


def test_one_flip_is_flagged_and_its_parameters_are_bracketed(one_flip):
    assert '<a href="#findings">Not identified</a>' in one_flip.html()
    for page in (one_flip.html(), one_flip._repr_html_()):
        assert row(page, "overall")[:3] == ["0.60", "0.31 to 0.83", "0.60"]
        assert [cell[0] for cell in row(page, "p[1]")[:4]] == ["(", "–", "(", "("]


def test_the_page_runs_no_bootstrap(monkeypatch):
    monkeypatch.setattr("ppl_em.intervals.uncertainty.bootstrap_intervals", lambda *_, **__: 1 / 0)
    assert "MLE: Wald" in ppl_em.compare("do-batzoglou", methods="mle").html()


def test_sound_estimates_stand_without_brackets_and_the_notebook_runs_no_script(two_coins):
    summary = two_coins._repr_html_()
    assert [row(summary, name)[0] for name in ("p[1]", "p[2]")] == ["0.200", "0.850"]
    assert "<script" not in summary


def test_saved_results_give_the_same_bytes_without_pymc(two_coins, tmp_path):
    two_coins.save(tmp_path / "both")
    script = """
import sys, pathlib, ppl_em
ppl_em.assess(ppl_em.example("saxony")).html()
assert not {"pymc", "arviz_plots", "matplotlib"} & set(sys.modules)
assert ppl_em.load("both").html() == pathlib.Path("both/report.html").read_text("utf-8")
assert "pymc" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("data", "options", "said"),
    [
        (ppl_em.coins([3], flips=5), {}, "a coin is redundant"),
        (ppl_em.coins(HEADS, flips=10), {"prior": "p=Beta(2,2)"}, "MAP: Laplace"),
        (ppl_em.coins(HEADS, flips=10), {"fix": "weights"}, "weights[1] (fixed)"),
        (
            ppl_em.coins(HEADS, flips=10),
            {"start": [0.5, 0.4, 0.6], "steps": 1},
            "EM stopped short",
        ),
        (ppl_em.coins([1, 8], flips=10, counts=[1e12, 1e12]), {}, "2,000,000,000,000 trials"),
        (ppl_em.example("london-deaths"), {}, "Poisson mixture"),
        (
            RANDOM.integers(2, size=(60, 40)),
            {"family": "latent-class", "components": 10, "starts": 2},
            "27 more rows",
        ),
    ],
)
def test_unusual_fits_get_a_page_of_bounded_size(data, options, said):
    html = own_part(ppl_em.assess(data, **options).html())
    assert said in html
    assert not re.search(r"\b(nan|None)\b(?!\])", html)  # the printed model has x[:, None]
    assert len(html.encode()) < 1_500_000


def test_the_page_draws_offline_on_a_phone_and_on_paper(two_coins, visit, tool, tmp_path):
    seen = visit(two_coins.html(), width=390)
    page = seen.page
    assert page.evaluate("document.documentElement.scrollHeight") <= 5 * 844

    # The folded chart has never been on screen, so printing has to draw it.
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = tool("pdftotext", "-bbox", "report.pdf", "-")
    assert max(map(float, re.findall(r'xMax="([\d.]+)"', printed))) < 595 - 30  # in points
    assert page.locator("#figure-climb .main-svg").count()
    assert not page.locator("#figure-climb .main-svg").first.is_visible()

    seen.unfold()
    page.wait_for_selector(".now")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert seen.cut_off() == []
    ground, shares = (
        page.locator(f".explorer {it}").first.bounding_box() for it in (".chart", ".shares")
    )
    button = page.get_by_role("button", name="Step").bounding_box()
    assert ground["y"] < button["y"] < shares["y"] + shares["height"] < ground["y"] + 740
    assert seen.console == seen.requests == []


def test_the_users_text_stays_text(visit):
    first, second = "<b>x</b> $x$", "</script>正"
    data = ppl_em.coins(HEADS, flips=10, labels=[first, *[None] * 6, second])
    result = ppl_em.assess(replace(data, source=replace(data.source, name=first + second)))
    seen = visit(result.html())
    page = seen.page
    assert page.text_content("h1") == first + second
    names = {f"p[{first}]", f"p[{second}]"}
    assert names <= set(page.locator(".numbers .name").all_text_contents())
    assert names <= set(page.locator("#figure-intervals .panel-title").all_text_contents())
    assert f"Coin {first}" in page.locator("#figure-components li").all_text_contents()
    assert f"p[{second}]" in Markup(result._repr_html_()).striptags()
    assert seen.console == seen.requests == []
