"""All the numbers of one lesson. Each part is worked out once, and kept as one plain array."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED
from ppl_em.teaching import bounds, frames, gibbs, landscape, paths
from ppl_em.teaching.problem import TeachingProblem, few_cells, landmarks
from ppl_em.teaching.worked import WorkedStep, work_step

SEQUENCE, KINDS = -1, "fib"  # the tags of `flatten`: a sequence; floats, integers and booleans


def flatten(value: Any) -> Array:
    """Nested sequences of arrays as one array, each item led by its tag and its shape."""
    if isinstance(value, list | tuple):
        return np.concatenate([[SEQUENCE, len(value)], *map(flatten, value)], dtype=float)
    array = np.asarray(value)
    heading = [KINDS.index(array.dtype.kind), array.ndim, *array.shape]
    return np.concatenate([heading, array.ravel()], dtype=float)


def restore(numbers: Iterator[float]) -> Any:
    """What `flatten` was given, with lists for sequences."""
    tag, length = int(next(numbers)), int(next(numbers))
    if tag == SEQUENCE:
        return [restore(numbers) for _ in range(length)]
    shape = [*map(int, islice(numbers, length))]
    array = np.array([*islice(numbers, prod(shape))], (float, int, bool)[tag]).reshape(shape)
    return array if shape else array.item()


@dataclass(frozen=True, eq=False, repr=False)
class LessonNumbers:
    """Saved results hold `arrays`, so a part whose fields change must take a new name there."""

    estimate: Estimate
    draws: Array | None = None  # packed: (draw, entry)
    seed: int = DEFAULT_SEED
    arrays: dict[str, Array] = field(default_factory=dict)

    def _kept(self, name: str, compute: Callable[[], Any]) -> Any:
        if name not in self.arrays:
            self.arrays[name] = flatten(compute())
        return restore(iter(self.arrays[name].tolist()))

    @cached_property
    def problem(self) -> TeachingProblem:
        model, use_prior = self.estimate.model, self.estimate.log_posterior is not None
        start, neutral, best, moves = self._kept("landmarks", lambda: landmarks(self.estimate))
        points = {"start": start, "neutral": neutral, "best": best, "moves": moves}
        return TeachingProblem(model.mixture, few_cells(model), use_prior, **points)

    @cached_property
    def step(self) -> WorkedStep:
        model, use_prior = self.estimate.model, self.problem.use_prior
        numbers = self._kept("step", lambda: work_step(model, use_prior).to_numbers())
        return WorkedStep.from_numbers(model, use_prior, numbers)

    @cached_property
    def bound_curves(self) -> bounds.BoundCurves:
        return bounds.BoundCurves(*self._kept("bounds", lambda: bounds.bound_curves(self.problem)))

    @cached_property
    def ascent(self) -> Array:
        return np.asarray(self._kept("ascent", lambda: bounds.ascent(self.problem)))

    def race(self, steps: int = paths.RACE_STEPS) -> paths.Race:
        if steps != paths.RACE_STEPS:
            return paths.race(self.problem, steps)
        return paths.Race(*self._kept("race", lambda: paths.race(self.problem)))

    @cached_property
    def frames(self) -> frames.Frames:
        return frames.Frames(*self._kept("few_steps", lambda: frames.frames(self.estimate)))

    @cached_property
    def gibbs(self) -> Array:
        if not self.problem.mixture.family.conjugate:
            raise InputError("no Gibbs sampling: it needs a conjugate prior")
        return np.asarray(self._kept("gibbs", lambda: gibbs.side_by_side(self.problem, self.seed)))

    @cached_property
    def surface(self) -> tuple[landscape.Landscape, list[paths.Path]]:
        """The objective over two parameters, and EM's paths across it."""
        if reason := landscape.obstacle(self.problem):
            raise InputError(f"there is no surface to draw: {reason}")

        def compute() -> tuple[landscape.Landscape, list[paths.Path]]:
            plane = landscape.plane(self.problem, self.draws)
            runs = paths.explore(self.problem, plane)
            highest = sorted(runs, key=lambda run: run.ending)
            peaks = [run.points[-1] for run in highest if run.ending != paths.SPIKE]
            return landscape.landscape(self.problem, plane, peaks), runs

        surface, runs = self._kept("surface", compute)
        return landscape.Landscape(*surface), [paths.Path(*run) for run in runs]
