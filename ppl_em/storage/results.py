"""The files of a saved analysis."""

import hashlib
import json
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import h5py

from ppl_em.comparison.findings import in_sentences
from ppl_em.comparison.predict import likeliest_of
from ppl_em.comparison.public_json import FORMAT, of_result
from ppl_em.comparison.result import Result
from ppl_em.data.writing import beside, write_csv
from ppl_em.errors import InputError
from ppl_em.folder import (
    REPORT,
    RESULTS,
    Writer,
    as_folder,
    as_written,
    check_kind,
    text_writer,
    write_folder,
)
from ppl_em.model.words import Nouns
from ppl_em.storage.format_1 import read_format_1
from ppl_em.storage.netcdf import read_netcdf, write_netcdf
from ppl_em.storage.records import describe_result, restore_result

STATES = {1: "state.npz", 2: "state.nc"}  # by format
POSTERIOR = "posterior.nc"
FILES = (*STATES.values(), RESULTS, POSTERIOR, "summary.csv", "memberships.csv", REPORT)


def save(result: Result, folder: str | PathLike[str], *, report: bool = True) -> Path:
    """Write every file or none. Earlier results are replaced; no other file ever is."""
    folder = as_folder(folder)
    check_kind(folder, FILES)
    public = of_result(result)

    def write_state(path: Path) -> None:
        state = {"format": FORMAT, "fingerprint": _fingerprint(public)} | describe_result(result)
        write_netcdf(path, state, result)

    likeliest = likeliest_of(next(iter(result.shares.values())), result.mixture.names)
    memberships = result.memberships().round(10).assign(likeliest=likeliest)
    writers: dict[str, Writer] = {
        "summary.csv": partial(write_csv, result.summary().reset_index()),
        "memberships.csv": partial(write_csv, beside(result.data.written_rows, memberships)),
        RESULTS: text_writer(json.dumps(public, indent=1, allow_nan=False) + "\n"),
        STATES[FORMAT]: write_state,
    }
    if report:  # drawing it works out the lesson's numbers, which the state then holds too
        writers[REPORT] = text_writer(result.html())
    if result.draws:
        writers[POSTERIOR] = partial(_write_tree, result.posterior)
    write_folder(folder, writers, stale=FILES)
    return folder


def _write_tree(tree: Any, path: Path) -> None:
    """`to_netcdf` would take four times as long, to import Dask for a lock."""
    from xarray.backends import H5NetCDFStore

    for name, group in tree.children.items():
        with H5NetCDFStore.open(path, "a", group=name, lock=False) as store:
            group.to_dataset().dump_to_store(store)


def _fingerprint(public: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(public, sort_keys=True).encode()).hexdigest()


def load(folder: str | PathLike[str], *, words: Nouns | None = None) -> Result:
    """Open saved results, whole, without refitting. `words` gives their sentences other nouns."""
    folder, name = Path(folder), RESULTS
    try:
        public = json.loads((folder / name).read_bytes())
        if (found := public["format"]) > FORMAT:
            raise InputError(
                f"{folder} was saved in format {found} by a newer ppl-em, and this one reads up "
                f"to format {FORMAT}; upgrade ppl-em to open it"
            )
        path = folder / (name := STATES[found])
        state = read_format_1(path, public) if found == 1 else read_netcdf(path)
        if state["fingerprint"] != _fingerprint(public):
            raise InputError(
                f"{RESULTS} and {name} in {folder} come from different runs, or one is damaged"
            )
        if as_written(folder / RESULTS) and not as_written(path):
            raise ValueError("a sound file, but not the one that was saved")
        result = restore_result(state, words)
        if (folder / (name := POSTERIOR)).exists():
            h5py.File(folder / name).close()  # only checked: the draws are in the state too
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} holds no saved results: {name} is missing") from None
    except Exception:  # each kind of damage has an exception of its own
        raise InputError(
            f"{folder / name} is damaged; run the fit again, into a new folder"
        ) from None
    return in_sentences(result) if words else result
