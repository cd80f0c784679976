import json
import os

import pytest

from jaxlock import cli


@pytest.fixture
def init(home, tmp_path, capsys, monkeypatch):
    """`init --dry-run --no-deps` on a new repository with these files."""
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9/simple")  # a request would fail
    made = []

    def run(contents, *flags, status=0, text=False):
        made.append(root := tmp_path / f"repository {len(made)}")
        root.mkdir()
        for name, content in contents.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if callable(content):
                content(root / name)
            else:
                (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        before = sorted(os.walk(root))
        flags = [*flags, *["--json"] * (not text)]
        assert cli.main(["init", str(root), "--dry-run", "--no-deps", *flags]) == status
        assert sorted(os.walk(root)) == before
        printed = capsys.readouterr()
        return printed.out + printed.err if text else json.loads(printed.out)

    return run
