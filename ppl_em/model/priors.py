"""Priors: printable descriptions with a density and random draws."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import (
    betaincinv,
    betaln,
    digamma,
    gammaincinv,
    gammaln,
    ndtri,
    polygamma,
    xlog1py,
    xlogy,
)

from ppl_em.data.observations import Array
from ppl_em.model.parameters import WEIGHTS, Parameter, Support

ByParameter = tuple[Array, ...]  # an item for each of a family's parameters, in the family's order
Moments = tuple[Array, Array]  # a mean and a variance


@dataclass(frozen=True, eq=False)
class Distribution(ABC):
    """Arguments are numbers, or arrays with an entry for each component."""

    signed: ClassVar[tuple[str, ...]] = ()  # arguments that may be zero or negative
    counts: ClassVar[tuple[str, ...]] = ()  # those that are 1 more than imagined observations

    @property
    def arguments(self) -> dict[str, Any]:
        """Its numbers. A keyword-only field says what kind of distribution it is instead."""
        return {each.name: getattr(self, each.name) for each in fields(self) if not each.kw_only}

    def as_parameter(self, argument: str, first: Parameter) -> Parameter:
        """The range and dimensions of an argument, in a prior over `first` and any others."""
        support = Support.REAL if argument in self.signed else Support.POSITIVE
        return Parameter(argument, support, "", "", first.dims)

    @property
    def form(self) -> str:
        """How `--prior` writes it."""
        return f"{type(self).__name__}({', '.join(self.arguments)})"

    def read(self, numbers: list[float]) -> dict[str, Any] | None:
        """One component's arguments, from the numbers of that form; None if they do not fit it."""
        fits = len(numbers) == len(self.arguments)
        return dict(zip(self.arguments, numbers, strict=True)) if fits else None

    @abstractmethod
    def log_densities(self, *values: Array) -> ByParameter:
        """One term for each parameter, entry by entry."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> ByParameter:
        """One draw for each entry. A parameter given in `fixed` is conditioned on."""

    def unbounded(self) -> bool:
        """Whether the density grows without limit at an edge."""
        return any(np.any(self.arguments[name] < 1) for name in self.counts)

    def flat(self) -> bool:
        return all(name in self.counts and np.all(x == 1) for name, x in self.arguments.items())

    def with_fixed(self, *fixed: Array | None) -> Self:
        """The prior to update, where fixed entries (not NaN) bear on the others' posterior."""
        return self

    def broadcast(self, shape: tuple[int, ...]) -> Self:
        """The same distribution, with its arguments spelled out for each entry."""
        return replace(self, **{name: np.zeros(shape) + x for name, x in self.arguments.items()})

    def inward(self) -> Self:
        """The like distribution whose mode is this one's on the log or log-odds scale."""
        return replace(self, **{name: self.arguments[name] + 1 for name in self.counts})

    def __str__(self) -> str:
        return write_rows(type(self).__name__, np.broadcast(*self.arguments.values()))


def write_rows(name: str, table: Iterable[Any]) -> str:
    """A distribution for each row of arguments, or one if they are all alike."""

    def write(value: float) -> str:
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"

    written = [f"{name}({', '.join(map(write, row))})" for row in table]
    return written[0] if len(set(written)) == 1 else "; ".join(written)


class Conjugate(Distribution):
    """An exponential family, with what variational Bayes needs of a factor q."""

    @abstractmethod
    def marginal_moments(self) -> tuple[Moments, ...]:
        """Mean and variance."""

    @abstractmethod
    def quantiles(self, chance: float) -> ByParameter: ...

    @abstractmethod
    def divergences(self, prior: Self) -> ByParameter:
        """KL(self ‖ prior), entry by entry."""

    def given(self, *fixed: Array | None) -> Conjugate:
        """The distribution of the other parameters, if some are fixed."""
        return self


class ExponentialFamily(Conjugate):
    """The log density is arguments · T − log_normaliser, and a term that has no argument."""

    @abstractmethod
    def log_normaliser(self) -> Array: ...

    @abstractmethod
    def expected_terms(self) -> list[Array]:
        """E[T], for each argument."""

    def divergences(self, prior: Self) -> ByParameter:
        total = prior.log_normaliser() - self.log_normaliser()
        for name, term in zip(self.arguments, self.expected_terms(), strict=True):
            total = total + (self.arguments[name] - prior.arguments[name]) * term
        return (total,)


class ScalarDistribution(ExponentialFamily):
    """A distribution of one number, with what the exact posterior needs to integrate it.

    Integrals are taken on a real line (log odds, or log), where the density is smooth.
    """

    @abstractmethod
    def real_moments(self) -> Moments:
        """Mean and variance on the real line."""

    @abstractmethod
    def from_real(self, real: Array) -> tuple[Array, Array, Array]:
        """The value at each point, the log of its slope, and terms T (argument, point).

        The log density on the real line is arguments @ T - log_normaliser.
        """


@dataclass(frozen=True, eq=False)
class Beta(ScalarDistribution):
    a: Any
    b: Any

    counts = ("a", "b")

    def log_normaliser(self) -> Array:
        return betaln(self.a, self.b)

    def log_densities(self, *values: Array) -> ByParameter:
        (p,) = values
        return (xlogy(self.a - 1, p) + xlog1py(self.b - 1, -p) - self.log_normaliser(),)

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> ByParameter:
        return (rng.beta(self.a, self.b),)

    def marginal_moments(self) -> tuple[Moments, ...]:
        total = self.a + self.b
        return ((self.a / total, self.a * self.b / (total**2 * (total + 1))),)

    def real_moments(self) -> Moments:
        return digamma(self.a) - digamma(self.b), polygamma(1, self.a) + polygamma(1, self.b)

    def from_real(self, real: Array) -> tuple[Array, Array, Array]:
        logs = -np.logaddexp(0, np.array([-real, real]))
        return np.exp(logs[0]), logs.sum(axis=0), logs

    def expected_terms(self) -> list[Array]:
        """E[log p] and E[log(1 − p)]."""
        whole = digamma(self.a + self.b)
        return [digamma(self.a) - whole, digamma(self.b) - whole]

    def quantiles(self, chance: float) -> ByParameter:
        return (betaincinv(self.a, self.b, chance),)


@dataclass(frozen=True, eq=False)
class Gamma(ScalarDistribution):
    shape: Any
    rate: Any

    counts = ("shape",)

    def log_normaliser(self) -> Array:
        return gammaln(self.shape) - self.shape * np.log(self.rate)

    def log_densities(self, *values: Array) -> ByParameter:
        (value,) = values
        return (xlogy(self.shape - 1, value) - self.rate * value - self.log_normaliser(),)

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> ByParameter:
        return (rng.gamma(self.shape, 1 / self.rate),)

    def marginal_moments(self) -> tuple[Moments, ...]:
        return ((self.shape / self.rate, self.shape / self.rate**2),)

    def real_moments(self) -> Moments:
        return self.expected_log(), polygamma(1, self.shape)

    def from_real(self, real: Array) -> tuple[Array, Array, Array]:
        return np.exp(real), real, np.array([real, -np.exp(real)])

    def expected_log(self) -> Array:
        return digamma(self.shape) - np.log(self.rate)

    def expected_terms(self) -> list[Array]:
        return [self.expected_log(), -self.shape / self.rate]

    def quantiles(self, chance: float) -> ByParameter:
        return (gammaincinv(self.shape, chance) / self.rate,)


@dataclass(frozen=True, eq=False)
class Normal(Conjugate):
    mean: Any
    sd: Any

    signed = ("mean",)

    def log_densities(self, *values: Array) -> ByParameter:
        z = (values[0] - self.mean) / self.sd
        return (-0.5 * (z**2 + np.log(2 * np.pi)) - np.log(self.sd),)

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> ByParameter:
        return (rng.normal(self.mean, self.sd),)

    def marginal_moments(self) -> tuple[Moments, ...]:
        return ((self.mean, self.sd**2),)

    def quantiles(self, chance: float) -> ByParameter:
        return (self.mean + self.sd * ndtri(chance),)

    def divergences(self, prior: Self) -> ByParameter:
        ratio, z = self.sd / prior.sd, (self.mean - prior.mean) / prior.sd
        return ((ratio**2 + z**2 - 1) / 2 - np.log(ratio),)


@dataclass(frozen=True, eq=False)
class LogNormal(Distribution):
    """The mean and the sd are those of the logarithm."""

    mean: Any
    sd: Any

    signed = ("mean",)

    def log_densities(self, *values: Array) -> ByParameter:
        logs = np.log(np.maximum(values[0], 1e-300))
        return (Normal(self.mean, self.sd).log_densities(logs)[0] - logs,)

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> ByParameter:
        return (rng.lognormal(self.mean, self.sd),)


@dataclass(frozen=True, eq=False)
class Dirichlet(ExponentialFamily):
    alpha: Any

    counts = ("alpha",)

    def read(self, numbers: list[float]) -> dict[str, Any] | None:
        return {"alpha": numbers} if len(numbers) in (1, len(self.alpha)) else None

    def total(self, values: Array) -> Array:
        """For each entry, the sum over the probabilities that add up to one with it."""
        return values.sum(axis=-1, keepdims=True)

    def log_normaliser(self) -> Array:
        """Spread over the entries, so that their terms add up to the density."""
        whole = gammaln(self.total(self.alpha))
        return gammaln(self.alpha) - whole / self.total(np.ones(self.alpha.shape[-1]))

    def log_densities(self, *values: Array) -> ByParameter:
        (weights,) = values
        return (xlogy(self.alpha - 1, weights) - self.log_normaliser(),)

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> ByParameter:
        sizes = rng.gamma(self.alpha) + 1e-300
        return (sizes / self.total(sizes),)

    @property
    def marginal(self) -> Beta:
        return Beta(self.alpha, self.total(self.alpha) - self.alpha)

    def expected_terms(self) -> list[Array]:
        return [digamma(self.alpha) - digamma(self.total(self.alpha))]

    def expected_log(self) -> Array:
        return self.expected_terms()[0]

    def marginal_moments(self) -> tuple[Moments, ...]:
        return self.marginal.marginal_moments()

    def quantiles(self, chance: float) -> ByParameter:
        return self.marginal.quantiles(chance)

    def __str__(self) -> str:
        return f"Dirichlet({', '.join(f'{value:.4g}' for value in self.alpha)})"


@dataclass(frozen=True)
class Prior:
    """The prior of a whole mixture."""

    weights: Any  # a Dirichlet; or, if covariates set the weights, the prior of their coefficients
    # The family's conjugate prior; or, if it has none, an independent one for each parameter.
    components: Any

    def parts(self, parameters: tuple[Parameter, ...], weights: Parameter = WEIGHTS) -> list[Part]:
        """Each independent factor, with the parameters that it is over."""
        first: Part = (weights,), self.weights
        if isinstance(self.components, Distribution):
            return [first, (parameters, self.components)]
        return [first, *(((each,), self.components[each.name]) for each in parameters)]


class DefaultPrior(Prior):
    """Scaling a prior to the data can take as long as EM, so it waits until it is first read."""

    def __init__(self, make: Callable[[], Prior]) -> None:
        self._make = make

    @cached_property
    def _made(self) -> Prior:
        return self._make()

    weights = property(lambda self: self._made.weights)
    components = property(lambda self: self._made.components)


Part = tuple[tuple[Parameter, ...], Distribution]
