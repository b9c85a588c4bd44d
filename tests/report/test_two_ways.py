import inspect
import re
import subprocess
import sys

from markupsafe import Markup

import ppl_em
from ppl_em.bayes.model import coins
from ppl_em.report.two_ways import two_ways


def test_the_report_shows_the_scripts_model_beside_the_steps_for_the_same_data():
    data = ppl_em.example("saxony")
    result = ppl_em.assess(data)
    part, script = two_ways(result), ppl_em.pymc_script(data)
    lines = [Markup(line).unescape() for line in re.findall("<span>(.*?)</span>", part)]

    assert part in result.html()
    assert inspect.getsource(coins) in "\n".join(lines) and inspect.getsource(coins) in script
    assert "\n".join(lines[-2:]) in script
    assert "4,403.1 and 1,711.9" in part  # 6,115 families, with the weights 0.72005 and 0.27995


def test_a_regression_shows_its_own_model_in_a_process_that_wrote_no_script(tmp_path):
    ppl_em.assess(ppl_em.example("betablocker"), shared="treatment", group="center").save(
        tmp_path, report=False
    )
    subprocess.run([sys.executable, "-m", "ppl_em", "report", tmp_path], check=True)
    page = (tmp_path / "report.html").read_text("utf-8")
    code = Markup(re.search("<h3>In PyMC</h3>(.*?)</pre>", page, re.S)[1]).unescape()

    assert "group" in code and "pm.Binomial.dist" in code
