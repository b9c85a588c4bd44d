"""A regression's PyMC model as Python text: the parts in which it differs from `source.py`'s."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.bayes import source
from ppl_em.data.covariates import RegressionData
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.model.families import Binomial, Normal, Poisson
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model
from ppl_em.model.weights import ConstantWeights

# The components of one number: with no covariates, and with a linear predictor.
COMPONENTS = {
    Binomial: (
        "pm.Binomial.dist(flips{rows}, p{each})",
        "pm.Binomial.dist(flips{rows}, logit_p={})",
    ),
    Poisson: (
        "pm.Poisson.dist(exposure{rows} * rate{each})",
        "pm.Poisson.dist(exposure{rows} * pm.math.exp({}))",
    ),
    Normal: ("pm.Normal.dist(mu{each}, sigma{sigma})", "pm.Normal.dist({}, sigma{sigma})"),
}
SIDE_BY_SIDE = """\
# A group has one hidden component, so it is one observation: its rows, side by side.
present = np.arange(np.bincount(group).max()) < np.bincount(group)[:, None]
rows = np.zeros(present.shape, int)
rows[present] = np.argsort(group, kind="stable")
coords["group"], coords["place"] = map(range, rows.shape)
"""


def _parts(model: Model) -> tuple[Mixture, RegressionData]:
    assert isinstance(model.data, RegressionData)
    return model.mixture, model.data


def outcomes_of(model: Model) -> Model:
    """The same rows and labels without covariates or groups; any other model as it is."""
    if not model.mixture.formulas:
        return model
    mixture, data = _parts(model)
    return Model(
        data.plain,
        replace(mixture, family=mixture.family.plain, weighting=ConstantWeights(), formulas=None),
    )


def coefficients(mixture: Mixture) -> list[str]:
    return [each.name for each in mixture.packing.parameters if each.is_coefficient]


@source.check_size.register(RegressionData)
def check_size(model: Model) -> None:
    _, data = _parts(model)
    source.check_size(outcomes_of(model))
    sizes = np.bincount(data.cell_of_distinct, data.repeats)
    if data.groups and sizes.max() * len(sizes) > (most := 10 * LIMITS["expanded observations"]):
        raise InputError(
            f"the PyMC model pads every group to the largest, up to {most:,} rows in all; "
            "compare fits such groups without padding"
        )


@source.coords.register(RegressionData)
def coords(model: Model) -> dict[str, list[str]]:
    mixture, data = _parts(model)
    own = {dim: list(labels) for dim, labels in mixture.packing.coords.items()}
    slopes = {"slope": list(data.terms["varying"])} if data.terms["varying"] else {}
    return source.coords(outcomes_of(model)) | own | slopes


@source.columns.register(RegressionData)
def columns(model: Model) -> dict[str, NDArray]:
    """With a matrix (row, term) for each formula, and each row's group."""
    _, data = _parts(model)
    first, terms = len(data.columns), data.distinct_rows[data.distinct_of_row]
    varying, shared = np.split(terms[:, first:], [len(data.terms["varying"])], axis=1)
    found: dict[str, NDArray] = {
        "varying": varying,
        "shared": shared,
        "weights_by": data.weights_by[data.row_cells],
    }
    found = {name: matrix for name, matrix in found.items() if matrix.size}
    found |= {"group": data.row_cells} if data.groups else {}
    return source.columns(outcomes_of(model)) | found


@source.model_block.register(RegressionData)
def model_block(model: Model) -> str:
    mixture, data = _parts(model)
    family, outcomes, names = mixture.family, outcomes_of(model), coefficients(mixture)
    lines = source.parameter_lines(
        model, [*names, *["weights"] * bool(mixture.weighting.predictor)]
    )
    lines += _predictor(mixture) if family.predictor else []
    lines += _weights(mixture, bool(data.groups)) if mixture.weighting.predictor else []

    name = family.words.outcome
    outcome, rows, dims = source.variable_of(model, name), "[:, None]", '"row"'
    one_number = type(family.plain) in COMPONENTS
    if one_number:
        each, predictor = "", "predictor"
        if data.groups:
            rows, each, predictor = (
                "[rows][:, None]",
                "[:, None]",
                "predictor[rows].transpose(0, 2, 1)",
            )
        sigma = "" if family.plain.parameters[-1].shared else each
        text = COMPONENTS[type(family.plain)][bool(family.predictor)]
        lines.append("components = " + text.format(predictor, rows=rows, each=each, sigma=sigma))
        components = "components"
    else:
        own, components, dims = source.component_lines(outcomes)
        lines += own

    weights = "chances" if mixture.weighting.predictor else "weights"
    if mixture.labelled:
        label = "label[rows[:, 0]]" if data.groups else "label"
        lines.append(f"known = {label} >= 0  # these come from their own component for certain")
        given = f"{weights}[known]" if mixture.weighting.predictor else weights
        lines.append(f'pm.Categorical("label", {given}, observed={label}[known])')
        certain = f"np.eye({mixture.components})[{label}]"
        lines.append(f"chances = pm.math.where(known[:, None], {certain}, {weights})")
        weights = "chances"

    if data.groups and not one_number:
        lines += [
            f"each = pm.logp({components}, {outcome}[:, None])  # (row, component)",
            f"joint = pm.math.log({weights}) + (each[rows] * present[..., None]).sum(axis=1)",
            f"pm.Potential({name!r}, pm.math.logsumexp(joint, axis=1, keepdims=False))",
        ]
    else:
        if data.groups:
            lines.append("components = whole_row(components, present)  # independent rows")
            outcome, dims = f"np.where(present, {outcome}[rows], -1)", '("group", "place")'
        arguments = (
            f"{source.as_string(name)}, {weights}, {components}, observed={outcome}, dims={dims}"
        )
        lines.append(f"pm.Mixture({source.wrapped(arguments)})")
    block = "\n    ".join(["with pm.Model(coords=coords) as model:", *lines])
    return f"{SIDE_BY_SIDE}\n{block}" if data.groups else block


def _normal(name: str, mean: Any, sd: Any, dims: str, held: Any) -> list[str]:
    """A held entry keeps a variable, on which nothing depends."""
    arguments = f'"{name}", {source.as_numbers(mean)}, {source.as_numbers(sd)}, dims={dims}'
    lines = [f"{name} = pm.Normal({source.wrapped(arguments)})"]
    if held is not None and not np.isnan(held).all():
        values = f"np.array({np.nan_to_num(held).tolist()})"
        lines.append(f"{name} = pm.math.where({np.isnan(held).tolist()}, {name}, {values})  # held")
    return lines


def _predictor(mixture: Mixture) -> list[str]:
    glm, priors, fixed = mixture.family.predictor, mixture.prior.components, mixture.fixed
    assert glm
    own, held = priors["coef"], fixed.get("coef", np.full(priors["coef"].sd.shape, np.nan))
    centres = np.split(glm.scaling[1:, 0], [len(glm.varying)])
    lines = ["# Each component's intercept, taken at the average covariates."]
    lines += _normal("intercept", own.mean[:, 0], own.sd[:, 0], '"component"', None)
    shifts, terms = [], []
    if glm.varying:
        lines += _normal(
            "slopes", own.mean[:, 1:], own.sd[:, 1:], '("component", "slope")', held[:, 1:]
        )
        shifts.append(f"slopes @ np.array({centres[0].tolist()})")
        terms.append("pm.math.dot(varying, slopes.T)")
    if glm.shared:
        prior = priors["shared_coef"]
        lines += _normal(
            "shared_coef", prior.mean, prior.sd, '"shared_term"', fixed.get("shared_coef")
        )
        shifts.append(f"shared_coef @ np.array({centres[1].tolist()})")
        terms.append("pm.math.dot(shared, shared_coef)[:, None]")
    lines += [f"at_zero = intercept - {shifts[0]}", *(f"at_zero -= {x}" for x in shifts[1:])]
    if not (free := np.isnan(held[:, 0])).all():
        values = f"np.array({np.nan_to_num(held[:, 0]).tolist()})"
        lines.append(f"at_zero = pm.math.where({free.tolist()}, at_zero, {values})  # held")
    coef = (
        "pm.math.concatenate([at_zero[:, None], slopes], axis=1)"
        if glm.varying
        else "at_zero[:, None]"
    )
    arguments = f'"coef", {coef}, dims=("component", "term")'
    return [
        *lines,
        f"pm.Deterministic({source.wrapped(arguments)})",
        f"predictor = at_zero + {' + '.join(terms)}  # (row, component)",
    ]


def _weights(mixture: Mixture, grouped: bool) -> list[str]:
    held, scaling = mixture.fixed.get("weight_coef"), mixture.predictors[-1].scaling
    if mixture.components == 1:
        held = np.zeros((1, len(scaling)))
    if held is None:
        sd = np.array(mixture.prior.weights.sd[0])
        lines = [
            "# The log odds of the components sum to zero, so that the prior favours none of them.",
            'log_odds = pm.ZeroSumNormal("log_odds", 1, dims=("weight_term", "component"))',
            f"odds_coef = log_odds.T * np.array({sd.tolist()})",
            f"shift = odds_coef[:, 1:] @ np.array({scaling[1:, 0].tolist()})  # to covariates of 0",
            f"odds_coef -= shift[:, None] * np.eye({len(scaling)})[0]",
        ]
    elif np.isnan(held[1:]).any():
        raise InputError("the PyMC model can hold all of weight_coef, but not a part of it")
    else:
        lines = [f"odds_coef = pm.math.constant(np.array({np.nan_to_num(held).tolist()}))  # held"]
    design = "weights_by[rows[:, 0]]" if grouped else "weights_by"
    return [
        *lines,
        "weight_coef = odds_coef - odds_coef[0]  # against the first component",
        'pm.Deterministic("weight_coef", weight_coef, dims=("component", "weight_term"))',
        f"logits = odds_coef[:, 0] + pm.math.dot({design}, odds_coef[:, 1:].T)",
        "chances = pm.math.softmax(logits, axis=1)",
        'pm.Deterministic("weights", chances.mean(axis=0), dims="component")',
    ]


def variables(mixture: Mixture, params: Params) -> Params:
    """The values of the model's own variables for the coefficients, at one set of parameters."""
    centred, found = mixture.centred(params), {}
    if glm := mixture.family.predictor:
        found["intercept"] = centred["coef"][:, 0]
        found |= {"slopes": params["coef"][:, 1:]} if glm.varying else {}
        found |= {"shared_coef": params["shared_coef"]} if glm.shared else {}
    if mixture.free_sizes.get("weight_coef"):
        coef = centred["weight_coef"]
        found["log_odds"] = ((coef - coef.mean(axis=0)) / mixture.prior.weights.sd[0]).T
    return found


def closeness(mixture: Mixture, mode: Params) -> list[str]:
    """Lines that score each pairing of a draw's components with the start's, as `features` does."""
    glm = mixture.family.predictor
    assert glm
    unit = float(mode["sigma"].mean()) if "sigma" in mode else 1.0
    scales = [float(f"{x:.4g}") for x in np.diag(glm.scaling)[: 1 + len(glm.varying)] / unit]
    joined = (
        'np.column_stack([x["intercept"], x["slopes"]])' if glm.varying else 'np.c_[x["intercept"]]'
    )
    lines = [
        f"places = [{joined} for x in (start, draw)]",
        f"places = [(x - places[0].mean(axis=0)) * {scales} for x in places]",
        "closeness = places[0] @ places[1].T",
    ]
    if "sigma" in mixture.free_sizes and not mixture.family.parameters[-1].shared:
        lines.append('closeness += np.outer(np.log(start["sigma"]), np.log(draw["sigma"]))')
    return lines
