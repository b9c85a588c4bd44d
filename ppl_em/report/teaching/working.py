"""The words and formulas of a worked step, for any family."""

from collections.abc import Iterator

import numpy as np

from ppl_em.checks.item_fit import has_many_answers
from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.model.fixed import groups
from ppl_em.model.parameters import WEIGHTS, Parameter, Params
from ppl_em.phrases import indefinite, listing
from ppl_em.report.document import Block, Heading, Paragraph, prose
from ppl_em.report.math_text import Math, Span
from ppl_em.report.teaching import objectives
from ppl_em.report.teaching.notation import MOST_ITEMS, Notation, indexed
from ppl_em.report.teaching.numerals import BLANK, alike, are_fractions, fill, from_logs, in_full

RESPONSIBILITY = Math(r"r_{ik} = \frac{a_{ik}}{\sum_l a_{il}}")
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
        step, mixture, words = self.step, self.mixture, self.words
        cells, parameters = step.model.cells, mixture.packing.parameters
        meanings = "; ".join(f"${self.name(p)}$, its {words.say(p.meaning)}" for p in parameters)
        general, where = self.indices == [None], words.say(" for item $j$") if self.itemised else ""
        yield Heading(f"Before step {step.number}")
        yield prose(
            f"Each {words.component} $k$ has {meanings}{where}." if general else "",
            f"The number of {words.observations} is $n = {cells.counts.sum():.0f}$.",
            self.about_lines,
        )
        rows: list[list[Span]] = [[words.component, *(mixture.names[k] for k in self.components)]]
        for each in parameters:
            for item in self.items(step.before[each.name]):
                rows.append(
                    [Math(self.name(each, None, item)) if general else words.say(each.meaning)]
                )
                for k in self.components:
                    own = f"{self.name(each, k, item)} = " if mixture.symbols else ""
                    rows[-1].append(Math(own + self.given(step.before[each.name][k, *item])))
        yield self.table(rows)
        yield from self.left_out()

    def left_out(self) -> Iterator[Block]:
        step, mixture, words = self.step, self.mixture, self.words
        parts = [
            (len(step.lines), len(step.model.cells), "lines"),
            (len(self.components), mixture.components, words.components),
        ]
        if self.itemised:
            parts.append((MOST_ITEMS, len(mixture.columns), words.say("items")))
        else:
            for each in mixture.packing.parameters:
                values, what = step.before[each.name], f"entries of ${each.symbol}_k$"
                parts.append((len(self.items(values)), values[0].size, what))
        if cut := [f"{some} of the {all:,} {what}" for some, all, what in parts if some < all]:
            yield prose(f"Only {listing(cut)} are written out. Every result uses them all.")

    def e_step(self) -> Iterator[Block]:
        yield Heading(f"E-step: share out each {self.words.observation}")
        yield from self.products(
            "Scaled to sum to one, these are the responsibilities $r_{ik}$: Bayes' rule."
        )
        yield RESPONSIBILITY
        yield from self.worked_line(f"For line {self.doubtful_line.number}:")
        yield self.shares_table()

    def products(self, purpose: str) -> Iterator[Block]:
        """The formulas of the a_ik."""
        family, cells, words = self.mixture.family, self.step.model.cells, self.words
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
        density = family.formulas.density
        product = r"\prod_j " if self.itemised and density else ""
        unworked = family.formulas.in_symbols.get("density", r"f(x_i \mid \theta_k)")
        for k in self.indices:
            formula = rf"<weights> \cdot {product}" + (density or unworked)
            left = "a_{ik}" if k is None else f"a_{{i,{k + 1}}}"
            yield Math(f"{left} = {fill(formula, self.symbols(k))}")

    def shares_table(self) -> Block:
        step, cells = self.step, self.step.model.cells
        named = ["answers"] if self.itemised else self._column_names()
        results = [Math(f"{name}_{{i,{k + 1}}}") for name in "ar" for k in self.components]
        rows: list[list[Span]] = [[Math("i"), *named, Math("n_i"), *results]]
        write_joint, write_share = from_logs(step.log_joint), alike([step.shares])
        for number, place, cell, size in self.lines:
            joint = [write_joint(step.log_joint[place, k]) for k in self.components]
            shares = [write_share(step.shares[place, k]) for k in self.components]
            written = describe(cells.values[cell], self.itemised)
            rows.append([str(number), *written, f"{size:,.0f}", *map(self.answer, joint + shares)])
        return self.table(rows)

    def _column_names(self) -> list[str]:
        names, symbols = self.mixture.column_words, self.mixture.family.formulas.columns
        return [f"{name} ({s})" for name, s in zip(names, symbols, strict=False)] or list(names)

    def totals(self) -> Iterator[Block]:
        step, words = self.step, self.words
        described = self.mixture.family.formulas.totals
        yield prose(f"Add up what each {words.component} was given.")
        sums = {"N": (words.observations, r"\sum_i n_i r_{ik}", step.sizes)}
        for name, values in step.totals.items():
            unnamed = "N" if name == "size" else f"T_{len(sums)}"
            symbol, definition = described.get(name, (unnamed, ""))
            sums.setdefault(symbol, (words.say(name), definition, values))
        named = (f"{words.component} {self.mixture.names[k]}" for k in self.components)
        rows: list[list[Span]] = [["expected", "", *named]]
        dims = self.mixture.family.parameters[0].dims
        entries = self.mixture.packing.coords[dims[0]] if dims else ()
        for symbol, (name, definition, values) in sums.items():
            for item in self.items(values):
                formula = f"{indexed(symbol, len(item))} = {definition}"
                by_name = values.shape[-1] == len(entries)
                within = (entries[j] if by_name else str(j + 1) for j in item)
                label = ", ".join([name, *within])
                numbers = (self.total(values[k, *item]) for k in self.components)
                rows.append(
                    [label, Math(formula) if definition else "", *map(self.answer, numbers)]
                )
        yield self.table(rows)
        exact = self.mixture.family.discrete and are_fractions(step.sizes.tolist())
        if self.answers and not exact:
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
        for each in self.mixture.packing.parameters:
            yield from self._update(each)
        if self.answers and (self.step.sizes == 0).any():
            yield prose("Where that is 0/0, the value stays as it was.")

    def _update(self, each: Parameter) -> Iterator[Block]:
        step, formulas = self.step, self.mixture.family.formulas
        indices = self.indices[: 1 if each.shared else None]
        general = " and ".join(f"${self.name(each, k)}$" for k in indices)
        if each.name in self.mixture.constants:
            yield prose(f"{general} {'is' if len(indices) == 1 else 'are'} fixed.")
            return
        formula = (formulas.update_with_prior if step.use_prior else formulas.update).get(each.name)
        if each == WEIGHTS:
            formula = r"\frac{<N>}{<all.N>}"
            if step.use_prior:
                formula = r"\frac{<N> + <prior.alpha> - 1}{<all.N> + <all.prior.alpha> - <K>}"
        mixture = self.mixture
        if fixed := [name for name in mixture.fixed_names if name.startswith(f"{each.name}[")]:
            yield Paragraph([f"Fixed: {listing(fixed)}."])
        # The usual formulas assume free weights, and a spread about a free location.
        located = any(
            x.scale == each.name and x.name in mixture.fixed for x in mixture.family.parameters
        )
        if each.name in formulas.in_symbols and not (step.use_prior or fixed):
            yield Math(formulas.in_symbols[each.name])
            return
        if formula is None or located or (fixed and groups(each, mixture.packing)):
            yield prose(f"For {general}, take what fits the totals best.")
            return
        for k in indices:
            if k is None or mixture.is_free[each.name][k].any():
                yield Math(f"{self.name(each, k)} = {fill(formula, self.symbols(k))}")
        if not self.answers:
            return
        for k in self.components[: 1 if each.shared else None]:
            item = self.items(step.before[each.name])[0]
            if not mixture.is_free[each.name][k, *item]:
                continue
            result = in_full(step.after[each.name][k, *item], self.digits)
            worked = fill(formula, self.numerals(step.after, k, item))
            sides = [self.name(each, k, item), worked, result]
            yield Math(" = ".join(sides[::2] if BLANK.fullmatch(formula) else sides))

    def outcome(self) -> Iterator[Block]:
        step, words = self.step, self.words
        columns = {"after": step.after}
        yield Heading(f"After step {step.number}")
        if self.mixture.components > 1 and UNKNOWN in step.model.cells.labels:
            columns["hard assignment"] = step.known
            yield prose(
                f"For comparison, the last column gives each {words.observation} wholly to its "
                f"likeliest {words.component}, as if its label were known. EM shares it out."
            )
        yield self.change("before", columns)
        if self.answers and any(np.isnan(x).any() for it in columns.values() for x in it.values()):
            yield prose(
                f"{indefinite(words.component, capital=True)} given nothing has no estimate."
            )

    def change(self, first: str, columns: dict[str, Params]) -> Block:
        """Each parameter before the step, and in these other columns."""
        step = self.step
        rows: list[list[Span]] = [["", first, *columns]]
        for each, (k, *item) in self.mixture.packing.entries:
            if k in self.components[: 1 if each.shared else None] and sum(item) < MOST_ITEMS:
                before = self.given(step.before[each.name][k, *item])
                rows.append([Math(self.name(each, k, tuple(item))), Math(before)])
                for params in columns.values():
                    rows[-1].append(self.answer(in_full(params[each.name][k, *item], self.digits)))
        return self.table(rows)


def describe(values: Array, itemised: bool) -> list[str]:
    """A cell's values as the columns of a table; items share one column."""
    written = ["?" if np.isnan(value) else f"{value:.12g}" for value in values]
    if not itemised:
        return written
    return ["".join(written[:MOST_ANSWERS]) + ("..." if len(written) > MOST_ANSWERS else "")]
