"""`python -m benchmarks.crosscheck.own`: users' PyMC models against SciPy, and stock PyMC."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from time import process_time

import click
import numpy as np
import pymc as pm
from scipy.optimize import minimize

import ppl_em
from benchmarks.crosscheck.own_models import MODELS, Written, build
from ppl_em.comparison.result import Result
from ppl_em.errors import NoMaximum

CLOSE = 1e-3  # in log-likelihood
SIMPLEXES = ("w", "shares")
MOST_ERRORS = 5  # Monte Carlo errors between two posterior means
BY_CHANCE = ("poor_fit",)  # a test of a true model fails now and then; these are counted apart


@np.errstate(all="ignore")
def scipy_maximum(written: Written) -> float:
    """By Nelder and Mead's method from the truth."""
    shapes = {name: np.shape(value) for name, value in written.truth.items()}
    ends = np.cumsum([np.size(value) for value in written.truth.values()])

    def loss(vector):
        parts = zip(shapes.items(), np.split(vector, ends[:-1]), strict=True)
        values = {name: part.reshape(shape)[()] for (name, shape), part in parts}
        for name in values.keys() & SIMPLEXES:
            values[name] = values[name] / values[name].sum(axis=-1, keepdims=True)
        # Beyond this, SciPy's densities lose their digits too.
        value = written.log_likelihood(**values) if np.abs(vector).max() < 1e6 else np.nan
        return -value if np.isfinite(value) else 1e300

    point = np.hstack([np.ravel(value) for value in written.truth.values()]).astype(float)
    for _ in range(2):
        corners = point + np.vstack([0 * point, np.diag(np.clip(0.05 * abs(point), 0.01, 0.3))])
        options = {"xatol": np.inf, "fatol": 1e-6, "initial_simplex": corners}
        point = minimize(loss, point, method="Nelder-Mead", options=options).x
    return -loss(point)


def faults(result: Result, written: Written) -> Iterator[str]:
    for finding in result.findings:
        if finding.code not in written.may_find:
            yield f"{finding.code}: {finding.message}"
    if written.log_likelihood is None:
        if result.mle:
            yield "wrong: an MLE, where there is none"
        return
    if not (mle := result.mle):
        yield f"withheld: {result.skipped['mle']}"
        return
    with np.errstate(all="ignore"):
        there, best = written.log_likelihood(**mle.params), scipy_maximum(written)
    if not (mle.converged and abs(there - mle.log_likelihood) < CLOSE and there > best - CLOSE):
        yield f"wrong: {mle.log_likelihood:.4f}, where SciPy has {there:.4f} and finds {best:.4f}"
    if (mle.columns["se"] == 0).any():
        yield "wrong: a standard error of 0"
    overall = mle.columns["value"][-1]
    mean = written.mean(**mle.params) if written.mean and np.isfinite(overall) else np.nan
    if np.isfinite(mean) and not np.isclose(overall, mean):
        yield f"wrong: an overall mean of {overall:g}, not {mean:g}"


def against_stock(model: pm.Model, result: Result, seed: int) -> Iterator[str]:
    """Stock chains start at one of our draws, so that they have the same labels."""
    import arviz as az

    start = {name: value[0, 0] for name, value in result.draws.params.items()}
    options = {"chains": 2, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
    stock = pm.sample(model=model, initvals=start, random_seed=seed, target_accept=0.9, **options)
    pack, ours = result.mixture.packing.pack, result.draws.columns
    drawn = {name: stock["posterior"][name].to_numpy() for name in start}
    values = pack(drawn)
    errors = np.array([float(az.mcse(each)) for each in np.moveaxis(values, -1, 0)])
    gaps = (ours["mean"][:-1] - values.mean(axis=(0, 1))) / np.hypot(ours["mcse"][:-1], errors)
    ratios = ours["sd"][:-1] / values.std(axis=(0, 1))
    print(f"  means within {abs(gaps).max():.1f} errors, sds within {abs(ratios - 1).max():.0%}")
    if abs(gaps).max() > MOST_ERRORS or abs(np.log(ratios)).max() > 0.25:
        yield "wrong: the posterior is not stock PyMC's"


def check(name: str, seed: int, posterior: bool = False, stock: bool = False) -> list[str]:
    model, written = build(name, seed)
    if posterior or stock or written.log_likelihood is None:
        result = ppl_em.compare(model, seed=seed)
    else:
        try:
            result = ppl_em.assess(model, seed=seed)
        except NoMaximum as error:
            return [f"withheld: {error}"]
    ppl_em.as_text(result)
    return [*faults(result, written), *(against_stock(model, result, seed) if stock else ())]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MODELS)))
@click.option("--seed", type=click.IntRange(0), default=2008, show_default=True)
@click.option("--posterior", is_flag=True, help="Run compare, and not only assess.")
@click.option("--stock", is_flag=True, help="Compare the posterior with that of pm.sample.")
def main(names: tuple[str, ...], seed: int, posterior: bool, stock: bool) -> None:
    """Check the models named, or all. Any fault gives status 1."""
    warnings.simplefilter("error", RuntimeWarning)
    counts: Counter[str] = Counter()
    for number, name in enumerate(MODELS):
        if name not in (names or MODELS):
            continue
        began = process_time()
        try:
            found = check(name, seed + number, posterior, stock)
        except Exception as error:
            found = [f"crash: {error!r}"]
        counts.update(["models", *{each.partition(":")[0] for each in found}])
        print(f"{name} ({process_time() - began:.1f} s): {'; '.join(found) or 'right'}", flush=True)
    print(dict(counts))
    sys.exit(1 if counts.keys() - {"models", *BY_CHANCE} else 0)


if __name__ == "__main__":
    main()
