"""A small EM problem for each student: drawn from the name, and kept only if it teaches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppl_em.data.observations import Data, Source, collapse
from ppl_em.em.result import Estimate
from ppl_em.em.step import em_step, log_likelihood, m_step
from ppl_em.errors import InputError
from ppl_em.model.specify import specify
from ppl_em.model.symbols import Symbols
from ppl_em.teaching.roster import file_stem, fingerprint
from ppl_em.teaching.worked import MOST_ROWS, WorkedStep, work_step

TRIALS = {"binomial": 6, "poisson": 8, "normal": 10}  # the families, and the usual size for each
FEWEST_TRIALS, MOST_FLIPS, MOST_STEPS, ATTEMPTS = 4, 20, 10, 5_000
FEW_FLIPS = 6  # with fewer, two coins show only if they are far apart and the trials are many
SMALLEST = 1e-7  # of a product in the E-step, so that a calculator shows it without an exponent


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    data: Data
    start: tuple[float, ...]
    steps: tuple[WorkedStep, ...]
    fit: Estimate  # where EM ends from that start

    @property
    def stem(self) -> str:
        return file_stem(self.name)

    @property
    def start_text(self) -> str:
        return ",".join(f"{value:g}" for value in self.start)


@dataclass(frozen=True)
class Assignment:
    family: str
    trials: int
    flips: int | None  # None for 8 to 12, differing from trial to trial
    steps: int
    seed: int
    symbols: Symbols | None = None

    def __post_init__(self) -> None:
        if self.family not in TRIALS:
            raise InputError(f"homework takes one of the families {', '.join(TRIALS)}")
        if self.flips is not None and self.family != "binomial":
            raise InputError("flips belong to the binomial family")
        least = FEWEST_TRIALS + 2 * (self.family == "normal")
        for name, value, low, high, why in [
            ("trials", self.trials, least, MOST_ROWS, "to show two components on one page"),
            ("flips", self.flips, 3, MOST_FLIPS, "to identify two coins on a calculator"),
            ("steps", self.steps, 1, MOST_STEPS, "to be worked by hand"),
        ]:
            if value is not None and value not in range(low, high + 1):
                raise InputError(f"{name} must be from {low} to {high} {why}, not {value}")

    def task(self, name: str) -> Task:
        """The name and the seed alone decide it."""
        rng = np.random.default_rng([self.seed, *fingerprint(name)])
        for _ in range(ATTEMPTS):
            rows, start = self._draw(rng)
            columns = {column: values.astype(float) for column, values in rows.items()}
            columns |= {"exposure": np.ones(self.trials)} if self.family == "poisson" else {}
            source = Source(f"the data of {name}")
            data = collapse(self.family, columns, rows=pd.DataFrame(rows), source=source)
            model = specify(data, 2, start=start, symbols=self.symbols)
            first = work_step(model)
            if _workable(first) and (fit := _end(first)) and _two_components(fit):
                later = (work_step(model, number=n) for n in range(2, self.steps + 1))
                if (steps := (first, *later))[-1].number == self.steps:
                    return Task(name, data, start, steps, fit)
        raise InputError("no workable task was found; ask for more trials or flips, or fewer steps")

    def _draw(self, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], tuple[float, ...]]:
        """Data from two components, and round numbers to start from."""
        size = self.trials
        second = rng.permutation(size) < rng.integers(
            max(2, size // 3), size - max(2, size // 3) + 1
        )
        weight = rng.choice([0.3, 0.4, 0.6, 0.7])  # not a half, which could be left out unnoticed
        if self.family == "binomial":
            flips = np.full(size, self.flips) if self.flips else rng.integers(8, 13, size)
            edge = (0.05, 0.2) if flips.max() < FEW_FLIPS else (0.15, 0.35)
            p = np.where(second, 1 - rng.uniform(*edge), rng.uniform(*edge))
            rows = {"heads": rng.binomial(flips, p), "flips": flips}
            start = [rng.choice([0.3, 0.4, 0.45]), rng.choice([0.55, 0.6, 0.7])]
        elif self.family == "poisson":
            rows = {"value": rng.poisson(np.where(second, rng.uniform(6, 10), rng.uniform(1, 3)))}
            start = [rng.integers(2, 5), rng.integers(5, 8)]
        else:
            low, gap = rng.integers(3, 9), rng.integers(4, 7)
            rows = {"value": rng.normal(low + gap * second, 1).round(1)}
            start = [
                low + rng.integers(0, 2),
                low + gap - rng.integers(1, 3),
                *rng.choice([2, 3], 2),
            ]
        return rows, (float(weight), *map(float, start))


def _workable(step: WorkedStep) -> bool:
    """Whether the numbers suit a calculator, rows are really shared, and every value moves."""
    packing = step.model.mixture.packing
    before, after = packing.pack(step.before), packing.pack(step.after)
    return bool(
        step.log_joint.min() > np.log(SMALLEST)
        and (step.shares.max(axis=1) < 0.9).sum() >= 2
        and (abs(after - before) > 0.02).all()
    )


def _end(first: WorkedStep) -> Estimate | None:
    """Where plain EM settles, if a student's own program would get there soon."""
    model, params = first.model, first.after
    for _ in range(100):
        following, objective = em_step(model.mixture, model.cells, params)
        if all(abs(following[name] - value).max() < 1e-8 for name, value in params.items()):
            return Estimate(model, params, float(objective), None, converged=True)
        params = following
    return None


def _two_components(fit: Estimate) -> bool:
    """Whether EM ends on an identified fit, off the edges, that is clearly better than one."""
    cells, packing = fit.model.cells, fit.model.mixture.packing
    single = m_step(fit.model.mixture, cells, np.ones((1, len(cells))), None, {})
    return bool(
        fit.log_likelihood > log_likelihood(fit.model.mixture, cells, single) + 2
        and packing.parameter_scale(packing.pack(fit.params)).min() > 0.05
        and fit.weights.min() * cells.counts.sum() > 1.5
        and fit.params.get("sigma", np.ones(1)).min() > 0.4
        and fit.doubt is None
    )
