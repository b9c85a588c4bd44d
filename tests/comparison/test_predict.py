import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import ppl_em
from ppl_em import InputError, assess, coins, example


def test_a_point_estimate_follows_bayes_rule():
    result = assess(example("do-batzoglou"))
    heads, flips, counts = np.array([[9, 10, 2], [0, 3, 1], [9, 10, 1]]).T
    joint = result.mle.weights * stats.binom.pmf(
        heads[:, None], flips[:, None], result.mle.params["p"]
    )
    found = result.predict({"count": counts, "flips": flips, "heads": heads})["mle"]

    assert_allclose(found.memberships, joint / joint.sum(axis=1, keepdims=True))
    assert found.log_score == pytest.approx(counts @ np.log(joint.sum(axis=1)))


def test_a_posterior_predicts_as_the_ratio_of_two_evidences():
    """With a label, the new row is in one component, so the same ratio gives its membership."""
    heads, labels, prior = [1, 2, 8, 6], ["a", None, "b", None], "p=Beta(2,3)"
    data = coins(heads, 10, labels=labels)
    before, after, in_a = (
        ppl_em.exact_posterior(each, prior=prior).log_evidence
        for each in (data, *(coins([*heads, 4], 10, labels=[*labels, x]) for x in (None, "a")))
    )
    predicted = ppl_em.compare(data, prior=prior, methods="exact,gibbs").predict([4])

    for each in predicted.values():  # 4,000 draws leave an error of about 0.012
        assert each.log_score == pytest.approx(after - before, abs=0.05)
        assert each.memberships[0, 0] == pytest.approx(np.exp(in_a - after), abs=0.03)


def test_items_are_matched_by_name_and_may_be_missing():
    result = assess(example("carcinoma"))
    p, names = result.mle.params["p"], list(result.data.columns)
    new = pd.DataFrame([[1, 0, *[None] * 5], [0] * 7], columns=names)
    joint = result.mle.weights * p[:, 0] * (1 - p[:, 1])

    found = result.predict(new[names[::-1]])["mle"]
    assert_allclose(found.memberships[0], joint / joint.sum())
    with pytest.raises(InputError, match="maybe"):
        result.predict(new.assign(**{names[0]: ["maybe", 1]}))
    with pytest.raises(InputError, match=f"lack '{names[2]}'"):
        result.predict(new.drop(columns=names[2]))


def test_a_row_that_the_fit_rules_out_is_named():
    predicted = assess(example("collins")).predict(["HHH", "HTH"])

    assert predicted["mle"].log_score == -np.inf
    assert predicted.to_json()["mle"]["memberships"] == [[0, 1], [None, None]]
    assert "probability zero to row 2" in repr(predicted)


def test_memberships_of_a_model_that_is_not_identified_come_with_a_caution():
    assert "not identified" in repr(assess(example("three-coins")).predict([1]))


def test_saved_results_remember_how_their_columns_were_read(tmp_path, run):
    old, new, out = (str(tmp_path / name) for name in ("old.csv", "new.csv", "out"))
    events, years = [0, 1, 2, 30, 41, 35], [1, 2, 1.5, 2, 3, 2]
    pd.DataFrame({"claims": events, "years": years}).to_csv(old, index=False)
    pd.DataFrame({"years": [2, 4, 1], "age": [30, 50, 9], "claims": [3, 50, -99]}).to_csv(
        new, index=False
    )
    roles = {"value": "claims", "exposure": "years"}
    result = assess(ppl_em.read(old, "poisson", columns=roles, missing=-99))
    result.save(out, report=False)
    logs = stats.poisson.logpmf([[3], [50]], np.outer([2, 4], result.mle.params["rate"]))

    found = json.loads(run("predict", out, new, "--json", "--out", tmp_path)[1])["mle"]
    expected = special.logsumexp(logs, axis=1, b=result.mle.weights)
    assert found["log_score"] == pytest.approx(expected.sum())
    assert_allclose(pd.read_csv(tmp_path / "predictions.csv")["mle_log_density"], expected)
    with pytest.raises(InputError, match="'years', but the new rows lack it"):
        result.predict({"claims": [3]})


def test_a_group_that_was_fitted_is_remembered():
    """The new row's density is that of all its centre's rows, over that of the fitted ones."""
    result = assess(example("betablocker"), 3, group="center")
    rows, p = result.data.rows, result.mle.params["p"]
    own = rows[rows["center"].astype(int) == 12][["heads", "flips"]].to_numpy(float)
    before = result.mle.weights * stats.binom.pmf(own[:, :1], own[:, 1:], p).prod(axis=0)
    joints = np.array([result.mle.weights, before / before.sum()]) * stats.binom.pmf(2, 20, p)
    found = result.predict({"center": [99, 12], "heads": [2, 2], "flips": [20, 20]})["mle"]

    assert_allclose(found.memberships, joints / joints.sum(axis=1, keepdims=True), atol=1e-12)
    assert_allclose(found.log_densities, np.log(joints.sum(axis=1)))
    assert found.memberships[1].argmax() == 2
