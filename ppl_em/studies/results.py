"""Everything that a study found, as tables."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import pandas as pd

import ppl_em
from ppl_em.model.words import Words
from ppl_em.phrases import counted, listing
from ppl_em.studies.calibration import LIKELIHOOD, judge_ranks
from ppl_em.studies.journal import Outline
from ppl_em.studies.opening import opening
from ppl_em.studies.replicates import Tables
from ppl_em.studies.scores import score
from ppl_em.studies.standings import rank_methods

CHECKS = (
    "log_score",
    "regret",
    "boundary",
    "collapsed",
    "missed",
    "r_hat",
    "ess_bulk",
    "divergences",
)
INTERVALS = ("method", "interval", "quantity", "lower", "upper", "covered", "withheld")
KINDS = dict.fromkeys(("boundary", "collapsed", "divergences", "covered"), "Int64")
KINDS |= dict.fromkeys(("method", "status", "reason", "interval", "quantity", "withheld"), "object")


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Every table begins with the columns that name the setting."""

    outline: Outline  # the plan, the truths and the priors: what study.json holds
    batches: list[Tables]

    def _rows(self, name: str, *columns: str) -> pd.DataFrame:
        """In one order, whichever way round the batches finished."""
        rows = [row for batch in self.batches for row in batch.get(name, ())]
        table = pd.DataFrame(rows, columns=["setting", "replicate", *columns])
        table = table.astype({column: KINDS[column] for column in KINDS.keys() & columns})
        return self._named(table.sort_values(["setting", "replicate"]))

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.settings.reset_index().merge(table, how="right", on="setting")

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """A row for each replicate and method."""
        first = "method", "data_seed", "status", "reason"
        return self._rows("replicates", *first, *self.truths, *CHECKS, "seconds")

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """A row for each interval that was wanted."""
        return self._rows("intervals", *INTERVALS)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """A row for each data set of the calibration."""
        return self._rows("ranks", "status", "reason", *self.quantities, LIKELIHOOD)

    @property
    def parameters(self) -> dict[str, list[str]]:
        """The entries of each that are estimated."""
        return {name: own for name, own in self.outline["parameters"].items() if name != "overall"}

    @property
    def quantities(self) -> list[str]:
        return [*chain(*self.outline["parameters"].values())]

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The points of the grid, by number."""
        labels = [each["labels"] for each in self.outline["settings"]]
        return pd.DataFrame(labels).set_index("setting")

    @cached_property
    def labels(self) -> dict[str, str]:
        """Of each method. The MLE goes by the name of its algorithm here."""
        # Version 0.1.0 saved no labels.
        saved = {"map": "MAP", "posterior": "Posterior"} | self.outline.get("labels", {})
        return {
            name: "EM" if name == "mle" else saved[name] for name in self.outline["plan"]["methods"]
        }

    @cached_property
    def words(self) -> Words:
        ours = Words(observation=self.outline["observation"])
        return ours.renamed(self.outline.get("nouns", {}))

    def with_interval_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each kind of interval gains its method's name, if another method gives that kind too."""
        shared = table.groupby("interval")["method"].transform("nunique") > 1
        names = [
            f"{self.labels[method]} {kind}"
            for method, kind in table[["method", "interval"]].to_numpy()
        ]
        return table.assign(interval=table["interval"].mask(shared, names))

    @cached_property
    def truths(self) -> pd.DataFrame:
        return pd.DataFrame([s["truth"] for s in self.outline["settings"]], self.settings.index)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each score, with its Monte Carlo standard error."""
        return self._named(
            score(self.replicates, self.intervals, self.truths, self.outline["parameters"])
        )

    @cached_property
    def standings(self) -> pd.DataFrame:
        """How each method stands against the best, in each setting and contest."""
        return self._named(rank_methods(self.replicates, self.truths, self.parameters))

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """Whether the ranks are uniform, for each setting and quantity."""
        return self._named(judge_ranks(self.ranks, [*self.quantities, LIKELIHOOD]))

    @cached_property
    def opening(self) -> tuple[str, ...]:
        """Where each method wins, in sentences."""
        return opening(self)

    @cached_property
    def varied(self) -> list[str]:
        """What the grid varies; the number of trials, if nothing."""
        axes = [name for name, values in self.settings.items() if values.nunique() > 1]
        return axes or ["trials"]

    def nouns(self, axis: str) -> tuple[str, str]:
        """What the axis "trials" or "flips" counts: for one, and for several."""
        if axis == "trials":
            return self.words.observation, self.words.observations
        return self.words.say("flip"), self.words.say("flips")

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
