"""Sampled posteriors against exact ones."""

from dataclasses import replace
from itertools import permutations

import arviz_stats
import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln, softmax

import ppl_em
from ppl_em import coins, example
from ppl_em.bayes import nuts
from ppl_em.bayes.density import Density
from ppl_em.bayes.draws import diagnose, pareto_k
from ppl_em.bayes.weigh import missed_modes, weigh_modes
from ppl_em.model.specify import specify

ROWS = ["weights[1]", "p[1]", "p[2]"]


@pytest.mark.parametrize(
    ("data", "means", "sds"),
    [
        (example("three-coins"), (0.465659, 0.378845, 0.729777), (0.270840, 0.194471, 0.157373)),
        (example("three-flips"), (0.419984, 0.505283, 0.787224), (0.285369, 0.222024, 0.126042)),
        (example("saxony"), (0.680, 0.4774, 0.6117), (0.113, 0.0123, 0.0238)),
        (
            coins([2, 3, 2, 10, 11, 10, 10, 18, 19], 20),
            (0.49519, 0.20803, 0.73944),
            (0.21960, 0.11093, 0.12980),
        ),
        (
            coins([5, 6, 7, 29, 30, 31, 53, 54, 56], 60),
            (0.58031, 0.26068, 0.86011),
            (0.17728, 0.08297, 0.08367),
        ),
    ],
    ids=["one flip", "three flips", "saxony", "two modes", "two modes far apart"],
)
def test_means_are_within_monte_carlo_error_of_the_exact_ones(data, means, sds):
    result = ppl_em.compare(data, bootstrap=0)
    table = result.summary().loc[ROWS]

    assert (abs(table["mean"] - np.array(means)) < 4 * table["mcse"]).all()
    assert_allclose(table["sd"], sds, rtol=0.1)
    assert (table["r_hat"] < 1.01).all() and (table["ess_bulk"] > 400).all()
    assert result.draws.divergences == 0
    assert_allclose(table["map"], table["mle"], atol=1e-6)


def test_needle_sharp_modes_get_their_true_masses():
    """The data are their own mirror image, so each of the two modes holds exactly half."""
    draws = ppl_em.sample(coins([100, 500, 900], 1_000, counts=[300, 300, 300]))

    assert draws.converged
    assert (draws.params["p"][..., 0] < 0.2).mean() == pytest.approx(0.5, abs=0.02)


def test_chains_in_mirror_modes_are_relabelled_with_their_weights():
    model = specify(coins([1, 9], 10, counts=[30, 10]))
    draws = ppl_em.sample(model.data)
    mirrored = {
        name: np.concatenate([each[:2], each[2:, :, ::-1]]) for name, each in draws.params.items()
    }
    mended = diagnose(model.mixture, mirrored, {}, None, 0)

    assert np.nanmax(mended.r_hat_unsorted) > 1.5 and mended.worst_r_hat < 1.01
    assert_allclose(mended.params["weights"].mean(axis=(0, 1)), [31 / 42, 11 / 42], atol=0.01)
    assert_allclose(mended.params["p"].mean(axis=(0, 1)), [31 / 302, 91 / 102], atol=0.01)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (None, {"prior": ["p[1]=Beta(8,2)", "p[2]=Beta(2,2)"]}),
        (None, {"fix": "weights", "start": "0.3,0.6,0.5"}),
        (None, {"start": "0.5,0.6,0.5"}),
        (["B", None, "A", None, None], {}),
        (None, {"prior": "p=Beta(0.5,0.5)"}),
    ],
    ids=["unlike priors", "unequal fixed weights", "order of a start", "labels", "unbounded prior"],
)
def test_relabelling_respects_what_tells_components_apart(labels, options):
    result = ppl_em.compare(coins([5, 9, 8, 4, 7], 10, labels=labels), bootstrap=0, **options)
    table = result.summary()

    assert table["error_in_mcse"].abs().max() < 4
    if options.get("prior") == "p=Beta(0.5,0.5)":
        assert result.map is None and "map" not in result.to_json()
        assert "no_map" in [each.code for each in result.findings]
    elif "fix" in options:
        assert_allclose(table.loc["weights[1]", ["mle", "map", "mean"]], 0.3)
    else:
        assert table["mean"]["p[1]" if labels is None else "p[A]"] > 0.7


def test_the_sampler_tries_harder_and_admits_failure():
    rescued = ppl_em.sample(example("do-batzoglou"), draws=150)
    hopeless = ppl_em.compare(example("saxony"), chains=2, draws=20, bootstrap=0)

    assert rescued.converged and len(rescued.attempts) > 1
    assert "sampler" in [finding.code for finding in hopeless.findings]


def test_arviz_takes_the_posterior_as_it_is():
    result = ppl_em.compare(example("do-batzoglou"), bootstrap=0)
    theirs = arviz_stats.summary(result.posterior, var_names=["weights", "p"], round_to="none")
    predicted = result.posterior["posterior_predictive"]

    for column in ("mean", "r_hat", "ess_bulk"):
        assert_allclose(theirs[column], result.summary()[column][:4], rtol=1e-6)
    assert (predicted["frequency"].sum("bin") == 5).all()
    assert predicted["heads"].mean() == pytest.approx(10 * result.exact.mean[-1], abs=0.3)


@pytest.mark.parametrize("alpha", [(2, 1.5, 1.2, 1), (0.9, 0.5, 0.3)])
def test_mirror_modes_of_unequal_mass_are_all_weighed(alpha):
    """Far-apart groups, so the posterior is a sum over which coin takes which group."""
    heads, sizes = (
        np.array([100, 350, 600, 900])[: len(alpha)],
        np.array([5, 3, 2, 1])[: len(alpha)],
    )
    orders = np.array([*permutations(range(len(alpha)))])
    masses = softmax(gammaln(alpha + sizes[orders]).sum(axis=1))
    means = (heads * sizes + 1) / (1_000 * sizes + 2)
    draws = ppl_em.sample(
        coins(heads, 1_000, counts=sizes), len(alpha), prior=f"weights=Dirichlet{alpha}", chains=2
    )

    assert draws.converged
    assert_allclose(draws.params["p"].mean(axis=(0, 1)), masses @ means[orders], atol=0.025)


def test_crossing_lines_get_as_much_mass_as_the_parallel_ones_that_fit_as_well():
    """The prior is alike for both. Labels matched to either pair would cut the other in two."""
    noise = stats.norm.ppf((np.arange(15) + 0.5) / 15)
    data = {"value": np.tile([*noise, *10 + noise], 2), "x": np.repeat([0, 1], 30)}
    draws = ppl_em.sample(data, family="normal", varying="x", seed=1)

    assert draws.converged
    assert_allclose(draws.mode_masses, 0.5, atol=0.015)
    assert (abs(draws.params["coef"][..., 0, 1]) > 5).mean() == pytest.approx(0.5, abs=0.015)


def test_modes_that_were_left_out_are_admitted(monkeypatch):
    monkeypatch.setattr("ppl_em.methods.posterior.MOST_MODES", 1)
    draws = ppl_em.sample(coins([100, 500, 900], 1_000))

    assert draws.worst_r_hat < 1.02 and not draws.converged
    assert "modes left out" in draws.verdict


SMALL_MODE = {"family": "poisson", "prior": ["rate[1]=Gamma(4,0.5)", "rate[2]=Gamma(2,0.5)"]}


@pytest.mark.parametrize("seed", range(4))
def test_a_small_mode_that_chains_leave_at_once_is_weighed(seed):
    """The mirror image holds 4.7% of the mass, but a chain that starts there soon leaves."""
    counts = [4, 1, 19, 13, 13]
    exact = ppl_em.exact_posterior(counts, **SMALL_MODE)
    draws = ppl_em.sample(counts, seed=seed, **SMALL_MODE)
    rates = draws.params["rate"]

    assert draws.converged
    assert_allclose(rates.std(axis=(0, 1)), exact.sd[2:4], rtol=0.08)
    assert_allclose(rates.mean(axis=(0, 1)), exact.mean[2:4], atol=0.15)


def test_a_mode_that_no_chain_visits_is_missed_and_then_given_its_mass():
    """Far-apart groups, so a mode's mass is the evidence of its one allocation."""
    model = specify(
        [1, 1, 60], family="poisson", prior=["rate[1]=Gamma(2,.1)", "rate[2]=Gamma(1,.1)"]
    )
    modes = {"weights": np.array([[1, 2], [2, 1]]) / 3, "rate": np.array([[55, 1], [1.5, 55]])}
    mass = softmax([gammaln(62) + gammaln(3) - np.log(1.1), gammaln(4) + gammaln(61) - np.log(2.1)])
    density, rng = Density(model), np.random.default_rng(0)
    starts = density.to_points(modes)[[0] * 4]
    runs = nuts.run_chains(density, starts, nuts.Effort(1_000, 300, 0.9, 8), rng)
    weighed, masses, k = weigh_modes(density, runs, modes, 1_000, rng)
    rates = density.to_params(weighed.points)["rate"]

    assert missed_modes(density, runs, modes, rng) >= 1
    assert k < 0.7
    assert_allclose(masses, mass, atol=0.003)
    assert (rates[..., 1] > 20).mean() == pytest.approx(mass[1], abs=0.003)


@pytest.mark.parametrize("k", [0.2, 1.0])
def test_pareto_k_is_the_shape_of_the_weights_own_tail(k):
    log_weights = k * np.random.default_rng(0).exponential(size=100_000)  # Pareto, of shape k

    assert pareto_k(np.append(log_weights, -np.inf)) == pytest.approx(k, abs=0.2)


def test_weights_that_cannot_be_trusted_end_in_a_finding(monkeypatch):
    def too_narrow(centre, covariance, df):
        return stats.multivariate_t(centre, covariance / 30, df=1_000)

    monkeypatch.setattr("ppl_em.bayes.weigh.multivariate_t", too_narrow)
    monkeypatch.setattr("ppl_em.bayes.sample.ATTEMPTS", 1)
    result = ppl_em.compare(coins([100, 500, 900], 1_000, counts=[300, 300, 300]), bootstrap=0)
    (finding,) = [each for each in result.findings if each.code == "sampler"]

    assert result.draws.pareto_k > 0.7 and "Pareto k" in finding.message


def test_the_tails_need_enough_effective_draws_too():
    draws = ppl_em.sample(example("three-flips"))
    theirs = array_stats.ess(draws.params["p"][..., 0], method="tail", prob=(0.05, 0.95))

    assert draws.mixed and draws.ess_tail[2] == pytest.approx(theirs)
    assert not replace(draws, ess_tail=np.full(5, 300.0)).mixed
