"""`check`: mark a student's own EM. A row is right if it follows from the row above, or the key."""

from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import Any, Unpack

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.fit import check_map_em
from ppl_em.em.problem import Problem
from ppl_em.em.step import log_likelihood
from ppl_em.errors import InputError
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model, ModelOptions, specify
from ppl_em.model.symbols import listed_entries
from ppl_em.teaching import slips
from ppl_em.teaching.marks import Mark, Marking, Mistake
from ppl_em.teaching.problem import by_formula, inside
from ppl_em.teaching.rounding import miss, paper_decimals, rounds_to, with_doubt
from ppl_em.teaching.slips import Slip
from ppl_em.teaching.step_function import from_function
from ppl_em.teaching.steps import LOG_LIKELIHOOD, Steps, against, from_table
from ppl_em.teaching.worked import work_step
from ppl_em.teaching.written import read_table

MOST_PERMUTED = 4  # components; beyond that, each row must keep the order of the start
MOST_WAYS = 8  # in which rounded responsibilities give a row, that the next may go on from
MOST_LEEWAY = 20  # times what rounding allows, for a slip made with rounded numbers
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
        model, found = from_function(steps, model, count, options.get("symbols"))
    elif options.get("start") is None:
        model, found = from_table(read_table(steps), data, components, options)
    else:
        model = by_formula(specify(data, components, **options))
        found = against(read_table(steps), model, options)
    if not found.numbers[-1]:
        raise InputError("the table has only the start; add a row for each step")
    return Marker(model, found, bool(options.get("prior"))).marking()


class Marker:
    """EM on rows (..., column) of a student's table.

    If the task set the `decimals` of the answers, those count and not the digits written.
    """

    def __init__(
        self, model: Model, steps: Steps, use_prior: bool, decimals: int | None = None
    ) -> None:
        mixture, packing, entries = model.mixture, steps.packing, steps.entries
        assert model.start is not None
        if use_prior:
            check_map_em(model)
        self.model, self.steps = model, steps
        self.problem = Problem(mixture, model.cells, use_prior)
        self.start = packing.pack(model.start)
        self.rounding = np.nan_to_num(steps.rounding)
        if decimals:
            self.rounding[:] = 0.5 * 10.0**-decimals
        # A column may be left blank if it is fixed, or follows from the others.
        needed = np.isin(entries, listed_entries(packing)) | (0 not in entries)
        self.asked = np.append(mixture.estimated[entries] & needed, True)[: len(steps.names)]

        # The same mixture with its components in another order is the same answer.
        orders = [tuple(range(mixture.components))]
        if mixture.components <= MOST_PERMUTED and len(mixture.exchangeable) <= 1:
            orders = [*permutations(orders[0])]
        permuted = [packing.pack(mixture.permute(packing.indices, np.array(x))) for x in orders]
        self.orders = np.array(permuted, int)[:, entries]

    @np.errstate(all="ignore")
    def marking(self) -> Marking:
        above = self.start[None, self.steps.entries]
        if not len(self.possible(above)):
            raise InputError("this start gives some row probability zero; move it off the edge")
        unwritten = np.zeros_like(above[0])
        rows: list[Row] = []
        marks: list[Mark] = []
        for at, gap in enumerate(np.diff([0, *self.steps.numbers])):
            blanks = np.isnan(self.steps.values[at])
            asked = self.asked & (self.steps.numbers[at] > 0)
            counts = int(asked.sum()), int((asked & blanks).sum())
            mark = Mark(self.steps.numbers[at], (*self.steps.texts[at],), *counts)
            if not len(sources := self.possible(above)):
                marks.append(replace(mark, judged=False))
                continue
            row = Row(self, at, gap, sources, unwritten)
            # A right row may follow a wrong one, and yet not follow from it.
            if marks and marks[-1].mistakes and not row.mistakes and (row.source != above[0]).any():
                marks[-1] = replace(marks[-1], cause=marks[-1].cause or slips.COPYING)
            marks.append(replace(mark, mistakes=row.mistakes, cause=row.slip()))
            rows.append(row)
            above, unwritten = row.forms, row.unwritten

        steps, working = [row for row in rows if row.gap], None
        if wrong := next((row for row in steps if row.mistakes), None):
            model = replace(self.model, start=self.params(wrong.sources[0]))
            step = work_step(model, self.problem.use_prior, wrong.gap)
            working = replace(step, number=self.steps.numbers[wrong.at] - wrong.gap + step.number)
        marking = Marking(self.model, (*self.steps.names,), (*marks,), (), working)
        for slip in steps[0].slips if marking.correct else ():
            slight = slip.code in ("two_steps", "rounded_early")
            if not slight and all(row.slips.get(slip, 0) <= 1 for row in steps):
                return replace(marking, notes=(f"These digits would also pass if {slip.cause}.",))
        return marking

    def params(self, rows: Array) -> Params:
        packing = self.steps.packing
        return packing.unpack(np.clip(self.steps.points(rows, self.start), *packing.bounds))

    def possible(self, rows: Array) -> Array:
        """Those from which a step can be taken."""
        within = inside(self.steps.packing, self.steps.points(rows, self.start))
        return rows[within & (abs(self.objectives(rows)[:, 0]) < -LOG_ZERO / 2)]

    def run(self, rows: Array, times: int, decimals: int = 0) -> Array:
        """The packed points so many steps on. On paper, responsibilities are kept to `decimals`."""
        problem, params = self.problem, self.params(rows)
        for _ in range(times):
            if decimals:
                params = slips.update(problem, slips.shares(problem, params).round(decimals))
            else:
                params = slips.right_step(problem, params)
        return problem.packing.pack(params)

    def objectives(self, rows: Array) -> Array:
        """(row, 2): the last column's right value, with the density's constant and without."""
        mixture, cells, params = self.problem.mixture, self.problem.cells, self.params(rows)
        totals = log_likelihood(mixture, cells, params)
        if self.problem.use_prior and self.steps.with_prior:
            totals += mixture.log_prior(params)
        return totals[:, None] - [0, cells.counts @ cells.log_constant]


class Row:
    """Row `at`, judged as `gap` steps on from any of the `sources`, whose last is the key's."""

    def __init__(self, marker: Marker, at: int, gap: int, sources: Array, unwritten: Array) -> None:
        steps, width, orders = marker.steps, sources.shape[1], marker.orders
        self.marker, self.at, self.gap, self.sources = marker, at, gap, sources
        values, rounding = self.written = steps.values[at, :width], marker.rounding[at, :width]

        exact, doubt = with_doubt(lambda rows: marker.run(rows, gap), sources, unwritten)
        ways = [miss(values, rounding, exact[:, orders], doubt[:, orders]) <= 1]
        on_paper = []
        for decimals in paper_decimals(rounding):
            worked = marker.run(sources, gap, decimals)[:, orders]
            ways.append(rounds_to(values, rounding, worked, doubt[:, orders]))
            on_paper += [*np.unique(worked[ways[-1].all(axis=-1)], axis=0)[:MOST_WAYS]]
        fits = np.stack(ways, axis=1)  # (source, way, order, column)
        source, way, order = np.unravel_index(fits.sum(axis=-1).argmax(), fits.shape[:-1])
        self.source, self.doubt = sources[source], doubt[0, steps.entries]
        self.expected, fits = exact[source, orders[order]], fits[source, way, order]
        wrong = {column: self.expected[column] for column in np.flatnonzero(~fits)}

        # What the student may go on from: the row as written, as it should have been, as it stood
        # in the calculator, or the key.
        own, key = np.where(np.isnan(values), self.expected, values), exact[-1, steps.entries]
        self.forms = np.stack([own, np.where(fits, own, self.expected), *on_paper, key])
        # Behind a row that is not the key's may stand any digits.
        self.unwritten = rounding * (abs(own - key) > rounding).any()

        self.is_miscopied, errors = False, abs(values - self.expected)
        if len(steps.names) > width and len(forms := marker.possible(self.forms)):
            totals, doubt = with_doubt(marker.objectives, forms, self.unwritten)
            fits = miss(steps.values[at, -1], marker.rounding[at, -1], totals, doubt) <= 1
            self.is_miscopied = bool(fits.any() and not fits[0].any())
            if not fits.any():
                wrong[width] = totals[0, 0]
                errors = np.append(errors, abs(steps.values[at, -1] - totals).min())
        self.mistakes = tuple(
            Mistake(steps.names[column], steps.texts[at, column], steps.values[at, column], right)
            for column, right in wrong.items()
        )
        # Right to the digits written, though not to those asked for.
        self.is_coarse = all(errors[column] <= steps.rounding[at, column] for column in wrong)

    def slip(self) -> Slip | None:
        if not (self.mistakes and self.gap):
            return None
        in_total = self.mistakes[0].name == LOG_LIKELIHOOD
        if found := self._slip_in_total() if in_total else self._slip_in_step():
            return found
        if self.is_coarse:
            return slips.TOO_FEW_DIGITS
        return slips.COPYING if self.is_miscopied else None

    @cached_property
    def slips(self) -> dict[Slip, float]:
        """Each slip that would change this step, and how far it is from what was written."""
        problem, entries = self.marker.problem, self.marker.steps.entries
        outcomes = [*slips.of_step(problem, self.marker.params(self.sources))]
        points = np.stack([problem.packing.pack(params) for _, params in outcomes])
        for _ in range(self.gap - 1):  # each slip goes on from its own values
            again = enumerate(slips.of_step(problem, problem.packing.unpack(points)))
            points = np.stack([problem.packing.pack(params)[own] for own, (_, params) in again])
        found: dict[Slip, float] = {}
        for (slip, _), values in zip(outcomes, points[..., entries], strict=True):
            # A slip may leave 0/0, for which one writes anything.
            misses = np.fmax.reduce(miss(*self.written, values, self.doubt), axis=-1)
            if not np.isclose(values, self.expected).all(axis=-1).any():
                found[slip] = np.fmin.reduce(misses, initial=found.get(slip, np.inf))
        return found

    def _slip_in_step(self) -> Slip | None:
        error = np.nan_to_num(miss(*self.written, self.expected)).max()
        for leeway in (1, min(error / NEARER, MOST_LEEWAY)):
            if fitting := [slip for slip, far in self.slips.items() if far <= leeway]:
                first, *others = fitting
                also = [each.cause for each in others if each.code != "rounded_early"][:1]
                return Slip(first.code, ". The same digits arise if ".join([first.message, *also]))
        return None

    def _slip_in_total(self) -> Slip | None:
        marker, (mistake,) = self.marker, self.mistakes
        error = abs(mistake.value - marker.objectives(self.forms[:1])).min()
        leeway = 10 * MOST_LEEWAY * marker.rounding[self.at, -1] + 1e-9  # Q is steeper
        before, after = marker.params(self.sources[0]), marker.params(self.forms[0])
        given = slips.of_log_likelihood(marker.problem, before, after)
        gap, slip = min((abs(mistake.value - values).min(), slip) for slip, values in given)
        return slip if gap <= min(error / NEARER, leeway) else None
