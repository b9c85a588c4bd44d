"""The report: the answer first, the lesson after, the details folded."""

from ppl_em import progress
from ppl_em.comparison.result import Result
from ppl_em.report import opening, tables
from ppl_em.report.answers import answers, samplers
from ppl_em.report.chains import chains
from ppl_em.report.contents import contents
from ppl_em.report.formulas import model_formulas, symbol_meanings
from ppl_em.report.html import render
from ppl_em.report.methods_text import methods_text
from ppl_em.report.study import page as study
from ppl_em.report.teaching.section import has_lesson, lesson
from ppl_em.studies.results import Study


def html(result: Result | Study, *, brief: bool = False) -> str:
    """The report on a comparison or a study; or, for a notebook, only its opening and table."""
    if isinstance(result, Study):
        return (study.render_summary if brief else study.render_study)(result)
    if brief:
        return str(render("summary.html", result=result, estimates=tables.estimates(result)))
    with progress.task("Drawing the report"):
        return render_report(result)


def render_report(result: Result) -> str:
    """One page that needs no network. The same analysis always gives the same text."""
    page = render(
        "report.html",
        result=result,
        opening=opening,
        estimates=tables.estimates(result),
        answers=answers(result),
        diagnostics=[(each, tables.diagnostics(result, each)) for each in samplers(result)],
        contents=contents(result),
        chains=chains(result),
        methods=methods_text(result),
        lesson=lesson(result) if has_lesson(result) else "",
        formulas=model_formulas(result.mixture),
        symbols=symbol_meanings(result.mixture),
    )
    return str(page)
