"""EM's searches for many small data sets as one batch, since each alone is mostly overhead."""

import numpy as np

from ppl_em.em.driver import CONVERGED, Runs, Schedule, climb
from ppl_em.em.fit import gather
from ppl_em.em.problem import Problem
from ppl_em.em.starts import spread_starts
from ppl_em.methods.job import Job

MOST_NUMBERS = 10_000  # in the statistics of all the starts of one data set


def search_together(jobs: list[Job]) -> None:
    """Give each job the MLE that its own starts lead to. Any trouble is left to its own search."""
    mixture, starts = jobs[0].model.mixture, jobs[0].em["starts"]
    each = [job.model.cells for job in jobs]
    longest = max(each, key=len)
    alike = len(mixture.exchangeable[0]) == mixture.components > 1
    if not alike or starts * longest.statistics.size > MOST_NUMBERS:
        return
    problems = [Problem(mixture, cells) for cells in each]
    points = [
        spread_starts(own, starts, np.random.default_rng(job.seed))
        for own, job in zip(problems, jobs, strict=True)
    ]
    # Shorter data sets are filled up with cells that count for nothing.
    values = np.array([np.resize(cells.values, longest.values.shape) for cells in each])
    counts = np.array([np.pad(cells.counts, (0, len(longest) - len(cells))) for cells in each])
    batch = Problem(mixture, mixture.family.cells(values, counts))
    owners = np.arange(len(jobs)).repeat(starts)
    runs = climb(batch.take(owners), np.vstack(points), Schedule(jumps=100))

    for number, (job, problem) in enumerate(zip(jobs, problems, strict=True)):
        own = Runs.of([*runs.ends[owners == number, None]], runs.stops[owners == number])
        if (own.stops == CONVERGED).all():
            job.adopt(gather(job.model, problem, own, plain=False))
