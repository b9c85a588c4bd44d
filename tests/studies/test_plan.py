import json
import shlex

import pytest
from numpy.testing import assert_allclose

import ppl_em
from ppl_em.studies.grid import make_grid
from ppl_em.studies.plan import make_plan

TINY = {"methods": "mle", "quick": True, "replicates": 2, "jobs": 1}


def test_priors_for_one_parameter_are_alternatives_and_the_others_combine():
    plan = make_plan(prior=["p=Beta(1,1)", "weights=Dirichlet(4)", "p = Beta(2,3)"])
    assert [setting.mixture.describe_prior() for setting in make_grid(plan)] == [
        {"weights": "Dirichlet(4, 4)", "p": "Beta(1, 1)"},
        {"weights": "Dirichlet(4, 4)", "p": "Beta(2, 3)"},
    ]


def test_separation_stretches_the_truth_about_its_middle():
    grid = make_grid(make_plan(truth="0.4,0.7,0.3", separation=[0, 0.2, 1]))
    assert_allclose([setting.truth["p"] for setting in grid], [[0.5, 0.5], [0.6, 0.4], [1, 0]])


def test_a_data_set_does_not_depend_on_the_prior_or_on_the_rest_of_the_grid():
    alone = ppl_em.study(trials=50, **TINY).replicates
    grid = ppl_em.study(trials=[20, 50], prior=["p=Beta(1,1)", "p=Beta(3,3)"], **TINY).replicates
    assert grid.query("trials == 50")["p[1]"].tolist() == 2 * alone["p[1]"].tolist()
    assert grid["data_seed"].nunique() == 4
    assert set(ppl_em.study(trials=50, seed=1, **TINY).replicates["p[1]"]).isdisjoint(alone["p[1]"])


def test_a_toml_file_its_options_and_the_printed_command_are_one_study(run, tmp_path):
    (tmp_path / "plan.toml").write_text(
        'family = "normal"\nshared-variance = true\ntruth = [0.3, -2, 2, 1]\ntrials = [40, 20]\n'
        'methods = ["map"]\nreplicates = 9\nretry = false\nprior = {weights = "Dirichlet(2)"}\n'
    )
    status, output, _ = run("study", "plan.toml", "--replicates", 2, "--jobs", 1, "--json")
    found = json.loads(output, parse_constant=pytest.fail)
    assert (status, found["plan"]["replicates"], found["plan"]["trials"]) == (0, 2, [20, 40])

    status, output, _ = run(*shlex.split(found["command"])[1:], "--json")  # into the same folder
    assert (status, json.loads(output)) == (0, found)


@pytest.mark.parametrize(
    "model",
    [
        "--family normal --columns 2 --covariance tied --truth 0.5,0,0,4,4,1,0,1",
        "--family normal --columns 2 --covariance diag --shared-variance --truth 0.5,0,0,4,4,1,2",
        "--family latent-class --answers 3,2 --truth 0.2,0.3,0.5",
        "--family negative-binomial --exposure 2 --truth 3,2",
    ],
)
def test_the_printed_command_repeats_a_study_of_any_family(run, model):
    work = "--methods mle --quick --replicates 2 --jobs 1 --json"
    found = json.loads(run("study", *f"{model} {work}".split())[1])
    status, output, _ = run(*shlex.split(found["command"])[1:], "--json")
    assert (status, json.loads(output)) == (0, found)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--trials 0", "trials"),
        ("--trials 10,2.5", "2.5"),
        ("--trials ten", "'ten' is not a number"),
        ("--trials 1e9", "10,000,000"),
        ("--replicates 0", "replicates"),
        ("--replicates 600000 --trials 10,20", "1,000,000"),
        ("--jobs 0", "jobs"),
        ("--truth 0.4,0.3,1.7", "1.7"),
        ("--separation 1.2", "separation 1.2"),
        ("--separation nan", "separation"),
        ("--methods guess", "guess"),
        ("--prior p=Gamma(1,1)", "expected Beta"),
        ("--true-prior p=Beta(2,2)", "calibrat"),
        ("--family poisson --flips 3,5", "flips means nothing"),
        ("--shared-variance", "normal"),
        ("--jobs 2 --scheduler tcp://127.0.0.1:1", "not both"),
        ("missing.toml", "cannot read missing.toml"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(run, tmp_path, arguments, cause):
    status, _, errors = run("study", *arguments.split())
    assert (status, errors.count("\n")) == (2, 1)
    assert cause in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trails = 3", "unknown key 'trails'"),
        ("trials = ", "not a TOML file"),
        ("trials = []", "trials"),
        ("prior = 3", "prior"),
        ("quick = 'no'", "true or false"),
        ("truth = ['a']", "truth"),
        ("family = [1]", "family"),
    ],
)
def test_a_bad_toml_file_is_explained(tmp_path, text, cause):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(ppl_em.InputError, match=cause):
        ppl_em.study(plan=tmp_path / "plan.toml")
