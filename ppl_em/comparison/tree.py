"""Draws as the trees that ArviZ works with, named as in the PyMC model."""

import warnings
from importlib.metadata import version
from math import ceil
from typing import Any

import numpy as np
import xarray as xr

from ppl_em.bayes.draws import Draws
from ppl_em.checks.predictive import Predictions, thinning
from ppl_em.checks.replicates import new_rows
from ppl_em.data.observations import Array
from ppl_em.em.problem import blocks
from ppl_em.em.step import e_step
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.methods.job import Answer
from ppl_em.model.labels import relabel
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select
from ppl_em.model.specify import Model

SAMPLE = ("chain", "draw")
STATISTICS = {"logp": "lp", "depth": "tree_depth"}  # ArviZ's names for nutpie's
FEWEST_DRAWS = 100  # in all chains; ArviZ can say nothing from fewer
PRIOR_DRAWS = 1_000


def labelled(
    mixture: Mixture, variables: Params, batch: tuple[str, ...] = SAMPLE, dims: Any = None
) -> xr.Dataset:
    """With the PyMC model's coordinates; and after the `batch`, its dimensions, or else `dims`."""
    arrays = {}
    for name, value in variables.items():
        given = dict(enumerate((dims or mixture.dims).get(name, ())))
        own = [given.get(axis) or f"{name}_dim_{axis}" for axis in range(value.ndim - len(batch))]
        arrays[name] = (*batch, *own), value
    dataset = xr.Dataset(arrays)
    return dataset.assign_coords(
        {dim: list(mixture.coords.get(str(dim), range(n))) for dim, n in dataset.sizes.items()}
    )


def parameters(mixture: Mixture, params: Params) -> xr.Dataset:
    """With the derived quantities and `overall`."""
    variables = {
        each.name: params[each.name][:, :, 0] if each.shared else params[each.name]
        for each in mixture.packing.parameters
    }
    measured = zip(mixture.quantities, np.moveaxis(mixture.measure(params), -1, 0), strict=True)
    variables.update([*measured][len(mixture.packing.entries) :])
    return labelled(mixture, variables)


def _sample_stats(mixture: Mixture, statistics: Params) -> xr.Dataset:
    return labelled(mixture, {STATISTICS.get(name, name): x for name, x in statistics.items()})


def posterior_tree(model: Model, draws: Draws, predictions: Predictions | None) -> xr.DataTree:
    """What a result holds already, which is small enough to save."""
    mixture, family = model.mixture, model.mixture.family.plain_family
    groups = {
        "posterior": parameters(mixture, draws.params),
        "unsorted_posterior": parameters(mixture, draws.unsorted),
        "sample_stats": _sample_stats(mixture, draws.statistics),
    }
    if predictions and predictions.replicated is not None:
        observed: dict[str, np.ndarray] = {
            "frequency": predictions.histogram.observed.astype(np.int64)
        }
        predicted, name = {"frequency": predictions.replicated}, family.words.outcome
        if (outcomes := predictions.outcomes) is not None:
            observed[name] = family.outcome(model.data.by_observation()).astype(outcomes.dtype)
            predicted[name] = outcomes
        dims, bins = {"frequency": ["bin"], name: ["observation"]}, predictions.histogram.centres
        used = groups["posterior"]["draw"][thinning(draws.params)]
        groups["posterior_predictive"] = labelled(mixture, predicted, dims=dims).assign_coords(
            bin=bins, draw=used
        )
        groups["observed_data"] = labelled(mixture, observed, (), dims).assign_coords(bin=bins)
    return xr.DataTree.from_dict(groups)


def to_arviz(model: Model, answer: Answer, seed: int) -> Any:
    """With all that ArviZ asks for."""
    mixture, draws, statistics = model.mixture, answer.params, {}
    if isinstance(answer, Draws):
        statistics = answer.statistics
    else:  # independent draws, in as many chains as R-hat needs
        draws = {name: x.reshape(4, -1, *x.shape[2:]) for name, x in draws.items()}
    chains, length = mixture.packing.batch(draws)
    step, rng = _step(model, chains, length), np.random.default_rng([seed, 4])
    draws = select(draws, np.s_[:, ::step])
    fixed = [name for name, at in mixture.packing.slices.items() if not mixture.estimated[at].any()]

    def variables(params: Params) -> xr.Dataset:
        derived = labelled(mixture, mixture.deterministics(params))
        return parameters(mixture, params).drop_vars(fixed).assign(derived)

    groups: dict[str, Any] = {
        "posterior": variables(draws),
        "sample_stats": _sample_stats(mixture, select(statistics, np.s_[:, ::step])),
        "log_likelihood": _log_likelihood(model, draws).map(_uneven),
        "log_prior": _log_prior(mixture, draws).map(_uneven),
        "posterior_predictive": _outcomes(model, new_rows(model, draws, rng)),
    }
    groups = {key: x.assign_coords(draw=range(0, length, step)) for key, x in groups.items()}
    groups["observed_data"] = _outcomes(model, model.data.by_observation())
    prior = mixture.draw_prior(model.cells, min(chains * length // step, PRIOR_DRAWS), rng)
    if mixture.packing.batch(prior)[0]:  # a flat prior has no draws to give
        mean = {name: x.mean(axis=(0, 1)) for name, x in draws.items()}
        prior = relabel(mixture, select(prior, None), like=mean)
        groups["prior"] = variables(prior)
        groups["prior_predictive"] = _outcomes(model, new_rows(model, prior, rng))
    constants = parameters(mixture, draws).isel(chain=0, draw=0, drop=True)[fixed]
    groups["constant_data"] = constants.assign(_given(model))

    # psense_summary makes a dimension of its own called "component", and fails if there is one.
    groups = {
        key: group.rename(component="mixture_component") if "component" in group.dims else group
        for key, group in groups.items()
        if group
    }
    if version("pymc").startswith("5."):  # the type that `pm.sample` returns
        import arviz

        return arviz.InferenceData(attrs={"thinning": step}, **groups)
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs={"thinning": step}), **groups})


def _outcomes(model: Model, values: Array) -> xr.Dataset:
    """From values (..., row, column)."""
    family, batch = model.mixture.family, values.shape[:-2]
    outcomes = values[..., family.outcome_columns]
    if family.discrete and not np.isnan(outcomes).any():
        outcomes = outcomes.astype(np.int64)
    shaped = outcomes.reshape(*batch, *model.mixture.outcome_shape)
    return labelled(model.mixture, {family.words.outcome: shaped}, SAMPLE[: len(batch)])


def _log_likelihood(model: Model, draws: Params) -> xr.Dataset:
    """Of each observation, with its label if it has one. A group is one observation."""
    mixture, data, name = model.mixture, model.data, model.mixture.family.words.outcome
    cells, (chains, length) = mixture.cells(data, keep_empty=True), mixture.packing.batch(draws)
    parts = blocks(length, chains * len(cells.rows) * mixture.components)
    logs = np.hstack(
        [e_step(mixture, cells, select(draws, np.s_[:, part])).log_marginal for part in parts]
    )
    if data.groups:
        by_group = labelled(mixture, {name: logs}, dims={name: ["group"]})
        return by_group.assign_coords(group=list(data.groups)).isel(group=data.counts > 0)
    logs = logs.take(data.row_cells.repeat(data.frequencies.astype(np.intp)), axis=-1)
    shape = mixture.outcome_shape[: mixture.family.row_axes]
    return labelled(mixture, {name: logs.reshape(chains, length, *shape)})


def _log_prior(mixture: Mixture, draws: Params) -> xr.Dataset:
    terms = labelled(mixture, mixture.prior_terms(draws))
    name = mixture.weighting.parameter.name
    if name in terms and "component" in terms[name].dims:  # the weights have one joint density
        terms[name] = terms[name].sum("component")
    return terms


def _given(model: Model) -> xr.Dataset:
    """What is set beforehand for each row, such as its flips and its covariates."""
    outcomes = model.data.columns[model.mixture.family.outcome_columns]
    given = {
        name.replace("/", "÷"): values  # netCDF takes a slash for a folder
        for name, values in model.data.by_name().items()
        if name not in (*outcomes, "row")
    }
    return labelled(model.mixture, given, ("row",))


def _step(model: Model, chains: int, length: int) -> int:
    """Between the draws that are kept."""
    data, most = model.data, LIMITS["pointwise numbers"]
    outcomes = int(data.frequencies.sum()) * len(data.columns[model.mixture.family.outcome_columns])
    if (room := most // outcomes) >= chains * length:
        return 1
    if room < max(FEWEST_DRAWS, chains):
        raise InputError(
            f"to_arviz has a number for each draw and outcome, and takes at most "
            f"{most // FEWEST_DRAWS:,} outcomes, not {outcomes:,}; result.posterior has the "
            "draws alone, and choose gives LOO for data of any size"
        )
    step = ceil(length / (room // chains))
    warning = f"to_arviz keeps one draw in {step}, to stay within {most:,} numbers"
    warnings.warn(warning, stacklevel=4)
    return step


def _uneven(logs: xr.DataArray) -> xr.DataArray:
    """ArviZ raises an error on a log density that is the same in every draw, as a flat prior's is.

    Moving those by under 1e-10 lets it reach the right answer, that they have no influence.
    """
    level = logs.max(SAMPLE) - logs.min(SAMPLE) < 1e-12
    ripple = np.random.default_rng(0).uniform(-1e-10, 1e-10, logs.shape[:2])
    return logs + level * xr.DataArray(ripple, dims=SAMPLE) if level.any() else logs
