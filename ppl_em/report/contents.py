"""What the report holds, in order.

To add a figure, a table or a paragraph, write a function in a file of your own, and put its name on
a line of `SECTIONS`. To add a section, put a `Section` there. The function takes the `Result`, and
returns None where it has nothing to show, or else one of:

- a `Figure` (figure.py) of `Panel`s (shapes.py); predictions.py is a short example;
- a `Table` (table.py);
- a paragraph of plain text, or `Markup` from `html.render`.

Figures and tables take their function's name in `result.figures()` and in exported files. A section
with nothing to show is left out. No function here may fit or sample: the result holds the numbers.
"""

from collections.abc import Callable
from typing import NamedTuple

from ppl_em.comparison.result import Result
from ppl_em.report import (
    classes,
    climb,
    components,
    effects,
    ellipses,
    intervals,
    ladder,
    marginals,
    pairs,
    predictions,
    regression,
)
from ppl_em.report.figure import Figure
from ppl_em.report.table import Table
from ppl_em.report.two_ways import two_ways

Part = Figure | Table | str


class Section(NamedTuple):
    anchor: str
    link: str  # in the list at the top of the page
    heading: str
    makers: list[Callable[[Result], Part | None]]


SECTIONS = [
    Section(
        "ladder",
        "The ladder",
        "How do the methods differ?",
        [ladder.rungs, ladder.differences, ladder.elbo],
    ),
    Section(
        "answers",
        "The answers",
        "What does each method say?",
        [
            ellipses.ellipses,
            ellipses.ellipse_draws,
            effects.effect_table,
            effects.effect_plot,
            regression.curves,
            regression.weight_curves,
            marginals.marginals,
            marginals.profiles,
            pairs.pairs,
        ],
    ),
    Section(
        "classes",
        "The classes",
        "What are the classes like?",
        [classes.profile_plot, classes.average_membership],
    ),
    Section(
        "fit",
        "The fit",
        "Does the model fit?",
        [
            predictions.unchecked,
            classes.patterns,
            classes.pair_residuals,
            predictions.predictions,
            components.components,
            components.items,
            components.spike,
        ],
    ),
    Section(
        "uncertainty",
        "Uncertainty",
        "How sure are the answers?",
        [
            intervals.determined,
            intervals.intervals,
        ],
    ),
    Section("prior", "The prior", "How much does the prior matter?", [intervals.prior_pull]),
    Section("two-ways", "The model", "One model, written two ways", [two_ways]),
    Section(
        "climb",
        "EM's climb",
        "How did EM get there?",
        [ellipses.ellipse_steps, climb.pace, climb.climb],
    ),
]


def contents(result: Result) -> list[tuple[Section, dict[str, Part]]]:
    """Each section that has something to show, with its parts by name."""
    made = [
        (section, {make.__name__: part for make in section.makers if (part := make(result))})
        for section in SECTIONS
    ]
    return [(section, parts) for section, parts in made if parts]
