"""The lesson on one fit: the report's section, and each of its parts for a notebook."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from ppl_em.comparison.result import Result
from ppl_em.em.result import Estimate
from ppl_em.limits import within_limit
from ppl_em.model.spacing import spaced
from ppl_em.report.answers import samplers
from ppl_em.report.document import HTML
from ppl_em.report.figure import Figure
from ppl_em.report.html import render
from ppl_em.report.teaching import climbing, surface
from ppl_em.report.teaching.explorer import explorer_context
from ppl_em.report.teaching.working import Working
from ppl_em.teaching.landscape import obstacle
from ppl_em.teaching.numbers import RACE_STEPS, LessonNumbers
from ppl_em.teaching.problem import by_formula

MOST_DRAWS = 600


class Fragment(Markup):
    """A part of a page that can also stand alone."""

    def page(self) -> str:
        return str(render("lesson_page.html", content=self))

    def _repr_html_(self) -> str:
        """In a frame, which keeps its scripts and styles apart from the notebook's."""
        frame = '<iframe title="How EM works" srcdoc="{}" style="width:100%;height:640px;border:0">'
        return str(Markup(frame + "</iframe>").format(self.page()))


@dataclass(frozen=True, eq=False, repr=False)
class Lesson:
    """How EM behaves on one model. Single runs leave from the fit's start, or round numbers."""

    numbers: LessonNumbers

    def bounds(self) -> Figure:
        """The log-likelihood in one parameter, with the bound of each step under it."""
        return climbing.bounds_figure(self.numbers)

    def ascent(self) -> Figure:
        """What the E-steps and the M-steps gain, in turn."""
        return climbing.ascent_figure(self.numbers)

    def landscape(self) -> Figure:
        """The surface over two parameters, with EM's paths and any posterior draws."""
        return surface.landscape_figure(self.numbers)

    def race(self, steps: int = RACE_STEPS) -> Figure:
        """Up to `steps` plain steps, beside EM with jumps."""
        return climbing.race_figure(self.numbers, within_limit("steps", steps))

    def gibbs(self) -> Figure:
        """EM and Gibbs sampling, step for step."""
        return climbing.gibbs_figure(self.numbers)

    def figures(self) -> dict[str, Figure]:
        """Each of those above that suits this model, by name."""
        problem = self.numbers.problem
        suited: dict[Callable[[], Figure], bool] = {
            self.bounds: True,
            self.ascent: self.numbers.moves,
            self.race: self.numbers.moves,
            self.landscape: not obstacle(problem),
            self.gibbs: bool(problem.mixture.family.conjugate),
        }
        return {make.__name__: make() for make, suits in suited.items() if suits and problem.hidden}

    def explorer(self) -> Fragment:
        """Pick a start, then step or play."""
        return Fragment(render("explorer.html", **explorer_context(self.numbers)))

    def __html__(self) -> Markup:
        problem, model = self.numbers.problem, self.numbers.estimate.model
        worked = Working(self.numbers.step).blocks()
        return render(
            "lesson.html",
            lesson=self,
            problem=problem,
            model=model,
            words=model.mixture.family.words,
            objective=climbing.objective_name(problem),
            worked=Markup(HTML.write(worked)),
            obstacle=obstacle(problem),
        )

    def page(self) -> str:
        """The whole lesson, as one page that needs no network."""
        return Fragment(self).page()

    def _repr_html_(self) -> str:
        return Fragment(self)._repr_html_()

    def __repr__(self) -> str:
        return f"How EM works on {self.numbers.estimate.model.data.source.name}"


def has_lesson(result: Result | Estimate) -> bool:
    return result.model.mixture.has_worked_step


def lesson(result: Result | Estimate) -> Lesson:
    """The lesson on what `fit_em`, `assess`, `compare` or `load` returned."""
    by_formula(result.model)
    if isinstance(result, Estimate):
        return Lesson(LessonNumbers(result))
    draws = None
    if chained := samplers(result):
        draws = np.concatenate(result.mixture.packing.pack(chained[0].answer.params))
        draws = draws[spaced(len(draws), MOST_DRAWS)]
    estimate = replace(result.estimate, model=result.model)
    return Lesson(LessonNumbers(estimate, draws, result.seed, result.lesson_arrays))
