"""Every example in the manual runs and prints what is shown, and every link leads somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest

import ppl_em

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLING = ("compare", "sweep")  # a seed gives other draws under another version of PyMC


def examples(page):
    text = page.read_text("utf-8")
    blocks = re.findall(r"^```(python|sh|toml|console)\n(.*?)^```", text, re.M | re.S)
    return [
        (kind, code)
        for kind, code in blocks
        if kind in ("python", "toml") or re.search(r"^(\$ )?ppl-em", code, re.M)
    ]


def output_of(line, run):
    command, _, target = line.partition(" > ")
    status, output, errors = run(*shlex.split(command, comments=True)[1:])
    assert status == 0, f"{line}\n{errors}"
    if target:
        Path(target.split()[0]).write_text(output, "utf-8")
    return output


def replay(session, run):
    """`$ cat` makes the file that it shows. In other output, `...` stands for lines left out."""
    for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.M):
        program, argument, *_ = line.split()
        if program == "cat":
            Path(argument).write_text(shown, "utf-8")
            continue
        output = output_of(line, run)
        if argument not in SAMPLING:
            pattern = "(.*\n)*".join(map(re.escape, shown.split("...\n")))
            assert re.fullmatch(pattern, output), f"{line} now prints\n{output}"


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
        elif kind == "console":
            replay(code, run)
        else:
            for line in re.findall("^ppl-em .*", code.replace("\\\n", " "), re.M):
                output_of(line, run)


def test_ten_flips_make_the_calls_that_are_listed():
    page = (ROOT / "docs/development.md").read_text("utf-8")
    listed = set(re.findall(r"^ *(\S+\.py) +(\S+)", page, re.M))
    called = set()
    sys.setprofile(lambda frame, event, argument: called.add(frame.f_code))
    try:
        # A prior of its own, since a model that another test has built is not built again.
        str(ppl_em.compare("HHTHTTHTHH", prior="p=Beta(1.25,1.75)"))
    finally:
        sys.setprofile(None)
    package = Path(ppl_em.__file__).parent
    made = {(Path(code.co_filename), code.co_qualname) for code in called}
    assert listed
    assert not {(package / file, name) for file, name in listed} - made


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
