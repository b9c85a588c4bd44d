"""Making the calls of `calls.py`, which gives a `pm.Model`."""

from functools import partial
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, Unpack

import numpy as np
import pymc as pm

from ppl_em.bayes import model as functions
from ppl_em.bayes import priors, rows
from ppl_em.bayes.calls import Call, Calls, Name
from ppl_em.bayes.distributions import pymc_distribution
from ppl_em.model.specify import ModelOptions, specify


def pymc_model(
    data: Any, components: int | None = None, **options: Unpack[ModelOptions]
) -> pm.Model:
    """The model that `compare` fits, for you to sample, draw predictions from or extend.

    It has a row for each observation, in the data's order. Components are not sorted.
    """
    model = specify(data, components, **options)
    calls, repeats = Calls(model.mixture), model.data.frequencies.astype(np.intp)
    columns = {name: x.repeat(repeats, axis=0) for name, x in rows.of_user(calls, model).items()}
    if calls.grouped:
        _, firsts, group = np.unique(columns["group"], return_index=True, return_inverse=True)
        columns |= {x: columns[x][firsts] for x in rows.OF_GROUPS if x in columns}
        columns |= {"group": group, "repeats": np.ones(len(group))}
    return build(calls, *laid_out(calls, columns))


def laid_out(calls: Calls, columns: rows.Columns) -> tuple[rows.Columns, dict[str, int]]:
    """The columns with the rows of any groups side by side; and the lengths of the data's axes."""
    if not calls.grouped:
        return columns, {"row": len(columns[calls.outcome])}
    by_group, place = functions.side_by_side(columns[calls.outcome], columns["group"])
    lengths = {"group": by_group.shape[0], "place": by_group.shape[1]}
    return columns | {"by_group": by_group, "place": place}, lengths


def build(calls: Calls, columns: dict[str, Any], lengths: dict[str, int]) -> pm.Model:
    distribution = partial(pymc_distribution, calls.plain)
    library = SimpleNamespace(**vars(priors) | vars(functions), distribution=distribution)
    known = dict(columns)

    def value_of(x: Any) -> Any:
        match x:
            case Name():
                return known[x.text]
            case Call():
                return attrgetter(x.function)(library)(
                    *value_of(x.arguments), **value_of(x.keywords)
                )
            case dict():
                return {key: value_of(each) for key, each in x.items()}
            case list() | tuple():
                return type(x)(map(value_of, x))
        return x

    coords = rows.coords(calls.mixture) | {dim: range(length) for dim, length in lengths.items()}
    with pm.Model(coords=coords) as model:
        for result, call in calls.lines:
            known[result] = value_of(call)
    return model
