"""A regression's own versions of what `model/` does for every mixture."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array, Indices
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.model import identifiability, labels
from ppl_em.model.default_prior import standard_prior
from ppl_em.model.identifiability import Jacobian, rounding_of
from ppl_em.model.parameters import Params
from ppl_em.model.priors import Dirichlet, Prior
from ppl_em.model.regression.derivatives import Derivatives
from ppl_em.model.regression.family import Regression
from ppl_em.model.regression.mixture import RegressionMixture
from ppl_em.model.regression.newton import unscaling
from ppl_em.model.regression.priors import RegressionPrior, coefficient_priors, weight_prior
from ppl_em.model.regression.units import Units
from ppl_em.model.simulate import replicate_cells
from ppl_em.model.spacing import spaced

# The default prior


@standard_prior.register
def _(family: Regression, cells: Units, components: int, strength: float = 1) -> Prior:
    if family.glm:
        rows = replace(cells.rows, counts=cells.by_row(cells.counts))
        own = coefficient_priors(family.glm, rows, components, strength)
    else:
        own = standard_prior(family.component, cells.sorted_rows(), components, strength).components
    of_weights = weight_prior(family.scaling, cells, strength) if family.weights_by else None
    return RegressionPrior(Dirichlet(np.full(components, float(strength))), own, of_weights)


# The order of the components


@labels.exchangeable.register
def _(mixture: RegressionMixture) -> list[Indices]:
    """A shared coefficient tells no components apart, and a held weight_coef tells them all."""
    if "weight_coef" in mixture.fixed:
        return [*np.arange(mixture.components)[:, None]]
    plain = mixture.plain
    if not mixture.family.glm:
        return labels.exchangeable(plain)
    own = [value for name, value in mixture.fixed.items() if name != "shared_coef"]
    return labels.alike(mixture, [mixture.prior.weights.alpha, *own])


@labels.needs_matching.register
def _(mixture: RegressionMixture, like: Params) -> bool:
    """Regressions that cross have no order by their means."""
    if not (glm := mixture.family.glm):
        return labels.needs_matching(mixture.plain, like)
    means = glm.scaled(like)[:, 0]
    return bool(glm.varying) or ("sigma" in like and labels.nested(means, like["sigma"]))


@labels.features.register
def _(mixture: RegressionMixture, params: Params, like: Params) -> Array:
    if not (glm := mixture.family.glm):
        return labels.features(mixture.plain, params, like)
    centred = glm.scaled(params) - glm.scaled(like).mean(axis=0)
    if "sigma" not in like:
        return centred
    logs = np.log(np.maximum(params["sigma"], 1e-300))[..., None]
    return np.concatenate([centred / like["sigma"].mean(), logs], axis=-1)


# Simulation


@replicate_cells.register
def _(
    family: Regression, params: Params, like: Units, replicates: int, rng: np.random.Generator
) -> Units:
    if like.by_row(like.counts).sum() > LIMITS["rows"]:
        raise InputError(f"cannot simulate more than {LIMITS['rows']:,} such observations")
    cells = like.expanded()
    hidden = np.array([family.hidden(params, cells, rng) for _ in range(replicates)])
    values = np.array([family.draw_rows(params, cells, each, rng) for each in hidden])
    return family.with_rows(cells, values, hidden)


# Identifiability


@identifiability.simulated.register
def _simulated(
    mixture: RegressionMixture,
    cells: Units,
    like: Indices,
    params: Params,
    rng: np.random.Generator,
) -> Units:
    family, cells = mixture.family, cells.subset(like)
    if cells.sizes is not None:  # a repeated row would have one outcome; a few show all they can
        rows = replace(cells.rows, counts=np.minimum(cells.rows.counts, 4 * len(params["weights"])))
        cells = replace(cells, rows=rows)
    cells = replace(cells, counts=np.ones(len(cells))).expanded()
    hidden = rng.integers(len(params["weights"]), size=len(cells))
    hidden = np.where(cells.labels == UNKNOWN, hidden, cells.labels)
    return family.with_rows(cells, family.draw_rows(params, cells, hidden, rng), hidden)


@identifiability.jacobian.register
def _(mixture: RegressionMixture, cells: Units, rng: np.random.Generator) -> Jacobian:
    size = mixture.dimension
    params = _generic_point(mixture, cells, rng)
    at = Derivatives(mixture, cells, params)
    # A few cells usually prove that the rank is full. If not, every one of them has its turn.
    few = np.resize(spaced(len(cells), 4 * size + 20), 4 * size + 20)
    every = np.tile(
        np.arange(len(cells)), max(200 * size // cells.lines, 16 * size // len(cells), 1)
    )
    parts = -(-len(every) * cells.lines * size * mixture.components // (len(cells) * 2**21))

    def batches() -> Iterator[tuple[Array, float]]:
        for like in (few, *np.array_split(every, min(parts, len(every)))):
            outcomes = _simulated(mixture, cells, like, params, rng)
            scores = (at.slopes(outcomes) * at.responsibilities(outcomes)[:, None]).sum(axis=0)
            yield scores.T @ at.directions, rounding_of(mixture.family.component)

    point = mixture.packing.pack(params)
    return Jacobian(batches(), lambda steps: point + steps @ (at.to_user @ at.directions).T)


def _generic_point(mixture: RegressionMixture, cells: Units, rng: np.random.Generator) -> Params:
    family, count = mixture.family, mixture.components
    if glm := family.glm:
        params = family.level(cells, (count,)) | {"weights": rng.dirichlet(np.full(count, 20.0))}
        scaled = glm.scaled(params) * np.eye(len(glm.scaling))[0]
        # Whatever the data's own rates, components that are far apart give the surest rank.
        scaled[:, 0] = 3 * (np.arange(count) - (count - 1) / 2) * glm.unit / count**0.5 + (
            scaled[:, 0] if "sigma" in params else 0
        )
        scaled += rng.uniform(-0.5, 0.5, scaled.shape) * glm.unit
        scaled[:, 1 + len(glm.varying) :] = scaled[0, 1 + len(glm.varying) :]
        params |= glm.unscaled(scaled)
    else:
        params = identifiability.generic_point(mixture.plain, cells.sorted_rows(), rng)
    if family.weights_by:
        coef = rng.uniform(-1, 1, (count, len(family.scaling))) @ unscaling(family.scaling)
        params["weight_coef"] = coef - coef[0]
    return family.with_weights(mixture.hold(params), cells)
