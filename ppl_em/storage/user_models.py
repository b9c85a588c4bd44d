"""What only a user's PyMC model can compute. It is saved, so that results open without it."""

from typing import Any

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.em.result import Estimate
from ppl_em.model.identifiability import Equivalence
from ppl_em.model.user.graph import Graph
from ppl_em.model.user.mixture import UserMixture


def _estimates(result: Result) -> list[Estimate]:
    return [result.estimate, *result.of_kind(Estimate).values()]


def worked_out(result: Result, graph: Graph) -> dict[str, Any]:
    estimates = [
        {
            "equivalence": each.equivalence and vars(each.equivalence),
            "redundant_components": each.redundant_components,
            "responsibilities": each.responsibilities,
            "unbounded": each.unbounded,
        }
        for each in _estimates(result)
    ]
    # The tables ask for the weights and means at each of their points, which the graph then keeps.
    result.to_json()
    return {
        "estimates": estimates,
        "shares": result.shares,
        "keys": np.array([*graph.summaries]),
        "summaries": np.array([*graph.summaries.values()]),
    }


def recall(result: Result, saved: dict[str, Any]) -> None:
    """Fill the cached properties."""
    summaries = dict(zip(saved["keys"].tolist(), saved["summaries"], strict=True))
    for mixture in (result.mixture, *(each.model.mixture for each in _estimates(result))):
        assert isinstance(mixture, UserMixture)
        mixture.family.graph.summaries.update(summaries)
    vars(result)["shares"] = saved["shares"]
    for each, own in zip(_estimates(result), saved["estimates"], strict=True):
        vars(each).update(
            equivalence=own["equivalence"] and Equivalence(**own["equivalence"]),
            redundant_components=own["redundant_components"],
            responsibilities=own["responsibilities"],
            unbounded=own.get("unbounded", np.zeros(len(result.mixture.quantities), bool)),
        )
