"""A regression's PyMC model by cells, as `by_cells.py` has it for the other mixtures.

The sampler moves the coefficients of the scaled columns. Held ones are linear constraints on
those, so all of them are one linear function of the free coordinates.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ppl_em.bayes import by_cells, loops
from ppl_em.bayes.density import Density
from ppl_em.bayes.distributions import Tensors
from ppl_em.bayes.likelihood import Likelihood
from ppl_em.bayes.regression_source import coefficients
from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.information import null_basis
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, hold
from ppl_em.model.regression.m_step import scaled_prior
from ppl_em.model.specify import Model


class Coefficients:
    """Packed scaled coefficients, in their natural units, are offset + basis @ coordinates."""

    def __init__(self, mixture: Mixture, cells: Cells) -> None:
        packing, self.names = mixture.packing, coefficients(mixture)
        self.entries = np.array([each.is_coefficient for each, _ in packing.entries])
        moved = packing.unpack(np.eye(len(packing.entries)))
        for linear in mixture.predictors:
            moved |= linear.unscaled(linear.unit * linear.joined(moved))
        to_user = packing.pack(moved).T
        self.to_user = to_user[np.ix_(self.entries, self.entries)]
        self.to_scaled = np.linalg.inv(self.to_user)
        zeros = packing.unpack(np.zeros(len(self.entries)))
        self.offset = self.to_scaled @ packing.pack(hold(zeros, mixture.fixed))[self.entries]
        self.basis = null_basis(self.to_user[~mixture.movable[self.entries]])
        self.packing = packing

    def by_parameter(self, values: Array) -> Params:
        """From values (..., coefficient)."""
        packed = np.zeros((*values.shape[:-1], len(self.entries)))
        packed[..., self.entries] = values
        return {name: x for name, x in self.packing.unpack(packed).items() if name in self.names}


def _parts(model: Model) -> tuple[Mixture, Cells]:
    return model.mixture, model.cells


class RegressionDensity(Density):
    mixture: Mixture
    cells: Cells

    def __init__(self, model: Model, fit: Params | None = None) -> None:
        self._linear = Coefficients(*_parts(model))
        super().__init__(model, fit)

    @staticmethod
    def numbers(mixture: Any, cells: Any) -> by_cells.Numbers:
        family, linear, glm = mixture.family, Coefficients(mixture, cells), mixture.family.predictor
        offset, basis = linear.by_parameter(linear.offset), linear.by_parameter(linear.basis.T)
        data: dict[str, Any] = {"counts": cells.counts, "constant": np.zeros(())}
        data["sizes"] = [mixture.free_sizes.get(name, 0) for name in linear.names] or [0]
        if glm:
            centre, pull = scaled_prior(glm, mixture.prior.components, mixture.fixed)
            # Each component holds a copy of a shared coefficient, and a K-th of its prior.
            copies = np.where(np.arange(len(glm.scaling)) > len(glm.varying), len(pull), 1)
            sd = np.where(pull > 0, pull * copies, 1) ** -0.5
            statistics = cells.rows.statistics.T
            data |= {"outcome": statistics[0] / glm.unit, "size": family.divisor(cells.rows.values)}
            data |= {"design": statistics[-glm.terms :], "unit": np.array(glm.unit)}
            data |= {"offset": glm.joined(offset), "basis": np.moveaxis(glm.joined(basis), 0, -1)}
            data |= {"mean": centre / glm.unit, "sd": sd / glm.unit, "power": (pull > 0) / copies}
        if glm or by_cells.leaves_out_constant(family):
            data["constant"] += cells.counts @ cells.log_constant
        if mixture.weighting.predictor:
            data |= {"weight_design": cells.covariates.T, "weight_offset": offset["weight_coef"]}
            data["weight_basis"] = np.moveaxis(basis["weight_coef"], 0, -1)
            data["weight_sd"] = mixture.prior.weights.sd[0] * np.diag(mixture.weighting.scaling)
            # The Jacobian from differences with the first component to values that sum to zero.
            data["constant"] -= len(mixture.weighting.scaling) * np.log(mixture.components) / 2
        if cells.sizes is not None:
            data |= {"owners": cells.repeated(np.arange(len(cells))), "repeats": cells.rows.counts}
        if cells.labelled:
            data["allowed"] = cells.allowed(mixture.components).astype(float)

        numbers = by_cells.prior_data(mixture, linear.names)
        if not glm:
            numbers |= by_cells.outcome_data(mixture, cells.rows)
        numbers |= {name: (x, ()) for name, x in data.items()}
        return {name: (np.array(x, order="C"), dims) for name, (x, dims) in numbers.items()}

    @staticmethod
    def build(model: Model) -> tuple[pm.Model, Likelihood]:
        mixture, cells = _parts(model)
        numbers = RegressionDensity.numbers(mixture, cells)
        family, names = mixture.family, coefficients(mixture)
        with pm.Model(coords=by_cells.coordinates(mixture, len(cells.rows), numbers)) as built:
            data = by_cells.as_tensors(numbers)
            params = by_cells.priors(mixture, data, names)
            # No shape is fixed, so that one compiled density serves every K and every formula.
            flat = [
                pm.Flat(x, shape=data["sizes"][at])
                for at, x in enumerate(names)
                if x in mixture.free_sizes
            ]
            free = pt.concatenate(flat) if flat else pt.zeros(0)

            if family.predictor:
                coef = data["offset"] + (data["basis"] * free).sum(axis=-1)
                prior = pm.logp(pm.Normal.dist(data["mean"], data["sd"]), coef)
                pm.Potential("coef prior", data["power"] * prior)
                each = _log_kernels(family, coef, params, data)
            else:
                each = by_cells.log_densities(family, params, data)
            if "owners" in data:
                each = each.grouped(data["owners"], data["repeats"], data["counts"].size)

            if mixture.weighting.predictor:
                coef = data["weight_offset"] + (data["weight_basis"] * free).sum(axis=-1)
                z, count = (coef - coef.mean(axis=0)) / data["weight_sd"], coef.shape[0]
                normaliser = (count - 1) * pt.log(np.sqrt(2 * np.pi) * data["weight_sd"]).sum()
                pm.Potential("weight_coef prior", -(z**2).sum() / 2 - normaliser)
                each = replace(each.plus(coef, data["weight_design"]), weight_terms=coef.shape[1])
            else:
                each = by_cells.with_weights(each, params, data)
            return built, by_cells.observe(each, data)

    def _is_linear(self) -> np.ndarray:
        return np.repeat([each.name in self._linear.names for each in self._free], self._sizes)

    def to_points(self, params: Params) -> Array:
        linear, batch = self._linear, params["weights"].shape[:-1]
        scaled = linear.packing.pack(params)[..., linear.entries] @ linear.to_scaled.T
        # In their place, the coefficients get stand-ins of the right size.
        blanks = {
            name: np.zeros((*batch, self.mixture.free_sizes.get(name, 0))) for name in linear.names
        }
        points = super().to_points(params | blanks)
        points[..., self._is_linear()] = (scaled - linear.offset) @ linear.basis
        return points

    def to_params(self, points: Array) -> Params:
        linear, mixture, batch = self._linear, self.mixture, points.shape[:-1]
        scaled = linear.offset + points[..., self._is_linear()] @ linear.basis.T
        params = mixture.packing.unpack(np.zeros((*batch, len(linear.entries))))
        params |= linear.by_parameter(scaled @ linear.to_user.T)
        parts = np.split(points.reshape(-1, self.size), self._sizes.cumsum()[:-1], axis=-1)
        for each, (_, backward), part in zip(self._free, self._transforms, parts, strict=True):
            if each.name not in linear.names:
                params[each.name][...] = self._value(each, backward(part), batch)
        params = hold(params, mixture.fixed)
        if mixture.weighting.predictor:
            params["weight_coef"][..., 0, :] = 0
        return mixture.weighting.completed(params, self.cells)


def _log_kernels(family: Any, coef: Any, params: Tensors, data: Tensors) -> Likelihood:
    outcome, design, ones = data["outcome"], data["design"], pt.ones_like(data["outcome"])
    if "sigma" in params:  # the predictor is the residual, in sds
        sigma = params["sigma"][:, None]
        residual = pt.concatenate([pt.ones_like(sigma), -coef], axis=1) * (data["unit"] / sigma)
        columns = pt.concatenate([outcome[None], design])
        return Likelihood(-pt.log(sigma), ones[None], residual[:, None], columns, ones)
    cumulant = loops.SOFTPLUS if family.link.name == "logit" else loops.EXP
    statistics = outcome * design
    return Likelihood(coef, statistics, coef[:, None], design, data["size"], cumulant=cumulant)
