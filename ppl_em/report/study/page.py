"""A study as one HTML page, as a short summary for a notebook, and as figures and tables."""

from dataclasses import replace

from ppl_em.report.figure import Figure
from ppl_em.report.html import render
from ppl_em.report.methods_text import methods_text
from ppl_em.report.study import tables
from ppl_em.report.study.charts import figures
from ppl_em.report.study.ranks import rank_figures
from ppl_em.report.table import Table
from ppl_em.studies.results import Study


def _slices(study: Study) -> list[tuple[str, dict[str, Figure]]]:
    """The charts run along the first varied axis. There is a set for each value of the others."""
    others = study.varied[1:]
    return [
        (study.name(own.index[0], others), figures(study, own.index))
        for _, own in study.settings.groupby(others or (lambda _: 0), sort=False)
    ]


def all_figures(study: Study) -> dict[str, Figure]:
    found = {}
    for place, (which, own) in enumerate(_slices(study), 1):
        for name, figure in own.items():
            titled = replace(figure, title=f"{figure.title}, with {which}") if which else figure
            found[f"{name}_{place}" if which else name] = titled
    return found | rank_figures(study)


def all_tables(study: Study) -> dict[str, Table]:
    made = {make.__name__: make(study) for make in tables.MAKERS}
    return {name: table for name, table in made.items() if table.rows}


def render_study(study: Study) -> str:
    parts = {"tables": all_tables(study), "slices": _slices(study), "ranks": rank_figures(study)}
    return str(render("study.html", study=study, methods=methods_text(study), **parts))


def render_summary(study: Study) -> str:
    return str(render("study_summary.html", study=study, table=tables.headline(study)))
