"""Each incompatibility in the ledger of the libraries' own tests shows in our own small program."""

import re

import pytest
from support.product import ROOT
from support.tools import run

from jaxlock.environment import isolation
from scripts.upstream import ledger

CASES = [(row, line) for row in ledger.read(ROOT).failures if row.program for line in row.lines]


@pytest.mark.parametrize(("row", "line"), CASES, ids=[f"{x.library}-{line}" for x, line in CASES])
def test_listed_defect_is_still_there(installed, row, line):
    python = installed("cpu", line) / "bin" / "python"
    printed = run(*isolation.without_network(), python, "-c", row.program, status=1)
    assert re.search(row.error, printed)
