import inspect
import re

import numpy as np
import pytest
from markupsafe import Markup

import ppl_em
from ppl_em.bayes.model import coins
from ppl_em.report.two_ways import two_ways


def code_in(page):
    (code,) = re.findall('<pre class="code">(.*?)</pre>', page, re.S)
    return str(Markup(code).unescape())


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("saxony", {}),
        ("faithful", {}),
        ("gss82", {}),
        ("betablocker", {"shared": "treatment", "group": "center"}),
        (ppl_em.simulate([0.4, 0.3, 0.7], 20_000, flips=10), {}),
    ],
)
def test_the_code_on_the_page_runs_and_holds_all_the_data(data, options):
    result = ppl_em.assess(data, **options)
    exec(code_in(two_ways(result)), copied := {})
    built, wanted = copied["model"], ppl_em.pymc_model(data, **options)
    point, mode = wanted.initial_point(), "FAST_COMPILE"
    densities = [each.compile_logp(mode=mode)(point) for each in (built, wanted)]
    # PyMC 5 keeps a literal such as 2.5 in single precision, and so takes its log to 7 digits.
    assert densities[0] == pytest.approx(densities[1], rel=1e-10, abs=2e-7)


def test_it_is_the_source_that_ran_beside_the_steps_for_the_same_data():
    result = ppl_em.assess("saxony")
    assert inspect.getsource(coins) in code_in(result.html())
    assert "4,403.1 and 1,711.9" in result.html()  # 6,115 families; weights 0.72005 and 0.27995


def test_data_that_are_too_many_are_left_out_and_the_rest_still_runs():
    part = two_ways(ppl_em.assess(np.random.default_rng(0).normal(size=10_001), 1, family="normal"))
    exec(code_in(part), {})
    assert "too many to print" in part and len(part) < 20_000
