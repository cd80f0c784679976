import os

import pytest

from jaxlock._util import transaction
from jaxlock.errors import JaxlockError


@pytest.fixture
def changes(home):
    paths = [home / name for name in "abc"]
    for path in paths:
        path.write_bytes(b"old")
    return dict.fromkeys(paths, (b"old", b"new"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_writes_files_and_folders(home, changes):
    transaction.commit(changes, {home / "locks": {"record": "text"}})
    assert contents(home) == dict.fromkeys("abc", b"new")
    assert contents(home / "locks") == {"record": b"text"}


def test_a_file_that_was_edited_meanwhile_stops_all(home, changes):
    (home / "c").write_bytes(b"mine")
    with pytest.raises(JaxlockError, match=r"nothing was written: .* was edited meanwhile"):
        transaction.commit(changes, {})
    assert contents(home) == {"a": b"old", "b": b"old", "c": b"mine"}


def test_a_folder_that_cannot_be_written_restores_the_files(home, changes):
    with pytest.raises(JaxlockError, match="nothing was written"):
        transaction.commit(changes, {home / "a" / "locks": {"record": "text"}})
    assert contents(home) == dict.fromkeys("abc", b"old")


def test_backs_out_when_jaxlock_is_gone(home, changes):
    with pytest.raises(OSError, match="was killed"):
        transaction.apply(os.getppid() + 1, changes, {})
    assert contents(home) == dict.fromkeys("abc", b"old")
