"""The files of a saved analysis."""

import hashlib
import json
from os import PathLike
from pathlib import Path
from typing import Any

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
    public, tables = of_result(result), _tables(result)

    def write_page(path: Path) -> None:
        text_writer(result.html())(path)

    def write_state(path: Path) -> None:
        state = {"format": FORMAT, "fingerprint": _fingerprint(public)} | describe_result(result)
        write_netcdf(path, state, result)

    # The page comes first, since drawing it works out the lesson's numbers, which are saved too.
    writers: dict[str, Writer] = {REPORT: write_page} if report else {}
    writers[STATES[FORMAT]] = write_state
    writers[RESULTS] = text_writer(json.dumps(public, indent=1, allow_nan=False) + "\n")
    write_folder(folder, tables | writers, stale=FILES)
    return folder


def _tables(result: Result) -> dict[str, Writer]:
    likeliest = likeliest_of(next(iter(result.shares.values())), result.mixture.names)
    files: dict[str, Writer] = {
        "summary.csv": lambda path: write_csv(result.summary().reset_index(), path),
        "memberships.csv": lambda path: write_csv(
            beside(
                result.data.written_rows, result.memberships().round(10).assign(likeliest=likeliest)
            ),
            path,
        ),
    }
    if (tree := result.posterior) is not None:
        files[POSTERIOR] = lambda path: tree.to_netcdf(path, engine="h5netcdf")
    return files


def _fingerprint(public: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(public, sort_keys=True).encode()).hexdigest()


def load(folder: str | PathLike[str], *, words: Nouns | None = None) -> Result:
    """Open saved results, whole, without refitting. `words` gives their sentences other nouns."""
    result = _open(Path(folder), words)
    return in_sentences(result) if words else result


def _open(folder: Path, words: Nouns | None) -> Result:
    name = RESULTS
    try:
        public = json.loads((folder / name).read_bytes())
        _check_format(folder, public["format"])
        path = folder / (name := STATES[public["format"]])
        state = read_format_1(path, public) if public["format"] == 1 else read_netcdf(path)
        _check_format(folder, state["format"])
        if state["fingerprint"] != _fingerprint(public):
            raise InputError(
                f"{RESULTS} and {name} in {folder} come from different runs, or one is damaged"
            )
        if as_written(folder / RESULTS) and not as_written(path):
            raise ValueError("a sound file, but not the one that was saved")
        result = restore_result(state, words)
        if (folder / (name := POSTERIOR)).exists():
            import h5py

            h5py.File(folder / name).close()  # only checked: the draws are in the state too
        return result
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} holds no saved results: {name} is missing") from None
    except Exception:  # each kind of damage has an exception of its own
        raise InputError(
            f"{folder / name} is damaged; run the fit again, into a new folder"
        ) from None


def _check_format(folder: Path, found: int) -> None:
    if found > FORMAT:
        raise InputError(
            f"{folder} was saved in format {found} by a newer ppl-em, and this one reads up to "
            f"format {FORMAT}; upgrade ppl-em to open it"
        )
