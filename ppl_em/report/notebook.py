"""A result as a notebook shows it: the sentences, the table and the findings, with no script."""

from ppl_em.analysis.results import Analysis
from ppl_em.report.html import render
from ppl_em.report.tables import estimates


def render_summary(analysis: Analysis) -> str:
    return str(render("summary.html", analysis=analysis, estimates=estimates(analysis)))
