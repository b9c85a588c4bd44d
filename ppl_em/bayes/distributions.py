"""The PyMC distribution behind each family and each prior."""

from functools import singledispatch
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from ppl_em.errors import InputError
from ppl_em.model.families import Binomial, LatentClass, Normal, Poisson
from ppl_em.model.family import Family
from ppl_em.model.priors import Beta, Distribution, Gamma, NormalInverseGamma

Tensors = dict[str, Any]


@singledispatch
def pymc_distribution(family: Family, params: Tensors, design: Tensors) -> Any:
    """One component's distribution. `design` holds the data's other columns, such as flips."""
    raise InputError(
        f"the {family.name} family has no PyMC distribution; "
        "name one with @ppl_em.pymc_distribution.register"
    )


@pymc_distribution.register
def _binomial(family: Binomial, params: Tensors, design: Tensors) -> Any:
    return pm.Binomial.dist(n=design["flips"].astype("int64"), p=params["p"])


@pymc_distribution.register
def _poisson(family: Poisson, params: Tensors, design: Tensors) -> Any:
    return pm.Poisson.dist(mu=params["rate"] * design["exposure"])


@pymc_distribution.register
def _normal(family: Normal, params: Tensors, design: Tensors) -> Any:
    return pm.Normal.dist(mu=params["mu"], sigma=params["sigma"])


@pymc_distribution.register
def _latent_class(family: LatentClass, params: Tensors, design: Tensors) -> Any:
    return pm.Bernoulli.dist(p=params["p"])


@singledispatch
def pymc_prior(prior: Distribution, family: Family, arguments: Tensors, fixed: Tensors) -> Tensors:
    """Add the family's parameters, but for the `fixed` ones, to the current model."""
    raise InputError(f"{type(prior).__name__} has no PyMC counterpart")


def dims_of(family: Family) -> tuple[str, ...]:
    return ("component", "item") if family.parameters[0].per_item else ("component",)


@pymc_prior.register
def _beta(prior: Beta, family: Family, arguments: Tensors, fixed: Tensors) -> Tensors:
    name = family.parameters[0].name
    return {name: pm.Beta(name, arguments["a"], arguments["b"], dims=dims_of(family))}


@pymc_prior.register
def _gamma(prior: Gamma, family: Family, arguments: Tensors, fixed: Tensors) -> Tensors:
    name = family.parameters[0].name
    return {name: pm.Gamma(name, arguments["shape"], arguments["rate"], dims=dims_of(family))}


@pymc_prior.register
def _normal_inverse_gamma(
    prior: NormalInverseGamma, family: Family, arguments: Tensors, fixed: Tensors
) -> Tensors:
    location, spread = family.parameters
    shape, scale = arguments["shape"], arguments["scale"]
    sigma = fixed.get(spread.name)
    if sigma is None:
        sigma = pm.CustomDist(
            spread.name,
            *((shape[0], scale[0]) if spread.shared else (shape, scale)),
            dist=lambda shape, scale, size: pt.sqrt(pm.InverseGamma.dist(shape, scale, size=size)),
            logp=lambda sigma, shape, scale: (
                pm.logp(pm.InverseGamma.dist(shape, scale), sigma**2) + pt.log(2 * sigma)
            ),
            default_transform=pm.distributions.transforms.log,
            dims=None if spread.shared else "component",
        )
    width = sigma / pt.sqrt(arguments["strength"])
    mu = pm.Normal(location.name, arguments["mean"], width, dims="component")
    return {location.name: mu, spread.name: sigma * pt.ones_like(width) if spread.shared else sigma}
