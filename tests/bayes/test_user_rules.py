"""What holds for any user's model: a checked maximum, a posterior, its labels and its new rows."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import ppl_em
from benchmarks.crosscheck.own import check
from benchmarks.crosscheck.own_models import build
from ppl_em import progress
from ppl_em.errors import InputError
from ppl_em.model.user.ascent import Surface

SLICE = ["laplace_lines", "normal_and_uniform", "power_law", "gamma_float32", "hurdle_gamma"]
SLICE += ["censored_mixture", "ordered_with_coords", "mean_and_gap", "beta_binomial"]


def codes(result):
    return [each.code for each in result.findings]


@pytest.mark.parametrize("name", SLICE)
def test_a_slice_of_the_cross_check(name):
    assert check(name, seed=0) == []


def test_a_gradient_that_is_nan_is_not_taken_for_zero():
    def function(x):
        return -np.square(x - [1, 2]).sum(), np.array([np.nan, 4 - 2 * x[1]])

    surface = Surface(function, np.ones(2), np.outer([-9, 9], np.ones(2)))
    assert_allclose(surface.uphill(np.zeros(2)), [1, 2], atol=1e-5)


def test_a_parameter_that_runs_away_stops_at_its_limiting_case(tmp_path):
    """These tails are lighter than a Normal's, so the best Student t is a Normal."""
    rng = np.random.default_rng(0)
    groups = rng.uniform(0, 1, 90), rng.uniform(20, 22, 60)
    with pm.Model() as model:
        mu, s = pm.Normal("mu", 10, 20, shape=2), pm.HalfNormal("s", 3, shape=2)
        parts = pm.StudentT.dist(pm.Gamma("nu", 2, 0.1), mu=mu, sigma=s)
        pm.Mixture("y", pm.Dirichlet("w", [1, 1]), parts, observed=np.hstack(groups))
    result = ppl_em.assess(model)
    logs = [np.log(len(y) / 150) + stats.norm.logpdf(y, y.mean(), y.std()) for y in groups]
    assert result.mle.log_likelihood == pytest.approx(np.hstack(logs).sum(), abs=1e-4)
    assert "boundary" in codes(result)
    errors = result.summary()["mle_se"]
    assert np.isnan(errors["nu"])
    assert_allclose(errors[["mu[1]", "mu[2]"]], [y.std() / len(y) ** 0.5 for y in groups], 1e-3)
    assert ppl_em.load(result.save(tmp_path / "out", report=False)).to_json() == result.to_json()


def test_a_corner_has_no_standard_error():
    result = ppl_em.assess(build("laplace", 0)[0])
    assert np.isnan(result.mle.columns["se"]).all()
    assert "corner" in result.uncertainty.default.withheld[0]


def test_random_effects_have_one_posterior_in_either_form_and_no_mle(tmp_path):
    models = (build(f"{form}_random_effects", 0)[0] for form in ("centred", "scaled"))
    centred, scaled = (ppl_em.compare(model, chains=2) for model in models)
    assert (centred.mle, centred.map, scaled.mle) == (None, None, None)
    assert "only the prior of z" in scaled.skipped["mle"]
    assert (codes(centred), codes(scaled)) == (["no_map"], [])
    first, second = (each.summary().loc[["a", "tau", "psi"]] for each in (centred, scaled))
    assert (abs(first["mean"] - second["mean"]) < 5 * np.hypot(first.mcse, second.mcse)).all()
    assert ppl_em.load(centred.save(tmp_path / "out", report=False)).html() == centred.html()


def test_a_sum_of_two_variables_is_still_not_identified():
    with pm.Model() as model:
        rate = pm.math.exp(pm.Normal("a") + pm.Normal("b"))
        pm.ZeroInflatedPoisson("y", pm.Beta("psi", 1, 1), rate, observed=[0, 0, 0, 2, 3, 4, 5] * 9)
    assert "could determine a and b" in ppl_em.assess(model).findings[0].message


def test_broken_sticks_leave_no_components_averaged():
    result = ppl_em.compare(build("broken_sticks", 0)[0], draws=500)
    table = result.summary()
    assert_allclose(np.sort(table.loc["p[1]":"p[3]", "mean"]), [0.1, 0.5, 0.85], atol=0.03)
    assert (abs(table["mean"] - table["mle"]) < table["mle_se"] / 2).all()
    assert codes(result) == []


def test_overall_is_left_out_where_it_is_not_the_mean():
    result = ppl_em.assess(build("censored_lifetimes", 0)[0])
    assert result.to_json()["mle"]["overall"] is None
    assert "overall" not in repr(result)
    assert np.diff(result.mle.params["scale"]) > 0


@pytest.fixture(scope="module")
def lines():
    return ppl_em.assess(build("crossing_lines", 0)[0])


def components(result, x):
    w, a, b, s = (result.mle.params[name] for name in "wabs")
    return w, stats.norm(a + np.outer(x, b), s)


def test_new_rows_get_bayes_rule(lines):
    x, y = np.random.default_rng(0).uniform(0, 10, (2, 300))  # more than the model holds
    w, each = components(lines, x)
    joint = w * each.pdf(y[:, None])
    predicted = lines.predict(pd.DataFrame({"x": x, "y": y}))["mle"]
    assert_allclose(predicted.memberships, joint / joint.sum(axis=1, keepdims=True), atol=1e-10)
    assert predicted.log_score == pytest.approx(np.log(joint.sum(axis=1)).sum())


def test_new_rows_with_no_outcome_get_its_mean_and_interval(lines):
    w, each = components(lines, [0, 4, 12])
    predicted = lines.predict({"x": [0, 4, 12]})["mle"]
    assert_allclose(predicted.mean, each.mean() @ w)
    # Of 4,000 draws, the share below a limit has a standard error of 0.0025.
    assert_allclose(each.cdf(predicted.lower[:, None]) @ w, 0.025, atol=0.01)
    assert_allclose(each.cdf(predicted.upper[:, None]) @ w, 0.975, atol=0.01)


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ({"y": [1]}, "lack 'x'"),
        ({"y": [1], "x": [1, 2]}, "in the shape"),
        ({"x": ["a"]}, "must be numbers"),
        ({"x": [np.nan]}, "must be finite"),
    ],
)
def test_bad_new_rows_are_refused(lines, new, reason):
    with pytest.raises(InputError, match=reason):
        lines.predict(new)


def test_covariates_that_are_no_pm_data_cannot_be_replaced():
    with pytest.raises(InputError, match=r"as pm\.Data"):
        ppl_em.assess(build("power_law", 0)[0], starts=2).predict({"y": [1.0]})


def test_slow_work_shows_its_progress_in_python(monkeypatch, capsys):
    with progress.task("Quick"):
        pass
    monkeypatch.setattr(progress, "SLOW", 0)
    with progress.task("Sampling", 10) as advance:
        advance(4)
    assert capsys.readouterr().err == "Sampling: 40%\n"


def test_an_angle_near_pi_is_not_averaged_across_the_cut():
    rng = np.random.default_rng(5)
    angles = np.r_[rng.vonmises(np.pi, 6, 90), rng.vonmises(0.5, 8, 60)]
    with pm.Model() as model:
        mu = pm.VonMises("mu", 0, 0.01, shape=2)
        pm.Mixture("y", pm.Dirichlet("w", [1, 1]), pm.VonMises.dist(mu, 7), observed=angles)
    result = ppl_em.compare(model, chains=2, draws=300, bootstrap=0)
    drawn = result.draws.params["mu"].reshape(-1, 2)
    assert_allclose(drawn.mean(axis=0), result.mle.params["mu"], atol=0.02)
    assert_allclose(np.sort(drawn.std(axis=0)), (7 * np.array([90, 60])) ** -0.5, rtol=0.25)
    assert all(
        np.isfinite(x).all() for x in result.mixture.prior_terms(result.draws.params).values()
    )
    assert "overall" not in str(result)


@pytest.mark.parametrize("lowest", [-np.pi, 0])
def test_an_angle_with_a_uniform_prior_has_its_mass_on_both_sides_of_the_cut(lowest):
    rng, cut = np.random.default_rng(5), lowest + 2 * np.pi
    angles = np.r_[rng.vonmises(cut - 0.03, 6, 90), rng.vonmises(cut - 2.6, 8, 60)]
    with pm.Model() as model:
        mu = pm.Uniform("mu", lowest, cut)
        parts = pm.VonMises.dist(pm.math.stack([mu, cut - 2.6]), 7)
        pm.Mixture("y", [0.6, 0.4], parts, observed=angles)
    grid = lowest + 2 * np.pi * (np.arange(4_000) + 0.5) / 4_000
    near, far = (stats.vonmises.pdf(angles[:, None], 7, x) for x in (grid, cut - 2.6))
    beyond = special.softmax(np.log(0.6 * near + 0.4 * far).sum(axis=0))[:2_000].sum()
    drawn = ppl_em.compare(model, chains=2, bootstrap=0).draws.params["mu"]

    assert 0.1 < beyond < 0.9
    assert np.mean(np.sin(drawn - cut) > 0) == pytest.approx(beyond, abs=0.07)  # 4 errors


def test_with_no_extra_zeros_the_rate_is_still_an_estimate():
    counts = np.random.default_rng(5).binomial(12, 0.3, 200)
    with pm.Model() as model:
        pm.ZeroInflatedPoisson("y", pm.Beta("psi", 1, 1), pm.Gamma("mu", 2, 0.5), observed=counts)
    result = ppl_em.assess(model, bootstrap=0)
    assert result.mle.doubt is None
    assert "boundary" in codes(result) and "collapsed" not in codes(result)
    assert_allclose(result.mle.columns["se"][1], (counts.mean() / 200) ** 0.5, rtol=1e-3)


def test_a_narrow_spike_is_not_credited_with_the_slope_of_the_main_peak():
    """The other maxima of these data are at least 5 lower in log-likelihood, and far narrower."""
    rng = np.random.default_rng(2)
    hidden = rng.choice(3, 240, p=[0.3, 0.45, 0.25])
    values = rng.normal(np.take([-3, 0.5, 4], hidden), np.take([0.6, 1.2, 0.8], hidden))
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        means = pm.Normal("means", 0, 6, shape=3, transform=ordered, initval=[-2, 0, 2])
        sds, weights = pm.HalfNormal("sds", 2, shape=3), pm.Dirichlet("weights", np.ones(3))
        pm.NormalMixture("values", weights, means, sigma=sds, observed=values)
    result = ppl_em.compare(model, draws=300)
    assert "several peaks" not in " ".join(result.explanation)
    assert result.draws.mode_masses is None or result.draws.mode_masses[0] > 0.995
    # A run that ends with two means tied, as they may not pass, has not reached a maximum.
    assert all(np.diff(each.params["means"]).min() > 1e-3 for each in result.mle.optima)


@pytest.mark.parametrize("seed", [1, 5])
def test_aliased_frequencies_each_get_the_mass_that_a_grid_gives_them(seed):
    """Times are nearly whole, so 0.3, 1.3 and 2.3 fit alike, among dozens of lower peaks."""
    rng = np.random.default_rng(seed)
    times = np.sort(rng.choice(25, 20, replace=False)) + rng.normal(0, 0.015, 20)
    values = np.sin(2 * np.pi * 0.3 * times) + rng.normal(0, 0.5, 20)
    values[:2] = rng.normal(0, 3, 2)
    with pm.Model() as model:
        f, w = pm.Uniform("f", 0, 3), pm.Beta("w", 8, 2)
        wave = pm.Normal.dist(pm.math.sin(2 * np.pi * f * times), 0.5)
        pm.Mixture("y", pm.math.stack([w, 1 - w]), [wave, pm.Normal.dist(0, 3)], observed=values)
    result = ppl_em.compare(model, draws=300)

    grid, weights = np.linspace(0, 3, 6_000), np.linspace(0.005, 0.995, 100)[:, None, None]
    waves = stats.norm.pdf(values, np.sin(2 * np.pi * grid[:, None] * times), 0.5)
    likelihood = (weights * waves + (1 - weights) * stats.norm.pdf(values, 0, 3)).prod(axis=-1)
    masses = (stats.beta.pdf(weights.ravel(), 8, 2) @ likelihood).reshape(3, -1).sum(axis=1)
    drawn = result.draws.params["f"]
    assert_allclose(np.histogram(drawn, range(4))[0] / drawn.size, masses / masses.sum(), atol=0.02)
    assert "local_optima" in codes(result)


@pytest.mark.parametrize("components", [3, 5])
def test_ordered_means_with_one_sd_are_identified(components):
    """The clusters lie so far apart that each mean's standard error is σ / √n."""
    centres = 10 * np.arange(components)
    values = np.add.outer(centres, stats.norm.ppf((np.arange(40) + 0.5) / 40))
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        means = pm.Normal("means", 0, 50, shape=components, transform=ordered, initval=centres)
        weights, sd = pm.Dirichlet("weights", np.ones(components)), pm.HalfNormal("sd", 2)
        pm.NormalMixture("values", weights, means, sigma=sd, observed=values.ravel())
    result = ppl_em.assess(model, bootstrap=0)
    assert not codes(result)
    assert_allclose(result.mle.columns["se"][:components], values[0].std() / 40**0.5, rtol=1e-3)
