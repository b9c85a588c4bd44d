"""The compiled density always belongs to the model in hand."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import ppl_em
from ppl_em import coins
from ppl_em.bayes.density import Density
from ppl_em.model.specify import specify

WAITS = np.random.default_rng(0).gamma(5, 0.5, 200)
SETTINGS = {"extra": 0}


class Erlang(ppl_em.Family):
    """Waits for k events. The shape can come from every place that Python offers."""

    name, layout = "erlang", "normal"
    parameters = (ppl_em.Parameter("rate", ppl_em.Support.POSITIVE, "rate", r"\lambda"),)
    more = 0

    def __init__(self, k):
        self.k, self.stages = k, np.zeros(5_000)

    def shape(self):
        return int(self.k + self.more + self.stages.sum() + SETTINGS["extra"])

    def log_constant(self, values):
        return (self.shape() - 1) * np.log(values[..., 0]) - special.gammaln(self.shape())

    def log_kernel(self, params, statistics):
        rate = params["rate"][..., None]
        return self.shape() * np.log(rate) - rate * statistics.mT

    def score(self, params, statistics):
        return {"rate": self.shape() / params["rate"][:, None] - statistics.T}

    def totals(self, statistics, shares):
        return {"events": self.shape() * shares.sum(-1), "time": (shares @ statistics)[..., 0]}

    def maximise(self, totals, prior, held):
        shape, rate = (1, 0) if prior is None else (prior.shape, prior.rate)
        return {"rate": (totals["events"] + shape - 1) / (totals["time"] + rate)}

    def prior(self, cells, components, strength=1):
        return ppl_em.Gamma(strength, strength / 10)

    def update(self, prior, totals):
        return ppl_em.Gamma(prior.shape + totals["events"], prior.rate + totals["time"])

    def draw(self, params, design, rng):
        return rng.gamma(self.shape(), 1 / params["rate"])[:, None]

    def mean(self, params):
        return self.shape() / params["rate"]

    def cdf(self, params, design, outcomes):
        return special.gammainc(self.shape(), params["rate"][..., None] * np.maximum(outcomes, 0))


@ppl_em.pymc_distribution.register
def erlang(family: Erlang, params, design):
    return pm.Gamma.dist(family.shape(), params["rate"])


def assert_is_erlang(family, shape):
    density = Density(specify(WAITS, 1, family=family))
    expected = stats.gamma.logpdf(WAITS, shape).sum() + stats.expon.logpdf(1, scale=10)
    assert density.function(jacobian=False)(np.zeros(1))[0] == pytest.approx(expected, rel=1e-6)


class Rayleigh(ppl_em.Family):
    """PyMC builds its Weibull from other variables, which fixes the number of components."""

    parameters = (ppl_em.Parameter("scale", ppl_em.Support.POSITIVE, "scale", "s"),)

    def log_kernel(self, params, statistics):
        return stats.weibull_min.logpdf(statistics.mT, 2, scale=params["scale"][..., None])

    def maximise(self, totals, prior, held):
        return {"scale": np.sqrt(totals["squares"] / totals["size"])}

    def totals(self, statistics, shares):
        return {"size": shares.sum(-1), "squares": (shares @ statistics**2)[..., 0]}

    def draw(self, params, design, rng):
        return (params["scale"] * rng.weibull(2, len(params["scale"])))[:, None]


@ppl_em.pymc_distribution.register
def rayleigh(family: Rayleigh, params, design):
    return pm.Weibull.dist(2, params["scale"])


def test_a_distribution_with_a_size_of_its_own_serves_any_number_of_components():
    for components in 3, 2, 4:
        model = specify(WAITS, components, family=Rayleigh())
        params = {"weights": np.full(components, 1 / components), "scale": WAITS[:components]}
        density = Density(model)
        chances = stats.weibull_min.pdf(WAITS[:, None], 2, scale=params["scale"]).mean(axis=1)
        value, _ = density.function(jacobian=False)(density.to_points(params))

        assert value == pytest.approx(np.log(chances).sum() + model.mixture.log_prior(params))


def test_a_second_shape_gets_its_own_posterior_and_survives_saving(tmp_path):
    ppl_em.sample(WAITS, 1, family=Erlang(1))
    ppl_em.compare(WAITS, 1, family=Erlang(5), bootstrap=0).save(tmp_path, report=False)
    loaded = ppl_em.load(tmp_path)
    rate = loaded.summary().loc["rate[1]"]

    assert rate["map"] == pytest.approx(1_000 / (WAITS.sum() + 0.1))
    assert rate["mean"] == pytest.approx(1_001 / (WAITS.sum() + 0.1), abs=4 * rate["mcse"])
    assert loaded.mixture.family.k == 5 and loaded.mixture.family.stages.shape == (5_000,)


def test_an_attribute_that_cannot_be_saved_is_refused(tmp_path):
    family = Erlang(5)
    family.function = np.log
    with pytest.raises(ppl_em.InputError, match="type ufunc"):
        ppl_em.assess(WAITS, 1, family=family).save(tmp_path / "waits", report=False)


def test_a_shape_that_changes_in_any_way_is_compiled_anew(monkeypatch):
    family = Erlang(5)
    assert_is_erlang(family, 5)
    family.stages[2_500] = 1  # in the part of an array that its repr leaves out
    assert_is_erlang(family, 6)
    monkeypatch.setattr(Erlang, "more", -1)
    assert_is_erlang(family, 5)
    monkeypatch.setitem(SETTINGS, "extra", -4)
    assert_is_erlang(family, 1)


def test_a_wrong_pymc_distribution_is_refused_even_after_the_right_one():
    assert_is_erlang(Erlang(5), 5)
    ppl_em.pymc_distribution.register(Erlang, lambda _, p, __: pm.Gamma.dist(5, 1 / p["rate"]))
    try:
        for run in (ppl_em.compare, ppl_em.sample):
            with pytest.raises(ppl_em.InputError, match="describe different models"):
                run(WAITS, 1, family=Erlang(5))
    finally:
        ppl_em.pymc_distribution.register(erlang)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (coins([0, 0, 10, 10], 10), {}),
        (coins([0, 0, 0], 10), {"components": 3, "prior": "p=Beta(0.01,0.01)"}),
        (coins([0, 1], 1, counts=[4e11, 6e11]), {}),
        (coins([0, 3, 10**9], 10**9), {}),
        (coins([1, 9], 10), {"prior": ["p=Beta(1e9,1e9)", "weights=Dirichlet(0.01)"]}),
        ([0, 0, 0, 10**9, 10**9 + 5], {"family": "poisson", "prior": "rate=Gamma(0.01,1e-9)"}),
        (1.7e12 + WAITS, {"family": "normal"}),
        (1e-12 * WAITS, {"family": "normal"}),
    ],
)
def test_rounding_is_not_taken_for_a_different_model(data, options):
    model = specify(data, **options)
    fit = ppl_em.fit_em(data, options.get("components"), family=options.get("family"))

    for density in (Density(model), Density(model, fit.params)):
        assert np.isfinite(density.function()(density.to_points(fit.params))[0])
