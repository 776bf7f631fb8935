"""The manual's commands run, and it lists exactly the options that exist."""

import dataclasses
import inspect
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import glscluster
from glscluster.cli import COMMANDS
from glscluster.core.method import make_optimizer
from glscluster.optimizers.catalogue import CATALOGUE
from glscluster.terminal.commands import Program
from tests.samples import ROOT, photo, save

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if RUNNABLE.search(page.read_text())],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, call, monkeypatch):
    """In order, on small copies of the samples. Blocks marked `console` are not run."""
    monkeypatch.setenv("MPLBACKEND", "agg")
    for path in (ROOT / "sample_images").glob("*g"):
        save(Path("sample_images", path.name), photo(path.name, step=8))
    with Image.open(ROOT / "sample_images/marks/tissue.png") as marks:
        save("sample_images/marks/tissue.png", np.asarray(marks)[::8, ::8])
    names = {}
    for language, block in RUNNABLE.findall(page.read_text()):
        if language == "python":
            if file_name := re.match(r"# (\w+\.py)\n", block):
                Path(file_name[1]).write_text(block)
            exec(block, names)
            continue
        for line in block.replace("\\\n", "").splitlines():
            words = shlex.split(line, comments=True)
            if words[:1] == ["glscluster"]:
                if words[1] == "compare":  # Two runs show that it works.
                    words = [*shlex.split(re.sub(r"--runs \d+", "", line), True), "--runs", "2"]
                done = call("", *words[1:])
                assert done.status == 0, f"{line}\n{done.err}"
            else:
                assert shutil.which(words[0]) or "activate" in line, line


def test_the_manual_lists_every_option_and_no_other():
    options = {
        name
        for command in COMMANDS
        for each in Program(COMMANDS, "").get_command(None, command).params
        for name in each.opts
        if name.startswith("-")
    }
    table_rows = re.findall(r"^\| (`-.*?) \| ", "".join(map(Path.read_text, PAGES)), re.MULTILINE)
    assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(table_rows))) == options


def test_the_method_page_lists_every_parameter_with_its_default():
    owners = {name: make_optimizer(name, {}) for name in CATALOGUE} | {
        "gls": make_optimizer("gls-gpc", {})
    }
    text = (ROOT / "docs/method.md").read_text()
    for name, owner in owners.items():
        fields = [field for field in dataclasses.fields(owner) if field.metadata]
        listed = " ".join(re.findall(rf"^\| [^|]*`{name}`[^|]*\|(.*)$", text, re.MULTILINE))
        assert all(f"`{field.name}={field.default:g}`" in listed for field in fields), name


def test_the_python_page_names_all_that_is_exported():
    text = (ROOT / "docs/python.md").read_text()
    assert [name for name in glscluster.__all__ if name not in text] == ["__version__"]


FUNCTIONS = [name for name in glscluster.__all__ if name.islower() and name != "__version__"]


@pytest.mark.parametrize(
    "function", [getattr(glscluster, name) for name in FUNCTIONS], ids=FUNCTIONS
)
def test_help_shows_and_describes_every_keyword(function):
    for name, parameter in inspect.signature(function).parameters.items():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert re.search(
            rf"^(\w+, )*{name}(, \w+)*( : .*)?\n +\S", inspect.getdoc(function), re.M
        ), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
