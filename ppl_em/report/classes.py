"""What a study of latent classes reports: profiles, fit to the patterns and pairs, and entropy."""

from dataclasses import replace

import numpy as np

from ppl_em.checks.fit import p_text
from ppl_em.checks.item_fit import FULL, item_answers
from ppl_em.comparison.result import Result
from ppl_em.phrases import counted, number
from ppl_em.report.answers import (
    MOST_PANELS,
    answers,
    caution,
    component_looks,
    estimate_name,
    some_of,
)
from ppl_em.report.figure import Figure
from ppl_em.report.forest import forest, in_rows
from ppl_em.report.shapes import Axis, Line, Rule, Shape, marks
from ppl_em.report.table import Table, formatted

MOST_ROWS, MOST_PAIRS = 40, 10
CHANCES = (-0.03, 1.03)


def profile_plot(result: Result) -> Figure | None:
    """A row for each answer; for items that all have two, only for the second."""
    if not (possible := item_answers(result.model)):
        return None
    fit, mixture, say = result.estimate, result.mixture, result.mixture.family.words.say
    chances, asked = mixture.family.answer_chances(fit.params), "this answer"
    named = zip(mixture.columns, possible, strict=True)
    labels = [f"{item}: {answer}" for item, own in named for answer in own]
    shapes: list[Shape] = []
    if binary := all(len(own) == 2 for own in possible):
        labels, chances = labels[1::2], chances[:, 1::2]
        if len({own[1] for own in possible}) == 1:
            labels, asked = [*mixture.columns], possible[0][1]
    else:  # a line through an item's answers would suggest an order, so rules part them
        shapes += [Rule(end - 0.5) for end in np.cumsum([*map(len, possible)])[:-1]]

    levels = np.arange(len(labels))[:MOST_ROWS]
    for k, look in enumerate(component_looks(result)):
        if (k,) not in fit.redundant_components:  # which is empty
            if binary:
                shapes.append(Line(chances[k, levels], levels, look.colour, look.dash, 1.5))
            sized = replace(look, label=f"{look.label} ({fit.weights[k]:.0%})")
            shapes.append(marks(chances[k, levels], levels, sized, 10))
    across = Axis(f"chance of {say(asked) if asked == 'yes' else asked}", CHANCES)
    panel = in_rows(shapes, across, labels[:MOST_ROWS], 36 if len(labels) < 14 else 20)
    title = f"{say('The profile of each class')} ({estimate_name(result)})"
    return Figure(title, some_of(MOST_ROWS, len(labels), "rows") + caution(result), [panel])


def items(result: Result) -> Figure | None:
    """For items with two answers: a panel for each class, with every method's answer."""
    mixture, say = result.mixture, result.mixture.family.words.say
    first, names = mixture.family.parameters[0], mixture.columns[:MOST_ROWS]
    if first.dims != ("item",) or not item_answers(result.model):
        return None
    places = np.r_[mixture.packing.slices[first.name]].reshape(mixture.components, -1)
    shown, panels = answers(result), []
    for look, own in zip(component_looks(result)[:MOST_PANELS], places, strict=False):
        rows = {name: [each.mark(own[at]) for each in shown] for at, name in enumerate(names)}
        panels.append(forest(look.label, rows, Axis(say(first.meaning), CHANCES)))
    left_out = some_of(len(panels) * len(names), places.size, "chances")
    caption = f"Lines are 95% intervals.{left_out}{caution(result)}"
    return Figure(say("Each class, item by item"), caption, panels, (), 280)


def patterns(result: Result) -> str | None:
    if not (whole := result.pattern_fit):
        return None
    degrees, say = whole.degrees_of_freedom, result.mixture.family.words.say
    sentence = (
        f"Over the patterns of answers, G² = {number(whole.g_squared, 0.1)} and "
        f"X² = {number(whole.chi_squared, 0.1)}"
    )
    if degrees < 1:
        return f"{sentence}. No degrees of freedom are left to test the fit."
    count = counted(degrees, "degree") if degrees < 1e9 else "over a billion degrees"
    sentence += f" on {count} of freedom"
    if result.estimate.doubt:
        sentence += f". There is no p-value: {result.estimate.doubt}."
    elif np.isnan(whole.p_value):
        sentence += say(f". With under {FULL} rows for each possible pattern, there is no p-value.")
    else:
        sentence += f" ({p_text(whole.p_value)} for G²)."
    if np.isnan(result.model.cells.values).any():
        sentence += " Both also grow if answers are not missing completely at random."
    return sentence


def pair_residuals(result: Result) -> Table | None:
    if (pairs := result.pair_residuals) is None or pairs.empty:
        return None
    rows = [
        [f"{first}, {second}", f"{squares:,.2f}", str(degrees), f"{residual:,.2f}"]
        for first, second, squares, degrees, residual in pairs[:MOST_PAIRS].itertuples(index=False)
    ]
    note = (
        "A pair's residual is the X² of its two-way table over the degrees of freedom. "
        "As a rule of thumb, one above 4 shows items that depend on each other within the classes."
    ) + some_of(MOST_PAIRS, len(pairs), "pairs, the largest first")
    say = result.mixture.family.words.say
    header = ["Pair", "X²", "df", "residual"]
    return Table(say("Residuals for pairs of items"), header, rows, say(note))


def average_membership(result: Result) -> Table | None:
    if not item_answers(result.model) or result.mixture.components == 1:
        return None
    classes, names = result.classification, result.mixture.names
    rows = [
        [name, f"{count:,.0f}", *(formatted(x, ".3f") for x in averages)]
        for name, count, averages in zip(
            names, classes.assigned, classes.average_membership, strict=True
        )
    ]
    say = result.mixture.family.words.say
    note = say(
        f"Rows are grouped by their likeliest class at the {estimate_name(result)}. The entropy is "
        f"{classes.entropy:z.3f}, where 1 means that every row's class is certain."
    )
    header = [say("Likeliest class"), say("rows"), *(f"P({name})" for name in names)]
    return Table("Average membership", header, rows, note)
