"""`worked_step`, which also works a step of hard EM or of variational Bayes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.variational import Variational, divergence, factors, variational_e_step, vb_step
from ppl_em.errors import InputError
from ppl_em.intervals.mean_field import moments
from ppl_em.limits import within_limit
from ppl_em.methods import Methods, as_methods
from ppl_em.methods.hard_em import Classification, c_step
from ppl_em.model.cells import Cells
from ppl_em.model.parameters import Parameter, Params
from ppl_em.model.priors import Conjugate, Prior
from ppl_em.model.specify import Model, ModelOptions, specify
from ppl_em.teaching.paths import plain_path
from ppl_em.teaching.problem import by_formula
from ppl_em.teaching.worked import WorkedStep, work_step


class HardStep(WorkedStep):
    method = "hard EM"

    def share_out(self, cells: Cells) -> Array:
        return c_step(self.model.mixture, cells, self.before)[0]

    @cached_property
    def objectives(self) -> list[float]:
        """The classification log-likelihood, before and after."""
        counts = self.model.cells.counts
        return [float(self.log_joint(x).max(axis=0) @ counts) for x in (self.before, self.after)]


@dataclass(frozen=True, eq=False, repr=False)
class VariationalStep(WorkedStep):
    """Its `before` and `after` are the means of q."""

    method = "variational Bayes"
    factors: tuple[Prior, Prior]  # q before and after

    def share_out(self, cells: Cells) -> Array:
        return variational_e_step(self.model.mixture, cells, self.factors[0]).responsibilities

    @np.errstate(all="ignore")
    def log_joint(self, params: Params) -> Array:
        """Averaged over the first q."""
        shares, log_total = variational_e_step(
            self.model.mixture, self.model.cells, self.factors[0]
        )
        return np.log(shares) + log_total

    @cached_property
    def objectives(self) -> list[float]:
        """The ELBO, before and after."""
        return [float(vb_step(self.model.mixture, self.model.cells, q)[1]) for q in self.factors]

    @property
    def divergences(self) -> list[Array]:
        """Of q from the prior, before and after."""
        return [divergence(self.model.mixture, q) for q in self.factors]

    @property
    def first_factors(self) -> Iterator[tuple[list[Parameter], Conjugate]]:
        """Each factor of the first q, with its parameters."""
        return factors(self.model.mixture, self.factors[0])


@np.errstate(all="ignore")
def worked_step(
    data: Any,
    components: int | None = None,
    *,
    step: int = 1,
    methods: Methods = "mle",
    **options: Unpack[ModelOptions],
) -> WorkedStep:
    """Step number `step` of plain EM, written out. With a `prior`, it is a step of MAP-EM.

    Without a `start`, it begins from round numbers that suit the data. `methods` may be "hard-em"
    or "vb", for a step of that method instead. See ModelOptions.
    """
    model = by_formula(specify(data, components, **options))
    method, *others = as_methods(methods)
    number = within_limit("steps", step, called="step")
    if others or method.name not in ("mle", "map", "hard_em", "vb"):
        raise InputError("a step is worked for one method: mle, map, hard-em or vb")
    if method.name in ("mle", "map"):
        return work_step(model, method.name == "map" or bool(options.get("prior")), number)
    if reason := method.obstacle(model):
        raise InputError(f"no step of {method.label}: {reason}")
    work = _variational_step if method.name == "vb" else _hard_step
    return work(model, work_step(model).before, number)


def _hard_step(model: Model, start: Params, number: int) -> WorkedStep:
    problem = Classification(model.mixture, model.cells)
    points = plain_path(problem, problem.packing.pack(start), number - 1).points
    after = problem.packing.unpack(problem.step(points[-1:])[0][0])
    return HardStep(model, False, len(points), problem.packing.unpack(points[-1]), after, after)


def _variational_step(model: Model, start: Params, number: int) -> WorkedStep:
    """The first q is the one that follows an ordinary E-step at the start."""
    problem = Variational(model.mixture, model.cells)
    points = plain_path(problem, problem.start_from(start), number - 1).points
    q = problem.to_q(points[-1])
    both = q, vb_step(model.mixture, model.cells, q)[0]
    before, after = (moments(model.mixture, each)[0] for each in both)
    return VariationalStep(model, False, len(points), before, after, {}, both)
