"""The docs' commands are ones that exist, and their links lead somewhere."""

import re
import shlex

import pytest
from support.product import ROOT

from jaxlock.cli import build_parser
from scripts.pipeline import envs

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(path.read_text() for path in (*PAGES, *sorted(ROOT.glob("envs/cluster/*"))))
BLOCKS = "\n".join(re.findall(r"```sh\n(.*?)```", TEXT, re.DOTALL))


@pytest.mark.parametrize("arguments", re.findall(r"(?m)(?:^| )jaxlock ([a-z]+\b.*)", BLOCKS))
def test_command_parses(arguments):
    assert build_parser().parse_args(shlex.split(arguments, comments=True)).run


def test_tasks_exist():
    named = set(re.findall(r"pixiw? run (?:-e \w+ )?([a-z][a-z-]+)", TEXT))
    assert named - {"smoke", "python"} <= envs.read(ROOT).tasks.keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
        assert not anchor or anchor in (
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
        )
