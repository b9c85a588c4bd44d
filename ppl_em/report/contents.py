"""What the report holds, in order.

To add a figure, a table or a paragraph, write a function and put it in a section. It takes the
`Result`, and returns None where it has nothing to show, or else a `Figure` (figure.py), a `Table`
(table.py), plain text, or `Markup` from `html.render`. No such function may fit or sample.

Figures and tables take their function's name in `result.figures()` and in exported files.
"""

from collections.abc import Callable
from typing import NamedTuple

from ppl_em.comparison.result import Result
from ppl_em.comparison.sweep import Sweep
from ppl_em.report import classes, diagnostics, ellipses, histograms, ladder, regression
from ppl_em.report.answers import samplers
from ppl_em.report.climb import climb
from ppl_em.report.figure import Figure
from ppl_em.report.intervals import determined, effect_plot, intervals
from ppl_em.report.marginals import marginals, profiles
from ppl_em.report.parameter_tables import sampler_table
from ppl_em.report.study import page as study
from ppl_em.report.sweep import prior_pull, sweep_figure
from ppl_em.report.table import Table
from ppl_em.report.tables import for_a_paper
from ppl_em.report.teaching.section import has_lesson, lesson
from ppl_em.report.two_ways import two_ways
from ppl_em.studies.results import Study

Part = Figure | Table | str


class Section(NamedTuple):
    heading: str
    makers: list[Callable[[Result], Part | None]]
    folded: bool = True


SECTIONS = {
    "ladder": Section("How do the methods differ?", [ladder.differences, ladder.rungs], False),
    "answers": Section("How sure is each method?", [marginals, profiles], False),
    "fit": Section(
        "Does the model fit?",
        [histograms.unchecked, classes.patterns, histograms.predictions, classes.pair_residuals],
    ),
    "effects": Section(
        "What do the covariates do?",
        [effect_plot, regression.curves, regression.weight_curves],
    ),
    "components": Section(
        "More about the fit",
        [
            ellipses.ellipses,
            ellipses.ellipse_draws,
            classes.profile_plot,
            classes.items,
            classes.average_membership,
            histograms.components,
            histograms.spike,
        ],
    ),
    "uncertainty": Section("Other intervals", [determined, intervals]),
    "elbo": Section("How good is an approximation?", [ladder.elbo]),
    "prior": Section("How much does the prior matter?", [prior_pull]),
    "two-ways": Section("One model, written two ways", [two_ways]),
    "climb": Section("How did EM get there?", [ellipses.ellipse_steps, climb]),
    "diagnostics": Section("Did the sampler work?", [diagnostics.chains, diagnostics.pairs]),
}
# The first of these that a result has stands on the first screen.
OWN_PICTURES = ("ellipses", "curves", "profile_plot", "weight_curves", "components", "marginals")


def parts(result: Result) -> dict[str, Part]:
    """All that there is to show, by name."""
    makers = (make for section in SECTIONS.values() for make in section.makers)
    return {make.__name__: part for make in makers if (part := make(result))}


def figures(result: Result | Study | Sweep) -> dict[str, Figure]:
    """Each figure of the report, by name. It shows in a notebook, or `.save(path)` it."""
    if isinstance(result, Study):
        return study.all_figures(result)
    if isinstance(result, Sweep):
        return {"sweep": sweep_figure(result)}
    found = {name: part for name, part in parts(result).items() if isinstance(part, Figure)}
    return found | (lesson(result).figures() if has_lesson(result) else {})


def all_tables(result: Result | Study) -> dict[str, Table]:
    if isinstance(result, Study):
        return study.all_tables(result)
    found = {name: part for name, part in parts(result).items() if isinstance(part, Table)}
    for place, each in enumerate(samplers(result)):
        found[f"diagnostics_{each.name}" if place else "diagnostics"] = sampler_table(result, each)
    return {"estimates": for_a_paper(result)} | found
