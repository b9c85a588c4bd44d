"""ArviZ's plots, as coordinates.

Its backend "none" records what it would draw, and the browser draws that. So the panels reflow on a
phone, no time goes on rendering, and neither a style nor any text of the user's reaches ArviZ.
"""

from typing import Any

import numpy as np

from ppl_em.data.observations import Array

Curve = tuple[Array, Array]
TRIMMED = 0.002  # of the draws at each end, where a long tail would coarsen the density's grid
# A user's own ArviZ settings are for their own plots.
SETTINGS = {"data.sample_dims": ("chain", "draw"), "plot.max_subplots": None}


def _plot(name: str, values: Array, **options: Any) -> Any:
    """What one of ArviZ's plots draws for `values` (chain, draw, quantity)."""
    import arviz_plots  # slow to import, and EM alone never needs it
    import xarray as xr
    from arviz_base import rc_context

    dims = ("chain", "draw", "quantity")
    coords = {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=True)}
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset({"value": (dims, values)}, coords)})
    with rc_context(SETTINGS):
        return getattr(arviz_plots, name)(tree, backend="none", **options).viz


def densities(pooled: Array) -> list[Curve]:
    """`plot_dist`: a kernel density for each column of `pooled` (draw, quantity)."""
    cut = int(TRIMMED * len(pooled))
    body = np.sort(pooled, axis=0)[cut : len(pooled) - cut]
    low, span = body[0], np.ptp(body, axis=0)
    varies = np.flatnonzero(span > 0)
    curves = [(np.array([value]), np.array([np.nan])) for value in low]
    if len(varies):
        # On a scale of 0 to 1, so that the data's units cannot upset the bandwidth.
        scaled = (body - low)[None, :, varies] / span[varies]
        hidden = ("credible_interval", "point_estimate", "point_estimate_text", "title")
        drawn = _plot("plot_dist", scaled, kind="kde", visuals=dict.fromkeys(hidden, False))
        for at, curve in zip(varies, drawn["dist"]["value"].values, strict=True):
            density = curve["y"] * len(body) / len(pooled) / span[at]
            curves[at] = low[at] + span[at] * curve["x"], density
    return curves


def pairs(pooled: Array) -> dict[tuple[int, int], Curve]:
    """`plot_pair`: the points for each two columns of `pooled` (draw, quantity)."""
    panels = _plot("plot_pair", pooled[None], marginal=False, triangle="lower")["plot"].values
    return {
        (column, row): (np.ravel(drawn["x"]), np.ravel(drawn["y"]))
        for row, column in np.ndindex(panels.shape)
        for drawn in panels[row, column] or ()
        if drawn["function"] == "scatter"
    }


def traces(values: Array) -> list[list[Curve]]:
    """`plot_trace`: a line for each quantity and chain of `values` (chain, draw, quantity)."""
    lines = _plot("plot_trace", values)["trace"]["value"].transpose("quantity", "chain").values
    return [[(drawn["x"], drawn["y"]) for drawn in row] for row in lines]


def rank_shares(ranks: Array) -> tuple[Array, Array, Array, Array]:
    """Of `ranks` (data set, quantity) in 0 to 1: places, the shares below them, and a 99% band."""
    from arviz_stats.ecdf_utils import compute_ecdf, ecdf_pit

    at, _, lower, upper = ecdf_pit(ranks[:, 0], 0.99, 1_000)
    return at, np.array([compute_ecdf(own, at) for own in ranks.T]), lower, upper
