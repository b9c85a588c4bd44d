"""A method's draws with all that ArviZ asks for, named as in `pymc_model`, computed in NumPy."""

import warnings
from functools import singledispatch
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from ppl_em.bayes import source
from ppl_em.bayes.draws import Draws
from ppl_em.comparison import regression_arviz
from ppl_em.comparison.arviz_groups import PRIOR_DRAWS, log_likelihoods, of_parameters, prior_draws
from ppl_em.comparison.tree import SAMPLE, numbered, sample_stats
from ppl_em.data.observations import UNKNOWN, Array, Indices
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.methods.job import Answer
from ppl_em.model.cells import Cells
from ppl_em.model.labels import relabel, standard_order
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select
from ppl_em.model.specify import Model
from ppl_em.model.user import UserMixture

FEWEST_DRAWS = 100  # in all chains; ArviZ can say nothing from fewer
BY_DRAW = ("posterior", "sample_stats", "log_likelihood", "log_prior", "posterior_predictive")


def to_arviz(model: Model, answer: Answer, estimates: list[Params], seed: int) -> Any:
    mixture, draws = model.mixture, answer.params
    if not isinstance(answer, Draws):  # independent ones, in as many chains as R-hat needs
        draws = {key: x.reshape(4, -1, *x.shape[2:]) for key, x in draws.items()}
    chains, length = mixture.packing.batch(draws)
    step = _thinning(model, chains, length)
    draws, rng = select(draws, np.s_[:, ::step]), np.random.default_rng([seed, 4])
    like = _sorted_like(mixture, draws, estimates)
    groups = _groups(mixture, model, draws, like, rng)

    statistics = select(answer.statistics, np.s_[:, ::step]) if isinstance(answer, Draws) else {}
    if "logp" not in statistics:
        (by_row,) = groups["log_likelihood"].values()
        total = by_row.to_numpy().reshape(*by_row.shape[:2], -1).sum(axis=-1)
        statistics["logp"] = total + mixture.log_prior(draws)
    groups["sample_stats"] = sample_stats(statistics)
    for key, group in groups.items():
        if key in BY_DRAW:
            group = group.assign_coords(draw=np.arange(0, length, step))
        if key.startswith("log_"):
            group = group.map(lambda x: x.copy(data=_uneven(x.to_numpy())))
        # psense_summary makes a dimension of its own called "component", and fails if there is one.
        if "component" in group.dims:
            group = group.rename(component="mixture_component")
        groups[key] = numbered(group)
    return _as_pymc_returns(groups, {"thinning": step})


@singledispatch
def _groups(
    mixture: Mixture, model: Model, draws: Params, like: Params, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    if mixture.formulas:
        return regression_arviz.groups(mixture, model, draws, like, rng)
    data, name = model.data, mixture.family.words.outcome
    prior = prior_draws(model, draws, like, rng)
    cells = mixture.cells(data, keep_empty=True)
    rows = data.row_cells.repeat(data.frequencies.astype(np.intp))
    dims = ("row", "item") if source.has_items(model) else ("row",)
    items = {"item": source.coords(model)["item"]} if "item" in dims else {}
    observed = _outcomes(model, cells.values[rows])
    log_likelihood = log_likelihoods(mixture, cells, draws)[..., rows]

    def predictions(params: Params) -> xr.Dataset:
        values = _predict(model, cells.subset(rows), params, rng)
        return xr.Dataset({name: ((*SAMPLE, *dims), values)}, items)

    fixed = [each for each in mixture.packing.shapes if not mixture.free_sizes.get(each)]
    design = {each: cells.values[rows, data.columns.index(each)] for each in source.design(model)}
    return of_parameters(mixture, draws, prior, fixed, design) | {
        "log_likelihood": xr.Dataset({name: ((*SAMPLE, "row"), log_likelihood)}),
        "posterior_predictive": predictions(draws),
        "prior_predictive": predictions(prior),
        "observed_data": xr.Dataset({name: (dims, observed)}, items),
    }


@_groups.register
def _(
    mixture: UserMixture, model: Model, draws: Params, like: Params, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """With the user's names, dimensions and Deterministics."""
    family, packing, data = mixture.family, mixture.packing, model.data
    name, graph = family.words.outcome, family.graph

    def dataset(variables: Params, batch: tuple[int, ...] = ()) -> xr.Dataset:
        """From arrays whose first axis runs over the whole batch, if there is one."""
        arrays, coords = {}, {dim: list(x) for dim, x in (packing.coords | family.labels).items()}
        for key, x in variables.items():
            shape, given = x.shape[bool(batch) :], dict(enumerate(family.dims.get(key, ())))
            dims = [given.get(axis) or f"{key}_dim_{axis}" for axis in range(len(shape))]
            arrays[key] = (*SAMPLE[: len(batch)], *dims), x.reshape(batch + shape)
        found = xr.Dataset(arrays)
        return found.assign_coords({dim: x for dim, x in coords.items() if dim in found.dims})

    def sampled(params: Params) -> tuple[xr.Dataset, xr.Dataset, xr.Dataset]:
        batch, vectors = packing.batch(params), packing.pack(params)
        vectors = vectors.reshape(-1, vectors.shape[-1])
        derived, log_priors = graph.derived(vectors)
        variables = packing.unpack(vectors) | {"overall": mixture.overall(params).ravel()} | derived
        outcomes = {name: family.simulate(vectors, rng).reshape(-1, *family.observed_shape)}
        return dataset(variables, batch), dataset(log_priors, batch), dataset(outcomes, batch)

    names = ("posterior", "log_prior", "posterior_predictive")
    groups = dict(zip(names, sampled(draws), strict=True))
    by_row = log_likelihoods(mixture, model.cells, draws)[..., data.row_cells]
    rows = family.observed_shape[: family.row_axes]
    groups["log_likelihood"] = dataset({name: by_row.reshape(-1, *rows)}, by_row.shape[:2])
    observed = data.values[data.row_cells].astype(groups["posterior_predictive"][name].dtype)
    groups["observed_data"] = dataset({name: observed.reshape(family.observed_shape)})
    if (prior := graph.draw_prior(min(by_row[..., 0].size, PRIOR_DRAWS), rng)) is not None:
        params = relabel(mixture, packing.unpack(prior[None]), like)
        groups["prior"], _, groups["prior_predictive"] = sampled(params)
    return groups


def _as_pymc_returns(groups: dict[str, Any], attributes: dict[str, Any]) -> Any:
    if version("pymc").startswith("5."):
        import arviz

        return arviz.InferenceData(attrs=attributes, **groups)
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes), **groups})


def _thinning(model: Model, chains: int, length: int) -> int:
    """The step between the draws that are kept."""
    mixture, most = model.mixture, LIMITS["pointwise numbers"]
    outcomes = int(model.data.frequencies.sum()) * len(
        mixture.columns[mixture.family.outcome_columns]
    )
    if (kept := most // (outcomes * chains)) >= length:
        return 1
    if most // outcomes < FEWEST_DRAWS or not kept:
        raise InputError(
            f"to_arviz has a number for each draw and outcome, and takes at most "
            f"{most // FEWEST_DRAWS:,} outcomes, not {outcomes:,}; result.posterior has the "
            "draws alone, and choose gives LOO for data of any size"
        )
    step = -(-length // kept)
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


def _uneven(logs: Array) -> Array:
    """ArviZ raises an error on a log density that is the same in every draw, as a flat prior's is.

    Moving those by under 1e-10 lets it reach the right answer, that they have no influence.
    """
    level = np.ptp(logs, axis=(0, 1)) < 1e-12
    ripple = np.random.default_rng(0).uniform(-1e-10, 1e-10, logs.shape[:2] + (1,) * level.ndim)
    return np.add(logs, ripple, out=logs, where=level)


def _predict(model: Model, rows: Cells, draws: Params, rng: np.random.Generator) -> np.ndarray:
    """New outcomes for each draw. A row keeps its design, its missing answers and its label."""
    family, batch = model.mixture.family, draws["weights"].shape[:2]
    design, like = family.design(rows.values), _outcomes(model, rows.values)
    result = np.empty(batch + like.shape, like.dtype)
    for at in np.ndindex(batch):
        params = select(draws, at)
        hidden: Indices = rng.choice(len(params["weights"]), len(rows), p=params["weights"])
        hidden = np.where(rows.labels == UNKNOWN, hidden, rows.labels)
        values = family.draw(select(params, hidden), design, rng)
        outcomes = np.where(np.isnan(design), np.nan, values)[:, family.outcome_columns]
        result[at] = outcomes.reshape(like.shape)
    return result


def _outcomes(model: Model, values: Array) -> np.ndarray:
    family = model.mixture.family
    outcomes = values[:, family.outcome_columns]
    whole = family.discrete and not np.isnan(outcomes).any()
    outcomes = outcomes.astype(np.int64 if whole else float)
    return outcomes if source.has_items(model) else outcomes[:, 0]
