"""The documented JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.checks.item_fit import item_answers
from ppl_em.data.formulas import OPTIONS
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate, Fit
from ppl_em.model.mixture import Mixture
from ppl_em.model.uncertainty import LAPLACE, Intervals, Uncertainty

if TYPE_CHECKING:
    from ppl_em.comparison.result import Result

Json = dict[str, Any]

FORMAT = 2
NOT_RUN = "not run; ask for it with --bootstrap N"
DIAGNOSTICS = ("mcse", "r_hat", "ess_bulk", "ess_tail", "mcse_lower", "mcse_upper", "error_in_mcse")


def plain(value: Any) -> Any:
    """Built-in types only, with null for NaN and infinity."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float | np.ndarray | np.generic):
        value = np.asarray(value)
        if value.dtype.kind == "f":
            value = np.where(np.isfinite(value), value, None)
        return value.tolist()
    return value


def _named(record: Any, *names: str) -> Json:
    return {name: getattr(record, name) for name in names}


def of_result(result: Result) -> Json:
    """All that has been computed so far: this runs no bootstrap."""
    mixture, data = result.mixture, result.data
    content: Json = {
        "format": FORMAT,
        "family": mixture.family.name,
        "components": mixture.components,
        "observations": data.observations,
        "component_names": mixture.names,
        "data": {"name": data.source.name, "columns": mixture.columns, "read": data.source.notes},
        "methods": list(result.fits),
    }
    for name, columns in result.columns.items():
        if name == "exact" and (sampler := next(iter(result.samplers), "")):
            columns = columns | {"error_in_mcse": result.columns[sampler]["error_in_mcse"]}
        content[name] = answer(mixture, result.fits.get(name, result.exact), columns)
    if result.mle:
        content["mle"] = result.criteria | content["mle"]  # a user's variable may be called so
    if mixture.formulas:
        terms = {  # the names along the last axis of each kind of coefficient
            each.name: mixture.packing.coords[each.dims[0]]
            for each in mixture.packing.parameters
            if each.is_coefficient
        }
        content |= {
            "formulas": {name: getattr(mixture.formulas, name) or None for name in OPTIONS},
            "terms": terms,
            "rows": int(data.frequencies.sum()),
            "groups": data.groups or None,
        }
        for name in result.fits:
            content[name]["terms"] = terms
    if result.pulls:
        content["prior_pull"] = [
            _named(each, "name", "prior", "method", "reliable")
            | _columns(mixture, _named(each, "map", "mean", "lower", "upper"))
            for each in result.pulls
        ]
    if result.pair_residuals is not None:
        content["latent_classes"] = {
            "answers": dict(zip(mixture.columns, item_answers(result.model), strict=True)),
            **_named(result.classification, "entropy", "assigned", "average_membership"),
            "patterns": result.pattern_fit and vars(result.pattern_fit),
            "pairs": result.pair_residuals.to_dict("records"),
        }
    if result.uses_prior:
        content["prior"] = mixture.describe_prior()
    if mixture.derived:
        identified = result.estimate.identified
        content["quantities"] = {
            each.name: {"formula": each.expression, "identified": identified[each.place]}
            for each in mixture.derived
        }
    content |= {
        "fixed": mixture.fixed_names,
        "predictive_p": result.predictions and result.predictions.misfit,
        "findings": [vars(finding) for finding in result.findings],
    }
    return plain(content | _named(result, "skipped", "explanation", "seed", "command", "versions"))


def answer(mixture: Mixture, fit: object, columns: dict[str, Array]) -> Json:
    """One method's point estimate or distribution."""
    if isinstance(fit, Estimate):
        return _estimate(mixture, fit)
    if not isinstance(fit, Draws):
        return _named(fit, "log_evidence") | _columns(mixture, columns)
    # Null where they mean nothing, so that one program can read every method's draws.
    lacking = {key: np.nan * fit.r_hat for key in DIAGNOSTICS if key not in columns}
    described = _columns(mixture, columns | lacking | _named(fit, "r_hat_unsorted"))
    described |= _named(fit, "divergences", "converged", "attempts", "mode_masses", "pareto_k")
    return described | fit.extras


def _by_parameter(mixture: Mixture, values: Any) -> Json:
    """A value for each quantity, arranged by parameter."""
    return mixture.packing.unpack(np.asarray(values)) | {"overall": values[-1]}


def _columns(mixture: Mixture, columns: Json) -> Json:
    described: Json = {}
    for key, values in columns.items():
        for name, own in _by_parameter(mixture, values).items():
            described.setdefault(name, {})[key] = own
    return described | _derived(mixture, columns)


def _derived(mixture: Mixture, columns: Json) -> Json:
    quantities = {
        each.name: {key: values[each.place] for key, values in columns.items()}
        for each in mixture.derived
    }
    return {"quantities": quantities} if quantities else {}


def _estimate(mixture: Mixture, fit: Estimate) -> Json:
    described = _by_parameter(mixture, fit.columns["value"])
    described |= _named(fit, "log_likelihood", "converged")
    columns: Json = {"standard_error" if key == "se" else key: x for key, x in fit.columns.items()}
    if fit.log_posterior is not None:
        described["log_posterior"] = fit.log_posterior
    if isinstance(fit, Fit):
        described |= _named(fit, "steps", "stop")
        described["starts"] = [_named(each, "objective", "steps", "stop") for each in fit.starts]
        described["optima"] = [x.params | _named(x, "objective", "starts") for x in fit.optima]
    if fit.uncertainty:
        described |= _uncertainty(mixture, fit.uncertainty)
        columns["withheld"] = fit.uncertainty.default.withheld
    return described | _derived(mixture, columns) | fit.extras


def so_far(spread: Uncertainty) -> dict[str, Intervals]:
    """Every kind of interval. One that nobody has read is withheld, as NOT_RUN."""
    not_run = Intervals.none([None] * len(spread.standard_errors), NOT_RUN)
    return dict.fromkeys(spread.intervals, not_run) | spread.computed


def _uncertainty(mixture: Mixture, spread: Uncertainty) -> Json:
    def limits(intervals: Intervals) -> Json:
        described = _columns(mixture, _named(intervals, "lower", "upper", "withheld"))
        return described | ({"note": intervals.note} if intervals.note else {})

    intervals = {kind: limits(each) for kind, each in so_far(spread).items()}
    labels = dict(zip(mixture.quantities, mixture.packing.labels, strict=False))  # not symbols
    return {
        "standard_errors": _by_parameter(mixture, spread.standard_errors),
        "missing_information": spread.missing_fraction,
        "plain_steps_per_digit": spread.predicted_steps,
        "interval": limits(spread.default),
        "intervals": intervals,
        "profiles": {
            labels.get(name, name): {"value": x, "log_likelihood_drop": -y}
            for name, (x, y) in spread.curves.items()
        },
        "determined": {
            name: {"estimate": value, "lower": lower, "upper": upper}
            for name, (value, lower, upper) in spread.determined.items()
        },
    } | ({"laplace": intervals[LAPLACE]} if LAPLACE in intervals else {})


def trace_json(fit: Fit) -> list[Json]:
    steps = [
        {
            "step": step.number,
            **step.params,
            **_named(step, "log_likelihood", "responsibilities"),
            "expected": {"size": step.sizes} | step.totals,
        }
        for step in fit.trace
    ]
    return plain(steps)
