"""The report: the table and one figure first, a few more after, and the rest folded."""

from ppl_em import progress
from ppl_em.comparison.result import Result
from ppl_em.comparison.sweep import Sweep
from ppl_em.report import opening, tables
from ppl_em.report.answers import samplers
from ppl_em.report.contents import OWN_PICTURES, SECTIONS, Part, parts
from ppl_em.report.figure import Figure
from ppl_em.report.html import render
from ppl_em.report.methods_text import methods_text
from ppl_em.report.study import page as study
from ppl_em.report.sweep import sweep_figure, sweep_table
from ppl_em.report.teaching.section import has_lesson, lesson
from ppl_em.studies.results import Study


def html(result: Result | Study | Sweep, *, brief: bool = False) -> str:
    """The report on a comparison or a study; or, for a notebook, only its opening and table."""
    if isinstance(result, Study):
        return (study.render_summary if brief else study.render_study)(result)
    if isinstance(result, Sweep):
        name, figure = result.results[0].data.source.name, sweep_figure(result)
        return str(render("sweep.html", name=name, figure=figure, table=sweep_table(result)))
    if brief:
        return str(render("summary.html", result=result, estimates=tables.estimates(result)))
    with progress.task("Drawing the report"):
        return render_report(result)


def render_report(result: Result) -> str:
    """One page that needs no network. The same analysis always gives the same text."""
    rest = parts(result)
    story = _story(result, rest)
    page = render(
        "report.html",
        result=result,
        opening=opening,
        estimates=tables.estimates(result),
        every_row=tables.estimates(result, by_component=False),
        story=(story, rest.pop(story, "")),
        sections=SECTIONS,
        parts=rest,
        diagnostics=[(each, tables.diagnostics(result, each)) for each in samplers(result)],
        lesson=lesson(result) if has_lesson(result) else "",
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
