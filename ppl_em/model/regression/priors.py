"""The priors of a regression: weak Normals on the scaled columns, stated in the user's units.

An intercept's prior is for its value at the average covariates, where the data can speak of it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.notation import LARGEST_ARGUMENT, PRIOR, Priors, parse_numbers, prior_texts
from ppl_em.model.parameters import Packing, Parameter, Support
from ppl_em.model.priors import Distribution, Gamma, Normal, Part, Prior
from ppl_em.model.regression.glm import GLM, INTERCEPT
from ppl_em.model.regression.newton import newton
from ppl_em.model.spacing import spaced

WEIGHT_COEF = Parameter(
    "weight_coef", Support.REAL, "log odds against the first", r"\alpha", ("weight_term",)
)
WIDTH = 2.5  # of a coefficient, for one sd of its column (Gelman and others 2008)


@dataclass(frozen=True, eq=False)
class SqrtInverseGamma(Distribution):
    """Of a standard deviation whose square is InverseGamma."""

    shape: Any
    scale: Any

    def log_densities(self, *values: Array) -> tuple[Array, ...]:
        (sigma,) = values
        (of_precision,) = Gamma(self.shape, self.scale).log_densities(sigma**-2)
        return (of_precision + np.log(2) - 3 * np.log(sigma),)

    def draw(self, rng: np.random.Generator, *held: Array | None) -> tuple[Array, ...]:
        return (rng.gamma(self.shape, 1 / self.scale) ** -0.5,)


@dataclass(frozen=True, eq=False)
class ZeroSumNormal(Distribution):
    """Of values (..., K, term) less their mean over the components, so that none is special."""

    sd: Any  # (term,)

    def log_densities(self, *values: Array) -> tuple[Array, ...]:
        (coef,) = values
        z = (coef - coef.mean(axis=-2, keepdims=True)) / self.sd
        return (-0.5 * z**2 - (1 - 1 / coef.shape[-2]) * np.log(np.sqrt(2 * np.pi) * self.sd),)

    def draw(self, rng: np.random.Generator, *held: Array | None) -> tuple[Array, ...]:
        raise NotImplementedError("it does not know K: see `RegressionMixture.draw_prior`")


@dataclass(frozen=True)
class RegressionPrior(Prior):
    weight_coef: Any = None  # a ZeroSumNormal, which then takes the place of `weights`

    def parts(self, parameters: tuple[Parameter, ...]) -> list[Part]:
        if self.weight_coef is None:
            return super().parts(parameters)
        return [*super().parts(parameters[:-1])[1:], ((WEIGHT_COEF,), self.weight_coef)]


def widths(design: Array, counts: Array) -> Array:
    """A prior sd for each coefficient of a scaled design (row, term), the intercept first.

    It is WIDTH for one sd of a column, and more where the sd overstates how most rows differ: if
    a few far values inflate it, or if the other columns explain most of it.
    """
    columns, shares = design[:, 1:], counts / counts.sum()
    some = columns[np.searchsorted(shares.cumsum(), (np.arange(2000) + 0.5) / 2000)]
    low, median, high = np.quantile(some, [0.25, 0.5, 0.75], axis=0)
    spread = (high - low) / 1.349  # a Normal's sd, from its quartiles
    spread = np.where(spread > 1e-6, np.minimum(spread, 1), 1)
    correlations = columns.T * shares @ columns
    inflation = np.diag(np.linalg.inv(correlations + 1e-13 * np.eye(len(spread))))
    # A steeper slope moves the intercept, which is at the mean, further from the median row.
    return WIDTH * np.sqrt([1 + median**2 @ (spread**-2 - 1), *inflation / spread**2])


def weight_prior(scaling: Array, cells: Cells, strength: float) -> ZeroSumNormal:
    """The log odds of one component against another then have the usual width."""
    sd = widths(cells.statistics, cells.counts) / np.diag(scaling)
    return ZeroSumNormal(sd / (2 * strength) ** 0.5)


def coefficient_priors(
    family: GLM, rows: Cells, components: int, strength: float
) -> dict[str, Distribution]:
    sd = widths(rows.statistics[:, 2:], rows.counts) / np.diag(family.scaling)
    sd = np.tile(sd * family.unit / strength**0.5, (components, 1))
    mean = np.zeros_like(sd)
    mean[:, 0] = family.typical(*rows.counts @ rows.statistics[:, :2])
    means, sds = family.parted(mean), family.parted(sd)
    priors: dict[str, Distribution] = {name: Normal(means[name], sds[name]) for name in means}
    if family.plain.parameters[1:]:
        width = _tightest_fit(family, rows, components)
        prior = SqrtInverseGamma(strength, strength * width**2 / 2)
        priors["sigma"] = prior.broadcast((components,))
    return priors


def _tightest_fit(family: GLM, rows: Cells, components: int) -> float:
    """How closely one regression can fit half a component's rows, by least trimmed squares.

    The residuals of one regression for all would be far too wide where components lie apart.
    """
    some = rows.statistics[np.argsort(rows.statistics[:, 0])[spaced(len(rows), 300)]]
    outcomes, design = (some[:, 0] - some[0, 0]) / family.unit, some[:, 2:]
    size, terms = design.shape
    kept = min(max(size // (2 * components), 2 * terms + 4), size)
    chosen = np.random.default_rng(0).random((24, size)).argsort(axis=-1)[:, : terms + 1]
    for _ in range(4):
        x, y = design[chosen], outcomes[chosen]
        gaps = np.abs(outcomes - newton((y[:, None] @ x)[:, 0], x.mT @ x) @ design.T)
        chosen = gaps.argpartition(kept - 1, axis=-1)[:, :kept]
    width = np.take_along_axis(gaps, chosen, axis=-1).max(axis=-1).min()
    # Outcomes that were rounded can lie on a line exactly.
    steps = np.diff(np.unique(outcomes))
    return family.unit * max(width, steps.min() / 2 if len(steps) else 1, 1e-6)


def change_priors(
    given: Priors | None, packing: Packing, prior: RegressionPrior
) -> tuple[RegressionPrior, list[str]]:
    """Apply those for a regression's own parameters, and return the others too.

    "coef=Normal(0,1)" is for every slope, and "coef[Intercept]=Normal(-2,1)" for one term.
    """
    own = dict(prior.components) if "term" in packing.coords else {}
    own |= {"weight_coef": prior.weight_coef} if prior.weight_coef else {}
    others = []
    for text in prior_texts(given):
        match = PRIOR.fullmatch(text)
        if match and match[1] == "weights" and prior.weight_coef:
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
    weight_coef = own.pop("weight_coef", None)
    return replace(prior, components=own or prior.components, weight_coef=weight_coef), others
