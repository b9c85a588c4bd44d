"""A folder of results stays whole when writing fails, and tidy when a run is killed."""

import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest

import ppl_em
from ppl_em.folder import write_folder, write_new_file
from ppl_em.storage.netcdf import read_netcdf, write_netcdf


def texts(text, names):
    return {name: lambda path: path.write_text(text) for name in names}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("held", [".ppl-em", "a", "c", "stale"])
def test_a_file_held_open_on_windows_leaves_the_earlier_set_whole(held, tmp_path, monkeypatch):
    def refusing(operation):
        def attempt(*paths, **options):
            if tmp_path / held in paths:
                raise PermissionError(13, "Access is denied")
            return operation(*paths, **options)

        return attempt

    write_folder(tmp_path, texts("old", ["a", "c", "gone", "stale"]))
    before = contents(tmp_path)
    with monkeypatch.context() as windows:
        windows.setattr(os, "replace", refusing(os.replace))
        windows.setattr(os, "unlink", refusing(os.unlink))
        with pytest.raises(ppl_em.InputError, match=f"{held}: Access is denied.*close it"):
            write_folder(tmp_path, texts("new", "abc"), ["gone", "stale"])

    assert contents(tmp_path) == before
    write_folder(tmp_path, texts("new", "abc"), ["gone", "stale"])
    assert sorted(os.listdir(tmp_path)) == [".ppl-em", "a", "b", "c"]


def test_a_folder_that_denies_writing_is_tried_once(tmp_path, monkeypatch):
    """On Windows, tempfile takes this error for a name in use, and tries millions of others."""
    attempts, mkdir = [], os.mkdir

    def deny(path, *options):
        if path == tmp_path:
            return mkdir(path, *options)
        attempts.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", deny)
    monkeypatch.setattr("tempfile._get_candidate_names", None)
    with pytest.raises(ppl_em.InputError, match=r"cannot write to .*denied"):
        write_folder(tmp_path, texts("new", "a"))
    with pytest.raises(ppl_em.InputError, match=r"cannot write to .*denied"):
        write_new_file(tmp_path / "a", print)
    assert len(attempts) == 2


def test_a_killed_runs_folder_is_cleared_and_a_live_ones_is_not(tmp_path):
    script = (
        "import pathlib, sys; from ppl_em.folder import write_folder\n"
        "def write(path): path.write_text('slow'); print(flush=True); input()\n"
        "write_folder(pathlib.Path(sys.argv[1]), {sys.argv[2]: write})"
    )

    def writing(name):
        command = [sys.executable, "-c", script, tmp_path, name]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    with writing("live") as live, writing("killed") as killed:
        killed.kill()
        killed.wait()
        assert len(list(tmp_path.glob(".ppl-em-*"))) == 2
        (tmp_path / ".ppl-em-notes").mkdir()
        (tmp_path / ".ppl-em-notes" / "mine").touch()
        write_folder(tmp_path, texts("new", "a"))
        live.communicate(b"\n")

    assert (tmp_path / "live").read_text() == "slow"
    assert sorted(os.listdir(tmp_path)) == [".ppl-em", ".ppl-em-notes", "a", "live"]


def test_a_drive_without_locks_can_still_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr("filelock.FileLock.acquire", Mock(side_effect=OSError(37, "No locks")))
    write_folder(tmp_path, texts("new", "a"))

    assert sorted(os.listdir(tmp_path)) == [".ppl-em", "a"]


@pytest.fixture
def saved(tmp_path):
    return ppl_em.assess(ppl_em.example("do-batzoglou")).save(tmp_path, report=False)


@pytest.mark.parametrize("ledger", [True, False])
def test_any_damage_to_the_state_is_named(saved, ledger):
    whole, expected = (saved / "state.nc").read_bytes(), ppl_em.load(saved).to_json()
    if not ledger:
        (saved / ".ppl-em").unlink()
    rng, refused = np.random.default_rng(0), 0
    for trial in range(150):
        damaged, place = bytearray(whole), rng.integers(len(whole))
        damaged[place] ^= rng.integers(1, 256)
        (saved / "state.nc").write_bytes(damaged if trial % 10 else whole[:place])
        try:
            assert ppl_em.load(saved).to_json() == expected
        except ppl_em.InputError as error:
            assert "state.nc is damaged" in str(error)
            refused += 1
    assert refused == 150


@pytest.mark.parametrize("change", [{"model": 1}, {"fits": []}, {"data": {"@kind": "code"}}])
def test_a_sound_file_of_something_else_is_named(saved, change):
    result = ppl_em.load(saved)
    write_netcdf(saved / "state.nc", read_netcdf(saved / "state.nc") | change, result)
    (saved / ".ppl-em").unlink()

    with pytest.raises(ppl_em.InputError, match=r"state\.nc is damaged"):
        ppl_em.load(saved)


def test_a_sound_file_with_other_numbers_is_named(saved):
    result, state = ppl_em.load(saved), read_netcdf(saved / "state.nc")
    state["data"]["counts"] += 1
    write_netcdf(saved / "state.nc", state, result)

    with pytest.raises(ppl_em.InputError, match=r"state\.nc is damaged"):
        ppl_em.load(saved)


def test_a_failed_first_save_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError):
        write_folder(tmp_path / "new", {"a": lambda path: 1 / 0})
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", [".ppl-em-mynotes1", ".ppl-em-0123abcd"])
@pytest.mark.parametrize("content", [[], ["mine"], ["lock", "files"]])
def test_a_folder_that_is_only_named_like_ours_is_left_alone(name, content, tmp_path):
    (theirs := tmp_path / name).mkdir()
    for each in content:
        (theirs / each).write_text("mine")
    os.utime(theirs, (0, 0))
    write_folder(tmp_path, texts("new", "a"))

    assert contents(theirs) == dict.fromkeys(content, b"mine")


def test_the_ledger_holds_any_name_in_any_locale(tmp_path, monkeypatch):
    monkeypatch.setattr("io.text_encoding", lambda encoding, *_: encoding or "cp1252")
    for text in ("old", "new"):
        write_folder(tmp_path, texts(text, ["Łukasz.csv"]))

    assert (tmp_path / "Łukasz.csv").read_text() == "new"
