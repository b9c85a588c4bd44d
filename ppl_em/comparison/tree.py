"""Posterior draws as the DataTree that ArviZ works with."""

from __future__ import annotations

import numpy as np
import xarray as xr

from ppl_em.bayes.draws import Draws
from ppl_em.checks.predictive import Predictions, thinning
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model

SAMPLE = ("chain", "draw")


def posterior_tree(model: Model, draws: Draws, predictions: Predictions | None) -> xr.DataTree:
    used = np.arange(model.mixture.packing.batch(draws.params)[1])[thinning(draws.params)]
    return xr.DataTree.from_dict(
        {
            "posterior": parameters(model.mixture, draws.params),
            "unsorted_posterior": parameters(model.mixture, draws.unsorted),
            "sample_stats": sample_stats(draws.statistics),
            **(_predicted(model, predictions, used) if predictions else {}),
        }
    )


def parameters(mixture: Mixture, params: Params) -> xr.Dataset:
    """With the derived quantities and `overall`."""
    variables = {
        each.name: params[each.name][:, :, 0] if each.shared else params[each.name]
        for each in mixture.packing.parameters
    }
    first = len(mixture.packing.entries)
    others = np.moveaxis(mixture.measure(params)[..., first:], -1, 0)
    variables |= zip(mixture.quantities[first:], others, strict=True)
    return numbered(labelled(mixture, variables))


def labelled(mixture: Mixture, variables: Params, batch: tuple[str, ...] = SAMPLE) -> xr.Dataset:
    """With the dimensions and coordinates that the PyMC model gives them."""
    arrays = {}
    for name, value in variables.items():
        given = dict(enumerate(mixture.dims.get(name, ())))
        dims = [given.get(axis) or f"{name}_dim_{axis}" for axis in range(value.ndim - len(batch))]
        arrays[name] = (*batch, *dims), value
    dataset = xr.Dataset(arrays)
    return dataset.assign_coords(
        {x: list(y) for x, y in mixture.coords.items() if x in dataset.dims}
    )


def sample_stats(statistics: dict[str, np.ndarray]) -> xr.Dataset:
    renamed = {"logp": "lp", "depth": "tree_depth"}
    return numbered(
        xr.Dataset({renamed.get(name, name): (SAMPLE, x) for name, x in statistics.items()})
    )


def _predicted(model: Model, predictions: Predictions, used: np.ndarray) -> dict[str, xr.Dataset]:
    """`used` numbers the posterior draws that the predictions came from."""
    family, bins = model.mixture.family.plain_family, {"bin": predictions.histogram.centres}
    observed: dict[str, tuple] = {
        "frequency": (("bin",), predictions.histogram.observed.astype(np.int64))
    }
    predicted: dict[str, tuple] = {"frequency": ((*SAMPLE, "bin"), predictions.replicated)}
    if predictions.outcomes is not None:
        outcomes = family.outcome(model.data.by_observation()).astype(predictions.outcomes.dtype)
        observed[family.words.outcome] = ("observation",), outcomes
        predicted[family.words.outcome] = (*SAMPLE, "observation"), predictions.outcomes
    return {
        "posterior_predictive": numbered(xr.Dataset(predicted, bins | {"draw": used})),
        "observed_data": numbered(xr.Dataset(observed, bins)),
    }


def numbered(dataset: xr.Dataset) -> xr.Dataset:
    missing = {
        dim: np.arange(size) for dim, size in dataset.sizes.items() if dim not in dataset.coords
    }
    return dataset.assign_coords(missing)
