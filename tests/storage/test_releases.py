"""What each release saved still opens. See write_format_*.py for how the files were made."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ppl_em

HERE = Path(__file__).parent
EM = ["em", "map-em", "trace", "not-identified", "written-counts"]
COMPARED = ["counts", "labels", "fixed", "no-map", "poisson", "normal", "shared-variance"]
COMPARED += ["latent-class", "exponential"]


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(HERE / "format_1.zip", tmp_path / "old")
    return tmp_path / "old"


def assert_contains(new, old, where=""):
    if isinstance(old, dict):
        for key, value in old.items():
            assert_contains(new[key], value, f"{where}/{key}")
    elif isinstance(old, list):
        for place, pair in enumerate(zip(new, old, strict=True)):
            assert_contains(*pair, f"{where}/{place}")
    else:  # summaries of the draws are worked out again, by whichever versions are installed
        assert new == (pytest.approx(old, rel=1e-9) if isinstance(old, float) else old), where


@pytest.mark.parametrize("name", EM + COMPARED)
def test_every_value_comes_out_again_and_can_be_drawn_and_saved(old, name):
    defined = runpy.run_path(str(HERE / "exponential.py")) if name == "exponential" else None
    folder = old / name
    stored, loaded = json.loads((folder / "results.json").read_text()), ppl_em.load(folder)
    shares = pd.read_csv(folder / "memberships.csv")[loaded.memberships().columns]

    assert stored["format"] == 1
    assert_contains(loaded.to_json(), stored | {"format": 2})
    np.testing.assert_allclose(loaded.memberships(), shares, atol=1e-9)
    assert not defined or type(loaded.mixture.family) is defined["Exponential"]

    again = ppl_em.load(loaded.save(folder))
    assert not (folder / "state.npz").exists()
    assert again.to_json() == loaded.to_json()
    assert again.html() == (folder / "report.html").read_text(encoding="utf-8")


SECOND = ["em", "trace", "all-methods", "normal", "columns", "latent-class", "answers"]
SECOND += ["exponential", "groups", "logistic", "linear", "poisson", "weights-by", "own-model"]


@pytest.mark.parametrize("name", SECOND)
def test_every_kind_of_model_in_format_2_opens_whole(tmp_path, name):
    shutil.unpack_archive(HERE / "format_2.zip", tmp_path)
    defined = runpy.run_path(str(HERE / "exponential.py")) if name == "exponential" else None
    folder = tmp_path / name
    stored, loaded = json.loads((folder / "results.json").read_text()), ppl_em.load(folder)
    shares = pd.read_csv(folder / "memberships.csv").iloc[:, -2:]

    assert_contains(loaded.to_json(), stored)
    np.testing.assert_allclose(loaded.memberships()[shares.columns], shares, atol=1e-9)
    assert not defined or type(loaded.mixture.family) is defined["Exponential"]
    assert ppl_em.load(loaded.save(folder)).to_json() == loaded.to_json()


def test_counts_of_rows_are_found_again(old):
    def counts(name):
        return ppl_em.load(old / name).data.row_counts

    assert counts("counts").tolist() == [3, 2, 0, 1, 4, 2]
    assert counts("written-counts").tolist() == [1200, 2, 30, 700]
    assert counts("em").sum() == 6115
    assert counts("labels") is None


def test_predictions_follow_their_observations_into_the_order_of_the_rows(old):
    new = ppl_em.load(old / "counts").posterior
    heads = new["observed_data"]["heads"].values
    by_cell = np.argsort(heads, kind="stable")

    assert heads.tolist() == [9, 9, 9, 1, 1, 9, 0, 0, 0, 0, 2, 2]
    with xr.open_datatree(old / "counts" / "posterior.nc", engine="h5netcdf") as stored:
        for group in ("observed_data", "posterior_predictive"):
            assert np.array_equal(new[group]["heads"][..., by_cell], stored[group]["heads"])


def test_what_was_implied_is_now_stated(old):
    result, trace = ppl_em.load(old / "no-map"), ppl_em.load(old / "trace").estimate.trace

    assert list(result.fits) == ["mle", "posterior"] and list(result.skipped) == ["map"]
    assert result.estimate is result.mle and result.exact.params["p"].shape == (1, 4_000, 2)
    assert "profile likelihood" in result.uncertainty.default.note
    assert trace[1].params["p"] == pytest.approx([0.71, 0.58], abs=0.005)  # Do and Batzoglou


@pytest.mark.parametrize("release", ["format_1.zip", "format_2.zip"])
def test_a_study_opens_whole(tmp_path, run, release):
    shutil.unpack_archive(HERE / release, old := tmp_path / "old")
    study = ppl_em.load_study(old / "study")
    for name in ("replicates", "intervals", "scores", "standings"):
        stored = pd.read_csv(old / "study" / f"{name}.csv")
        numbers = stored.select_dtypes("number").dropna(axis=1, how="all")
        np.testing.assert_allclose(getattr(study, name)[numbers.columns].astype(float), numbers)

    assert run("report", old / "study")[0] == 0
    assert (old / "study" / "report.html").read_text(encoding="utf-8") == study.html()


def test_damage_is_named(old):
    (old / "em" / "state.npz").write_bytes((old / "em" / "state.npz").read_bytes()[:900])

    with pytest.raises(ppl_em.InputError, match=r"state\.npz is damaged"):
        ppl_em.load(old / "em")
