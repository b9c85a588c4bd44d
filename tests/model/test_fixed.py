"""Single entries held fixed, against SciPy's optimiser, numerical Hessians and quadrature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import ppl_em
from ppl_em import InputError, assess, coins, compare, example, fit_em
from ppl_em.model.specify import specify

RNG = np.random.default_rng(16)
HEADS = RNG.binomial(20, RNG.choice([0.15, 0.5, 0.85], 150, p=[0.3, 0.3, 0.4]))
VALUES = np.append(RNG.normal(0, 1, 60), RNG.normal(-3, 1.5, 40))
ANSWERS = pd.DataFrame(
    {
        item: np.array(["a", "b", "c"])[
            np.append(RNG.choice(3, 90, p=[0.8, 0.2, 0]), RNG.choice(3, 60, p=[0.1, 0.3, 0.6]))
        ]
        for item in "ABCD"
    }
)


def of_coins(weights, p):
    return np.log(stats.binom.pmf(HEADS[:, None], 20, p) @ weights).sum()


def of_values(weight, mu, sigma):
    return np.log(stats.norm.pdf(VALUES[:, None], mu, sigma) @ [weight, 1 - weight]).sum()


def of_deaths(weight, rate):
    data = example("london-deaths")
    chances = stats.poisson.pmf(data.values[:, :1], [0, rate]) @ [weight, 1 - weight]
    return data.counts @ np.log(chances)


# The data, the options, the free entries with a start near the maximum, and the log-likelihood.
CASES = {
    "zero inflation": (
        example("london-deaths"),
        {"fix": "rate[1]=0"},
        {"weights[1]": 0.1, "rate[2]": 2},
        of_deaths,
    ),
    "a fair coin": (
        coins(HEADS, 20),
        {"components": 3, "fix": "p[1]=0.5"},
        {"weights[1]": 0.3, "weights[2]": 0.3, "p[2]": 0.2, "p[3]": 0.8},
        lambda a, b, p, q: of_coins([a, b, 1 - a - b], [0.5, p, q]),
    ),
    "a weight and a coin": (
        coins(HEADS, 20),
        {"components": 3, "fix": {"weights[1]": 0.45, "p[3]": 0.5}},
        {"weights[2]": 0.3, "p[1]": 0.8, "p[2]": 0.2},
        lambda b, p, q: of_coins([0.45, b, 0.55 - b], [p, q, 0.5]),
    ),
    "a known null": (
        VALUES,
        {"family": "normal", "fix": ["mu[1]=0", "sigma[1]=1"]},
        {"weights[1]": 0.6, "mu[2]": -3, "sigma[2]": 1.5},
        lambda w, mu, sigma: of_values(w, [0, mu], [1, sigma]),
    ),
    "a mean under one spread": (
        VALUES,
        {"family": ppl_em.Normal(shared_variance=True), "fix": "mu[1]=0"},
        {"weights[1]": 0.6, "mu[2]": -3, "sigma[1]": 1},
        lambda w, mu, sigma: of_values(w, [0, mu], sigma),
    ),
}


def maximum(function, start):
    options = {"xatol": 1e-8, "fatol": 1e-11, "maxiter": 5_000}
    with np.errstate(all="ignore"):
        found = optimize.minimize(
            lambda x: np.nan_to_num(-function(*x), nan=1e9),
            start,
            method="Nelder-Mead",
            options=options,
        )
    return found.x, -found.fun


def hessian(function, x, h=1e-4):
    steps, signs = h * np.eye(len(x)), [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    rows = [
        [sum(s * t * function(*(x + s * a + t * b)) for s, t in signs) for a in steps]
        for b in steps
    ]
    return np.array(rows) / (4 * h * h)


@pytest.mark.parametrize(("data", "options", "free", "function"), CASES.values(), ids=CASES)
def test_the_mle_its_covariance_and_its_profile_are_scipys(data, options, free, function):
    result, names = assess(data, **options), list(free)
    x, top = maximum(function, list(free.values()))
    table = result.summary()

    assert result.mixture.dimension == len(free)
    assert result.mle.log_likelihood == pytest.approx(top, abs=1e-7)
    assert_allclose(table["mle"][names], x, atol=1e-5)
    covariance = np.linalg.inv(-hessian(function, x))
    assert_allclose(result.mle.covariance.loc[names, names], covariance, rtol=1e-3, atol=1e-8)
    for limit in table.loc[names[0], ["mle_lower", "mle_upper"]]:
        _, there = maximum(lambda *others, at=limit: function(at, *others), x[1:])
        spare = stats.chi2.ppf(0.95, 1) / 2 - (top - there)
        assert spare > 0 if limit == 0 else abs(spare) < 0.01  # an interval may end on the edge


def test_a_held_mean_has_no_prior_in_map_em():
    fit = fit_em(
        VALUES, family="normal", fix="mu[1]=0", prior="mu,sigma=NormalInverseGamma(-5,2,3,4)"
    )

    def log_posterior(w, mu, *sigma):
        of_sigma = stats.invgamma.logpdf(np.square(sigma), 3, scale=4) + np.log(2 * np.array(sigma))
        of_mu = stats.norm.logpdf(mu, -5, sigma[1] / 2**0.5)
        return of_values(w, [0, mu], sigma) + of_sigma.sum() + of_mu

    x, top = maximum(log_posterior, [0.6, -3, 1, 1.5])
    assert fit.log_posterior == pytest.approx(top, abs=1e-7)
    assert_allclose(fit.params["sigma"], x[2:], atol=1e-5)


def grid(size, dimensions):
    nodes, weights = special.roots_sh_legendre(size)
    return np.meshgrid(*[nodes] * dimensions), np.prod(np.meshgrid(*[weights] * dimensions), axis=0)


def test_the_exact_posterior_and_gibbs_agree_with_quadrature():
    heads, prior = [0, 0, 0, 1, 3, 5, 6], ["weights=Dirichlet(4,2,3)", "p=Beta(2,2)"]
    fix = ["weights[1]=0.3", "p[2]=0"]
    (share, p, q), areas = grid(26, 3)  # exact, since the integrand is a polynomial
    weights = 0.3 + 0 * share, 0.7 * share, 0.7 * (1 - share)
    mass = areas * stats.beta.pdf(share, 2, 3) * stats.beta.pdf(p, 2, 2) * stats.beta.pdf(q, 2, 2)
    for each in heads:
        mass *= sum(
            w * stats.binom.pmf(each, 6, x) for w, x in zip(weights, (p, 0, q), strict=True)
        )
    values = np.array([*weights, p, 0 * p, q, weights[0] * p + weights[2] * q]).reshape(7, -1)
    mean = np.average(values, axis=1, weights=mass.ravel())
    sd = np.average((values.T - mean) ** 2, axis=0, weights=mass.ravel()) ** 0.5

    result = compare(coins(heads, 6), 3, prior=prior, fix=fix, methods="exact,gibbs,vb", draws=500)
    assert result.exact.log_evidence == pytest.approx(np.log(mass.sum()), abs=1e-8)
    assert_allclose([result.exact.mean, result.exact.sd], [mean, sd], atol=1e-7)
    gibbs = result.columns["gibbs"]
    assert (np.abs(gibbs["mean"] - mean) < 4 * np.nan_to_num(gibbs["mcse"]) + 1e-12).all()
    assert result.fits["vb"].extras["elbo"] < result.exact.log_evidence


def test_gibbs_gives_each_way_of_placing_the_coins_its_due_mass():
    data = coins([0, 1, 1, 2, 19, 18, 20], 20)
    result = compare(data, fix="weights[1]=0.35", methods="gibbs", draws=500)

    assert 0.2 < result.exact.mean[2] < 0.8  # so both placings count
    assert result.draws.converged
    assert np.nanmax(np.abs(result.summary()["gibbs_error_in_mcse"])) < 4


def test_with_nothing_hidden_vb_is_the_exact_posterior():
    data = coins([0, 0, 3, 5, 6], 6, labels=[2, 2, 1, 3, 3])
    result = compare(data, 3, fix=["weights[1]=0.3", "p[2]=0"], methods="exact,vb")

    assert result.fits["vb"].extras["elbo"] == pytest.approx(result.exact.log_evidence)
    for column in ("mean", "sd"):
        assert_allclose(result.columns["vb"][column], result.columns["exact"][column], atol=1e-9)


@pytest.mark.parametrize("fix", ["mu[1]=0", "sigma[1]=1.2", "mu=0,-3"])
def test_with_every_label_known_a_normal_has_the_evidence_that_quadrature_gives(fix):
    first, second = VALUES[:4], VALUES[-3:]
    data = {"value": [*first, *second], "component": [1] * 4 + [2] * 3}
    prior = "mu,sigma=NormalInverseGamma(-1,0.5,3,4)"
    result = compare(data, family="normal", prior=prior, fix=[fix, "weights"], methods="exact")
    held = result.mixture.fixed

    def evidence(k, values):
        mu, sigma = (held.get(name, [np.nan] * 2)[k] for name in ("mu", "sigma"))

        def given(sigma):
            covariance = sigma**2 * (np.eye(len(values)) + np.isnan(mu) / 0.5)
            return stats.multivariate_normal.pdf(
                values, [np.nan_to_num(mu, nan=-1)] * len(values), covariance
            )

        return (
            given(sigma)
            if sigma > 0
            else stats.invgamma(3, scale=4).expect(lambda v: given(v**0.5))
        )

    expected = np.log(evidence(0, first) * evidence(1, second) * 0.5**7)
    assert result.exact.log_evidence == pytest.approx(expected, abs=1e-6)


def test_a_held_answer_leaves_the_rest_to_the_others():
    options = {"family": "latent-class", "fix": ["p[1, A=c]=0", "p[2, B=a]=0.2"]}
    result = compare(ANSWERS, methods="mle,vb,gibbs", bootstrap=0, **options)
    table = result.summary()[["mle", "vb_mean", "gibbs_mean"]]

    assert result.mixture.dimension == 1 + 2 * 4 * 2 - 2
    assert_allclose(table.loc[["p[1, A=c]", "p[2, B=a]"]], [[0] * 3, [0.2] * 3])
    assert_allclose(table.loc["p[2, B=b]"] + table.loc["p[2, B=c]"], 0.8)
    assert_allclose(table["vb_mean"], table["gibbs_mean"], atol=0.02)


def test_the_pymc_model_holds_the_same_answers():
    from pymc.model.transform.conditioning import remove_value_transforms

    options = {"family": "latent-class", "fix": ["p[1, A=c]=0", "p[2, B=a]=0.2"]}
    options["prior"] = "p=Dirichlet(2)"
    fit = fit_em(ANSWERS, **options)
    shares = fit.params["p"].copy()
    shares[1, 4:6] /= 0.8
    point = {"weights": fit.weights, "p_free": np.delete(shares, [2, 15])}
    model = remove_value_transforms(ppl_em.pymc_model(ANSWERS, **options))

    assert model.compile_logp(mode="FAST_COMPILE")(point) == pytest.approx(fit.log_posterior)


def test_a_held_component_keeps_its_place_and_the_others_are_sorted():
    fit = fit_em(coins(HEADS, 20), 3, fix="p[1]=0.85")

    assert fit.params["p"][0] == 0.85 and fit.params["p"][1] < fit.params["p"][2] < 0.6


def test_no_excess_of_zeros_is_a_boundary_and_the_rate_keeps_its_interval():
    result = assess([1, 2, 2, 3, 0, 4, 2, 1, 3], family="poisson", fix="rate[1]=0")

    assert result.summary().loc["rate[2]", "mle_se"] == pytest.approx((2 / 9) ** 0.5)
    assert [finding.code for finding in result.findings] == ["boundary"]


def test_held_entries_survive_saving(tmp_path):
    result = assess(example("london-deaths"), fix="rate[1]=0")
    loaded = ppl_em.load(result.save(tmp_path, report=False))

    assert loaded.to_json() == result.to_json() and loaded.to_json()["fixed"] == ["rate[1]"]
    assert loaded.mixture.dimension == 2


@pytest.mark.parametrize(
    ("fix", "message"),
    [
        ("p[4]=0.5", r"no 'p\[4\]'; it has p\[1\], p\[2\] and p\[3\]"),
        ("p[1]=1.5", "not a possible value"),
        ("p[1]=nan", "not a possible value"),
        ("p[1]=fair", "not a number"),
        ("p[1]", "needs --start or a value"),
        ("p=0.1,0.2", "one value, or 3"),
        ("weights[1]=0", "not a possible value"),
        (["weights[1]=0.6", "weights[2]=0.4"], "less than 1"),
        ("weights=0.5", "must sum to 1"),
        (["p[1]=0.2", "p=0.3"], "two different values"),
    ],
)
def test_refusals(fix, message):
    with pytest.raises(InputError, match=message):
        specify(coins(HEADS, 20), 3, fix=fix)


def test_values_that_rule_out_a_row_are_refused():
    with pytest.raises(InputError, match="probability zero"):
        fit_em(coins(HEADS, 20), fix="p=0,1")
