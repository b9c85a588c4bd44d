"""What latent classes share, whether their items have two answers or more."""

from math import prod

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.parameters import Params


class Items(Family):
    """Values are each answer's place among those of its item, from 0, or NaN.

    Items are independent within a class, and `p` holds the chances of their answers.
    """

    layout, outcome_columns, discrete = "latent-class", slice(None), True

    def _sizes(self, values: Array) -> list[int]:
        """How many answers each item has."""
        return [*map(len, self.answers)] or [2] * values.shape[-1]

    def curvature(self, params: Params, statistics: Array, shares: Array) -> Array:
        """That of a log is minus the square of its gradient, and no two p interact."""
        diagonal = np.vecdot(self.score(params, statistics)["p"] ** 2, shares[:, None])
        return -np.nan_to_num(diagonal, posinf=0)[..., None] * np.eye(diagonal.shape[-1])

    def outcomes(self, params: Params, design: Array, most: int) -> Array | None:
        answered = design == 0
        sizes = np.compress(answered, self._sizes(design)).tolist()
        if (count := prod(sizes)) > most:
            return None
        values = np.tile(design, (count, 1))
        values[:, answered] = np.indices(sizes).reshape(len(sizes), count).T
        return values

    def divisor(self, values: Array) -> Array:
        return np.maximum(~np.isnan(values) @ np.subtract(self._sizes(values), 1.0), 1.0)

    def cdf(self, params: Params, design: Array, outcomes: Array) -> Array:
        """The sum of the answers' places, built up one item at a time."""
        sizes, each = self._sizes(design), self.answer_chances(params)
        chances, firsts = np.ones((*each.shape[:-1], 1)), np.cumsum(sizes) - sizes
        for item in np.flatnonzero(design == 0):
            before, sums = chances, chances.shape[-1]
            chances = np.zeros((*each.shape[:-1], sums + sizes[item] - 1))
            for place in range(sizes[item]):
                chances[..., place : place + sums] += before * each[..., firsts[item] + place, None]
        return chances @ (np.arange(chances.shape[-1])[:, None] <= outcomes)

    def determined(self, params: Params, cells: Cells) -> dict[str, tuple[Array, float]]:
        overall = (params["weights"][..., None] * params["p"]).sum(axis=-2)
        answered = cells.counts @ ~np.isnan(cells.values)
        answers = self.answers or [("yes",)] * len(answered)
        entries = [(item, answer) for item, own in enumerate(answers) for answer in own]
        return {
            f"overall chance of {answer} on item {item + 1}": (overall[..., at], answered[item])
            for at, (item, answer) in enumerate(entries)
            if answered[item]
        }
