"""Writing a set of files whole or not at all, and never over one that is not ours."""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ppl_em.errors import InputError
from ppl_em.signals import uninterrupted

LEDGER = ".ppl-em"  # the digest and name of each file that we wrote, a line each
UNFINISHED = "unfinished ppl-em files"  # within a temporary folder, it shows that we made it
RESULTS, REPORT = "results.json", "report.html"
Writer = Callable[[Path], object]


def as_folder(name: str | os.PathLike[str]) -> Path:
    if name == "":  # Path would make it the current folder
        raise InputError("the folder's name is empty; write '.' for the current folder")
    return Path(name)


def text_writer(text: str) -> Writer:
    return lambda path: path.write_text(text, encoding="utf-8")


def _entry(path: Path) -> str:
    """A file's line in the ledger. Anything else has none."""
    if not path.is_file():
        return "no file"
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {path.name}"


def _name(entry: str) -> str:
    return entry.partition(" ")[2]


def _ledger(folder: Path) -> list[str]:
    path = folder / LEDGER
    return path.read_text("utf-8", errors="replace").splitlines() if path.is_file() else []


def as_written(path: Path) -> bool:
    """Whether the ledger beside a file shows that we wrote it, and that it has not changed."""
    return _entry(path) in _ledger(path.parent)


def written_in(folder: Path) -> list[Path]:
    """The files there that we wrote, and that have not changed."""
    ledger = set(_ledger(folder))
    return [path for path in folder.glob("*") if _entry(path) in ledger]


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure to write there into a message for the user."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror or error}") from None


def check_kind(folder: Path, names: Collection[str]) -> None:
    """Refuse a folder that holds another kind of results, whose report ours would replace."""
    with explained(folder):
        for name in map(_name, _ledger(folder)):
            if name not in names and (folder / name).exists():
                raise InputError(
                    f"{folder} holds other results ({name}); choose another with --out"
                )


def check_folder(folder: Path, names: Iterable[str], harmless: Iterable[str] = ()) -> None:
    """Refuse, before any work is done, a folder where these files cannot safely be written."""
    existing = next(filter(os.path.lexists, (folder, *folder.absolute().parents)))
    with explained(folder), _aside(existing):
        ours = {*_ledger(folder), *harmless}
        for path in (folder / name for name in names):
            if os.path.lexists(path) and _entry(path) not in ours:
                raise InputError(
                    f"{path} was not written by ppl-em, or has been changed since; "
                    "move it, or choose another folder with --out"
                )


def write_folder(folder: Path, writers: dict[str, Writer], stale: Iterable[str] = ()) -> None:
    write_folders({folder: writers}, [folder / name for name in stale])


def write_folders(contents: dict[Path, dict[str, Writer]], stale: Collection[Path] = ()) -> None:
    """Write every file aside, in order, then move them all in. `stale` files of ours go."""
    moves: dict[Path, Path] = {}
    with ExitStack() as stack:
        for folder, writers in contents.items():
            check_folder(folder, ())
            stack.enter_context(explained(folder))
            if not folder.exists():
                folder.mkdir(parents=True, exist_ok=True)
                stack.callback(_remove_if_empty, folder)
            aside = stack.enter_context(_aside(folder))
            for name, write in writers.items():
                write(aside / name)
            names = dict.fromkeys([*writers, *(x.name for x in stale if x.parent == folder)])
            fresh = [_entry(aside / name) for name in writers]
            check_folder(folder, names, harmless=fresh)  # an identical file is no loss
            # The files that are about to go stay listed, in case this process dies first.
            present = [_entry(folder / name) for name in names if (folder / name).exists()]
            others = [line for line in _ledger(folder) if _name(line) not in names]
            (aside / LEDGER).write_text("\n".join(others + present + fresh) + "\n", "utf-8")
            moves |= {folder / name: aside / name for name in [LEDGER, *names]}
        with uninterrupted():
            _move_in(moves)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _move_in(moves: dict[Path, Path]) -> None:
    """Replace each file by its new one, or remove it if that does not exist: all or nothing."""
    earlier = {path: new.with_name(f"{LEDGER}-{new.name}") for path, new in moves.items()}
    for path in filter(Path.exists, moves):
        shutil.copy2(path, earlier[path])

    def take(source: Path, path: Path) -> None:
        if source.exists():
            os.replace(source, path)
        else:
            path.unlink(missing_ok=True)

    for place, (path, new) in enumerate(moves.items()):
        try:
            take(new, path)
        except OSError as error:  # Windows keeps hold of a file that is open in Excel
            for moved in reversed([*moves][:place]):
                take(earlier[moved], moved)
            raise InputError(
                f"cannot replace {path}: {error.strerror or error}; if another program "
                "has it open, close it and try again. The folder is as it was"
            ) from None


@contextmanager
def _aside(folder: Path) -> Iterator[Path]:
    """A temporary folder within this one. Those that killed runs left there are removed first."""
    from filelock import FileLock  # slow to import; the system frees a lock when its holder dies

    for other in folder.glob(f"{LEDGER}-*"):
        with suppress(OSError, NotImplementedError):  # locked, just gone, or another user's
            # A run holds its lock before it makes that folder.
            if set(os.listdir(other)) - {"lock"} == {UNFINISHED} and not other.is_symlink():
                with FileLock(other / "lock", timeout=0):
                    pass
                shutil.rmtree(other)

    # Not tempfile: on Windows it tries name after name in a folder that denies writing.
    (ours := folder / f"{LEDGER}-{os.urandom(4).hex()}").mkdir()
    lock = FileLock(ours / "lock", timeout=0)
    try:
        with suppress(OSError, NotImplementedError):  # on a drive with no locks, nothing is removed
            lock.acquire()
        (ours / UNFINISHED).mkdir()
        yield ours / UNFINISHED
    finally:
        lock.release()
        shutil.rmtree(ours, ignore_errors=True)


def write_new_file(path: Path, write: Writer) -> None:
    """Write one file whole, unless a different one is already there."""
    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _aside(path.parent) as aside:
            write(fresh := aside / path.name)
            if os.path.lexists(path) and _entry(path) != _entry(fresh):
                raise InputError(f"{path} already exists; remove it, or choose another name")
            os.replace(fresh, path)
