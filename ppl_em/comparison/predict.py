"""What each method makes of new rows: their memberships and log score, or their outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from ppl_em.comparison.outcome import predict_outcome
from ppl_em.comparison.public_json import plain
from ppl_em.data.observations import Array, Data
from ppl_em.em.average import Learnt, pooled, predictive
from ppl_em.model.cells import Cells
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model
from ppl_em.phrases import listing, number, rounding
from ppl_em.printing import aligned, wrapped

WORK = 5e7  # draws × rows × components for one method, beyond which the draws are thinned
OUTCOME_WORK = 2e5  # the same for an outcome, whose limits take many passes
FEWEST_DRAWS = 100
MOST_LINES = 30  # of the printed table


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


def predict(model: Model, data: Data, params: Params) -> Prediction:
    """By one set of parameters, or by draws."""
    mixture, rows = model.mixture, data.row_cells
    cells = mixture.cells(data, keep_empty=True)
    learnt = _learnt_of_groups(model, data, cells)
    work = WORK if data.source.has_outcome else OUTCOME_WORK
    most = int(work / (len(cells.rows) * mixture.components))
    points = pooled(mixture, params, max(most, FEWEST_DRAWS))
    if data.source.has_outcome:
        shares, logs = predictive(mixture, cells, points, learnt)
        score = float(cells.counts @ np.where(cells.counts > 0, logs, 0))
        return Prediction(score, shares.T[rows], logs[rows], len(points))
    shares, outcome = predict_outcome(mixture, cells, points, learnt)
    mean, lower, upper = outcome[:, data.plain.row_cells]
    return Prediction(np.nan, shares.T[rows], np.nan * mean, len(points), mean, lower, upper)


def _learnt_of_groups(model: Model, data: Data, cells: Cells) -> Learnt | None:
    """A group that was fitted keeps its component, so its memberships stand in for the weights."""
    mixture, fitted = model.mixture, pd.Index(model.data.groups).get_indexer(list(data.groups))
    if (fitted < 0).all():
        return None
    earlier = mixture.cells(model.data, keep_empty=True).subset(fitted)

    def learnt(params: Params) -> Array:
        log_memberships = log_softmax(mixture.log_joint(earlier, params), axis=-2)
        return np.where(fitted < 0, 0, log_memberships - mixture.log_weights(cells, params))

    return learnt


def likeliest_of(memberships: Array, names: tuple[str, ...]) -> list[str | None]:
    """Each row's likeliest component, if any can give it."""
    chosen = np.array(names, object)[memberships.argmax(axis=1)]
    chosen[np.isnan(memberships).any(axis=1)] = None
    return chosen.tolist()


@dataclass(eq=False, repr=False)
class Predicted(dict[str, Prediction]):
    """A prediction for each method."""

    data: Data
    component_names: tuple[str, ...]
    labels: dict[str, str]  # of the methods
    doubt: str | None  # why the fit's parameters, and so the memberships, are no estimates

    def table(self) -> pd.DataFrame:
        """A row for each new row, with columns such as mle[1], and mle_mean or mle_log_density."""
        columns: dict[str, Any] = {}
        for method, each in self.items():
            names = (f"{method}[{name}]" for name in self.component_names)
            columns |= zip(names, each.memberships.T, strict=True)
            if each.mean is None:
                columns[f"{method}_log_density"] = each.log_densities
            else:
                columns |= {f"{method}_{x}": getattr(each, x) for x in ("mean", "lower", "upper")}
        first = next(iter(self.values())).memberships
        return pd.DataFrame(columns).assign(likeliest=likeliest_of(first, self.component_names))

    def to_json(self) -> dict[str, Any]:
        content = {}
        for method, each in self.items():
            likeliest = likeliest_of(each.memberships, self.component_names)
            content[method] = vars(each) | {"likeliest": likeliest, "doubt": self.doubt}
        return plain(content)

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        data, header = self.data, ["row", "", "mean", "95% interval"]
        if data.source.has_outcome:
            scores, header = [["", "log score", "per observation"]], header[:2]
            for method, each in self.items():
                both = (number(each.log_score / size, digits=6) for size in (1, data.observations))
                scores.append([self.labels[method], *both])
            yield from aligned(scores)
            yield "The log score is the log probability of the new rows. Higher is better.\n"
        shown = min(size := len(data.row_cells), MOST_LINES // len(self))
        rows = [
            [row + 1, self.labels[method], *_cells(each, row)]
            for row in range(shown)
            for method, each in self.items()
        ]
        yield from aligned([header + [f"P({name})" for name in self.component_names], *rows])
        if not data.source.has_outcome:
            yield "Only an interval from draws allows for the parameters' uncertainty."
        if shown < size:
            yield f"These are the first of {size:,} rows; --out, --json and .table() have all."
        for method, each in self.items():
            if lost := [*map(str, np.flatnonzero(np.isinf(each.log_densities)) + 1)]:
                which = f"{'rows' if lost[1:] else 'row'} {listing(lost)}"
                yield wrapped(f"{self.labels[method]} gives probability zero to {which}.")
        if self.doubt:
            yield wrapped(f"Not all the parameters behind these are estimates: {self.doubt}.")


def _cells(each: Prediction, row: int) -> Iterator[str]:
    if each.mean is not None:
        mean, lower, upper = numbers = np.array([each.mean, each.lower, each.upper])[:, row]
        write = rounding(numbers[None])
        limit = "{:,.0f}".format if lower % 1 == upper % 1 == 0 else write
        yield write(mean)
        yield f"{limit(lower)} to {limit(upper)}"
    for chance in each.memberships[row]:
        yield f"{chance:.3f}".replace("nan", "–")
