"""The numbers behind the pictures, against SciPy and against known optima."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import beta, binom

import ppl_em
from ppl_em.teaching.explore import STRIDES
from ppl_em.teaching.numbers import LessonNumbers

HEADS = np.array([2, 3, 2, 10, 11, 10, 10, 18, 19])
CLUMPS = ppl_em.coins(HEADS, flips=20)


def log_likelihood(w, p, q):
    return np.log(w * binom.pmf(HEADS, 20, p) + (1 - w) * binom.pmf(HEADS, 20, q)).sum()


def numbers_of(data, **options):
    return LessonNumbers(ppl_em.fit_em(data, **options))


def test_the_surface_is_the_likelihood_maximised_over_the_weight():
    surface, _ = numbers_of(CLUMPS).surface
    for up, across in [(30, 5), (5, 30), (41, 15), (20, 20), (10, 3)]:
        coins = surface.values[across], surface.values[up]
        best = minimize_scalar(
            lambda w, *coins: -log_likelihood(w, *coins), bounds=(0, 1), args=coins
        )
        assert surface.objective[up, across] == pytest.approx(-best.fun, abs=1e-3)


def test_a_lopsided_prior_is_not_mirrored():
    surface, _ = numbers_of(CLUMPS, prior="p[1]=Beta(8,2)", fix="weights").surface
    assert not surface.mirrored
    for up, across in [(30, 5), (5, 30)]:
        p, q = surface.values[across], surface.values[up]
        assert surface.objective[up, across] == pytest.approx(
            log_likelihood(0.5, p, q) + beta.logpdf(p, 8, 2)
        )


def test_the_paths_end_at_the_top_the_lower_peak_and_the_saddle():
    ends = {*numbers_of(CLUMPS).surface[1].attained[:, -1].round(3)}
    saddle = log_likelihood(0.5, *[HEADS.mean() / 20] * 2)
    assert ends == {-30.848, -31.243, round(saddle, 3)}


@pytest.mark.parametrize("prior", [None, "weights=Dirichlet(3)"])
@pytest.mark.parametrize("name", ["saxony", "london-deaths", "galaxies", "carcinoma"])
def test_every_drawn_bound_touches_and_peaks_where_em_goes(name, prior):
    numbers = numbers_of(ppl_em.example(name), prior=prior)
    found = numbers.bound_curves
    places = np.searchsorted(found.values, found.visited)
    for step, bound in enumerate(found.bounds):
        assert np.nanmax(bound - found.objective) < 1e-8
        assert bound[places[step]] == pytest.approx(found.objective[places[step]], abs=1e-8)
        assert np.nanargmax(bound) == places[step + 1]
    assert (np.diff(numbers.ascent) > 0).all()

    paths = numbers.surface[1]
    assert np.nanmax(paths.bound - paths.objective) < 1e-8
    assert abs(paths.bound[0, :3, STRIDES == 0]).max() < 1e-8
    assert (STRIDES[np.nanargmax(paths.bound[0, :3], axis=1)] == 1).all()


def test_jumps_finish_saxony_while_plain_em_is_far_off():
    numbers = numbers_of(ppl_em.example("saxony"))
    plain, jumping = numbers.plain(300), numbers.jumping
    assert jumping.steps[-1] < plain.steps[-1] == 300
    assert jumping.objective[-1] == pytest.approx(-12492.406222, abs=1e-6)
    assert plain.objective[-1] < -12492.9


@pytest.mark.parametrize("name", ppl_em.EXAMPLES)
def test_the_default_start_leaves_em_something_to_do(name):
    before, _, after = ppl_em.worked_step(ppl_em.example(name)).objectives
    assert after > before + 1e-3
