import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import ppl_em
from ppl_em.cli.app import app
from ppl_em.limits import LIMITS


def test_compare_writes_everything_and_its_command_repeats_it(run):
    Path("my coins.csv").write_text("heads\n1\n2\n2\n3\n8\n9\n9\n8\n")
    status, output, _ = run(
        "compare", "my coins.csv", "--flips", 10, "--prior", "p=Beta(2,2)", "--json"
    )
    result, folder = json.loads(output), Path("my-coins-results")

    assert status == 0
    assert result["mle"]["p"] == pytest.approx([0.2, 0.85], abs=5e-4)
    assert result["map"]["p"] == pytest.approx([9 / 42, 35 / 42], abs=5e-4)
    assert result["posterior"]["p"]["mean"] == pytest.approx([10 / 44, 36 / 44], abs=0.01)
    assert {"posterior.nc", "summary.csv", "memberships.csv"} < {p.name for p in folder.iterdir()}

    assert json.loads((folder / "results.json").read_text()) == result

    status, output, _ = run(*shlex.split(result["command"])[1:], "--out", "again")
    assert status == 0 and "Posterior" in output
    assert ppl_em.load("again").to_json() == result

    page = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    assert run("report", folder)[0] == 0
    assert (folder / "report.html").read_bytes() == page


def test_the_trace_prints_each_step(run):
    arguments = ("em", "three-flips", "--start", "0.5,0.8,0.4", "--steps", 1, "--trace")
    output, trace = run(*arguments)[1], json.loads(run(*arguments, "--json")[1])["trace"]

    assert all(f"{value:.6f}" in output for value in (8 / 9, 4 / 7, 128 / 189, 13 / 16, 43 / 61))
    assert trace[1]["p"] == pytest.approx([13 / 16, 43 / 61])


def test_em_with_a_prior_is_map_em(run):
    result = json.loads(
        run("em", "three-flips", "--components", 1, "--prior", "p=Beta(2,2)", "--json")[1]
    )

    assert result["map"]["p"] == pytest.approx([8 / 11])
    assert not {"mle", "posterior"} & result.keys()


@pytest.mark.parametrize(
    ("family", "truth"),
    [
        ("binomial", "0.5,0.1,0.9"),
        ("poisson", "0.5,1,20"),
        ("normal", "0.5,0,9,1,1"),
        ("latent-class", "0.5,.1,.1,.1,.1,.9,.9,.9,.9"),
    ],
)
def test_simulated_files_are_read_back_and_their_k_is_found(run, family, truth):
    assert run("simulate", "--family", family, "--truth", truth, "--out", "data.csv")[0] == 0
    choice = run(
        "choose", "data.csv", "--family", family, "--components", 3, "--no-loo", "--bootstrap", 0
    )

    assert Path("data.csv").read_text() == run("simulate", "--family", family, "--truth", truth)[1]
    assert "Use 2 " in choice[1]
    assert run("simulate", "--out", "data.csv")[0] == 2


def test_examples_are_listed(run):
    assert all(name in run("examples")[1] for name in ppl_em.EXAMPLES)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("1,4\n5,4\n", "row 3"), ("0.3,4\n", "row 2"), ("1,4\n2,4\n-1,4\n", "row 4"), ("", "no rows")],
)
def test_impossible_input_gets_one_line_and_status_2(run, rows, cause):
    Path("bad.csv").write_text(f"heads,flips\n{rows}")
    status, output, errors = run("compare", "bad.csv")

    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors.lower()
    assert [path.name for path in Path().iterdir()] == ["bad.csv"]


@pytest.mark.parametrize("out", ["file", "file/inside", "."])
def test_an_unusable_folder_is_reported_before_any_fitting(run, monkeypatch, out):
    Path("file").touch()
    Path("summary.csv").write_text("mine")
    monkeypatch.setattr(ppl_em, "compare", None)

    assert run("compare", "saxony", "--out", out)[0] == 2


def test_users_text_is_neither_markup_nor_an_escape_code(run):
    Path("[red]x.csv").write_text("heads,flips,component\n1,9,[bold]a\n8,9,\x1b[2Jb\n")
    output = run("em", "[red]x.csv")[1]

    assert "[red]x.csv" in output and "p[[bold]a]" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy"),
        (["em", "saxony"], "pymc matplotlib xarray scipy.stats"),
        (["compare", "-", "--flips", "4"], "pymc"),
    ],
)
def test_heavy_libraries_load_only_when_needed(arguments, unwanted, tmp_path):
    script = (
        "import sys\nfrom ppl_em.cli.app import main\n"
        f"try: main({arguments})\nfinally: print('modules', *sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        input="heads\n5\n",
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    loaded = done.stdout.splitlines()[-1].split()

    assert "click" in loaded
    assert not set(unwanted.split()) & set(loaded)


def test_a_studys_report_is_rebuilt_and_never_replaced_by_a_fit(run):
    run("study", "--replicates", 2, "--methods", "mle", "--quick", "--jobs", 1, "--out", "out")
    page = Path("out/report.html").read_bytes()

    assert run("em", "saxony", "--out", "out")[0] == 2
    Path("out/report.html").unlink()
    assert run("report", "out")[0] == 0
    assert Path("out/report.html").read_bytes() == page


def test_redirected_output_is_utf_8_whatever_the_locale():
    command = [sys.executable, "-m", "ppl_em", "em", "collins"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )

    assert done.returncode == 0
    assert "–" in done.stdout.decode()


@pytest.mark.parametrize("command", app.commands)
def test_help_opens_with_a_few_options(run, command):
    status, text, _ = run(command, "--help")
    first = text.partition("Options:\n")[2].partition("\n\n")[0]
    assert status == 0
    assert 1 < sum(line.startswith("  -") for line in first.splitlines()) <= 12


def test_em_is_not_held_to_the_limit_on_sampling(run, monkeypatch):
    monkeypatch.setitem(LIMITS, "sampled numbers", 100)
    assert run("em", "do-batzoglou")[0] == 0
    status, _, error = run("compare", "do-batzoglou")
    assert status == 2
    assert "fewer draws" in error
