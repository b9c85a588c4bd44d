"""Everything that one comparison found. Arrays follow `Mixture.quantities`."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

import ppl_em
from ppl_em.bayes.draws import Draws
from ppl_em.checks import item_fit
from ppl_em.checks.classification import Classification, classify
from ppl_em.checks.predictive import Predictions
from ppl_em.checks.prior_sensitivity import PriorSensitivity
from ppl_em.checks.sampler import error_in_mcse
from ppl_em.comparison import public_json
from ppl_em.comparison.predict import Predicted, predict
from ppl_em.data.observations import Array, Data
from ppl_em.em.average import pooled
from ppl_em.em.result import Estimate, Fit
from ppl_em.em.step import e_step
from ppl_em.errors import InputError
from ppl_em.findings import Finding
from ppl_em.methods.exact import Exact
from ppl_em.methods.job import Answer
from ppl_em.model.mixture import Mixture
from ppl_em.model.specify import Model
from ppl_em.model.uncertainty import Uncertainty

if TYPE_CHECKING:
    from xarray import DataTree

Kind = TypeVar("Kind")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    model: Model
    seed: int
    estimate: Fit  # EM's own answer, on which the checks rest: the MLE, or after MAP-EM the MAP
    fits: dict[str, Answer]  # by method
    labels: dict[str, str]  # of every method that was asked for
    skipped: dict[str, str] = field(default_factory=dict)  # why a method could not serve
    seconds: dict[str, float] = field(default_factory=dict)
    exact: Exact | None = None  # the method's answer; or, where it is cheap, a check on samplers
    predictions: Predictions | None = None
    pulls: tuple[PriorSensitivity, ...] = ()
    findings: tuple[Finding, ...] = ()
    explanation: tuple[str, ...] = ()  # what the methods found and why they differ, in sentences
    command: str = ""  # repeats the analysis
    versions: dict[str, str] = field(default_factory=dict)
    # The numbers behind the report's lesson. They are worked out when first needed, and saved.
    lesson_arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def data(self) -> Data:
        return self.model.data

    @property
    def mixture(self) -> Mixture:
        return self.model.mixture

    def of_kind(self, kind: type[Kind]) -> dict[str, Kind]:
        return {name: each for name, each in self.fits.items() if isinstance(each, kind)}

    @property
    def mle(self) -> Fit | None:
        return self.of_kind(Fit).get("mle")

    @property
    def map(self) -> Estimate | None:
        return self.of_kind(Estimate).get("map")

    @property
    def draws(self) -> Draws | None:
        """Those of the first method that has any."""
        return next(iter(self.of_kind(Draws).values()), None)

    @property
    def samplers(self) -> dict[str, Draws]:
        """The draws that come from chains, and not from an approximation."""
        return {name: each for name, each in self.of_kind(Draws).items() if not each.approximate}

    @property
    def uncertainty(self) -> Uncertainty | None:
        """Of the MLE."""
        return self.mle.uncertainty if self.mle else None

    @cached_property
    def posterior(self) -> DataTree | None:
        """The relabelled draws with predictions and sampler statistics, for ArviZ."""
        from ppl_em.comparison.tree import posterior_tree

        return posterior_tree(self.model, self.draws, self.predictions) if self.draws else None

    def to_arviz(self, method: str = "posterior") -> Any:
        """A method's draws with every group that ArviZ uses, of the type that `pm.sample` returns.

        It is built anew on each call. For large data the draws are thinned, with a warning.
        """
        from ppl_em.comparison.tree import to_arviz

        drawn = [name for name, each in self.fits.items() if not isinstance(each, Estimate)]
        if method not in drawn:
            advice = f"choose from {', '.join(drawn)}" if drawn else "run compare to get some"
            raise InputError(f"this result has no draws by the method {method!r}; {advice}")
        return to_arviz(self.model, self.fits[method], self.seed)

    @cached_property
    def columns(self) -> dict[str, dict[str, Array]]:
        """Each method's numbers by quantity; and the exact posterior's, where that is known."""
        columns = {name: answer.columns for name, answer in self.fits.items()}
        if exact := self.exact:
            columns["exact"] = exact.columns
            for name, draws in self.samplers.items():
                columns[name] = draws.columns | {"error_in_mcse": error_in_mcse(draws, exact)}
        return columns

    def numbers(self, method: str, place: int) -> Array:
        """One quantity's estimate or mean, and its 95% limits or NaN."""
        own = self.columns[method]
        keys = "value" if "value" in own else "mean", "lower", "upper"
        values = np.array([own[key][place] if key in own else np.nan for key in keys])
        return self.mixture.as_written(place, values)

    @cached_property
    def classification(self) -> Classification:
        """Entropy and average membership, at EM's estimate."""
        return classify(self.estimate)

    @cached_property
    def pattern_fit(self) -> item_fit.PatternFit | None:
        """G² and X² over the patterns of answers, for latent classes without labels."""
        return item_fit.pattern_fit(self.estimate)

    @cached_property
    def pair_residuals(self) -> pd.DataFrame | None:
        """A row for each pair of items, the worst first; for latent classes."""
        return item_fit.pair_residuals(self.estimate) if item_fit.item_sizes(self.model) else None

    @property
    def criteria(self) -> dict[str, float]:
        """The MLE's number of free parameters, AIC and BIC; empty if there is no MLE."""
        return self.mle.criteria if self.mle else {}

    def summary(self) -> pd.DataFrame:
        """A row for each parameter and the overall mean. Intervals are 95%; NaN is withheld."""
        table: dict[str, Array] = {}
        for method, own in self.columns.items():
            prefix = "" if method == "posterior" else f"{method}_"  # it has ArviZ's own names
            table |= {method if key == "value" else prefix + key: x for key, x in own.items()}
        table = {name: self.mixture.as_written(..., values) for name, values in table.items()}
        return pd.DataFrame(table, pd.Index(self.mixture.quantities, name="quantity"))

    @cached_property
    def shares(self) -> dict[str, Array]:
        """`memberships` by method: (row, K)."""
        packing = self.mixture.packing
        shares = {
            "mle" if self.estimate.log_posterior is None else "map": self.estimate.responsibilities
        }
        for method, draws in self.of_kind(Draws).items():
            cells = self.mixture.cells(self.data, keep_empty=True)
            some = pooled(self.mixture, draws.params, 1_000 if len(cells) < 10_000 else 100)
            each = (e_step(self.mixture, cells, packing.unpack(point))[0] for point in some)
            shares[method] = (sum(each, np.zeros((1, 1))) / len(some)).T[self.data.row_cells]
        return shares

    def memberships(self) -> pd.DataFrame:
        """P(component | row) for each row: at EM's estimate, and averaged over any draws."""
        columns = {
            f"{method}[{name}]": values[:, k]
            for method, values in self.shares.items()
            for k, name in enumerate(self.mixture.names)
        }
        return pd.DataFrame(columns)

    def predict(self, new: Any, **reading: Any) -> Predicted:
        """Each method's memberships and log score for new rows. Options are those of `read`."""
        data = self.mixture.read_new(new, self.data, **reading)
        predicted = Predicted(data, self.mixture.names, self.labels, self.estimate.doubt)
        for method, answer in self.fits.items():
            predicted[method] = predict(self.model, data, answer.params)
        return predicted

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints. It runs any bootstrap that has not been read yet."""
        if self.uncertainty:
            _ = dict(self.uncertainty.intervals)
        return public_json.of_result(self)

    @property
    def uses_prior(self) -> bool:
        return any(
            not isinstance(each, Estimate) or each.log_posterior is not None
            for each in self.fits.values()
        )

    # Shorthands for public functions, which load only when called.

    def html(self) -> str:
        """The report, as one page that needs no network."""
        return ppl_em.html(self)

    def figures(self) -> dict[str, Any]:
        """Each figure of the report, by name."""
        return ppl_em.figures(self)

    def plot(self, kind: str = "dist", **options: Any) -> Any:
        """ArviZ's "dist", "pair" or "forest" plot of the draws, with the estimates marked."""
        return ppl_em.plot(self, kind, **options)

    def save(self, folder: str | PathLike[str], *, report: bool = True) -> Path:
        """Write every file or none. Earlier results are replaced; no other file ever is."""
        return ppl_em.save(self, folder, report=report)

    def _repr_html_(self) -> str:
        return ppl_em.html(self, brief=True)

    def details(self) -> str:
        """What `--details` prints: the text of `print(result)`, and all that it leaves out."""
        return ppl_em.as_text(self, details=True)

    def __repr__(self) -> str:
        return ppl_em.as_text(self)
