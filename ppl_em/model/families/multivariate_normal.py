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
from ppl_em.model.families.blanks import count_blanks, fill, has_blanks, stand_ins
from ppl_em.model.families.formulas import multivariate_normal_formulas
from ppl_em.model.families.normal import FEWEST
from ppl_em.model.families.tight_clusters import narrowing
from ppl_em.model.families.widths import narrowest, rough_groups, within_covariance
from ppl_em.model.family import Family, Formulas, Totals, Words, log
from ppl_em.model.parameters import Parameter, Params, Support
from ppl_em.model.quadratic import scatter, squared_distances
from ppl_em.model.wishart import COLUMNS, NormalInverseWishart

COVARIANCES = ("full", "tied", "diag", "spherical")
FEW_COLUMNS = 5
ENOUGH_CELLS = 2_000  # to show how wide the clusters are
ENOUGH_ROWS_A_COLUMN = 10  # to show their covariance roughly


def _shift(forced: Array, cov: Array) -> Array:
    """Where some entries of a mean are forced to move, the others (NaN) follow by regression."""
    fixed = ~np.isnan(forced)
    both = fixed[..., :, None] & fixed[..., None, :]
    whitening, _ = whiten(np.where(both, cov, np.eye(cov.shape[-1])))
    return (cov @ whitening.mT @ whitening @ np.nan_to_num(forced)[..., None])[..., 0]


def _without_blanks(cells: Cells) -> Cells:
    """To scale a prior: the whole rows; or if they are few, all with blanks filled at random."""
    whole = count_blanks(cells.values) == 0
    if whole.sum() >= ENOUGH_ROWS_A_COLUMN * cells.values.shape[1]:
        return cells.subset(whole)
    values, rng = cells.values.copy(), np.random.default_rng(0)
    for column in values.T:
        blank = np.isnan(column)
        column[blank] = rng.choice(column[~blank], blank.sum())
    return replace(cells, values=values)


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
        tied, dims = self.shared, COLUMNS
        return (
            Mean("mu", Support.REAL, "mean", r"\mu", dims[:1], scale="cov"),
            Covariance(
                "cov", Support.REAL, "covariance", r"\Sigma", dims, tied, structure=self.structure
            ),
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
        kernel = squared_distances(statistics, params["mu"], whitening)
        for each in fill(params, statistics) if has_blanks(statistics) else ():
            z = whitening @ each.deviations
            squares = np.einsum("...dr,...dr->...r", z, z)
            kernel[..., each.rows] = squares - each.log_det[..., each.patterns]
        kernel += log_det[..., None]
        kernel *= -0.5
        return kernel

    # The M-step

    def m_step(
        self, statistics: Array, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        if current is None or not has_blanks(statistics):
            return self.maximise(self.totals(statistics, shares), prior, fixed)
        return self.maximise(self._expected_totals(statistics, shares, current), prior, fixed)

    def totals(self, statistics: Array, shares: Array) -> Totals:
        values = stand_ins(statistics) if has_blanks(statistics) else statistics
        return dict(zip(("size", "mean", "scatter"), scatter(values, shares), strict=True))

    def _expected_totals(self, values: Array, shares: Array, current: Params) -> Totals:
        """A blank counts with its expectation, and adds its variance to the scatter."""
        whole = self.totals(values, shares * (count_blanks(values) == 0))
        size, shift = shares.sum(axis=-1), whole["mean"] - current["mu"]
        sums = whole["size"][..., None] * shift
        squares = whole["scatter"] + sums[..., :, None] * shift[..., None, :]
        for each in fill(current, values):
            own = shares[..., each.rows]
            weighted = each.deviations * own[..., None, :]
            of_patterns = own @ np.eye(each.log_det.shape[-1])[each.patterns]
            sums = sums + weighted.sum(axis=-1)
            squares = squares + weighted @ each.deviations.mT
            squares += np.einsum("...p,...pab->...ab", of_patterns, each.covariances)
        shift = sums / np.maximum(size, 1e-300)[..., None]
        squares -= sums[..., :, None] * shift[..., None, :]
        return {"size": size, "mean": current["mu"] + shift, "scatter": (squares + squares.mT) / 2}

    def maximise(self, totals: Totals, prior: NormalInverseWishart | None, fixed: Params) -> Params:
        """The weighted mean and covariance; with a prior, the mode of the conjugate posterior."""
        size, structure = totals["size"], self.structure
        if prior is None:
            mu = np.where(size[..., None] > 0, totals["mean"], np.nan)
            squares, degrees = (
                project(self._pool(totals["scatter"], 2), structure),
                self._pool(size),
            )
        else:
            posterior = self.update(prior, totals)
            mu, size, squares = posterior.mean, posterior.strength, 2 * posterior.scale
            degrees = 2 * posterior.power + self._pool(np.ones_like(size))  # and mu's share
        if "mu" in fixed:
            cov = fixed.get("cov", np.nan)
            shift = _shift(fixed["mu"] - mu, np.where(np.isnan(cov), squares, cov))
            more = size[..., None, None] * shift[..., :, None] * shift[..., None, :]
            mu, squares = mu + shift, squares + project(self._pool(more, 2), structure)
        cov = squares / degrees[..., None, None]
        return {"mu": mu, "cov": np.broadcast_to(cov, (*mu.shape, mu.shape[-1]))}

    def _pool(self, totals: Array, dims: int = 0) -> Array:
        return totals.sum(axis=-1 - dims, keepdims=True) if self.shared else totals

    # The conjugate prior

    def prior(self, cells: Cells, components: int, strength: float = 1) -> NormalInverseWishart:
        """The data's covariance, shrunk to the densest cluster's width along any column or axis."""
        if has_blanks(cells.values):
            cells = _without_blanks(cells)
        totals = self.totals(cells.values, cells.counts[None] / cells.counts.sum())
        mean, cov = totals["mean"][0], totals["scatter"][0]
        some = cells.subset(slice(None, None, max(len(cells) // ENOUGH_CELLS, 1)))
        standard = along = (some.values - mean) / (sds := standard_deviations(cov))
        if self.structure == "full":
            variances, axes = np.linalg.eigh(cov / np.outer(sds, sds))
            along = np.hstack([standard, standard @ axes / np.sqrt(variances)])
        width, shape, span = narrowest(along, some.counts, components, not self.shared)
        kappa, size = (strength * width / span) ** 2, len(mean)
        scale = project(cov, self.structure) * shape * width**2
        if not self.shared:
            groups = rough_groups(standard, some.counts, components)
            df = 2 * shape
            if self.structure == "full":
                # A full matrix takes D − 1 more degrees of freedom. Each needs a cluster's
                # covariance behind it, or the prior would favour an empty component.
                within = within_covariance(standard, some.counts, groups) * np.outer(sds, sds)
                scale = scale + (size - 1) * within * (1 if shape == 1 else width**2)
                df += size - 1
            relative = scale / np.outer(sds, sds)
            factors = narrowing(standard, some.counts, groups, components, relative, df)
            if self.structure == "spherical":
                factors[:] = factors.mean()
            scale = scale * np.sqrt(np.outer(factors, factors))
        shape, scale = strength * shape, strength * scale / 2
        if self.structure == "spherical":
            return NormalInverseWishart(
                mean, kappa, shape / size, scale / size, structure=self.structure
            )
        if self.structure == "full":
            shape += (size - 1) / 2  # then each variance has the shape that it had
        return NormalInverseWishart(mean, kappa, shape, scale, structure=self.structure)

    def update(self, prior: NormalInverseWishart, totals: Totals) -> NormalInverseWishart:
        size, shift = totals["size"], totals["mean"] - prior.mean
        strength = prior.strength + size
        between = (
            (prior.strength * size / strength)[..., None, None]
            * shift[..., None]
            * shift[..., None, :]
        )
        own = slice(1 if self.shared else None)
        return NormalInverseWishart(
            prior.mean + (size / strength)[..., None] * shift,
            strength,
            prior.shape[own] + self._pool(size) / 2,
            prior.scale[own]
            + project(self._pool(totals["scatter"] + between, 2), self.structure) / 2,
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
        for each in fill(params, values - drawn + own["mu"]):
            drawn[each.rows] += each.deviations[hidden[each.rows], :, np.arange(len(each.rows))]
        return np.where(np.isnan(values), drawn, values)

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
        values = stand_ins(values) if has_blanks(values) else values
        return (values - values.mean(axis=-2, keepdims=True)) / (
            values.std(axis=-2, keepdims=True) + 1e-300
        )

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
            narrow &= (values > 0) & (
                values <= (left.shape[-1] if self.covariance == "full" else 1)
            )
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
