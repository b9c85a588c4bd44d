"""What each method makes of new rows: their memberships and log score, or their outcome."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from ppl_em.comparison.outcome import predict_outcome
from ppl_em.comparison.public_json import plain
from ppl_em.data.observations import Array, Data
from ppl_em.em.average import Learnt, pooled, predictive
from ppl_em.methods.job import Answer
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model
from ppl_em.phrases import listing

WORK = 5e7  # draws × cells × components for one method, beyond which the draws are thinned
OUTCOME_WORK = 1e6  # the same for an outcome, whose limits take many passes
FEWEST_DRAWS = 100
OUTCOME_KEYS = ("mean", "lower", "upper")


@dataclass(frozen=True, eq=False)
class Prediction:
    """One method's. A row that it rules out has NaN memberships and a log density of −∞."""

    log_score: float  # the sum of the log densities, each row counted as often as it occurs
    memberships: Array  # (row, K): P(component | row)
    log_densities: Array  # (row,); where rows are grouped, that of the row's whole group
    draws: int  # how many were averaged; 1 for a point estimate
    # Only where the rows have no outcome, and so no log score: its mean and its 95% interval.
    mean: Array | None = None
    lower: Array | None = None
    upper: Array | None = None


def likeliest_of(memberships: Array, names: tuple[str, ...]) -> list[str | None]:
    """Each row's likeliest component, if any can give it."""
    chosen = np.array(names, object)[memberships.argmax(axis=1)]
    chosen[np.isnan(memberships).any(axis=1)] = None
    return chosen.tolist()


class Predicted(dict[str, Prediction]):
    """A prediction for each method."""

    def __init__(self, model: Model, data: Data, fits: dict[str, Answer], doubt: str | None):
        mixture = model.mixture
        self.data, self.component_names = data, mixture.names
        self.doubt = doubt  # why the fit's parameters, and so the memberships, are no estimates
        cells = mixture.cells(data, keep_empty=True)
        learnt = _learnt_of_groups(model, data, cells)
        most = max(int(WORK / (len(cells) * mixture.components)), FEWEST_DRAWS)
        for method, answer in fits.items():
            if not data.source.has_outcome:
                self[method] = self._of_outcome(mixture, cells, answer.params, learnt)
                continue
            points = pooled(mixture, answer.params, most)
            shares, logs = predictive(mixture, cells, points, learnt)
            score = float(cells.counts @ np.where(cells.counts > 0, logs, 0))
            rows = data.row_cells
            self[method] = Prediction(score, shares.T[rows], logs[rows], len(points))

    def _of_outcome(
        self, mixture: Mixture, cells: Cells, params: Params, learnt: Learnt | None
    ) -> Prediction:
        most = int(OUTCOME_WORK / (len(cells.rows) * mixture.components))
        points = pooled(mixture, params, max(most, FEWEST_DRAWS))
        shares, outcome = predict_outcome(mixture, cells, points, learnt)
        memberships, unknown = (
            shares.T[self.data.row_cells],
            np.full(len(self.data.row_cells), np.nan),
        )
        mean, lower, upper = outcome[:, self.data.plain.row_cells]
        return Prediction(np.nan, memberships, unknown, len(points), mean, lower, upper)

    def table(self) -> pd.DataFrame:
        """A row for each new row, with columns such as mle[1], and mle_mean or mle_log_density."""
        columns: dict[str, Array] = {}
        for method, each in self.items():
            names = (f"{method}[{name}]" for name in self.component_names)
            columns |= zip(names, each.memberships.T, strict=True)
            if each.mean is None:
                columns[f"{method}_log_density"] = each.log_densities
            else:
                columns |= {f"{method}_{key}": vars(each)[key] for key in OUTCOME_KEYS}
        first = next(iter(self.values())).memberships
        return pd.DataFrame(columns).assign(likeliest=likeliest_of(first, self.component_names))

    def cautions(self, labels: dict[str, str]) -> list[str]:
        cautions = [
            f"{labels.get(method, method)} gives probability zero to "
            f"{'rows' if len(rows) > 1 else 'row'} {listing(rows)}."
            for method, each in self.items()
            if (rows := [*map(str, np.flatnonzero(np.isinf(each.log_densities)) + 1)])
        ]
        doubt = f"The memberships rest on parameters that are not all estimates: {self.doubt}."
        return [*cautions, doubt] if self.doubt else cautions

    def to_json(self) -> dict[str, Any]:
        doubt = {"doubt": self.doubt}
        likeliest = {
            method: {"likeliest": likeliest_of(each.memberships, self.component_names)}
            for method, each in self.items()
        }
        return plain({name: vars(each) | likeliest[name] | doubt for name, each in self.items()})

    def __repr__(self) -> str:
        if not self.data.source.has_outcome:
            return "\n\n".join([repr(self.table()), *self.cautions({})])
        scores = "; ".join(f"{method} {each.log_score:.6g}" for method, each in self.items())
        return "\n\n".join([f"Log score: {scores}", repr(self.table()), *self.cautions({})])


def _learnt_of_groups(model: Model, data: Data, cells: Cells) -> Learnt | None:
    """A group that was fitted keeps its component, so its memberships stand in for the weights."""
    mixture = model.mixture
    fitted = pd.Index(model.data.groups).get_indexer(list(data.groups))
    seen = np.flatnonzero(fitted >= 0)
    if not len(seen):
        return None
    earlier = mixture.cells(model.data, keep_empty=True).subset(fitted[seen])

    def learnt(params: Params) -> Array:
        log_memberships = log_softmax(mixture.log_joint(earlier, params), axis=-2)
        log_weights = mixture.log_weights(cells.subset(seen), params)
        change = np.zeros((*log_memberships.shape[:-1], len(cells)))
        change[..., seen] = log_memberships - log_weights
        return change

    return learnt
