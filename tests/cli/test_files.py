"""Awkward names, folders and options on the command line."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import ppl_em
from ppl_em.cli.app import main

COINS = "heads,flips\n1,10\n2,10\n8,10\n9,10\n"
STUDY = ("study", "--replicates", 2, "--methods", "mle", "--quick", "--jobs", 1)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names")


@pytest.mark.parametrize("command", [("em", "saxony"), ("compare", "saxony"), ("simulate",), STUDY])
def test_an_empty_out_is_refused(run, command):
    status, _, errors = run(*command, "--out", "")

    assert status == 2 and "empty" in errors
    assert not os.listdir()


def test_an_empty_folder_name_is_refused_in_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ppl_em.InputError, match="empty"):
        ppl_em.assess(ppl_em.example("three-flips")).save("")
    with pytest.raises(ppl_em.InputError, match="empty"):
        ppl_em.study("0.4,0.3,0.7", out="")
    assert not os.listdir()


def test_simulate_does_not_pass_text_off_as_a_workbook(run):
    assert run("simulate", "--out", "data.xlsx")[0] == 2
    assert not os.listdir()


def test_a_role_given_twice_is_refused(run):
    Path("two.csv").write_text("a,b\n1.5,70\n2.5,80\n")
    options = ("--family", "normal", "--column", "value=a", "--column", "value =b")
    status, _, errors = run("em", "two.csv", *options)

    assert status == 2 and "twice, as 'a' and 'b'" in errors


@pytest.mark.parametrize(
    ("answer", "name"), [("--unlabelled=", "p[-1]"), ("--unlabelled=-1", "p[2]")]
)
def test_the_question_about_minus_one_can_be_answered(run, answer, name):
    Path("signs.csv").write_text("heads,flips,component\n1,10,1\n2,10,1\n8,10,-1\n9,10,-1\n")

    assert answer in run("em", "signs.csv")[2]
    assert name in run("em", "signs.csv", answer)[1]


@linux_only
@pytest.mark.parametrize("command", ["em", "compare", "choose", "step"])
def test_names_that_are_not_utf_8(run, command):
    name, out = os.fsdecode(b"caf\xe9 1.csv"), os.fsdecode(b"r\xe9sultats")
    Path(name).write_text(COINS)
    options = {"choose": ("--no-loo", "--bootstrap", 0), "step": ("--start", "0.5,0.2,0.8")}
    status, output, _ = run(command, name, *options.get(command, ("--out", out)))

    assert status == 0 and "caf� 1.csv" in output
    if command not in options:
        assert run("report", out)[0] == 0
        repeat = json.loads(Path(out, "results.json").read_text())["command"]
        words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {repeat}"])
        assert words.splitlines()[2] == b"caf\xe9 1.csv"


@linux_only
def test_other_names_that_are_not_utf_8(run):
    name = os.fsdecode(b"caf\xe9")
    Path(f"{name}.toml").write_text("trials = 20\n")

    assert run("simulate", "--out", f"{name}.csv")[0] == 0
    assert run(*STUDY, f"{name}.toml", "--out", name)[0] == run("report", name)[0] == 0
    assert run("em", f"{name}.txt")[0] == run("report", f"{name}.csv")[0] == 2


@linux_only
def test_pymc_loads_with_a_home_that_cannot_be_written(tmp_path):
    """Not even root can make a folder inside a file."""
    (tmp_path / "file").touch()
    (temporary := tmp_path / "temporary files").mkdir()
    settings = {"HOME": str(tmp_path / "file" / "home"), "TMPDIR": str(temporary)}
    script = "import ppl_em; print(ppl_em.pymc_model(ppl_em.example('saxony')).free_RVs)"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | settings | {"PYTENSOR_FLAGS": "cxx="},
        capture_output=True,
        text=True,
    )

    assert "weights" in done.stdout, done.stderr
    assert not os.listdir(temporary)


def test_on_windows_a_formula_is_no_pattern_of_file_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("x_and_z").touch()
    Path("rows.csv").write_text("heads,x,z\n1,1,2\n2,2,1\n8,3,5\n9,4,3\n5,7,1\n4,1,1\n")
    words = "ppl-em em rows.csv --flips 10 --components 1 --varying x*z --json"
    monkeypatch.setattr(sys, "argv", words.split())
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    with pytest.raises(SystemExit):
        main()

    assert json.loads(capsys.readouterr().out)["formulas"]["varying"] == "x*z"


def test_a_second_formula_does_not_replace_the_first(run):
    status, _, errors = run("em", "saxony", "--varying", "x", "--varying", "z")
    assert status == 2 and "give --varying once, as in 'x + z'" in errors
