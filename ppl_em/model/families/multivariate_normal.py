"""Measurements in several columns: the Gaussian mixture, with four kinds of covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

from ppl_em.data.collinear import refuse_collinear_columns
from ppl_em.data.observations import Array, Data, Indices
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.constrained import Covariance, Mean, project, standard_deviations, whiten
from ppl_em.model.families.blanks import (
    distances_with_blanks,
    expected_totals,
    fill,
    has_blanks,
    regression_shift,
    stand_ins,
    whole_rows,
)
from ppl_em.model.families.cluster_width import FEWEST
from ppl_em.model.families.formulas import multivariate_normal_formulas
from ppl_em.model.families.widths import expected_covariance
from ppl_em.model.family import Family, Formulas, Totals, Words, log
from ppl_em.model.parameters import Parameter, Params, Support
from ppl_em.model.quadratic import outer, scatter, squared_distances
from ppl_em.model.spacing import spaced
from ppl_em.model.wishart import COLUMNS, NormalInverseWishart

COVARIANCES = ("full", "tied", "diag", "spherical")
FEW_COLUMNS = 5
WIDTH = 3  # of the prior of a mean, in distances to the farthest row
ENOUGH_CELLS = 2_000  # to show how wide the clusters are


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Family):
    """Component k has the mean vector mu[k] and the covariance matrix cov[k]."""

    covariance: str = "full"
    shared_variance: bool = False  # ties a "diag" or "spherical" one too
    blanks: bool = field(default=False, kw_only=True)  # type: ignore[misc]

    name, layout, outcome_columns = "normal", "normal", slice(None)
    identified_by_theorem = True  # Yakowitz and Spragins (1968)
    words = Words(overall="overall mean of the first column")

    def __post_init__(self) -> None:
        if self.covariance not in COVARIANCES:
            raise InputError(
                f"covariance must be one of {', '.join(COVARIANCES)}, not {self.covariance!r}"
            )

    @property
    def structure(self) -> str:
        return "full" if self.covariance == "tied" else self.covariance

    @property
    def shared(self) -> bool:
        return self.shared_variance or self.covariance == "tied"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        cov = "cov", Support.REAL, "covariance", r"\Sigma", COLUMNS, self.shared
        return (
            Mean("mu", Support.REAL, "mean", r"\mu", COLUMNS[:1], scale="cov"),
            Covariance(*cov, structure=self.structure),
        )

    @property
    def formulas(self) -> Formulas:
        return multivariate_normal_formulas(self.structure, self.shared)

    def checked(self, data: Data) -> Family:
        if self.structure == "full":
            refuse_collinear_columns(data)
        return replace(self, blanks=has_blanks(data.values))

    # The log density, which is all that the E-step needs

    def log_constant(self, values: Array) -> Array:
        return -0.5 * np.log(2 * np.pi) * (~np.isnan(values)).sum(axis=-1)

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        """−((x − mu)ᵀ cov⁻¹ (x − mu) + log det cov) / 2, over the columns that are there."""
        whitening, log_det = whiten(params["cov"])
        if has_blanks(statistics):
            kernel = distances_with_blanks(params, whitening, statistics)
        else:
            kernel = squared_distances(statistics, params["mu"], whitening)
        kernel += log_det[..., None]
        kernel *= -0.5
        return kernel

    # The M-step

    def m_step(
        self, statistics: Array, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        if not has_blanks(statistics):
            return self.maximise(self.totals(statistics, shares), prior, fixed)
        if not current:  # means in the blanks blur a thin cluster, so a start leans on whole rows
            leaning = shares * np.where(np.isnan(statistics).any(axis=-1), 0.01, 1)
            current = self.maximise(self.totals(statistics, leaning), prior, fixed)
        return self.maximise(expected_totals(current, statistics, shares), prior, fixed)

    def totals(self, statistics: Array, shares: Array) -> Totals:
        size, mean, squares = scatter(stand_ins(statistics), shares)
        return {"size": size, "mean": mean, "scatter": squares}

    def maximise(self, totals: Totals, prior: NormalInverseWishart | None, fixed: Params) -> Params:
        """The weighted mean and covariance; with a prior, the mode of the conjugate posterior."""
        size = totals["size"]
        if prior is None:
            mu = np.where(size[..., None] > 0, totals["mean"], np.nan)
            squares = project(self._pool(totals["scatter"], 2), self.structure)
            degrees = self._pool(size)
        else:
            posterior = self.update(prior, totals)
            mu, squares = posterior.mean, 2 * posterior.scale
            degrees = 2 * posterior.power + self._pool(np.ones_like(size))  # and mu's share
        if "mu" in fixed:  # as in a picture of the likelihood, which fixes cov too
            mu = mu + regression_shift(fixed["mu"] - mu, fixed["cov"])
        cov = squares / degrees[..., None, None]
        return {"mu": mu, "cov": np.broadcast_to(cov, (*mu.shape, mu.shape[-1]))}

    def _pool(self, totals: Array, dims: int = 0) -> Array:
        return totals.sum(axis=-1 - dims, keepdims=True) if self.shared else totals

    # The conjugate prior

    def prior(self, cells: Cells, components: int, strength: float = 1) -> NormalInverseWishart:
        """Expect a covariance like the clusters', and a mean anywhere among the rows."""
        cells = whole_rows(cells)
        some = spaced(len(cells), ENOUGH_CELLS)
        values, counts = cells.values[some], cells.counts[some]
        mean, size = np.average(cells.values, 0, cells.counts), values.shape[1]
        sds = cells.values.std(axis=0)
        standard = (values - mean) / sds
        more = size - 1 if self.structure == "full" else 0  # degrees of freedom, beside two
        cov = expected_covariance(self, standard, counts, components, 2 + more)
        farthest = np.square(standard @ whiten(cov)[0].T).sum(axis=1).max()
        shape = (strength + more / 2) / (size if self.structure == "spherical" else 1)
        scale = shape * project(cov * np.outer(sds, sds), self.structure)
        kappa = strength**2 / (WIDTH**2 * farthest)
        return NormalInverseWishart(mean, kappa, shape, scale, structure=self.structure)

    def update(self, prior: NormalInverseWishart, totals: Totals) -> NormalInverseWishart:
        size, shift = totals["size"], totals["mean"] - prior.mean
        strength = prior.strength + size
        between = (prior.strength * size / strength)[..., None, None] * outer(shift, shift)
        squares = project(self._pool(totals["scatter"] + between, 2), self.structure)
        own = slice(1 if self.shared else None)
        return NormalInverseWishart(
            prior.mean + (size / strength)[..., None] * shift,
            strength,
            prior.shape[own] + self._pool(size) / 2,
            prior.scale[own] + squares / 2,
            structure=self.structure,
        )

    def expected_log_kernel(
        self, q: NormalInverseWishart, fixed: Params, statistics: Array
    ) -> Array:
        """Bishop 10.64 and 10.65."""
        whitening, log_det = q.expected_precision()
        distances = squared_distances(statistics, q.mean, whitening)
        return -0.5 * (distances + (log_det + q.size / q.strength)[..., None])

    # Simulation and prediction, which looks at the first column

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        noise = rng.normal(size=(*design.shape, 1))
        return design + params["mu"] + np.linalg.solve(whiten(params["cov"])[0], noise)[..., 0]

    def imputed(self, params: Params, values: Array, hidden: Indices, rng: Any) -> Array:
        """Draw whole rows, and move each by regression until it agrees with what was seen."""
        own = {name: params[name][hidden] for name in ("mu", "cov")}
        drawn = self.draw(own, np.zeros(values.shape), rng)
        return np.where(
            np.isnan(values), drawn + regression_shift(values - drawn, own["cov"]), values
        )

    def outcome(self, values: Array) -> Array:
        return values[..., 0]

    @property
    def covariance_kinds(self) -> tuple[str | None, ...]:
        return COVARIANCES if self.covariance == "full" and not self.shared else (self.covariance,)

    def views(self, cells: Cells, columns: Sequence[str]) -> dict[str, Family]:
        """Each column, and the longest and the shortest axis of the standardised data."""
        cov = np.cov(cells.values.T, aweights=cells.counts, bias=True)
        sds = standard_deviations(cov)
        principal = np.linalg.eigh(cov / np.outer(sds, sds))[1].T / sds
        views: dict[str, Family] = {}
        for name, axis in zip(columns, np.eye(len(columns)), strict=True):
            words = replace(self.words, outcome=name, counted="")
            views[f"the column {name!r}"] = Projection(axis=axis).in_words(words)
        # Of many columns these axes are extreme by chance, which only a full covariance can match.
        if self.structure == "full" or len(columns) <= FEW_COLUMNS:
            views["the first principal component"] = Projection(axis=principal[-1])
            views["the last principal component"] = Projection(axis=principal[0])
        return views

    def as_points(self, values: Array) -> Array:
        values = stand_ins(values)
        centred = values - values.mean(axis=-2, keepdims=True)
        return centred / (values.std(axis=-2, keepdims=True) + 1e-300)

    def mean(self, params: Params) -> Array:
        return params["mu"][..., 0]

    def cdf(self, params: Params, design: Array, outcomes: Array) -> Array:
        return ndtr((outcomes - params["mu"][..., :1]) / np.sqrt(params["cov"][..., 0, :1]))

    # Derivatives

    def _standardised(self, params: Params, values: Array) -> tuple[Array, Array]:
        """Ω (x − mu) and Ω, the precision of the values that are there: (K, D[, D], cell or 1)."""
        whitening, _ = whiten(params["cov"])
        whole, deviations = whitening.mT @ whitening, values.T - params["mu"][..., None]
        if not has_blanks(values):
            return whole @ deviations, whole[..., None]
        precision = whole[..., None].repeat(len(values), axis=-1)
        for each in fill(params, values):
            deviations[..., each.rows] = each.deviations
            lost = whole[:, None] @ each.covariances @ whole[:, None]
            precision[..., each.rows] -= np.moveaxis(lost[:, each.patterns], 1, -1)
        return whole @ deviations, precision

    def score(self, params: Params, statistics: Array) -> Params:
        z, precision = self._standardised(params, statistics)
        return {"mu": z, "cov": (z[:, :, None] * z[:, None] - precision) / 2}

    def split_scores(self, params: Params, cells: Cells) -> list[Array]:
        """By the mean alone, since the gradient for the matrix would fill the memory."""
        return [np.nan_to_num(cells.values.T - params["mu"][..., None])]

    def curvature(self, params: Params, statistics: Array, shares: Array) -> Array:
        z, precision = self._standardised(params, statistics)
        size, first = shares[:, None, None], z * shares[:, None]
        if precision.shape[-1] == 1:  # it is the same for all cells, so they can be summed first
            size, second = size.sum(axis=-1, keepdims=True), (first @ z.mT)[..., None]
            first = first.sum(axis=-1, keepdims=True)
        else:
            second = first[:, :, None] * z[:, None]
        count, columns, _ = z.shape
        across = -np.einsum("kabr,kcr->kabc", precision, first).reshape(count, columns, -1)
        left = size * precision / 2 - second
        within = np.einsum("kacr,kbdr->kabcd", left, precision, optimize=True)
        within = within.reshape(count, columns**2, -1)
        return np.block([[-(size * precision).sum(axis=-1), across], [across.mT, within]])

    @np.errstate(all="ignore")
    def degenerate(self, params: Params, cells: Cells) -> NDArray[np.bool_]:
        """A component is flat, or is a chance clump of a few rows inside a much wider one."""
        mu, cov, columns = params["mu"], params["cov"], params["mu"].shape[-1]
        whitening, _ = whiten(cov)
        sds = standard_deviations(cov)
        # Each column's spread given the others, which on a flat cluster is only rounding.
        left = 1 / np.linalg.norm(whitening, axis=-2)
        span = np.fmax.reduce(cells.values, axis=-2) - np.fmin.reduce(cells.values, axis=-2)
        rounding = 1e-14 * (np.abs(mu) + span[..., None, :])
        flat = ~(left > 1e-5 * sds + rounding).all(axis=-1)
        sizes = params["weights"] * cells.counts.sum(axis=-1, keepdims=True)
        small = sizes < (FEWEST * (columns + 1) / 2 if self.covariance == "full" else FEWEST)
        small &= not self.shared
        small &= cells.unlabelled(mu.shape[-2])  # a labelled group is no chance clump
        if small.any():
            others = whitening[..., None, :, :, :]  # (..., own, other, D, D)
            gaps = others @ (mu[..., :, None, :] - mu[..., None, :, :])[..., None]
            inside = np.linalg.norm(gaps, axis=(-2, -1)) < 3 + np.sqrt(columns)
            relative = np.nan_to_num(others @ cov[..., None, :, :] @ others.mT, posinf=0, neginf=0)
            small &= (inside & (np.linalg.eigvalsh(relative)[..., 0] < 0.1**2)).any(axis=-1)
        if self.blanks and not self.shared and self.covariance != "spherical":
            flat |= self._fits_few_values(params, cells, left)
        return ((flat | small) & (sizes > 1e-6)).any(axis=-1)

    def _fits_few_values(self, params: Params, cells: Cells, left: Array) -> NDArray[np.bool_]:
        """Which components narrow onto a column's only values. Its blanks make that very slow."""
        narrow = left < 0.1 * left.max(axis=-2, keepdims=True)
        if narrow.any():
            joint = self.log_kernel(params, cells.statistics) + log(params["weights"])[..., None]
            shares = softmax(joint, axis=-2) * cells.counts[..., None, :]
            values = np.round(shares @ ~np.isnan(cells.values))
            few = left.shape[-1] if self.covariance == "full" else 1
            narrow &= (values > 0) & (values <= few)
        return narrow.any(axis=-1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Projection(MultivariateNormal):
    """The same components seen along one axis, where each is a Normal of one column."""

    axis: Array

    def outcome(self, values: Array) -> Array:
        return np.where(self.axis == 0, 0, values) @ self.axis  # a blank elsewhere is no matter

    def cdf(self, params: Params, design: Array, outcomes: Array) -> Array:
        mean, variance = params["mu"] @ self.axis, params["cov"] @ self.axis @ self.axis
        return ndtr((outcomes - mean[..., None]) / np.sqrt(variance)[..., None])
