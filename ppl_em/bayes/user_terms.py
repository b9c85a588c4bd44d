"""The terms of a user's PyMC model as symbolic expressions, or the reason why it is refused."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.distributions.transforms import Interval, _default_transform
from pymc.exceptions import UndefinedMomentException
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.transforms import CircularTransform
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from pytensor.graph.utils import MissingInputError
from pytensor.tensor.random.type import RandomType

from ppl_em.bayes.backend import interpreted
from ppl_em.bayes.coordinates import with_values
from ppl_em.errors import InputError
from ppl_em.phrases import listing

# The results use these beside the names of the variables.
RESERVED = (
    *("overall", "chain", "draw", "log_likelihood", "log_posterior", "converged", "objective"),
    *("step", "steps", "stop", "starts", "optima", "interval", "intervals", "note", "divergences"),
)
# PyMC 5's formulas for the means of these are wrong, or leave out a parameter.
WRONG_MEANS = ("ExGaussian", "Rice", "SkewStudentT", "Wald") if pm.__version__[0] == "5" else ()
DIRECTIONS = ("VonMises",)  # their means are angles, whose weighted sum is no mean


def refuse(reason: str) -> InputError:
    return InputError(f"cannot fit this PyMC model: {reason}")


def _named(variables: Sequence[Any]) -> str:
    return listing(repr(each.name) for each in variables)


def _kind(variable: Any) -> str:
    """PyMC does not publish the class of every distribution."""
    return type(variable.owner.op).__name__.removeprefix("_").removesuffix("RV")


def observed_mixture(model: pm.Model) -> Any:
    """The model's one observed variable, if EM can serve the model."""
    observed = model.observed_RVs
    if gaps := [each.name for each in observed if f"{each.name[:-8]}unobserved" in model]:
        raise refuse(f"{gaps[0][:-9]!r} has missing values; leave those rows out")
    if discrete := [each for each in model.free_RVs if not each.dtype.startswith("float")]:
        raise refuse(
            f"{_named(discrete)} must be continuous, as EM climbs by gradient; "
            "write hidden labels as pm.Mixture, which sums them out"
        )
    if model.potentials:
        raise refuse(
            f"the Potential {_named(model.potentials)} could belong to the prior or to the "
            "likelihood, and the MLE has to know which; to order components, use "
            "transform=pm.distributions.transforms.ordered"
        )
    if not observed:
        raise refuse("nothing in it is observed; give its pm.Mixture the data, as observed=")
    if len(observed) > 1:
        raise refuse(f"{_named(observed)} are observed, and it must have just one observed mixture")
    (mixture,) = observed
    if isinstance(mixture.owner.op, MinibatchRandomVariable):
        raise refuse(f"{mixture.name!r} is observed in minibatches, and EM needs all the rows")
    inner = mixture.owner.inputs[0] if _kind(mixture) == "Censored" else mixture
    if _kind(inner) not in ("Mixture", "Hurdle"):
        raise refuse(
            f"the observed variable {mixture.name!r} has no hidden components; it must be a "
            "pm.Mixture, a pm.NormalMixture or a zero-inflated or hurdle distribution"
        )
    if not model.free_RVs:
        raise refuse("it has no free variable, so there is nothing to fit")
    if taken := [each for each in model.free_RVs if each.name in RESERVED]:
        raise refuse(f"the results have their own use for the name {_named(taken)}; rename it")
    used = set(ancestors([mixture]))
    if idle := [each for each in model.free_RVs if each not in used]:
        raise refuse(f"{mixture.name!r} does not depend on {_named(idle)}; leave that out")
    return mixture


def frozen(outputs: Sequence[Any]) -> list[Any]:
    """A copy with today's `pm.Data` and its own random state, so that the model is left alone."""
    swaps: dict[Any, Any] = {
        each: pytensor.shared(np.random.default_rng(0))
        if isinstance(each.type, RandomType)
        else pt.constant(each.get_value(), name=each.name)
        for each in ancestors(outputs)
        if isinstance(each, SharedVariable)
    }
    return clone_replace(list(outputs), swaps, rebuild_strict=False)


class _Circle(CircularTransform):
    def __init__(self, centre: Any) -> None:
        self.centre = centre

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.centre + super().backward(value - self.centre)


def _round_the_circle(transform: Any, prior: Any) -> Any:
    """A range of one whole turn is an angle's. Its ends meet, so no sampler may stop at them."""
    if isinstance(transform, Interval):
        ends = transform.args_fn(*prior.owner.inputs)
        if all(isinstance(each, pt.TensorVariable) for each in ends):
            with suppress(MissingInputError):  # an end depends on another variable
                lower, upper = interpreted([], list(ends))()
                if np.allclose(upper - lower, 2 * np.pi, atol=0.01):
                    return _Circle((lower + upper) / 2)
    return transform


class Terms:
    """Expressions in `values`, which stand for the free variables on their natural scale."""

    def __init__(self, model: pm.Model) -> None:
        observed, free = observed_mixture(model), model.free_RVs
        self.name, self.names = observed.name, [each.name for each in free]
        initial = make_initial_point_fn(model=model, return_transformed=False)(0)
        self.initial = [np.asarray(initial[name], float) for name in self.names]
        self.values = [pt.tensor(shape=each.shape, dtype="float64") for each in self.initial]

        given = [model.rvs_to_values[observed], observed, *free, *model.deterministics]
        data, mixture, *rest = frozen(given)
        self.variables, derived = rest[: len(free)], rest[len(free) :]
        self.observed = np.asarray(interpreted([], data)())
        if not self.observed.size or not np.isfinite(self.observed).all():
            raise refuse(f"{self.name!r} must have rows, and finite values in all of them")
        self.data = pt.constant(self.observed)
        self.outcome = self.data.type()
        self.event = mixture.owner.op.ndim_supp  # the axes of one row's outcome
        self.batch = self.observed.shape[: self.observed.ndim - self.event]

        swaps = {x: y.astype(x.dtype) for x, y in zip(self.variables, self.values, strict=True)}
        self.priors = [with_values(each, swaps) for each in self.variables]
        self.transforms = [
            _round_the_circle(
                model.rvs_to_transforms[x] or _default_transform(x.owner.op, x), prior
            )
            for x, prior in zip(free, self.priors, strict=True)
        ]
        self.mixture = with_values(mixture, swaps)
        inner, *bounds = self.mixture.owner.inputs
        if _kind(self.mixture) != "Censored":
            inner, bounds = self.mixture, []
        _, self.weights, *self.components = inner.owner.inputs
        self.is_hurdle = _kind(inner) == "Hurdle"
        if bounds:  # to censor a mixture is to censor each component
            bounds = [x[..., None] if x.ndim and not self.components[1:] else x for x in bounds]
            self.components = [pm.Censored.dist(each, *bounds) for each in self.components]
        self.covariates: list[Any] = [
            each
            for each in ancestors([self.mixture])
            if isinstance(each, Constant) and each.name in {x.name for x in model.data_vars}
            if each.data.shape[:1] == self.batch and each is not data
        ]
        derived = clone_replace(derived, swaps | {mixture: data}, rebuild_strict=False)
        self.derived = dict(zip([each.name for each in model.deterministics], derived, strict=True))

    @property
    def hierarchy(self) -> str | None:
        """The free variables that the data bear on only through other priors, in words."""
        used = set(ancestors([self.mixture]))
        hidden = {v: n for n, v in zip(self.names, self.values, strict=True) if v not in used}
        for name, prior in zip(self.names, self.priors, strict=True):
            above = set(ancestors([prior]))
            if parents := [parent for value, parent in hidden.items() if value in above]:
                return f"the prior of {name} depends on {listing(parents)}"
        return None

    def log_priors(self) -> list[Any]:
        return [pm.logp(*pair) for pair in zip(self.priors, self.values, strict=True)]

    def by_component(self, term: Callable[[Any], Any]) -> Any:
        """One number for each row and component, (row, K); an axis may have length 1."""
        terms = [term(each) for each in self.components]
        return self.by_row(pt.stack(pt.broadcast_arrays(*terms), -1) if terms[1:] else terms[0])

    def by_row(self, term: Any) -> Any:
        if len(self.batch) == 1:
            return pt.atleast_2d(term)
        whole = pt.broadcast_to(term, (*self.batch, term.shape[-1]))
        return whole.reshape((int(np.prod(self.batch)), term.shape[-1]))

    def log_densities(self) -> Any:
        """log P(outcome | component): (row, K)."""
        listed = len(self.components) > 1
        outcome = self.outcome if listed else pt.expand_dims(self.outcome, -self.event - 1)

        def log_density(component: Any) -> Any:
            if self.is_hurdle and component is self.components[1]:  # it cannot give 0
                zero = pt.eq(outcome, 0)
                return pt.switch(zero, -np.inf, pm.logp(component, pt.switch(zero, 1, outcome)))
            return pm.logp(component, outcome)

        return self.by_component(log_density)

    def log_weights(self) -> Any:
        return self.by_row(pt.log(self.weights))

    def means(self) -> Any:
        """Each component's mean over the columns, or NaN if PyMC has no formula: (row, K)."""

        def over_columns(component: Any) -> Any:
            try:
                if _kind(component) in WRONG_MEANS + DIRECTIONS:
                    raise NotImplementedError
                value = mean(component)
            except (NotImplementedError, UndefinedMomentException):
                return pt.constant(np.nan if self.components[1:] else [np.nan], dtype="float64")
            return value.astype("float64").mean(axis=tuple(range(-self.event, 0)))

        return self.by_component(over_columns)


def row_constants(outputs: Sequence[Any], rows: int) -> list[tuple[Any, int]]:
    """The constants that seem to have an entry for each row, each with that axis."""
    return [
        (each, each.data.shape.index(rows))
        for each in ancestors(outputs)
        if isinstance(each, Constant) and rows in np.shape(each.data)
    ]


def on_rows(outputs: Sequence[Any], rows: int, kept: np.ndarray) -> list[Any]:
    """The same expressions for some of the rows. This is a guess, which the caller must check."""
    swaps: dict[Any, Any] = {
        each: pt.constant(np.where(each.data == rows, len(kept), each.data))
        for each in ancestors(outputs)
        if isinstance(each, pt.TensorConstant) and each.dtype == "int64" and rows in each.data
    }
    for each, axis in row_constants(outputs, rows):
        swaps[each] = pt.constant(each.data.take(kept, axis))
    return clone_replace(list(outputs), swaps, rebuild_strict=False)
