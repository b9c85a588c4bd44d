"""A sweep's answers against closed forms and sums over a grid."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_em
from ppl_em.report.shapes import Points

HEADS = [1, 2, 2, 3, 8, 9, 9, 8]


def test_one_coin_follows_the_beta_posterior():
    swept = ppl_em.sweep(ppl_em.coins(HEADS[:5], flips=10), 1, values="10,1,2")
    table, s = swept.summary().xs("p[1]", level="quantity"), np.array([1, 2, 10])
    posterior = stats.beta(16 + s, 34 + s)

    assert swept.values == (1, 2, 10)
    assert_allclose(table["mle"], 16 / 50)
    assert_allclose(table["map"], (15 + s) / (48 + 2 * s))
    assert (abs(table["mean"] - posterior.mean()) < 4 * table["mcse"]).all()
    assert_allclose(table["upper"], posterior.ppf(0.975), atol=0.01)
    marks = [each for each in swept.figure().panels[0].shapes if isinstance(each, Points)]
    for mark, column in zip(marks, ["mean", "mle", "map"], strict=True):
        assert_allclose([mark.x, mark.y], [s, table[column]])


def grid_means(result, strength):
    """Of the lower coin's weight and of both chances, by the midpoint rule."""
    x = (np.arange(100) + 0.5) / 100
    w, p, q = np.meshgrid(x, x, x, indexing="ij", sparse=True)
    log = sum(stats.beta.logpdf(each, strength, strength) for each in (w, p, q))
    for (heads, flips), count in zip(result.data.values, result.data.counts, strict=True):
        chances = stats.binom.pmf(heads, flips, p), stats.binom.pmf(heads, flips, q)
        log = log + count * np.log(w * chances[0] + (1 - w) * chances[1])
    mass = np.exp(log - log.max()) * (p < q)
    return [(mass * each).sum() / mass.sum() for each in (w, p, q)]


@pytest.mark.parametrize(("over", "values"), [("prior", [1, 5, 20]), ("trials", [400, 500, 600])])
def test_reweighted_draws_have_the_means_of_their_own_posterior(over, values):
    data = ppl_em.simulate([0.2, 0.2, 0.8], 600, flips=10)
    swept = ppl_em.sweep(data, over=over, values=values)

    assert any(each.draws.attempts == ("reweighted",) for each in swept.results)
    for value, result in zip(values, swept.results, strict=True):
        table = result.summary().loc[["weights[1]", "p[1]", "p[2]"]]
        wanted = grid_means(result, value if over == "prior" else 1)
        assert (abs(table["mean"] - wanted) < 4 * table["mcse"]).all()


def test_the_data_grow_by_whole_observations_of_a_tally():
    tally = ppl_em.coins([0, 1, 2], flips=2, counts=[50, 30, 20])
    results = ppl_em.sweep(tally, 1, over="trials", values=[3, 40, 100]).results
    counts = np.array([each.data.counts for each in results])

    assert counts.sum(axis=1).tolist() == [3, 40, 100] and (np.diff(counts, axis=0) >= 0).all()
    for result, own in zip(results, counts, strict=True):
        assert_allclose(result.mle.params["p"], own @ [0, 1, 2] / (2 * own.sum()))


def test_the_command_prints_one_table_and_writes_one_figure(run, tmp_path):
    status, printed, _ = run("sweep", "HHTHTTHTHH", "--values", "0.5,1,10")
    content = json.loads(run("sweep", "HHTHTTHTHH", "--values", "0.5,1,10", "--json")[1])
    said = " ".join(printed.split())

    assert status == 0 and max(map(len, printed.splitlines())) <= 80
    assert "At every value the MLE is no estimate: the model is not identified" in said
    assert "At 0.5 the MAP is missing" in said and content["map"][0] is None
    assert (content["over"], content["values"]) == ("prior", [0.5, 1, 10])
    assert [each["overall"] for each in content["mle"]] == pytest.approx([0.6] * 3)
    assert len(content["posterior"][2]["p"]["mean"]) == 2
    assert (tmp_path / "HHTHTTHTHH-sweep/sweep.html").read_text("utf-8").count("<figure>") == 1


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--values", "1,x"], "as numbers"),
        (["--values", "0"], "from 0.1 to"),
        (["--values", "nan"], "from 0.1 to"),
        (["--prior", "p=Beta(2,2)"], "only with --over trials"),
        (["--over", "trials", "--values", "2.5"], "whole numbers from 1 to 5"),
        (["--over", "trials", "--values", "6"], "whole numbers from 1 to 5"),
    ],
)
def test_bad_values_are_refused_and_nothing_is_written(options, said, run, tmp_path):
    status, _, error = run("sweep", "collins", *options)
    assert (status, said in error, [*tmp_path.iterdir()]) == (2, True, [])
