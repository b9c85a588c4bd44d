"""What "explorer.html" shows. Its script only moves between these frames."""

from typing import Any

import numpy as np

from ppl_em.data.observations import UNKNOWN
from ppl_em.model.spacing import spaced
from ppl_em.phrases import number
from ppl_em.report import style
from ppl_em.report.shapes import Axis, Key, Line, Panel, Points, Shape
from ppl_em.report.teaching.climbing import M_COLOUR, look, objective_name
from ppl_em.report.teaching.notation import MOST_COMPONENTS
from ppl_em.report.teaching.surface import over_surface
from ppl_em.report.teaching.working import describe
from ppl_em.teaching.explore import AT_TOP, CLIMBING, LOWER, PLAIN_STEPS, SPIKE, STRIDES
from ppl_em.teaching.numbers import LessonNumbers
from ppl_em.teaching.worked import MOST_ROWS

MOST_COLUMNS = 6
ENDINGS = {
    AT_TOP: "This run ends at the top.",
    LOWER: "This run stops below the top.",
    CLIMBING: "This run is still climbing.",
    SPIKE: "This run ends in a spike, which is no fit.",
}


def _run(numbers: LessonNumbers, run: int, columns: list[Any]) -> dict[str, Any]:
    problem, (surface, paths) = numbers.problem, numbers.surface
    frames = paths.steps[run].argmax() + 1
    steps, points, attained, shares, objective, bound = (each[run, :frames] for each in paths[:-1])
    gains = bound[:, STRIDES == 1]
    then = [
        f"The next M-step raises the bound by {number(gain)}."
        if gain > 0
        else "The next step has no gain to draw."
        for gain in gains.flat
    ]
    then[-1] = ENDINGS[paths.endings[run]]
    if steps[-1] > PLAIN_STEPS:
        then[-1] += " It got here by jumps."
    units = problem.packing.units(problem.neutral)[columns]
    decimals = np.clip(3 - np.floor(np.log10(units)), 0, 15)
    row = " ".join(["{:,.0f}", *(f"{{:.{each:.0f}f}}" for each in decimals), "{:.4f}"])
    table = np.column_stack([steps, points[:, columns], attained]).tolist()
    status = zip(table, then, strict=True)
    name, quantities = objective_name(problem), problem.mixture.quantities
    return {
        "from": ", ".join(f"{quantities[at]} = {number(points[0, at])}" for at in surface.entries),
        "track": points.T[surface.entries],
        "table": [row.format(*values).replace("-", "−") for values in table],
        "said": [
            f"Step {step:,.0f}: {name} {value:.4f}. {text}".replace(" -", " −")
            for (step, *_, value), text in status
        ],
        "shares": np.nan_to_num(1000 * shares[..., :MOST_COMPONENTS]).round().astype(int),
        # Each frame's curves are in units of its gain, which keeps their digits few.
        "gains": [f"{gain:.4g}" for gain in np.nan_to_num(gains).flat],
        "curves": (np.stack([objective, bound]) / gains).clip(-99, 999).round(2),
    }


def explorer_context(numbers: LessonNumbers) -> dict[str, Any]:
    problem, (surface, paths) = numbers.problem, numbers.surface
    mixture, cells, name = problem.mixture, problem.cells, objective_name(problem)
    last_weight = mixture.components - 1  # it follows from the others
    others = [entry for entry in np.flatnonzero(mixture.estimated) if entry != last_weight]
    columns = sorted([*dict.fromkeys([*surface.entries, *others])][:MOST_COLUMNS])
    colour, (x, y) = look(problem).colour, paths.points.T[surface.entries, 0]
    walk: list[Shape] = [
        Points(x, y, style.INK, "circle-open", name="start"),
        Line([], [], colour),
        Points([], [], colour, size=12, name="now"),
    ]
    curves: list[Shape] = [
        Line(STRIDES, [], style.INK),
        Line(STRIDES, [], M_COLOUR, "dash"),
        Points([0, 1], [], colour, size=12),
    ]
    along = Axis("along the next step", (-1, 3), ticks=[0, 1], labels=["now", "next"])
    itemised = "item" in mixture.packing.coords
    return {
        "ground": over_surface(numbers, walk, scale=False, height=280),
        "cut": Panel(curves, along, Axis(f"gain in {name}"), height=230),
        "keys": [Key(name, style.INK), Key("its bound", M_COLOUR, "dash")],
        "runs": [_run(numbers, run, columns) for run in range(len(x))],
        "words": mixture.family.words,
        "header": ["step", *(mixture.quantities[entry] for entry in columns), name],
        "cell_header": "answers" if itemised else " / ".join(mixture.column_words),
        "cells": [
            " / ".join(describe(cells.values[cell], itemised))
            + (" (labelled)" if cells.labels[cell] != UNKNOWN else "")
            for cell in spaced(len(cells), MOST_ROWS)
        ],
        "components": mixture.names[:MOST_COMPONENTS],
        "partial": len(columns) < len(others)
        or len(cells) > MOST_ROWS
        or mixture.components > MOST_COMPONENTS,
    }
