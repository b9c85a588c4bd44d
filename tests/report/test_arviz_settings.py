import numpy as np
from arviz_base import rc_context, rcParams
from numpy.testing import assert_equal

from ppl_em.report import arviz

THEIRS = {"data.sample_dims": ["sample"], "plot.max_subplots": 1, "plot.density_kind": "hist"}


def test_a_users_settings_neither_change_our_plots_nor_are_changed():
    draws = np.random.default_rng(0).normal(size=(2, 50, 3))

    def drawn():
        return arviz.densities(draws[0]), arviz.pairs(draws[0]), arviz.traces(draws)

    usual = drawn()
    with rc_context(THEIRS):
        assert_equal(drawn(), usual)
        assert rcParams["plot.max_subplots"] == 1
