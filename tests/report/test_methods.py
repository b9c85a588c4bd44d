"""Any choice of methods gives a page and a terminal table that make sense."""

import re
from dataclasses import replace

import numpy as np
import pytest

import ppl_em
from ppl_em.report import style, tables

COINS = ppl_em.coins([1, 2, 2, 3, 8, 9, 9, 8], flips=10)
QUICK = {"draws": 100, "bootstrap": 0}
LESSON = {"bounds", "ascent", "race", "landscape", "gibbs"}
ALWAYS = {"predictions", "components", "climb", *LESSON}
DRAWN = {"marginals", "pairs", "chains"}


@pytest.mark.parametrize(
    ("methods", "labels", "figures"),
    [
        ("mle", ["MLE"], {"profiles", "intervals"}),
        ("map", ["MAP"], {"intervals"}),
        ("posterior", ["Posterior"], {*DRAWN, "prior_pull"}),
        ("exact", ["Exact"], {"marginals"}),
        ("mle,exact", ["MLE", "Exact"], {"marginals", "intervals"}),
        ("gibbs", ["Gibbs"], DRAWN),
    ],
)
def test_each_choice_shows_its_own_methods(methods, labels, figures, capsys):
    result = ppl_em.compare(COINS, methods=methods, **QUICK)
    assert [*dict.fromkeys(tables.estimates(result).groups[1:])] == labels
    assert set(ppl_em.figures(result)) == ALWAYS | figures
    print(result.details())
    page = re.sub(r"<script.*?</script>", "", result.html(), flags=re.DOTALL)
    assert not re.search(r"\bnan\b", page + capsys.readouterr().out)


@pytest.fixture(scope="module")
def galaxies():
    data = ppl_em.example("galaxies")
    return ppl_em.compare(data, 3, methods="mle,exact,gibbs", **QUICK)


def test_a_skipped_method_gives_its_reason(galaxies):
    assert "Exact was not run: it needs components that have one parameter" in galaxies.html()


def test_eight_methods_fit_a_terminal(galaxies):
    copies = {f"copy{n}": galaxies.draws for n in range(6)}
    labels = galaxies.labels | {name: f"Sampler {name}" for name in copies}
    text = str(replace(galaxies, fits=galaxies.fits | copies, labels=labels))
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("95% interval") == 8


def test_an_approximation_has_no_chains_and_may_override_its_columns(galaxies):
    exact = {"mean": np.full(10, 0.123456), "mcse": np.zeros(10)}
    rough = replace(galaxies.draws, approximate=True, extra_columns=exact, extras={"elbo": -7.5})
    result = replace(galaxies, fits={"vb": rough}, labels={"vb": "VB"}, skipped={})
    result = replace(result, predictions=None)
    assert set(ppl_em.figures(result)) == {"marginals", "climb", *LESSON}
    page = result.html()
    for text in ("<td>0.123</td>", "only approximated by VB", "was not checked"):
        assert text in page
    assert "R-hat should be" not in page


def test_no_two_methods_look_alike():
    looks = style.looks(dict.fromkeys([*style.METHODS, "a", "b", "c", "d"], "")).values()
    assert len({look.colour for look in looks}) == len({look.symbol for look in looks}) == 12


def test_a_p_value_beyond_the_simulations_is_only_bounded():
    result = ppl_em.assess(ppl_em.coins([0, 10], 10, counts=[500, 500]), 1)
    assert "The check of fit gives p < 0.001." in result.details()
