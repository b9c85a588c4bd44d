"""Seeded data from a known mixture."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.data.layouts import read_for
from ppl_em.data.observations import (
    UNKNOWN,
    Array,
    Data,
    Indices,
    Layout,
    Source,
    collapse,
    distinct_rows,
)
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED, LIMITS, within_limit
from ppl_em.model.cells import Cells
from ppl_em.model.families import as_family, suited
from ppl_em.model.family import Family
from ppl_em.model.mixture import Mixture, Simulated
from ppl_em.model.notation import Numbers, parse_numbers, parse_params
from ppl_em.model.parameters import Params

# A table of possible outcomes: one so small is always quick, and a larger one fills the memory.
FEW_OUTCOMES, MOST_OUTCOMES = 1_000, 1_000_000


def simulate(
    truth: Numbers,
    trials: int,
    *,
    flips: Any = 10,
    exposure: Any = 1.0,
    items: int | None = None,
    answers: str | Sequence[int] | int | None = None,
    columns: int | None = None,
    covariance: str | None = None,
    components: int | None = None,
    family: str | Family = "binomial",
    labels: bool = False,
    seed: int = DEFAULT_SEED,
) -> Data:
    """Draw `trials` rows. `truth` is written like a start; `labels` reveals each row's component.

    `flips` and `exposure` are one number, or one for each trial. Latent classes need `items`,
    unless `components` or a mapping for `truth` settles it; and `answers`, one number or one for
    each item, unless they are yes and no. Normal data have `columns`: as many as `truth` has, or 1.
    """
    family = simulated_family(family, truth, items, answers, columns, covariance)
    trials = within_limit("rows", trials, called="trials")
    width = _width(family, truth, items, columns, components)
    given = _design(family, trials, np.asarray(flips, float), np.asarray(exposure, float), width)
    design = np.column_stack([np.full(trials, value) for value in given.values()])
    params = parse_params(truth, family, len(given), components, "truth")
    rng = np.random.default_rng(within_limit("seed", seed, least=0))
    # The model's own story: pick a hidden component for each row, then draw from it.
    hidden = rng.choice(len(params["weights"]), size=trials, p=params["weights"])
    drawn = dict(zip(given, draw_values(family, params, design, hidden, rng).T, strict=True))

    whole = drawn.keys() - {"exposure"} if family.discrete else {"flips"}
    rows = pd.DataFrame({name: x.astype(int) if name in whole else x for name, x in drawn.items()})
    if family.answers:  # they are written from 1
        rows += 1
    source = Source("simulated data", (f"Simulated {trials:,} rows with seed {seed}.",))
    more: dict[str, Any] = {"rows": rows, "source": source, "answers": family.answers}
    if labels:
        rows["component"] = hidden + 1
        numbers = tuple(str(k + 1) for k in range(len(params["weights"])))
        more |= {"labels": hidden, "label_names": numbers}
    return read_for(collapse(family.layout, drawn, **more), family)


def simulated_family(
    family: str | Family,
    truth: Numbers,
    items: int | None,
    answers: str | Sequence[int] | int | None,
    columns: int | None,
    covariance: str | None,
) -> Family:
    """The form of the family for this many columns, or for items with answers 1, 2, 3 and so on."""
    family, sizes = as_family(family), np.empty(0)
    if columns is not None and family.layout != "normal":
        raise InputError("columns needs the normal family")
    if answers is not None:
        if family.layout != "latent-class":
            raise InputError("answers needs the latent-class family")
        sizes = np.ravel(parse_numbers(answers, "answers") if isinstance(answers, str) else answers)
        if len(sizes) not in (1, items or len(sizes)) or (len(sizes) == 1 and not items):
            raise InputError("give answers for each item, or one number of answers and --items")
        sizes = np.resize(sizes, within_limit("items", items or len(sizes)))
    whole: list[Any] = [int(x) if x % 1 == 0 else x for x in sizes.tolist()]
    counts = [within_limit("answers", count, least=2) for count in whole]
    named = tuple(tuple(str(answer + 1) for answer in range(count)) for count in counts)
    return suited(family, _columns(truth, columns), named, covariance)


def _columns(truth: Numbers, columns: int | None) -> int:
    if columns is None and isinstance(truth, Mapping) and np.ndim(truth.get("mu", ())) == 2:
        columns = np.shape(truth["mu"])[1]
    return within_limit("columns", 1 if columns is None else columns)


def _width(
    family: Family, truth: Numbers, items: int | None, columns: int | None, components: int | None
) -> int:
    """How many items or Normal columns there are."""
    if family.answers:
        return len(family.answers)
    if family.layout != "latent-class":
        return _columns(truth, columns)
    if items is not None:
        return items
    if isinstance(truth, Mapping):
        return np.shape(truth[family.parameters[0].name])[-1]
    numbers = truth.count(",") + 1 if isinstance(truth, str) else len(truth)
    return max((numbers + 1) // (components or 2) - 1, 1)


def _design(
    family: Family, trials: int, flips: Array, exposure: Array, items: int
) -> dict[str, Any]:
    """The columns of a data set, with 0 for the outcomes that are yet to be drawn."""
    if not np.all((flips >= 1) & (flips <= LIMITS["flips"]) & (flips == np.floor(flips))):
        raise InputError(f"flips must be a whole number from 1 to {LIMITS['flips']:,}")
    if not np.all((exposure > 0) & np.isfinite(exposure)):
        raise InputError("exposure must be above 0")
    if {flips.size, exposure.size} - {1, trials}:
        raise InputError(f"give one value of flips or exposure, or one for each of {trials} trials")
    layouts: dict[Layout, dict[str, Any]] = {
        "binomial": {"heads": 0.0, "flips": flips},
        "poisson": {"value": 0.0, "exposure": exposure},
        "normal": {f"x{j + 1}": 0.0 for j in range(items)} if items > 1 else {"value": 0.0},
        "latent-class": {f"item{j + 1}": 0.0 for j in range(within_limit("items", items))},
    }
    if family.layout not in layouts and family.layout[family.outcome_columns] != family.layout:
        raise InputError(f"cannot simulate the {family.name} family: some of its columns are given")
    return layouts.get(family.layout) or dict.fromkeys(family.layout, 0.0)


def draw_values(
    family: Family, params: Params, design: Array, hidden: Indices, rng: np.random.Generator
) -> Array:
    own = {
        each.name: params[each.name][hidden] if each.per_component else params[each.name]
        for each in family.parameters
    }
    try:
        return family.draw(own, design, rng)
    except ValueError as error:  # NumPy's generators have limits of their own
        raise InputError(f"cannot simulate from these parameters: {error}") from None


def designs(family: Family, cells: Cells) -> tuple[Array, Array, Indices]:
    """The distinct designs, each with its count and one cell that has it."""
    design = family.design(cells.values)
    groups, examples = distinct_rows([*design.T, cells.labels != UNKNOWN])
    return design[examples], np.bincount(groups, cells.counts).astype(float), examples


def with_outcomes(family: Family, cells: Cells, new: Simulated) -> Cells:
    """The cells with new outcomes, or a batch of them. A label shows the new component."""
    counts = np.broadcast_to(cells.counts, new.hidden.shape)
    labels = np.where(cells.labels == UNKNOWN, UNKNOWN, new.hidden)
    if cells.sizes is None:
        return replace(family.cells(new.values, counts, labels), covariates=cells.covariates)
    firsts = family.cells(new.values[..., cells.sizes.cumsum() - cells.sizes, :], counts, labels)
    grouped = firsts.with_members(family.cells(new.values, cells.rows.counts), cells.sizes)
    return replace(grouped, covariates=cells.covariates)


def replicate_cells(
    mixture: Mixture, params: Params, like: Cells, replicates: int, rng: np.random.Generator
) -> Cells:
    """A batch of new data sets with the design of `like`, drawn from one set of parameters."""
    if not mixture.formulas and (dealt := _dealt(mixture, params, like, replicates, rng)):
        return dealt
    if like.by_row(like.counts).sum() > LIMITS["rows"]:
        raise InputError(f"cannot simulate more than {LIMITS['rows']:,} such observations")
    cells = like.expanded()
    drawn = [mixture.simulate(params, cells, rng) for _ in range(replicates)]
    values, hidden = map(np.stack, zip(*drawn, strict=True))
    return with_outcomes(mixture.family, cells, Simulated(values, hidden))


def _dealt(
    mixture: Mixture, params: Params, like: Cells, replicates: int, rng: np.random.Generator
) -> Cells | None:
    """Counts dealt over the possible outcomes, if those are fewer than the observations."""
    family, tables = mixture.family, []
    rows, counts, examples = designs(family, like)
    most = int(np.clip(counts.sum(), FEW_OUTCOMES, MOST_OUTCOMES))
    for row, count, known in zip(rows, counts, like.labels[examples] != UNKNOWN, strict=True):
        values = family.outcomes(params, row, most)
        if values is None:
            return None
        most -= len(values)
        outcomes = family.cells(values, np.ones(len(values)))
        chances = np.exp(mixture.log_joint(outcomes, params) + outcomes.log_constant)
        labels = np.arange(len(chances)) if known else np.array([UNKNOWN])
        chances = chances.ravel() if known else chances.sum(axis=0)
        dealt = rng.multinomial(int(count), chances / chances.sum(), size=replicates)
        tables.append((np.tile(values, (len(labels), 1)), dealt.T, labels.repeat(len(values))))
    values, dealt, labels = map(np.concatenate, zip(*tables, strict=True))
    seen = dealt.any(axis=1)
    return family.cells(values[seen], dealt[seen].T.astype(float, order="C"), labels[seen])
