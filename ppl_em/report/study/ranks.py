"""ArviZ's plot of the calibration ranks."""

import inspect
import io
import warnings

import pandas as pd

from ppl_em.analysis.studies.calibration import LIKELIHOOD
from ppl_em.analysis.studies.results import Simulations
from ppl_em.report import style
from ppl_em.report.figure import Figure

MOST_FIGURES, MOST_PANELS, FEWEST_RANKS = 6, 9, 5


def rank_figures(study: Simulations) -> list[Figure]:
    """One for each setting; if there are many, for those that are least uniform."""
    checks = study.calibration[study.calibration["ranked"] >= FEWEST_RANKS]
    worst = checks.groupby("setting")["p_value"].min().nsmallest(MOST_FIGURES)
    figures = []
    for setting in sorted(worst.index):
        own = checks[checks["setting"] == setting]
        shown = own.nsmallest(MOST_PANELS, "p_value").sort_index()["quantity"].tolist()
        ranks = study.ranks.loc[study.ranks["setting"] == setting].dropna(subset=LIKELIHOOD)
        caption = (
            f"The distribution function of {len(ranks):,} ranks, less the uniform one. A right "
            "posterior stays in the band 99 times in 100. A hump or a dip means a shifted "
            "posterior, and a wave one that is too narrow or too wide."
        )
        title = f"Rank of the truth among the posterior draws: {study.name(setting)}"
        figures.append(Figure(title, caption, image=_draw(ranks[shown])))
    return figures


def _draw(ranks: pd.DataFrame) -> bytes:
    import matplotlib.pyplot as plt
    import xarray as xr
    from arviz_plots import plot_ecdf_pit

    variables = {name: ("draw", column.to_numpy(float)) for name, column in ranks.items()}
    tree = xr.DataTree.from_dict({"prior_sbc": xr.Dataset(variables)})
    # ArviZ 1 draws the band only on request, and warns that it needs independent ranks. Ours are.
    newer = "method" in inspect.signature(plot_ecdf_pit).parameters
    band = {"method": "envelope", "envelope_prob": 0.99} if newer else {"ci_prob": 0.99}
    look = {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
    size = (9, 2.1 * -(-len(variables) // 3))
    with plt.rc_context(look), warnings.catch_warnings(action="ignore", category=FutureWarning):
        plots = plot_ecdf_pit(
            tree,
            sample_dims=["draw"],
            backend="matplotlib",
            col_wrap=3,
            visuals={
                "ecdf_lines": {"color": style.POSTERIOR},
                "xlabel": {"text": "rank"},
                "remove_axis": False,
            },
            figure_kwargs={"figsize": size, "layout": "constrained", "sharey": True},
            **band,
        )
        figure, image = plots.viz["figure"].item(), io.BytesIO()
        figure.savefig(image, format="png", dpi=150)
        plt.close(figure)
    return image.getvalue()
