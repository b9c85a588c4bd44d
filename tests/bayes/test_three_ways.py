"""The script, `pymc_model` and the density by cells are one model, whatever the options."""

import runpy

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode

import ppl_em
from ppl_em import Parameter, Support
from ppl_em.bayes import by_cells, constrained
from ppl_em.em.step import e_step
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import select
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
CASES = {
    "counts": (COINS, {}),
    "one component": (COINS, {"components": 1}),
    "priors": (COINS, {"prior": ["p=Beta(100,90)", "p[2]=Beta(8,2.5)", "weights=Dirichlet(2,3)"]}),
    "no mode": (COINS, {"prior": "p=Beta(0.5,0.5)"}),
    "fixed weights": (COINS, {"start": "0.5,0.7,0.2", "fix": "weights"}),
    "fixed p": (COINS, {"start": "0.3,0,0.7", "fix": "p"}),
    "held entries": (COINS, {"components": 4, "fix": ["weights[1]=0.3", "p[2]=0"]}),
    "zero inflation": (EVENTS, {"family": "poisson", "fix": "rate[1]=0"}),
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


def log_density(built, mixture, params, fast=False):
    free = {
        x.name: params[x.name][0] if x.shared else params[x.name]
        for x in mixture.packing.parameters
    }
    for x in mixture.packing.parameters if fast else ():
        if pair := constrained.transforms(x, params[x.name].shape[-1]):
            coordinates = pair[0](free[x.name].reshape(1, -1))
            free[x.name] = coordinates.reshape(-1 if x.shared else (mixture.components, -1))
    for x in mixture.partly_held:  # the free weights are sampled as shares of what is left
        own = params[x.name][mixture.is_free[x.name]]
        free[f"{x.name}_free"] = own / own.sum() if x.name == "weights" else own
    built = pm.model.transform.conditioning.remove_value_transforms(built)
    return built.compile_logp(mode=UNCOMPILED)({x.name: free[x.name] for x in built.free_RVs})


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
    fast = log_density(by_cells.build(model)[0], mixture, params, fast=True)

    assert np.isfinite(fast)
    for built in (public, script["model"]):
        assert log_density(built, mixture, params) == pytest.approx(fast, rel=1e-6, abs=1e-4)
        assert len(built.coords["row"]) == model.data.observations
    if mixture.family.conjugate:  # the others leave out their constants
        rows = e_step(mixture, cells, params).log_marginal
        assert fast == pytest.approx(cells.counts @ rows + mixture.log_prior(params), rel=1e-6)


@pytest.mark.parametrize("name", ["full", "diag", "spherical", "many answers"])
def test_the_jacobians_of_constrained_parameters_are_the_numerical_ones(name):
    data, options = CASES[name]
    model, public = (
        specify(data, 1, **options | {"prior": None}),
        ppl_em.pymc_model(data, **options),
    )
    each = model.mixture.family.parameters[-1]
    shape, fast = model.mixture.packing.shapes[each.name][1:], by_cells.build(model)[0]
    free, theirs = each.free_entries(shape), public.rvs_to_transforms[public[each.name]]
    point, steps = np.random.default_rng(4).normal(size=len(free)), 1e-6 * np.eye(len(free))

    def numerical(backward):
        up, down = (backward(point + x).reshape(len(free), -1)[:, free] for x in (steps, -steps))
        return np.linalg.slogdet((up - down) / 2e-6)[1]

    ours = fast[constrained.JACOBIAN].eval({fast[each.name]: point[None]}, mode=UNCOMPILED)
    assert ours == pytest.approx(numerical(constrained.transforms(each, shape[-1])[1]))
    assert theirs.log_jac_det(pt.as_tensor(point)).eval(mode=UNCOMPILED) == pytest.approx(
        numerical(lambda x: theirs.backward(pt.as_tensor(x)).eval(mode=UNCOMPILED))
    )


def test_predictions_have_the_shape_of_the_data(case):
    _, public, _ = case
    outcome = public.observed_RVs[0]

    assert pm.draw(outcome, random_seed=1, mode=UNCOMPILED).shape == (
        public.rvs_to_values[outcome].data.shape
    )
    assert f"{outcome.name} ~ Mixture(" in public.str_repr()


def test_the_script_starts_inside_the_edges_and_sorts_as_compare_does(case):
    model, _, script = case
    mixture, start = model.mixture, script["start"]
    for each in mixture.packing.parameters:
        values = script.get("initvals", start)
        value = np.array(values.get(each.name, values.get(f"{each.name}_free", [])))
        low, high = each.bounds(value.shape)
        assert (low < value).all() and (value < high).all()

    like = {
        name: np.broadcast_to(start.get(name, mixture.fixed.get(name, 1.0)), shape)
        for name, shape in mixture.packing.shapes.items()
    }
    draws = select(mixture.draw_prior(model.cells, 30, np.random.default_rng(3)), None)
    free = [x for x in mixture.packing.parameters if x.name in start and not x.shared]
    dataset = xr.Dataset(
        {x.name: (("chain", "draw", "component", *x.dims), draws[x.name]) for x in free},
        {"component": list(mixture.names)},
    )
    theirs, ours = script["sort_labels"](dataset), relabel(mixture, draws, like)
    for each in free:
        assert_allclose(theirs[each.name], ours[each.name])
