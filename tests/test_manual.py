"""Every example in the manual runs, and every link in it leads somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    blocks = re.findall(r"^```(python|sh|toml)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return [
        (kind, code) for kind, code in blocks if kind != "sh" or re.search("^ppl-em", code, re.M)
    ]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_examples_run(page, run):
    names = {"__name__": "manual"}
    for kind, code in examples(page):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
        elif kind == "toml":
            Path(code.splitlines()[0].strip("# ")).write_text(code)
        else:
            for line in re.findall("^ppl-em .*", code.replace("\\\n", " "), re.M):
                command, _, target = line.partition(" > ")
                status, output, errors = run(*shlex.split(command, comments=True)[1:])
                assert status == 0, f"{line}\n{errors}"
                if target:
                    Path(target.split()[0]).write_text(output, "utf-8")


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
