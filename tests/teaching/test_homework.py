"""Homework: a task that belongs to the name, can be done, and is marked by its own key."""

import html
import json
import os
import re
import shlex
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ppl_em
from ppl_em.teaching.roster import file_stem, read_roster

NAMES = ["Ada Lovelace", "李航", "Zoë <b>O'Neil</b>", "../CON", "=1+1", "li", "LI"]


def task(name, roster=(), **options):
    made = ppl_em.homework([*roster, name], **options)
    return [*made.answers.iloc[-1]], [*made.tasks.values()][-1].data.rows.to_numpy().tolist()


def test_a_task_depends_on_the_name_and_the_seed_alone():
    assert task("Zoë B") == task(unicodedata.normalize("NFD", " Zoë  B"), NAMES[:2])
    assert task("Zoë B")[1] not in (task("Zoë B", seed=1)[1], task("Zoe B")[1])


@pytest.mark.parametrize("family", ["binomial", "poisson", "normal"])
def test_the_files_agree_with_scipy_and_the_keys_command_marks_them(
    run, tmp_path, monkeypatch, family
):
    (tmp_path / "class.txt").write_text("\n".join(NAMES), encoding="utf-8")
    assert run("homework", "class.txt", "--out", "hw", "--family", family, "--steps", 2)[0] == 0
    monkeypatch.chdir(folder := tmp_path / "hw")
    answers = pd.read_csv("answers.csv")
    assert [*answers["name"]] == [name.replace("=", "'=") for name in NAMES]
    assert len({stem.lower() for stem in answers["file"]}) == len(NAMES)
    for _, row in answers.iterrows():
        rows = pd.read_csv(f"data/{row['file']}.csv").to_numpy()
        w, *others = start = [*map(float, row["start"].split(","))]
        x, mean = rows[:, :1], others[:2]
        if family == "binomial":
            density = stats.binom.pmf(x, rows[:, 1:], mean)
        else:
            density = (
                stats.norm.pdf(x, mean, others[2:]) if others[2:] else stats.poisson.pmf(x, mean)
            )
        joint = density * [w, 1 - w]
        assert joint.min() > 1e-7
        r = joint / joint.sum(axis=1, keepdims=True)
        sizes = rows[:, 1] @ r if family == "binomial" else r.sum(axis=0)
        first = row.filter(like="step 1").to_numpy(float)
        assert first[:3] == pytest.approx([r[:, 0].mean(), *(x[:, 0] @ r / sizes)], abs=1e-6)

        handout, key = (
            (folder / f"{part}/{row['file']}.html").read_text("utf-8")
            for part in ("handouts", "keys")
        )
        answer = f">{x[:, 0] @ r[:, 0] / sizes[0]:.4f}<"
        assert answer in key
        assert answer[:-3] not in handout
        assert "<b>" not in handout + key
        steps = [[*start, np.nan], first, row.filter(like="step 2").to_numpy(float)]
        pd.DataFrame(steps).round(3).to_csv("STEPS", header=False, index=False)
        command = shlex.split(html.unescape(re.search("run: ppl-em (.*?)</p>", key)[1]))
        assert json.loads(run(*command, "--json")[1])["correct"]
    for stem in answers["file"][:2]:
        result = ppl_em.assess(f"data/{stem}.csv", family=family)
        assert not {"not_identified", "collapsed"} & {each.code for each in result.findings}


@pytest.mark.parametrize(
    ("text", "options", "names"),
    [
        ("Lovelace, Ada\nLi, Hang\n\n", {}, ["Lovelace, Ada", "Li, Hang"]),
        ("Name\nLovelace, Ada\nLi\n", {}, ["Lovelace, Ada", "Li"]),
        ('\ufeffID,Student name,Email\n7,"Li, Hang",h@example.org\n', {}, ["Li, Hang"]),
        ("Stats 101\nFirst name;Surname;ID number\nAda;Lovelace;1\n", {}, ["Ada Lovelace"]),
        (
            "学号\t姓名\n001\t李航\n002\t李航\n",
            {"column": ["姓名", "学号"]},
            ["李航 001", "李航 002"],
        ),
        ("Ann\nBo\nNo\nCy\n", {}, ["Ann", "Bo", "No", "Cy"]),
        ('Ann,,\n"O""Neil, Bo",,\n,,\n', {}, ["Ann", 'O"Neil, Bo']),
        ('name;notes\nAnn\u200b;"a,b,\nc,d,e"\nBo;\n', {}, ["Ann", "Bo"]),
        ("```csv\nName,ID\nAnn,1\n```\n", {}, ["Ann"]),
        ("NA\nNull\n007\n", {}, ["NA", "Null", "007"]),
    ],
)
def test_a_roster_is_read_as_people_save_it(tmp_path, text, options, names):
    (tmp_path / "class.csv").write_text(text, encoding="utf-8")
    assert read_roster(tmp_path / "class.csv", **options) == names


def test_a_roster_may_be_a_workbook(tmp_path):
    pd.DataFrame({"id": [4, 5], "name": NAMES[:2]}).to_excel(tmp_path / "class.xlsx")
    assert read_roster(tmp_path / "class.xlsx") == NAMES[:2]


@given(st.text(min_size=1, max_size=200))
def test_any_name_makes_a_safe_file_name(name):
    stem = file_stem(name)
    assert len(stem.encode()) < 200
    assert not re.search(r"""^-|[\x00-\x20./\\:*?"'<>|$&;]""", stem)


def test_a_new_run_replaces_its_own_files_and_no_others(tmp_path):
    ppl_em.homework(NAMES[:3]).save(tmp_path)
    (tmp_path / "keys" / "my-notes.txt").write_text("mine")
    ppl_em.homework(NAMES[:1], seed=1, symbols="π,p,q").save(tmp_path, "latex")
    key, notes = sorted((tmp_path / "keys").glob("[!.]*"))
    assert notes.read_text() == "mine"
    assert r"\pi" in key.read_text("utf-8")
    key.write_text("marked")
    before = (tmp_path / "answers.csv").read_bytes()
    with pytest.raises(ppl_em.InputError, match="has been changed"):
        ppl_em.homework(NAMES[:1]).save(tmp_path, "latex")
    assert (tmp_path / "answers.csv").read_bytes() == before


def test_a_late_student_alone_does_not_replace_the_class(tmp_path):
    ppl_em.homework(NAMES[:2]).save(tmp_path)
    with pytest.raises(ppl_em.InputError, match="other students"):
        ppl_em.homework(NAMES[2:3]).save(tmp_path)
    ppl_em.homework(NAMES[:3]).save(tmp_path)
    assert len([*(tmp_path / "keys").glob("[!.]*")]) == 3


def test_new_handouts_never_stand_beside_the_old_tasks(tmp_path, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def unless_open(source, path, replace=os.replace):
        if path.name == held:
            raise PermissionError(13, "Access is denied")
        replace(source, path)

    ppl_em.homework(NAMES[:2]).save(tmp_path, "text")
    before = contents()
    monkeypatch.setattr(os, "replace", unless_open)
    for held in ("answers.csv", f"{file_stem(NAMES[0])}.txt"):
        with pytest.raises(ppl_em.InputError, match=f"{held}: Access"):
            ppl_em.homework(NAMES[:1], seed=1).save(tmp_path, "text")
        assert contents() == before


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Li\nLi\n", [], "twice"),
        ("name\n", [], "not 0"),
        ("Who,Group\nAnn,1\nBo,2\n", [], "--column"),
        ("name,id\nLee, Ann,1\n", [], "more cells"),
        ('name,id\n"Ann,1\nBo,2\n', [], "never closed"),
        ("Li\n", ["--flips", 2], "identify two coins"),
        ("Li\n", ["--family", "latent-class"], "binomial, poisson, normal"),
        ("Li\n", ["--column", "id"], "no header"),
        ("Li\n", ["--symbols", "a,b"], "takes 3"),
    ],
)
def test_bad_input_writes_nothing(run, tmp_path, text, options, message):
    (tmp_path / "class.txt").write_text(text)
    status, _, error = run("homework", "class.txt", "--out", "hw", *options)
    assert (status, message in error, (tmp_path / "hw").exists()) == (2, True, False)


def test_a_student_who_keeps_the_figures_that_the_handout_asks_for_passes():
    week = ppl_em.homework(NAMES, family="poisson")
    figures = {"four": 4, "five": 5, "six": 6}[re.search(r"Keep\s(\w+)", week.handout("li"))[1]]
    kept = np.vectorize(lambda value: float(f"{value:.{figures}g}"))
    for each in week.tasks.values():
        x, (w, *rates) = each.data.rows.to_numpy(), each.start
        joint = kept(stats.poisson.pmf(x, rates) * [w, 1 - w])
        r = kept(joint / kept(joint.sum(axis=1, keepdims=True)))
        sizes = kept(r.sum(axis=0))
        row = [f"{value:.3f}" for value in kept([sizes[0] / len(x), *(kept(x[:, 0] @ r) / sizes)])]
        assert ppl_em.check(each.data, [row], family="poisson", start=each.start).correct
