"""Work that is moved to another core."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from ppl_em import cores

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(cores, "available", lambda: 2)


def test_only_a_process_of_our_own_is_forked():
    assert cores.side_by_side([os.getpid] * 2) == [os.getpid()] * 2
    with cores.own_process():
        first, second, last = cores.side_by_side([os.getpid] * 3)
    assert first != second != last == os.getpid()


def test_a_task_that_fails_or_dies_there_is_run_here():
    parent = os.getpid()
    with cores.own_process():
        assert cores.side_by_side([lambda: os.getpid() == parent or os._exit(1), int]) == [True, 0]
        with pytest.raises(ZeroDivisionError):
            cores.side_by_side([lambda: 1 / 0, int])


def test_an_interrupt_leaves_no_process_behind():
    def interrupt():
        raise KeyboardInterrupt

    before = set(multiprocessing.active_children())
    with cores.own_process(), pytest.raises(KeyboardInterrupt):
        cores.side_by_side([lambda: time.sleep(600), interrupt])
    assert set(multiprocessing.active_children()) <= before


def test_an_interrupt_at_the_very_fork_is_not_lost(monkeypatch):
    def careless_fork(fork=os.fork):
        if child := fork():
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
        return child

    monkeypatch.setattr(os, "fork", careless_fork)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with cores.own_process(), pytest.raises(KeyboardInterrupt):
            cores.side_by_side([int, int])
    finally:
        signal.signal(signal.SIGINT, before)


def test_the_child_ends_with_a_parent_that_is_killed():
    program = """
import os, time
from ppl_em import cores
cores.available = lambda: 2
with cores.own_process():
    cores.side_by_side([lambda: time.sleep(60) or print("alive"), lambda: os.kill(os.getpid(), 9)])
"""
    # The output ends only when both have.
    ended = subprocess.run([sys.executable, "-uc", program], capture_output=True, check=False)
    assert (ended.returncode, ended.stdout) == (-signal.SIGKILL, b"")
