"""`python -m benchmarks crosscheck`: run the problems, count the misses and list the faults."""

import os
import sys
from collections import Counter, defaultdict

import click
from joblib import Parallel, delayed

from benchmarks.crosscheck import blanks, columns, counts, regressions
from benchmarks.crosscheck.judging import Miss, misses
from benchmarks.crosscheck.methods import METHODS
from benchmarks.crosscheck.problems import Problem, draw_problem

SEED = 2008


def run_problem(seed: int, number: int, posterior: bool) -> tuple[Problem, dict[str, list[Miss]]]:
    if number >= regressions.FIRST:
        problem, methods = regressions.draw_regression(seed, number), regressions.METHODS
    elif number >= blanks.FIRST:
        problem, methods = blanks.draw_problem(seed, number), blanks.METHODS
    elif number >= counts.FIRST:
        problem, methods = counts.draw_problem(seed, number), counts.METHODS
    elif number >= columns.FIRST:
        problem, methods = columns.draw_problem(seed, number), columns.METHODS
    else:
        problem, methods = draw_problem(seed, number), METHODS
    return problem, {
        name: misses(problem, method)
        for name, method in methods.items()
        if method.applies(problem) and (posterior or name != "posterior")
    }


@click.command()
@click.option("--seed", type=click.IntRange(0), default=SEED, show_default=True)
@click.option("--problems", type=click.IntRange(1), default=300, show_default=True)
@click.option(
    "--more",
    type=click.IntRange(0),
    default=60,
    show_default=True,
    help="Of each: regressions; several columns or answers; extra spread, zeros or blanks.",
)
@click.option("--only", type=click.IntRange(1), metavar="N", help="Run problem N alone.")
@click.option("--no-posterior", is_flag=True, help="Leave out NUTS, and so PyMC.")
@click.option("--jobs", type=click.IntRange(1), help="Processes; by default one for each core.")
def crosscheck(
    seed: int, problems: int, more: int, only: int | None, no_posterior: bool, jobs: int | None
) -> None:
    """Check ppl-em against independent answers on awkward problems. Any fault gives status 1."""
    os.environ.setdefault("PYTENSOR_FLAGS", "cxx=")  # as in the command line
    others = [first + n for first in (columns.FIRST, regressions.FIRST) for n in range(more)]
    others += [first + n for first in (counts.FIRST, blanks.FIRST) for n in range(more // 2)]
    numbers = [only] if only else [*range(1, problems + 1), *others]
    outcomes = Parallel(1 if only else jobs or -1, return_as="generator")(
        delayed(run_problem)(seed, number, not no_posterior) for number in numbers
    )
    tallies: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for problem, by_method in outcomes:
        found = [(method, miss) for method, each in by_method.items() for miss in each]
        for method, miss in found:
            repeat = f"python -m benchmarks crosscheck --seed {seed} --only {problem.number}"
            print(f"{describe(problem, method, miss)}\n  {repeat}", flush=True)
        faulty = any(miss.fault for _, miss in found)
        verdict = ["faults"] if faulty else ["excused"] if found else []
        for group in [
            (
                0,
                problem.family.name + " regression" * (problem.number >= regressions.FIRST),
            ),
            *((1, kind) for kind in problem.kinds),
            (2, "all"),
        ]:
            tallies[group].update([*by_method, *verdict])

    headings = [*METHODS, "excused", "faults"]
    print(f"\n| Problems | {' | '.join(headings)} |\n|{'---|' * (len(headings) + 1)}")
    for (_, name), count in sorted(tallies.items()):
        print(f"| {name} | {' | '.join(str(count[heading]) for heading in headings)} |")
    sys.exit(1 if tallies[2, "all"]["faults"] else 0)


def describe(problem: Problem, method: str, miss: Miss) -> str:
    return (
        f"{'Fault' if miss.fault else 'Excused'} in problem {problem.number} "
        f"({problem.family.name}, K = {problem.components}, {problem.counts.sum()} rows, "
        f"{', '.join(problem.kinds)}), checking the {method}\n"
        f"  {miss.check}: {miss.detail}\n  findings: {', '.join(miss.findings) or 'none'}"
    )
