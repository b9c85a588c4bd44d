"""The model as a script that needs only PyMC and ArviZ."""

import os
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from pprint import pformat
from typing import Any, Unpack

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ppl_em.bayes import rows, source
from ppl_em.bayes.calls import COMPONENTS, Calls
from ppl_em.em.modes import plausible_modes
from ppl_em.em.step import log_likelihood
from ppl_em.errors import InputError
from ppl_em.folder import text_writer, write_new_file
from ppl_em.limits import DEFAULT_SEED, LIMITS, within_limit
from ppl_em.methods.job import Job
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, select, stack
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
    seed, calls = within_limit("seed", seed, least=0), Calls(model.mixture)
    columns = _columns(model, calls)
    numbers, most = _size(columns), LIMITS["printed numbers"]
    if out is None:
        if numbers > most:
            raise InputError(
                f"the data are {numbers:,} numbers, and a script holds at most {most:,}; "
                "name the script's file with --out, and they go in a CSV beside it"
            )
        return _script(model, calls, columns, None, seed)

    path = Path(out)
    if not path.name or path.stem in source.LIBRARIES:
        raise InputError(f"a script named {path.name!r} could not run; choose another name")
    long = numbers > most or "\n".join(_written(columns)).count("\n") >= SCREEN
    beside = path.with_name(f"{path.stem}-data.csv")
    script = _script(model, calls, columns, beside.name if long else None, seed)
    writers = {path: text_writer(script)}
    if long:
        writers[beside] = lambda file: _table(columns).to_csv(file, index=False)
    # A file that is already there goes first, so that a refusal leaves nothing new behind.
    for file in sorted(writers, key=os.path.lexists, reverse=True):
        write_new_file(file, writers[file])
    return script


def model_code(model: Model) -> tuple[str, bool]:
    """Code that builds a built-in model, and whether the data were few enough to go in it.

    If they were not, it only defines the model's functions. Making it does not load PyMC.
    """
    calls, most = Calls(model.mixture), LIMITS["printed numbers"]
    columns: rows.Columns = {}
    with suppress(InputError):  # there are too many rows for PyMC
        columns = _columns(model, calls)
        if _size(columns) > most and not calls.grouped:  # the distinct rows may be few
            columns = rows.of_cells(calls, model.cells) | {"counts": model.cells.counts.astype(int)}
    whole = 0 < _size(columns) <= most
    code = _model(model, calls, columns, None) if whole else "\n\n\n".join(_functions(calls))
    imports = ["import numpy as np", "import pymc as pm"]
    if "pt." in code:
        imports.append("import pytensor.tensor as pt")
    return "\n".join([*imports, "", "", code.strip()]), whole


def _columns(model: Model, calls: Calls) -> rows.Columns:
    columns = rows.of_user(calls, model)
    if model.data.row_counts is not None:
        columns["counts"] = model.data.row_counts.astype(np.int64)
    return columns


def _size(columns: rows.Columns) -> int:
    return sum(column.size for column in columns.values())


def _functions(calls: Calls) -> list[str]:
    code = f"{source.block(calls)} side_by_side()" if calls.grouped else source.block(calls)
    functions = [*source.functions(code, "priors.py"), *source.functions(code, "model.py")]
    if type(calls.plain) not in COMPONENTS:
        functions.append(source.own_distribution(calls.plain))
    return functions


def _render(name: str, /, **context: Any) -> str:
    text = files(__package__).joinpath(f"templates/{name}.py.jinja").read_text("utf-8")
    return jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True).render(context)


def _model(model: Model, calls: Calls, columns: rows.Columns, file: str | None) -> str:
    """The functions, the data and the `pm.Model` block."""
    return _render(
        "model",
        name=repr(model.data.source.name),
        data="\n".join(_written(columns) if file is None else _read(columns, file)),
        columns=columns,
        outcome=calls.outcome,
        of_groups=rows.OF_GROUPS,
        coords=_dictionary("coords", rows.coords(model.mixture)),
        functions=_functions(calls),
        block=source.block(calls),
    )


def _script(model: Model, calls: Calls, columns: rows.Columns, file: str | None, seed: int) -> str:
    mixture, job, built = model.mixture, Job(model, seed), _model(model, calls, columns, file)
    modes = relabel(mixture, stack(plausible_modes(job.modes)), job.mle.params)  # as in `compare`
    densities = log_likelihood(mixture, model.cells, modes)
    if has_mode := mixture.has_mode(model.cells):
        densities = densities + mixture.log_prior(modes)
    mode = select(modes, 0)
    packed = mixture.packing.pack(mode)
    in_scales = (np.abs(packed) / mixture.packing.units(packed))[mixture.estimated]
    start = select(calls.free_values(stack([_start(model, mode)])), 0)

    return _render(
        "script",
        model=built,
        file=file,
        start=_dictionary("start", {name: x.tolist() for name, x in start.items()}),
        components=mixture.components,
        reported=[
            name for name, at in mixture.packing.slices.items() if mixture.estimated[at].any()
        ],
        has_mode=has_mode,
        several_modes=(densities[1:] > densities[0] - RIVAL).any(),
        seed=seed,
        digits=5 + int(np.log10(np.clip(in_scales / 10, 1, 1e12).max(initial=1))),
        **_sorting(model, mode),
    )


# The data


def _written(columns: rows.Columns) -> list[str]:
    return [
        f"{name} = np.full({len(column)}, {column[0]})"
        if column.ndim == 1 and len(column) > 3 and (column == column[0]).all()
        else _literal(f"{name} = np.array(", column.tolist()) + ")"
        for name, column in columns.items()
    ]


def _read(columns: rows.Columns, file: str) -> list[str]:
    lines = [f"table = pd.read_csv(Path(__file__).resolve().with_name({file!r}))"]
    for name, column in columns.items():
        chosen = f'["{name}"]' if column.ndim == 1 else f'.filter(regex="^{name}_[0-9]")'
        lines.append(f"{name} = table{chosen}.to_numpy()")
    return lines


def _table(columns: rows.Columns) -> pd.DataFrame:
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


def _start(model: Model, mode: Params) -> Params:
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
            start[each.name] = each.feasible(packing.unpack(point)[each.name])
    for each in packing.parameters:
        if each.is_coefficient:  # their errors would add up
            start[each.name] = mode[each.name]
    return start


def _sorting(model: Model, mode: Params) -> dict[str, Any]:
    """What the template needs to put the components of a draw in `standard_order`."""
    mixture, family, groups = model.mixture, model.mixture.family, model.mixture.exchangeable
    own = [x for x in family.parameters if x.per_component and not x.shared]
    free = [each for each in own if each.name not in mixture.constants]
    if not free or len(groups) == mixture.components:
        return {}
    first, kinds = free[0], np.zeros(mixture.components, int)
    for kind, group in enumerate(groups):
        kinds[group] = kind
    sorting = {"kinds": kinds.tolist() if len(groups) > 1 else None}
    if not first.dims and not mixture.needs_matching(mode):
        ranks = mode[first.name].argsort(kind="stable").argsort().tolist()
        in_order = len(groups) == 1 and ranks == sorted(ranks)
        return sorting | {"by": source.written(first.name), "ranks": None if in_order else ranks}

    # Otherwise they are matched to the mode's, on their locations and the logs of their spreads.
    name, value, unit = first.name, mode[first.name], np.ones(1)
    scale = family.plain_family.parameters[0].scale
    if family.linear_predictor:
        name, value = "centred_coef", mixture.centred(mode)["coef"]
        unit = (mode[scale].mean() if scale else 1) / np.diag(family.linear_predictor.scaling)[
            : value.shape[1]
        ]
    elif scale:
        unit = first.natural_scale(mode).mean(axis=0)
    centre = value.mean(axis=0) if scale or family.linear_predictor else np.zeros(1)
    spread = scale if scale in [each.name for each in free] else None
    return sorting | {
        "matched_by": source.written(name),
        "centre": source.written(np.asarray(centre)),
        "unit": source.written(np.vectorize(lambda x: float(f"{x:.4g}"))(unit)),
        "spread": spread and source.written(spread),
        "covariance": spread and mode[spread].ndim > 1,
        "mode": _dictionary(
            "reference",
            {name: value.tolist()} | ({spread: mode[spread].tolist()} if spread else {}),
        ),
    }
