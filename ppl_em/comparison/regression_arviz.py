"""A regression's draws for ArviZ. Where rows are grouped, the log-likelihood is each group's."""

import numpy as np
import xarray as xr

from ppl_em.bayes import regression_source, source
from ppl_em.comparison.arviz_groups import log_likelihoods, of_parameters, prior_draws
from ppl_em.comparison.tree import SAMPLE
from ppl_em.data.covariates import RegressionData
from ppl_em.data.observations import UNKNOWN
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select
from ppl_em.model.simulate import draw_values
from ppl_em.model.specify import Model


def groups(
    mixture: Mixture, model: Model, draws: Params, like: Params, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    data, family, name = model.data, mixture.family, mixture.family.words.outcome
    assert isinstance(data, RegressionData)
    cells, repeats = mixture.cells(data, keep_empty=True), data.frequencies.astype(np.intp)
    lines, owners = data.distinct_of_row.repeat(repeats), data.row_cells.repeat(repeats)
    # One cell for each observation in the user's order; but a group's rows still share a component.
    rows = None if data.groups else cells.subset(owners)
    plain = regression_source.outcomes_of(model)
    items = {"item": source.coords(plain)["item"]} if "item" in source.coords(plain) else {}
    dims = ("row", "item") if source.has_items(plain) else ("row",)
    values = cells.rows.values[lines]

    def outcomes(drawn: np.ndarray) -> np.ndarray:
        own = np.where(np.isnan(values), np.nan, drawn)[:, : len(data.columns)]
        own = own[:, family.outcome_columns]
        own = own.astype(np.int64) if family.discrete and not np.isnan(own).any() else own
        return own if len(dims) > 1 else own[:, 0]

    def predicted(params: Params) -> xr.Dataset:
        batch, found = mixture.packing.batch(params), []
        for at in np.ndindex(batch):
            one, units = select(params, at), rows or cells
            hidden = np.where(
                units.labels == UNKNOWN, mixture.simulate(one, units, rng).hidden, units.labels
            )
            found.append(
                outcomes(
                    draw_values(
                        family, one, family.design(values), hidden if rows else hidden[owners], rng
                    )
                )
            )
        return xr.Dataset(
            {name: ((*SAMPLE, *dims), np.reshape(found, batch + found[0].shape))}, items
        )

    units = np.flatnonzero(data.counts) if data.groups else owners
    unit, names = ("group", {"group": np.array(data.groups)[units]}) if data.groups else ("row", {})
    logs = log_likelihoods(mixture, cells, draws)[..., units]
    prior, slices = prior_draws(model, draws, like, rng), mixture.packing.slices
    fixed = [key for key in mixture.packing.shapes if not mixture.movable[slices[key]].any()]
    columns = [*data.columns, *data.terms["varying"], *data.terms["shared"]]
    given = {
        key: x
        for key, x in zip(columns, values.T, strict=True)
        if key not in data.columns[family.outcome_columns]
    }
    given |= zip(data.terms["weights_by"], data.weights_by[owners].T, strict=True)
    given |= {"group": np.array(data.groups)[owners]} if data.groups else {}
    by_row = {key.replace("/", "÷"): x for key, x in given.items() if key != "row"}
    return of_parameters(mixture, draws, prior, fixed, by_row) | {
        "log_likelihood": xr.Dataset({name: ((*SAMPLE, unit), logs)}, names),
        "posterior_predictive": predicted(draws),
        "prior_predictive": predicted(prior),
        "observed_data": xr.Dataset({name: (dims, outcomes(values))}, items),
    }
