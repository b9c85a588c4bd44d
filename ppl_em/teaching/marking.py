"""`check`: mark a student's own EM. Each row is judged from the row above it, as they wrote it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import permutations
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Indices
from ppl_em.em.fit import check_map_em
from ppl_em.em.problem import Problem
from ppl_em.em.step import log_likelihood
from ppl_em.errors import InputError
from ppl_em.limits import within_limit
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.parameters import Params
from ppl_em.model.specify import ModelOptions, specify
from ppl_em.model.symbols import listed_entries
from ppl_em.teaching.likelihoods import read_column
from ppl_em.teaching.marks import LOG_LIKELIHOOD, Mark, Marking, Mistake
from ppl_em.teaching.problem import round_start
from ppl_em.teaching.rounding import Range
from ppl_em.teaching.slips import Slip, Step, right_step, rounded_step, slips
from ppl_em.teaching.step_function import from_function
from ppl_em.teaching.steps import Steps, from_table, markable, names_parameters
from ppl_em.teaching.worked import WorkedStep, work_step
from ppl_em.teaching.written import MOST_STEPS, Rows, as_table, read_rows, transposed

MOST_PERMUTED = 4  # components; beyond that, each row must keep the order of the start
MOST_LEEWAY = 20  # half units in the last digit, for a slip made with rounded numbers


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
        model = markable(specify(data, components, **options))
        if model.start is None:  # under equal weights, leaving them out would not show
            rising = np.arange(model.mixture.components) + 2.0
            start = round_start(model) | {"weights": rising / rising.sum()}
            model = replace(model, start=model.mixture.hold(start))
        if within_limit("steps", count, called="count") > MOST_STEPS:
            raise InputError(f"count must be at most {MOST_STEPS:,}")
        return _best(from_function(steps, model, count, options.get("symbols")), options)

    def marked(rows: Rows) -> Marking:
        return _best(from_table(as_table(rows), data, components, options), options)

    rows = read_rows(steps)
    try:
        upright = marked(rows)
    except InputError:
        if sideways := _sideways(rows, marked, right_rows=1):
            return sideways
        raise
    return upright if upright.correct else _sideways(rows, marked, _right_rows(upright)) or upright


def _sideways(rows: Rows, marked: Callable[[Rows], Marking], right_rows: int) -> Marking | None:
    """With a column for each step, if more steps are then right, or as many and the names agree."""
    with suppress(InputError):
        marking = marked(turned := transposed(rows))
        named = names_parameters(turned[0]) and not names_parameters(rows[0])
        if _right_rows(marking) > right_rows or (named and _right_rows(marking) == right_rows):
            note = "The table has a column for each step, and is shown here with a row for each."
            return replace(marking, notes=(note, *marking.notes))
    return None


def _best(readings: Iterator[Steps], options: ModelOptions) -> Marking:
    markings = [_mark(next(readings), options)]
    with suppress(InputError):  # a less likely reading may make no sense
        while not markings[-1].correct and (reading := next(readings, None)):
            markings.append(_mark(reading, options))
    return min(markings, key=lambda each: (-_right_rows(each), _mistakes(each)))


def _mistakes(marking: Marking) -> int:
    return sum(len(mark.mistakes) for mark in marking.marks)


def _right_rows(marking: Marking) -> int:
    return sum(mark.judged and not mark.mistakes for mark in marking.marks)


def _mark(found: Steps, options: ModelOptions) -> Marking:
    model, use_prior = found.model, bool(options.get("prior"))
    if use_prior:
        check_map_em(model)
    mixture = model.mixture
    marker = Marker(found, Problem(mixture, model.cells, use_prior))
    # Labels in the data settle which component is which, but not the order of the columns.
    open_order = mixture.labelled and not mixture.fixed and options.get("start") is None
    with np.errstate(all="ignore"):
        markings = [marker.marking(order) for order in marker.orders[: None if open_order else 1]]
    return min(markings, key=_mistakes)


@dataclass(frozen=True, eq=False)
class Held:
    """A row as the student may have held it."""

    columns: Range
    order: Indices  # their packed point is ours, indexed by this


@dataclass(frozen=True, eq=False)
class Marker:
    steps: Steps
    problem: Problem

    @cached_property
    def orders(self) -> list[Indices]:
        """Each order of the components, as one of the packed entries. Ours comes first."""
        mixture, packing = self.problem.mixture, self.problem.packing
        places, own = (
            packing.unpack(np.arange(len(packing.entries), dtype=float)),
            range(mixture.components),
        )
        orders = permutations(own) if len(own) <= MOST_PERMUTED else [tuple(own)]
        return [packing.pack(mixture.permute(places, np.array(o))).astype(np.intp) for o in orders]

    @cached_property
    def _blanks(self) -> NDArray[np.bool_]:
        """(row, column): left out, though it is not held and does not follow from the others."""
        entries, mixture = self.steps.entries, self.problem.mixture
        asked = mixture.movable[entries] & np.isin(entries, listed_entries(mixture.packing))
        return np.isnan(self.steps.table.values[:, : len(entries)]) & asked

    def marking(self, order: Indices) -> Marking:
        steps, labels = self.steps, self.problem.packing.labels
        columns = [labels[entry] for entry in order[steps.entries]]
        rows, marks, unseen = self._rows(order)
        notes: list[str] = []
        if len(steps.table.headers) > len(columns):
            columns.append(LOG_LIKELIHOOD)
            marks, notes = self._with_log_likelihoods(rows, marks)
        if self._blanks.any():
            notes.append("A row with a blank is not finished, though its other values are marked.")
        for row in np.flatnonzero(self._blanks.any(axis=1)):
            marks[row] = replace(marks[row], judged=bool(marks[row].mistakes), unfinished=True)
        wrong = next((place for place, mark in enumerate(marks) if mark.mistakes), None)
        if wrong is None and unseen and not self._blanks.any():
            notes.append(
                f"These digits would also pass if {unseen[0].cause}. Write "
                "more digits to rule that out."
            )
        return Marking(steps.model, (*columns,), (*marks,), (*notes,), self._working(rows, wrong))

    def _rows(self, order: Indices) -> tuple[list[Held | None], list[Mark], list[Slip]]:
        """The start and each row as held; their marks; and the slips that no row has ruled out."""
        steps, right = self.steps, partial(right_step, self.problem)
        assert steps.model.start is not None
        start = self.problem.packing.pack(steps.model.start)[steps.entries]
        rows: list[Held | None] = [Held(Range(start, start, start), order)]
        if self._log_likelihood(rows[0]) is None:
            raise InputError("this start gives some row probability zero; move it off the edge")
        marks, usual = [], [*slips(self.problem)]
        unseen = [each for each in usual if each.code not in ("two_steps", "rounded_early")]
        alike = len(self.problem.mixture.exchangeable) == 1
        for row, gap in enumerate(np.diff([0, *steps.numbers])):
            mark, before = Mark(steps.numbers[row], (*steps.table.texts[row],)), rows[-1]
            if before is None:
                rows.append(None)
                marks.append(replace(mark, judged=False))
                continue
            expected, order, fits = self._compare(row, before, right, gap, on_paper=True)
            if not fits.all():
                mark = self._wrong(mark, row, expected, order, fits)
                mark = self._with_slip(mark, row, before, usual, gap, expected)
            unseen = [each for each in unseen if self._gives(row, before, each, gap)]
            held = Held(expected.carried(*self._written(row)), self.orders[0] if alike else order)
            rows.append(held if self._log_likelihood(held) is not None else None)
            marks.append(mark)
        return rows, marks, [each for each in unseen if self._differs(each, rows)]

    def _differs(self, slip: Slip, rows: list[Held | None]) -> bool:
        """Whether the slip changes any of these steps at all. Under equal weights, some do not."""
        values = np.stack([row.columns.value for row in rows[:-1] if row])
        params, pack = self._params(values, self.orders[0]), self.problem.packing.pack
        return not np.allclose(pack(slip.step(params)), pack(right_step(self.problem, params)))

    def _written(self, row: int) -> tuple[Array, Array]:
        table, width = self.steps.table, len(self.steps.entries)
        return table.values[row, :width], table.rounding[row, :width]

    def _params(self, values: Array, order: Indices) -> Params:
        points = self.steps.complete(values, order)[..., np.argsort(order)]
        return self.problem.packing.unpack(np.clip(points, *self.problem.packing.bounds))

    def _compare(
        self,
        row: int,
        before: Held,
        step: Step,
        gap: int,
        on_paper: bool = False,
        leeway: float = 1,
    ) -> tuple[Range, Indices, NDArray[np.bool_]]:
        """What `gap` such steps give, in the order that best suits the row, and what fits."""
        written, rounding = self._written(row)

        def run(step: Step, values: Array) -> Array:
            params = self._params(values, before.order)
            for _ in range(gap):
                params = step(params)
            return self.problem.packing.pack(params)

        reach = before.columns.through(partial(run, step))
        finest = rounding[rounding > 0].min(initial=1)
        if on_paper and 1e-7 < finest < 1:  # with responsibilities to those digits, or one more
            decimals = round(-np.log10(2 * finest))
            for kept in {max(2, decimals), max(2, decimals + 1)}:
                results = run(partial(rounded_step, self.problem, kept), np.stack(before.columns))
                reach = reduce(Range.including, results, reach)
        readings = []
        for order in [before.order, *self.orders]:
            expected = reach.at(order[self.steps.entries])
            # A slip may leave 0/0, for which a student writes anything.
            fits = expected.admits(written, leeway * rounding) | (
                np.isnan(expected.low) & (not on_paper)
            )
            readings.append((expected, order, fits))
        return max(readings, key=lambda reading: reading[2].sum())

    def _gives(self, row: int, before: Held, slip: Slip, gap: int, leeway: float = 1) -> bool:
        expected, _, fits = self._compare(row, before, slip.step, gap, leeway=leeway)
        return bool(fits.all() and np.isfinite(expected.low).any())

    def _with_slip(
        self, mark: Mark, row: int, before: Held, usual: list[Slip], gap: int, expected: Range
    ) -> Mark:
        """Name the slip that gives the row, or else one that comes ten times nearer than EM."""
        written, rounding = self._written(row)
        miss = np.nan_to_num(abs(written - expected.value) / rounding, posinf=0).max()
        for leeway in np.unique([1, np.clip(miss / 10, 1, MOST_LEEWAY)]):
            fitting = {s.code: s for s in usual if self._gives(row, before, s, gap, leeway)}
            if fitting:
                first, *others = fitting.values()
                also = [each.cause for each in others if each.code != "rounded_early"][:1]
                advice = ". The same digits arise if ".join([first.message, *also])
                return replace(mark, slip=first.code, advice=advice)
        return mark

    def _wrong(self, mark: Mark, row: int, expected: Range, order: Indices, fits: NDArray) -> Mark:
        written, rounding = self._written(row)
        names = np.array(self.problem.packing.labels)[order[self.steps.entries]]
        mistakes = (
            Mistake(str(names[at]), mark.written[at], float(written[at]), float(expected.value[at]))
            for at in np.flatnonzero(~fits)
        )
        close = (abs(written - expected.value) < np.minimum(6 * rounding, 0.01 * abs(written)))[
            ~fits
        ]
        advice = "only the last digit is off, as happens when numbers on the way are rounded early"
        return replace(mark, mistakes=(*mistakes,), advice=advice * bool(close.all()))

    def _log_likelihood(self, held: Held | None) -> Range | None:
        """With the log posterior beside it; or None if no step can be taken from the row."""
        if held is None:
            return None
        mixture, (lower, upper) = self.problem.mixture, self.problem.packing.bounds
        point = self.steps.complete(held.columns.value, held.order)
        if not ((lower - 1e-9 <= point) & (point <= upper + 1e-9)).all():
            return None

        def both(values: Array) -> Array:
            params = self._params(values, held.order)
            value = log_likelihood(mixture, self.problem.cells, params)
            prior = mixture.log_prior(params) if self.problem.use_prior else 0
            return np.where(value > LOG_ZERO / 2, [value, value + prior], np.nan).T

        reach = held.columns.through(both)
        return reach if np.isfinite(reach.low[0]) else None

    def _with_log_likelihoods(
        self, rows: list[Held | None], marks: list[Mark]
    ) -> tuple[list[Mark], list[str]]:
        table, nothing = self.steps.table, Range(*np.full((3, 2), np.nan))
        reach = Range(*np.stack([self._log_likelihood(row) or nothing for row in rows], axis=1))
        written, rounding = table.values[:, -1], table.rounding[:, -1]
        expected, fits, note = read_column(self.problem.cells, reach, written, rounding)
        for row in np.flatnonzero(~fits):
            mark = marks[row]
            mistake = Mistake(
                LOG_LIKELIHOOD, mark.written[-1], *map(float, (written[row], expected[row]))
            )
            marks[row] = replace(mark, mistakes=(*mark.mistakes, mistake))
        return marks, [note] * bool(note)

    def _working(self, rows: list[Held | None], wrong: int | None) -> WorkedStep | None:
        if wrong is None or (before := rows[wrong]) is None:
            return None
        earlier, number = [0, *self.steps.numbers][wrong : wrong + 2]
        model = replace(self.steps.model, start=self._params(before.columns.value, before.order))
        try:
            step = work_step(model, self.problem.use_prior, max(number - earlier, 1))
        except InputError:  # the row above is possible only with the digits that were left off
            return None
        return replace(step, number=earlier + step.number)
