"""The largest jobs accepted. Each is checked before any work that grows with it."""

from numbers import Integral

from ppl_em.errors import InputError

DEFAULT_SEED = 2008  # fixed, so that a command repeats exactly
MOST_WHOLE_PATHS = 500  # of more starts than this, only a few moves each are kept, to save memory

LIMITS = {
    "rows": 10_000_000,
    "flips": 1_000_000_000,
    "observations": 10**15,  # sums of counts stay exact in floating point
    "items": 200,
    "answers": 20,  # of one item
    "columns": 50,  # of a multivariate Normal
    "components": 50,
    "quantities": 50,
    "formula characters": 2_000,
    "terms": 100,  # columns that one formula expands to
    "starts": 10_000,
    "steps": 1_000_000,
    "draws": 100_000,
    "chains": 32,
    "sampled numbers": 20_000_000,  # chains × draws × parameters
    "expanded observations": 1_000_000,  # in a PyMC model, which has a row for each
    "printed numbers": 10_000,  # of data, in a script that has no file beside it
    "pointwise numbers": 25_000_000,  # draws × observations × outcomes, in a group for ArviZ
    "bootstrap": 100_000,
    "replicates": 1_000_000,
    "values": 100,  # of a sweep
    "jobs": 1_024,
    "seed": 2**63 - 1,
}


def within_limit(name: str, value: int, least: int = 1, called: str = "") -> int:
    """Return `value` if it is a whole number from `least` up to the limit `name`."""
    if not isinstance(value, Integral) or not least <= value <= LIMITS[name]:
        raise InputError(
            f"{called or name} must be a whole number from {least} to {LIMITS[name]:,}, not {value}"
        )
    return int(value)


def at_most(name: str, count: int, advice: str) -> None:
    """Refuse more of something than the limit `name`, where the user gave no number to correct."""
    if count > LIMITS[name]:
        raise InputError(f"there are {count:,} {name}, and the limit is {LIMITS[name]:,}; {advice}")
