"""`mark`, on sheets that a student who is written here with SciPy has filled in."""

import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import ppl_em

NAMES = ["Ada Lovelace", "李航", "=1+1", "Li", "Li Hang", "Zoë O'Neil"]


def solved(task, steps=2, extra=0):
    """Rows of w, p, q and the log-likelihood. `extra` heads and tails come from a prior."""
    heads, flips = task.data.rows.to_numpy().T
    (w, *p), rows = task.start, []
    for _ in range(steps + 1):
        joint = stats.binom.pmf(heads[:, None], flips[:, None], p) * [w, 1 - w]
        rows.append([w, *p, np.log(joint.sum(axis=1)).sum()])
        r = joint / joint.sum(axis=1, keepdims=True)
        w, p = r[:, 0].mean(), (heads @ r + extra) / (flips @ r + 2 * extra)
    return np.array(rows)


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    made, folder = ppl_em.homework(NAMES, steps=2, symbols="π,p,q"), tmp_path_factory.mktemp("hw")
    made.save(folder, "text")
    return made, folder


@pytest.fixture
def hand_in(week, tmp_path):
    """Fills in a student's own sheet, changes it, and saves it under a path."""
    made, folder = week

    def hand_in(name, path="{}.csv", change=lambda sheet: sheet, **options):
        task = made.tasks[name]
        sheet = pd.read_csv(folder / "sheets" / f"{task.stem}.csv", index_col=0)
        sheet.iloc[1:] = solved(task)[1:].round(3)
        path = tmp_path / "in" / path.format(task.stem)
        path.parent.mkdir(parents=True, exist_ok=True)
        sheet = change(sheet)
        (sheet.to_excel if path.suffix == ".xlsx" else sheet.to_csv)(path, **options)

    return hand_in


def grade(week, tmp_path, name="Ada Lovelace"):
    row = ppl_em.mark(week[1], tmp_path / "in").grades.set_index("name").loc[name]
    return row["status"], row["right"]


def test_a_class_is_marked_and_no_bad_file_stops_it(week, hand_in, run, tmp_path):
    hand_in(NAMES[0], "lovelaceada_LATE_123_456_{}-1.csv", sep=";", decimal=",")
    hand_in(NAMES[1], "李航_77_assignsubmission_file_/my answers.xlsx", startrow=2, startcol=1)
    hand_in(NAMES[2], change=lambda sheet: sheet.replace(sheet.iloc[2, 1], 0.9))
    hand_in(NAMES[4], "Li_Hang.csv", change=lambda sheet: sheet[:2])
    hand_in(NAMES[5], "{}.csv", encoding="utf-16")
    hand_in(NAMES[0], "stranger.csv")
    (tmp_path / "in" / ".DS_Store").write_bytes(b"\0")
    for _ in range(2):  # its own feedback is not taken for sheets
        status, out, _ = run("mark", week[1], "in", "--out", "in/marks")
    grades = pd.read_csv(tmp_path / "in/marks/grades.csv")
    assert [*grades] == ["name", "status", "right", "asked", "first_wrong_step", "slip"]
    assert [*grades["name"]] == [name.replace("=", "'=") for name in NAMES]
    assert " ".join(grades["status"]) == "correct correct wrong missing unfinished unreadable"
    assert ([*grades["right"]], {*grades["asked"]}) == ([8, 8, 7, 0, 4, 0], {8})
    assert [*grades["first_wrong_step"].dropna()] == [2]
    problems = (tmp_path / "in/marks/problems.txt").read_text("utf-8")
    assert (status, problems in out) == (0, True)
    assert re.fullmatch(
        "Missing: Li\nUnknown: stranger.csv.*\nUnreadable: Zoë.*UTF-8.*\n", problems
    )
    feedback = [path.read_text("utf-8") for path in tmp_path.glob("in/marks/feedback/*.txt")]
    assert len(feedback) == len(NAMES)
    assert max(len(text.splitlines()) for text in feedback) < 12


def changed(row, column, by):
    def change(sheet):
        sheet.iloc[row, column] += by
        return sheet

    return change


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda sheet: sheet.iloc[:, ::-1], ("correct", 8)),
        (lambda sheet: sheet.assign(working=1.25, remark="fine"), ("correct", 8)),
        (lambda sheet: sheet[1:], ("correct", 8)),
        (lambda sheet: sheet.iloc[:, :3], ("unfinished", 6)),
        (lambda sheet: sheet.drop("step 1"), ("unfinished", 4)),
        (lambda sheet: sheet[:1], ("unfinished", 0)),
        (lambda sheet: sheet.iloc[:, :2], ("unreadable", 0)),
        (changed(0, 0, 0.1), ("wrong", 7)),
        (changed(1, 1, 0.003), ("wrong", 7)),
        (changed(1, 2, 3), ("wrong", 7)),
        (changed(2, 3, 0.01), ("wrong", 7)),
    ],
)
def test_a_sheet_is_marked_against_what_was_set(week, hand_in, tmp_path, change, expected):
    hand_in(NAMES[0], change=change)
    assert grade(week, tmp_path) == expected


def test_too_few_decimals_do_not_pass(week, hand_in, tmp_path):
    hand_in(NAMES[0], change=lambda sheet: sheet.round({"π": 1}))
    assert ppl_em.mark(week[1], tmp_path / "in").grades["slip"][0] == "too_few_digits"


def test_of_two_sheets_that_differ_neither_is_marked(week, hand_in, tmp_path):
    shutil.copytree(week[1] / "sheets", tmp_path / "in/blank")
    shutil.copytree(week[1] / "data", tmp_path / "in/data")
    hand_in(NAMES[0])
    hand_in(NAMES[0], "{}.xlsx")
    assert grade(week, tmp_path) == ("correct", 8)
    hand_in(NAMES[0], "{} (1).csv", changed(1, 1, 0.1))
    assert grade(week, tmp_path) == ("unreadable", 0)


def test_a_sheet_in_another_students_folder_is_nobodys(week, hand_in, tmp_path):
    hand_in(NAMES[0], "Li_77_assignsubmission_file_/{}.csv")
    book = ppl_em.mark(week[1], tmp_path / "in")
    assert {*book.grades["status"]} == {"missing"}
    assert "both Ada Lovelace and Li" in book.problems[-1]


@pytest.mark.parametrize(
    ("name", "path", "owner"),
    [
        ("Li Hang", "hw1_Li_Hang.csv", "Li Hang"),
        ("Li Hang", "Li_Hang_12_assignsubmission_file_/mine.csv", "Li Hang"),
        ("Li Hang", "Hang_Li_12/{}.csv", "Li Hang"),
        ("Li", "Li_12_file/mine.csv", "Li"),
        ("Li Hang", "Hang_Li.csv", None),
        ("Li", "Li Hang_12/{}.csv", None),
        ("Zoë O'Neil", "Li_12/{}.csv", None),
    ],
)
def test_a_part_of_a_name_gives_no_sheet_to_another(week, hand_in, tmp_path, name, path, owner):
    hand_in(name, path)
    book = ppl_em.mark(week[1], tmp_path / "in")
    marked = {name: each.status for name, each in book.students.items() if each.marking}
    assert marked == ({owner: "correct"} if owner else {})


@settings(max_examples=20, deadline=None)
@given(
    st.sampled_from([("binomial", "π,p,q"), ("poisson", "a,b,c"), ("normal", "w,m1,m2,s,t")]),
    st.booleans(),
    st.sampled_from(["html", "latex", "markdown", "text"]),
    st.sampled_from([None, "weights=Dirichlet(3,2)"]),
    st.integers(1, 3),
    st.integers(0, 99),
)
def test_what_we_print_reads_back_as_right(tmp_path_factory, kind, named, form, prior, steps, seed):
    folder = tmp_path_factory.mktemp("printed")
    options = {"family": kind[0], "symbols": kind[1] if named else None, "prior": prior}
    made = ppl_em.homework(["Ada"], steps=steps, seed=seed, **options)
    made.save(folder, form)
    task = made.tasks["Ada"]
    for part, status in [("keys", "correct"), ("handouts", "unfinished"), ("sheets", "unfinished")]:
        assert [*ppl_em.mark(folder, folder / part).grades["status"]] == [status]
        (path,) = (folder / part).glob("Ada*")
        assert ppl_em.check(task.data, path, **options).status == status


def test_a_prior_sets_map_em_and_the_key_has_three_estimates(tmp_path):
    made = ppl_em.homework(["Ada"], prior="p=Beta(3,3)")
    made.save(tmp_path / "hw")
    task, answers = made.tasks["Ada"], made.answers.iloc[0]
    for name, extra in [("MLE", 0), ("MAP", 2)]:
        found = answers.filter(like=f"{name}:").to_numpy(float)
        assert found == pytest.approx(solved(task, 300, extra)[-1], abs=1e-5)

    w, p, q = np.meshgrid(*[grid := np.linspace(0, 1, 101)] * 3, indexing="ij", sparse=True)
    density = stats.beta.pdf(p, 3, 3) * stats.beta.pdf(q, 3, 3)
    for heads, flips in task.data.rows.to_numpy():
        chances = (stats.binom.pmf(heads, flips, each) for each in (p, q))
        density = density * (w * next(chances) + (1 - w) * next(chances))
    density = integrate.simpson(density, x=grid, axis=0)
    lower = (density * np.minimum(p, q)[0]).sum() / density.sum()
    assert answers["posterior mean: p[1]"] == pytest.approx(lower, abs=2e-4)
    assert re.search(r"MLE.*\n +MAP.*\n +posterior mean +0", made.key("Ada"))

    (tmp_path / "in").mkdir()
    for extra, slip in [(2, None), (0, "no_prior")]:
        np.savetxt(tmp_path / "in" / "Ada.csv", solved(task, 1, extra), "%.3f", ",")
        marking = ppl_em.mark(tmp_path / "hw", tmp_path / "in").students["Ada"].marking
        assert (marking.correct, marking.slip) == (slip is None, slip)


@pytest.mark.parametrize(
    ("family", "prior"), [("binomial", "p[1]=Beta(2,8)"), ("normal", "weights=Dirichlet(2)")]
)
def test_the_keys_command_carries_the_whole_prior(run, tmp_path, family, prior):
    ppl_em.homework(["Ada"], family=family, prior=prior).save(tmp_path, "markdown")
    (key,) = tmp_path.glob("keys/Ada*")
    command = re.search("run: ppl-em (.*)", key.read_text("utf-8"))[1].replace("\\", "")
    assert (
        "Every step is right" in run(*shlex.split(command.replace("STEPS", f"keys/{key.name}")))[1]
    )


def test_wrong_folders_are_refused(week, run, tmp_path):
    assert "homework.json" in run("mark", ".", ".", "--out", "marks")[2]
    assert "not a folder" in run("mark", week[1], "in.zip", "--out", "marks")[2]
    assert not (tmp_path / "marks").exists()
