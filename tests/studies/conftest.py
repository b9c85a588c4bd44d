import subprocess
import sys
import time

import pytest


@pytest.fixture
def until():
    """Wait for a condition. The deadline only keeps a broken test from hanging."""

    def wait(condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.01)

    return wait


@pytest.fixture
def launch(tmp_path):
    """Start `python -m ...` in the test's folder. Whatever is left running is killed afterwards."""
    processes = []

    def start(*arguments):
        log = tmp_path / f"process-{len(processes)}.log"
        with log.open("w") as file:
            command = [sys.executable, "-m", *map(str, arguments)]
            process = subprocess.Popen(
                command, cwd=tmp_path, stdout=file, stderr=file, start_new_session=True
            )
        process.log = log
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()
