"""The calibration ranks, beside the band in which uniform ones stay."""

import pandas as pd

from ppl_em.report import arviz, style
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Line, Panel, band
from ppl_em.studies.calibration import LIKELIHOOD
from ppl_em.studies.results import Study

MOST_FIGURES, MOST_PANELS, FEWEST_RANKS = 6, 9, 5


def rank_figures(study: Study) -> dict[str, Figure]:
    """One for each setting; if there are many, for those that are least uniform."""
    checks = study.calibration[study.calibration["ranked"] >= FEWEST_RANKS]
    worst = checks.groupby("setting")["p_value"].min().nsmallest(MOST_FIGURES)
    figures = {}
    for setting in sorted(worst.index):
        own = checks[checks["setting"] == setting]
        shown = own.nsmallest(MOST_PANELS, "p_value").sort_index()["quantity"].tolist()
        ranks = study.ranks.loc[study.ranks["setting"] == setting].dropna(subset=LIKELIHOOD)
        caption = (
            f"Each of {len(ranks):,} data sets has a truth from the prior, which gets a rank "
            "among the posterior draws. "
            "The line shows how far the share of ranks below each value is from what evenly spread "
            "ranks would give. If the posterior is right, the line stays in the band 99 times in "
            "100. A hump or a dip means that the posterior is shifted, and a wave means that it is "
            "too narrow or too wide."
        )
        title = f"Rank of the truth among the posterior draws: {study.name(setting)}"
        figures[f"ranks_{setting}"] = Figure(title, caption, _panels(ranks[shown]))
    return figures


def _panels(ranks: pd.DataFrame) -> list[Panel]:
    at, shares, lower, upper = arviz.rank_shares(ranks.to_numpy(float))
    within = band(at, lower - at, upper - at, style.DATA, 0.4)
    across, up = Axis("rank", (0, 1), percent=True), Axis("excess share", percent=True)
    return [
        Panel([within, Line(at, own - at, style.POSTERIOR)], across, up, title=name, height=200)
        for name, own in zip(ranks, shares, strict=True)
    ]
