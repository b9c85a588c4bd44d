"""The report: the answer first, the lesson after, the details folded."""

from ppl_em.analysis.results import Analysis
from ppl_em.report import tables
from ppl_em.report.formulas import model_formulas, symbol_meanings
from ppl_em.report.gallery import figures
from ppl_em.report.html import render
from ppl_em.report.teaching.section import render_lesson


def render_report(analysis: Analysis) -> str:
    """One page that needs no network. The same analysis always gives the same text."""
    page = render(
        "report.html",
        analysis=analysis,
        estimates=tables.estimates(analysis),
        diagnostics=tables.diagnostics(analysis),
        figures=figures(analysis),
        lesson=render_lesson(analysis),
        formulas=model_formulas(analysis.mixture),
        symbols=symbol_meanings(analysis.mixture),
    )
    return str(page)
