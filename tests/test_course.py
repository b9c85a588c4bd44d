"""Every lesson and solution runs, the site is built from them, and their words hold."""

import ast
import re
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import jupytext
import numpy as np
import pytest
from scipy import stats

COURSE = Path(__file__).parents[1] / "comparisons"
BUILD = runpy.run_path(str(COURSE / "build.py"))
LESSONS = BUILD["LESSONS"]
UNLABELLED = """() => [...document.querySelectorAll('.scroll tbody td:not(:first-child, .text)')]
    .filter(cell => cell.checkVisibility() && !cell.closest('table').tHead.checkVisibility())
    .filter(cell => !cell.querySelector('.heading').checkVisibility())
    .map(cell => cell.textContent)"""
each_lesson = pytest.mark.parametrize("script", LESSONS, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    """lesson("saxony") holds its variables, and lesson("saxony", 2) those after exercise 2."""
    sites = {}

    def variables(name, exercise=0):
        (script,) = (each for each in LESSONS if each.stem[3:] == name)
        if name not in sites:
            folder = tmp_path_factory.mktemp(name)
            sites[name] = folder, BUILD["build"](folder, [script])[0]
        folder, page = sites[name]
        return SimpleNamespace(**page.names[exercise], site=folder)

    return variables


def codes(result):
    return [finding.code for finding in result.findings]


@each_lesson
def test_a_lesson_makes_a_page_and_a_notebook_that_need_no_network(lesson, script):
    site = lesson(script.stem[3:]).site
    assert f'href="{script.stem}.html"' in (site / "index.html").read_text(encoding="utf-8")
    page = (site / f"{script.stem}.html").read_text(encoding="utf-8")
    assert len(page) < 1_000_000
    assert not re.search(r"<p>[^<]*\$", page), "a formula was not typeset"
    assert all(len(alt) > 15 for alt in re.findall(r'<img[^>]* alt="([^"]*)"', page))
    pages = {f"{each.stem}.html" for each in LESSONS}
    for name in (f"{script.stem}.html", "index.html"):
        text = (site / name).read_text(encoding="utf-8")
        for address in re.findall(r'(?:src|href)="(?!data:|#)([^"]+)"', text):
            assert address in pages or (site / address).is_file()


@pytest.fixture
def on_a_phone(lesson, visit, tmp_path):
    def open_lesson(name):
        site = lesson(name).site
        shutil.copy(site / "plotly.min.js", tmp_path)
        (page,) = site.glob(f"*_{name}.html")
        seen = visit(page.read_text(encoding="utf-8"), width=390)
        seen.unfold()
        return seen

    return open_lesson


@pytest.mark.parametrize("name", ["poisson", "em_or_bayes", "beta_blockers", "your_own_model"])
def test_on_a_phone_every_number_shows_under_a_heading(on_a_phone, name):
    seen = on_a_phone(name)
    assert seen.page.locator(".stacked").count() or name == "your_own_model"  # whose tables fit
    assert seen.page.evaluate(UNLABELLED) == []
    assert seen.page.evaluate("document.documentElement.scrollWidth") == 390
    assert seen.cut_off() == seen.console == []


def test_a_page_opened_as_a_file_downloads_its_notebook(on_a_phone):
    page = on_a_phone("the_bound").page
    with page.expect_download() as download:
        page.get_by_text("Download this lesson").click()
    assert download.value.suggested_filename == "03_the_bound.ipynb"
    notebook = jupytext.reads(download.value.path().read_text(encoding="utf-8"), fmt="ipynb")
    assert notebook.cells[0].source.startswith("# 3. Jensen's inequality")


@each_lesson
def test_a_lesson_has_the_form_that_the_readme_describes(script):
    cells = jupytext.read(script).cells
    words = [cell.source for cell in cells if cell.cell_type == "markdown"]
    assert words[0].startswith(f"# {int(script.name[:2])}. ")
    for heading in ("Question", "Result", "Exercises"):
        assert f"## {heading}" in "\n".join(words)
    exercises = [each for each in words if BUILD["EXERCISE"].search(each)]
    assert exercises
    assert all("<summary>Solution</summary>" in each for each in exercises)
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    for source in code + BUILD["SOLUTION"].findall("\n".join(words)):
        tree = ast.parse(source)
        if isinstance(tree.body[-1], ast.Expr):
            assert ast.unparse(tree.body[-1]).startswith(("show(", "print(")), "a script hides it"
        for node in ast.walk(tree):
            assert not isinstance(node, ast.Assert)
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "ppl_em." not in ast.unparse(node)


def test_a_lesson_run_as_a_script_prints_its_tables(capsys):
    runpy.run_path(str(next(COURSE.glob("*_the_bound.py"))), run_name="__main__")
    assert re.search(r"after the E-step +-11.3206 +-11.3206", capsys.readouterr().out)


def test_three_coins(lesson):
    main, again = lesson("three_coins"), lesson("three_coins", 2).again
    assert (main.ends["steps"] == 1).all()
    assert np.allclose(main.ends["overall"], 0.6)
    assert np.allclose(main.ends["log-likelihood"], 6 * np.log(0.6) + 4 * np.log(0.4))
    assert "not_identified" in codes(main.result)
    widths = again["upper"] - again["lower"]
    assert widths["overall"] < 0.03 < 0.3 < widths.drop("overall").min()


def test_step_by_step(lesson):
    main = lesson("step_by_step")
    assert np.allclose(main.step.after["p"], [13 / 16, 43 / 61])
    assert np.allclose(main.fit.params["p"], 7 / 9)
    assert np.allclose(main.trace[1].params["p"].round(2), [0.71, 0.58])
    assert np.allclose(main.trace[10].params["p"].round(2), [0.80, 0.52])
    assert np.allclose(main.counted.params["p"], [24 / 30, 9 / 20])
    assert lesson("step_by_step", 1).marking.correct
    of_a = lesson("step_by_step", 2).shares.query("component == 'A'")
    assert of_a.loc[of_a["second_coin"].idxmax(), "heads"] == 7


def test_the_bound(lesson):
    table, halfway, hard = (lesson("the_bound", n) for n in range(3))
    assert np.allclose(table.table["log_likelihood"], table.table["bound"] + table.table["kl"])
    assert table.table["bound"].is_monotonic_increasing
    assert halfway.old.log_likelihood < halfway.new.bound < halfway.new.log_likelihood
    assert [hard.gap, hard.formula] == pytest.approx([1.9924, 1.9924], abs=5e-5)


def test_starts_and_local_optima(lesson):
    main, saddle, three = (lesson("starts_and_local_optima", n) for n in range(3))
    assert all(fit.converged for fit in main.fits.values())
    assert np.allclose(main.ends["log-likelihood"][:3], [-30.848, -30.848, -31.243], atol=5e-4)
    assert np.isclose(*main.ends.loc["equal coins", ["p[1]", "p[2]"]])
    assert np.isclose(main.best.log_likelihood, main.ends["log-likelihood"].max())
    assert saddle.left < 10
    assert np.allclose(three.three.params["p"], [7 / 60, 41 / 80, 37 / 40], atol=0.005)
    assert all(peak[1] <= main.best.log_likelihood + 1e-6 for peak in three.peaks[1:])


def test_as_the_data_grow(lesson):
    main, flat, single = (lesson("as_the_data_grow", n) for n in range(3))
    assert main.gap[1280] < 0.1 * main.width[1280]
    assert main.gap[5] > 10 * main.gap[1280]
    assert np.allclose(flat.flat["mle"], flat.flat["map"], atol=1e-4)
    assert not np.allclose(flat.flat["mle"], flat.flat["mean"], atol=0.01)
    gaps = np.ptp(single.ridge[["mle", "map", "mean"]].to_numpy(), axis=1)
    assert gaps[-1] < 0.01 < gaps[:-1].min()


def test_label_switching(lesson):
    main, apart = lesson("label_switching"), lesson("label_switching", 2)
    assert abs(main.as_drawn[0] - main.as_drawn[1]) < 0.05
    assert np.allclose(main.means[["Gibbs", "NUTS"]], main.means[["exact"]], atol=0.03)
    assert np.allclose([main.lower, main.higher], [0.51, 0.79], atol=0.005)
    assert abs(apart.first - apart.second) > 0.7


def test_saxony(lesson):
    main, drawn = lesson("saxony"), lesson("saxony", 1).drawn
    assert main.data.observations == 6_115
    assert main.choice.best == 2
    assert main.choice.rival.bic < main.choice.table["bic"].min() - 2
    widths = main.table["mle_upper"] - main.table["mle_lower"]
    assert widths["overall"] < 0.01 < 0.3 < widths["weights[1]"]
    assert main.hasty.converged
    assert abs(main.hasty.weights[0] - main.result.mle.weights[0]) > 0.05
    assert (drawn.std() / drawn.mean()).diff()["spread"] < -0.05
    assert abs(lesson("saxony", 2).tried.weights[0] - main.result.mle.weights[0]) < 0.005


def test_poisson(lesson):
    main, prior = lesson("poisson"), lesson("poisson", 2)
    assert main.data.observations == 1_096
    assert main.variance > 1.1 * main.mean
    assert np.isclose(main.fit.summary()["overall"], main.mean)
    assert np.allclose(prior.derived, prior.step.after["rate"])


def test_normal_spikes(lesson):
    main, ties, shared = (lesson("normal_spikes", n) for n in range(3))
    assert main.data.observations == 82
    assert main.heights[0] < main.sound.log_likelihood < main.heights[-1]
    assert main.trapped.stop == "degenerate"
    assert main.cured.converged
    assert main.cured.params["sigma"].min() > 0.3
    assert "degenerate" in codes(ties.tied)
    assert ties.mended.params["sigma"].min() > 0.3
    assert not shared.shared.spikes


def test_latent_class(lesson):
    main, pair = lesson("latent_class"), lesson("latent_class", 2).pair
    assert main.data.observations == pair.model.data.observations == 118
    assert main.choice.best == 3
    assert (main.mle.loc["disputed", ["B", "E", "G"]] > 0.6).all()
    assert (main.mle.loc["disputed", ["C", "D", "F"]] < 0.1).all()
    assert main.mle.isin([0, 1]).to_numpy().sum() >= 10
    assert ((main.posterior > 0.01) & (main.posterior < 0.99)).all(axis=None)
    assert lesson("latent_class", 1).doubt["sureness"].median() > 0.99
    assert "not_identified" in codes(pair)


def test_em_or_bayes(lesson):
    main, closer, single = (lesson("em_or_bayes", n) for n in range(3))
    error = main.study.summary()["rmse weights"].unstack()
    ratio = error["mle"] / error["gibbs"]
    assert ratio[10] > 1
    assert abs(ratio[1000] - 1) < 0.1
    change = main.errors.xs("map", level="method") - main.errors.xs("mle", level="method")
    assert change.loc[0.1, "rmse p"] < 0 < change.loc[0.9, "rmse p"]
    assert change.loc[0.1, "rmse weights"] > 0
    assert change.loc[0.1, "boundary"] > 0.5
    assert closer.near > 3 * closer.far
    errors = single.single.summary()[["rmse weights", "rmse p", "rmse overall"]].to_numpy()
    assert (errors[1] < errors[0] / 2).tolist() == [False, False, True]


def test_your_own_model(lesson):
    main = lesson("your_own_model")
    fit, before = main.student.params, main.fits["Normal, no slips"].params
    densities = stats.t.pdf(main.spoilt[:, None], 4, fit["mu"], fit["sigma"]) @ fit["weights"]
    assert np.isclose(main.student.log_likelihood, np.log(densities).sum())
    assert main.spoilt[:2].tolist() == [179, 154]
    assert main.fits["Normal"].params["sigma"][0] > 2 * before["sigma"][0]
    assert np.allclose(fit["mu"], before["mu"], atol=1)
    assert np.allclose(fit["weights"], before["weights"], atol=0.03)
    assert main.climb["log-likelihood"].is_monotonic_increasing
    assert list(main.result.fits) == ["mle", "map", "posterior"]
    assert "poor_fit" in codes(main.result)
    assert main.gain > 0
    unspoilt = lesson("your_own_model", 1)
    assert unspoilt.loss > 0
    assert "poor_fit" not in codes(unspoilt.clean)


def test_old_faithful(lesson):
    main, seconds, kinds = (lesson("old_faithful", n) for n in range(3))
    assert main.data.observations == 272
    assert 0 < main.differ.sum() < 10
    assert (abs(main.table["mle"] - main.table["gibbs_mean"]) < 0.3 * main.table["mle_se"]).all()
    assert np.allclose(main.table["gibbs_sd"], main.table["mle_se"], rtol=0.15)
    assert seconds.change < 1e-5 < seconds.moved
    assert kinds.reached.idxmax() == "full"
    waits = main.data.rows["waiting"]
    assert waits[main.by_k_means == 0].max() < waits[main.by_k_means == 1].min()


def test_dropping_rows_misleads_when_values_are_missing_at_random(lesson):
    compared, errors = lesson("old_faithful", 3).compared, lesson("old_faithful").table["mle_se"]
    moved = compared.sub(compared["nothing lost"], axis=0).div(errors, axis=0).dropna()
    assert (moved["every value left"].abs() < 2).all()
    assert (moved.loc[["weights[2]", "mu[2, waiting]"], "whole rows"] < -4).all()


def test_the_ladder(lesson):
    main, many, clear = (lesson("the_ladder", n) for n in range(3))
    gaps = main.table.loc["p[2]"] - main.table.loc["p[1]"]
    assert gaps["hard_em"] > gaps["mle"]
    spreads = main.spreads.drop("overall")
    assert (spreads["VB"] < 0.85 * spreads["exact"]).all()
    assert np.allclose(spreads[["Gibbs", "NUTS"]], spreads[["exact"]], rtol=0.15)
    errors = many.large.loc[["p[1]", "p[2]"], ["hard_em", "mle"]].sub([0.35, 0.7], axis=0).abs()
    assert errors["mle"].max() < 0.005 < 0.015 < errors["hard_em"].max()
    assert clear.ends["log evidence"] - clear.ends["ELBO"] == pytest.approx(np.log(2), abs=1e-3)


def test_when_vb_will_do(lesson):
    main, sizes, single = (lesson("the_ladder", n) for n in (0, 3, 4))
    assert np.allclose(main.by_gap["VB"], (0.25 / 2_000) ** 0.5, rtol=0.15)
    assert main.by_gap["ratio"].is_monotonic_increasing
    assert main.coverage.loc[0.2, "credible"] < 0.5 < 0.85 < main.coverage.loc[0.8, "credible"]
    assert np.allclose(main.real["vb_corrected_sd"], main.real["nuts_sd"], rtol=0.3)
    assert np.allclose(sizes.by_size["ratio"], sizes.by_size["ratio"].mean(), rtol=0.2)
    assert single.single["vb_corrected_sd"].isna().all()


def test_beta_blockers(lesson):
    main, kinds, apart = (lesson("beta_blockers", n) for n in range(3))
    assert "poor_fit" in codes(main.pooled)
    effect = main.result.summary().loc["shared_coef[treatment=treated]", ["mle", "map", "mean"]]
    assert np.allclose(np.exp(effect.to_numpy(float)), 0.77, atol=0.01)
    assert np.exp(np.ptp(main.result.mle.params["coef"])) > 3
    assert 0 < main.gain < 2
    assert np.ptp(kinds.ratios) < 0.01
    assert apart.errors[1] > 1.1 * apart.errors[0]


def test_only_the_posteriors_predictions_cover(lesson):
    """The simulation against exact sums: the binomial at the MLE, and the beta-binomial."""
    main, deaths = lesson("beta_blockers"), np.arange(1, 30)
    predictive = {
        "mle": stats.binom(1_000, deaths / 100),
        "gibbs": stats.betabinom(1_000, 1 + deaths, 101 - deaths),
    }
    for method, distribution in predictive.items():
        lower, upper = distribution.interval(0.95)
        held = stats.binom.cdf(upper, 1_000, 0.08) - stats.binom.cdf(lower - 1, 1_000, 0.08)
        exact = stats.binom.pmf(deaths, 100, 0.08) @ held
        assert abs(main.covered[method] - exact) < 3 * np.sqrt(exact * (1 - exact) / 2_000)
    assert main.covered["mle"] < 0.5 < 0.93 < main.covered["gibbs"]
    mle, posterior = np.diff(main.predicted.to_numpy().reshape(2, 2, 2))[..., 0].T
    assert abs(posterior[0] - mle[0]) <= 1
    assert posterior[1] > 1.2 * mle[1]
