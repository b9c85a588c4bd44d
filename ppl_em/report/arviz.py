"""What ArviZ draws or computes for us. It is slow to import, and EM alone never needs it."""

from typing import Any

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.parameters import stack
from ppl_em.report import style
from ppl_em.report.answers import points

KINDS = ("dist", "pair", "forest")
TRIMMED = 0.002  # of the draws at each end, where a long tail would coarsen the density's grid
MOST_PAIRED = 6  # by default; ArviZ refuses a grid of over 40 plots
SAMPLE = ["chain", "draw"]


def plot(result: Result, kind: str = "dist", **options: Any) -> Any:
    """ArviZ's `plot_dist`, `plot_pair` or `plot_forest` of the draws, with the estimates marked.

    It takes that function's keywords, and returns what it returns.
    """
    import arviz_plots
    from arviz_plots import visuals

    from ppl_em.comparison.tree import parameters

    if kind not in KINDS:
        raise InputError(f"there is no plot {kind!r}; choose from {', '.join(KINDS)}")
    tree: Any = result.posterior
    if tree is None:
        raise InputError("this result has no draws to plot; run compare to get some")
    chosen = {}
    if kind == "pair":
        chosen = {key: options.pop(key, None) for key in ("var_names", "filter_vars", "coords")}
    elif kind == "forest":
        options.setdefault("combined", True)

    def arranged(dataset: Any) -> Any:
        if kind == "pair":
            return _entries(dataset, **chosen)
        taken = kind == "forest" and "column" in dataset.dims  # for the plot's own columns
        return dataset.rename(column="variable") if taken else dataset

    tree = tree.copy()
    tree["posterior"] = draws = arranged(tree["posterior"].to_dataset())
    varying = [name for name, x in draws.items() if (x != x[:1, :1].values).any()]
    if kind == "pair" and not chosen["var_names"]:
        varying = varying[:MOST_PAIRED]
    options = {"var_names": varying, "sample_dims": SAMPLE} | options
    drawn = getattr(arviz_plots, f"plot_{kind}")(tree, **options)

    colours = {}
    for place, each in enumerate(points(result)):
        at = arranged(parameters(result.mixture, stack([stack([each.answer.params])])))
        at = at.squeeze(SAMPLE, drop=True)[list(drawn.data)]
        at = at.sel({name: drawn.data[name] for name in drawn.data.coords if name in at.coords})
        # The draws are in ArviZ's blue, which is the MLE's colour elsewhere.
        colours[each.look.label] = colour = style.INK if each.name == "mle" else each.look.colour
        look = {"color": colour, "ignore_aes": drawn.aes_set - {"y"}}
        own = f"C{place}"  # the backend's next dash or marker, so that equal estimates both show
        if kind == "dist":
            drawn.map(visuals.vline, each.name, data=at, linestyle=own, **look)
        elif kind == "pair":
            look |= {"marker": own, "triangle": options.get("triangle", "lower")}
            drawn.map_triangle(visuals.scatter_couple, each.name, data=at, **look)
        else:
            at = at if options["combined"] else at.expand_dims(chain=drawn.data["chain"])
            look |= {"marker": own, "coords": {"column": "forest"}}
            drawn.map(visuals.scatter_x, each.name, data=at, **look)
    if drawn.backend == "matplotlib":
        from matplotlib.patches import Patch

        figure = drawn.viz["figure"].item()
        figure.set_layout_engine("constrained")
        handles = [Patch(color=colour, label=label) for label, colour in colours.items()]
        figure.legend(handles=handles, loc="outside right upper", frameon=False)
    return drawn


def _entries(dataset: Any, coords: Any, **names: Any) -> Any:
    """A variable for each entry, such as p[1]: ArviZ 0.8 cannot pair a number with an array."""
    from arviz_base import dataset_to_dataarray, extract

    dataset = extract(dataset, sample_dims=SAMPLE, combined=False, keep_dataset=True, **names)
    stacked = dataset_to_dataarray(dataset.sel(coords), SAMPLE)
    return stacked.reset_coords(drop=True).to_dataset("label")


def draw_on(
    kind: str, draws: dict[str, Array], diverging: Array, axes: list[Any], **options: Any
) -> None:
    """ArviZ's plot of `draws["x"]` (chain, draw, panel), on axes of ours: pyplot has no part."""
    import arviz_plots
    import xarray as xr
    from arviz_base import from_dict

    groups = {"posterior": draws, "sample_stats": {"diverging": diverging}}
    tree = from_dict(groups, sample_dims=SAMPLE, dims={"x": ["panel"]}, check_conventions=False)
    posterior = tree["posterior"].dataset[["x"]]
    panels = xr.Dataset({"plot": ("panel", np.array(axes))}, posterior["panel"].coords)
    grid = arviz_plots.PlotCollection(
        posterior,
        xr.DataTree(panels),
        aes={"overlay": ["chain"], "color": ["chain"]},
        backend="matplotlib",
        color=style.SERIES,
    )
    make = getattr(arviz_plots, f"plot_{kind}")
    make(tree, var_names="x", plot_collection=grid, sample_dims=SAMPLE, **options)


def density(draws: Array) -> tuple[Array, Array]:
    """A kernel density estimate; empty if the draws do not vary, or are not all finite."""
    from arviz_stats.base import array_stats

    cut = int(TRIMMED * len(draws))
    body = np.sort(draws)[cut : len(draws) - cut]
    if not 0 < (span := np.ptp(body)) < np.inf:
        return np.empty(0), np.empty(0)
    # On a scale of 0 to 1, so that the data's units cannot upset the bandwidth.
    x, y, _ = array_stats.kde((body - body[0]) / span)
    return body[0] + span * x[::3], y[::3] * len(body) / len(draws) / span


def rank_shares(ranks: Array) -> tuple[Array, Array, Array, Array]:
    """Of `ranks` (data set, quantity) in 0 to 1: places, the shares below them, and a 99% band."""
    from arviz_stats.ecdf_utils import compute_ecdf, ecdf_pit

    at, _, lower, upper = ecdf_pit(ranks[:, 0], 0.99, 1_000)
    return at, np.array([compute_ecdf(own, at) for own in ranks.T]), lower, upper
