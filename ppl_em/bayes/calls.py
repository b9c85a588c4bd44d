"""Which of the functions in `model.py` and `priors.py` make up a mixture, and with what numbers.

`build.py` makes these calls and `source.py` prints them, so what is printed is what is sampled.
Importing this does not load PyMC.
"""

from __future__ import annotations

import keyword
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model import families, priors
from ppl_em.model.families.polytomous import ItemDirichlet
from ppl_em.model.fixed import groups, left_over
from ppl_em.model.mixture import Mixture
from ppl_em.model.normal_gamma import NormalInverseGamma, SqrtInverseGamma
from ppl_em.model.parameters import WEIGHTS, Parameter, Params
from ppl_em.model.wishart import NormalInverseWishart

# Each takes the family's parameters, and then the columns that are set beforehand. Any other family
# is called through the function that it registered with `pymc_distribution`.
COMPONENTS: dict[type, str] = {
    families.Binomial: "binomial",
    families.Poisson: "poisson",
    families.NegativeBinomial: "negative_binomial",
    families.Normal: "normal",
    families.MultivariateNormal: "multivariate_normal",
    families.LatentClass: "yes_or_no",
    families.Polytomous: "categorical",
}
# Each takes the prior's arguments in their order.
PRIORS: dict[type, str] = {
    priors.Beta: "pm.Beta",
    priors.Dirichlet: "pm.Dirichlet",
    priors.Gamma: "pm.Gamma",
    priors.LogNormal: "pm.LogNormal",
    priors.Normal: "pm.Normal",
    SqrtInverseGamma: "sqrt_inverse_gamma",
}
INVERSE_LINKS = {"logit": "pm.math.invlogit", "log": "pm.math.exp"}

# The names that a script uses itself, besides those of the functions that it copies.
TAKEN = """np pm pt az pd xr Path warnings model coords distribution components label chances counts
table start label_order sort_labels free covariates weights_by group place repeats by_group blank
predictor log_odds centred_coef linear_sum_assignment len range print int max coins binomial poisson
normal categorical mode trace order name firsts reference features"""


@dataclass(frozen=True)
class Name:
    """A column of the data, or the result of an earlier call."""

    text: str


class Call:
    def __init__(self, function: str, /, *arguments: Any, **keywords: Any) -> None:
        self.function, self.arguments = function, arguments
        self.keywords = {key: value for key, value in keywords.items() if value is not None}


class Calls:
    """The body of a mixture's `with pm.Model()` block."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, self.plain = mixture, mixture.family.plain_family
        self.lines: list[tuple[str, Call]] = []  # each with the name of its result, if it has one
        # For each of PyMC's free variables, how to get its value from a batch of parameters.
        self._free: dict[str, Callable[[Params], Array]] = {}
        self._params: dict[str, Name] = {}
        self.outcome = self.variable(self.plain.words.outcome)
        self.grouped = bool(mixture.formulas and mixture.formulas.group)
        self.built_in = type(self.plain) in COMPONENTS
        outcomes = mixture.columns[mixture.family.outcome_columns]
        given = enumerate((name for name in mixture.columns if name not in outcomes), start=2)
        # The variable for each column that is set beforehand, such as the flips.
        self.design = {name: name if self.built_in else f"column_{at}" for at, name in given}

        for over, prior in mixture.factors(mixture.prior):
            self._prior(over, prior)
        weights = self._weights()
        self._mixture(weights, self._components())
        if self._is_plain_coins():
            alpha, beta = mixture.prior.weights.alpha, mixture.prior.components
            numbers = {"alpha": alpha, "a": _brief(beta.a), "b": _brief(beta.b)}
            self.lines = [("", Call("coins", Name("heads"), Name("flips"), **numbers))]

    def free_values(self, params: Params) -> Params:
        """The values of PyMC's free variables, for parameters with one leading axis."""
        centred = self.mixture.centred(params)
        for name in {"coef", "weight_coef"} & self.mixture.fixed.keys():  # these are taken at zero
            at_zero = ~self.mixture.is_free[name] | (name == "weight_coef")
            centred[name] = np.where(at_zero, params[name], centred[name])
        return {name: value_of(centred) for name, value_of in self._free.items()}

    def variable(self, name: str) -> str:
        """A family's name for something, if Python and the script leave it free."""
        if name.isascii() and name.isidentifier() and name not in (*keyword.kwlist, *TAKEN.split()):
            return name
        names = [each.name for each in self.plain.parameters]
        return f"parameter_{names.index(name) + 1}" if name in names else "observed"

    def _is_plain_coins(self) -> bool:
        mixture = self.mixture
        has_options = mixture.fixed or mixture.labelled or mixture.formulas
        return type(self.plain) is families.Binomial and mixture.components > 1 and not has_options

    def _add(self, result: str, function: str, /, *arguments: Any, **keywords: Any) -> Name:
        self.lines.append((result, Call(function, *arguments, **keywords)))
        return Name(result)

    # The priors

    def _prior(self, over: tuple[Parameter, ...], prior: Any) -> None:
        first, mixture = over[0], self.mixture
        if isinstance(prior, NormalInverseGamma):
            sigma: Any = self._parameter(over[1], "sqrt_inverse_gamma", [prior.shape, prior.scale])
            if first in mixture.partly_fixed and not over[1].shared:
                sigma = Call("pt.take", sigma, np.flatnonzero(mixture.is_free[first.name]))
            self._parameter(first, "normal_given_sigma", [prior.mean, prior.strength], sigma)
        elif isinstance(prior, NormalInverseWishart):
            cov = self._parameter(
                over[1], "inverse_wishart", [prior.shape], prior.scale[0], prior.structure
            )
            mean = prior.mean[0] if (prior.mean == prior.mean[0]).all() else prior.mean
            self._parameter(first, "normal_given_cov", [], mean, _brief(prior.strength), cov)
        elif first.name == "weight_coef":
            self._log_odds(first, prior.sd[0][:, None])
        elif isinstance(prior, ItemDirichlet):
            sizes = mixture.free_groups(first) if first.name in mixture.fixed else ()
            self._parameter(first, "item_dirichlet", [prior.alpha], list(sizes or prior.sizes))
        elif type(prior) in PRIORS:
            self._parameter(first, PRIORS[type(prior)], [*prior.arguments.values()])
        else:
            raise InputError(f"{type(prior).__name__} has no PyMC counterpart")

    def _parameter(self, each: Parameter, prior: str, by_entry: list[Array], *others: Any) -> Name:
        """Free, fixed or partly fixed. The prior's first arguments have a value for each entry."""
        mixture, own = self.mixture, 0 if each.shared else ...
        name, variable = each.name, self.variable(each.name)
        if name == "coef" and mixture.family.linear_predictor:
            name = variable = "centred_coef"
        dims, is_free = each.axes[each.shared :] or None, mixture.is_free[each.name][own]
        fixed = mixture.fixed[each.name][own] if each.name in mixture.fixed else np.ones(1)
        if not mixture.free_sizes.get(each.name):  # a lone component's weight is 1
            self._add(variable, "pm.Data", name, fixed, dims=dims)
        elif is_free.all():
            numbers = [x if each == WEIGHTS else _brief(x[own]) for x in by_entry]
            self._add(variable, prior, name, *numbers, *others, dims=dims)
            self._free[name] = lambda params: params[each.name][:, own]
        else:
            left = left_over(fixed, groups(each, mixture.packing))[is_free]
            numbers = [np.broadcast_to(x[own], is_free.shape)[is_free] for x in by_entry]
            free = self._add("free", prior, f"{name}_free", *numbers, *others)
            shares = {} if (left == 1).all() else {"left": _brief(left)}
            self._add(variable, "partly_fixed", name, fixed, free, dims, **shares)
            self._free[f"{name}_free"] = lambda x: x[each.name][:, own][:, is_free] / left
        self._params[each.name] = Name(variable)
        return Name(variable)

    def _log_odds(self, each: Parameter, sd: Array) -> None:
        mixture, dims = self.mixture, ("weight_term", "component")
        if each.name not in mixture.fixed and mixture.components > 1:
            self._add("log_odds", "pm.ZeroSumNormal", "log_odds", sd, dims=dims)
            self._free["log_odds"] = lambda x: (x[each.name] - x[each.name].mean(1)[:, None]).mT
            return
        is_free = mixture.packing.unpack(mixture.estimated.astype(float))[each.name] > 0
        coef: Any = np.where(is_free, np.nan, np.nan_to_num(mixture.fixed.get(each.name, 0)))
        if is_free.any():
            free = self._add("free", "pm.Flat", "log_odds_free", shape=int(is_free.sum()))
            coef = self._add("log_odds", "partly_fixed", "log_odds", coef, free, dims[::-1])
            self._free["log_odds_free"] = lambda params: params[each.name][:, is_free]
        average = _averages(mixture.weighting.predictor)
        self._add("log_odds", "fixed_log_odds", coef, average, sd=sd if is_free.any() else None)

    # The likelihood

    def _weights(self) -> Name:
        weights = Name("weights")
        if linear := self.mixture.weighting.predictor:
            columns = Name("weights_by"), _averages(linear)
            weights = self._add("chances", "logit_weights", Name("log_odds"), *columns)
        if self.mixture.labelled:
            weights = self._add("chances", "with_labels", weights, Name("label"))
        return weights

    def _components(self) -> Name:
        mixture, plain, count = self.mixture, self.plain, self.mixture.components
        params: dict[str, Any] = {x.name: self._params.get(x.name) for x in plain.parameters}
        first = plain.parameters[0].name
        if mixture.family.linear_predictor:
            params[first] = self._first_parameter()
        if mixture.zero_inflated:
            params[first] = Call("first_unused", params[first])
        if plain.blanks:
            function, arguments = "normal_with_blanks", [*params.values(), Name("blank")]
        elif self.built_in:
            function, arguments = (
                COMPONENTS[type(plain)],
                [*params.values(), *map(Name, self.design)],
            )
            if isinstance(plain, families.Polytomous):
                arguments.append(list(plain.sizes))
        else:
            for each in plain.parameters:
                if each.shared:
                    params[each.name] = Call("pt.stack", [params[each.name]] * count)
            design = {key: Call("pt.shape_padright", Name(x)) for key, x in self.design.items()}
            function, arguments = "distribution", [params, design]
        components = self._add("components", function, *arguments)
        if has_items(mixture) and "column" not in mixture.packing.coords:
            self._add("components", "independent_items", components, Name(self.outcome), count)
        if mixture.zero_inflated:
            self._add("components", "zero_inflated", components)
        return components

    def _first_parameter(self) -> Name:
        columns = Name("covariates"), _averages(self.mixture.family.linear_predictor)
        fixed = ~self.mixture.is_free["coef"][:, 0]
        predictor = self._add(
            "predictor",
            "linear_predictor",
            self._params["coef"],
            *columns,
            shared_coef=self._params.get("shared_coef"),
            fixed=fixed.tolist() if fixed.any() else None,
        )
        if link := INVERSE_LINKS.get(self.plain.link_function.name):
            return self._add(self.variable(self.plain.parameters[0].name), link, predictor)
        return predictor

    def _mixture(self, weights: Name, components: Name) -> None:
        parts = self.plain.words.outcome, weights, components
        if self.grouped:
            columns = map(Name, ("by_group", "group", "place", "repeats"))
            self._add("", "mixture_of_groups", *parts, *columns)
        else:
            axis = "column" if "column" in self.mixture.packing.coords else "item"
            dims = ("row", axis) if has_items(self.mixture) else "row"
            self._add("", "mixture_of_rows", *parts, Name(self.outcome), dims)


def _averages(predictor: Any) -> Array:
    return predictor.scaling[1:, 0]


def _brief(value: Any) -> Array:
    """With no more repeats than broadcasting needs."""
    value = np.asarray(value, float)
    while value.ndim and (value == value[0]).all():
        value = np.asarray(value[0])
    return value


def has_items(mixture: Mixture) -> bool:
    """Whether an observation is a row of outcomes, and not one number."""
    return len(mixture.outcome_shape) > 1
