"""The model that `compare` samples: `pymc_model`'s density, written for speed.

Each distinct observation enters once, times its count. That is right for the density alone, and
not for predictions or for leaving one out, so users never get this model.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from ppl_em.bayes.constrained import constants
from ppl_em.bayes.distributions import Tensors, pymc_distribution, pymc_prior
from ppl_em.bayes.likelihood import Likelihood
from ppl_em.model.cells import Cells
from ppl_em.model.families import (
    Binomial,
    LatentClass,
    MultivariateNormal,
    Normal,
    Poisson,
    Polytomous,
)
from ppl_em.model.family import Family
from ppl_em.model.held import left_over
from ppl_em.model.mixture import Mixture
from ppl_em.model.specify import Model

Numbers = dict[str, tuple[NDArray, tuple[str, ...]]]  # each with its dimensions


def model_data(mixture: Mixture, cells: Cells) -> Numbers:
    """Every number that the model takes in."""
    data: Numbers = {"counts": (cells.counts, ("cell",)), **outcome_data(mixture, cells)}
    left_out = cells.counts @ cells.log_constant if leaves_out_constant(mixture.family) else 0.0
    data["constant"] = np.array(left_out), ()
    if cells.labelled:
        data["allowed"] = cells.allowed(mixture.components).astype(float), ("component", "cell")
    data |= prior_data(mixture)
    return {name: (np.array(value, order="C"), dims) for name, (value, dims) in data.items()}


def outcome_data(mixture: Mixture, cells: Cells) -> Numbers:
    family, kind = mixture.family, np.int64 if mixture.family.discrete else float
    data: Numbers = {}
    outcomes = cells.values[:, family.outcome_columns]
    if type(family) in NATURAL:
        return {"statistics": (cells.statistics.T, ("statistic", "cell"))}
    if type(family) in WHITENED:
        return {"observed": (outcomes, ("cell", "outcome"))}
    if outcomes.shape[1] > 1 or "item" in mixture.packing.coords:
        data["observed"] = np.nan_to_num(outcomes).astype(kind), ("cell", "item")
        data["answered"] = (~np.isnan(outcomes)).astype(float), ("cell", "item")
    else:
        data["observed"] = outcomes[:, 0].astype(kind), ("cell",)
    for place, name in enumerate(mixture.columns):
        if name not in mixture.columns[family.outcome_columns]:
            data[name] = cells.values[:, place], ("cell",)
    return data


def leaves_out_constant(family: Family) -> bool:
    """Whether `log_densities` does. PyMC's own would work it out again for every gradient."""
    return type(family) in (*NATURAL, *WHITENED)


def prior_data(mixture: Mixture, without: Collection[str] = ()) -> Numbers:
    """The priors' arguments and the fixed values, but for the parameters named."""
    data: Numbers = {}
    free_priors = {over[0].name: part for over, part in mixture.free_priors}
    for (first, *_), part in mixture.factors(mixture.prior):
        if first.name in without:
            continue
        for name, value in part.arguments.items():
            axes = part.as_parameter(name, first).axes
            shape = [len(mixture.packing.coords[dim]) for dim in axes]
            data[f"{first.name}_{name}"] = np.broadcast_to(value, shape), axes
        own = constants(free_priors.get(first.name, part))
        data |= {f"{first.name}_{name}": (x, ()) for name, x in own.items()}
    for each in mixture.packing.parameters:
        if each.name in mixture.fixed and each.name not in without:
            # In place of a free entry stands the factor by which its variable is multiplied.
            held = mixture.fixed[each.name]
            filled = np.where(np.isnan(held), left_over(each, mixture.packing, held), held)
            data[each.name] = filled, ("component", *each.dims)
    for each in mixture.partly_held:
        data[f"{each.name}_places"] = np.flatnonzero(mixture.is_free[each.name]), ()
    return data


def build(model: Model) -> tuple[pm.Model, Likelihood]:
    """The model, and the parts of its variable "likelihood"."""
    mixture, numbers = model.mixture, model_data(model.mixture, model.cells)
    with pm.Model(coords=coordinates(mixture, len(model.cells), numbers)) as built:
        data = as_tensors(numbers)
        params = priors(mixture, data)
        joint = with_weights(log_densities(mixture.family, params, data), params, data)
        return built, observe(joint, data)


def coordinates(mixture: Mixture, cells: int, numbers: Numbers) -> dict[str, Any]:
    items = (
        {"item": mixture.columns[mixture.family.outcome_columns]} if "answered" in numbers else {}
    )
    return {**mixture.packing.coords, "cell": range(cells), **items}


def as_tensors(numbers: Numbers) -> Tensors:
    """All numbers enter as Data, so that one compiled density serves every data set and prior."""
    return {name: pm.Data(name, x, dims=dims or None) for name, (x, dims) in numbers.items()}


def priors(mixture: Mixture, data: Tensors, without: Collection[str] = ()) -> Tensors:
    """Add the parameters to the current model, and take what they need out of `data`."""
    params = {name: data.pop(name) for name in mixture.constants if name not in without}
    partly = {
        each.name: (data.pop(each.name), data.pop(f"{each.name}_places"))
        for each in mixture.partly_held
    }
    for over, part in mixture.factors(mixture.prior):
        if over[0].name in without:
            continue
        arguments = {
            name: data.pop(f"{over[0].name}_{name}") for name in (*part.arguments, *constants(part))
        }
        if any(each.name not in params for each in over):
            params |= pymc_prior(part, over, arguments, params, partly)
    return params


def with_weights(likelihood: Likelihood, params: Tensors, data: Tensors) -> Likelihood:
    return likelihood.plus(pt.log(params["weights"])[:, None], pt.ones_like(data["counts"])[None])


def observe(joint: Likelihood, data: Tensors) -> Likelihood:
    """Add the mixture likelihood to the current model, with the hidden component summed out."""
    if "allowed" in data:
        rest = 0.0 if joint.rest is None else joint.rest
        joint = replace(joint, rest=pt.switch(data["allowed"], rest, -np.inf))
    likelihood = replace(joint, counts=data["counts"])
    pm.Potential("likelihood", likelihood.log_likelihood())
    pm.Potential("log constant", data["constant"].copy())  # PyMC 5 renames what it is given
    return likelihood


def _log(x: Any) -> Any:
    """A value may be held at 0, and 0 · log 0 has to count as 0."""
    return pt.maximum(pt.log(x), np.array(-1e250))


def _both_logs(params: Tensors) -> list[Any]:
    return [_log(params["p"]), _log(1 - params["p"])]


# These log densities are natural parameters (component, statistic) · statistics + a constant.
NATURAL: dict[type, Callable[[Tensors], Any]] = {
    Binomial: lambda params: pt.stack(_both_logs(params), axis=1),
    LatentClass: lambda params: pt.concatenate(_both_logs(params), axis=1),
    Poisson: lambda params: pt.stack([_log(params["rate"]), -params["rate"]], axis=1),
    Polytomous: lambda params: params["log_p"] if "log_p" in params else _log(params["p"]),
}

# These are −(|W (x − mu)|² + log det cov) / 2 + a constant: mu, W and log det cov.
WHITENED: dict[type, Callable[[Tensors], Any]] = {
    Normal: lambda params: (
        params["mu"][:, None],
        1 / params["sigma"][:, None, None],
        2 * pt.log(params["sigma"])[:, None],
    ),
    MultivariateNormal: lambda params: (params["mu"], params["whitening"], params["log_det"]),
}


def log_densities(family: Family, params: Tensors, data: Tensors) -> Likelihood:
    """Of each cell under each component."""
    if natural := NATURAL.get(type(family)):
        return Likelihood(natural(params), data["statistics"])
    if whitened := WHITENED.get(type(family)):
        mu, whitening, log_det = whitened(params)
        # x is measured from the middle row, which keeps its digits under a large offset.
        middle = data["observed"][data["observed"].shape[0] // 2]
        x, ones = (data["observed"] - middle).T, pt.ones((1, data["observed"].shape[0]))
        offset = (whitening * (middle - mu)[:, None]).sum(axis=-1, keepdims=True)
        coef = pt.concatenate([offset, whitening * pt.ones_like(offset)], axis=-1)
        natural = -log_det / 2 * pt.ones_like(mu[:, :1])
        return Likelihood(natural, ones, coef, pt.concatenate([ones, x]), ones[0])
    # Cells come first, as in pm.Mixture: some distributions take further values only in front.
    own = {each.name: params[each.name] for each in family.parameters}
    columns = {name: x[:, None] for name, x in data.items() if x.ndim}
    each = pm.logp(pymc_distribution(family, own, columns), columns["observed"])
    each = pt.switch(columns["answered"], each, 0).sum(axis=-1) if each.ndim == 3 else each
    return Likelihood(rest=each.T * pt.ones_like(params["weights"])[:, None], by_distribution=True)
