import pytest

import ppl_em


@pytest.fixture(scope="session")
def one_flip():
    """Li Hang's ten single flips, compared."""
    return ppl_em.compare(ppl_em.example("three-coins"), bootstrap=0)


@pytest.fixture(scope="session")
def two_coins():
    """Eight trials that two coins clearly explain, compared."""
    return ppl_em.compare(ppl_em.coins([1, 2, 2, 3, 8, 9, 9, 8], flips=10), bootstrap=40)
