"""The settings of a study: each point of the grid, with its true model and its seeds."""

import hashlib
import re
from dataclasses import dataclass
from itertools import product

import numpy as np

from ppl_em.data.observations import Data
from ppl_em.errors import InputError
from ppl_em.methods.job import Job, check_sampling
from ppl_em.model.mixture import Mixture
from ppl_em.model.notation import parse_params
from ppl_em.model.parameters import Params
from ppl_em.model.priors import Prior
from ppl_em.model.specify import Model, specify
from ppl_em.studies.plan import Plan

PILOT_TRIALS = 1_000
MOST_ESTIMATES = 5_000_000  # so that the tables fit in memory


@dataclass(frozen=True, eq=False)
class Setting:
    plan: Plan
    number: int
    trials: int
    flips: int
    separation: float
    prior: str  # as the user wrote it
    truth: Params
    mixture: Mixture
    true_prior: Prior  # where calibration's truths come from

    def seed(self, purpose: str, replicate: int) -> int:
        """A seed that ignores the prior and the rest of the grid, so priors meet the same data."""
        key = (self.plan.seed, purpose, self.trials, self.flips, self.separation, replicate)
        # Six bytes, because a spreadsheet keeps 15 digits.
        return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:6])

    def simulate(self, seed: int, truth: Params | None = None, trials: int | None = None) -> Data:
        return self.plan.simulate(truth or self.truth, trials or self.trials, self.flips, seed)

    def job(self, data: Data, seed: int, like: Params | None) -> Job:
        """As `compare` would fit these data, except that the MAP is MAP-EM's own."""
        plan = self.plan
        effort = (plan.chains, plan.draws, plan.retry, plan.bootstrap, plan.quick)
        model = Model(data, self.mixture)
        return Job(model, seed, {"starts": plan.starts}, *effort, pymc=False, like=like)


def make_grid(plan: Plan) -> list[Setting]:
    # Some default priors are scaled to the data. A batch needs one prior for all its data sets,
    # and calibration needs one before there are any, so they are scaled once, to a pilot sample.
    pilot = plan.simulate(plan.truth, PILOT_TRIALS, plan.flips[0], seed=0)

    def mixture(truth: Params, priors: list[str]) -> Mixture:
        model = specify(pilot, family=plan.family, start=truth, fix=plan.fix, prior=priors)
        check_sampling(model, plan.chains, plan.draws)
        return model.mixture

    settings: list[Setting] = []
    true = _parts(";".join(plan.true_prior))
    for prior, (gap, truth) in product(plan.priors, _truths(plan, len(pilot.columns)).items()):
        fitted = mixture(truth, _parts(prior))
        kept = [part for part in _parts(prior) if _over(part) not in map(_over, true)]
        source = mixture(truth, kept + true).prior
        for flips, trials in product(plan.flips, plan.trials):
            settings.append(
                Setting(plan, len(settings) + 1, trials, flips, gap, prior, truth, fitted, source)
            )

    if len(settings) * (plan.replicates + plan.calibrate) * len(fitted.quantities) > MOST_ESTIMATES:
        raise InputError(f"settings × replicates × parameters must be at most {MOST_ESTIMATES:,}")
    return settings


def _truths(plan: Plan, columns: int) -> dict[float, Params]:
    """The truth at each separation: stretched about the middle of its outermost components."""
    truth = parse_params(plan.truth, plan.family, columns, None, "truth")
    name = plan.family.parameters[0].name
    values = truth[name]
    middle, own = (values.max(axis=0) + values.min(axis=0)) / 2, float(np.ptp(values, axis=0).max())
    if not plan.separation:
        return {float(f"{own:.12g}"): truth}
    if own == 0 or plan.separation[0] < 0:
        raise InputError("separation must be at least 0, and needs a truth whose components differ")
    truths = {}
    for gap in plan.separation:
        # Rounding error would push a chance of 0 or 1 out of its range.
        moved = (middle + (values - middle) * gap / own).round(13 - int(np.log10(own))) + 0.0
        what = f"separation {gap:g}"
        truths[gap] = parse_params(truth | {name: moved}, plan.family, columns, None, what)
    return truths


def parameter_groups(mixture: Mixture) -> dict[str, list[str]]:
    """The quantities that are estimated, under the name of their parameter."""
    groups: dict[str, list[str]] = {}
    for name in estimated(mixture):
        groups.setdefault(_over(name), []).append(name)
    return groups


def estimated(mixture: Mixture) -> dict[str, int]:
    """The place in `Mixture.quantities` of each one that is not fixed."""
    free = [*mixture.estimated, True]
    return {name: place for place, name in enumerate(mixture.quantities) if free[place]}


def _parts(prior: str) -> list[str]:
    return [part for part in prior.split(";") if part.strip()]


def _over(text: str) -> str:
    """The parameter that a prior, or the name of an entry, begins with."""
    return re.split(r"\W", text.strip())[0]
