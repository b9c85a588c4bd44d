"""Real processes, really killed. Whatever happens, the table is that of one undisturbed process."""

import contextlib
import importlib.util
import json
import os
import signal
import sys
from functools import partial

import pandas as pd
import pytest

import ppl_em
from ppl_em.studies.engines import WorkLostError, run_tasks

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

# Twelve batches without the sampler, which would be slow to load in every new process.
SIZES = ",".join(map(str, range(30, 42)))
EM = {"trials": SIZES, "replicates": 2, "methods": "mle,map", "bootstrap": 20}
BAYES = {
    "trials": "30,31,32,33,34,35",
    "replicates": 1,
    "draws": 20,
    "bootstrap": 20,
    "calibrate": 1,
}


def need(library):
    if not importlib.util.find_spec(library):
        stop = pytest.fail if os.environ.get("PPL_EM_REQUIRE_ALL") else pytest.skip
        stop(f"{library} is not installed: pip install '.[test]'")
    return importlib.import_module(library)


def command(options):
    words = [f"--{name}={value}" for name, value in options.items()]
    return ["ppl_em", "study", *words, "--no-retry", "--out=out"]


def tables(folder):
    """The text of every table, without the timings."""
    paths = (folder / f"{name}.csv" for name in ("replicates", "intervals", "ranks"))
    frames = (pd.read_csv(path, dtype=str) for path in paths if path.exists())
    return [frame.drop(columns="seconds", errors="ignore").to_csv() for frame in frames]


def undisturbed(folder, options):
    ppl_em.study(out=folder, jobs=1, retry=False, report=False, **options)
    return tables(folder)


def saved(folder):
    journal = folder / "out" / "journal.txt"
    return journal.read_bytes().count(b"\n") if journal.exists() else 0


def gone(psutil, process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_ctrl_c_a_kill_and_a_lost_worker_change_nothing(launch, until, tmp_path):
    psutil = need("psutil")

    def under_way():
        before, process = saved(tmp_path), launch(*command(EM), "--jobs=2")
        until(lambda: saved(tmp_path) > before or process.poll() is not None)
        return process, psutil.Process(process.pid).children()

    process, children = under_way()
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    assert process.wait() == 1
    assert process.log.read_text() == (
        "Interrupted. Finished work is saved in out; the same command resumes it.\n"
    )

    process, more = under_way()
    process.kill()
    until(lambda: all(gone(psutil, child) for child in children + more))
    assert not (tmp_path / "out" / "replicates.csv").exists()

    process, children = under_way()
    next(child for child in children if "LokyProcess" in " ".join(child.cmdline())).kill()
    assert process.wait() == 0, process.log.read_text()
    assert saved(tmp_path) == 12
    assert tables(tmp_path / "out") == undisturbed(tmp_path / "calm", EM)


def test_workers_end_with_their_parent_where_its_id_outlives_it(launch, until, tmp_path):
    """As on Windows, os.getppid() here gives the same answer for ever."""
    psutil = need("psutil")
    (tmp_path / "parent.py").write_text(
        "import os, pathlib, time\n"
        "from ppl_em.studies.engines import run_tasks\n"
        "def task(parent=os.getpid()):\n"
        "    os.getppid = lambda: parent\n"
        "    pathlib.Path(f'{os.getpid()}.worker').touch()\n"
        "    time.sleep(600)\n"
        "list(run_tasks([task, task], jobs=2, scheduler=None))\n"
    )
    process = launch("parent")
    until(lambda: len(list(tmp_path.glob("*.worker"))) == 2 or process.poll() is not None)
    workers = [psutil.Process(int(path.stem)) for path in tmp_path.glob("*.worker")]
    assert len(workers) == 2, process.log.read_text()

    process.kill()
    until(lambda: all(gone(psutil, worker) for worker in workers))


def test_workers_that_always_die_end_in_an_error_not_a_hang():
    with pytest.raises(WorkLostError, match="keep dying"):
        list(run_tasks([partial(os._exit, 1)] * 2, jobs=2, scheduler=None))


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_tables(launch, until, tmp_path):
    need("distributed")
    private = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
    launch("dask", "scheduler", *private, "--port=0", "--scheduler-file=scheduler.json")
    contact = tmp_path / "scheduler.json"
    until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    assert address.startswith("tcp://127.0.0.1:")
    alone = ("--no-nanny", "--nthreads=2", "--local-directory=dask")
    workers = [launch("dask", "worker", address, *private, *alone) for _ in range(2)]
    until(lambda: all("Registered to" in worker.log.read_text() for worker in workers))

    process = launch(*command(BAYES), f"--scheduler={address}")
    until(lambda: saved(tmp_path) >= 2 or process.poll() is not None)
    workers[0].kill()
    assert saved(tmp_path) < 12
    assert process.wait() == 0, process.log.read_text()
    assert tables(tmp_path / "out") == undisturbed(tmp_path / "calm", BAYES)
