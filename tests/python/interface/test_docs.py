"""The manual's examples run, its links hold, and its figures are current."""

import doctest
import importlib
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gramian

ROOT = Path(__file__).parents[3]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = sorted(ROOT.glob("docs/reference/*.md"))
MODULES = [
    "gramian",
    *(found.name for found in pkgutil.walk_packages(gramian.__path__, "gramian.")),
]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if PYTHON_BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_python_blocks_run(page):
    text = page.read_text("utf-8")
    # A page is one session: later blocks use the names of earlier ones.
    names = {"__name__": "__main__"}
    for block in PYTHON_BLOCK.finditer(text):
        # Blank lines in front make a traceback point at the page's own line.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), names)


def test_docstring_examples_hold():
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    for name in MODULES:
        for example in doctest.DocTestFinder().find(importlib.import_module(name)):
            runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


def headings(page):
    text = re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))
    return re.findall(r"(?m)^#+ (.*)", text)


def test_links_lead_to_files_and_headings():
    for page in PAGES + REFERENCE:
        for link in re.findall(r"\]\((?!https?:)([\w./#-]+)\)", page.read_text("utf-8")):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {link}"
            if anchor:
                slugs = [re.sub(r"[^\w -]", "", each).lower() for each in headings(target)]
                slugs += [f"{slug}-1" for slug in slugs if slugs.count(slug) > 1]
                assert anchor in {s.replace(" ", "-") for s in slugs}, f"{page.name}: {link}"


def test_every_public_module_has_a_reference_page():
    shown = {name for page in REFERENCE for name in re.findall(r"::: (\S+)", page.read_text())}
    # gramian.scipy only holds two modules.
    assert {name for name in MODULES if "._" not in name} - shown == {"gramian.scipy"}


def test_figures_are_those_of_the_stored_results():
    path = os.pathsep.join([str(ROOT / "benches"), str(Path(gramian.__file__).parents[1])])
    command = [sys.executable, "-m", "compare.figures", "--check"]
    env = os.environ | {"PYTHONPATH": path}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
