"""Which quantities can vary, and repeat no other."""

import numpy as np

from ppl_em.comparison.simplexes import complements
from ppl_em.model.mixture import Mixture


def is_fixed(mixture: Mixture) -> list[bool]:
    return (~mixture.touched(mixture.movable, True)).tolist()


def distinct(mixture: Mixture) -> list[int]:
    """The places of the parameters that can vary and repeat no other, and the overall mean's."""
    wanted = mixture.listed & ~np.array(is_fixed(mixture)) & ~complements(mixture)
    copies = [each.shared and any(index[:1]) for each, index in mixture.packing.entries]
    return [*(at for at, copy in enumerate(copies) if wanted[at] and not copy), len(wanted) - 1]
