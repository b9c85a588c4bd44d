"""All the numbers of one lesson. Whatever takes a run of EM is worked out once, and kept."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED
from ppl_em.teaching.bounds import BoundCurves, bound_curves, objective_along
from ppl_em.teaching.explore import SPIKE, Paths, explore
from ppl_em.teaching.gibbs import one_chain
from ppl_em.teaching.landscape import Landscape, landscape, obstacle, plane
from ppl_em.teaching.paths import Frames, Path, frames, jumping_path, plain_path
from ppl_em.teaching.problem import TeachingProblem, few_cells, gains, landmarks
from ppl_em.teaching.worked import WorkedStep, step_points

RACE_STEPS, GIBBS_STEPS, ASCENT_STEPS = 200, 50, 6


@dataclass(frozen=True, eq=False, repr=False)
class LessonNumbers:
    estimate: Estimate
    draws: Array | None = None  # packed: (draw, entry)
    seed: int = DEFAULT_SEED
    arrays: dict[str, Array] = field(default_factory=dict)  # saved with the results

    def _kept(self, compute: Callable[..., Iterable[Any]], *arguments: Any) -> list[Any]:
        """Its arrays are kept under its name, so a function must be renamed if they change."""
        name = f"{compute.__name__}."
        if f"{name}0" not in self.arrays:
            for at, value in enumerate(compute(*arguments)):
                self.arrays[f"{name}{at}"] = np.asarray(value)
        return [array for key, array in sorted(self.arrays.items()) if key.startswith(name)]

    @cached_property
    def problem(self) -> TeachingProblem:
        model, use_prior = self.estimate.model, self.estimate.log_posterior is not None
        start, neutral, best = self._kept(landmarks, self.estimate)
        cells = few_cells(model)
        return TeachingProblem(
            model.mixture, cells, use_prior, start=start, neutral=neutral, best=best
        )

    @property
    def step(self) -> WorkedStep:
        model, use_prior = self.estimate.model, self.problem.use_prior
        points = self._kept(step_points, model, use_prior, self.problem.start)
        return WorkedStep(model, use_prior, 1, *map(self.problem.packing.unpack, points))

    @property
    def bound_curves(self) -> BoundCurves:
        return BoundCurves(*self._kept(bound_curves, self.problem))

    def plain(self, steps: int = RACE_STEPS) -> Path:
        if steps > RACE_STEPS:
            return plain_path(self.problem, self.problem.start, steps)
        whole = self._kept(plain_path, self.problem, self.problem.start, RACE_STEPS)
        return Path(*(each[: steps + 1] for each in whole))

    @property
    def jumping(self) -> Path:
        return Path(*self._kept(jumping_path, self.problem, self.problem.start))

    @property
    def moves(self) -> bool:
        """Whether EM gains anything from the start."""
        return bool(gains(self.problem, *self.plain(1).objective[[0, -1]]))

    @property
    def ascent(self) -> Array:
        """J at the start, then after each M-step and each E-step in turn."""
        _, objective, points = self.plain(ASCENT_STEPS)
        after_m = objective_along(self.problem, points[:-1], points[1:, None])[1]
        return np.append(objective[0], np.column_stack([after_m, objective[1:]]))

    @property
    def frames(self) -> Frames:
        return Frames(*self._kept(frames, self.estimate))

    @property
    def gibbs(self) -> tuple[Array, Array]:
        """EM and Gibbs from the same start, each as (step, entry). EM stays put once it is done."""
        if not self.problem.mixture.family.conjugate:
            raise InputError("no Gibbs sampling: it needs a conjugate prior")
        em = self.plain().points.take(range(GIBBS_STEPS + 1), 0, mode="clip")
        return em, self._kept(one_chain, self.problem, GIBBS_STEPS, self.seed)[0]

    @cached_property
    def surface(self) -> tuple[Landscape, Paths]:
        """The objective over two parameters, and EM's paths across it."""
        if reason := obstacle(self.problem):
            raise InputError(f"there is no surface to draw: {reason}")
        over = plane(self.problem, self.draws)
        paths = Paths(*self._kept(explore, self.problem, over))
        peaks = np.concatenate([paths.points[paths.endings == each, -1] for each in range(SPIKE)])
        return Landscape(*self._kept(landscape, self.problem, over, peaks)), paths
