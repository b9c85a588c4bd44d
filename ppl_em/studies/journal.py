"""A study's folder: its outline, and a journal that gains a line as each batch finishes."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

from ppl_em.errors import InputError
from ppl_em.folder import REPORT, RESULTS, check_folder, explained
from ppl_em.studies.replicates import Tables

FORMAT = 1
OUTLINE, JOURNAL = "study.json", "journal.txt"
TABLES = ("replicates", "intervals", "scores", "standings", "ranks")
FILES = (*(f"{name}.csv" for name in TABLES), REPORT)
Outline = dict[str, Any]


def read_outline(folder: Path) -> Outline:
    try:
        outline = json.loads((folder / OUTLINE).read_bytes())
        newer = outline["format"] > FORMAT
        if not newer and not {"plan", "settings", "versions"} <= outline.keys():
            raise ValueError(outline)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} holds no study: {OUTLINE} is missing") from None
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(
            f"{folder / OUTLINE} is damaged, or not ours; choose another folder with --out"
        ) from None
    if newer:
        raise InputError(f"{folder} was saved by a newer ppl-em; upgrade ppl-em to open it")
    return outline


def claim_folder(folder: Path, outline: Outline) -> Outline:
    """Refuse a folder that holds anything else under our names. Returns the outline that holds."""
    check_folder(folder, ())
    if (folder / RESULTS).exists():
        raise InputError(f"{folder} holds the results of a fit; choose another folder with --out")
    if not os.path.lexists(folder / OUTLINE):
        check_folder(folder, (JOURNAL, *FILES))
        return outline
    begun = read_outline(folder)
    for name, ours in outline["plan"].items():
        if (theirs := begun["plan"].get(name)) != ours:
            raise InputError(
                f"{folder} holds a different study, with {name} = {theirs} where "
                f"this one has {ours}; choose another folder with --out"
            )
    check_folder(folder, (OUTLINE, *FILES))
    return begun


def _seal(record: bytes) -> bytes:
    return b"%08x " % zlib.crc32(record) + record


def append(folder: Path, name: str, tables: Tables) -> None:
    # The line break comes first, so that a line cut short by a kill cannot spoil the next.
    line = b"\n" + _seal(json.dumps([name, tables], separators=(",", ":")).encode())
    with explained(folder), (folder / JOURNAL).open("ab") as file:
        file.write(line)
        file.flush()
        os.fsync(file.fileno())


def read_journal(folder: Path) -> dict[str, Tables]:
    """The finished batches, by name. A damaged line is passed over, so its batch runs again."""
    if not (folder / JOURNAL).is_file():
        return {}
    lines = (folder / JOURNAL).read_bytes().splitlines()
    return dict(json.loads(line[9:]) for line in lines if line == _seal(line[9:]))
