"""What "explorer.html" shows. Its script only moves between these frames."""

from typing import Any

import numpy as np

from ppl_em.data.observations import UNKNOWN
from ppl_em.model.spacing import spaced
from ppl_em.phrases import number
from ppl_em.report import style
from ppl_em.report.shapes import Axis, Key, Line, Panel, Points, Shape
from ppl_em.report.teaching.climbing import M_COLOUR, colour, objective_name
from ppl_em.report.teaching.notation import MOST_COMPONENTS
from ppl_em.report.teaching.surface import over_surface, start_rings
from ppl_em.report.teaching.working import describe
from ppl_em.teaching.landscape import Landscape
from ppl_em.teaching.paths import AT_TOP, CLIMBING, LOWER, SPIKE, STRIDES, Path
from ppl_em.teaching.problem import TeachingProblem
from ppl_em.teaching.worked import MOST_ROWS

MOST_COLUMNS = 6
NO_GAIN = "The next step has no gain to draw"
ENDINGS = {
    AT_TOP: "This run ends at the top.",
    LOWER: "This run stops below the top.",
    CLIMBING: "This run is still climbing.",
    SPIKE: "This run ends in a spike, which is no fit.",
}


def _frames(path: Path, name: str) -> dict[str, Any]:
    """The cut along each frame's next step, and what to say of it."""
    gains = path.bound[:, STRIDES == 1]
    said = [
        f"The next M-step raises the bound by {number(gain)}." if gain > 0 else f"{NO_GAIN}."
        for gain in gains[:, 0]
    ]
    said[-1] = ENDINGS[path.ending]
    steps = [f"Step {step:,.0f}" for step in path.steps]
    if path.jumped:
        steps[-1] += ", reached by jumps (*)"
    status = zip(steps, path.attained, said, strict=True)
    return {
        # Each frame's curves are in units of its gain, which keeps their digits few.
        "gains": [f"{gain:.4g}" for gain in np.nan_to_num(gains[:, 0])],
        "objective": (path.objective / gains).clip(-99, 999).round(2),
        "bound": (path.bound / gains).clip(-99, 999).round(2),
        "blanks": np.where(gains[:, 0] > 0, "", NO_GAIN).tolist(),
        "said": [f"{step}: {name} {x:.4f}. {then}".replace(" -", " −") for step, x, then in status],
    }


def explorer_context(
    problem: TeachingProblem, surface: Landscape, paths: list[Path]
) -> dict[str, Any]:
    mixture, cells, name = problem.mixture, problem.cells, objective_name(problem)
    last_weight = mixture.components - 1  # it follows from the others
    others = [int(entry) for entry in np.flatnonzero(mixture.estimated) if entry != last_weight]
    columns = sorted([*dict.fromkeys([*surface.entries, *others])][:MOST_COLUMNS])
    units = mixture.packing.units(problem.neutral)[columns]
    decimals = np.clip(3 - np.floor(np.log10(units)), 0, 15).astype(int)

    def run(path: Path) -> dict[str, Any]:
        table = [
            [f"{step:,.0f}", *map("{:.{}f}".format, point, decimals), f"{objective:.4f}"]
            for step, point, objective in zip(
                path.steps, path.points[:, columns], path.attained, strict=True
            )
        ]
        if path.jumped:
            table[-1][0] += "*"
        start = (
            f"{mixture.quantities[at]} = {number(path.points[0, at])}" for at in surface.entries
        )
        shares = np.nan_to_num(1000 * path.responsibilities[..., :MOST_COMPONENTS])
        return _frames(path, name) | {
            "from": ", ".join(start),
            "x": path.points[:, surface.entries[0]],
            "y": path.points[:, surface.entries[1]],
            "table": [" ".join(row).replace("-", "−") for row in table],
            "shares": shares.round().astype(int),
        }

    walk = Line([], [], colour(problem))
    here = Points([], [], colour(problem), size=12, name="now")
    curves: list[Shape] = [
        Line(STRIDES, [], style.INK),
        Line(STRIDES, [], M_COLOUR, "dash"),
        Points([0, 1], [], colour(problem), size=12),
    ]
    along = Axis("along the next step", (-1, 3), ticks=[0, 1], labels=["now", "next"])
    rings = start_rings(surface, paths, 9)
    itemised = "item" in mixture.packing.coords
    return {
        "ground": over_surface(problem, surface, [rings, walk, here], scale=False, height=280),
        "cut": Panel(curves, along, Axis(f"gain in {name}"), height=230),
        "keys": [Key(name, style.INK), Key("its bound", M_COLOUR, "dash")],
        "runs": list(map(run, paths)),
        "words": mixture.family.words,
        "header": ["step", *(mixture.quantities[entry] for entry in columns), name],
        "cell_header": "answers" if itemised else " / ".join(mixture.column_words),
        "cells": [
            " / ".join(describe(cells.values[cell], itemised))
            + (" (labelled)" if cells.labels[cell] != UNKNOWN else "")
            for cell in spaced(len(cells), MOST_ROWS)
        ],
        "components": [
            f"{mixture.family.words.component} {each}" for each in mixture.names[:MOST_COMPONENTS]
        ],
        "partial": len(columns) < len(others)
        or len(cells) > MOST_ROWS
        or mixture.components > MOST_COMPONENTS,
    }
