"""How a user's family names its PyMC distribution."""

from functools import singledispatch
from typing import Any

from ppl_em.bayes import model
from ppl_em.bayes.calls import COMPONENTS
from ppl_em.errors import InputError
from ppl_em.model.family import Family


@singledispatch
def pymc_distribution(family: Family, params: dict[str, Any], design: dict[str, Any]) -> Any:
    """One component's distribution. `design` holds the data's other columns, such as flips."""
    for built_in, function in COMPONENTS.items():
        if isinstance(family, built_in):  # a subclass that registers none has its parent's
            return getattr(model, function)(*params.values(), *(x[:, 0] for x in design.values()))
    raise InputError(
        f"the {family.name} family has no PyMC distribution; "
        "name one with @ppl_em.pymc_distribution.register"
    )
