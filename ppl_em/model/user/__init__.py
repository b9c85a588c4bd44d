"""A mixture that the user wrote in PyMC. `bayes/` reads it; nothing here needs PyMC.

A vector holds the user's variables end to end, on their natural scale. A point holds the same in
the free coordinates of PyMC's transforms.
"""

from ppl_em.model.user.family import Coordinates, UserFamily, UserPacking
from ppl_em.model.user.graph import NO_PRIOR, PRIOR, SAMPLERS_PRIOR, Evaluation, Graph
from ppl_em.model.user.mixture import UserMixture
from ppl_em.model.user.structure import Structure

__all__ = [
    "NO_PRIOR",
    "PRIOR",
    "SAMPLERS_PRIOR",
    "Coordinates",
    "Evaluation",
    "Graph",
    "Structure",
    "UserFamily",
    "UserMixture",
    "UserPacking",
]
