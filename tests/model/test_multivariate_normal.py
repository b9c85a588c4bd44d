"""Several Normal columns, against published fits, SciPy and closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import logsumexp, multigammaln

import ppl_em
from benchmarks.crosscheck import columns
from benchmarks.crosscheck.command import run_problem
from ppl_em.em.fit import run_em
from ppl_em.model.quadratic import scatter, squared_distances
from ppl_em.model.specify import specify

COVARIANCES = ("full", "tied", "diag", "spherical")
FAITHFUL = ppl_em.example("faithful")


def two_clusters(seed=0, size=60):
    rng = np.random.default_rng(seed)
    first = rng.multivariate_normal([0, 0, 0], [[1, 0.6, 0], [0.6, 1, 0.3], [0, 0.3, 1]], size)
    return np.vstack([first, rng.normal([3, 2, -1], [0.7, 1.5, 1], (size, 3))])


def log_likelihood(rows, weights, mu, cov):
    each = [stats.multivariate_normal.logpdf(rows, *pair) for pair in zip(mu, cov, strict=True)]
    return logsumexp(np.transpose(each), b=weights, axis=1).sum()


@pytest.mark.parametrize(
    ("covariance", "components", "expected", "dimension"),
    [  # scikit-learn and mclust agree on these
        ("full", 2, -1130.263960, 11),
        ("tied", 3, -1126.315928, 11),
        ("diag", 2, -1147.806353, 9),
        ("spherical", 2, -1709.529282, 7),
    ],
)
def test_old_faithful(covariance, components, expected, dimension):
    fit = ppl_em.fit_em(FAITHFUL, components, covariance=covariance)

    assert fit.log_likelihood == pytest.approx(expected, abs=2e-6)
    assert fit.model.mixture.dimension == dimension
    assert log_likelihood(FAITHFUL.by_observation(), **fit.params) == pytest.approx(expected)


@pytest.mark.parametrize("number", range(6))
def test_the_search_matches_plain_em_from_the_truth(number):
    assert run_problem(2008, columns.FIRST + number, posterior=False)[1] == {"mle": []}


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(0, 7))
def test_the_matrix_products_keep_their_digits_for_a_narrow_far_cluster(seed, decades):
    rng, width = np.random.default_rng(seed), 10.0**-decades
    rows = np.vstack([rng.normal(0, 1, (30, 2)), rng.normal(50, width, (9, 2))])
    shares = np.repeat(np.eye(2), [30, 9], axis=1)
    _, mean, squares = scatter(rows, shares)
    distances = squared_distances(rows, mean, np.array([1, 1 / width])[:, None, None] * np.eye(2))

    assert_allclose(squares[1], 9 * np.cov(rows[30:].T, bias=True), atol=1e-6 * width**2)
    assert_allclose(distances[1, 30:], (((rows[30:] - mean[1]) / width) ** 2).sum(1), atol=1e-5)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_standard_errors_match_a_numerical_hessian(covariance):
    rows = two_clusters()
    result = ppl_em.assess(rows, family="normal", covariance=covariance)
    weights, mu, cov = (result.mle.params[name] for name in ("weights", "mu", "cov"))
    pairs = {"diag": [[0], [4], [8]], "spherical": [[0, 4, 8]]}
    own = [np.isin(range(9), x).reshape(3, 3) for x in pairs.get(covariance, [])]
    own = own or [
        np.isin(range(9), x).reshape(3, 3) for x in ([0], [4], [8], [1, 3], [2, 6], [5, 7])
    ]
    owners = np.ones((1, 2)) if covariance == "tied" else np.eye(2)
    moves = np.array([who[:, None, None] * each for who in owners for each in own])

    def at(x):
        shifted = weights + x[0] * np.array([1, -1]), mu + x[1:7].reshape(2, 3)
        return log_likelihood(rows, *shifted, cov + np.tensordot(x[7:], moves, 1))

    steps = 1e-4 * np.eye(7 + len(moves))
    hessian = [[at(a + b) - at(a - b) - at(b - a) + at(-a - b) for a in steps] for b in steps]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / -4e-8)))
    ours = result.summary()["mle_se"]
    assert_allclose(ours.iloc[1:9], errors[:8], rtol=2e-3)


@pytest.mark.parametrize("covariance", ["full", "tied", "diag"])
def test_the_default_prior_is_free_of_units(covariance):
    rows, units = two_clusters(), np.array([1e-6, 1, 1e7])
    options = {"family": "normal", "covariance": covariance, "prior": "weights=Dirichlet(1)"}
    plain, scaled = (ppl_em.fit_em(x, **options) for x in (rows, (rows + 1e3) * units))

    assert_allclose(scaled.params["mu"] / units - 1e3, plain.params["mu"], atol=1e-6)
    assert_allclose(scaled.params["cov"] / np.outer(units, units), plain.params["cov"], atol=1e-6)


def test_map_em_maximises_scipys_posterior():
    rows = two_clusters()[:, :2]
    prior = "mu,cov=NormalInverseWishart(1, 0, 2, 5, 3, 1, 2)"
    fit = ppl_em.fit_em(rows, family="normal", covariance="tied", prior=prior)

    def loss(x):
        mu, cov = x[1:5].reshape(2, 2), x[[[5, 6], [6, 7]]]
        log_prior = stats.invwishart.logpdf(cov, 5, [[3, 1], [1, 2]])
        log_prior += stats.multivariate_normal.logpdf(mu, [1, 0], cov / 2).sum()
        return -log_prior - log_likelihood(rows, [x[0], 1 - x[0]], mu, [cov, cov])

    ours = np.r_[fit.weights[0], fit.params["mu"].ravel(), fit.params["cov"][0].ravel()[[0, 1, 3]]]
    assert fit.log_posterior == pytest.approx(-loss(ours))
    assert optimize.minimize(loss, ours, method="Nelder-Mead").fun > loss(ours) - 1e-7


def test_with_one_component_vb_and_gibbs_give_the_conjugate_posterior():
    """Murphy, Machine Learning: A Probabilistic Perspective, 4.6.3 and 5.3.2.3."""
    rows, n = two_clusters()[:12, :2], 12
    prior = "mu,cov=NormalInverseWishart(0, 0, 2, 4, 1, 3)"
    result = ppl_em.compare(rows, 1, family="normal", prior=prior, methods="vb,gibbs").to_json()
    mean, before = rows.mean(axis=0), np.diag([1, 3])
    after = before + n * np.cov(rows.T, bias=True) + 2 * n / (2 + n) * np.outer(mean, mean)
    evidence = multigammaln(8, 2) - multigammaln(2, 2) - n * np.log(np.pi) + np.log(2 / 14)
    evidence += 2 * np.linalg.slogdet(before)[1] - 8 * np.linalg.slogdet(after)[1]
    cov = stats.invwishart(16, after)

    assert result["vb"]["elbo"] == pytest.approx(evidence)
    assert_allclose(result["vb"]["cov"]["mean"][0], cov.mean())
    assert_allclose(result["vb"]["cov"]["sd"][0], np.sqrt(cov.var()))
    drawn = result["gibbs"]["cov"]
    assert (abs(drawn["mean"][0] - cov.mean()) < 4 * np.array(drawn["mcse"][0])).all()


def test_a_flat_cluster_is_a_spike_and_not_the_answer():
    rng = np.random.default_rng(1)
    line = np.linspace(6, 8, 15)
    rows = np.vstack([rng.normal(size=(80, 2)), np.column_stack([line, 2 * line - 5])])
    result = ppl_em.assess(rows, family="normal")

    assert "degenerate" in [finding.code for finding in result.findings]
    assert np.linalg.eigvalsh(result.mle.params["cov"]).min() > 1e-3


def test_a_tight_cluster_inside_a_wide_one_is_found_in_large_data():
    rng = np.random.default_rng(2)
    rows = np.vstack([rng.normal(0, 5, (20_000, 3)), rng.normal([1, -2, 3], 0.01, (40, 3))])
    fit = ppl_em.fit_em(rows, family="normal")

    assert fit.weights.min() * len(rows) == pytest.approx(40, abs=0.5)


def test_a_stray_row_and_a_misfit_are_named_in_any_column():
    frame = pd.DataFrame(two_clusters(size=300), columns=list("abc"))
    skewed = frame.assign(c=np.random.default_rng(0).exponential(size=600))
    frame.iloc[6] = [1, 2, 999]
    stray, misfit = (
        {each.code: each.message for each in ppl_em.assess(x, family="normal").findings}
        for x in (frame, skewed)
    )

    assert "point (1, 2, 999) in data row 7" in stray["outlier"]
    assert "column 'c'" in misfit["poor_fit"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"covariance": "round"}, "covariance must be one of"),
        ({"start": "0.5, 2,55, 4,80, 1,9,1, 1,0,1"}, "cov must be positive definite"),
        ({"prior": "mu,cov=NormalInverseWishart(0,0,1,0.5,1,1)"}, "more than 1 degrees"),
        ({"prior": "mu,cov=NormalInverseWishart(0,1,1,1)"}, "2 means"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(ppl_em.InputError, match=cause):
        specify(FAITHFUL, **options)


def test_simulated_rows_have_the_truth_as_their_moments():
    data = ppl_em.simulate("1,2, 4,-1,1", 40_000, family="normal", columns=2)

    assert_allclose(data.rows.mean(), [1, 2], atol=0.04)
    assert_allclose(data.rows.cov(), [[4, -1], [-1, 1]], atol=0.1)


def test_a_study_scores_each_entry(tmp_path):
    options = {"family": "normal", "columns": 2, "covariance": "tied", "methods": "mle,vb"}
    study = ppl_em.study("0.4, 0,0, 5,5, 1,0.5,1", replicates=5, jobs=1, out=tmp_path, **options)

    page = study.html()

    assert "--columns 2" in page and "--covariance tied" in page
    assert "cov[1, x1, x2]" in json.dumps(study.to_json())


def test_the_results_are_saved_whole(tmp_path):
    result = ppl_em.compare(FAITHFUL, covariance="diag", methods="mle,vb")
    loaded = ppl_em.load(result.save(tmp_path, report=False))

    assert loaded.to_json() == result.to_json()
    assert np.shape(loaded.to_json()["mle"]["cov"]) == (2, 2, 2)
    assert loaded.mixture.family.covariance == "diag"


def separate_clusters(seed, size, width, components):
    rng = np.random.default_rng(seed)
    labels = rng.integers(components, size=size)
    return rng.normal(size=(size, width)) + 2 * rng.normal(size=(components, width))[labels], labels


@pytest.mark.parametrize("width", [10, 20])
def test_the_default_prior_keeps_clear_clusters_in_many_columns(width):
    rows, labels = separate_clusters(1, 400, width, 2)
    job = ppl_em.Job(specify(rows, 2, family="normal"), 0)
    assert_allclose(np.sort(job.modes.weights), np.sort(np.bincount(labels)) / 400, atol=1e-3)
    ratios = np.linalg.eigvals(np.linalg.solve(job.mle.params["cov"], job.modes.params["cov"]))
    assert ((ratios.real > 0.8) & (ratios.real < 1.2)).all()


@pytest.mark.parametrize(
    ("sds", "distance"), [([0.2] * 8, 8), ([0.03] * 3, 2), ([1, 1, 1, 0.05], 6), ([0.05] * 5, 0)]
)
def test_the_default_prior_does_not_widen_a_tight_cluster(sds, distance):
    rng = np.random.default_rng(0)
    tight = rng.normal(0, sds, (100, len(sds)))
    rows = np.vstack([tight, rng.normal(distance, 1, (200, len(sds)))])
    covs = ppl_em.gibbs(rows, 2, family="normal").params["cov"].mean(axis=(0, 1))

    assert_allclose(np.diag(covs[covs[:, -1, -1].argmin()]), tight.var(axis=0), rtol=0.2)


def test_a_tight_cluster_does_not_make_the_map_merge_two_wide_ones():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(2 * rng.normal(size=15), sd, (150, 15)) for sd in (0.2, 1, 1)])
    job = ppl_em.Job(specify(rows, 3, family="normal"), 0)

    assert_allclose(job.modes.weights, 1 / 3, atol=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_a_chance_clump_in_one_direction_does_not_narrow_the_prior(seed):
    model = specify(separate_clusters(seed, 200, 10, 2)[0], 2, family="normal")
    prior = model.mixture.family.prior(model.cells, 2)
    volume = np.linalg.det(prior.scale / prior.shape) ** (1 / 10)  # 1 for the true covariance
    assert 0.5 < volume < 1.5


def test_a_total_that_differs_only_by_rounding_is_named_as_collinear():
    rows = two_clusters()
    rows = np.column_stack([rows, (rows[:, 0] + rows[:, 1]).round(4)])
    with pytest.raises(ppl_em.InputError, match="collinear"):
        ppl_em.fit_em(rows, 2, family="normal")


@pytest.mark.parametrize("covariance", ["full", "diag"])
@pytest.mark.parametrize("seed", range(4))
def test_the_default_prior_leaves_far_clusters_of_rounded_values_their_width(covariance, seed):
    rng = np.random.default_rng(seed)
    clusters = rng.normal(35 * np.arange(3)[:, None, None], 0.7, (3, 100, 2)).round()
    model = specify(np.vstack(clusters), 3, family="normal", covariance=covariance)
    variances = np.diagonal(run_em(model, use_prior=True).params["cov"], axis1=1, axis2=2)
    assert_allclose(variances, clusters.var(axis=1), rtol=0.1)
