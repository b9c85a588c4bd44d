"""The script, `pymc_model` and the sampled density are one model, whatever the options."""

import runpy

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pymc.initial_point import make_initial_point_fn
from pytensor.compile.mode import Mode

import ppl_em
from ppl_em import Parameter, Support
from ppl_em.bayes.calls import Calls
from ppl_em.bayes.density import Density
from ppl_em.em.step import e_step
from ppl_em.evaluator.tape import Program
from ppl_em.methods.job import Job
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import select, stack
from ppl_em.model.specify import specify
from tests.table_family import Table

UNCOMPILED = Mode(linker="py", optimizer="None")


class Waits(ppl_em.Family):
    """Five members, a setting, and a parameter whose name Python has taken."""

    parameters = (Parameter("lambda", Support.POSITIVE, "rate", r"\lambda"),)

    def __init__(self, stages):
        self.stages = stages

    def log_kernel(self, params, statistics):
        rate = params["lambda"][..., None]
        return self.stages * np.log(rate) - rate * statistics.mT

    def maximise(self, totals, prior, held):
        return {"lambda": self.stages * totals["size"] / totals["sums"][..., 0]}

    def draw(self, params, design, rng):
        return rng.gamma(self.stages, 1 / params["lambda"])[:, None]


@ppl_em.pymc_distribution.register
def waits(family: Waits, params, design):
    return pm.Gamma.dist(family.stages, params["lambda"])


class Parallel(ppl_em.Family):
    """Lines with one slope and unit noise."""

    layout = ("y", "x value")
    parameters = (
        Parameter("slope", Support.REAL, "slope", "b", shared=True),
        Parameter("intercept", Support.REAL, "intercept", "a"),
    )

    def statistics(self, values):
        y, x = values[..., 0], values[..., 1]
        return np.stack([y, x, x * y, x * x], axis=-1)

    def log_kernel(self, params, statistics):
        y, x = statistics[..., None, :, 0], statistics[..., None, :, 1]
        return -0.5 * (y - params["intercept"][..., None] - params["slope"][..., None] * x) ** 2

    def maximise(self, totals, prior, held):
        size = totals["size"]
        y, x, xy, xx = np.moveaxis(totals["sums"], -1, 0) / size
        slope = np.vecdot(size, xy - x * y) / np.vecdot(size, xx - x * x)
        return {"slope": slope[..., None] + 0 * y, "intercept": y - slope[..., None] * x}

    def draw(self, params, design, rng):
        x = design[:, 1]
        return np.column_stack([rng.normal(params["intercept"] + params["slope"] * x), x])

    def mean(self, params):
        return params["intercept"]


@ppl_em.pymc_distribution.register
def parallel(family: Parallel, params, design):
    return pm.Normal.dist(params["intercept"] + params["slope"] * design["x value"])


class Pair(ppl_em.Family):
    """Two measurements with unit noise, whose PyMC distribution is multivariate."""

    layout, outcome_columns = ("u", "v"), slice(None)
    parameters = (Parameter("centre", Support.REAL, "centre", "m", dims=("axis",)),)

    def log_kernel(self, params, statistics):
        return -0.5 * ((statistics[..., None, :, :] - params["centre"][..., None, :]) ** 2).sum(-1)

    def maximise(self, totals, prior, held):
        return {"centre": totals["sums"] / totals["size"][..., None]}

    def draw(self, params, design, rng):
        return rng.normal(params["centre"])


@ppl_em.pymc_distribution.register
def pair(family: Pair, params, design):
    return pm.MvNormal.dist(params["centre"], np.eye(2))


rng = np.random.default_rng(0)
COINS = ppl_em.coins([9, 1, 2, 17, 4], flips=[10, 10, 12, 20, 5], counts=[2, 3, 1, 2, 0])
LABELLED = ppl_em.coins([9, 1, 2, 8, 5], flips=10, labels=["b", None, None, "b", None])
EVENTS = {"value": [7, 0, 30, 2, 25], "exposure": [2.5, 1, 3, 4, 2]}
VALUES = [0.2, 5.1, -0.4, 0.9, 6.3, 4.4, 0.1, 5.5]
NESTED = np.append(rng.normal(0, 0.2, 40), rng.normal(0, 5, 40))
ANSWERS = {"a": [1, 0, 1, 0, 1], "b": [1, 0, np.nan, 0, 1], "c": [np.nan, 1, 1, 0, 1]}
X = rng.uniform(size=12)
POINTS = np.random.default_rng(1).normal([[0, 50, 0], [3, 70, 0]] * 15, [1, 9, 0.1])
ROWS = {
    "x": (x := rng.normal(50, 10, 18)),
    "z": rng.normal(size=18),
    "value": x / 10 + [0, 5] * 9 + rng.normal(size=18),
    "heads": rng.integers(0, 4, 18),
    "flips": [3, 4] * 9,
    "events": rng.poisson([2, 9] * 9),
    "g": [*"ababababccdddeeeff"],
    "k": ["one", None] * 4 + [None] * 10,
}
GROUPS = {"g": [*"ababc"]}


def rows(*names):
    return {name: ROWS[name] for name in names}


LINES, NORMAL = rows("value", "x", "z"), {"family": "normal"}
CASES = {
    "lines": (LINES, NORMAL | {"varying": "x", "shared": "z"}),
    "fixed coefficients": (
        LINES,
        NORMAL | {"varying": "x + z", "fix": ["coef[1, Intercept]=0", "coef[2, z]=1"]},
    ),
    "logistic groups": (rows("heads", "flips", "x", "g"), {"shared": "x", "group": "g"}),
    "logit weights": (rows("events", "x"), {"family": "poisson", "weights_by": "x"}),
    "one line": (LINES, NORMAL | {"components": 1, "varying": "x", "weights_by": "z"}),
    "fixed log odds": (
        rows("events", "x"),
        {"family": "poisson", "components": 3, "weights_by": "x", "fix": "weight_coef[2, x]=0"},
    ),
    "labelled groups": (
        rows("events", "g") | {"component": ROWS["k"], "u": [*map(ord, ROWS["g"])]},
        {"family": "poisson", "group": "g", "weights_by": "u"},
    ),
    "grouped classes": (ANSWERS | GROUPS, {"family": "latent-class", "group": "g"}),
    "grouped columns": (rows("x", "z", "g"), NORMAL | {"covariance": "full", "group": "g"}),
    "own regression": (
        {"value": np.exp(ROWS["z"])} | rows("x", "g"),
        {"family": Waits(2), "varying": "x", "group": "g"},
    ),
    "fixed answer": (
        {"a": [1, 2, 3, 1, 2], "b": [1, 0, np.nan, 0, 1], "c": [4, 3, 2, 1, 2]},
        {"family": "latent-class", "fix": "p[1, a=2]=0"},
    ),
    "counts": (COINS, {}),
    "one component": (COINS, {"components": 1}),
    "priors": (COINS, {"prior": ["p=Beta(100,90)", "p[2]=Beta(8,2.5)", "weights=Dirichlet(2,3)"]}),
    "no mode": (COINS, {"prior": "p=Beta(0.5,0.5)"}),
    "fixed weights": (COINS, {"start": "0.5,0.7,0.2", "fix": "weights"}),
    "fixed p": (COINS, {"start": "0.3,0,0.7", "fix": "p"}),
    "held entries": (COINS, {"components": 4, "fix": ["weights[1]=0.3", "p[2]=0"]}),
    "zero inflation": (EVENTS, {"family": "poisson", "fix": "rate[1]=0"}),
    "negative binomial": (EVENTS, {"family": "negative-binomial"}),
    "extra zeros": (COINS, {"zero_inflated": True, "components": 2}),
    "extra zeros with covariates": (
        {"value": ROWS["events"] * (ROWS["z"] > -0.5)} | rows("x", "g"),
        {"family": "negative-binomial", "zero_inflated": True, "varying": "x"},
    ),
    "groups of zeros": (
        {"value": ROWS["events"] * (np.arange(18) < 15)} | rows("x", "g"),
        {"family": "poisson", "zero_inflated": True, "shared": "x", "group": "g"},
    ),
    "blanks": (np.where(np.arange(90).reshape(30, 3) % 7 == 0, np.nan, POINTS), NORMAL),
    "held null": (VALUES, {"family": "normal", "components": 3, "fix": ["mu[1]=0", "sigma[2]=1"]}),
    "held item": (ANSWERS, {"family": "latent-class", "fix": "p[1, b]=1"}),
    "edges": (ppl_em.coins([0, 0, 0, 5, 5], 5), {}),
    "labels": (LABELLED, {"components": 3}),
    "poisson": (EVENTS, {"family": "poisson", "prior": "rate[1]=Gamma(2,3)"}),
    "zero rate": ([0, 0, 0, 0, 9, 12], {"family": "poisson"}),
    "normal": (VALUES, {"family": "normal"}),
    "offset": (1.7e9 + np.array(VALUES), {"family": "normal"}),
    "nested": (NESTED, {"family": "normal"}),
    "shared sigma": (VALUES, {"family": ppl_em.Normal(shared_variance=True)}),
    "fixed sigma": (VALUES, {"family": "normal", "start": "0.5,0,5,1,2", "fix": "sigma"}),
    "missing answers": (ANSWERS, {"family": "latent-class", "prior": "p[1]=Beta(2,3)"}),
    "labelled classes": (
        ANSWERS | {"component": list("xyx") + [None] * 2},
        {"family": "latent-class"},
    ),
    "one item": ({"a": [1, 0, 1]}, {"family": "latent-class"}),
    "one class": (ANSWERS, {"family": "latent-class", "components": 1}),
    **{
        name: (POINTS, {"family": "normal", "covariance": name})
        for name in ("full", "tied", "diag", "spherical")
    },
    "k-means": (POINTS, {"family": ppl_em.Normal(True), "covariance": "spherical"}),
    "many answers": (
        {"a": [1, 2, 3, 1, 2], "b": [1, 0, np.nan, 0, 1], "c": [4, 3, 2, 1, 2]},
        {"family": "latent-class", "prior": "p[1]=Dirichlet(2.5)"},
    ),
    "own": (np.abs(VALUES), {"family": Waits(3), "prior": "lambda=Gamma(2,1)"}),
    "matrix": (
        dict(zip("abcd", rng.poisson([2, 9] * 150).reshape(4, -1), strict=True)),
        {"family": Table()},
    ),
    "shared slope": ({"y": X + [0, 6] * 6, "x value": X}, {"family": Parallel()}),
    "multivariate": ({"u": X + [0, 6] * 6, "v": X}, {"family": Pair()}),
}


def log_density(built, mixture, params):
    """By PyMC alone."""
    values = select(Calls(mixture).free_values(stack([params])), 0)
    built = pm.model.transform.conditioning.remove_value_transforms(built)
    return built.compile_logp(mode=UNCOMPILED)(values)


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    data, options = CASES[request.param]
    ppl_em.pymc_script(data, out=(path := tmp_path_factory.mktemp("script") / "m.py"), **options)
    return specify(data, **options), ppl_em.pymc_model(data, **options), runpy.run_path(path)


def test_the_log_densities_are_equal(case):
    model, public, script = case
    mixture, cells = model.mixture, model.cells
    shares = np.random.default_rng(1).dirichlet([1] * mixture.components, len(cells)).T
    params = select(mixture.draw_given(cells, shares * cells.counts, np.random.default_rng(2)), 0)
    density = Density(model)  # which has checked itself against EM's
    point = density.to_points(params)
    sampled, _ = density.function(jacobian=False)(point)

    assert np.isfinite(sampled) and len(point) == mixture.dimension
    assert all(isinstance(each, Program) for each in density.function().parts)  # none compiled
    for name, value in density.to_params(point).items():
        assert_allclose(value, params[name], rtol=1e-7, atol=1e-10)
    for built in (public, script["model"]):
        assert log_density(built, mixture, params) == pytest.approx(sampled, rel=1e-6, abs=1e-4)
    if mixture.family.conjugate:  # the others leave out their constants
        each = e_step(mixture, cells, params).log_marginal
        assert sampled == pytest.approx(cells.counts @ each + mixture.log_prior(params), rel=1e-6)


@pytest.mark.parametrize("name", ["counts", "full", "diag", "spherical", "many answers"])
def test_the_jacobians_of_our_own_coordinates_are_the_numerical_ones(name):
    data, options = CASES[name]
    model = specify(data, **options)
    density, packing = Density(model), model.mixture.packing
    point = np.random.default_rng(4).normal(size=density.size)

    def free_entries(points):
        params = density.to_params(points)
        own = [
            params[x.name].reshape(len(points), 2, -1)[..., x.free_entries(shape[1:])]
            for x, shape in zip(packing.parameters[1:], [*packing.shapes.values()][1:], strict=True)
        ]
        return np.hstack([params["weights"][:, 1:], *(x.reshape(len(x), -1) for x in own)])

    steps = 1e-5 * np.eye(density.size)
    numerical = np.linalg.slogdet(
        (free_entries(point + steps) - free_entries(point - steps)) / 2e-5
    )
    added = density.function()(point)[0] - density.function(jacobian=False)(point)[0]
    assert added == pytest.approx(numerical[1], abs=1e-5)


def test_predictions_have_the_shape_of_the_data(case):
    _, public, _ = case
    if "log_odds_free" in public:
        pytest.skip("a prior that is given by its density alone cannot be drawn from")
    outcome = public.observed_RVs[-1]

    assert pm.draw(outcome, random_seed=1, mode=UNCOMPILED).shape == (
        public.rvs_to_values[outcome].data.shape
    )
    assert f"{outcome.name} ~ Mixture(" in public.str_repr()


def test_the_script_starts_inside_the_edges_and_sorts_as_compare_does(case):
    model, _, script = case
    mixture, built = model.mixture, script["model"]
    start = make_initial_point_fn(model=built, overrides=script["start"])(0)
    assert start.keys() == {each.name for each in built.value_vars}
    assert all(np.isfinite(each).all() for each in start.values())

    job = Job(model)
    like = relabel(mixture, job.modes.params, job.mle.params)
    draws = select(mixture.draw_prior(model.cells, 30, np.random.default_rng(3)), None)
    own = [x for x in mixture.packing.parameters if x.per_component and not x.shared]
    variables = {x.name: (("chain", "draw", *x.axes), draws[x.name]) for x in own}
    if "coef" in draws:
        variables["centred_coef"] = variables["coef"][0], mixture.centred(draws)["coef"]
    theirs = script["sort_labels"](xr.Dataset(variables, {"component": list(mixture.names)}))
    ours = relabel(mixture, draws, like)
    for each in own:
        assert_allclose(theirs[each.name], ours[each.name])
