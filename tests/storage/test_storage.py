import csv
import json
import os
import shutil
import signal

import pandas as pd
import pytest
import xarray as xr

import ppl_em
from ppl_em.folder import write_folder


@pytest.fixture(scope="module")
def saxony():
    return ppl_em.compare(ppl_em.example("saxony"), bootstrap=20)


@pytest.fixture
def saved(saxony, tmp_path):
    return saxony.save(tmp_path / "out", report=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_results_load_back_whole(saxony, saved):
    loaded = ppl_em.load(saved)

    assert loaded.to_json() == saxony.to_json() == json.loads((saved / "results.json").read_text())
    assert loaded.posterior.identical(saxony.posterior)
    assert loaded.memberships().equals(saxony.memberships())
    assert loaded.data.rows.equals(saxony.data.rows)


def test_saving_runs_no_bootstrap_and_the_loaded_result_still_gives_them(tmp_path, monkeypatch):
    result = ppl_em.compare(ppl_em.simulate("0.4,0.2,0.8", 100), methods="mle", seed=7)
    with monkeypatch.context() as patch:
        patch.setattr("ppl_em.intervals.bootstrap.bootstrap", lambda *_, **__: 1 / 0)
        ppl_em.load(result.save(tmp_path)).save(tmp_path, report=False)
    stored = json.loads((tmp_path / "results.json").read_text())["mle"]["intervals"]
    opened = ppl_em.load(tmp_path).to_json()

    assert opened == result.to_json()
    for kind, parametric in (("parametric bootstrap", True), ("nonparametric bootstrap", False)):
        refits = ppl_em.bootstrap(result.mle, 200, parametric=parametric, seed=7)
        assert opened["mle"]["intervals"][kind]["p"]["lower"] == [*refits.interval[0, 2:4]]
        assert stored[kind]["p"]["lower"] == [None, None]
        assert "--bootstrap" in stored[kind]["p"]["withheld"][0]
    result.save(tmp_path, report=False)  # now that they have been read
    assert json.loads((tmp_path / "results.json").read_text()) == opened


def test_a_second_save_replaces_the_first_even_while_it_is_open(saxony, saved):
    with xr.open_datatree(saved / "posterior.nc", engine="h5netcdf") as tree:
        assert tree["posterior"]["p"].mean() == pytest.approx(0.545, abs=0.005)
        ppl_em.load(saved).save(saved)

    assert sum(map(len, contents(saved).values())) < 10e6
    ppl_em.assess(ppl_em.example("three-flips")).save(saved, report=False)
    assert ppl_em.load(saved).data.observations == 3
    assert not {"posterior.nc", "report.html"} & contents(saved).keys()


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError("disk full")])
def test_a_failed_save_leaves_the_earlier_results(saved, monkeypatch, failure):
    def fail(*arguments):
        raise failure

    before = contents(saved)
    monkeypatch.setattr("ppl_em.storage.results.write_csv", fail)
    with pytest.raises((KeyboardInterrupt, ppl_em.InputError)):
        ppl_em.assess(ppl_em.example("three-flips")).save(saved, report=False)

    assert contents(saved) == before


def test_ctrl_c_waits_until_every_file_is_in_place(tmp_path, monkeypatch):
    replace = os.replace
    monkeypatch.setattr(
        os, "replace", lambda *paths: (signal.raise_signal(signal.SIGINT), replace(*paths))
    )
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, {name: lambda path: path.write_text("new") for name in "ab"})

    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text() == "new"


@pytest.mark.parametrize("name", ["summary.csv", "report.html"])
def test_a_users_file_is_never_overwritten(saxony, saved, name):
    (saved / name).write_text("my own work")
    before = contents(saved)
    with pytest.raises(ppl_em.InputError, match=name):
        saxony.save(saved, report=False)

    assert contents(saved) == before


@pytest.mark.parametrize("name", ["results.json", "state.nc", "posterior.nc"])
def test_damage_is_named(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:900])

    with pytest.raises(ppl_em.InputError, match=f"{name} is damaged"):
        ppl_em.load(saved)


def test_files_of_different_runs_are_not_taken_for_one(saved, tmp_path):
    other = ppl_em.assess(ppl_em.example("three-flips")).save(tmp_path / "other", report=False)
    shutil.copy(other / "state.nc", saved)

    with pytest.raises(ppl_em.InputError, match="different runs"):
        ppl_em.load(saved)


def test_newer_and_missing_results_are_explained(saved):
    (saved / "results.json").write_text('{"format": 3}')

    with pytest.raises(ppl_em.InputError, match="newer ppl-em"):
        ppl_em.load(saved)
    with pytest.raises(ppl_em.InputError, match="no saved results"):
        ppl_em.load(saved.parent)


def test_memberships_keep_the_users_rows_and_their_text_stays_text(tmp_path):
    table = pd.DataFrame(
        {"id": ["007", "=1+1", "-5", "正"], "heads": [9, 1, 9, 0], "flips": 10, "@note": "+x"}
    )
    ppl_em.assess(table).save(tmp_path, report=False)
    with (tmp_path / "memberships.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)

    assert header == ["id", "heads", "flips", "'@note", "mle[1]", "mle[2]", "likeliest"]
    assert [row[0] for row in rows] == ["007", "'=1+1", "-5", "正"]
    assert [round(float(row[-2])) for row in rows] == [1, 0, 1, 0]
