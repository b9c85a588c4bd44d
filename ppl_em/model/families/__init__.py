"""The built-in families, a file each."""

from ppl_em.errors import InputError
from ppl_em.model.families.binomial import Binomial
from ppl_em.model.families.latent_class import LatentClass
from ppl_em.model.families.normal import Normal
from ppl_em.model.families.poisson import Poisson
from ppl_em.model.family import Family

FAMILIES: dict[str, Family] = {
    family.name: family for family in (Binomial(), Poisson(), Normal(), LatentClass())
}


def as_family(family: str | Family) -> Family:
    if isinstance(family, Family):
        return family
    if family not in FAMILIES:
        raise InputError(f"unknown family {family!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[family]
