"""How wide clusters in several columns roughly are, before any fit, to scale a default prior."""

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.model.constrained import whiten
from ppl_em.model.families.normal import cluster_width
from ppl_em.model.quadratic import scatter


def narrowest(
    along: Array, counts: Array, components: int, own: bool
) -> tuple[float, float, float]:
    """The least `cluster_width` among the directions (row, direction), its shape, and the range.

    Of so many directions, one often shows a tight cluster by chance. A real one shows in a third
    of them, or in both the odd and the even rows.
    """

    def width(x: Array, own: bool, rows: slice = slice(None)) -> tuple[float, float]:
        order = x[rows].argsort()
        return cluster_width(x[rows][order], counts[rows][order], components, own)

    found = [width(x, own) for x in along.T]
    if 3 * sum(shape < 1 for _, shape in found) < len(found):
        halves = slice(0, None, 2), slice(1, None, 2)
        for at, x in enumerate(along.T):
            if found[at][1] < 1 and not all(
                np.ptp(x[half]) and width(x, own, half)[1] < 1 for half in halves
            ):
                found[at] = width(x, False)
    return min((*each, np.ptp(x)) for each, x in zip(found, along.T, strict=True))


def rough_groups(values: Array, counts: Array, components: int) -> list[Indices]:
    """The rows, cut into 2K groups.

    A cut too many narrows one direction a little, whereas one too few leaves it far too wide.
    """
    groups = [np.arange(len(values))]
    cuts = [_best_cut(values, counts)]
    for _ in range(2 * components - 1):
        at = max(range(len(cuts)), key=lambda each: cuts[each][0])
        gain, parts = cuts[at]
        if gain <= 0:
            break
        whole, _ = groups.pop(at), cuts.pop(at)
        groups += [whole[part] for part in parts]
        cuts += [_best_cut(values[group], counts[group]) for group in groups[-2:]]
    return groups


def within_covariance(values: Array, counts: Array, groups: list[Indices]) -> Array:
    """The groups' covariances, pooled at their geometric mean size."""
    columns = values.shape[1]
    scatters = np.concatenate([scatter(values[group], counts[None, group])[2] for group in groups])
    degrees = np.array([counts[group].sum() * (1 - 1 / len(group)) for group in groups])
    pooled = scatters.sum(axis=0) / max(degrees.sum(), 1e-300)
    whitening, log_det = whiten(pooled)
    large = np.array([len(group) > 2 * columns for group in groups])
    if not (large.any() and np.isfinite(log_det)):
        return pooled
    sizes = (whitening @ scatters[large] * whitening).sum(axis=(1, 2)) / degrees[large] / columns
    return pooled * np.exp(np.average(np.log(np.maximum(sizes, 1e-3)), weights=degrees[large]))


def _best_cut(values: Array, counts: Array) -> tuple[float, list[Indices]]:
    """Across a column or a principal axis: how much better than a Normal it splits, and how."""
    if len(values) < 2:
        return 0, []
    (size,), mean, (squares,) = scatter(values, counts[None])
    along = (values - mean).T
    along = np.vstack([along, np.linalg.eigh(squares)[1].T @ along])
    order = along.argsort(axis=1)
    below = counts[order].cumsum(axis=1)[:, :-1]
    sums = np.take_along_axis(along * counts, order, axis=1).cumsum(axis=1)[:, :-1]
    total = along**2 @ counts + 1e-20 * size  # a direction with no spread has nothing to explain
    explained = sums**2 * size / (below * (size - below) * total[:, None])
    axis, last = np.unravel_index(explained.argmax(), explained.shape)
    gain = size * np.log((1 - 2 / np.pi) / max(1 - explained[axis, last], 1e-12))
    return gain, np.split(order[axis], [last + 1])
