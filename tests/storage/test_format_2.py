"""Everything in a result comes back, and xarray alone can read it."""

import json
from dataclasses import dataclass, field, fields, is_dataclass, replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import ppl_em
from ppl_em.findings import Finding
from ppl_em.methods.job import Method
from ppl_em.model.families import Binomial
from ppl_em.model.priors import DefaultPrior
from ppl_em.model.uncertainty import OnDemand
from ppl_em.storage import records
from ppl_em.storage.netcdf import read_netcdf, write_netcdf

COINS = ppl_em.example("do-batzoglou")


def assert_same(new, old):
    assert type(new) is type(old) or isinstance(old, np.generic | OnDemand | DefaultPrior)
    if isinstance(old, pd.DataFrame):
        pd.testing.assert_frame_equal(new, old, check_exact=True)
    elif isinstance(old, ppl_em.Family):
        assert_same(vars(new), vars(old))
    elif is_dataclass(old):
        for each in fields(old):
            assert_same(getattr(new, each.name), getattr(old, each.name))
    elif isinstance(old, dict | OnDemand):
        assert list(new) == list(old)
        assert_same([*new.values()], [*old.values()])
    elif isinstance(old, list | tuple):
        for pair in zip(new, old, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(new, old, strict=True)


def round_trip(result, folder):
    loaded = ppl_em.load(result.save(folder, report=False))
    assert_same(loaded, result)
    assert loaded.to_json() == result.to_json()
    return loaded


def jitter(job):
    rng, params = np.random.default_rng(0), job.mle.params
    draws = {
        name: value * rng.uniform(0.9, 1, (2, 30, *value.shape)) for name, value in params.items()
    }
    extra = {"corrected_sd": np.ones(len(job.model.mixture.quantities))}
    own = {"bound": np.arange(7.0), "weights": np.eye(3), "a/b": np.array([True]), "no": np.ones(0)}
    return replace(job.distribution(draws, elbo=-np.inf), extra_columns=extra, arrays=own)


OWN = [
    Method("data", "Rounded", lambda job: job.estimate(job.mle.params, rounds=3)),
    Method("a/b", "Jittered", jitter),
    Method("never", "Never", jitter, lambda model: "it is never run"),
]


@pytest.fixture(scope="module")
def result():
    return ppl_em.compare(COINS, methods=["mle", "gibbs", *OWN], draws=30, bootstrap=20)


@pytest.fixture(scope="module")
def small():
    return ppl_em.assess(COINS, starts=2)


def test_every_kind_of_answer_comes_back_with_the_same_report(result, tmp_path):
    loaded = ppl_em.load(result.save(tmp_path))

    assert_same(loaded, result)
    assert loaded.exact and "exact" not in loaded.fits and loaded.estimate is loaded.mle
    assert loaded.to_json() == result.to_json()
    assert loaded.html() == result.html() == (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_estimate_that_is_not_among_the_fits(tmp_path):
    result = ppl_em.compare(COINS, methods="exact", prior="weights=Dirichlet(2,9)")
    loaded = round_trip(replace(result, predictions=None), tmp_path)

    assert loaded.exact is loaded.fits["exact"] and loaded.mle is None
    assert loaded.estimate.model.mixture.flat and not loaded.mixture.flat


def test_xarray_alone_reads_it(result, tmp_path):
    with xr.open_datatree(result.save(tmp_path, report=False) / "state.nc") as tree:
        tree.load()
    model, text = json.loads(tree.attrs["model"]), json.dumps(tree.attrs)

    assert model["mixture"]["family"]["name"] == "binomial"
    assert model["mixture"]["prior"]["components"]["name"] == "Beta"
    assert tree["mle"]["p"].sel(component="2") == result.mle.params["p"][1]
    assert tree["gibbs"]["p"].dims == ("chain", "draw", "component")
    table = tree["gibbs"]["summary"]
    assert table.sel(statistic="sd", quantity="p[1]") == result.summary()["gibbs_sd"]["p[1]"]
    assert tree["data"]["values"].sel(column="heads").values.tolist() == [4, 5, 7, 8, 9]
    assert not any(name in text for name in ("Binomial", "Fit", "Draws", "Mixture", "Uncertainty"))


def test_rows_keep_their_dtypes_and_names(small, tmp_path):
    days = pd.date_range("2020-03-27", periods=5)
    rows = pd.DataFrame(
        {
            "a/b": np.arange(5, dtype=np.int8),
            "": [True, False, True, True, False],
            "@kind": ["007", None, "正", "nan", "a\0b"],
            "mixed": pd.Series([2, "2", 2.5, None, True], dtype=object),
            "gaps": pd.Series(["a", np.nan, "b", "a", np.nan], dtype=object),
            "whole": pd.array([2**62 + 1, None, 3, 4, 5], dtype="Int64"),
            "yes": pd.array([True, None, False, True, True], dtype="boolean"),
            "text": pd.array(["a", None, "b", "a", ""], dtype="string"),
            "grade": pd.Categorical(list("bab?b"), ["c", "b", "a", "?"], ordered=True),
            "band": pd.cut([1, 2, 3, 4, 9], [0, 2, 5]),
            "day": days,
            "zoned": days.tz_localize("Europe/Paris"),
            "month": days.to_period("M"),
            "wait": days - days[0],
            7: np.float32(0.1),
        }
    )
    rows = pd.concat([rows, rows[["day"]]], axis=1)
    plain = records.describe_model(
        replace(small.model, data=replace(small.data, written_rows=rows))
    )
    write_netcdf(tmp_path / "state.nc", plain, small)

    assert_same(records.restore_model(read_netcdf(tmp_path / "state.nc")).data.written_rows, rows)


@settings(max_examples=15)
@given(
    st.dictionaries(
        st.text(),
        arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)),
    )
)
def test_any_arrays_come_back(small, tmp_path_factory, lesson):
    result = replace(small, lesson_arrays={name: array.T for name, array in lesson.items()})
    loaded = ppl_em.load(result.save(tmp_path_factory.mktemp("out"), report=False))

    assert_same(loaded.lesson_arrays, result.lesson_arrays)


def test_a_field_that_is_added_later_takes_its_default(small, tmp_path, monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Later(ppl_em.Fit):
        doubts: tuple[Finding, ...] = field(default=(), kw_only=True)

    small.save(tmp_path, report=False)
    monkeypatch.setitem(records.RECORDS, "search", Later)
    loaded = ppl_em.load(tmp_path)
    assert loaded.mle.doubts == ()

    fit = replace(loaded.mle, doubts=(Finding("a", "b", "c"),))
    round_trip(replace(loaded, estimate=fit, fits={"mle": fit}), tmp_path)


def test_a_variant_of_a_built_in_family_is_told_from_it(small, tmp_path):
    def define():
        class Tilted(Binomial):
            def __init__(self):
                self.words = ppl_em.Words(component="urn")
                self.own = [1, (2.5, "x")], {3: np.arange(4), "@kind": None}, np.array(["a", "bc"])

        return Tilted

    first = define()
    result = ppl_em.assess(COINS, family=first(), starts=2)
    round_trip(result, tmp_path / "variant")
    round_trip(small, tmp_path / "plain")

    latest = define()
    assert type(ppl_em.load(tmp_path / "variant").mixture.family) is latest
    first.__name__ = latest.__name__ = "Gone"
    with pytest.raises(ppl_em.InputError, match="family 'binomial', in your variant 'tilted'"):
        ppl_em.load(tmp_path / "variant")


def test_a_family_with_its_own_columns_a_matrix_and_no_conjugate_prior(tmp_path):
    class Grid(ppl_em.Family):
        layout, outcome_columns = ("a", "b", "c", "d"), slice(4)
        coords = {"side": ("left", "right")}  # noqa: RUF012
        parameters = (ppl_em.Parameter("m", ppl_em.Support.REAL, "mean", "m", ("side", "side")),)

        def log_kernel(self, params, statistics):
            means = params["m"].reshape(*params["m"].shape[:-2], 1, 4)
            return -0.5 * np.square(statistics[..., None, :, :] - means).sum(axis=-1)

        def maximise(self, totals, prior, held):
            means = totals["sums"] / totals["size"][..., None]
            return {"m": means.reshape(*means.shape[:-1], 2, 2)}

        def draw(self, params, design, rng):
            return rng.normal(params["m"].reshape(-1, 4))

    values = np.random.default_rng(0).normal(np.repeat([[0], [4]], 15, axis=0), size=(30, 4))
    result = ppl_em.assess(pd.DataFrame(values, columns=list("abcd")), family=Grid(), starts=2)
    round_trip(result, tmp_path)

    assert isinstance(result.mixture.prior.components, dict)
    with xr.open_dataset(tmp_path / "state.nc", group="mle") as group:
        assert group["m"].sel(side="left", side_2="right")[1] == result.mle.params["m"][1, 0, 1]
    Grid.name = "another"
    with pytest.raises(ppl_em.InputError, match="family 'grid'; define or import it"):
        ppl_em.load(tmp_path)


def test_an_attribute_that_is_code_is_refused_and_nothing_is_written(tmp_path):
    class Linked(Binomial):
        def __init__(self):
            self.link = np.log

    with pytest.raises(ppl_em.InputError, match="numbers, text or arrays"):
        ppl_em.assess(COINS, family=Linked(), starts=2).save(tmp_path, report=False)
    assert not list(tmp_path.iterdir())
