"""The priors of a regression: weak Normals on the scaled columns, stated in the user's units.

An intercept's prior is for its value at the average covariates, where the data can speak of it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.newton import newton
from ppl_em.model.notation import LARGEST_ARGUMENT, PRIOR, Priors, parse_numbers, prior_texts
from ppl_em.model.parameters import Packing
from ppl_em.model.predictor import INTERCEPT, LinearPredictor
from ppl_em.model.priors import Distribution, Gamma, Normal, Prior
from ppl_em.model.spacing import spaced

# Least trimmed squares needs only a rough answer here.
TRIMMED_ROWS, TRIMMED_STARTS, TRIMMED_STEPS = 300, 24, 4


@dataclass(frozen=True, eq=False)
class SqrtInverseGamma(Distribution):
    """Of a standard deviation whose square is InverseGamma."""

    shape: Any
    scale: Any

    def log_densities(self, *values: Array) -> tuple[Array, ...]:
        (sigma,) = values
        (of_precision,) = Gamma(self.shape, self.scale).log_densities(sigma**-2)
        return (of_precision + np.log(2) - 3 * np.log(sigma),)

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> tuple[Array, ...]:
        return (rng.gamma(self.shape, 1 / self.scale) ** -0.5,)


def of_coefficients(
    linear: LinearPredictor,
    design: Array,
    counts: Array,
    intercept: float,
    components: int,
    strength: float,
) -> dict[str, Distribution]:
    sd = np.tile(linear.prior_sds(design, counts) / strength**0.5, (components, 1))
    mean = np.zeros_like(sd)
    mean[:, 0] = intercept
    means, sds = linear.parted(mean), linear.parted(sd)
    return {name: Normal(means[name], sds[name]) for name in means}


def tightest_fit(outcomes: Array, design: Array, unit: float, components: int) -> float:
    """How closely one regression can fit half a component's rows, by least trimmed squares.

    The residuals of one regression for all would be far too wide where components lie apart.
    """
    some = np.argsort(outcomes)[spaced(len(outcomes), TRIMMED_ROWS)]
    outcomes, design = (outcomes[some] - outcomes[some[0]]) / unit, design[some]
    size, terms = design.shape
    kept = min(max(size // (2 * components), 2 * terms + 4), size)
    chosen = np.random.default_rng(0).random((TRIMMED_STARTS, size)).argsort()[:, : terms + 1]
    for _ in range(TRIMMED_STEPS):
        x, y = design[chosen], outcomes[chosen]
        gaps = np.abs(outcomes - newton((y[:, None] @ x)[:, 0], x.mT @ x) @ design.T)
        chosen = gaps.argpartition(kept - 1, axis=-1)[:, :kept]
    width = np.take_along_axis(gaps, chosen, axis=-1).max(axis=-1).min()
    # Outcomes that were rounded can lie on a line exactly.
    steps = np.diff(np.unique(outcomes))
    return unit * max(width, steps.min() / 2 if len(steps) else 1, 1e-6)


def change_priors(given: Priors | None, packing: Packing, prior: Prior) -> tuple[Prior, list[str]]:
    """Apply those for a regression's own parameters, and return the others too.

    "coef=Normal(0,1)" is for every slope, and "coef[Intercept]=Normal(-2,1)" for one term.
    """
    own = {}
    if "coef" in packing.shapes:
        kinds = (Normal, SqrtInverseGamma)
        own = {name: each for name, each in prior.components.items() if type(each) in kinds}
    if "weight_coef" in packing.shapes:
        own["weight_coef"] = prior.weights
    others = []
    for text in prior_texts(given):
        match = PRIOR.fullmatch(text)
        if match and match[1] == "weights" and "weight_coef" in own:
            raise InputError("with --weights-by, give a prior for weight_coef, not for weights")
        if not match or match[1] not in own:
            others.append(text)
            continue
        name, term, kind, written = match.groups()
        current, what = own[name], f"prior for {name}"
        form, numbers = current.form, parse_numbers(written, what)
        if kind.lower() != type(current).__name__.lower() or len(numbers) != len(current.arguments):
            raise InputError(f"{what}: expected {form}, not {kind}({written})")
        dims = next(each.dims for each in packing.parameters if each.name == name)
        terms = packing.coords[dims[0]] if dims else ()
        if term is not None and (term := term.strip()) not in terms:
            known = f"; its terms are {', '.join(terms)}" if terms else ""
            raise InputError(f"{what}: cannot be set for {term!r} alone{known}")
        chosen: Any = [each == term if term else each != INTERCEPT for each in terms] or ...
        if terms and not np.any(chosen):
            raise InputError(f"{what}: it has no slopes; write {name}[{INTERCEPT}]=...")
        arguments = {key: value.copy() for key, value in current.arguments.items()}
        for (key, value), number in zip(arguments.items(), numbers, strict=True):
            least = -LARGEST_ARGUMENT if key in current.signed else 1 / LARGEST_ARGUMENT
            if not least <= number <= LARGEST_ARGUMENT:
                raise InputError(
                    f"{what}: {key} in {form} must be from {least:g} to {LARGEST_ARGUMENT:g}, "
                    f"not {number:g}"
                )
            value.T[chosen] = number
        own[name] = replace(current, **arguments)
    weights = own.pop("weight_coef", prior.weights)
    return Prior(weights, prior.components | own if own else prior.components), others
