"""A method's draws with all that ArviZ asks for, named as in the PyMC model."""

import warnings
from importlib.metadata import version
from math import ceil
from typing import Any

import numpy as np
import xarray as xr

from ppl_em.bayes.draws import Draws
from ppl_em.checks.replicates import new_rows
from ppl_em.comparison.tree import SAMPLE, labelled, numbered, parameters, sample_stats
from ppl_em.data.observations import Array
from ppl_em.em.problem import blocks
from ppl_em.em.step import e_step
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.methods.job import Answer
from ppl_em.model.labels import relabel, standard_order
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select
from ppl_em.model.specify import Model

FEWEST_DRAWS = 100  # in all chains; ArviZ can say nothing from fewer
PRIOR_DRAWS = 2_000


def to_arviz(model: Model, answer: Answer, estimates: list[Params], seed: int) -> Any:
    mixture, draws = model.mixture, answer.params
    if not isinstance(answer, Draws):  # independent ones, in as many chains as R-hat needs
        draws = {key: x.reshape(4, -1, *x.shape[2:]) for key, x in draws.items()}
    chains, length = mixture.packing.batch(draws)
    step = _thinning(model, chains, length)
    draws, rng = select(draws, np.s_[:, ::step]), np.random.default_rng([seed, 4])
    log_likelihood, log_prior = _log_likelihood(model, draws), _log_prior(mixture, draws)
    statistics = select(answer.statistics, np.s_[:, ::step]) if isinstance(answer, Draws) else {}
    if "logp" not in statistics:
        (by_row,) = log_likelihood.values()
        statistics["logp"] = by_row.sum(by_row.dims[2:]).to_numpy() + mixture.log_prior(draws)
    fixed = [name for name, at in mixture.packing.slices.items() if not mixture.estimated[at].any()]

    def variables(params: Params) -> xr.Dataset:
        derived = labelled(mixture, mixture.deterministics(params))
        return parameters(mixture, params).drop_vars(fixed).assign(derived)

    groups: dict[str, Any] = {
        "posterior": variables(draws),
        "sample_stats": sample_stats(statistics),
        "log_likelihood": log_likelihood.map(_uneven),
        "log_prior": log_prior.map(_uneven),
        "posterior_predictive": _outcomes(model, new_rows(model, draws, rng)),
    }
    groups = {key: x.assign_coords(draw=np.arange(0, length, step)) for key, x in groups.items()}
    groups["observed_data"] = _outcomes(model, model.data.by_observation())
    prior = mixture.draw_prior(model.cells, min(statistics["logp"].size, PRIOR_DRAWS), rng)
    if mixture.packing.batch(prior)[0]:  # a flat prior has no draws to give
        prior = relabel(mixture, select(prior, None), _sorted_like(mixture, draws, estimates))
        groups["prior"] = variables(prior)
        groups["prior_predictive"] = _outcomes(model, new_rows(model, prior, rng))
    constants = parameters(mixture, draws)[fixed].isel(chain=0, draw=0, missing_dims="ignore")
    if constants := constants.reset_coords(drop=True).assign(_given(model)):
        groups["constant_data"] = constants

    for key, group in groups.items():
        # psense_summary makes a dimension of its own called "component", and fails if there is one.
        if "component" in group.dims:
            group = group.rename(component="mixture_component")
        groups[key] = numbered(group)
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
        used = np.flatnonzero(data.counts)
        groups = {"group": np.array(data.groups)[used]}
        return xr.Dataset({name: ((*SAMPLE, "group"), logs[..., used])}, groups)
    logs = logs[..., data.row_cells.repeat(data.frequencies.astype(np.intp))]
    shape = mixture.outcome_shape[: mixture.family.row_axes]
    return labelled(mixture, {name: logs.reshape(chains, length, *shape)})


def _log_prior(mixture: Mixture, draws: Params) -> xr.Dataset:
    terms = labelled(mixture, mixture.prior_terms(draws))
    name = mixture.weighting.parameter.name
    if name in terms and "component" in terms[name].dims:  # the weights have one joint density
        terms[name] = terms[name].sum("component")
    return terms


def _given(model: Model) -> dict[str, tuple[str, np.ndarray]]:
    """What is set beforehand for each row, such as its flips and its covariates."""
    outcomes = model.data.columns[model.mixture.family.outcome_columns]
    return {
        name.replace("/", "÷"): ("row", values)  # netCDF takes a slash for a folder
        for name, values in model.data.by_name().items()
        if name not in (*outcomes, "row")
    }


def _thinning(model: Model, chains: int, length: int) -> int:
    """The step between the draws that are kept."""
    data, most = model.data, LIMITS["pointwise numbers"]
    outcomes = int(data.frequencies.sum()) * len(data.columns[model.mixture.family.outcome_columns])
    if (kept := most // (outcomes * chains)) >= length:
        return 1
    if most // outcomes < FEWEST_DRAWS or not kept:
        raise InputError(
            f"to_arviz has a number for each draw and outcome, and takes at most "
            f"{most // FEWEST_DRAWS:,} outcomes, not {outcomes:,}; result.posterior has the "
            "draws alone, and choose gives LOO for data of any size"
        )
    step = ceil(length / kept)
    warnings.warn(
        f"to_arviz keeps one draw in {step}, since all {chains * length:,} draws of "
        f"{outcomes:,} outcomes would be more than {most:,} numbers",
        stacklevel=4,
    )
    return step


def _sorted_like(mixture: Mixture, draws: Params, estimates: list[Params]) -> Params:
    """The point by whose order these draws were sorted: the one that leaves most of them alone."""
    mean, unchanged = {n: x.mean(axis=(0, 1)) for n, x in draws.items()}, range(mixture.components)
    return max(
        [*estimates, mean],
        key=lambda like: np.mean(standard_order(mixture, draws, like) == unchanged),
    )


def _uneven(logs: xr.DataArray) -> xr.DataArray:
    """ArviZ raises an error on a log density that is the same in every draw, as a flat prior's is.

    Moving those by under 1e-10 lets it reach the right answer, that they have no influence.
    """
    values = logs.to_numpy()
    level = np.ptp(values, axis=(0, 1)) < 1e-12
    ripple = np.random.default_rng(0).uniform(-1e-10, 1e-10, logs.shape[:2] + (1,) * level.ndim)
    return logs.copy(data=np.add(values, ripple, out=values, where=level))
