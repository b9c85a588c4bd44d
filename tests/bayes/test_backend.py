"""With the evaluator switched off, ppl-em is slower and otherwise the same."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy import stats

import ppl_em
from ppl_em.bayes import backend, target
from ppl_em.bayes.density import Density
from ppl_em.evaluator.tape import Program
from ppl_em.model.families import Poisson
from ppl_em.model.specify import specify

rng = np.random.default_rng(0)
APART = rng.normal([[0, 0], [6, 4]] * 6)
FAMILIES = {
    "binomial": (ppl_em.coins([1, 2, 2, 3, 8, 9, 9, 8], flips=10), {}),
    "poisson": ([0, 1, 2, 2, 14, 17, 20], {"family": "poisson"}),
    "normal": (APART[:, 0], {"family": "normal"}),
    "columns": (APART, {"family": "normal", "covariance": "full"}),
    "items": ((APART[:, [0, 1, 0]] > [2, 2, 1]) * 1, {"family": "latent-class"}),
    "answers": (np.digitize(APART[:, [0, 1, 0]], [0, 3]), {"family": "latent-class"}),
}


def is_taped(density):
    return isinstance(density.function().parts[0], Program)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_has_the_same_map_and_gradient_without_it(name, monkeypatch):
    """PyTensor runs these in Python, to save time. The next two tests compile."""
    data, options = FAMILIES[name]
    options |= {"methods": "map", "bootstrap": 0}
    taped = ppl_em.compare(data, **options)
    with_tape = Density(taped.model)
    monkeypatch.setattr(backend, "USE_EVALUATOR", False)
    monkeypatch.setattr(backend, "MODE", Mode(linker="py", optimizer="fast_compile"))
    plain = ppl_em.compare(data, **options)
    without, point = Density(plain.model), rng.normal(size=with_tape.size)

    assert is_taped(with_tape) and not is_taped(without)
    assert_allclose(plain.summary()["map"], taped.summary()["map"], atol=1e-5)
    for ours, theirs in zip(with_tape.function()(point), without.function()(point), strict=True):
        assert_allclose(ours, theirs, rtol=1e-7)


class Roundabout(Poisson):
    """Its PyMC distribution takes a detour through an operation that no tape has."""


@ppl_em.pymc_distribution.register
def _(family: Roundabout, params, design):
    return pm.Poisson.dist(pt.sort(params["rate"]))


def test_a_family_that_no_tape_can_serve_is_compiled():
    draws = ppl_em.sample([3, 5, 4, 9], 1, family=Roundabout(), prior="rate=Gamma(2,1)")
    assert draws.params["rate"].mean() == pytest.approx(23 / 5, abs=4 * draws.columns["mcse"][1])


def test_a_users_model_gives_the_same_compiled_as_from_a_tape(monkeypatch):
    counts = np.array([0, 0, 0, 1, 2, 2, 3, 5])
    with pm.Model() as model:
        pm.ZeroInflatedPoisson("y", pm.Beta("psi", 1, 1), pm.Gamma("mu", 2, 1), observed=counts)
    taped = ppl_em.compare(model, bootstrap=0)
    monkeypatch.setattr(backend, "USE_EVALUATOR", False)
    compiled = ppl_em.compare(model, bootstrap=0)

    assert [is_taped(Density(each.model)) for each in (taped, compiled)] == [True, False]
    for result in taped, compiled:
        psi, mu = result.summary().loc[["psi", "mu"], "mle"]
        chances = psi * stats.poisson.pmf(counts, mu) + (1 - psi) * (counts == 0)
        assert result.mle.log_likelihood == pytest.approx(np.log(chances).sum())
        assert (psi * mu, psi * -np.expm1(-mu)) == pytest.approx((13 / 8, 5 / 8), abs=1e-5)
    one, other = taped.summary(), compiled.summary()
    assert (abs(one["mean"] - other["mean"]) <= 6 * one["mcse"]).all()


@pytest.mark.parametrize("output", [0, 1])
def test_a_tape_with_a_wrong_value_or_gradient_is_not_used(monkeypatch, output):
    right = Program.__call__

    def wrong(self, *inputs):
        outputs = right(self, *inputs)
        outputs[output] *= 1.0001
        return outputs

    monkeypatch.setattr(Program, "__call__", wrong)
    monkeypatch.setattr(backend, "MODE", Mode(linker="py", optimizer=None))
    assert not is_taped(Density(specify(FAMILIES["binomial"][0])))


def test_a_parameter_out_of_range_has_no_density():
    rate = pt.tensor(shape=(2,))
    with backend.building():
        logs = backend.stabilised([pm.logp(pm.Poisson.dist(rate), 0).sum()], check_parameters=True)
    density = backend.Backend([rate], logs).function()

    assert density(np.ones(2)) == [-2] and density(np.array([1.0, -1])) == [-np.inf]


def test_the_parts_of_many_unequal_groups_add_up_to_the_whole(monkeypatch):
    groups = np.arange(12).repeat([1, 9, 2, 1, 30, 1, 3, 1, 1, 2, 5, 1])
    table = {"value": rng.normal(groups % 2 * 4), "g": groups}
    model = specify(table, family="normal", group="g")
    whole, point = Density(model), rng.normal(size=5)
    monkeypatch.setattr(target, "PART", 60)
    parted = Density(model)

    assert len(whole.function().parts) == 1 and len(parted.function().parts) > 3
    for ours, theirs in zip(parted.function()(point), whole.function()(point), strict=True):
        assert_allclose(ours, theirs, rtol=1e-12)
