import gc
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# As in the command line: only Numba code is run, so the tests need no C compiler.
os.environ.setdefault("PYTENSOR_FLAGS", "cxx=")
# Each worker has one core, and keeps so many objects that collecting them often is slow.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)

# A shell's background job ignores Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)

# `benchmarks` is not installed. The checkout comes last, so an installed ppl_em is still tested.
sys.path.append(str(Path(__file__).parents[1]))

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
ALL_DRAWN = """() => [...document.querySelectorAll('.chart')].every(
    box => box.closest('details:not([open])') || box.querySelector('.main-svg'))"""
CUT_OFF = """() => [...document.querySelectorAll('td, th')].filter(cell => {
    const [own, box] = [cell, cell.closest('.scroll')].map(it => it.getBoundingClientRect());
    return own.width && own.right > Math.min(box.right, innerWidth) + 1;
}).map(cell => cell.textContent)"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder: its exit status, output and errors."""
    from ppl_em.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


def unavailable(reason):
    if os.environ.get("PPL_EM_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture
def tool(tmp_path):
    """`tool("pdflatex", ...)` runs a program in the test's folder, and returns what it printed."""

    def run(*command):
        if not shutil.which(command[0]):
            unavailable(f"no {command[0]} on PATH")
        options = {"capture_output": True, "encoding": "utf-8", "errors": "replace", "input": ""}
        done = subprocess.run(command, cwd=tmp_path, **options)
        assert done.returncode == 0, done.stdout[-2_000:]
        return done.stdout

    return run


@dataclass
class Visit:
    """An open page, with all that it has logged (errors too) and asked the network for."""

    page: object
    console: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def wait_for_charts(self):
        self.page.wait_for_function(ALL_DRAWN)

    def cut_off(self):
        """The text of each table cell that does not lie wholly on the screen."""
        return self.page.evaluate(CUT_OFF)

    def unfold(self):
        self.page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        self.wait_for_charts()


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("PPL_EM_BROWSER") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if not path:
        unavailable("no Chromium on PATH: install it, or set PPL_EM_BROWSER to its path")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("Playwright is not installed: pip install '.[test]'")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path):
    """`visit(html, width=1100)` opens a page from a file, offline, and waits for its charts."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(120_000)  # a busy machine is slow to load the plotting library

    def open_page(html, width=1100, height=900):
        path = tmp_path / f"page-{len(context.pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        seen = Visit(page)

        def record(request):
            if request.url != path.as_uri() and not request.url.startswith(("data:", "blob:")):
                seen.requests.append(request.url)

        page.on("request", record)
        page.on("console", lambda message: seen.console.append(message.text))
        page.on("pageerror", lambda error: seen.console.append(str(error)))
        page.set_viewport_size({"width": width, "height": height})
        page.goto(path.as_uri())
        seen.wait_for_charts()
        return seen

    yield open_page
    context.close()
