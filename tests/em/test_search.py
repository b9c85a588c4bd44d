"""Inputs on which other mixture tools go wrong, most of them silently."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import ppl_em
from benchmarks.crosscheck import blanks, columns
from ppl_em import coins, fit_em

APART = coins([1, 2, 2, 3, 8, 9, 9, 8], flips=10)


def scipy_log_likelihood(heads, flips, weights, p):
    chances = stats.binom.pmf(np.array(heads)[:, None], np.reshape(flips, (-1, 1)), p)
    return np.log(chances @ weights).sum()


@pytest.mark.parametrize(
    ("data", "p", "height"),
    [
        (APART, (0.200, 0.850), -15.546499),
        (
            coins(range(7), 6, counts=[30, 109, 214, 280, 234, 111, 22]),
            (0.30023, 0.54943),
            -1700.998609,
        ),
        (coins([2, 3, 2, 10, 11, 10, 10, 18, 19], 20), (0.11674, 0.65001), -30.847994),
        (ppl_em.example("saxony"), (0.48143, 0.6164), -12492.406222),
    ],
    ids=["saddle", "plateau", "local optimum", "saxony"],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_global_maximum_is_found(data, p, height, seed):
    fit = fit_em(data, seed=seed)

    assert fit.converged
    assert fit.log_likelihood == pytest.approx(height, abs=1e-6)
    assert_allclose(fit.params["p"], p, atol=5e-4)


@pytest.mark.parametrize(
    ("name", "components", "height"),
    [
        ("saxony", 3, -12490.800115),
        ("weldon", 2, -50231.984351),
        ("london-deaths", 2, -1989.945860),
        ("london-deaths", 3, -1989.927105),
        ("galaxies", 2, -220.057973),
        ("galaxies", 3, -203.179228),
        ("carcinoma", 2, -317.256837),
        ("carcinoma", 3, -293.704979),
    ],
)
def test_examples_match_fits_by_direct_optimisation_and_r(name, components, height):
    assert fit_em(ppl_em.example(name), components).log_likelihood == pytest.approx(
        height, abs=1e-6
    )


@pytest.mark.parametrize("number", [20_010, 20_040, 20_058])
@pytest.mark.parametrize("seed", range(3))
def test_long_parallel_clusters_are_told_apart_by_shape_and_not_by_size(number, seed):
    problem = columns.draw_problem(2008, number)
    fit = fit_em(problem.rows, family="normal", covariance=problem.covariance, seed=seed)

    assert problem.kind == "parallel"
    assert fit.log_likelihood > columns.plain_em(problem, np.eye(2)[problem.hidden]) - 1e-6


def test_a_plateau_does_not_fool_plain_steps_either():
    data = coins(range(7), 6, counts=[30, 109, 214, 280, 234, 111, 22])
    hasty = fit_em(data, start="0.5,0.4,0.6", stop="gain", tolerance=1e-2)
    patient = fit_em(data, start="0.5,0.4,0.6", accelerate=False)

    assert hasty.weights[0] > 0.45
    assert patient.weights[0] == pytest.approx(0.19836, abs=1e-5)


def test_one_component():
    assert fit_em(APART, 1).params["p"] == pytest.approx([0.525])


def test_estimates_can_lie_on_the_edge():
    fit = fit_em(coins([0, 0, 0, 5, 5], flips=5))

    assert list(fit.params["p"]) == [0, 1]
    assert fit.log_likelihood == pytest.approx(3 * np.log(0.6) + 2 * np.log(0.4))


def test_counts_weigh_the_rows():
    assert_allclose(fit_em(coins([1, 8], 10, counts=[90, 10])).weights, [0.9, 0.1], atol=1e-3)


@pytest.mark.parametrize("steps", [0, 1, 2, 5])
def test_the_log_likelihood_is_that_of_the_parameters_returned(steps):
    fit = fit_em(coins([5, 9, 8, 4, 7], 10), start="0.3,0.6,0.5", steps=steps)
    expected = scipy_log_likelihood([5, 9, 8, 4, 7], 10, fit.weights, fit.params["p"])

    assert (fit.steps, fit.converged) == (steps, False)
    assert fit.log_likelihood == pytest.approx(expected, abs=1e-12)
    assert fit.starts[0].objective == pytest.approx(expected, abs=1e-12)


def test_starts_are_distinct_and_repeat_with_the_seed():
    first, again, other = (fit_em(APART, starts=12, seed=seed) for seed in (1, 1, 2))

    def openings(fit):
        return [tuple(start.initial["p"]) for start in fit.starts]

    assert len(set(openings(first))) == 12
    assert openings(first) == openings(again) != openings(other)
    assert_array_equal(first.params["p"], again.params["p"])


def test_every_optimum_is_kept():
    fit = fit_em(coins([2, 3, 2, 10, 11, 10, 10, 18, 19], 20))

    assert_allclose([each.objective for each in fit.optima], [-30.848, -31.243], atol=1e-3)


def test_map_em_agrees_with_direct_optimisation():
    heads = [5, 9, 8, 4, 7]

    def minus_log_posterior(x):
        prior = stats.beta.logpdf(x[0], 4, 4) + stats.beta.logpdf(x[1:], [2, 5], [3, 2]).sum()
        return -prior - scipy_log_likelihood(heads, 10, [x[0], 1 - x[0]], x[1:])

    best = optimize.minimize(
        minus_log_posterior, [0.5, 0.4, 0.8], bounds=[(0.01, 0.99)] * 3, tol=1e-14
    )
    fit = fit_em(
        coins(heads, 10), prior=["weights=Dirichlet(4)", "p[1]=Beta(2,3)", "p[2]=Beta(5,2)"]
    )

    assert fit.log_posterior == pytest.approx(-best.fun, abs=1e-9)
    assert_allclose([fit.weights[0], *fit.params["p"]], best.x, atol=1e-5)


def test_memberships_of_new_rows_follow_bayes_rule():
    fit = fit_em(APART)
    joint = fit.weights * stats.binom.pmf([[3], [0]], [[7], [2]], fit.params["p"])

    assert_allclose(
        fit.memberships(coins([3, 0], [7, 2])), joint / joint.sum(axis=1, keepdims=True)
    )


def test_a_far_outlier_does_not_underflow():
    fit = fit_em([1, 2, 9, 11, 5000], family="poisson", start="0.5,2,10")

    assert_allclose(fit.params["rate"], [5.75, 5000])
    assert_allclose(fit.responsibilities[:, 1], [0, 0, 0, 0, 1], atol=1e-12)


def test_ten_clusters_are_all_found():
    truth = {"weights": np.arange(1, 11) / 55, "p": np.linspace(0.05, 0.95, 10)}

    assert_allclose(
        fit_em(ppl_em.simulate(truth, 2_000, flips=1_000), 10).params["p"], truth["p"], atol=0.01
    )


def test_many_cells_are_explored_on_a_sketch_without_losing_a_rare_cluster():
    values = np.random.default_rng(0).normal(size=20_000) + np.repeat(
        [0, 30, 60], [15_000, 4_990, 10]
    )
    groups = np.split(values, [15_000, 19_990])
    fit = fit_em(values, 3, family="normal")

    assert_allclose(fit.params["mu"], [group.mean() for group in groups])
    assert_allclose(fit.params["sigma"], [group.std() for group in groups])


trials = st.integers(1, 30).flatmap(lambda flips: st.tuples(st.integers(0, flips), st.just(flips)))


@settings(max_examples=40)
@given(
    st.lists(trials, min_size=1, max_size=12),
    st.integers(1, 4),
    st.sampled_from([None, "p=Beta(2,3)"]),
)
def test_no_move_ever_lowers_the_objective(rows, components, prior):
    heads, flips = zip(*rows, strict=True)
    fit = fit_em(coins(heads, flips), components, prior=prior, starts=4)

    for start in fit.starts:
        assert np.diff(start.path[:, 1]).min() > -1e-11
    assert fit.log_likelihood == pytest.approx(
        scipy_log_likelihood(heads, flips, fit.weights, fit.params["p"]), abs=1e-9
    )


def test_very_many_starts_keep_their_ends_and_few_moves(monkeypatch):
    data = ppl_em.example("saxony")
    whole = ppl_em.fit_em(data, starts=30)
    monkeypatch.setattr("ppl_em.em.driver.MOST_WHOLE_PATHS", 29)
    thinned = ppl_em.fit_em(data, starts=30)
    for new, old in zip(thinned.starts, whole.starts, strict=True):
        assert (new.path[[0, -1]] == old.path[[0, -1]]).all()
    assert max(len(x.path) for x in thinned.starts) <= 9 < max(len(x.path) for x in whole.starts)


@pytest.mark.parametrize("seed", range(3))
def test_with_fixed_weights_each_component_finds_the_cluster_of_its_size(seed):
    """The clusters are far apart, so of the 720 orders the best gives each weight its own."""
    sizes = np.array([30, 10, 60, 20, 50, 40])
    p = np.linspace(0.1, 0.9, 6)
    heads = np.random.default_rng(0).binomial(1_000, p.repeat(sizes))
    fix = [f"weights[{k}]={size / 210}" for k, size in enumerate(sizes[:-1], start=1)]
    fit = fit_em(coins(heads, 1_000), 6, fix=fix, seed=seed)

    assert_allclose(fit.params["p"], p, atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_a_component_of_less_than_one_observation_is_found_if_it_fits_better(seed):
    counts = np.repeat(range(13), [1, 2, 7, 13, 20, 24, 24, 21, 16, 10, 6, 4, 2])

    def misfit(x):
        return -np.log(stats.poisson.pmf(counts[:, None], x[1:]) @ [x[0], 1 - x[0]]).sum()

    best = optimize.minimize(misfit, [0.005, 0.1, 6], bounds=[(0, 0.5), (0, 1), (5, 7)])
    assert fit_em(counts, family="poisson", seed=seed).log_likelihood > -best.fun - 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_an_empty_component_with_a_fixed_rate_takes_over_from_one_that_moves(monkeypatch, seed):
    tally = [2, 2, 0, 5, 6, 17, 26, 22, 27, 31, 30, 24, 29, 32, 27, 33, 35, 36, 29, 33, 9, 12, 12]
    counts = np.repeat([*range(1, 27), 29], [*tally, 13, 9, 2, 1])

    def misfit(x):
        chances = stats.poisson.pmf(counts[:, None], [*x[2:], 17.8])
        return -np.log(chances @ [*x[:2], 1 - x[0] - x[1]]).sum()

    bounds = [(0, 0.1), (0.1, 0.9), (0.1, 4), (5, 12)]
    best = -optimize.minimize(misfit, [0.01, 0.4, 2, 10], bounds=bounds).fun
    emptied = {"weights": np.array([[0.34, 0.66, 0]]), "rate": np.array([[9, 17.1, 17.8]])}
    monkeypatch.setattr(
        "ppl_em.em.search._usual_starts", lambda problem, rng: problem.packing.pack(emptied)
    )
    fit = fit_em(counts, 3, family="poisson", fix="rate[3]=17.8", seed=seed)
    assert fit.log_likelihood > best - 1e-4


@pytest.mark.parametrize("seed", range(10))
def test_every_seed_finds_a_third_component_of_london_deaths(seed):
    """It has rate 0 and weight 0.007; the height is by direct optimisation."""
    fit = fit_em(ppl_em.example("london-deaths"), 3, seed=seed)
    assert fit.log_likelihood == pytest.approx(-1989.927105, abs=1e-6)


@pytest.mark.parametrize("sample", [63, 83, 182])
def test_a_run_that_stalls_on_an_edge_is_not_listed_as_a_maximum(sample):
    """From just inside each maximum that is listed, the textbook's EM must come back to it."""
    rng = np.random.default_rng(sample)
    chances = np.array([0.85, 0.15])[rng.integers(2, size=100), None]
    answers = (rng.random((100, 5)) < chances) * 1
    for optimum in fit_em(answers, family="latent-class").optima:
        weights, p = optimum.params["weights"], optimum.params["p"].clip(1e-6, 1 - 1e-6)
        for _ in range(300):
            joint = weights * np.where(answers[:, None], p, 1 - p).prod(axis=-1)
            shares = joint / joint.sum(axis=1, keepdims=True)
            weights, p = shares.mean(axis=0), shares.T @ answers / shares.sum(axis=0)[:, None]
        assert np.log(joint.sum(axis=1)).sum() == pytest.approx(optimum.objective, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_thin_parallel_clusters_are_found_despite_blanks(seed):
    problem = blanks.draw_problem(1127215175, 50_019)
    fit = fit_em(problem.rows, family="normal", seed=seed)
    assert not list(blanks.check(problem, {"fit": fit}))


def test_a_spare_component_on_many_rows_is_no_spike_and_gains():
    """A sketch counts each row many times, which must not make a chance clump pass for real."""
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(30_000, 5)) + 4 * (rng.random((30_000, 1)) < 0.4)
    two, three = (ppl_em.fit_em(rows, k, family="normal", starts=12) for k in (2, 3))
    assert three.doubt is None
    # By Wilks's theorem, 21 more parameters gain about 10 even without a search.
    assert three.log_likelihood > two.log_likelihood + 5
