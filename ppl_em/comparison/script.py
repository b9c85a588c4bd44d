"""The model as a script that needs only PyMC and ArviZ."""

import os
from importlib.resources import files
from pathlib import Path
from pprint import pformat
from typing import Any, Unpack

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ppl_em.bayes import regression_source, source
from ppl_em.data.observations import Indices
from ppl_em.em.modes import plausible_modes
from ppl_em.em.step import log_likelihood
from ppl_em.errors import InputError
from ppl_em.folder import text_writer, write_new_file
from ppl_em.limits import DEFAULT_SEED, LIMITS, within_limit
from ppl_em.methods.job import Job
from ppl_em.model.constrained import Mean
from ppl_em.model.held import left_over
from ppl_em.model.labels import relabel
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, stack
from ppl_em.model.specify import Model, ModelOptions, specify

SCREEN = 24  # lines of data that stay in the script
RIVAL = 5  # a mode within this much of the best in log density has a share of the posterior


def pymc_script(
    data: Any,
    components: int | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    seed: int = DEFAULT_SEED,
    **options: Unpack[ModelOptions],
) -> str:
    """The text of a script that builds `pymc_model`, and if run, finds its MAP and posterior.

    The text holds the data. If it is also written to the file `out`, data of more than a screen
    go in a CSV beside it instead. No file is overwritten.
    """
    model = specify(data, components, **options)
    source.check_size(model)
    seed, columns = within_limit("seed", seed, least=0), source.columns(model)
    if model.data.row_counts is not None:
        columns["counts"] = model.data.row_counts.astype(np.int64)
    numbers, most = sum(column.size for column in columns.values()), LIMITS["printed numbers"]
    if out is None:
        if numbers > most:
            raise InputError(
                f"the data are {numbers:,} numbers, and a script holds at most {most:,}; "
                "name the script's file with --out, and they go in a CSV beside it"
            )
        return _script(model, columns, None, seed)

    path = Path(out)
    if not path.name or path.stem in source.LIBRARIES:
        raise InputError(f"a script named {path.name!r} could not run; choose another name")
    long = numbers > most or "\n".join(_written(columns)).count("\n") >= SCREEN
    beside = path.with_name(f"{path.stem}-data.csv")
    script = _script(model, columns, beside.name if long else None, seed)
    writers = {path: text_writer(script)}
    if long:
        writers[beside] = lambda file: _table(columns).to_csv(file, index=False)
    # A file that is already there goes first, so that a refusal leaves nothing new behind.
    for file in sorted(writers, key=os.path.lexists, reverse=True):
        write_new_file(file, writers[file])
    return script


def _script(model: Model, columns: dict[str, NDArray], file: str | None, seed: int) -> str:
    mixture, job = model.mixture, Job(model, seed)
    helpers = source.helpers(model)
    if type(family := regression_source.outcomes_of(model).mixture.family) not in source.COMPONENTS:
        from ppl_em.bayes.own_source import distribution_source  # only this loads PyMC

        helpers.append(distribution_source(family))
    like = job.mle.params  # as in `compare`, it sets the order of the components
    modes = plausible_modes(job.modes)
    mode = relabel(mixture, modes[0], like)
    points = relabel(mixture, stack(modes), like)
    densities = log_likelihood(mixture, model.cells, points)
    if has_mode := mixture.has_mode(model.cells):
        densities = densities + mixture.log_prior(points)
    scale = mixture.packing.units(packed := mixture.packing.pack(mode))

    text = files(__package__).joinpath("templates/script.py.jinja").read_text("utf-8")
    template = jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True)
    return template.render(
        name=repr(model.data.source.name),
        file=file,
        data="\n".join(_data(model, columns, file)),
        labelled="label" in columns,
        helpers=helpers,
        block=source.model_block(model),
        start=_dictionary("start", start := _start(model, mode)),
        initvals=_dictionary("initvals", _free_only(mixture, start)) if mixture.partly_held else "",
        components=mixture.components,
        regression=mixture.formulas and [*mixture.packing.shapes],
        has_mode=has_mode,
        several_modes=(densities[1:] > densities[0] - RIVAL).any(),
        seed=seed,
        digits=5 + int(np.log10(np.clip(np.abs(packed) / scale / 10, 1, 1e12).max())),
        **_sorting(mixture, mode),
    )


# The data


def _data(model: Model, columns: dict[str, NDArray], file: str | None) -> list[str]:
    lines = _written(columns) if file is None else _read(columns, file)
    variables = [name for name in columns if name != "counts"]
    if "counts" in columns:
        lines.append("# Repeat each row as often as it occurs, so that a row is one observation.")
        lines += [f"{name} = {name}.repeat(counts, axis=0)" for name in variables]
    plain = regression_source.outcomes_of(model)
    if (design := source.design(plain)) and type(plain.mixture.family) not in source.COMPONENTS:
        lines.append(f"design = {{{', '.join(f'{name!r}: {x}' for name, x in design.items())}}}")
    rows = f'coords["row"] = range(len({variables[0]}))'
    return [*lines, _dictionary("coords", source.coords(model)), rows]


def _written(columns: dict[str, NDArray]) -> list[str]:
    return [
        f"{name} = np.full({len(column)}, {column[0]})"
        if column.ndim == 1 and len(column) > 3 and (column == column[0]).all()
        else _literal(f"{name} = np.array(", column.tolist()) + ")"
        for name, column in columns.items()
    ]


def _read(columns: dict[str, NDArray], file: str) -> list[str]:
    lines = [f"table = pd.read_csv(Path(__file__).resolve().with_name({file!r}))"]
    for name, column in columns.items():
        chosen = f'["{name}"]' if column.ndim == 1 else f'.filter(regex="^{name}_[0-9]")'
        lines.append(f"{name} = table{chosen}.to_numpy()")
    return lines


def _table(columns: dict[str, NDArray]) -> pd.DataFrame:
    """Numbers under the script's own names, so that a spreadsheet finds nothing to run."""
    table: dict[str, NDArray] = {}
    for name, column in columns.items():
        items = {f"{name}_{j + 1}": x for j, x in enumerate(column.T)} if column.ndim > 1 else {}
        table |= items or {name: column}
    return pd.DataFrame(table)


def _literal(opening: str, value: Any) -> str:
    text = pformat(value, width=98 - len(opening), compact=True)
    return opening + text.replace("\n", "\n" + " " * len(opening))


def _dictionary(name: str, content: dict[str, Any]) -> str:
    if len(line := f"{name} = {content!r}") <= 100:
        return line
    entries = (_literal(f"    {key!r}: ", value) + "," for key, value in content.items())
    return "\n".join([f"{name} = {{", *entries, "}"])


# The start and the order of the components


def _start(model: Model, mode: Params) -> dict[str, Any]:
    """The mode to a few digits, and off any edge, where PyMC's transforms are infinite."""
    packing = model.mixture.packing
    point, (lower, upper) = packing.pack(mode), packing.bounds
    margin = 0.1 * np.minimum(packing.units(point), 1e300) + 1e-3 * (upper == 1) * (point % 1 == 0)
    margin = np.where(margin > 1e-290, margin, 1e-3)
    point = np.clip(point, lower + margin, upper - margin)
    places = 2 - np.floor(np.log10(packing.parameter_scale(point)))
    start = packing.unpack(np.array([*map(round, point.tolist(), map(int, places))]))
    start = model.mixture.hold(start)
    for each in packing.parameters:
        if each.fault(start[each.name]):  # rounding broke a constraint between its entries
            start[each.name] = each.feasible(packing.unpack(point)[each.name], None)
    values = {
        each.name: (start[each.name][0] if each.shared else start[each.name]).tolist()
        for each in packing.parameters
        if model.mixture.free_sizes.get(each.name)
    }
    if (mixture := model.mixture).formulas:
        values = {
            name: x
            for name, x in values.items()
            if name not in regression_source.coefficients(mixture)
        }
        values |= {
            name: x.tolist() for name, x in regression_source.variables(mixture, mode).items()
        }
    return values


def _free_only(mixture: Mixture, start: dict[str, Any]) -> dict[str, Any]:
    """The start by the names of PyMC's free variables."""
    start = dict(start)
    for each in mixture.partly_held:
        free = mixture.is_free[each.name]
        left = left_over(each, mixture.packing, mixture.fixed[each.name])[free]
        start[f"{each.name}_free"] = (np.array(start.pop(each.name))[free] / left).tolist()
    return start


def _sorting(mixture: Mixture, mode: Params) -> dict[str, Any]:
    """`standard_order`, as the parameter to sort by or as lines that score each pairing."""
    groups = mixture.exchangeable
    if mixture.family.predictor and len(groups) < mixture.components:
        return _within(groups, regression_source.closeness(mixture, mode))
    free = [
        x
        for x in mixture.family.parameters
        if x.per_component and not x.shared and x.name not in mixture.constants
    ]
    if not free or len(groups) == mixture.components:
        return {}
    first, name = (
        free[0],
        f'"{free[0].name}"' if free[0].name.isidentifier() else repr(free[0].name),
    )
    if isinstance(first, Mean):
        centre, unit = (
            mode["mu"].mean(axis=0).tolist(),
            first.natural_scale(mode).mean(axis=0).tolist(),
        )
        lines = [
            f"centre = np.array({centre})",
            f"unit = np.array({[float(f'{each:.4g}') for each in unit]})",
            'places = [(x["mu"] - centre) / unit for x in (start, draw)]',
            "closeness = places[0] @ places[1].T",
        ]
        if not mixture.family.parameters[1].shared:
            lines += [
                'spreads = [np.log(np.diagonal(x["cov"], 0, 1, 2)) / 2 for x in (start, draw)]',
                "closeness += spreads[0] @ spreads[1].T",
            ]
    elif first.dims:
        flat = f"np.reshape({{}}[{{}}], ({mixture.components}, -1))".format
        lines = [f"closeness = {flat('start', name)} @ {flat('draw', name)}.T"]
    elif first.scale in [each.name for each in free] and mixture.needs_matching(mode):
        centre, unit = float(mode[first.name].mean()), float(mode[str(first.scale)].mean())
        lines = [
            f"places = [(np.array(x[{name}]) - {centre}) / {unit:.4g} for x in (start, draw)]",
            f"spreads = [np.log(x[{first.scale!r}]) for x in (start, draw)]",
            "closeness = np.outer(*places) + np.outer(*spreads)",
        ]
    else:
        ranks = mode[first.name].argsort(kind="stable").argsort().tolist()
        if len(groups) == 1 and ranks == sorted(ranks):
            return {"sorted_by": name}
        lines = [f"closeness = np.outer({ranks}, draw[{name}])  # their ranks at the start"]
    return _within(groups, lines)


def _within(groups: list[Indices], lines: list[str]) -> dict[str, Any]:
    """Components trade places only within their group."""
    if len(groups) > 1:
        kinds = [
            next(i for i, x in enumerate(groups) if k in x) for k in range(sum(map(len, groups)))
        ]
        lines += [
            f"kind = np.array({kinds})  # labels, priors or fixed values tell the kinds apart",
            "closeness[kind[:, None] != kind] = -np.inf",
        ]
    return {"closeness": lines}
