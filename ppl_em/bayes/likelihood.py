"""The mixture likelihood by cells, in the form that all exponential families share.

Under component k, the log of a cell's weight times its density is

    natural[k] · statistics  −  Σ size · cumulant(coef[k, j] · design)  +  rest[k]

where the sum is over j and over the rows of the cell. Coins need only the first term. A Normal
or a regression has the second, and a family that is known only by its PyMC distribution the third.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray

from ppl_em.bayes import loops, native
from ppl_em.bayes.native import LogDensity
from ppl_em.bayes.tape import Tape, Taped

CUMULANTS: dict[int, Any] = {
    loops.HALF_SQUARE: lambda z: z**2 / 2,
    loops.EXP: pt.exp,
    loops.SOFTPLUS: pt.softplus,
}


@dataclass(frozen=True)
class Likelihood:
    natural: Any = None  # (K, statistic)
    statistics: Any = None  # (statistic, cell)
    coef: Any = None  # (K, j, term)
    design: Any = None  # (term, row)
    sizes: Any = None  # (row,)
    rest: Any = None  # (K, cell)
    owners: Any = None  # (row,): the cell of each row, in order; by default each row is a cell
    counts: Any = None  # (cell,)
    weight_terms: Any = None  # so many of the first statistics give logits, in place of log weights
    cumulant: int = loops.HALF_SQUARE
    by_distribution: bool = False  # whether `rest` holds whole densities, and not only labels

    @property
    def tensors(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if isinstance(x, pt.TensorVariable)}

    def plus(self, natural: Any, statistics: Any) -> Likelihood:
        """With more statistics, which come first."""
        if self.natural is not None:
            natural = pt.concatenate([natural, self.natural], axis=1)
            statistics = pt.concatenate([statistics, self.statistics])
        return replace(self, natural=natural, statistics=statistics)

    def grouped(self, owners: Any, repeats: Any, cells: Any) -> Likelihood:
        """With the rows of a cell added up, since they share one hidden component."""
        sums = {
            name: _by_cell(self.tensors[name] * repeats, owners, cells)
            for name in ("statistics", "rest")
            if name in self.tensors
        }
        sizes = None if self.sizes is None else self.sizes * repeats
        return replace(self, sizes=sizes, owners=owners, **sums)

    def log_likelihood(self) -> Any:
        """In PyTensor. `loops.log_density` gives the same without compiling."""
        joint = self.natural @ self.statistics
        if self.coef is not None:
            z = pt.tensordot(self.coef, self.design, 1)
            costs = self.sizes * CUMULANTS[self.cumulant](z).sum(axis=1)
            joint -= costs if self.owners is None else _by_cell(costs, self.owners, joint.shape[1])
        marginal = pt.logsumexp(joint if self.rest is None else joint + self.rest, axis=0)
        if (terms := self.weight_terms) is not None:
            marginal -= pt.logsumexp(self.natural[:, :terms] @ self.statistics[:terms], axis=0)
        return (self.counts * marginal).sum()


def _by_cell(by_row: Any, owners: Any, cells: Any) -> Any:
    return pt.inc_subtensor(pt.zeros((cells, by_row.shape[0]))[owners], by_row.T).T


class TapedDensity:
    """A number on a tape plus a `Likelihood`, whose tensors are `recorded` on it by name."""

    def __init__(
        self,
        tape: Tape,
        total: Any,
        recorded: dict[str, Any],
        cumulant: int = loops.HALF_SQUARE,
        also: Sequence[Any] = (),  # more that is to be worked out on the tape
    ) -> None:
        def numbers(name: str, axes: int) -> NDArray:
            return np.ascontiguousarray(recorded.get(name, np.zeros([0] * axes)), float)

        def places(name: str) -> NDArray:
            found = tape.places(recorded.get(name, np.zeros((0, 1))))
            return np.ascontiguousarray(found.reshape(-1, found.shape[-1]), np.int64)

        result, natural, coef, rest = tape.places(total), *map(places, ("natural", "coef", "rest"))
        steps = tape.steps_to([result, natural, coef, rest, *map(tape.places, also)])
        counts = numbers("counts", 1)
        cells = np.arange(len(counts) + 1)
        firsts = np.searchsorted(recorded.get("owners", cells), cells).astype(np.int64)
        settings = np.array([result, cumulant, recorded.get("weight_terms", 0)], np.int64)
        self._values = tape.values
        self._inputs = [steps, settings, natural, numbers("statistics", 2), coef]
        self._inputs += [numbers("design", 2), numbers("sizes", 1), rest, firsts, counts]

    def function(self, *given: tuple[Taped, float]) -> LogDensity:
        """With these inputs of the tape set. Its first array is the tape's numbers, its own."""
        inputs = [self._values.copy(), *self._inputs]
        for where, value in given:
            inputs[0][where.places] = value
        return LogDensity(native.of_loops(inputs), inputs)
