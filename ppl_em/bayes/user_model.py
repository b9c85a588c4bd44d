"""Reading a user's own `pm.Model` as a model that every method can be given."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
from numpy.typing import NDArray
from pymc.printing import str_for_dist
from pytensor.tensor import TensorConstant

from ppl_em import progress
from ppl_em.bayes.backend import building
from ppl_em.bayes.user_graph import PyMCGraph
from ppl_em.bayes.user_terms import Terms, refuse
from ppl_em.data.observations import UNKNOWN, Data, Source
from ppl_em.model.family import Words
from ppl_em.model.parameters import Parameter, Support
from ppl_em.model.specify import Model
from ppl_em.model.user.family import FURTHEST, Coordinates, UserFamily, UserPacking
from ppl_em.model.user.graph import PRIOR
from ppl_em.model.user.mixture import UserMixture
from ppl_em.model.user.pooled import fit_pooled, ranges
from ppl_em.model.user.structure import find_structure
from ppl_em.phrases import counted


def from_pymc(model: pm.Model) -> Model:
    """Compile a PyMC model with one observed mixture, with the data that it holds now.

    `compare`, `assess` and `fit_em` do this themselves. Give them the result to compile only once.
    """
    with progress.task("Reading the model"), building():
        terms = Terms(model)
        try:
            graph = PyMCGraph(terms)
        except (NotImplementedError, pytensor.gradient.NullTypeGradError) as error:
            reason = str(error).partition("\n")[0]
            raise refuse(
                f"{terms.name!r} needs a log density with a gradient ({reason})"
            ) from error
        data, family = _data(graph), _family(model, graph)
        family = fit_pooled(family, data)
        structure = find_structure(family, data, terms.hierarchy)

    text = model.str_repr()
    for each in model.free_RVs:
        text = text.replace(str_for_dist(each), _printed(each))
    structure = replace(
        structure,
        text=text,
        priors={each.name: _printed(each).partition(" ~ ")[2] for each in model.free_RVs},
    )
    names = _component_names(family.packed, structure.describes)
    packing = replace(family.packed, coords={"component": names} | family.packed.coords)
    family = replace(family, packed=packing)
    mixture = UserMixture(family, names, data.columns, PRIOR, {}, data=data, structure=structure)
    return Model(data, mixture)


def _data(graph: PyMCGraph) -> Data:
    terms, row_cells, outcomes = graph.terms, graph.row_cells, graph.outcomes
    places = product(*(range(1, n + 1) for n in terms.observed.shape[len(terms.batch) :]))
    columns = tuple(f"{terms.name}{list(place) or ''}" for place in places)
    counts = np.bincount(row_cells).astype(float)
    values = np.empty((len(counts), len(columns)))
    values[row_cells] = outcomes
    note = f"Read {counted(graph.rows, 'row')} from the observed variable {terms.name}."
    return Data(
        columns,
        columns,
        values,
        counts,
        labels=np.full(len(counts), UNKNOWN),
        label_names=(),
        row_cells=row_cells,
        written_rows=pd.DataFrame(outcomes, columns=list(columns)),
        source=Source(terms.name, (note,)),
    )


def _family(model: pm.Model, graph: PyMCGraph) -> UserFamily:
    """As far as it is known before any fit."""
    terms, (bounds, linear) = graph.terms, ranges(graph, graph.initial)
    parameters, coords, first = [], {}, 0
    for name, value in zip(terms.names, terms.initial, strict=True):
        given = model.named_vars_to_dims.get(name) or (None,) * value.ndim
        dims = tuple(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given))
        for dim, length in zip(dims, value.shape, strict=True):
            coords[dim] = tuple(map(str, model.coords.get(dim) or range(1, length + 1)))
        support = next((s for s in Support if s.bounds == tuple(bounds[:, first])), Support.REAL)
        parameters.append(Parameter(name, support, "", "", dims, per_component=False))
        first += value.size
    discrete = not terms.components[0].dtype.startswith("float")
    limits = np.outer([-1, 1], np.where(linear, np.inf, FURTHEST))
    summary = f"{'sum' if discrete else 'mean'} of each row of {terms.name}" if terms.event else ""
    return UserFamily(
        graph=graph,
        packed=UserPacking(tuple(parameters), coords, np.vstack([bounds, np.ones(first)])),
        coordinates=Coordinates(graph.initial, linear, np.ones(len(linear)), limits),
        size=graph.size,
        observed_shape=terms.observed.shape,
        row_axes=len(terms.batch),
        words=Words(outcome=terms.name, position=terms.name, counted=summary),
        discrete=discrete,
        dims={name: tuple(dims) for name, dims in model.named_vars_to_dims.items()},
        labels={dim: tuple(map(_plain, labels)) for dim, labels in model.coords.items() if labels},
    )


def _printed(variable: Any) -> str:
    """As PyMC prints it, but with a short array of numbers written out."""
    text, arguments = str_for_dist(variable), variable.owner.inputs[2:]  # after the seed and size
    arrays = [x.data for x in arguments if isinstance(x, TensorConstant) and x.data.size > 1]
    if len(arrays) == text.count("<constant>") and all(each.size <= 12 for each in arrays):
        for each in arrays:
            text = text.replace("<constant>", str(each.squeeze().tolist()), 1)
    return text


def _plain(label: Any) -> int | float | str:
    return np.asarray(label).item() if isinstance(label, Real) else str(label)


def _component_names(packing: UserPacking, describes: NDArray[np.bool_]) -> tuple[str, ...]:
    """The labels along an axis that runs over the components, or else 1, 2, ..."""
    count = len(describes)
    own = packing.unpack(describes & (describes.sum(axis=0) == 1))
    for each in packing.parameters:
        for axis, dim in enumerate(each.dims, start=1):
            used = np.moveaxis(own[each.name], axis, 1).reshape(count, len(packing.coords[dim]), -1)
            if np.array_equal(used.any(axis=-1), np.eye(count)):
                return packing.coords[dim]
    return tuple(str(k + 1) for k in range(count))
