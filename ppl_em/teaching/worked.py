"""One real EM step, with every number that a person would write down on the way."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

import ppl_em
from ppl_em.data.observations import Array
from ppl_em.em.bound import bound
from ppl_em.em.fit import check_map_em
from ppl_em.em.problem import Problem
from ppl_em.em.step import e_step, log_likelihood, m_step
from ppl_em.errors import InputError
from ppl_em.methods.hard_em import c_step
from ppl_em.model.cells import Cells
from ppl_em.model.family import LOG_ZERO, Totals
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model
from ppl_em.teaching.paths import plain_path
from ppl_em.teaching.problem import start_of

MOST_ROWS = 13  # that are written out; the sums run over all of them


@dataclass(frozen=True, eq=False, repr=False)
class WorkedStep:
    """With `answers=False`, each format keeps the formulas and leaves the results blank."""

    method: ClassVar[str] = "EM"
    model: Model
    use_prior: bool
    number: int
    before: Params
    after: Params
    known: Params  # the update if each cell's likeliest component were its label; NaN for 0/0

    def share_out(self, cells: Cells) -> Array:
        """The responsibilities (K, cell)."""
        return e_step(self.model.mixture, cells, self.before).responsibilities

    @np.errstate(all="ignore")
    def log_joint(self, params: Params) -> Array:
        """log P(component, cell), as (K, cell)."""
        cells = self.model.cells
        return self.model.mixture.log_joint(cells, params) + cells.log_constant

    @cached_property
    def shares(self) -> Array:
        return self.share_out(self.model.cells)

    @property
    def responsibilities(self) -> Array:
        """(row, K), in the order of the data's rows."""
        data = self.model.data
        return self.share_out(self.model.mixture.cells(data, keep_empty=True)).T[data.row_cells]

    @cached_property
    def sizes(self) -> Array:
        """The expected number of observations in each component."""
        return self.shares @ self.model.cells.counts

    @cached_property
    @np.errstate(all="ignore")
    def totals(self) -> Totals:
        """The expected heads and tails, or their like."""
        cells = self.model.cells
        return self.model.mixture.family.totals(cells.statistics, self.shares * cells.counts)

    @np.errstate(all="ignore")
    def log_prior(self, params: Params) -> float:
        return float(self.model.mixture.log_prior(params)) if self.use_prior else 0.0

    @cached_property
    @np.errstate(all="ignore")
    def objectives(self) -> list[float]:
        """The objective before, the bound after, and the objective after."""
        mixture, cells, before, after = (
            self.model.mixture,
            self.model.cells,
            self.before,
            self.after,
        )
        return [
            float(log_likelihood(mixture, cells, before) + self.log_prior(before)),
            float(bound(mixture, cells, self.shares, after) + self.log_prior(after)),
            float(log_likelihood(mixture, cells, after) + self.log_prior(after)),
        ]

    def text(self, *, answers: bool = True) -> str:
        return ppl_em.handout(self, "text", answers=answers)

    def markdown(self, *, answers: bool = True) -> str:
        return ppl_em.handout(self, "markdown", answers=answers)

    def latex(self, *, answers: bool = True) -> str:
        """A whole document."""
        return ppl_em.handout(self, "latex", answers=answers)

    def html(self, *, answers: bool = True) -> str:
        return ppl_em.handout(self, "html", answers=answers)

    __repr__ = text
    _repr_html_ = html


def work_step(model: Model, use_prior: bool = False, number: int = 1) -> WorkedStep:
    """Step `number` of plain EM from the model's start, or the first that changes nothing."""
    if use_prior:
        check_map_em(model)
    problem = Problem(model.mixture, model.cells, use_prior)
    earlier = plain_path(problem, problem.packing.pack(start_of(model)), number - 1)
    points = map(problem.packing.unpack, step_points(model, use_prior, earlier.points[-1]))
    return WorkedStep(model, use_prior, len(earlier.steps), *points)


@np.errstate(all="ignore")
def step_points(model: Model, use_prior: bool, point: Array) -> tuple[Array, Array, Array]:
    """The point, the next, and the next by hard assignment."""
    mixture, cells = model.mixture, model.cells
    problem = Problem(mixture, cells, use_prior)
    before = problem.packing.unpack(point)
    if log_likelihood(mixture, cells, before) < LOG_ZERO / 2:
        raise InputError("this start gives some row probability zero; move it off the edge")
    labels, _ = c_step(mixture, cells, before)
    known = m_step(mixture, cells, labels, problem.prior, mixture.fixed)
    return point, problem.step(point[None])[0][0], problem.packing.pack(known)
