"""The PyMC model as Python text, which is printed, shown and run. This does not load PyMC.

The text holds only our own words, a family's names and numbers. It finds the data in the variables
of `columns`, and the names of components and items in `coords`.
"""

import keyword
import re
from collections.abc import Callable, Collection
from functools import singledispatch, wraps
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.model.families import (
    Binomial,
    LatentClass,
    MultivariateNormal,
    Normal,
    Poisson,
    Polytomous,
)
from ppl_em.model.families.polytomous import ItemDirichlet
from ppl_em.model.held import left_over
from ppl_em.model.normal_gamma import NormalInverseGamma
from ppl_em.model.parameters import Parameter
from ppl_em.model.priors import Distribution
from ppl_em.model.regression.priors import SqrtInverseGamma
from ppl_em.model.specify import Model
from ppl_em.model.wishart import NormalInverseWishart

# A built-in family's piece: its components along the last axis, or the last but one for items.
# Any other family is called through the function that it registered with `pymc_distribution`.
COMPONENTS: dict[type, str] = {
    Binomial: "coins = pm.Binomial.dist(flips[:, None], p)",
    Poisson: "components = pm.Poisson.dist(exposure[:, None] * rate)",
    Normal: "components = pm.Normal.dist(mu, sigma)",
    MultivariateNormal: "components = pm.MvNormal.dist(mu, cov)",
    LatentClass: "classes = pm.Bernoulli.dist(p)",
    Polytomous: "classes = pm.Categorical.dist(p[:, place] * exists)",
}

WHOLE_ROW = '''\
def whole_row(items, answered):
    """Independent items as one distribution of a row. A missing answer is -1, and adds nothing."""
    if items.owner.op.ndim_supp:  # it is one already
        return items

    def dist(items, answered, size):
        return pm.math.where(answered, items, -1)

    def logp(value, items, answered):
        return pm.math.where(answered, pm.logp(items, value * answered), 0).sum(axis=-1)

    shape = (len(answered), len(coords["component"]), answered.shape[1])
    return pm.CustomDist.dist(
        pm.distributions.shape_utils.change_dist_size(items, shape), answered[:, None],
        dist=dist, logp=logp, signature="(item),(item)->(item)", class_name="Independent",
    )'''

# What a script may import, and the names that it uses itself.
LIBRARIES = ("arviz", "numpy", "pandas", "pymc", "pytensor", "scipy", "xarray")
TAKEN = """np pm pt az pd xr Path warnings model coords design distribution components label known
chances counts table start whole_row sqrt_inverse_gamma label_order sort_labels
free partly_held initvals varying shared weights_by group rows present
linear_sum_assignment len range print int"""


def by_mixture(function: Callable[[Model], Any]) -> Any:
    """Like `singledispatch`, but on the kind of the model's data."""
    versions = singledispatch(function)
    chosen: Any = wraps(function)(lambda model: versions.dispatch(type(model.data))(model))
    chosen.register = versions.register
    return chosen


@by_mixture
def check_size(model: Model) -> None:
    if (size := model.data.observations) > (most := LIMITS["expanded observations"]):
        raise InputError(
            f"the PyMC model has a row for each observation, up to {most:,}, but these data have "
            f"{size:,}; compare fits them without expanding the counts"
        )


def has_items(model: Model) -> bool:
    """Whether an observation is a row of outcomes, and not one number."""
    mixture = model.mixture
    outcomes = mixture.columns[mixture.family.outcome_columns]
    return len(outcomes) > 1 or mixture.packing.coords.get("item") == outcomes


@by_mixture
def coords(model: Model) -> dict[str, list[str]]:
    mixture = model.mixture
    items = {"item": mixture.columns[mixture.family.outcome_columns]} if has_items(model) else {}
    return {dim: list(labels) for dim, labels in (mixture.packing.coords | items).items()}


def design(model: Model) -> dict[str, str]:
    """The variable for each column that is set beforehand, such as the flips."""
    columns, family = model.mixture.columns, model.mixture.family
    return {
        name: name if type(family) in COMPONENTS else f"column_{place + 1}"
        for place, name in enumerate(columns)
        if name not in columns[family.outcome_columns]
    }


@by_mixture
def columns(model: Model) -> dict[str, NDArray]:
    """The data by variable, with the user's rows. -1 is a missing answer or an unknown label."""
    mixture, family, data = model.mixture, model.mixture.family, model.data
    values = data.values[data.row_cells]
    outcomes = np.nan_to_num(values[:, family.outcome_columns], nan=-1)
    outcomes = outcomes.astype(np.int64 if family.discrete else float)
    found: dict[str, NDArray] = {
        variable_of(model, family.words.outcome): outcomes if has_items(model) else outcomes[:, 0]
    }
    for name, variable in design(model).items():
        column = values[:, data.columns.index(name)]
        found[variable] = column.astype(np.int64) if variable == "flips" else column
    if mixture.labelled:
        found["label"] = mixture.cells(data, keep_empty=True).labels[data.row_cells]
    return found


def helpers(model: Model) -> list[str]:
    """The functions that `model_block` calls."""
    block, priors = model_block(model), files(__package__).joinpath("priors.py").read_text("utf-8")
    functions = [
        *re.sub(r"(:| ->) (Any|str|int)\b", "", priors).strip().split("\n\n\n")[1:],
        WHOLE_ROW,
    ]
    return [text for text in functions if f" = {text.split()[1].partition('(')[0]}(" in block]


@by_mixture
def model_block(model: Model) -> str:
    """The `with pm.Model()` block."""
    lines = [*parameter_lines(model), *_likelihood(model)]
    return "\n    ".join(["with pm.Model(coords=coords) as model:", *lines])


def parameter_lines(model: Model, without: Collection[str] = ()) -> list[str]:
    mixture, lines = model.mixture, []
    fixed = {"weights": np.ones(1)} if mixture.components == 1 else {}
    fixed |= mixture.constants
    family = mixture.family.plain
    if isinstance(family, Polytomous):
        lines.append(f"sizes = np.array({list(family.sizes)})  # how many answers each item has")
    for each in mixture.packing.parameters:
        if each.name in fixed and each.name not in without:
            value = np.asarray(fixed[each.name][0] if each.shared else fixed[each.name], float)
            lines.append(_define(model, each, "pm.Data", repr(value.tolist())) + "  # held fixed")
    for over, part in mixture.free_priors:
        lines += [] if over[0].name in without else _priors(model, over, part)
    return lines


def _priors(model: Model, over: tuple[Parameter, ...], prior: Distribution) -> list[str]:
    if isinstance(prior, NormalInverseGamma):
        location, spread = over
        of_mu, of_sigma = (model.mixture.is_free[each.name] for each in over)
        lines, sigma = [], variable_of(model, spread.name)
        if of_sigma.any():
            write = as_numbers if of_sigma.all() else lambda x: f"np.array({x.tolist()})"
            shape, scale = write(prior.shape[of_sigma]), write(prior.scale[of_sigma])
            lines.append(_define(model, spread, "sqrt_inverse_gamma", shape, scale))
        if of_mu.any():
            sigma += "" if of_mu.all() or spread.shared else f"[{np.flatnonzero(of_mu).tolist()}]"
            width = f"{sigma} / np.sqrt({as_numbers(prior.strength[of_mu])})"
            lines.append(
                _define(model, location, "pm.Normal", as_numbers(prior.mean[of_mu]), width)
            )
        return lines
    if isinstance(prior, NormalInverseWishart):
        location, spread = over
        wishart = (
            as_numbers(prior.shape),
            "prior_scale",
            as_string(prior.structure),
            str(prior.size),
        )
        return [
            f"prior_scale = np.array({prior.scale[0].tolist()})".replace("], ", "],\n" + " " * 28),
            _define(model, spread, "inverse_wishart", *wishart),
            _define(
                model,
                location,
                "pm.MvNormal",
                f"np.array({prior.mean[0].tolist()})",
                f"cov / {as_numbers(prior.strength)}",
            ),
        ]
    if isinstance(prior, ItemDirichlet):
        own = str(list(prior.sizes)) if over[0] in model.mixture.partly_held else "sizes"
        return [
            _define(model, over[0], "item_dirichlet", f"np.array({as_numbers(prior.alpha)})", own)
        ]
    (each,), call = over, f"pm.{type(prior).__name__}"  # ours have PyMC's names and order
    call = "sqrt_inverse_gamma" if isinstance(prior, SqrtInverseGamma) else call
    if each.name == "weights":
        alpha = f"[{', '.join(map(as_numbers, prior.arguments['alpha']))}]"
        hidden = f"  # the hidden {_word(model.mixture.family.words.component)}"
        return [_define(model, each, call, alpha) + hidden]
    return [_define(model, each, call, *map(as_numbers, prior.arguments.values()))]


def component_lines(model: Model) -> tuple[list[str], str, str]:
    """The lines that define the components; their variable; and the outcome's dimensions."""
    family = model.mixture.family
    outcome = variable_of(model, family.words.outcome)
    lines = [COMPONENTS[type(family)]] if type(family) in COMPONENTS else _own_components(model)
    components, dims = lines[-1].partition(" = ")[0], '"row"'
    if isinstance(family, Polytomous):
        lines[:0] = [
            "exists = np.arange(sizes.max()) < sizes[:, None]  # (item, answer)",
            "place = exists.cumsum().reshape(exists.shape) - 1  # of each answer in p",
        ]
    if isinstance(family, MultivariateNormal):
        dims = '("row", "column")'
    elif has_items(model):
        gaps = np.isnan(model.data.values).any()
        answered = f"{outcome} != -1" if gaps else f"np.full({outcome}.shape, True)"
        lines.append(f"{components} = whole_row({components}, {answered})  # independent items")
        dims = '("row", "item")'
    return lines, components, dims


def _likelihood(model: Model) -> list[str]:
    mixture, family = model.mixture, model.mixture.family
    outcome, weights = variable_of(model, family.words.outcome), "weights"
    lines, components, dims = component_lines(model)
    if mixture.labelled:
        weights, certain = "chances", f"np.eye({mixture.components})[label]"
        lines += [
            "known = label >= 0  # such a row comes from its own component for certain",
            f"chances = pm.math.where(known[:, None], {certain}, weights)",
        ]
    name = as_string(family.words.outcome)
    lines.append(f"pm.Mixture({name}, {weights}, {components}, observed={outcome}, dims={dims})")
    if mixture.labelled and mixture.free_sizes.get("weights"):
        lines.append('pm.Categorical("label", weights, observed=label[known])')
    return lines


def _own_components(model: Model) -> list[str]:
    pairs = []
    for each in model.mixture.family.parameters:
        value = variable_of(model, each.name)
        value = f"pm.math.stack([{value}] * {model.mixture.components})" if each.shared else value
        pairs.append(f"{as_string(each.name)}: {value}")
    given = "{name: x[:, None] for name, x in design.items()}" if design(model) else "{}"
    return [f"components = distribution({{{', '.join(pairs)}}}, {given})"]


def _define(model: Model, parameter: Parameter, call: str, *arguments: str) -> str:
    dims = [*map(as_string, ("component", *parameter.dims)[parameter.shared :])]
    named = [f"dims={dims[0]}" if len(dims) == 1 else f"dims=({', '.join(dims)})"] if dims else []
    name, variable, mixture = parameter.name, variable_of(model, parameter.name), model.mixture
    if parameter not in mixture.partly_held:
        return _assign(variable, call, as_string(name), *arguments, *named)
    held, free = mixture.fixed[name], mixture.is_free[name]
    size = f"shape={free.sum()}" if call.startswith("pm.") else "dims=None"
    left = as_numbers(left_over(parameter, mixture.packing, held)[free])
    scaled = "free" if left == "1" else f"free * {left}"
    values = repr(held.tolist()).replace("nan", "np.nan")
    lines = _assign("free", call, as_string(f"{name}_free"), *arguments, size)
    return (
        f"{lines}\n    {_assign(variable, 'partly_held', as_string(name), values, scaled, *named)}"
    )


def _assign(variable: str, call: str, *arguments: str) -> str:
    return f"{variable} = {call}({wrapped(', '.join(arguments))})"


def wrapped(arguments: str) -> str:
    return arguments if len(arguments) < 65 else f"\n        {arguments}\n    "


def as_numbers(value: Any) -> str:
    """Numbers to their last digit, with no more repeats than broadcasting needs."""
    value = np.asarray(value, float)
    while value.ndim and (value == value[0]).all():
        value = value[0]
    # PyTensor keeps a small whole number in one byte, where a sum of larger ones would overflow.
    small = (value == np.round(value)).all() and np.abs(value).max() < 50
    return repr((value.astype(int) if small else value).tolist())


def as_string(text: str) -> str:
    return f'"{text}"' if text.isidentifier() else repr(text)


def _word(text: str) -> str:
    return text if text.isidentifier() else "component"


def variable_of(model: Model, name: str) -> str:
    """A family's name for something, if Python and the script leave it free; or else a number."""
    if name.isascii() and name.isidentifier() and name not in (*keyword.kwlist, *TAKEN.split()):
        return name
    names = [each.name for each in model.mixture.packing.parameters]
    return f"parameter_{names.index(name)}" if name in names else "observed"
