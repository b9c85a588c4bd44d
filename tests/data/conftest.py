import io
from collections import Counter

import pytest

import ppl_em


@pytest.fixture(scope="session")
def read_text():
    """Read a file that holds this text."""

    def read(text, family="binomial", **options):
        return ppl_em.read(io.BytesIO(text.encode()), family, **options)

    return read


@pytest.fixture(scope="session")
def observed():
    """How often each outcome occurs, with None for a missing answer."""

    def tally(data):
        found = Counter()
        for cell, count in zip(data.values.tolist(), data.counts, strict=True):
            found[tuple(value if value == value else None for value in cell)] += count
        return +found

    return tally
