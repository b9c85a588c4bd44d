"""What a study of latent classes reports: profiles, fit to the patterns and pairs, and entropy."""

import numpy as np

from ppl_em.checks.item_fit import FULL, item_answers, item_sizes
from ppl_em.comparison.result import Result
from ppl_em.phrases import capitalised, counted, number
from ppl_em.report import style
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import (
    Axis,
    Bars,
    Line,
    Panel,
    Rule,
    Shape,
    marks,
    method_key,
    rows_axis,
    shortened,
)
from ppl_em.report.table import Table

MOST_LINES = 60
MOST_PAIRS = 10


def _method(result: Result) -> str:
    return "MLE" if result.estimate.log_posterior is None else "MAP"


def profile_plot(result: Result) -> Figure | None:
    """A row for each answer; for items that all have two, only for the second."""
    if not (answers := item_answers(result.model)):
        return None
    fit, names, sizes = result.estimate, result.mixture.columns, item_sizes(result.model)
    chances = result.mixture.family.answer_chances(fit.params)
    items = np.arange(len(sizes)).repeat(sizes)
    texts = np.array([text for each in answers for text in each], dtype=object)
    pairs = set(sizes) == {2}
    if pairs:
        chances, items, texts = chances[:, 1::2], items[1::2], texts[1::2]
    shown = np.isin(items, items[MOST_LINES:], invert=True)  # whole items only
    chances, items, texts = chances[:, shown], items[shown], texts[shown]
    same = pairs and len(set(texts)) == 1
    labels = [
        shortened(names[item], 16) + ("" if same else f": {shortened(text, 14)}")
        for item, text in zip(items, texts, strict=True)
    ]
    levels, say = np.arange(len(labels), dtype=float), result.mixture.family.words.say
    empty = {group[0] for group in fit.redundant_components if len(group) == 1}

    used = sorted({*range(len(chances))} - empty)
    borders = [] if pairs else (np.flatnonzero(np.diff(items)) + 0.5).tolist()
    shapes: list[Shape] = [*map(Rule, borders)]
    legend, width = [], 0.76 / len(used)
    for slot, k in enumerate(used):
        look = style.series(
            k, f"{capitalised(say('class'))} {result.mixture.names[k]} ({fit.weights[k]:.0%})"
        )
        if pairs:
            shapes.append(Line(chances[k], levels, look.colour, look.dash, 1.5))
            shapes.append(marks(chances[k], levels, look, 8))
        else:  # a line through an item's answers would suggest an order
            at = levels - 0.38 + (slot + 0.5) * width
            shapes.append(
                Bars(at, chances[k], look.colour, width=width, horizontal=True, name=look.label)
            )
        legend.append(method_key(look, mark="" if pairs else "bar"))
    across = Axis(
        f"chance of {(say('yes') if texts[0] == 'yes' else texts[0]) if same else 'this answer'}",
        (-0.03 * pairs, 1.03),
    )
    line = 22 if pairs else min(max(9 * len(used), 22), 50)
    panel = Panel(shapes, across, rows_axis(labels), height=90 + line * len(labels))
    caption = say(f"Each class's chances at the {_method(result)}, with its share of the rows.")
    if items[-1] + 1 < len(names):
        caption += say(f" Shown are the first {items[-1] + 1} of {len(names)} items.")
    if fit.doubt:
        caption += f" Do not read much into them: {fit.doubt}."
    return Figure(say("The profile of each class"), caption, (panel,), (*legend,), 300)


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
        p_value = "< 0.001" if whole.p_value < 0.001 else f"= {whole.p_value:.2g}"
        sentence += f" (p {p_value} for G²)."
    if np.isnan(result.model.cells.values).any():
        sentence += " Both also grow if answers are not missing completely at random."
    return sentence


def pair_residuals(result: Result, most: int = MOST_PAIRS) -> Table | None:
    if (pairs := result.pair_residuals) is None or pairs.empty:
        return None
    rows = [
        [f"{first}, {second}", f"{squares:,.2f}", str(degrees), f"{residual:,.2f}"]
        for first, second, squares, degrees, residual in pairs[:most].itertuples(index=False)
    ]
    note = (
        "A pair's residual is the X² of its two-way table over the degrees of freedom. "
        "As a rule of thumb, one above 4 shows items that depend on each other within the classes."
    )
    if len(pairs) > most:
        note += f" These are the largest {most} of {len(pairs):,}."
    say = result.mixture.family.words.say
    header = [capitalised(say("items")), "X²", "df", "residual"]
    return Table(say("Residuals for pairs of items"), header, rows, say(note))


def average_membership(result: Result) -> Table | None:
    if not item_answers(result.model) or result.mixture.components == 1:
        return None
    classes, names = result.classification, result.mixture.names
    rows = [
        [name, f"{count:,.0f}", *(f"{x:.3f}".replace("nan", "–") for x in averages)]
        for name, count, averages in zip(
            names, classes.assigned, classes.average_membership, strict=True
        )
    ]
    say = result.mixture.family.words.say
    note = say(
        f"The rows are grouped by their likeliest class at the {_method(result)}. The entropy is "
        f"{classes.entropy:z.3f}, where 1 means that every row's class is certain."
    )
    header = [say("Likeliest class"), say("rows"), *(f"P({name})" for name in names)]
    return Table("Average membership", header, rows, note)
