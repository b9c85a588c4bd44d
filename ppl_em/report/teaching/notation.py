"""What goes into the blanks of a worked step's formulas: symbols, or the numbers behind them."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.model.parameters import Parameter, Params
from ppl_em.model.spacing import spaced
from ppl_em.model.symbols import as_latex
from ppl_em.model.words import Words
from ppl_em.report.document import DOLLAR, Block, prose
from ppl_em.report.math_text import Math, Span
from ppl_em.report.table import Table
from ppl_em.report.teaching.numerals import (
    alike,
    are_fractions,
    decimal,
    fill,
    from_logs,
    logarithm,
)
from ppl_em.teaching.worked import MOST_ROWS, WorkedStep

MOST_COMPONENTS, MOST_ITEMS = 4, 3
Item = tuple[int, ...]  # an index within one component's values


class Line(NamedTuple):
    """A line of the step's tables."""

    number: int  # its i
    cell: int
    size: float  # its n_i


class Notation:
    """Without `answers`, the formulas stay and the results are left for the reader."""

    def __init__(self, step: WorkedStep, answers: bool = True) -> None:
        mixture, cells, data = step.model.mixture, step.model.cells, step.model.data
        self.step, self.answers, self.mixture, self.cells = step, answers, mixture, cells
        self.formulas, self.parameters = mixture.family.formulas, mixture.packing.parameters
        self.words = Words(*_masked(astuple(mixture.family.words)))
        self.components = range(min(mixture.components, MOST_COMPONENTS))
        self.itemised = "item" in mixture.packing.coords
        # Whom formulas are written for: any component k, or each that has its own symbols.
        self.indices = [*self.components] if mixture.symbols and not self.itemised else [None]

        # Small data are written row by row, in their order; else equal rows share a line.
        self.shown = spaced(len(cells), MOST_ROWS)
        self.by_row = len(data.row_cells) <= MOST_ROWS and data.row_counts is None
        if self.by_row:
            self.lines = [Line(row + 1, cell, 1) for row, cell in enumerate(data.row_cells)]
        else:
            self.lines = [Line(cell + 1, cell, cells.counts[cell]) for cell in self.shown]

        # Four digits, and more where a parameter is large beside its spread or close to an edge.
        point = mixture.packing.pack(step.before)
        ratio = abs(point) / mixture.packing.units(point)
        self.digits = 4 + int(np.clip(np.log10(ratio.max()) - 0.5, 0, 10))
        self.write_total = alike([step.sizes, *step.totals.values()], self.digits)
        # Fractions help only if the step goes on in them: 4.2 is plainer than 21/5.
        self.in_fractions = are_fractions(step.sizes)
        self.write_before = alike(step.before.values(), self.digits, self.in_fractions)
        self.maximised = "$Q$ plus the log prior" if step.use_prior else "$Q$"
        self.prior = {
            name: value
            for _, part in mixture.prior.parts(mixture.family.parameters)
            for name, value in part.arguments.items()
        }

    def answer(self, latex: str) -> Span:
        return Math(latex) if self.answers else ""

    def table(self, header: list[Span], rows: Iterable[list[Span]]) -> Table:
        return Table("", header, [*rows], form=not self.answers)

    def by_component(self, header: list[Span], rows: Iterable[list[Span]]) -> Table:
        """A table that ends in a column for each component."""
        named = (f"{self.words.component} {self.mixture.names[k]}" for k in self.components)
        return self.table([*header, *named], rows)

    def name(self, each: Parameter, k: int | None = None, item: Item = ()) -> str:
        """The symbol of one value, or of any component's."""
        symbols, packing = self.mixture.symbols, self.mixture.packing
        if symbols and k is not None and len(item) == len(each.dims):
            label = packing.labels[packing.entries.index((each, (k, *item)))]
            if label in symbols:
                return as_latex(symbols[label])
        return indexed(each.symbol, len(each.dims), k, item)

    def names(self, k: int | None, item: Item = ()) -> dict[str, str]:
        """The parameters' symbols, as factors."""
        names = {each.name: self.name(each, k, item[: len(each.dims)]) for each in self.parameters}
        return {key: f"({name})" if " - " in name else name for key, name in names.items()}

    def symbols(self, k: int | None) -> dict[str, str]:
        """What each blank is called."""
        symbols = {f"prior.{name}": rf"\text{{{name}}}" for name in self.prior}
        for name, (symbol, _) in self.formulas.totals.items():
            symbols[name] = indexed(symbol, int(self.itemised), k)
            symbols[f"all.{name}"] = rf"\sum_l {symbol}_l"
        symbols |= {s: f"{s}_{{ij}}" if self.itemised else f"{s}_i" for s in self.formulas.columns}
        symbols |= {"N": indexed("N", 0, k), "prior.alpha": indexed(r"\alpha", 0, k)}
        return (
            symbols
            | self.names(k)
            | {"all.N": "n", "K": "K", "all.prior.alpha": r"\sum_l \alpha_l"}
        )

    def numerals(self, params: Params, k: int, item: Item) -> dict[str, str]:
        """What each blank is worth, for one component and item."""
        write = (
            self.write_before if params is self.step.before else alike(params.values(), self.digits)
        )
        numerals = {"K": str(self.mixture.components)}
        for prefix, arrays, write_one in [
            ("", self.step.totals | {"N": self.step.sizes}, self.write_total),
            ("", params, write),
            ("prior.", self.prior, alike(self.prior.values(), self.digits, fractions=False)),
        ]:
            for name, array in arrays.items():
                numerals[prefix + name] = write_one(
                    array[k].take(item[0] if item else 0, mode="clip")
                )
                numerals[f"all.{prefix}{name}"] = write_one(array.sum())
        return numerals

    def worked_line(self, opening: str, params: Params) -> Iterator[Block]:
        """The a_ik of the line whose component is most in doubt, with the numbers put in."""
        number, cell, _ = min(self.lines, key=lambda x: self.step.shares[:, x.cell].max().round(9))
        if not (self.answers and self.formulas.density and self.cells.labels[cell] == UNKNOWN):
            return
        yield prose(f"{opening} line {number}:")
        logs, values = self.step.log_joint(params), self.cells.values[cell]
        write = from_logs(logs[:, self.shown])
        answered = [*map(tuple, np.argwhere(~np.isnan(values)))] if self.itemised else [()]
        for k in self.components:
            factors = [self.numerals(params, k, ())["weights"]]
            for item in answered[:2]:
                numbers = (decimal(value, 12) for value in np.ravel(values[item]))
                row = dict(zip(self.formulas.columns, numbers, strict=True))
                factors.append(fill(self.formulas.density, self.numerals(params, k, item) | row))
            product = r" \cdot ".join(factors) + (r" \cdots" if answered[2:] else "")
            yield Math(f"a_{{{number},{k + 1}}} = {product} = {write(logs[k, cell])}")

    def verdict(self, name: str, reason: str = "It can never fall.") -> Block:
        """How the objective changed."""
        if not self.answers:
            return prose(f"Find the {name} before and after the step. Could it have fallen?")
        before, *_, after = map(logarithm, self.step.objectives)
        if np.isnan(self.step.objectives[-1]):
            spike = "A spread is now zero: this is a spike, and EM stops."
            return prose(f"The {name} was ${before}$.", spike)
        return prose(f"The {name} was ${before}$, and is now ${after}$.", reason)


def _masked(words: Any) -> Any:
    """Safe in `prose`, where a dollar sign in the user's nouns would open a formula."""
    return words.replace("$", DOLLAR) if isinstance(words, str) else (*map(_masked, words),)


def items(values: Array) -> list[Item]:
    """The first few indices within one component's values."""
    return [item for item in np.ndindex(values.shape[1:]) if sum(item) < MOST_ITEMS]


def indexed(symbol: str, dims: int, k: int | None = None, item: Item = ()) -> str:
    """p_k or p_{k,j}, with numbers for the indices that are given."""
    within = [str(index + 1) for index in item] or "jlm"[:dims]
    return f"{symbol}_{{{','.join(['k' if k is None else str(k + 1), *within])}}}"
