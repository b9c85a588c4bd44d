"""Everything that a study found, as tables."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

import ppl_em
from ppl_em.methods import METHODS
from ppl_em.model.words import Words
from ppl_em.phrases import counted, listing
from ppl_em.studies.calibration import LIKELIHOOD, judge_ranks
from ppl_em.studies.journal import Outline
from ppl_em.studies.opening import opening
from ppl_em.studies.replicates import Tables
from ppl_em.studies.scores import score
from ppl_em.studies.standings import rank_methods

CHECKS = ("boundary", "collapsed", "missed", "r_hat", "ess_bulk", "divergences")
WHOLE = ("boundary", "collapsed", "divergences", "covered")
TEXT = ("method", "status", "reason", "interval", "quantity", "withheld")


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Every table begins with the columns that name the setting."""

    outline: Outline  # the plan, the truths and the priors: what study.json holds
    replicates: pd.DataFrame  # a row for each replicate and method
    intervals: pd.DataFrame  # a row for each interval that was wanted
    ranks: pd.DataFrame  # a row for each data set of the calibration

    @classmethod
    def gather(cls, outline: Outline, batches: list[Tables]) -> Self:
        """Put the rows in one order, whichever way round the batches finished."""
        labels = pd.DataFrame([each["labels"] for each in outline["settings"]])
        quantities = outline["settings"][0]["truth"]
        ranked = [name for names in outline["parameters"].values() for name in names]
        columns = {
            "replicates": [
                *("method", "data_seed", "status", "reason", *quantities),
                *("log_score", "regret", *CHECKS, "seconds"),
            ],
            "intervals": [
                *("method", "interval", "quantity"),
                *("lower", "upper", "covered", "withheld"),
            ],
            "ranks": ["status", "reason", *ranked, LIKELIHOOD],
        }
        tables = {}
        for name, own in columns.items():
            rows = [row for batch in batches for row in batch.get(name, ())]
            rows.sort(key=lambda row: (row["setting"], row["replicate"]))
            table = pd.DataFrame(rows, columns=["setting", "replicate", *own])
            kinds = {c: object if c in TEXT else "Int64" for c in own if c in (*TEXT, *WHOLE)}
            tables[name] = labels.merge(table.astype(kinds), how="right", on="setting")
        return cls(outline, **tables)

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The points of the grid, by number."""
        labels = [each["labels"] for each in self.outline["settings"]]
        return pd.DataFrame(labels).set_index("setting")

    @cached_property
    def labels(self) -> dict[str, str]:
        """Of each method. The MLE goes by the name of its algorithm here."""
        names = self.outline["plan"]["methods"]
        listed = {name: METHODS[name].label if name in METHODS else name for name in names}
        return listed | self.outline.get("labels", {}) | ({"mle": "EM"} if "mle" in names else {})

    @cached_property
    def words(self) -> Words:
        ours = Words(observation=self.outline["observation"])
        return ours.renamed(self.outline.get("nouns", {}))

    def nouns(self, axis: str) -> tuple[str, str]:
        """What the axis "trials" or "flips" counts: for one, and for several."""
        if axis == "trials":
            return self.words.observation, self.words.observations
        return self.words.say("flip"), self.words.say("flips")

    @cached_property
    def _shared_intervals(self) -> set[str]:
        methods = self.intervals.groupby("interval")["method"].nunique()
        return set(methods.index[methods > 1])

    def interval_name(self, method: str, kind: str) -> str:
        """The kind of interval, and its method too if another gives the same kind."""
        return f"{self.labels[method]} {kind}" if kind in self._shared_intervals else kind

    def with_interval_names(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(interval=[*map(self.interval_name, table["method"], table["interval"])])

    @cached_property
    def truths(self) -> pd.DataFrame:
        return pd.DataFrame([s["truth"] for s in self.outline["settings"]], self.settings.index)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each score, with its Monte Carlo standard error."""
        parameters = self.outline["parameters"]
        return self._named(score(self.replicates, self.intervals, self.truths, parameters))

    @cached_property
    def standings(self) -> pd.DataFrame:
        """How each method stands against the best, in each setting and contest."""
        return self._named(rank_methods(self.replicates, self.truths, self.outline["parameters"]))

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """Whether the ranks are uniform, for each setting and quantity."""
        names = [name for names in self.outline["parameters"].values() for name in names]
        return self._named(judge_ranks(self.ranks, [*names, LIKELIHOOD]))

    @cached_property
    def opening(self) -> tuple[str, ...]:
        """Where each method wins, in sentences."""
        return opening(self)

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.settings.reset_index().merge(table, how="right", on="setting")

    @cached_property
    def varied(self) -> list[str]:
        """What the grid varies; the number of trials, if nothing."""
        axes = [name for name, values in self.settings.items() if values.nunique() > 1]
        return axes or ["trials"]

    def phrase(self, axis: str, values: list[Any]) -> str:
        """Some values on one axis of the grid, such as "10 and 30 trials"."""
        if axis in ("prior", "separation"):
            return f"{axis} {listing(map(str, values))}"
        last = counted(values[-1], *self.nouns(axis))
        return listing([*(f"{value:,}" for value in values[:-1]), last], 8)

    def name(self, setting: int, axes: list[str] | None = None) -> str:
        axes = self.varied if axes is None else axes
        return ", ".join(self.phrase(axis, [self.settings.at[setting, axis]]) for axis in axes)

    def summary(self) -> pd.DataFrame:
        """A row for each setting and method: the RMSE of each parameter, and the main scores."""
        scores = self.scores
        errors = (scores["score"] == "rmse") & scores["quantity"].isin(self.outline["parameters"])
        kept = scores[errors | scores["score"].isin(["regret", "boundary", "failed", "seconds"])]
        kept = kept.assign(column=(kept["score"] + " " + kept["quantity"]).str.strip())
        index = [*self.varied, "method"]
        return kept.pivot_table("value", index, "column", sort=False).rename_axis(columns=None)

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints. A number that is missing or infinite is null."""
        tables = {
            name: json.loads(getattr(self, name).to_json(orient="records", double_precision=15))
            for name in ("scores", "standings", "calibration")
        }
        return self.outline | {"opening": list(self.opening)} | tables

    def html(self) -> str:
        """The report, as one page that needs no network."""
        return ppl_em.html(self)

    def figures(self) -> dict[str, Any]:
        """Each figure of the report, by name."""
        return ppl_em.figures(self)

    def _repr_html_(self) -> str:
        return ppl_em.html(self, brief=True)

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format=lambda value: f"{value:.3g}", na_rep="–")
        return "\n\n".join([*self.opening, table])
