"""The words and formulas of a worked step, for any family."""

from collections.abc import Iterator

import numpy as np

from ppl_em.checks.item_fit import has_many_answers
from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.model.fixed import groups
from ppl_em.model.parameters import Parameter, Params
from ppl_em.phrases import indefinite, listing
from ppl_em.report.document import Block, Heading, Paragraph, prose
from ppl_em.report.math_text import Math, Span
from ppl_em.report.teaching import objectives
from ppl_em.report.teaching.notation import MOST_ITEMS, Notation, indexed, items
from ppl_em.report.teaching.numerals import BLANK, alike, fill, from_logs, in_full

RESPONSIBILITY = Math(r"r_{ik} = \frac{a_{ik}}{\sum_l a_{il}}")
WEIGHTS_WITH_PRIOR = r"\frac{<N> + <prior.alpha> - 1}{<all.N> + <all.prior.alpha> - <K>}"
MOST_ANSWERS = 16  # of one row, written in one cell


class Working(Notation):
    """A section for each part of the step."""

    def blocks(self) -> list[Block]:
        return [
            *self.start(),
            *self.e_step(),
            *self.totals(),
            *objectives.q_function(self),
            *self.m_step(),
            *self.outcome(),
            *objectives.log_likelihood(self),
        ]

    @property
    def about_lines(self) -> str:
        if self.by_row:
            return f"Each {self.words.observation} has its own line $i$ below, so $n_i = 1$."
        return f"Equal {self.words.observations} share one line $i$ below, and $n_i$ counts them."

    def start(self) -> Iterator[Block]:
        before, words = self.step.before, self.words
        meanings = (
            f"${self.name(each)}$, its {words.say(each.meaning)}" for each in self.parameters
        )
        general, where = self.indices == [None], words.say(" for item $j$") if self.itemised else ""
        yield Heading(f"Before step {self.step.number}")
        yield prose(
            f"Each {words.component} $k$ has {'; '.join(meanings)}{where}." if general else "",
            f"The number of {words.observations} is $n = {self.cells.counts.sum():.0f}$.",
            self.about_lines,
        )
        rows = []
        for each in self.parameters:
            for item in items(before[each.name]):
                row = [Math(self.name(each, None, item)) if general else words.say(each.meaning)]
                for k in self.components:
                    own = f"{self.name(each, k, item)} = " if self.mixture.symbols else ""
                    row.append(Math(own + self.write_before(before[each.name][k, *item])))
                rows.append(row)
        yield self.table([words.component, *self.mixture.names[: len(self.components)]], rows)
        yield from self.left_out()

    def left_out(self) -> Iterator[Block]:
        largest = max(self.step.before.values(), key=np.size)
        parts = [
            (len(self.shown), len(self.cells), "lines"),
            (len(self.components), self.mixture.components, self.words.components),
            (len(items(largest)), largest[0].size, "entries of a parameter"),
        ]
        if cut := [f"{some} of the {all:,} {what}" for some, all, what in parts if some < all]:
            yield prose(f"Only {listing(cut)} are written out. Every result uses them all.")

    def e_step(self) -> Iterator[Block]:
        yield Heading(f"E-step: share out each {self.words.observation}")
        yield from self.products(
            "Scaled to sum to one, these are the responsibilities $r_{ik}$: Bayes' rule."
        )
        yield RESPONSIBILITY
        yield from self.worked_line("For", self.step.before)
        yield self.shares_table()

    def products(self, purpose: str) -> Iterator[Block]:
        """The formulas of the a_ik."""
        cells, words, density = self.cells, self.words, self.formulas.density
        sentences = [
            f"Multiply the weight of {words.component} $k$ by how well it explains line $i$, and "
            "call that $a_{ik}$.",
            purpose,
        ]
        if cells.labelled:
            sentences.append(f"Each {words.observation} with a label belongs wholly to it.")
        if has_many_answers(self.step.model):
            sentences.append(words.say("Each item's answers are numbered from 0."))
        if np.isnan(cells.values).any():
            sentences.append(words.say("An item with no answer is skipped."))
        yield prose(*sentences)
        if not density:
            density = self.formulas.in_symbols.get("density", r"f(x_i \mid \theta_k)")
        elif self.itemised:
            density = rf"\prod_j {density}"
        for k in self.indices:
            left = "a_{ik}" if k is None else f"a_{{i,{k + 1}}}"
            yield Math(fill(rf"{left} = <weights> \cdot {density}", self.symbols(k)))

    def shares_table(self) -> Block:
        names, symbols = self.mixture.column_words, self.formulas.columns
        named = [f"{name} ({s})" for name, s in zip(names, symbols, strict=False)] or names
        results = [Math(f"{name}_{{i,{k + 1}}}") for name in "ar" for k in self.components]
        header: list[Span] = [Math("i"), *(["answers"] if self.itemised else named), Math("n_i")]
        joint, shares = self.step.log_joint(self.step.before).T, self.step.shares.T
        write_joint, write_share = from_logs(joint[self.shown]), alike(shares[self.shown])
        rows = []
        for number, cell, size in self.lines:
            found = [*map(write_joint, joint[cell, self.components])]
            found += map(write_share, shares[cell, self.components])
            written = describe(self.cells.values[cell], self.itemised)
            rows.append([str(number), *written, f"{size:,.0f}", *map(self.answer, found)])
        return self.table([*header, *results], rows)

    def totals(self) -> Iterator[Block]:
        step, words = self.step, self.words
        yield prose(f"Add up what each {words.component} was given.")
        sums = {"N": (words.observations, r"\sum_i n_i r_{ik}", step.sizes)}
        for name, values in step.totals.items():
            unnamed = "N" if name == "size" else f"T_{len(sums)}"
            symbol, definition = self.formulas.totals.get(name, (unnamed, ""))
            sums.setdefault(symbol, (words.say(name), definition, values))
        dims = self.parameters[1].dims
        entries = self.mixture.packing.coords[dims[0]] if dims else ()
        rows = []
        for symbol, (name, definition, values) in sums.items():
            for item in items(values):
                within = (
                    entries[j] if values.shape[-1] == len(entries) else str(j + 1) for j in item
                )
                formula = definition and Math(f"{indexed(symbol, len(item))} = {definition}")
                numbers = map(self.write_total, [values[k][item] for k in self.components])
                rows.append([", ".join([name, *within]), formula, *map(self.answer, numbers)])
        yield self.by_component(["expected", ""], rows)
        if self.answers and not (self.mixture.family.discrete and self.in_fractions):
            yield prose(
                "Where a total is shown rounded, every result uses it in full. So a calculator "
                "may differ in the last digit."
            )

    def m_step(self) -> Iterator[Block]:
        priors = "; ".join(self.mixture.describe_prior().values())
        yield Heading(f"M-step: refit each {self.words.component}")
        yield prose(
            f"Choose the values that make {self.maximised} largest. They are the estimates that we "
            "would make if the totals had been observed.",
            f"The prior, {priors}, adds totals of its own." if self.step.use_prior else "",
        )
        yield from self.updates()

    def updates(self) -> Iterator[Block]:
        for each in self.parameters:
            yield from self._update(each)
        if self.answers and (self.step.sizes == 0).any():
            yield prose("Where that is 0/0, the value stays as it was.")

    def _update(self, each: Parameter) -> Iterator[Block]:
        step, mixture, formulas = self.step, self.mixture, self.formulas
        indices = self.indices[: 1 if each.shared else None]
        general = " and ".join(f"${self.name(each, k)}$" for k in indices)
        if each.name in mixture.constants:
            yield prose(f"{general} {'are' if indices[1:] else 'is'} fixed.")
            return
        if step.use_prior:
            formula = (formulas.update_with_prior | {"weights": WEIGHTS_WITH_PRIOR}).get(each.name)
        else:
            formula = (formulas.update | {"weights": r"\frac{<N>}{<all.N>}"}).get(each.name)
        if fixed := [name for name in mixture.fixed_names if name.startswith(f"{each.name}[")]:
            yield Paragraph([f"Fixed: {listing(fixed)}."])
        # The usual formulas assume free weights, and a spread about a free location.
        located = any(x.scale == each.name and x.name in mixture.fixed for x in self.parameters)
        if each.name in formulas.in_symbols and not (step.use_prior or fixed):
            yield Math(formulas.in_symbols[each.name])
        elif formula is None or located or (fixed and groups(each, mixture.packing)):
            yield prose(f"For {general}, take what fits the totals best.")
        else:
            free, item = mixture.is_free[each.name], items(step.before[each.name])[0]
            for k in indices:
                if k is None or free[k].any():
                    yield Math(f"{self.name(each, k)} = {fill(formula, self.symbols(k))}")
            for k in self.components[: 1 if each.shared else None]:
                if self.answers and free[k, *item]:
                    result = in_full(step.after[each.name][k, *item], self.digits)
                    worked = fill(formula, self.numerals(step.after, k, item))
                    sides = [self.name(each, k, item), worked, result]
                    yield Math(" = ".join(sides[::2] if BLANK.fullmatch(formula) else sides))

    def outcome(self) -> Iterator[Block]:
        step, words = self.step, self.words
        columns = {"after": step.after}
        yield Heading(f"After step {step.number}")
        if self.mixture.components > 1 and UNKNOWN in self.cells.labels:
            columns["hard assignment"] = step.known
            yield prose(
                f"For comparison, the last column gives each {words.observation} wholly to its "
                f"likeliest {words.component}, as if its label were known. EM shares it out."
            )
        yield self.change("before", columns)
        if self.answers and np.isnan(self.mixture.packing.pack(step.known)).any():
            yield prose(
                f"{indefinite(words.component, capital=True)} given nothing has no estimate."
            )

    def change(self, first: str, columns: dict[str, Params]) -> Block:
        """Each parameter before the step, and in these other columns."""
        rows = []
        for each, (k, *item) in self.mixture.packing.entries:
            if k in self.components[: 1 if each.shared else None] and sum(item) < MOST_ITEMS:
                before = self.write_before(self.step.before[each.name][k, *item])
                others = (in_full(x[each.name][k, *item], self.digits) for x in columns.values())
                rows.append(
                    [Math(self.name(each, k, (*item,))), Math(before), *map(self.answer, others)]
                )
        return self.table(["", first, *columns], rows)


def describe(values: Array, itemised: bool) -> list[str]:
    """A cell's values as the columns of a table; items share one column."""
    written = ["?" if np.isnan(value) else f"{value:.12g}" for value in values]
    if not itemised:
        return written
    return ["".join(written[:MOST_ANSWERS]) + ("..." if len(written) > MOST_ANSWERS else "")]
