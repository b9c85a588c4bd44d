"""`check`: mark a student's own EM. A row is right if it follows from the row above, or the key."""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import permutations
from typing import Any, Unpack

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.em.fit import check_map_em
from ppl_em.em.problem import Problem
from ppl_em.errors import InputError
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.parameters import Params
from ppl_em.model.specify import ModelOptions, specify
from ppl_em.model.symbols import listed_entries
from ppl_em.teaching import slips
from ppl_em.teaching.marks import LOG_LIKELIHOOD, Mark, Marking, Mistake
from ppl_em.teaching.problem import by_formula
from ppl_em.teaching.rounding import Range
from ppl_em.teaching.slips import Slip, Step
from ppl_em.teaching.step_function import from_function
from ppl_em.teaching.steps import Steps, complete, from_table
from ppl_em.teaching.worked import WorkedStep, work_step
from ppl_em.teaching.written import read_table

MOST_PERMUTED = 4  # components; beyond that, each row must keep the order of the start
MOST_LEEWAY = 20  # half units in the last digit, for a slip made with rounded numbers
NEARER = 10  # with that leeway, a slip is named only if it comes so many times nearer than EM


def check(
    data: Any,
    steps: Any,
    components: int | None = None,
    *,
    count: int = 5,
    **options: Unpack[ModelOptions],
) -> Marking:
    """Mark steps of plain EM; with a `prior`, of MAP-EM. See ModelOptions.

    `steps` is a table or its file: a row each, the start first, columns in the order of `start`.
    Or it is a function, which is run for `count` steps from `start`. That takes those values,
    one by one or as one array, or else an array under each parameter's name. It returns the same.
    """
    if callable(steps):
        model = by_formula(specify(data, components, **options))
        found = from_function(steps, model, count, options.get("symbols"))
    else:
        found = from_table(read_table(steps), data, components, options)
    if not found.numbers[-1]:
        raise InputError("the table has only the start; add a row for each step")
    return Marker(found, bool(options.get("prior"))).marking()


@dataclass(frozen=True, eq=False)
class Marker:
    """A `Range` here is a row as the student may have had it, with any digits left unwritten."""

    steps: Steps
    use_prior: bool
    decimals: int | None = None  # if the task set them, these count and not the digits written

    @np.errstate(all="ignore")
    def marking(self) -> Marking:
        steps = self.steps
        if self.use_prior:
            check_map_em(steps.model)
        key = Range.exactly(self._start[steps.entries])
        if not self._is_possible(key):
            raise InputError("this start gives some row probability zero; move it off the edge")
        # The row above as it was written, as it should have been, and as the key has it.
        above = [key, key, key]
        marks: list[Mark] = []
        unseen = [each for each in self._slips if each.code not in ("two_steps", "rounded_early")]
        working = None
        for row, gap in enumerate(np.diff([0, *steps.numbers])):
            mark, below = self._mark(row, gap, above)
            if row and self._was_miscopied(marks[-1], mark, row, gap, above[0]):
                marks[-1] = replace(
                    marks[-1], slip=slips.COPYING.code, advice=slips.COPYING.message
                )
            if working is None and mark.mistakes and gap:
                working = self._working(above[0], steps.numbers[row], gap)
            unseen = [each for each in unseen if self._gives(row, gap, above[0], each)]
            marks.append(mark)
            above = below
        marking = Marking(steps.model, self._columns, (*marks,), (), working)
        # Under equal weights, some slips change nothing at all.
        if marking.correct and (unseen := [*filter(self._changes_the_first_step, unseen)]):
            note = f"These digits would also pass if {unseen[0].cause}."
            return replace(marking, notes=(note,))
        return marking

    def _mark(self, row: int, gap: int, above: list[Range]) -> tuple[Mark, list[Range]]:
        """The verdict on a row, and the three forms of it that the next row may follow from."""
        steps, (written, rounding) = self.steps, self._written(row)
        blank = np.isnan(steps.values[row])
        asked = self._asked if steps.numbers[row] else np.zeros_like(blank)
        mark = Mark(steps.numbers[row], (*steps.texts[row],), int(asked.sum()))
        mark = replace(mark, blanks=int((blank & asked).sum()))
        sources = [each for each in above if self._is_possible(each)]
        if not sources:
            return replace(mark, judged=False), above

        outcomes = (self._expected(row, gap, source) for source in sources)
        expected = next(outcomes)
        if not expected.admits(written, rounding).all():
            fitting = (each for each in outcomes if each.admits(written, rounding).all())
            expected = next(fitting, expected)
        fits = expected.admits(written, rounding)
        own = expected.carried(written, rounding)
        corrected = Range(*np.where(fits, own, expected.widened(rounding)))
        key = Range.exactly(self._run(self._right, gap, above[-1].value)[steps.entries])
        below = [own, corrected, key]

        mistakes = [
            self._mistake(row, at, expected.value[at]) for at in np.flatnonzero(~fits).tolist()
        ]
        slip = self._slip(row, gap, sources[0], expected) if mistakes and gap else None
        if len(self._columns) > len(written) and not blank[-1]:
            fitted = [self._objective_fits(row, each) for each in below]
            if not any(fitted):
                point = next(filter(self._is_possible, below), key)
                mistakes.append(self._mistake(row, -1, self._objectives(point.value)[0]))
                slip = slip or self._objective_slip(row, sources[0], point)
            elif mistakes and not fitted[0]:
                slip = slip or slips.COPYING
        if slip:
            mark = replace(mark, slip=slip.code, advice=slip.message)
        return replace(mark, mistakes=(*mistakes,)), below

    def _was_miscopied(self, above: Mark, mark: Mark, row: int, gap: int, source: Range) -> bool:
        """Whether a right row follows a wrong one, and yet does not follow from it."""
        if above.slip or not above.mistakes or mark.mistakes:
            return False
        return not self._expected(row, gap, source).admits(*self._written(row)).all()

    def _mistake(self, row: int, column: int, expected: float) -> Mistake:
        text, value = self.steps.texts[row, column], self.steps.values[row, column]
        return Mistake(self._columns[column], text, float(value), float(expected))

    def _expected(self, row: int, gap: int, source: Range) -> Range:
        """What EM gives from the source: exactly, or on paper if more of the row then fits."""
        entries, written = self.steps.entries, self._written(row)
        ways = [source.through(partial(self._run, self._right, gap))]
        for decimals in self._paper_decimals(row):
            on_paper = partial(slips.rounded_step, self._problem, decimals)
            ends = self._run(on_paper, gap, np.stack(source))
            paper = Range(ways[0].value, ends.min(axis=0), ends.max(axis=0))
            ways.append(paper.widened((ways[0].high - ways[0].low) / 2))
        # The same mixture with its components in another order is the same answer.
        for order in self._orders:
            ordered = (way.at(order[entries]) for way in ways)
            if fitting := [way for way in ordered if way.admits(*written).all()]:
                return reduce(Range.including, np.concatenate(fitting), fitting[0])
        return max((way.at(entries) for way in ways), key=lambda way: way.admits(*written).sum())

    def _paper_decimals(self, row: int) -> list[int]:
        """On paper, working is kept to the decimals of the answers, or to one more."""
        rounding = self._rounding[row, : len(self.steps.entries)]
        decimals = round(-np.log10(2 * rounding[rounding > 0].min(initial=1)))
        return [max(2, decimals), max(2, decimals + 1)] if 0 < decimals < 7 else []

    def _gives(self, row: int, gap: int, source: Range, slip: Slip, leeway: float = 1) -> bool:
        written, rounding = self._written(row)
        expected = source.through(partial(self._run, slip.step, gap)).at(self.steps.entries)
        undefined = np.isnan(expected.low)  # a slip may leave 0/0, for which one writes anything
        fits = expected.admits(written, leeway * rounding)
        return bool((fits | undefined).all() and not undefined.all())

    def _slip(self, row: int, gap: int, source: Range, expected: Range) -> Slip | None:
        written, rounding = self._written(row)
        miss = np.nan_to_num(abs(written - expected.value) / rounding, posinf=0).max()
        for leeway in np.unique([1, np.clip(miss / NEARER, 1, MOST_LEEWAY)]):
            fitting = {s.code: s for s in self._slips if self._gives(row, gap, source, s, leeway)}
            if fitting:
                first, *others = fitting.values()
                also = [each.cause for each in others if each.code != "rounded_early"][:1]
                message = ". The same digits arise if ".join([first.message, *also])
                return replace(first, message=message)
        as_written = abs(written - expected.value) <= self.steps.rounding[row, : len(written)]
        if (as_written | expected.admits(written, rounding)).all():
            return slips.TOO_FEW_DIGITS
        return None

    def _changes_the_first_step(self, slip: Slip) -> bool:
        start = self._start[self.steps.entries]
        return not np.allclose(self._run(slip.step, 1, start), self._run(self._right, 1, start))

    def _objectives(self, values: Array) -> Array:
        """(..., 2): the last column's right value, with the density's constant and without."""
        params, cells = self._params(values), self._problem.cells
        total = slips.log_marginals(self._problem, params) @ cells.counts
        if self.use_prior and self.steps.with_prior:
            total = total + self._problem.mixture.log_prior(params)
        return np.stack([total, total - cells.counts @ cells.log_constant], axis=-1)

    def _objective_fits(self, row: int, point: Range) -> bool:
        if not self._is_possible(point):
            return False
        reach = point.through(self._objectives)
        terms = slips.log_marginals(self._problem, self._params(point.value))
        for decimals in self._paper_decimals(row):  # each term rounded before they are added
            change = (terms.round(decimals) - terms) @ self._problem.cells.counts
            reach = reach.including(reach.value + change)
        return bool(reach.admits(self.steps.values[row, -1], self._rounding[row, -1]).any())

    def _objective_slip(self, row: int, source: Range, point: Range) -> Slip | None:
        written, rounding = self.steps.values[row, -1], self._rounding[row, -1]
        miss = abs(written - self._objectives(point.value)).min()
        near = min(miss / NEARER, 10 * MOST_LEEWAY * rounding + 1e-9)  # Q is steeper
        before, after = self._params(source.value), self._params(point.value)
        for slip, values in slips.of_log_likelihood(self._problem, before, after):
            if abs(written - values).min() <= near:
                return slip
        return slips.TOO_FEW_DIGITS if rounding < miss <= self.steps.rounding[row, -1] else None

    def _working(self, source: Range, number: int, gap: int) -> WorkedStep | None:
        model = replace(self.steps.model, start=self._params(source.value))
        try:
            step = work_step(model, self.use_prior, gap)
        except InputError:  # the row above is possible only with the digits that were left off
            return None
        return replace(step, number=number - gap + step.number)

    def _is_possible(self, point: Range) -> bool:
        """Whether a step can be taken from the row."""
        packing = self._problem.packing
        lower, upper = packing.bounds
        whole = complete(packing, self.steps.entries, point.value, self._start)
        inside = ((lower - 1e-9 <= whole) & (whole <= upper + 1e-9)).all()
        middle = (point.low + point.high) / 2  # a written 0 may stand for a little more
        return bool(inside and LOG_ZERO / 2 < self._objectives(middle)[0] < np.inf)

    def _params(self, values: Array) -> Params:
        packing = self._problem.packing
        points = complete(packing, self.steps.entries, values, self._start)
        return packing.unpack(np.clip(points, *packing.bounds))

    def _right(self, params: Params) -> Params:
        return slips.right_step(self._problem, params)

    def _run(self, step: Step, times: int, values: Array) -> Array:
        """From the columns' values to packed points."""
        params = self._params(values)
        for _ in range(times):
            params = step(params)
        return self._problem.packing.pack(params)

    def _written(self, row: int) -> tuple[Array, Array]:
        width = len(self.steps.entries)
        return self.steps.values[row, :width], self._rounding[row, :width]

    @cached_property
    def _rounding(self) -> Array:
        if self.decimals is None:
            return self.steps.rounding
        return np.full(self.steps.values.shape, 0.5 * 10.0**-self.decimals)

    @cached_property
    def _problem(self) -> Problem:
        return Problem(self.steps.model.mixture, self.steps.model.cells, self.use_prior)

    @cached_property
    def _start(self) -> Array:
        assert self.steps.model.start is not None
        return self._problem.packing.pack(self.steps.model.start)

    @cached_property
    def _slips(self) -> list[Slip]:
        return [*slips.of_step(self._problem)]

    @cached_property
    def _columns(self) -> tuple[str, ...]:
        names = [self._problem.packing.labels[entry] for entry in self.steps.entries]
        return (*names, LOG_LIKELIHOOD)[: self.steps.values.shape[1]]

    @cached_property
    def _asked(self) -> np.ndarray:
        """Which columns must be filled: not one that is fixed, or that follows from the others."""
        entries, mixture = self.steps.entries, self._problem.mixture
        needed = np.isin(entries, listed_entries(mixture.packing)) | (0 not in entries)
        return np.append(mixture.estimated[entries] & needed, True)[: len(self._columns)]

    @cached_property
    def _orders(self) -> list[Indices]:
        """Each order that the components may come in, as one of the packed entries."""
        mixture, packing = self._problem.mixture, self._problem.packing
        orders = [tuple(range(mixture.components))]
        if mixture.components <= MOST_PERMUTED and len(mixture.exchangeable) <= 1:
            orders = [*permutations(orders[0])]
        places = packing.unpack(np.arange(len(packing.entries), dtype=float))
        return [packing.pack(mixture.permute(places, np.array(o))).astype(np.intp) for o in orders]
