"""Each kind of sentence, with its claim worked out afresh on varied data."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_em
from ppl_em.comparison.explain import explain

NUMBER = r"(−?[\d.,]*\d)"
PRIORS = [(1, 1), (1, 1), (2, 2), (9, 3), (1.02, 1.02), (1, 1), (3, 12)]


def told(result, pattern):
    found = re.search(pattern, " ".join(result.explanation))
    return found and found.groups()


def value(text):
    return float(text.replace("−", "-").replace(",", ""))


def rounds_to(text, number, error=0.0):
    return abs(value(text) - number) <= 0.51 * 10.0 ** -len(text.partition(".")[2]) + error


@pytest.mark.parametrize("seed", range(len(PRIORS)))
def test_what_is_said_of_one_coin_is_what_the_beta_posterior_gives(seed):
    rng, (a, b) = np.random.default_rng(seed), PRIORS[seed]
    flips = int(rng.choice([6, 12, 400]))
    heads = int(rng.integers(1, flips))
    result = ppl_em.compare(ppl_em.coins([heads], flips), 1, prior=f"p=Beta({a},{b})", bootstrap=0)
    posterior = stats.beta(a + heads, b + flips - heads)
    mle, mode, sd = heads / flips, (a + heads - 1) / (a + b + flips - 2), posterior.std()

    assert (a == b == 1) == bool(told(result, "equals the MLE .* because the (prior is flat)"))
    if pulled := told(result, rf"prior pulls .*: p\[1\] goes from {NUMBER} to {NUMBER}"):
        assert rounds_to(pulled[0], mle) and rounds_to(pulled[1], mode) and pulled[0] != pulled[1]
    else:
        assert abs(mode - mle) < 0.1 * sd

    if averaged := told(result, rf"p\[1\] averages {NUMBER}(?:.* further (\w+) the MAP)?"):
        assert rounds_to(averaged[0], posterior.mean(), 0.1 * sd)
        assert averaged[1] == ("above" if posterior.stats("s") > 0 else "below")
    else:
        assert told(result, "mean is (close) to the MAP")
        assert abs(posterior.mean() - mode) < 0.2 * sd


@pytest.mark.parametrize("start", [None, "0.4,0.6,0.7"])
@pytest.mark.parametrize("seed", range(4))
def test_the_two_starts_end_apart_and_fit_equally_well(seed, start):
    rng, flips = np.random.default_rng(seed), 1 + seed % 2
    heads = rng.binomial(flips, rng.choice([0.15, 0.8], 10 + 30 * seed))
    result = ppl_em.assess(ppl_em.coins(heads, flips), start=start)
    *ends, stated = told(result, rf"at \((.*?)\) and at \((.*?)\).* is {NUMBER}")
    ends = np.array([[*map(value, end.split(", "))] for end in ends])

    # Either fits the frequencies of 0, 1 and 2 heads exactly.
    shares = np.bincount(heads, minlength=flips + 1) / len(heads)
    for weight, *p in ends:
        fitted = stats.binom.pmf(np.c_[: flips + 1], flips, p) @ [weight, 1 - weight]
        assert fitted == pytest.approx(shares, abs=0.003)
    assert rounds_to(stated, np.log(shares[heads]).sum())
    assert np.ptp(ends, axis=0).max() > 0.05


def test_an_identified_model_is_shown_no_second_start():
    assert ppl_em.assess("do-batzoglou").explanation == (
        "A binomial mixture of 2 coins was fitted to 5 trials.",
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_odds_ratio_is_that_of_the_two_by_two_table(seed):
    a, b, c, d = np.random.default_rng(seed).integers(5, 200, 4)
    rows = pd.DataFrame({"heads": [a, c], "flips": [a + b, c + d], "arm": ["new", "old"]})
    result = ppl_em.assess(rows, 1, shared="arm")
    ratio, lower, upper = told(result, rf"arm=old is {NUMBER} \(.* {NUMBER} to {NUMBER}\)")

    # Its limits are from the profile, which is close to Woolf's interval.
    expected, margin = c * b / (a * d), 1.96 * np.sqrt(1 / a + 1 / b + 1 / c + 1 / d)
    assert rounds_to(ratio, expected)
    assert np.log([value(lower), value(upper)]) == pytest.approx(
        np.log(expected) + np.array([-margin, margin]), abs=0.15 * margin
    )


def test_the_mass_that_is_quoted_is_that_of_the_maps_own_mode():
    """The highest mode may be a light one, as with three classes of gss82."""
    result = ppl_em.compare("do-batzoglou", bootstrap=0)
    draws = replace(result.draws, mode_masses=np.array([0.11, 0.32, 0.57]))
    said = explain(replace(result, fits=result.fits | {"posterior": draws}))
    assert "several peaks, and the MAP's holds 11%" in said[2]


def test_nothing_is_said_of_a_posterior_whose_chains_disagree():
    result = ppl_em.compare("do-batzoglou", bootstrap=0)
    draws = replace(result.draws, r_hat=result.draws.r_hat + 0.5)
    said = explain(replace(result, fits=result.fits | {"posterior": draws}))
    assert "posterior mean" not in " ".join(said)
