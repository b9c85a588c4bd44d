"""A user's own PyMC model, against SciPy, direct maximisation and the built-in families."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, logsumexp

import ppl_em
from ppl_em.errors import InputError

RNG = np.random.default_rng(3)
VALUES = np.where(RNG.random(200) < 0.35, 54, 80) + 5 * RNG.standard_t(4, 200)
NOTICES = np.repeat(range(10), [162, 267, 271, 185, 111, 61, 27, 8, 3, 1])  # Hasselblad (1969)


def student_joint(w, loc, scale):
    return np.log(w) + stats.t.logpdf(VALUES[:, None], 4, loc, scale)


def student_loss(x, prior=False):
    value = logsumexp(student_joint([x[0], 1 - x[0]], x[1:3], x[3:]), axis=1).sum()
    log_prior = stats.norm.logpdf(x[1:3], 70, 20).sum() + stats.halfnorm.logpdf(x[3:], 0, 10).sum()
    return -value - prior * log_prior


def minimum(loss, start):
    options = {"xatol": 1e-8, "fatol": 1e-11, "maxfev": 20_000, "maxiter": 20_000}
    return optimize.minimize(loss, start, method="Nelder-Mead", options=options)


@pytest.fixture(scope="module")
def student():
    with pm.Model(coords={"day": range(200)}) as model:
        w = pm.Dirichlet("w", np.ones(2))
        loc = pm.Normal("loc", 70, 20, shape=2)
        scale = pm.HalfNormal("scale", 10, shape=2)
        pm.Deterministic("gap", loc[1] - loc[0])
        # PyMC 5 would work out a plain 4's constant in single precision.
        parts = pm.StudentT.dist(nu=np.float64(4), mu=loc, sigma=scale)
        pm.Mixture("y", w, parts, observed=pm.Data("values", VALUES), dims="day")
    before = model.str_repr(), dict(model.named_vars)
    result = ppl_em.compare(model, draws=500)
    assert (model.str_repr(), dict(model.named_vars)) == before
    return result


def test_the_mle_its_standard_errors_and_the_map_are_those_of_direct_maximisation(student):
    table = student.summary().drop(["w[2]", "overall"])
    assert list(table.index) == ["w[1]", "loc[1]", "loc[2]", "scale[1]", "scale[2]"]
    best = minimum(student_loss, [0.3, 50, 80, 5, 5])
    assert student.mle.log_likelihood == pytest.approx(-best.fun, abs=1e-7)
    assert_allclose(table["mle"], best.x, rtol=1e-5)
    assert_allclose(table["map"], minimum(lambda x: student_loss(x, True), best.x).x, rtol=1e-5)

    def bend(a, b):
        return sum(s * t * student_loss(best.x + s * a + t * b) for s in (1, -1) for t in (1, -1))

    steps = 1e-3 * np.eye(5)
    hessian = np.array([[bend(a, b) for a in steps] for b in steps]) / 4e-6
    assert_allclose(table["mle_se"], np.sqrt(np.diag(np.linalg.inv(hessian))), rtol=1e-3)


def test_a_derived_quantity_uses_the_users_names(student):
    fit = ppl_em.fit_em(student.model, starts=2, quantity="apart=loc[2]-loc[1]")

    assert fit.summary()["apart"] == pytest.approx(np.diff(student.mle.params["loc"])[0], rel=1e-5)


def test_memberships_are_bayes_rule_and_the_draws_are_sorted(student):
    joint = student_joint(**student.mle.params)
    expected = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    assert_allclose(student.memberships()[["mle[1]", "mle[2]"]], expected, atol=1e-10)
    assert (np.diff(student.draws.params["loc"]) > 0).all()
    assert student.findings == ()


def test_to_arviz_has_the_users_names_and_the_right_densities(student):
    tree = student.to_arviz()
    draw = {name: tree["posterior"][name].to_numpy()[1, 7] for name in ("w", "loc", "scale")}
    assert tree["log_likelihood"]["y"].dims == ("chain", "draw", "day")
    assert_allclose(tree["log_likelihood"]["y"][1, 7], logsumexp(student_joint(**draw), axis=1))
    assert_allclose(tree["log_prior"]["loc"][1, 7], stats.norm.logpdf(draw["loc"], 70, 20))
    assert_allclose(tree["posterior"]["gap"][1, 7], np.diff(draw["loc"])[0])
    assert stats.kstest(np.ravel(tree["prior"]["loc"]), stats.norm(70, 20).cdf).pvalue > 1e-4
    assert float(tree["posterior_predictive"]["y"].mean()) == pytest.approx(VALUES.mean(), abs=1)
    assert tree["prior_predictive"]["y"].shape[-1] == 200


def test_saved_results_open_without_the_model(student, tmp_path):
    loaded = ppl_em.load(student.save(tmp_path / "first", report=False))
    assert loaded.to_json() == student.to_json()
    assert loaded.memberships().equals(student.memberships())
    assert loaded.html() == student.html()
    assert "generalised EM" in loaded.html()
    assert repr(ppl_em.load(loaded.save(tmp_path / "second", report=False))) == repr(student)
    with pytest.raises(InputError, match="needs the PyMC model"):
        loaded.to_arviz()


def test_zero_inflation():
    with pm.Model() as model:
        psi, mu = pm.Beta("psi", 1, 1), pm.Gamma("mu", 2, 0.5)
        pm.ZeroInflatedPoisson("notices", psi, mu, observed=NOTICES)
    result = ppl_em.assess(model, bootstrap=40)
    fit, intervals = result.mle, result.uncertainty.intervals
    # At the maximum, the fit has the data's mean and the data's share of zeros.
    psi, mu = fit.params["psi"], fit.params["mu"]
    assert_allclose([psi * mu, 1 - psi + psi * np.exp(-mu)], [NOTICES.mean(), 162 / 1096], 1e-6)
    assert fit.log_likelihood == pytest.approx(-1994.051543, abs=1e-6)
    # The overall mean is the data's mean, so the bootstrap gives about its textbook interval.
    resampled, error = intervals["nonparametric bootstrap"], stats.sem(NOTICES)
    expected = NOTICES.mean() + 1.96 * error * np.array([-1, 1])
    assert_allclose([resampled.lower[-1], resampled.upper[-1]], expected, atol=1.3 * error)
    assert all(intervals["parametric bootstrap"].withheld)


def test_unlike_components_with_covariates_in_a_mean_and_in_the_weights():
    rng = np.random.default_rng(4)
    x = rng.normal(size=300)
    y = np.where(rng.random(300) < expit(x), rng.normal(7 + x), rng.exponential(size=300))
    with pm.Model() as model:
        a, b, c = (pm.Normal(name, 0, 10) for name in "abc")
        covariate, rate = pm.Data("x", x), pm.Exponential("rate", 1)
        w = pm.math.sigmoid(c * covariate)
        parts = [pm.Normal.dist(a + b * covariate, 1), pm.Exponential.dist(rate)]
        pm.Mixture("y", pm.math.stack([w, 1 - w], axis=1), parts, observed=y)

    def loss(v):
        w, near = expit(v[2] * x), stats.norm.pdf(y, v[0] + v[1] * x)
        return -np.log(w * near + (1 - w) * stats.expon.pdf(y, scale=1 / v[3])).sum()

    best = minimum(loss, [7, 1, 1, 1])
    assert_allclose(ppl_em.fit_em(model).summary()[:-1], best.x, rtol=1e-5)


@pytest.mark.parametrize("name", ["saxony", "london-deaths", "galaxies", "carcinoma"])
def test_a_family_written_in_pymc_gives_the_built_in_answer(name):
    data = ppl_em.example(name)
    own, built_in = ppl_em.fit_em(ppl_em.pymc_model(data)), ppl_em.fit_em(data)
    assert own.log_likelihood == pytest.approx(built_in.log_likelihood, abs=1e-6)
    for parameter, value in built_in.params.items():
        assert_allclose(own.params[parameter], value, atol=1e-4)


def hierarchical(scale_prior, *arguments):
    with pm.Model() as model:
        centre, tau = pm.Normal("centre", 60, 10), scale_prior("tau", *arguments)
        ordered = pm.distributions.transforms.ordered
        mu = pm.Normal("mu", centre, tau, shape=2, transform=ordered, initval=[50, 90])
        pm.NormalMixture("y", [0.35, 0.65], mu, 7, observed=VALUES)
    return model


def test_a_hierarchical_prior_gives_the_map_and_says_why():
    def loss(v):
        centre, tau, *mu = v
        joint = np.log([0.35, 0.65]) + stats.norm.logpdf(VALUES[:, None], mu, 7)
        prior = stats.norm.logpdf([centre, *mu], [60, centre, centre], [10, tau, tau]).sum()
        return -logsumexp(joint, axis=1).sum() - prior - stats.invgamma.logpdf(tau, 3, scale=20)

    result = ppl_em.assess(hierarchical(pm.InverseGamma, 3, 20))
    assert result.mle is None
    assert "the prior of mu depends on centre and tau" in result.skipped["mle"]
    assert_allclose(result.summary()["map"][:-1], minimum(loss, [60, 9, 54, 80]).x, rtol=1e-5)


def test_a_funnel_has_no_highest_point_for_em_to_give():
    """With both means at the centre, the density is proportional to 1 / tau² near tau = 0."""
    with pytest.raises(InputError, match="grows without limit as 'tau' nears 0"):
        ppl_em.fit_em(hierarchical(pm.HalfNormal, 10))


def hidden_labels(mu):
    pm.Normal("y", mu[pm.Categorical("z", [0.5, 0.5], shape=200)], observed=VALUES)


def mixture(mu, name="y", observed=VALUES):
    pm.NormalMixture(name, [0.5, 0.5], mu, 1, observed=observed)


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (hidden_labels, "'z' must be continuous"),
        (lambda mu: pm.Normal("y", mu[0], observed=VALUES), "'y' has no hidden components"),
        (lambda mu: None, "nothing in it is observed"),
        (lambda mu: (mixture(mu), mixture(mu, "x")), "'y' and 'x' are observed"),
        (lambda mu: (mixture(mu), pm.Potential("order", mu[0])), "the Potential 'order'"),
        (lambda mu: (mixture(mu), pm.Normal("idle")), "does not depend on 'idle'"),
        (lambda mu: mixture(mu, observed=[1, np.nan, 3]), "'y' has missing values"),
        (lambda mu: mixture(mu + pm.Normal("overall")), "the name 'overall'"),
    ],
)
@pytest.mark.filterwarnings("ignore:Data in y contains missing values")
def test_a_refusal_names_the_variable_and_the_reason(write, reason):
    with pm.Model() as model:
        write(pm.Normal("mu", shape=2))
    with pytest.raises(InputError, match=reason):
        ppl_em.compare(model)


@pytest.mark.parametrize("name", ["choose", "pymc_script", "pymc_model", "worked_step"])
def test_what_needs_a_family_says_so(student, name):
    with pytest.raises(InputError, match="a PyMC model can be given to compare"):
        getattr(ppl_em, name)(student.model)
