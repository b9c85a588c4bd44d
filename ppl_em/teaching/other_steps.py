"""One step of hard EM or of variational Bayes: the fields of a worked step in which they differ."""

from typing import Any

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.em.variational import Variational, divergence, variational_e_step, vb_step
from ppl_em.errors import InputError
from ppl_em.intervals.mean_field import moments
from ppl_em.methods import Methods, as_methods
from ppl_em.methods.hard_em import Classification, c_step
from ppl_em.model.parameters import Params
from ppl_em.model.priors import Prior
from ppl_em.model.specify import Model


def one_method(methods: Methods, model: Model) -> str:
    """The name of the method whose step is to be worked."""
    if not model.mixture.has_worked_step:
        raise InputError(
            "a step is worked for an M-step by formula, without covariates, groups or blanks"
        )
    method, *others = as_methods(methods)
    if others or method.name not in ("mle", "map", *STEPS):
        raise InputError("a step is worked for one method: mle, map, hard-em or vb")
    if method.name in STEPS and (reason := method.obstacle(model)):
        raise InputError(f"no step of {method.label}: {reason}")
    return method.name


def hard_em_step(model: Model, start: Params, number: int, lines: Indices) -> dict[str, Any]:
    mixture, cells = model.mixture, model.cells
    problem, packing = Classification(mixture, cells), mixture.packing
    point, taken = packing.pack(start)[None], 1
    while taken < number and not np.array_equal(following := problem.step(point)[0], point):
        if not np.isfinite(problem.step(following)[1][0]):
            break  # a spike, from which there is no further step
        point, taken = following, taken + 1
    before, after = packing.unpack(point[0]), packing.unpack(problem.step(point)[0][0])
    labels, objective = c_step(model.mixture, cells, before)
    joint = model.mixture.log_joint(cells.subset(lines), before) + cells.log_constant[lines]
    return _shared(model, lines, joint, labels) | {
        "number": taken,
        "before": before,
        "after": after,
        "objectives": np.array([objective, np.nan, c_step(model.mixture, cells, after)[1]]),
    }


def variational_step(model: Model, start: Params, number: int, lines: Indices) -> dict[str, Any]:
    """The first q is the one that follows an ordinary E-step at the start."""
    mixture, cells = model.mixture, model.cells
    problem = Variational(mixture, cells)
    point, taken = problem.start_from(start)[None], 1
    while taken < number and not np.allclose(following := problem.step(point)[0], point, 1e-12, 0):
        point, taken = following, taken + 1
    before = problem.to_q(point[0])
    after, elbo = vb_step(mixture, cells, before)
    responsibilities, log_marginal = variational_e_step(mixture, cells, before)
    joint = np.log(responsibilities[:, lines]) + log_marginal[lines]
    return _shared(model, lines, joint, responsibilities) | {
        "number": taken,
        "before": moments(mixture, before)[0],
        "after": moments(mixture, after)[0],
        "factors": (before, after),
        "objectives": np.array([elbo, np.nan, vb_step(mixture, cells, after)[1]]),
        "log_priors": -np.array([divergence(mixture, each) for each in (before, after)]),
    }


def _shared(model: Model, lines: Indices, joint: Array, responsibilities: Array) -> dict[str, Any]:
    cells = model.cells
    shares = responsibilities * cells.counts
    return {
        "log_joint": joint.T,
        "shares": responsibilities[:, lines].T,
        "sizes": shares.sum(axis=-1),
        "totals": model.mixture.family.totals(cells.statistics, shares),
    }


def by_row(model: Model, before: Params, factors: tuple[Prior, ...]) -> Array:
    """The responsibilities (row, K): VB's under the first of its `factors`, or else hard EM's."""
    mixture, cells = model.mixture, model.mixture.cells(model.data, keep_empty=True)
    if factors:
        return variational_e_step(mixture, cells, factors[0])[0].T[model.data.row_cells]
    return c_step(mixture, cells, before)[0].T[model.data.row_cells]


STEPS = {"hard_em": hard_em_step, "vb": variational_step}
