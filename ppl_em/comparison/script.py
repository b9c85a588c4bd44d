"""The model as a script that needs only PyMC and ArviZ."""

import os
from contextlib import suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from pprint import pformat
from typing import Any, Unpack

import jinja2
import numpy as np
import pandas as pd

from ppl_em.bayes import rows, source
from ppl_em.bayes.calls import Calls
from ppl_em.comparison.public_json import plain
from ppl_em.em.modes import plausible_modes
from ppl_em.errors import InputError
from ppl_em.folder import text_writer, write_new_file
from ppl_em.limits import DEFAULT_SEED, LIMITS, within_limit
from ppl_em.methods.job import Job
from ppl_em.model.labels import relabel
from ppl_em.model.mixture import Mixture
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
    job, calls = Job(model, within_limit("seed", seed, least=0)), Calls(model.mixture)
    columns = _columns(model, calls)
    if out is None:
        if _too_many(columns):
            raise InputError(
                f"a script holds at most {LIMITS['printed numbers']:,} numbers, and the data are "
                "more; name the script's file with --out, and they go in a CSV beside it"
            )
        return _script(job, calls, columns)

    path = Path(out)
    if not path.name or path.stem in source.LIBRARIES:
        raise InputError(f"a script named {path.name!r} could not run; choose another name")
    long = _too_many(columns) or _written(columns).count("\n") >= SCREEN
    beside = path.with_name(f"{path.stem}-data.csv")
    script = _script(job, calls, columns, beside.name if long else "")
    writers = {path: text_writer(script)}
    if long:
        writers[beside] = partial(_write_table, columns)
    # A file that is already there goes first, so that a refusal leaves nothing new behind.
    for file in sorted(writers, key=os.path.lexists, reverse=True):
        write_new_file(file, writers[file])
    return script


def model_code(model: Model) -> tuple[str, bool]:
    """Code that builds a built-in model, and whether the data were few enough to go in it.

    If they were not, it only defines the model's functions. Making it does not load PyMC.
    """
    calls, columns = Calls(model.mixture), {}
    with suppress(InputError):  # there are too many rows for PyMC
        columns = _columns(model, calls)
        if _too_many(columns) and not calls.grouped:  # the distinct rows may be few
            columns = rows.of_cells(calls, model.cells) | {"counts": model.cells.counts.astype(int)}
    if _too_many(columns):
        columns = {}
    return _model(model, calls, columns).strip(), bool(columns)


def _columns(model: Model, calls: Calls) -> rows.Columns:
    columns = rows.of_user(calls, model)
    if model.data.row_counts is not None:
        columns["counts"] = model.data.row_counts.astype(int)
    return columns


def _too_many(columns: rows.Columns) -> bool:
    return sum(map(np.size, columns.values())) > LIMITS["printed numbers"]


def _render(name: str, /, **context: Any) -> str:
    text = files(__package__).joinpath(f"templates/{name}.py.jinja").read_text("utf-8")
    return jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True).render(context)


def _model(model: Model, calls: Calls, columns: rows.Columns, file: str = "") -> str:
    """The functions; and if there are columns, the data and the `pm.Model` block."""
    return _render(
        "model",
        file=file,
        functions=source.functions(calls),
        name=repr(model.data.source.name),
        data=_read(columns, file) if file else _written(columns),
        columns=columns,
        outcome=calls.outcome,
        of_groups=rows.OF_GROUPS,
        coords=_dictionary("coords", rows.coords(model.mixture)),
        block=source.block(calls),
    )


def _script(job: Job, calls: Calls, columns: rows.Columns, file: str = "") -> str:
    built, mixture, modes = _model(job.model, calls, columns, file), calls.mixture, job.modes
    mode, packing = relabel(mixture, modes.params, job.mle.params), mixture.packing
    point, (lower, upper) = packing.pack(mode), packing.bounds
    units = np.minimum(packing.units(point), 1e300)
    # The start keeps off the edges, where PyMC's transforms are infinite.
    margin = np.where(units > 1e-290, 0.1 * units, 1e-3)
    inside = packing.unpack(np.clip(point, lower + margin, upper - margin))
    start = calls.free_values(stack([mixture.feasible(inside, mixture.fixed)]))
    close = any(each.objective > modes.objective - RIVAL for each in modes.optima[1:])
    return _render(
        "script",
        model=built,
        file=file,
        start=_dictionary("start", select(start, 0)),
        components=mixture.components,
        groups=[group.tolist() for group in mixture.exchangeable],
        reported=[name for name, at in packing.slices.items() if mixture.estimated[at].any()],
        has_mode=mixture.has_mode(job.model.cells),
        several_modes=close and len(plausible_modes(modes)) > 1,
        seed=job.seed,
        # A large offset needs more of them.
        digits=4 + int(np.log10(np.clip(np.abs(point) / units, 10, 1e13).max())),
        **_sorting(mixture, mode),
    )


def _sorting(mixture: Mixture, mode: Params) -> dict[str, Any]:
    """What the template needs to put the components of a draw in `standard_order`."""
    family, groups = mixture.family, mixture.exchangeable
    own = (each for each in family.parameters if each.per_component and not each.shared)
    free = {each.name: each for each in own if each.name not in mixture.constants}
    if not free or len(groups) == mixture.components:
        return {}
    name, first = next(iter(free.items()))
    value, unit, scale = mode[name], np.ones(1), family.plain_family.parameters[0].scale
    if not first.dims and not mixture.needs_matching(mode):
        if len(groups) == 1 and (np.diff(value) >= 0).all():
            return {"by": repr(name)}
        value, scale = (
            value.argsort(kind="stable").argsort().astype(float),
            None,
        )  # only their ranks count
    # Otherwise they are matched to the mode's, on their locations and the logs of their spreads.
    elif family.linear_predictor:
        name, value = "centred_coef", mixture.centred(mode)["coef"]
        sds = np.diag(family.linear_predictor.scaling)[: value.shape[1]]
        unit = (mode[scale].mean() if scale else 1) / sds
    elif scale:
        unit = first.natural_scale(mode).mean(axis=0)
    sorting: dict[str, Any] = {"by": repr(name), "unit": unit.tolist()}
    reference = {name: value}
    if scale and scale in free:
        reference[scale] = mode[scale]
        sorting |= {"spread": repr(scale), "covariance": mode[scale].ndim > 1}
    return sorting | {"reference": _dictionary("reference", reference)}


def _written(columns: rows.Columns) -> str:
    return "\n".join(
        f"{name} = np.full({len(column)}, {column[0]})"
        if column.ndim == 1 and len(column) > 3 and not np.ptp(column)
        else _literal(f"{name} = np.array(", column.tolist()) + ")"
        for name, column in columns.items()
    )


def _read(columns: rows.Columns, file: str) -> str:
    lines = [f"table = pd.read_csv(Path(__file__).resolve().with_name({file!r}))"]
    for name, column in columns.items():
        chosen = f'["{name}"]' if column.ndim == 1 else f'.filter(regex="^{name}_[0-9]")'
        lines.append(f"{name} = table{chosen}.to_numpy()")
    return "\n".join(lines)


def _write_table(columns: rows.Columns, path: Path) -> None:
    """Numbers under the script's own names, so that a spreadsheet finds nothing to run."""
    table = {}
    for name, column in columns.items():
        if column.ndim == 1:
            table[name] = column
        else:
            table |= {f"{name}_{place}": x for place, x in enumerate(column.T, start=1)}
    pd.DataFrame(table).to_csv(path, index=False)


def _literal(opening: str, value: Any) -> str:
    text = pformat(value, width=98 - len(opening), compact=True)
    return opening + text.replace("\n", "\n" + " " * len(opening))


def _dictionary(name: str, content: dict[str, Any]) -> str:
    content = plain(content)
    if len(line := f"{name} = {content!r}") <= source.WIDTH:
        return line
    entries = (_literal(f"    {key!r}: ", value) + "," for key, value in content.items())
    return "\n".join([f"{name} = {{", *entries, "}"])
