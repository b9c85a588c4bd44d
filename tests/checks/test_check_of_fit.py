"""The check of fit sees what is there, and nothing else."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from ppl_em import Family, example, fit_em
from ppl_em.checks.fit import poor_fit, predict
from ppl_em.checks.linked_items import fit_linked
from ppl_em.model.families import Poisson


def verdict(data, family, components=2, **options):
    if family == "latent-class":
        data = dict(zip("ABCDEFGHIJKLMNOPQRST", data.T, strict=False))
    fit = fit_em(data, components, family=family, **options)
    finding = poor_fit(fit, predict(fit, {"mle": fit}, None, 0))
    return finding.message if finding else ""


def answers(rng, rows, chances):
    chances = np.asarray(chances)
    return 1.0 * (rng.random((rows, chances.shape[1])) < rng.choice(chances, rows))


def copied_item(seed, items=12, rows=2_000):
    rng = np.random.default_rng(seed)
    values = answers(rng, rows, [[0.35] * items, [0.65] * items])
    values[:, 1] = values[:, 0]
    return values


def three_classes_with_gaps(seed, copied):
    rng = np.random.default_rng(seed)
    values = answers(rng, 1_000, [[0.2] * 8, [0.8] * 8, [0.8, 0.2] * 4])
    values[:, 2] = np.where(rng.random(1_000) < copied, values[:, 0], values[:, 2])
    return np.where(rng.random(values.shape) < 0.3, np.nan, values)


def skip_pattern(seed, copied=0.0):
    rng = np.random.default_rng(seed)
    values = answers(rng, 3_000, [[0.25] * 7, [0.75] * 7])
    values[:, 5] = np.where(rng.random(3_000) < copied, values[:, 4], values[:, 5])
    values[values[:, 0] == 0, 1:3] = np.nan
    values[(values[:, 6] == 1) & (rng.random(3_000) < 0.7), 3] = np.nan
    return values


@pytest.mark.parametrize(("seed", "items"), [(0, 12), (1, 14), (2, 20)])
def test_an_exact_copy_is_the_one_pair_named_among_many_items(seed, items):
    assert verdict(copied_item(seed, items), "latent-class").endswith("above all (A, B).")


@pytest.mark.parametrize("seed", range(3))
def test_dependence_is_seen_through_three_classes_and_missing_answers(seed):
    assert "(A, C)" in verdict(three_classes_with_gaps(seed, 0.6), "latent-class", 3)
    assert not verdict(three_classes_with_gaps(seed, 0), "latent-class", 3)


@pytest.mark.parametrize("seed", range(3))
def test_a_skip_pattern_is_no_misfit_and_hides_none(seed):
    assert not verdict(skip_pattern(seed), "latent-class")
    assert verdict(skip_pattern(seed, 0.4), "latent-class").endswith("above all (E, F).")


@pytest.mark.parametrize("seed", range(3))
def test_a_skip_after_an_item_with_still_more_blanks_is_no_misfit(seed):
    rng = np.random.default_rng(seed)
    values = answers(rng, 3_000, [[0.25] * 6, [0.75] * 6])
    values[values[:, 0] == 0, 1] = np.nan
    values[values[:, 1] == 1, 2] = np.nan
    assert not verdict(values, "latent-class")


def test_linked_items_reach_the_maximum_that_scipy_finds():
    values = skip_pattern(0)[:400, [0, 1, 4, 5, 6]]
    fit = fit_em(dict(zip("ABCDE", values.T, strict=True)), family="latent-class")
    cells, yes = fit.model.cells, values[:, 0].astype(int)
    shares = cells.counts * np.array([[0.8], [0.2]]) ** np.nansum(cells.values, axis=1)
    shares *= cells.counts / shares.sum(axis=0)

    def misfit(x):
        weight, p = special.expit(x[0]), special.expit(x[1:]).reshape(2, 6)
        rows = stats.bernoulli.pmf(values[:, None, [0, 2, 3, 4]], p[:, :4]).prod(axis=-1)
        second = stats.bernoulli.pmf(values[:, [1]], p[:, 4:].T[yes])
        return -np.log(rows * np.nan_to_num(second, nan=1) @ [weight, 1 - weight]).sum()

    best = optimize.minimize(misfit, [0] + [-1] * 6 + [1] * 6)
    tables = np.outer(cells.values[:, 0], [0, 1, 0, 0, 0]).astype(int)
    linked = fit_linked(cells, [2] * 5, tables, shares, tolerance=1e-9)
    assert linked.log_likelihood == pytest.approx(-best.fun, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_far_cluster_does_not_blind_the_check(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(np.repeat([2, 12, 1_000], [500, 500, 100]))
    values = rng.normal(np.repeat([0, 6, 5_000], [300, 300, 50]), 1)

    for data, family in [(counts, "poisson"), (values, "normal"), (values.round(), "normal")]:
        assert "do not look like" in verdict(data, family)
        assert not verdict(data, family, 3)


def test_several_columns_are_tested_on_the_bins_that_are_drawn():
    """The histogram that is drawn has half the level, so its p-value is doubled."""
    fit = fit_em(example("faithful"))
    found = predict(fit, {"mle": fit}, None, 0)
    bins, sds = found.histogram, np.sqrt(fit.params["cov"][:, 0, :1])
    below = fit.weights @ stats.norm.cdf(bins.edges[1:-1], fit.params["mu"][:, :1], sds)
    means = 272 * np.diff(below, prepend=0, append=1)
    new = np.random.default_rng(0).multinomial(272, means / 272, 50_000)
    own, *others = ((np.sqrt([bins.observed, *new]) - np.sqrt(means)) ** 2).sum(axis=1)

    assert (bins.label, found.worst) == ("eruptions", "the column 'eruptions'")
    assert_allclose(found.expected["mle"].sum(axis=0), means, atol=1e-9)
    # 2,000 data sets leave a third of so small a p-value in doubt.
    assert found.misfit == pytest.approx(2 * np.mean(others >= own), rel=0.7)


class Counts(Poisson):
    cdf = Family.cdf  # so it has none


def test_a_family_with_no_cdf_is_checked_as_if_it_had_one():
    rng = np.random.default_rng(0)
    exposure = rng.uniform(1, 3, 400)
    data = {"value": rng.poisson(exposure * rng.choice([2, 9], 400)), "exposure": exposure}
    fits = [fit_em(data, family=family) for family in (Counts(), Poisson())]
    simulated, exact = (predict(fit, {"mle": fit}, None, 0).expected["mle"] for fit in fits)

    assert not fits[0].model.mixture.has_cdf
    assert (abs(simulated - exact) < 4 * np.sqrt(exact / 200) + 0.02).all()  # of 200 data sets
    assert verdict(data, Counts(), 1) and not verdict(data, Counts())


@pytest.mark.parametrize("seed", range(3))
def test_extra_spread_within_groups_is_seen_and_the_groups_themselves_are_no_misfit(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(25, size=3_000)
    chances = rng.choice([0.3, 0.6], 25)[groups]
    for spread, poor in [(0, False), (0.15, True)]:
        heads = rng.binomial(30, chances + rng.uniform(-spread, spread, 3_000))
        data = {"g": groups, "heads": heads, "flips": np.full(3_000, 30)}
        assert bool(verdict(data, "binomial", group="g")) == poor
