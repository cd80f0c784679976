import json

import pytest
from support.repositories import write

from jaxlock import cli


@pytest.fixture
def migrate(home, capsys, monkeypatch):
    """`jaxlock migrate` in the current folder, after writing these files. It has no index."""
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9/simple")  # a request would fail

    def run(contents, *flags, status=0, text=False):
        write(home.parent / "work", contents)
        assert cli.main(["migrate", *map(str, flags), *["--json"] * (not text)]) == status
        printed = capsys.readouterr()
        return printed.out + printed.err if text else json.loads(printed.out)

    return run
