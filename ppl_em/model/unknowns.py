"""What there is to estimate, once some values are fixed, and the rows that tables give it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ppl_em.data.formulas import RegressionFormulas
from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.constrained import Probabilities
from ppl_em.model.family import Family
from ppl_em.model.fixed import groups, left_over, share_out
from ppl_em.model.parameters import Packing, Parameter, Params, hold
from ppl_em.model.predictor import LinearPredictor
from ppl_em.model.priors import DefaultPrior, Part, Prior
from ppl_em.model.quantities import Quantity, read_quantities
from ppl_em.model.symbols import entry_names
from ppl_em.model.weights import ConstantWeights, Weighting
from ppl_em.model.zeros import NEVER
from ppl_em.phrases import number


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The parameters of a mixture: which entries are estimated, and which are reported."""

    family: Family
    names: tuple[str, ...]  # of the components: their labels in the data, or 1, 2, ...
    columns: tuple[str, ...]  # of the data
    prior: Prior
    fixed: Params  # of each parameter with a fixed entry; NaN marks the free ones
    labelled: tuple[int, ...] = ()  # the components that some row is known to come from
    definitions: tuple[str, ...] = ()  # of derived quantities, such as "gap=p[2]-p[1]"
    symbols: dict[str, str] = field(default_factory=dict)  # a book's, such as "q" for "p[2]"
    weighting: Weighting = field(default_factory=ConstantWeights)
    formulas: RegressionFormulas | None = None  # if there are covariates or groups
    zero_inflated: bool = False  # the first component always gives 0: see zeros.py

    @property
    def components(self) -> int:
        return len(self.names)

    @property
    def column_words(self) -> list[str]:
        """The columns as sentences name them. Items and measurements keep the user's names."""
        ours = self.family.layout in ("binomial", "poisson") or self.columns == ("value",)
        return [self.family.words.say(name) if ours else name for name in self.columns]

    @cached_property
    def packing(self) -> Packing:
        return self.weighting.packing(self.family.packing(self.names, self.columns))

    @property
    def predictors(self) -> list[LinearPredictor]:
        return [each for each in (self.family.linear_predictor, self.weighting.predictor) if each]

    def centred(self, params: Params, sign: int = 1) -> Params:
        """With each intercept taken at the average covariates; or with `sign` −1, back at zero."""
        for each in self.predictors:
            params = each.centred(params, sign)
        return params

    @cached_property
    def constants(self) -> Params:
        """The parameters of which every entry is fixed."""
        return {name: x for name, x in self.fixed.items() if not np.isnan(x).any()}

    @cached_property
    def is_free(self) -> dict[str, NDArray[np.bool_]]:
        """Which entries of each parameter are not fixed."""
        return {
            name: np.broadcast_to(np.isnan(self.fixed.get(name, np.nan)), shape)
            for name, shape in self.packing.shapes.items()
        }

    @cached_property
    def estimated(self) -> NDArray[np.bool_]:
        """Which packed entries are estimated. A lone weight is 1, and the first log odds are 0."""
        estimated: Any = self.packing.pack(self.is_free)  # type: ignore[arg-type]
        if self.components == 1:
            estimated[0] = False
        if self.weighting.predictor:
            estimated[self.packing.places["weight_coef"][0]] = False
        return estimated

    @cached_property
    def free_sizes(self) -> dict[str, int]:
        """How many numbers it takes to set the free entries of each parameter."""
        sizes = {name: int(self.estimated[at].sum()) for name, at in self.packing.listed.items()}
        for each in self.partly_fixed:
            if free := self.free_groups(each):
                sizes[each.name] = sum(free) - len(free)
        if self.weighting.predictor:
            del sizes["weights"]  # they follow from the coefficients
        return sizes

    @property
    def partly_fixed(self) -> list[Parameter]:
        """But for coefficients, which the Newton step and the sampler fix as constraints."""
        names = self.fixed.keys() - self.constants.keys()
        return [x for x in self.packing.parameters if x.name in names and not x.is_coefficient]

    @property
    def fixed_names(self) -> list[str]:
        """Whole parameters by their name, and otherwise the entries."""
        labels = self.packing.unpack(np.where(self.of_zeros, "", self.packing.labels))
        partly = (name for name in self.fixed if name not in self.constants)
        entries = (filter(None, labels[name][~self.is_free[name]].tolist()) for name in partly)
        return [*self.constants, *(label for each in entries for label in each)]

    def free_groups(self, each: Parameter) -> tuple[int, ...]:
        """The number of free entries in each set of a parameter's that has a fixed sum."""
        if not (sizes := groups(each, self.packing)):
            return ()
        counts = np.add.reduceat(self.is_free[each.name] * 1, np.cumsum(sizes) - sizes, axis=-1)
        return tuple(counts[counts > 0].tolist())

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """Of each packed entry. Fixed probabilities leave less for the others."""
        lower, upper = self.packing.bounds[0], self.packing.bounds[1].copy()
        for each in self.partly_fixed:
            if sizes := groups(each, self.packing):
                left = left_over(self.fixed[each.name], sizes)
                upper[self.packing.slices[each.name]] = left.ravel()
        return lower, upper

    def as_written(self, places: Any, values: Array | float) -> Array:
        """Values of these `quantities`, with infinity where a number only stands for it."""
        stand_ins = np.full(len(self.quantities), np.nan)
        for each in self.family.parameters:
            if each.is_size:
                stand_ins[self.packing.slices[each.name]] = each.bounds(())[1]
        stand_ins[np.flatnonzero(self.of_zeros)] = NEVER
        return np.where(values == stand_ins[places], np.copysign(np.inf, values), values)

    def hold(self, params: Params, fixed: Params | None = None) -> Params:
        """Put fixed values back: by default its own. Probabilities share what those leave."""
        fixed = self.fixed if fixed is None else fixed
        for each in self.packing.parameters:
            if each.name in fixed and (sizes := groups(each, self.packing)):
                shared_out = share_out(params[each.name], fixed[each.name], sizes)
                params = params | {each.name: shared_out}
        return hold(params, fixed)

    @property
    def dimension(self) -> int:
        return sum(self.free_sizes.values())

    def factors(self, prior: Prior) -> list[Part]:
        return prior.parts(self.family.parameters, self.weighting.parameter)

    def default_prior(self, cells: Cells, strength: float = 1) -> Prior:
        """The prior unless the user gives another; above strength 1, one that pulls harder."""
        return DefaultPrior(partial(self._scaled_prior, cells, strength))

    def _scaled_prior(self, cells: Cells, strength: float) -> Prior:
        rows = cells.ungrouped()
        if cells.sizes is not None:  # a family expects its cells in order
            order = np.argsort(rows.values[:, 0], kind="stable")
            rows = rows.subset(order[rows.counts[order] > 0])
        own = self.family.default_prior(rows, self.components, strength)
        return Prior(self.weighting.prior(cells, self.components, strength), own)

    @cached_property
    def priors(self) -> list[Part]:
        """The factors of the prior that bear on a parameter that is estimated."""
        return [
            (parameters, part)
            for parameters, part in self.factors(self.prior)
            if any(self.free_sizes.get(each.name) for each in parameters)
        ]

    @cached_property
    def free_priors(self) -> list[Part]:
        """The same, but one over a partly fixed parameter has its free entries' arguments, flat."""
        parts = []
        for (each, *others), part in self.priors:
            if each in self.partly_fixed and not others:
                free = self.is_free[each.name]
                own = {
                    key: np.broadcast_to(x, free.shape)[free] for key, x in part.arguments.items()
                }
                sizes = {"sizes": self.free_groups(each)} if isinstance(each, Probabilities) else {}
                part = replace(part, **own, **sizes)
            parts.append(((each, *others), part))
        return parts

    @cached_property
    def quantities(self) -> tuple[str, ...]:
        """The rows of every table: each packed entry, the derived ones, and the overall mean."""
        entries = entry_names(self.symbols, self.packing)
        return (*entries, *(each.name for each in self.derived), "overall")

    @cached_property
    def derived(self) -> tuple[Quantity, ...]:
        return read_quantities(self.definitions, self.packing) if self.definitions else ()

    def touched(self, entries: NDArray[np.bool_], overall: bool = False) -> NDArray[np.bool_]:
        """Which of `quantities` are among these entries, or are derived from one of them."""
        derived = [entries[list(each.entries)].any() for each in self.derived]
        return np.array([*entries, *derived, overall])

    @cached_property
    def listed(self) -> NDArray[np.bool_]:
        """Which of `quantities` are worth a row or a word: not a matrix's repeats and zeros."""
        implied = self.packing.implied | self.of_zeros
        return ~np.pad(implied, (0, len(self.quantities) - len(implied)))

    def tabulate(self, columns: dict[str, Array], most: int = 20) -> str:
        """Numbers by quantity, short enough for a repr."""
        table = pd.DataFrame(columns, list(self.quantities))[self.listed]
        return table.to_string(max_rows=most, na_rep="–", float_format=number)

    @cached_property
    def of_zeros(self) -> NDArray[np.bool_]:
        """The entries that only make the first component give 0, and so mean nothing."""
        return self.zero_inflated & self.describes[0] & ~self.describes[1:].any(axis=0)

    @cached_property
    def describes(self) -> NDArray[np.bool_]:
        """Which entries each component's density depends on: (K, entry)."""
        every, own = np.arange(self.components), self.family.parameters
        columns = [
            (every == (at[0] if each.per_component and not each.shared else every)) & (each in own)
            for each, at in self.packing.entries
        ]
        return np.array(columns).T
