"""A built-in mixture as format 2 describes it, which follows no class's fields.

With covariates or groups, the family is wrapped in a "regression" that also holds the weights'
terms; and with covariates of the components, once more in a "glm".
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ppl_em.data.formulas import RegressionFormulas
from ppl_em.model.built_in import BuiltInMixture
from ppl_em.model.priors import Dirichlet, Prior
from ppl_em.model.regression.family import Regression
from ppl_em.model.weights import LogitWeights, ZeroSumNormal

Plain = dict[str, Any]

KEPT = ("names", "columns", "fixed", "labelled", "definitions", "symbols", "zero_inflated")
GLMS = {"logit": "logisticregression", "log": "poissonregression", "identity": "linearregression"}


def describe_mixture(mixture: BuiltInMixture, describe: Callable[[Any], Any]) -> Plain:
    family, prior, linear = mixture.family, mixture.prior, mixture.weighting.predictor
    plain = {name: describe(getattr(mixture, name)) for name in KEPT}
    if not mixture.formulas:
        return {"family": describe(family), "prior": describe(prior)} | plain
    component = describe(family.plain_family)
    if own := family.linear_predictor:
        terms = {"varying": own.varying, "shared": own.shared, "scaling": own.scaling}
        attributes = {"plain": component, **describe(terms), "unit": own.unit}
        component = _family("glm", GLMS[family.link_function.name], attributes)
    wrapper = {
        "weights_by": linear.varying if linear else (),
        "scaling": linear.scaling if linear else np.eye(1),
        "words": family.words,
        "name": family.name,
    }
    priors = {
        "weights": Dirichlet(np.ones(mixture.components)) if linear else prior.weights,
        "components": prior.components,
        "weight_coef": ZeroSumNormal(prior.weights.sd[0]) if linear else None,
    }
    return plain | {
        "@kind": "regression",
        "family": _family("regression", "", {"component": component, **describe(wrapper)}),
        "prior": describe(priors),
        "formulas": describe(mixture.formulas),
    }


def _family(name: str, variant: str, attributes: Plain) -> Plain:
    identity = {"name": name, "built_in": True, "variant": variant}
    return {"@kind": "family", **identity, "attributes": attributes}


def restore_mixture(plain: Plain, restore: Callable[..., Any]) -> BuiltInMixture:
    kept = {name: restore(plain[name]) for name in KEPT if name in plain}
    priors = restore(plain["prior"])
    prior = Prior(priors["weights"], priors["components"])
    if "formulas" not in plain:
        return BuiltInMixture(restore(plain["family"]), prior=prior, **kept)

    wrapper = plain["family"]["attributes"]
    component, words = wrapper["component"], restore(wrapper["words"])
    if (component["name"], component["built_in"]) == ("glm", True):
        own = restore(component["attributes"])
        family = Regression(words=words, **own)
    else:
        family = restore(component).in_words(words)
    formulas = restore(plain["formulas"], RegressionFormulas)
    mixture = BuiltInMixture(family, prior=prior, formulas=formulas, **kept)
    if not (terms := tuple(wrapper["weights_by"])):
        return mixture
    of_weights = ZeroSumNormal(np.tile(priors["weight_coef"].sd, (mixture.components, 1)))
    prior = replace(prior, weights=of_weights)
    return replace(mixture, prior=prior, weighting=LogitWeights(terms, wrapper["scaling"]))
