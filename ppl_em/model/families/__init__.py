"""The built-in families, a file each."""

from dataclasses import replace

from ppl_em.data.observations import Answers
from ppl_em.errors import InputError
from ppl_em.model.families.binomial import Binomial
from ppl_em.model.families.latent_class import LatentClass
from ppl_em.model.families.multivariate_normal import MultivariateNormal
from ppl_em.model.families.negative_binomial import NegativeBinomial
from ppl_em.model.families.normal import Normal
from ppl_em.model.families.poisson import Poisson
from ppl_em.model.families.polytomous import Polytomous
from ppl_em.model.family import Family

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (Binomial(), Poisson(), NegativeBinomial(), Normal(), LatentClass())
}


def as_family(family: str | Family) -> Family:
    if isinstance(family, Family):
        return family
    if family not in FAMILIES:
        raise InputError(f"unknown family {family!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[family]


def suited(family: Family, columns: int, answers: Answers, covariance: str | None) -> Family:
    """The form of a built-in family that fits this many columns, or items with these answers."""
    if type(family) is LatentClass:  # of two answers, the second counts as yes
        if any(len(each) > 2 for each in answers):
            family = Polytomous(answers)
        else:
            answers = ()
    if type(family) is Normal:
        several = MultivariateNormal(covariance or "full", family.shared_variance)
        return several if columns > 1 else Normal(several.shared)
    if isinstance(family, MultivariateNormal):
        return replace(family, covariance=covariance or family.covariance)
    if family.layout == "normal" and columns > 1 and family.outcome_columns == slice(1):
        raise InputError(
            f"the {family.name} family fits one column; choose it with --column value=NAME"
        )
    if answers and answers != family.answers:
        raise InputError(f"this {family.name} family is not made for the answers of these items")
    if covariance:
        raise InputError("--covariance needs --family normal")
    return family
