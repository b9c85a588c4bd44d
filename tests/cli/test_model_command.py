"""`ppl-em model`: the script, its data file, and what it prints when it is run."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_em
from ppl_em.limits import LIMITS

VALUES = np.random.default_rng(0).normal([0, 5] * 100)
NAMES = ['"""\nraise SystemExit #', "it's \\", "=1+1", "{{ 7 * 7 }}"]


def test_run_from_elsewhere_it_prints_the_map_and_the_sorted_posterior(tmp_path):
    """PyMC's own start is a saddle at 0.525. Ours is moved, so that PyMC must find the MAP."""
    data = ppl_em.coins([1, 2, 2, 3, 8, 9, 9, 8], flips=10)
    script = ppl_em.pymc_script(data, prior="p=Beta(2,2)")
    script, moved = re.subn(r"'p': \[.*\]", "'p': [0.3, 0.7]", script)
    assert moved == 1
    (path := tmp_path / "coins.py").write_text(script.replace("chains=4", "chains=2, cores=1"))
    done = subprocess.run(
        [sys.executable, path],
        env=os.environ | {"PYTENSOR_FLAGS": "cxx=,mode=NUMBA"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    mode = re.search(r"^p \[(.*), (.*)\]", done.stdout, re.M).groups()
    means = re.findall(r"^p\[\d\] +(\S+)", done.stdout, re.M)
    exact = ppl_em.exact_posterior(data, prior="p=Beta(2,2)")

    assert "ppl_em" not in script
    assert_allclose(
        np.array(mode, float), ppl_em.fit_em(data, prior="p=Beta(2,2)").params["p"], 1e-5
    )
    assert_allclose(np.array(means, float), exact.mean[2:4], atol=4 * exact.sd[2] / np.sqrt(400))


def test_modes_that_a_chain_cannot_cross_between_are_left_to_smc():
    apart = ppl_em.coins([5, 6, 7, 29, 30, 31, 53, 54, 56], flips=60)

    assert "pm.sample_smc(" in ppl_em.pymc_script(apart)
    assert "pm.sample(" in ppl_em.pymc_script(apart, 3)


def test_no_map_is_claimed_where_none_exists(run):
    _, script, _ = run("model", "do-batzoglou", "--prior", "p=Beta(0.5,0.5)")

    assert "No finite MAP" in script and "pm.find_MAP(" not in script


def test_long_data_go_beside_the_script_and_are_found_from_any_folder(run, monkeypatch):
    pd.DataFrame({"value": VALUES}).to_csv("x.csv", index=False)
    assert run("model", "x.csv", "--family", "normal", "--out", "deep/x.py")[0] == 0
    script = Path("deep/x.py").resolve()
    monkeypatch.chdir(script.anchor)

    assert sorted(path.name for path in script.parent.iterdir()) == ["x-data.csv", "x.py"]
    assert_allclose(runpy.run_path(script)["value"], VALUES, rtol=1e-13)
    assert script.read_text().count("\n") < 100


def test_standard_output_holds_the_data_or_asks_for_a_file(run, monkeypatch):
    pd.DataFrame({"value": VALUES}).to_csv("x.csv", index=False)
    _, script, _ = run("model", "x.csv", "--family", "normal")
    monkeypatch.setitem(LIMITS, "printed numbers", 199)
    status, nothing, error = run("model", "x.csv", "--family", "normal")

    assert os.listdir() == ["x.csv"]
    Path("x.py").write_text(script)
    assert_allclose(runpy.run_path("x.py")["value"], VALUES, rtol=1e-13)
    assert (status, nothing) == (2, "") and "--out" in error


@pytest.mark.parametrize("name", ["x.py", "x-data.csv"])
def test_nothing_is_overwritten_and_a_refusal_leaves_nothing_behind(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ppl_em.InputError, match=f"{name} already exists"):
        ppl_em.pymc_script(VALUES, family="normal", out=tmp_path / "x.py")

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


def test_a_script_that_would_hide_pymc_from_itself_is_refused(run):
    status, _, error = run("model", "saxony", "--out", "pymc.py")

    assert status == 2 and "another name" in error and not os.listdir()


@pytest.mark.parametrize("rows", [4, 400])
def test_users_names_stay_text(run, rows):
    answers = np.random.default_rng(0).integers(2, size=(rows, 4))
    table = pd.DataFrame(answers, columns=NAMES).assign(component=NAMES * (rows // 4))
    stem = "a'b" if os.name == "nt" else "a'''b\"\"\"\n\\c"
    table.to_csv(f"{stem}.csv", index=False)
    read = ppl_em.read(f"{stem}.csv", "latent-class")
    assert run("model", f"{stem}.csv", "--family", "latent-class", "--out", f"{stem}.py")[0] == 0
    script = runpy.run_path(f"{stem}.py")

    assert script["model"].coords["item"] == read.columns
    assert script["model"].coords["component"] == read.label_names
    assert {"=1+1", "it's \\"} <= {*read.columns} & {*read.label_names}
    assert (script["answers"] == answers).all()
    if rows == 400:
        assert re.fullmatch(r"[\w,\n]+", Path(f"{stem}-data.csv").read_text())


def test_one_edit_gives_student_t_components(tmp_path):
    script = ppl_em.pymc_script(VALUES[:10], family="normal")
    script = script.replace("pm.Normal.dist(mu, sigma)", "pm.StudentT.dist(4, mu=mu, sigma=sigma)")
    (tmp_path / "t.py").write_text(script)
    model = runpy.run_path(tmp_path / "t.py")["model"]
    point = {"weights_simplex__": [0.0], "mu": [0.0, 5.0], "sigma_log__": [0.0, 0.0]}
    likelihood = model.compile_logp(model["value"], mode="FAST_COMPILE")(point)

    expected = np.log(stats.t.pdf(VALUES[:10, None], 4, [0, 5]).mean(axis=1)).sum()
    assert likelihood == pytest.approx(expected, rel=1e-6)


def test_a_family_whose_distribution_cannot_stand_alone_is_refused_by_name():
    class Elsewhere(ppl_em.Normal):
        pass

    def helper(params):
        return pm.Normal.dist(params["mu"], params["sigma"])

    @ppl_em.pymc_distribution.register
    def elsewhere(family: Elsewhere, params, design):
        return helper(params)

    with pytest.raises(ppl_em.InputError, match="uses helper"):
        ppl_em.pymc_script(VALUES, family=Elsewhere())
    assert ppl_em.pymc_model(VALUES, family=Elsewhere())["value"].ndim == 1


def test_writing_the_script_does_not_load_pymc():
    code = "import ppl_em, sys; ppl_em.pymc_script(ppl_em.example('saxony')); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "ppl_em.bayes.source" in loaded and "pymc" not in loaded
