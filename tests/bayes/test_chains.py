"""Chains on several cores, and what is told while they run."""

import numpy as np
from numpy.testing import assert_array_equal

import ppl_em
from ppl_em import cores, progress
from ppl_em.bayes import density as densities
from ppl_em.bayes import nuts
from ppl_em.model.specify import specify
from ppl_em.studies.engines import run_tasks

MODEL = specify(ppl_em.coins([2, 3, 8, 9], 10, counts=[5, 4, 6, 7]))


def test_the_draws_do_not_depend_on_the_number_of_cores(monkeypatch):
    density, runs = densities.Density(MODEL), []
    starts = np.random.default_rng(0).normal(size=(3, 3))
    monkeypatch.setattr(nuts, "WORTH_A_CORE", 0)
    for count in 1, 3:
        monkeypatch.setattr(cores, "available", lambda count=count: count)
        effort = nuts.Effort(50, 50, 0.9, 6)
        runs.append(nuts.run_chains(density, starts, effort, np.random.default_rng(1)).points)

    assert_array_equal(*runs)
    assert len(np.unique(runs[0][..., 0])) > 100


def test_a_task_of_a_study_keeps_to_one_core():
    assert [*run_tasks([cores.available], 1, None)] == [1]


def test_ems_answer_is_told_before_the_other_methods_run():
    told, seen = [], []

    def fit(job):
        seen.extend(told)
        return job.mle

    apart = ppl_em.coins([0, 100], 100, counts=[1, 3])
    with progress.listening(None, told.append):
        ppl_em.compare(apart, methods=ppl_em.Method("mine", "Mine", fit))

    assert seen == ["EM so far: weights[1] = 0.25, weights[2] = 0.75, p[1] = 0, p[2] = 1."]
