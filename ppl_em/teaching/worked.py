"""One real EM step, with every number that a person would write down on the way."""

from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

import numpy as np

import ppl_em
from ppl_em.data.observations import Array, Indices
from ppl_em.em.bound import bound
from ppl_em.em.fit import run_em
from ppl_em.em.result import memberships
from ppl_em.em.step import e_step, em_step, log_likelihood, m_step
from ppl_em.em.variational import factors
from ppl_em.errors import InputError
from ppl_em.limits import within_limit
from ppl_em.methods import Methods
from ppl_em.model.family import LOG_ZERO, Totals
from ppl_em.model.parameters import Parameter, Params
from ppl_em.model.priors import Conjugate, Prior
from ppl_em.model.spacing import spaced
from ppl_em.model.specify import Model, ModelOptions, specify
from ppl_em.teaching.other_steps import STEPS, by_row, one_method
from ppl_em.teaching.problem import round_start

MOST_ROWS = 13


@dataclass(frozen=True, eq=False, repr=False)
class WorkedStep:
    """With `answers=False`, each format keeps the formulas and leaves the results blank."""

    model: Model
    use_prior: bool
    number: int
    lines: Indices  # the cells that are written out; the sums run over all of them
    log_joint: Array  # (line, K): log P(component, cell)
    shares: Array  # (line, K): the responsibilities
    sizes: Array  # (K,): the expected number of observations
    objectives: Array  # the objective before, the bound after, and the objective after
    log_joint_after: Array
    q_values: Array  # the Q function before and after, and the part that no parameter touches
    log_priors: Array  # before and after; zero without a prior
    before: Params
    after: Params
    known: Params  # the update if each cell's likeliest component were its label; NaN for 0/0
    totals: Totals  # the expected heads and tails, or their like
    # For "hard_em" and "vb" the objectives are their own, and the fields about Q do not apply.
    method: str = "em"
    factors: tuple[Prior, ...] = ()  # VB's q before and after; `before` and `after` are its means

    @property
    def free_factors(self) -> list[tuple[list[Parameter], Conjugate]]:
        """Those of VB's q before the step, given any fixed values, each with its parameters."""
        return [*factors(self.model.mixture, self.factors[0])]

    @property
    def responsibilities(self) -> Array:
        """(row, K), in the order of the data's rows."""
        if self.method != "em":
            return by_row(self.model, self.before, self.factors)
        return memberships(self.model.mixture, self.before, self.model.data)

    def text(self, *, answers: bool = True) -> str:
        return ppl_em.handout(self, "text", answers=answers)

    def markdown(self, *, answers: bool = True) -> str:
        return ppl_em.handout(self, "markdown", answers=answers)

    def latex(self, *, answers: bool = True) -> str:
        """A whole document."""
        return ppl_em.handout(self, "latex", answers=answers)

    def html(self, *, answers: bool = True) -> str:
        return ppl_em.handout(self, "html", answers=answers)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()

    def to_numbers(self) -> list[Any]:
        """Without the model and the names, for saving."""
        points = [*map(self.model.mixture.packing.pack, (self.before, self.after, self.known))]
        arrays = [self.lines, self.log_joint, self.shares, self.sizes, self.objectives]
        arrays += [self.log_joint_after, self.q_values, self.log_priors]
        return [[self.number, *arrays], points, [*self.totals.values()]]

    @classmethod
    def from_numbers(cls, model: Model, use_prior: bool, numbers: list[Any]) -> Self:
        arrays, points, totals = numbers
        names = model.mixture.family.totals(model.cells.statistics, model.cells.counts[None])
        params = map(model.mixture.packing.unpack, points)
        fields: list[Any] = [*arrays, *params, dict(zip(names, totals, strict=True))]
        return cls(model, use_prior, *fields)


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
    model = specify(data, components, **options)
    method, number = one_method(methods, model), within_limit("steps", step, called="step")
    if method in STEPS:
        worked = work_step(model)
        with np.errstate(all="ignore"):
            own = STEPS[method](model, worked.before, number, worked.lines)
        worked = replace(worked, method=method, **own)
    else:
        worked = work_step(model, method == "map" or bool(options.get("prior")), number)
    return worked


@np.errstate(all="ignore")
def work_step(model: Model, use_prior: bool = False, number: int = 1) -> WorkedStep:
    """Step `number` of plain EM from the model's start, or from round numbers if it has none."""
    mixture, family, cells = model.mixture, model.mixture.family, model.cells
    prior = mixture.prior if use_prior else None
    before = round_start(model) if model.start is None else model.start
    if number > 1 or use_prior:  # this also refuses a prior under which no MAP exists
        begun = Model(model.data, mixture, before)
        earlier = run_em(begun, use_prior=use_prior, steps=number - 1)
        before, number = earlier.params, earlier.steps + 1  # it may have stopped sooner

    responsibilities, log_marginal = e_step(mixture, cells, before)
    if log_marginal.min() < LOG_ZERO / 2:
        raise InputError("this start gives some row probability zero; move it off the edge")
    after, objective = em_step(mixture, cells, before, prior, mixture.fixed)
    shares = responsibilities * cells.counts
    likeliest = np.arange(mixture.components)[:, None] == responsibilities.argmax(axis=0)

    log_priors = [mixture.log_prior(each) if use_prior else 0.0 for each in (before, after, after)]
    lifted = bound(mixture, cells, responsibilities, after), log_likelihood(mixture, cells, after)
    constant = cells.counts @ cells.log_constant
    q_values = [(shares * mixture.log_joint(cells, each)).sum() for each in (before, after)]
    rows = spaced(len(cells), MOST_ROWS)
    shown = cells.subset(rows)
    return WorkedStep(
        model,
        use_prior,
        number,
        rows,
        log_joint=(mixture.log_joint(shown, before) + shown.log_constant).T,
        shares=responsibilities[:, rows].T,
        sizes=shares.sum(axis=-1),
        totals=family.totals(cells.statistics, shares),
        before=before,
        after=after,
        known=m_step(mixture, cells, likeliest.astype(float), prior, mixture.fixed),
        objectives=np.array([objective, *lifted]) + log_priors,
        log_joint_after=(mixture.log_joint(shown, after) + shown.log_constant).T,
        q_values=np.array([*q_values, 0.0]) + constant,
        log_priors=np.array(log_priors[:2]),
    )
