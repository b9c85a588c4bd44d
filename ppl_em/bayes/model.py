"""The mixture as an ordinary PyMC model."""

from typing import Any, Unpack

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from ppl_em.bayes.distributions import Tensors, dims_of, pymc_distribution, pymc_prior
from ppl_em.model.family import Family
from ppl_em.model.specify import Model, ModelOptions, specify


def pymc_model(
    data: Any, components: int | None = None, **options: Unpack[ModelOptions]
) -> pm.Model:
    """The model that `compare` samples, for you to sample, draw predictions from or extend.

    The observed variable has one entry for each cell, and its log density is multiplied by the
    cell's count. Components are not sorted: see `relabel`.
    """
    return build(specify(data, components, **options))


def model_data(model: Model) -> dict[str, tuple[NDArray, tuple[str, ...]]]:
    """Every number that the model takes in, with its dimensions."""
    mixture, cells, family = model.mixture, model.cells, model.mixture.family
    kind = np.int64 if family.discrete else float
    data: dict[str, tuple[NDArray, tuple[str, ...]]] = {"counts": (cells.counts, ("cell",))}
    if family.parameters[0].per_item:
        data["observed"] = np.nan_to_num(cells.values).astype(kind), ("cell", "item")
        data["answered"] = (~np.isnan(cells.values)).astype(float), ("cell", "item")
    else:
        data["observed"] = cells.values[:, 0].astype(kind), ("cell",)
        for place, name in enumerate(mixture.columns[1:], start=1):
            data[name] = cells.values[:, place], ("cell",)
    if cells.labelled:
        data["allowed"] = cells.allowed(mixture.components).astype(float), ("component", "cell")

    shape = mixture.packing.shapes[family.parameters[0].name]
    data["prior_alpha"] = mixture.prior.weights.alpha, ("component",)
    for name, value in mixture.prior.components.arguments.items():
        data[f"prior_{name}"] = np.broadcast_to(value, shape), dims_of(family)
    for name, value in mixture.fixed.items():
        data[name] = value, dims_of(family)[: value.ndim]
    return {name: (np.array(value, order="C"), dims) for name, (value, dims) in data.items()}


def build(model: Model) -> pm.Model:
    mixture, family = model.mixture, model.mixture.family
    coords: dict[str, Any] = {"component": mixture.names, "cell": range(len(model.cells))}
    if family.parameters[0].per_item:
        coords["item"] = mixture.columns

    with pm.Model(coords=coords) as built:
        # All numbers enter as Data, so that one compiled density serves every data set and prior.
        data = {
            name: pm.Data(name, value, dims=dims)
            for name, (value, dims) in model_data(model).items()
        }
        params = {name: data.pop(name) for name in mixture.fixed}
        alpha = data.pop("prior_alpha")
        arguments = {name: data.pop(f"prior_{name}") for name in mixture.prior.components.arguments}

        if "weights" not in params:
            params["weights"] = pm.Dirichlet("weights", alpha, dims="component")
        if any(each.name not in params for each in family.parameters):
            params |= pymc_prior(mixture.prior.components, family, arguments, params)
        _observe(family, params, data)
    return built


def _observe(family: Family, params: Tensors, data: Tensors) -> None:
    """Add the mixture likelihood, with the hidden component summed out."""
    observed = data.pop("observed")
    inputs = params | data
    own = [each.name for each in family.parameters]

    def log_density(value: Any, *values: Any) -> Any:
        given = dict(zip(inputs, values, strict=True))
        component = pymc_distribution(family, {name: given[name][:, None] for name in own}, given)
        each = pm.logp(component, value)  # (component, cell), or (component, cell, item)
        if "answered" in given:
            each = (each * given["answered"]).sum(axis=-1)
        joint = pt.log(given["weights"])[:, None] + each
        if "allowed" in given:
            joint = pt.switch(given["allowed"], joint, -np.inf)
        return given["counts"] * pt.logsumexp(joint, axis=0)

    def draw(*values: Any) -> Any:
        given = dict(zip(inputs, values[:-1], strict=True))  # the last value is PyMC's size
        chances = given["weights"] * pt.ones_like(given["counts"])[:, None]
        if "allowed" in given:
            chances = chances * given["allowed"].T
        hidden = pm.Categorical.dist(p=chances / chances.sum(axis=-1, keepdims=True))
        return pymc_distribution(family, {name: given[name][hidden] for name in own}, given)

    cores = [
        "(" + ",".join(f"{name}{axis}" for axis in range(x.ndim)) + ")"
        for name, x in inputs.items()
    ]
    dims = ("cell", "item")[: observed.ndim]
    pm.CustomDist(
        family.words.outcome,
        *inputs.values(),
        logp=log_density,
        dist=draw,
        signature=f"{','.join(cores)}->({','.join(dims)})",
        observed=observed,
        dims=dims,
    )
