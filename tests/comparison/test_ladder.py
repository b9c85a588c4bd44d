import json
import re
import subprocess
import sys

import pytest
from scipy import stats

import ppl_em
from ppl_em import example
from ppl_em.comparison.ladder import differences, yardstick
from ppl_em.report.ladder import rungs

COINS = example("do-batzoglou")


@pytest.fixture(scope="module")
def result():
    return ppl_em.compare(COINS, methods="all", bootstrap=0)


def test_the_json_has_each_method(result):
    content = json.loads(json.dumps(result.to_json(), allow_nan=False))
    assert {"weights", "p", "classification_log_likelihood"} <= content["hard_em"].keys()
    assert "corrected_sd" in content["vb"]["p"]
    for name in ("vb", "advi", "gibbs"):
        assert content["posterior"].keys() <= content[name].keys()
        assert content["posterior"]["p"].keys() <= content[name]["p"].keys()
    for name in ("vb", "advi"):
        assert content[name]["p"]["r_hat"] == content[name]["p"]["mcse"] == [None, None]
        assert content[name]["elbo"] < content["exact"]["log_evidence"]


def test_the_table_measures_each_method_against_the_exact_posterior(result):
    rows = {row[0]: row for row in rungs(result).rows}
    assert yardstick(result).name == "exact"
    assert len(rows) == 9
    assert rows["VB"][-1] == f"{0.100668 / result.exact.sd[2]:.2f}"
    assert rows["Hard EM"][-2] == f"{(0.8 - result.exact.mean[3]) / result.exact.sd[3]:.2f}"
    assert float(rows["Gibbs"][-2]) < 0.1


def test_every_method_fits_80_columns(result):
    assert max(map(len, result.details().splitlines())) <= 80
    assert "corrected sd" in result.details()
    assert "NUTS" not in str(result)  # the table calls it Posterior


def test_the_sentences_quote_the_right_ratio_and_share(result):
    hard, vb, _ = differences(result)
    name, ratio = re.search(r"deviation for (\S+) is (\S+) times", vb).groups()
    ratios = result.summary().eval("vb_sd / exact_sd")
    assert (name, float(ratio)) == (ratios.idxmin(), round(ratios.min(), 2))

    fit = result.mle
    joint = fit.weights * stats.binom.pmf([[5], [9], [8], [4], [7]], 10, fit.params["p"])
    assert f"right one {(joint.max(axis=1) / joint.sum(axis=1)).mean():.0%} of the time" in hard


def test_saved_results_give_the_same_report(result, tmp_path):
    loaded = ppl_em.load(result.save(tmp_path / "all"))
    assert loaded.to_json() == result.to_json()
    assert loaded.html() == (tmp_path / "all" / "report.html").read_text(encoding="utf-8")
    assert "falls short by log 2" in loaded.html()


def test_sentences_follow_the_data():
    apart = ppl_em.compare(ppl_em.simulate("0.4,0.1,0.9", 30, flips=40), methods="vb,hard-em")
    hard, vb = differences(apart)
    assert "right one over 99% of the time" in hard
    assert vb.startswith("VB is close to the exact posterior")
    alone = ppl_em.compare(example("saxony"), methods="vb,gibbs", draws=100)
    assert differences(alone)[0].startswith("There is no yardstick")
    assert "under Gibbs may be wrong" in str(alone)


def test_a_study_shows_the_bias_of_hard_em_and_the_low_coverage_of_vb():
    study = ppl_em.study(
        "0.5,0.4,0.6",
        trials=2_000,
        replicates=20,
        methods="mle,hard-em,vb",
        draws=100,
        quick=True,
        jobs=1,
    )
    scores = study.scores.set_index(["method", "quantity", "score"])["value"].sort_index()
    assert scores["hard_em", "p[1]", "bias"].item() < -3 * abs(scores["mle", "p[1]", "bias"].item())
    assert scores["vb", "weights[1]", "coverage"].item() < 0.6


def test_methods_that_need_no_pymc_do_not_load_it(tmp_path):
    code = (
        "import sys, ppl_em; data = ppl_em.example('do-batzoglou');"
        "ppl_em.compare(data, methods='mle,hard-em,vb,gibbs,exact', draws=50).save('out');"
        "sys.exit(bool({'pymc', 'pytensor', 'nutpie'} & sys.modules.keys()))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_users_draws_are_never_the_yardstick(result):
    draws = result.fits["vb"].params  # too narrow, yet they pass R-hat
    own = ppl_em.Method("own", "Own", lambda job: job.distribution(draws))
    found = ppl_em.compare(example("saxony"), methods=[own])
    assert found.fits["own"].mixed
    assert yardstick(found) is None


def test_an_arbitrary_fit_judges_nothing_and_is_not_shown_as_an_estimate():
    result = ppl_em.compare(example("three-coins"), methods="hard-em")
    assert differences(result) == []
    assert not set(rungs(result).header) & set(result.mixture.quantities)
