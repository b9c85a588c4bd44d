"""What goes into the blanks of a worked step's formulas: symbols, or the numbers behind them."""

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Parameter, Params
from ppl_em.model.symbols import as_latex
from ppl_em.model.words import Words
from ppl_em.report.document import DOLLAR, Block, prose
from ppl_em.report.math_text import Math, Span
from ppl_em.report.table import Table
from ppl_em.report.teaching.numerals import alike, are_fractions, decimal, fill, from_logs
from ppl_em.teaching.worked import MOST_ROWS, WorkedStep

MOST_COMPONENTS, MOST_ITEMS = 4, 3
Item = tuple[int, ...]  # an index within one component's values


class Line(NamedTuple):
    """A line of the step's tables."""

    number: int  # its i
    place: int  # in the step's arrays
    cell: int
    size: float  # its n_i


@dataclass(frozen=True)
class Notation:
    """Without `answers`, the formulas stay and the results are left for the reader."""

    step: WorkedStep
    answers: bool = True

    @property
    def mixture(self) -> Mixture:
        return self.step.model.mixture

    @cached_property
    def words(self) -> Words:
        """Safe in `prose`, where a dollar sign in the user's nouns would open a formula."""

        def masked(value: Any) -> Any:
            return value.replace("$", DOLLAR) if isinstance(value, str) else (*map(masked, value),)

        return Words(*masked(astuple(self.mixture.family.words)))

    @property
    def components(self) -> range:
        return range(min(self.mixture.components, MOST_COMPONENTS))

    @property
    def itemised(self) -> bool:
        return "item" in self.mixture.packing.coords

    @property
    def indices(self) -> list[int | None]:
        """Whom formulas are written for: any component k, or each that has its own symbols."""
        return [*self.components] if self.mixture.symbols and not self.itemised else [None]

    @cached_property
    def digits(self) -> int:
        """Four, and more where a parameter is large beside its spread or close to an edge."""
        point = self.mixture.packing.pack(self.step.before)
        ratio = abs(point) / self.mixture.packing.units(point)
        return 4 + int(np.clip(np.log10(ratio.max()) - 0.5, 0, 10))

    @cached_property
    def total(self) -> Callable[[float], str]:
        """How the expected totals are written, in their table and wherever they are used."""
        return alike([self.step.sizes, *self.step.totals.values()], self.digits)

    @cached_property
    def given(self) -> Callable[[float], str]:
        """The same for the values before the step."""
        # Fractions help only if the step goes on in them: 4.2 is plainer than 21/5.
        exact = are_fractions(self.step.sizes.tolist())
        return alike(self.step.before.values(), self.digits, fractions=exact)

    @cached_property
    def lines(self) -> list[Line]:
        """Small data are written row by row, in their order; else equal rows share a line."""
        data, step = self.step.model.data, self.step
        if self.by_row:
            return [Line(row + 1, cell, cell, 1) for row, cell in enumerate(data.row_cells)]
        counts = step.model.cells.counts
        return [Line(cell + 1, place, cell, counts[cell]) for place, cell in enumerate(step.lines)]

    @property
    def by_row(self) -> bool:
        data = self.step.model.data
        return len(data.row_cells) <= MOST_ROWS and data.row_counts is None

    @property
    def doubtful_line(self) -> Line:
        """The one whose component is most in doubt."""
        surest = self.step.shares.max(axis=1).round(9)
        return min(self.lines, key=lambda line: surest[line.place])

    def answer(self, latex: str) -> Span:
        return Math(latex) if self.answers else ""

    def table(self, rows: list[list[Span]]) -> Table:
        """The first row is the header."""
        return Table("", rows[0], rows[1:], form=not self.answers)

    def items(self, values: Array) -> list[Item]:
        """The first few indices within one component's values."""
        return [item for item in np.ndindex(values.shape[1:]) if sum(item) < MOST_ITEMS]

    def name(self, each: Parameter, k: int | None = None, item: Item = ()) -> str:
        """The symbol of one value, or of any component's."""
        if self.mixture.symbols and k is not None and len(item) == len(each.dims):
            entry = self.mixture.packing.entries.index((each, (k, *item)))
            if symbol := self.mixture.symbols.get(self.mixture.packing.labels[entry]):
                return as_latex(symbol)
        return indexed(each.symbol, len(each.dims), k, item)

    def names(self, k: int | None = None, item: Item = ()) -> dict[str, str]:
        """The parameters' symbols, as factors."""
        parameters = self.mixture.packing.parameters
        names = {each.name: self.name(each, k, item[: len(each.dims)]) for each in parameters}
        return {key: f"({name})" if " - " in name else name for key, name in names.items()}

    @property
    def _prior_arguments(self) -> dict[str, Array]:
        parts = self.mixture.prior.parts(self.mixture.family.parameters)
        return {name: value for _, part in parts for name, value in part.arguments.items()}

    def symbols(self, k: int | None = None) -> dict[str, str]:
        """What each blank is called."""
        formulas = self.mixture.family.formulas
        totals = {name: symbol for name, (symbol, _) in formulas.totals.items()}
        symbols = {name: indexed(symbol, int(self.itemised), k) for name, symbol in totals.items()}
        symbols |= {f"all.{name}": rf"\sum_l {symbol}_l" for name, symbol in totals.items()}
        symbols |= self.names(k)
        symbols |= {s: f"{s}_{{ij}}" if self.itemised else f"{s}_i" for s in formulas.columns}
        symbols |= {f"prior.{name}": rf"\text{{{name}}}" for name in self._prior_arguments}
        symbols |= {"N": indexed("N", 0, k), "prior.alpha": indexed(r"\alpha", 0, k)}
        return symbols | {"all.N": "n", "K": "K", "all.prior.alpha": r"\sum_l \alpha_l"}

    def numerals(self, params: Params, k: int, item: Item) -> dict[str, str]:
        """What each blank is worth, for one component and item."""
        totals = self.step.totals | {"N": self.step.sizes}
        priors = {f"prior.{name}": value for name, value in self._prior_arguments.items()}
        numerals = {"K": str(self.mixture.components)}
        for arrays, write in [
            (totals, self.total),
            (
                params,
                self.given if params is self.step.before else alike(params.values(), self.digits),
            ),
            (priors, alike(priors.values(), self.digits, fractions=False)),
        ]:
            for name, array in arrays.items():
                row = np.ravel(array[k])
                numerals[name] = write(row[item[0] if item and len(row) > 1 else 0])
                numerals[f"all.{name}"] = write(array.sum())
        return numerals

    @property
    def maximised(self) -> str:
        return "$Q$ plus the log prior" if self.step.use_prior else "$Q$"

    def worked_line(self, opening: str, after: bool = False) -> Iterator[Block]:
        """The a_ik of the most doubtful line, with the numbers put in."""
        line = self.doubtful_line
        unlabelled = self.step.model.cells.labels[line.cell] == UNKNOWN
        if self.answers and unlabelled and self.mixture.family.formulas.density:
            yield prose(opening)
            yield from (self._joint(line, k, after) for k in self.components)

    def _joint(self, line: Line, k: int, after: bool) -> Math:
        """The working of one a_ik, with the values before the step or after it."""
        step, formulas = self.step, self.mixture.family.formulas
        params, logs = (
            (step.after, step.log_joint_after) if after else (step.before, step.log_joint)
        )
        values = step.model.cells.values[line.cell]
        items = [(int(j),) for j in np.flatnonzero(~np.isnan(values))] if self.itemised else [()]
        factors = [self.numerals(params, k, ())["weights"]]
        for item in items[:2]:
            numbers = (decimal(value, 12) for value in values[list(item) or slice(None)])
            known = self.numerals(params, k, item)
            known |= dict(zip(formulas.columns, numbers, strict=True))
            factors.append(fill(formulas.density, known))
        product = r" \cdot ".join(factors) + (r" \cdots" if len(items) > 2 else "")
        result = from_logs(logs)(logs[line.place, k])
        return Math(f"a_{{{line.number},{k + 1}}} = {product} = {result}")


def indexed(symbol: str, dims: int, k: int | None = None, item: Item = ()) -> str:
    """p_k or p_{k,j}, with numbers for the indices that are given."""
    within = [str(index + 1) for index in item] or "jlm"[:dims]
    return f"{symbol}_{{{','.join(['k' if k is None else str(k + 1), *within])}}}"
