"""The figures and tables of a report, one by one."""

from ppl_em.comparison.result import Result
from ppl_em.report import chains, tables
from ppl_em.report.answers import samplers
from ppl_em.report.contents import Part, contents
from ppl_em.report.figure import Figure
from ppl_em.report.study import page as study
from ppl_em.report.table import Table
from ppl_em.report.teaching.section import has_lesson, lesson
from ppl_em.studies.results import Study


def _parts(result: Result) -> dict[str, Part]:
    return {name: part for _, own in contents(result) for name, part in own.items()}


def figures(result: Result | Study) -> dict[str, Figure]:
    """Each figure of the report, by name. It shows in a notebook, or `.save(path)` it."""
    if isinstance(result, Study):
        return study.all_figures(result)
    taught = lesson(result).figures() if has_lesson(result) else {}
    found = _parts(result) | taught | {"chains": chains.chains(result)}
    return {name: part for name, part in found.items() if isinstance(part, Figure)}


def all_tables(result: Result | Study) -> dict[str, Table]:
    if isinstance(result, Study):
        return study.all_tables(result)
    estimates = tables.estimates(result, by_component=False)
    found = {"estimates": estimates.plain("Estimates by each method")}
    found |= {name: part for name, part in _parts(result).items() if isinstance(part, Table)}
    for place, each in enumerate(samplers(result)):
        title = f"The sampler's diagnostics: {each.look.label}"
        name = "diagnostics" + f"_{each.name}" * bool(place)
        found[name] = tables.diagnostics(result, each).plain(title)
    return found
