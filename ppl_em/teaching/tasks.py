"""A small EM problem for each student: drawn from the name, and kept only if it teaches."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.data.observations import Array, Data, Source, collapse
from ppl_em.em.fit import run_em
from ppl_em.em.result import Estimate
from ppl_em.em.step import em_step, log_likelihood, m_step
from ppl_em.errors import InputError
from ppl_em.methods import exact
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model, specify
from ppl_em.model.symbols import Symbols, listed_entries
from ppl_em.teaching.roster import file_stem, fingerprint
from ppl_em.teaching.worked import MOST_ROWS, WorkedStep, work_step

TASKS = "homework.json"  # what was set, for `mark`
DECIMALS = 3  # of the answers
TRIALS = {"binomial": 6, "poisson": 8, "normal": 10}  # the families, and the usual size for each
FEWEST_TRIALS, MOST_FLIPS, MOST_STEPS, ATTEMPTS = 4, 20, 10, 5_000
STEPS_TO_SETTLE = 100
FEW_FLIPS = 6  # with fewer, two coins show only if they are far apart and the trials are many
SMALLEST = 1e-7  # of a product in the E-step, so that a calculator shows it without an exponent
SHARED = 0.9  # a row whose largest responsibility is below this is really shared
LEAST_MOVE = 0.02  # in the first step, so that three decimals show it clearly
CLEAR_GAIN = 2  # in log-likelihood over one component: what AIC asks of two more parameters
OFF_EDGE, LEAST_SIZE, LEAST_SIGMA = 0.05, 1.5, 0.4  # below these, a component explains a row or two


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    name: str
    model: Model
    start: tuple[float, ...]
    prior: tuple[str, ...]  # empty for plain EM
    count: int  # of steps
    symbols: Symbols | None

    @property
    def use_prior(self) -> bool:
        return bool(self.prior)

    @property
    def data(self) -> Data:
        return self.model.data

    @cached_property
    def steps(self) -> tuple[WorkedStep, ...]:
        return tuple(work_step(self.model, self.use_prior, n + 1) for n in range(self.count))

    @cached_property
    def mle(self) -> Estimate | None:
        """Where plain EM settles, if a student's own program would get there soon."""
        model, params = self.model, self.model.start
        assert params is not None
        for _ in range(1 + STEPS_TO_SETTLE):
            following, objective = em_step(model.mixture, model.cells, params)
            if all(abs(following[name] - value).max() < 1e-8 for name, value in params.items()):
                return Estimate(model, params, float(objective), None, converged=True)
            params = following
        return None

    @cached_property
    def estimates(self) -> dict[str, Params]:
        """Where the task's own kind of EM ends, and under a prior the MLE and the MAP."""
        assert self.mle is not None
        if not self.use_prior:
            return {"end": self.mle.params}
        end = run_em(self.model, use_prior=True).params
        return {"end": end, "MLE": self.mle.params, "MAP": end}

    @cached_property
    def posterior_mean(self) -> Array | None:
        """Under a prior, if it can be found exactly."""
        if self.use_prior and not exact.obstacle(self.model):
            return exact.solve(self.model, self.model.start).mean
        return None

    def row(self, params: Params) -> list[float]:
        """The values in the order of a start, and then the log-likelihood."""
        mixture = self.model.mixture
        total = float(log_likelihood(mixture, self.model.cells, params))
        return [*mixture.packing.pack(params)[listed_entries(mixture.packing)], total]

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
    prior: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.family not in TRIALS:
            raise InputError(f"homework takes one of the families {', '.join(TRIALS)}")
        if self.flips is not None and self.family != "binomial":
            raise InputError("flips belong to the binomial family")
        least = FEWEST_TRIALS + 2 if self.family == "normal" else FEWEST_TRIALS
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
            task = self.restore(name, *self._draw(rng))
            if (
                _workable(work_step(task.model, task.use_prior))
                and task.mle
                and _two_components(task.mle)
                and task.steps[-1].number == self.steps
            ):
                return task
        raise InputError("no workable task was found; ask for more trials or flips, or fewer steps")

    def restore(self, name: str, rows: dict[str, Any], start: tuple[float, ...]) -> Task:
        columns = {column: np.array(values, dtype=float) for column, values in rows.items()}
        if self.family == "poisson":
            columns["exposure"] = np.ones(self.trials)
        source = Source(f"the data of {name}")
        data = collapse(self.family, columns, rows=pd.DataFrame(rows), source=source)
        specified = partial(specify, data, 2, start=start, symbols=self.symbols)
        model, prior = specified(prior=self.prior), [*self.prior]
        if prior:  # a default part has more digits than a handout shows, so take it as shown
            given = " ".join(each.partition("=")[0] for each in prior)
            for names, text in model.mixture.describe_prior().items():
                if not any(each in given for each in names.split(", ")):
                    prior.append(f"{names}={text}")
            model = specified(prior=prior)
        return Task(name, model, tuple(start), tuple(prior), self.steps, self.symbols)

    def _draw(self, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], tuple[float, ...]]:
        """Data from two components, and round numbers to start from."""
        size, fewest = self.trials, max(2, self.trials // 3)
        second = rng.permutation(size) < rng.integers(fewest, size - fewest + 1)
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


def describe_tasks(assignment: Assignment, tasks: dict[str, Task]) -> str:
    """As JSON, with the data, so that marking does not rest on a random generator."""
    own = {name: [task.data.rows.to_dict("list"), task.start] for name, task in tasks.items()}
    return json.dumps({"assignment": asdict(assignment), "tasks": own}, default=int)


def read_tasks(folder: Path) -> dict[str, Task]:
    try:
        saved = json.loads((folder / TASKS).read_bytes())
        assignment = Assignment(**saved["assignment"])
        return {name: assignment.restore(name, *own) for name, own in saved["tasks"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{folder} has no readable {TASKS}; give the folder that `ppl-em homework` wrote, or "
            "run that again with the same roster, options and seed"
        ) from None


def _workable(step: WorkedStep) -> bool:
    """Whether the numbers suit a calculator, rows are really shared, and every value moves."""
    packing = step.model.mixture.packing
    before, after = packing.pack(step.before), packing.pack(step.after)
    return bool(
        step.log_joint(step.before).min() > np.log(SMALLEST)
        and (step.shares.max(axis=0) < SHARED).sum() >= 2
        and (abs(after - before) > LEAST_MOVE).all()
    )


def _two_components(fit: Estimate) -> bool:
    """Whether EM ends on an identified fit, off the edges, that is clearly better than one."""
    cells, packing = fit.model.cells, fit.model.mixture.packing
    single = m_step(fit.model.mixture, cells, np.ones((1, len(cells))), None, {})
    return bool(
        fit.log_likelihood > log_likelihood(fit.model.mixture, cells, single) + CLEAR_GAIN
        and packing.parameter_scale(packing.pack(fit.params)).min() > OFF_EDGE
        and fit.weights.min() * cells.counts.sum() > LEAST_SIZE
        and fit.params.get("sigma", np.ones(1)).min() > LEAST_SIGMA
        and fit.doubt is None
    )
