"""Work that is moved to another core."""

import multiprocessing
import os
import sys
import time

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
