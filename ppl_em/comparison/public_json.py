"""The parts of the documented JSON."""

from typing import Any

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.checks.prior_sensitivity import PriorSensitivity
from ppl_em.data.covariates import RegressionData
from ppl_em.data.formulas import OPTIONS
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate, Fit
from ppl_em.methods.exact import Exact
from ppl_em.model.mixture import Mixture
from ppl_em.model.uncertainty import LAPLACE, Intervals, Uncertainty

FORMAT = 2
DIAGNOSTICS = ("mcse", "r_hat", "ess_bulk", "ess_tail", "mcse_lower", "mcse_upper", "error_in_mcse")


def plain(value: Any) -> Any:
    """Built-in types only, with null for NaN and infinity."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def by_parameter(mixture: Mixture, values: Any) -> dict[str, Any]:
    """A value for each quantity, arranged by parameter."""
    values = np.asarray(values)
    return mixture.packing.unpack(values[: len(mixture.estimated)]) | {"overall": values[-1]}


def _columns(mixture: Mixture, **columns: Any) -> dict[str, Any]:
    split = {key: by_parameter(mixture, values) for key, values in columns.items()}
    names = [*mixture.packing.shapes, "overall"]
    described = {name: {key: each[name] for key, each in split.items()} for name in names}
    return described | _derived(mixture, **columns)


def _derived(mixture: Mixture, **columns: Any) -> dict[str, Any]:
    quantities = {
        each.name: {key: values[each.place] for key, values in columns.items()}
        for each in mixture.derived
    }
    return {"quantities": quantities} if quantities else {}


def _intervals(mixture: Mixture, intervals: Intervals) -> dict[str, Any]:
    withheld = np.array(intervals.withheld, dtype=object)
    described = _columns(mixture, lower=intervals.lower, upper=intervals.upper, withheld=withheld)
    return described | ({"note": intervals.note} if intervals.note else {})


def _estimate(estimate: Estimate, values: Array) -> dict[str, Any]:
    described = by_parameter(estimate.model.mixture, values) | {
        "log_likelihood": estimate.log_likelihood
    }
    if estimate.log_posterior is not None:
        described["log_posterior"] = estimate.log_posterior
    described["converged"] = estimate.converged
    if isinstance(estimate, Fit):
        described |= {"steps": estimate.steps, "stop": estimate.stop}
        described["starts"] = [
            {"objective": start.objective, "steps": start.steps, "stop": start.stop}
            for start in estimate.starts
        ]
        described["optima"] = [
            each.params | {"objective": each.objective, "starts": each.starts}
            for each in estimate.optima
        ]
    if estimate.uncertainty:
        described |= _uncertainty(estimate.model.mixture, estimate.uncertainty)
    own = {"standard_error" if key == "se" else key: x for key, x in estimate.columns.items()}
    if estimate.uncertainty:
        own["withheld"] = np.array(estimate.uncertainty.default.withheld, dtype=object)
    return described | _derived(estimate.model.mixture, **own) | estimate.extras


def trace_json(fit: Fit) -> list[dict[str, Any]]:
    return plain(
        [
            {"step": step.number, **step.params, "log_likelihood": step.log_likelihood}
            | {
                "responsibilities": step.responsibilities,
                "expected": {"size": step.sizes} | step.totals,
            }
            for step in fit.trace
        ]
    )


def _uncertainty(mixture: Mixture, spread: Uncertainty) -> dict[str, Any]:
    intervals = {name: _intervals(mixture, each) for name, each in spread.intervals.items()}
    labels = dict(zip(mixture.quantities, mixture.packing.labels, strict=False))  # not symbols
    return {
        "standard_errors": by_parameter(mixture, spread.standard_errors),
        "missing_information": spread.missing_fraction,
        "plain_steps_per_digit": spread.predicted_steps,
        "interval": _intervals(mixture, spread.default),
        "intervals": intervals,
        "profiles": {
            labels.get(name, name): {"value": x, "log_likelihood_drop": -y}
            for name, (x, y) in spread.curves.items()
        },
        "determined": {
            name: dict(zip(("estimate", "lower", "upper"), each, strict=True))
            for name, each in spread.determined.items()
        },
    } | ({"laplace": intervals[LAPLACE]} if LAPLACE in intervals else {})


def answer(mixture: Mixture, fit: object, columns: dict[str, Array]) -> dict[str, Any]:
    """One method's point estimate or distribution."""
    if isinstance(fit, Estimate):
        return _estimate(fit, columns["value"])
    if isinstance(fit, Draws):
        keys = ("divergences", "converged", "attempts", "mode_masses", "pareto_k")
        # Null where they mean nothing, so that one program can read every method's draws.
        lacking = {key: np.nan * fit.r_hat for key in DIAGNOSTICS if key not in columns}
        described = _columns(mixture, **columns, **lacking, r_hat_unsorted=fit.r_hat_unsorted)
        return described | {key: getattr(fit, key) for key in keys} | fit.extras
    assert isinstance(fit, Exact)
    return {"log_evidence": fit.log_evidence} | _columns(mixture, **columns)


def pull(mixture: Mixture, each: PriorSensitivity) -> dict[str, Any]:
    described = {key: getattr(each, key) for key in ("name", "prior", "method", "reliable")}
    return described | _columns(
        mixture, map=each.map, mean=each.mean, lower=each.lower, upper=each.upper
    )


def regression(mixture: Mixture, data: RegressionData) -> dict[str, Any]:
    """The formulas, and the names along the last axis of each kind of coefficient."""
    coords = mixture.packing.coords
    named = (x for x in mixture.packing.parameters if x.dims and x.dims[0].endswith("term"))
    return {
        "formulas": {name: getattr(data.formulas, name) or None for name in OPTIONS},
        "terms": {each.name: coords[each.dims[0]] for each in named},
        "rows": int(data.frequencies.sum()),
        "groups": data.groups or None,
    }
