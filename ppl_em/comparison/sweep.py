"""MLE, MAP and posterior as the prior grows stronger, or as the data grow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

import ppl_em
from ppl_em import progress
from ppl_em.bayes.draws import Draws
from ppl_em.checks.prior_sensitivity import importance
from ppl_em.comparison import public_json
from ppl_em.comparison.compare import answered
from ppl_em.comparison.result import Result
from ppl_em.em.fit import EMOptions, split_options
from ppl_em.em.modes import plausible_modes
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED, at_most
from ppl_em.methods import DEFAULT, METHODS, exact, gibbs
from ppl_em.methods import posterior as nuts
from ppl_em.methods.job import Job, check_sampling
from ppl_em.model.parameters import select
from ppl_em.model.specify import Model
from ppl_em.phrases import counted

STRENGTHS = (1, 2, 5, 10, 20, 50, 100)
WEAKEST, STRONGEST = 0.1, 1e6  # beyond these a prior is all edge, or a single point
SIZES, FEWEST_TRIALS = 6, 2  # by default; the fewest is for each free parameter
MOST_REWEIGHTED = 1_000  # distinct rows, whose likelihood is then found at every draw
MANY_PARAMETERS, MOST_FOR_GIBBS = 10, 10_000  # and distinct rows, beyond which NUTS has a sketch
MOST_SHUFFLED = 10**9  # NumPy's limit


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    over: str  # "prior" or "trials"
    values: tuple[float, ...]  # rising
    results: tuple[Result, ...]  # for each value: the answers, without the checks of `compare`

    def summary(self) -> pd.DataFrame:
        """The columns of `Result.summary`, with a row for each value and quantity."""
        tables = [each.summary() for each in self.results]
        return pd.concat(tables, keys=self.values, names=[self.over])

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints. A method that has no answer for a value has null there."""
        content: dict[str, Any] = {"over": self.over, "values": self.values}
        for name in DEFAULT:
            content[name] = [
                public_json.answer(it.mixture, it.fits[name], it.columns[name])
                if name in it.fits
                else None
                for it in self.results
            ]
        content["seed"] = self.results[0].seed
        content["prior"] = [each.mixture.describe_prior() for each in self.results]
        content["doubt"] = [each.estimate.doubt for each in self.results]
        return public_json.plain(content)

    # Shorthands for public functions, which load only when called.

    def figure(self) -> Any:
        return ppl_em.figures(self)["sweep"]

    def html(self) -> str:
        """The figure and the table, as one page that needs no network."""
        return ppl_em.html(self)

    def __repr__(self) -> str:
        return ppl_em.as_text(self)


def sweep(
    data: Any,
    components: int | None = None,
    *,
    over: str = "prior",
    values: str | Sequence[float] | None = None,
    chains: int = 4,
    draws: int = 1_000,
    **options: Unpack[EMOptions],
) -> Sweep:
    """MLE, MAP and posterior for each of `values`.

    Over "prior" they are strengths of the family's own prior: for coins, s gives Beta(s, s) and
    Dirichlet(s). Over "trials" they are how many observations to take from one shuffle of the data.
    """
    if over not in ("prior", "trials"):
        raise InputError(f"a sweep is over prior or trials, not {over!r}")
    if over == "prior" and options.get("prior"):
        raise InputError("a sweep over the prior sets it; give a prior only with --over trials")
    model, em = split_options(data, components, options)
    if not model.mixture.closed_form:
        raise InputError("a sweep needs data and a family, not a PyMC model")
    check_sampling(model, chains, draws)
    whole = Job(model, em.pop("seed", DEFAULT_SEED), em, chains, draws, quick=True, pymc=False)
    jobs: Iterator[Job]
    if over == "prior":
        numbers = _numbers(STRENGTHS if values is None else values)
        if not all(WEAKEST <= each <= STRONGEST for each in numbers):
            raise InputError(f"a prior's strength must be from {WEAKEST} to {STRONGEST:,.0f}")
        jobs = (whole.under(model.with_strength(strength)) for strength in numbers)
    else:
        numbers = _sizes(values, model)
        jobs = _growing(whole, numbers)
    with progress.task(f"Sweeping over the {over}"):
        return Sweep(over, numbers, tuple(_answers(jobs)))


def _answers(jobs: Iterable[Job]) -> Iterator[Result]:
    """As in `compare`; but NUTS runs only where no quicker way to the posterior is safe."""
    sampled: list[tuple[Model, Draws]] = []

    def posterior(job: Job) -> Draws:
        rng = np.random.default_rng([job.seed, 5])
        if not exact.obstacle(job.model):
            return _exact(job, rng)
        if sampled and (drawn := _reweighted(job, *sampled[-1], rng)):
            return drawn
        sampled[:] = [(job.model, drawn := _by_gibbs(job) or nuts.fit(job))]
        return drawn

    methods = [METHODS["mle"], METHODS["map"], replace(nuts.METHOD, fit=posterior)]
    for job in jobs:
        try:
            yield answered(job, methods)
        except InputError as error:  # a few rows may have no fit, though the whole data do
            size = counted(job.model.data.observations, job.model.mixture.family.words.observation)
            raise InputError(f"with {size}, {error}") from None


def _exact(job: Job, rng: np.random.Generator) -> Draws:
    drawn = exact.draw(job.model, job.order, job.chains * job.draws, rng)
    by_chain = select(drawn, np.arange(job.chains * job.draws).reshape(job.chains, -1))
    return replace(job.distribution(by_chain), attempts=("exact draws",))


def _by_gibbs(job: Job) -> Draws | None:
    """Where it is the quicker sampler. It cannot weigh modes, and may fail to mix."""
    model = job.model
    quicker = model.mixture.dimension > MANY_PARAMETERS and len(model.cells) <= MOST_FOR_GIBBS
    if not quicker or gibbs.obstacle(model) or plausible_modes(job.modes)[1:]:
        return None
    drawn = gibbs.fit(job)
    return drawn if drawn.converged else None


def _reweighted(job: Job, model: Model, draws: Draws, rng: np.random.Generator) -> Draws | None:
    """The draws of an earlier `model`, resampled for this job's; None if they fail a check."""
    costly = job.model.data is not model.data and len(job.model.cells) > MOST_REWEIGHTED
    if costly or not draws.converged:
        return None
    shares = importance(model, job.model, draws, plausible_modes(job.modes), job.mle.params)
    if shares is None:
        return None
    # Each chain keeps its order, so a repeated draw lowers the ESS as a slow chain would.
    reached = shares.reshape(job.chains, -1).cumsum(axis=1)
    levels = (np.arange(reached.shape[1]) + rng.random()) / reached.shape[1]
    chosen = np.array([chain.searchsorted(levels * chain[-1]) for chain in reached])
    drawn = job.distribution(select(draws.params, (np.arange(job.chains)[:, None], chosen)))
    return replace(drawn, attempts=("reweighted",)) if drawn.converged else None


def _growing(whole: Job, sizes: Sequence[float]) -> Iterator[Job]:
    """The first so many observations of one shuffle, under the prior of the whole data."""
    data, rng = whole.model.data, np.random.default_rng([whole.seed, 4])
    left = data.counts.astype(np.int64)
    for more in np.diff(sizes, prepend=0):
        left -= rng.multivariate_hypergeometric(left, more)
        part = replace(whole.model, data=replace(data, counts=data.counts - left))
        yield replace(whole, model=part, like=whole.mle.params)


def _sizes(values: str | Sequence[float] | None, model: Model) -> tuple[float, ...]:
    if (total := model.data.observations) >= MOST_SHUFFLED:
        raise InputError(f"{total:,} observations are too many to shuffle")
    if values is None:
        fewest = min(FEWEST_TRIALS * model.mixture.dimension, (total + 1) // 2)
        values = np.geomspace(fewest, total, SIZES).round().tolist()
    numbers = _numbers(values)
    if not all(isinstance(each, int) and 1 <= each <= total for each in numbers):
        raise InputError(f"the values must be whole numbers from 1 to {total:,}, the data's size")
    return numbers


def _numbers(values: str | Sequence[float]) -> tuple[float, ...]:
    try:
        numbers = sorted({*map(float, values.split(",") if isinstance(values, str) else values)})
    except (TypeError, ValueError):
        numbers = []
    if not numbers:
        raise InputError(f"give the values as numbers, such as 1,2,10, not {values!r}")
    at_most("values", len(numbers), "give fewer")
    return tuple(int(each) if each.is_integer() else each for each in numbers)
