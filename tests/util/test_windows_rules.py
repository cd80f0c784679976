"""What differs on Windows and can be tested elsewhere. tests/slow/test_windows.py runs the rest."""

import sys
from pathlib import Path

import pytest

from jaxlock._util import files, shell
from jaxlock.migrate import copies


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"C:\env\python.exe", r"C:\env\python.exe"),
        (r"C:\Bob's env", '"C:\\Bob\'s env"'),
        ("C:\\my env\\", '"C:\\my env\\\\"'),
        ("flax<0.9", '"flax<0.9"'),
        ('x; os_name == "nt"', '"x; os_name == ""nt"""'),
        ("", '""'),
    ],
)
def test_word_in_a_tip_is_quoted_for_cmd_and_powershell(monkeypatch, word, typed):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell.quote(word) == typed


def test_migrate_copies_a_project_where_links_are_not_allowed(home, tmp_path, monkeypatch, capsys):
    def refuse(*_):
        error = OSError(22, "A required privilege is not held by the client")
        error.winerror = 1314
        raise error

    root = tmp_path / "project"
    for name in ("train.py", "pkg/model.py", "weights.npy"):
        files.write_text(root / name, name)
    with (root / "weights.npy").open("r+b") as file:
        file.truncate(30 * 10**6)
    monkeypatch.setattr(Path, "symlink_to", refuse)
    monkeypatch.setattr(copies, "sys", type("sys", (), {"platform": "win32"}))
    with copies.edited_copy(root, {root / "train.py": b"new"}) as copy:
        texts = {x.name: x.read_text() for x in copy.rglob("*.*")}
    assert texts == {"train.py": "new", "model.py": "pkg/model.py"}
    assert "weights.npy, since a link needs Developer Mode" in capsys.readouterr().err
