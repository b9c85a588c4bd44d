"""A regression's draws for ArviZ. Where rows are grouped, the log-likelihood is each group's."""

import numpy as np
import xarray as xr

from ppl_em.bayes import regression_source, source
from ppl_em.comparison.tree import SAMPLE, parameters
from ppl_em.data.covariates import RegressionData
from ppl_em.data.observations import UNKNOWN
from ppl_em.em.step import e_step
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, select
from ppl_em.model.regression.mixture import RegressionMixture
from ppl_em.model.specify import Model

PRIOR_DRAWS = 2_000


def groups(
    mixture: RegressionMixture, model: Model, draws: Params, like: Params, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    data, family, name = model.data, mixture.family, mixture.family.words.outcome
    assert isinstance(data, RegressionData)
    cells, repeats = mixture.cells(data, keep_empty=True), data.frequencies.astype(np.intp)
    lines, owners = data.row_lines.repeat(repeats), data.row_cells.repeat(repeats)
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
            hidden = np.where(units.labels == UNKNOWN, family.hidden(one, units, rng), units.labels)
            found.append(
                outcomes(family.draw_values(one, values, hidden if rows else hidden[owners], rng))
            )
        return xr.Dataset(
            {name: ((*SAMPLE, *dims), np.reshape(found, batch + found[0].shape))}, items
        )

    batch = mixture.packing.batch(draws)
    units = np.flatnonzero(data.counts) if data.groups else owners
    logs = [
        e_step(family, cells, select(draws, at)).log_marginal[units] for at in np.ndindex(batch)
    ]
    unit = "group" if data.groups else "row"
    names = {"group": np.array(data.groups)[units]} if data.groups else {}
    size = min(int(np.prod(batch)), PRIOR_DRAWS)
    prior = relabel(mixture, select(mixture.draw_prior(model.cells, size, rng), None), like)

    posterior = parameters(mixture, draws)
    log_prior = {key: posterior[key].copy(data=x) for key, x in mixture.prior_terms(draws).items()}
    for key in log_prior.keys() & {
        "weights",
        "weight_coef",
    }:  # the components have one between them
        log_prior[key] = log_prior[key].sum("component")
    fixed = [
        key
        for key in mixture.packing.shapes
        if not mixture.movable[mixture.packing.slices[key]].any()
    ]
    constants = {key: posterior[key][0, 0].reset_coords(drop=True) for key in fixed}
    columns = [*data.columns, *data.terms["varying"], *data.terms["shared"]]
    given = {
        key: x
        for key, x in zip(columns, values.T, strict=True)
        if key not in data.columns[family.outcome_columns]
    }
    given |= zip(data.terms["weights_by"], data.weights_by[owners].T, strict=True)
    given |= {"group": np.array(data.groups)[owners]} if data.groups else {}
    by_row = {key.replace("/", "÷"): ("row", x) for key, x in given.items() if key != "row"}
    return {
        "posterior": posterior.drop_vars(fixed),
        "log_likelihood": xr.Dataset(
            {name: ((*SAMPLE, unit), np.reshape(logs, (*batch, -1)))}, names
        ),
        "log_prior": xr.Dataset(log_prior),
        "posterior_predictive": predicted(draws),
        "prior": parameters(mixture, prior).drop_vars(fixed),
        "prior_predictive": predicted(prior),
        "observed_data": xr.Dataset({name: (dims, outcomes(values))}, items),
        "constant_data": xr.Dataset(by_row | constants),
    }
