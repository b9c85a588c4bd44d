"""The report: the table and one figure first, a few more after, and the rest folded."""

from dataclasses import replace

from ppl_em import progress
from ppl_em.comparison.result import Result
from ppl_em.comparison.sweep import Sweep
from ppl_em.report.answers import samplers
from ppl_em.report.contents import OWN_PICTURES, SECTIONS, Part, parts
from ppl_em.report.figure import Figure
from ppl_em.report.html import render
from ppl_em.report.methods_text import methods_text
from ppl_em.report.parameter_tables import sampler_table
from ppl_em.report.study import page as study
from ppl_em.report.sweep import sweep_figure, sweep_table
from ppl_em.report.tables import estimates
from ppl_em.report.teaching.section import has_lesson, lesson
from ppl_em.studies.results import Study

MEANINGS = {
    "mle": "The maximum likelihood estimate: the parameters that make these data most probable. "
    "It is found by the EM algorithm.",
    "map": "The maximum a posteriori estimate: the most probable parameters, given the data and a "
    "prior, which says what was believed beforehand.",
    "posterior": "How probable all possible parameters are, given the data and the prior. It is "
    "sampled with PyMC.",
    "hard_em": "EM that gives each observation wholly to its likeliest component.",
    "exact": "The posterior, worked out by a sum and not by sampling.",
    "gibbs": "The posterior, sampled by drawing the labels and the parameters in turn.",
    "vb": "Variational Bayes: a quick approximation to the posterior, found as EM finds the MLE.",
    "advi": "A Normal approximation to the posterior, found by following gradients.",
}


def html(result: Result | Study | Sweep, *, brief: bool = False) -> str:
    """The report on a comparison or a study; or, for a notebook, only its opening and table.

    A report is one page that needs no network. The same analysis always gives the same text.
    """
    if isinstance(result, Study):
        return (study.render_summary if brief else study.render_study)(result)
    if isinstance(result, Sweep):
        both = [replace(sweep_figure(result), caption=""), sweep_table(result)]  # it has the notes
        return str(render("base.html", heading=result.results[0].data.source.name, parts=both))
    if brief:
        return str(render("summary.html", result=result, estimates=estimates(result)))
    with progress.task("Drawing the report"):
        found = parts(result)
        page = render(
            "report.html",
            result=result,
            estimates=estimates(result),
            every_row=estimates(result, by_component=False),
            story=_story(result, found),
            meanings=MEANINGS,
            sections=SECTIONS,
            parts=found,
            diagnostics=[(each.answer, sampler_table(result, each)) for each in samplers(result)],
            lesson=has_lesson(result) and lesson(result),
            methods=methods_text(result),
        )
    return str(page)


def _story(result: Result, found: dict[str, Part]) -> str:
    """The name of the figure for the first screen: the model's own picture, if it means much."""
    marginals = found.get("marginals")
    # On a ridge EM's components are arbitrary, and the story is how little is known.
    if result.estimate.equivalence and isinstance(marginals, Figure) and not marginals.panels[4:]:
        return "marginals"
    return next((name for name in OWN_PICTURES if name in found), "")
