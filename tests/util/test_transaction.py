"""The writer: killed, failing and raced at each of its steps."""

import errno
import fcntl
import itertools
import json
import os
import signal
import stat
import struct
import sys
import threading

import pytest
from support import steps
from support.steps import everything

from jaxlock._util import files, places, swap, transaction
from jaxlock.errors import JaxlockError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and Linux's attributes")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
ACL = "system.posix_acl_access"
OLD, NEW = b"the old, longer text\n", b"new text\n"


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """A killed process loses nothing that it has written, and these tests write thousands."""
    monkeypatch.setattr(os, "fsync", os.fstat)


class Sample:
    """A write of each kind: private, through a link, hard-linked, new and deleted."""

    def __init__(self, top):
        self.top, self.root = top, top / "repository"
        for name in ("repository/private", "repository/linked", "repository/old/gone", "outside"):
            files.write_bytes(top / name, OLD)
        (self.root / "private").chmod(0o700)
        (self.root / "link").symlink_to("../outside")
        os.link(self.root / "linked", top / "twin")
        self.changes = {self.root / name: (OLD, NEW) for name in ("private", "link", "linked")}
        self.changes |= {
            self.root / "a/b/made": (None, b"made"),
            self.root / "old/gone": (OLD, None),
        }
        self.before = everything(top)

    def commit(self):
        transaction.commit(self.root, self.changes)

    def recover(self):
        transaction.recover(self.root)


@pytest.fixture
def samples(tmp_path):
    """Yields the number of each step, with a fresh sample."""
    names = itertools.count()
    return lambda: ((n, Sample(tmp_path / str(next(names)))) for n in itertools.count(1))


@pytest.fixture
def after(tmp_path):
    (sample := Sample(tmp_path / "after")).commit()
    return everything(sample.top)


@pytest.fixture(params=["exchange", "rename"])
def either_file_system(request, monkeypatch):
    if request.param == "rename":  # as on NFS
        monkeypatch.setattr(swap, "exchange", lambda *_: False)


def killed_when(samples, condition):
    """Return a sample that was killed at the first step where a condition holds, and that step."""
    _, rehearsal = next(samples())
    holds = []
    steps.at_each_step(rehearsal.commit, lambda: holds.append(condition(rehearsal)))
    _, sample = next(samples())
    step = holds.index(True) + 1
    assert steps.killed(sample.commit, step)
    return step, sample


def half_written(samples):
    return killed_when(samples, lambda sample: (sample.root / "a/b/made").exists())


def test_write_keeps_modes_and_links(after):
    assert {name: held for name, (held, *_) in after.items() if isinstance(held, bytes)} == {
        **dict.fromkeys(("repository/private", "repository/linked", "twin", "outside"), NEW),
        "repository/a/b/made": b"made",
    }
    assert stat.S_IMODE(after["repository/private"][1]) == 0o700
    assert stat.S_ISLNK(after["repository/link"][1])
    assert "repository/old" not in after


def test_kill_at_every_step_is_undone_or_finished(samples, after, capsys, either_file_system):
    outcomes = set()
    for step, sample in samples():
        if not steps.killed(sample.commit, step):
            break
        left = everything(sample.top)
        sample.recover()
        said, now = capsys.readouterr().err, everything(sample.top)
        assert now in (sample.before, after), step
        if "finished" in said or "undone" in said or "no change" in said:
            assert (now == after) == ("finished" in said)
        else:
            left.pop(f"repository/{places.JOURNAL}", None)  # it was still empty
            assert left == now
        outcomes.add((now == after, "undone" in said))
    assert outcomes == {(False, False), (False, True), (True, False)}


def test_recovery_may_be_killed_at_every_step_too(samples, capsys):
    moment, _ = half_written(samples)
    for step, sample in samples():
        steps.killed(sample.commit, moment)
        was_killed = steps.killed(sample.recover, step)
        sample.recover()
        assert everything(sample.top) == sample.before, step
        if not was_killed:
            break
    assert step > 20
    assert "Its other changes" not in capsys.readouterr().err


def test_failure_at_every_step_says_what_is_true(samples, after):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    said = set()
    for step, sample in samples():
        try:
            if not steps.interrupted(sample.commit, step, full):
                break
        except JaxlockError as error:
            said.add(str(error).partition(":")[0])
            assert everything(sample.top) == sample.before, step
        else:
            sample.recover()
            now = everything(sample.top)
            now.pop("repository/old", None)  # only the removal of this empty folder may fail
            assert now == after, step
    assert said == {"nothing was written"}


@pytest.mark.parametrize("name", ["private", "old/gone"])
@pytest.mark.parametrize("saving", ["in place", "by a rename"])
def test_edit_at_every_step_is_kept(samples, name, saving):
    refusals = []
    for step, sample in samples():
        path = sample.root / name

        def edit(path=path):
            path.parent.mkdir(exist_ok=True)
            (path.write_bytes if saving == "in place" else lambda x: files.write_bytes(path, x))(
                b"!"
            )

        try:
            if not steps.interrupted(sample.commit, step, edit):
                break
        except JaxlockError as error:
            refusals.append(
                str(error) == f"nothing was written: {path} was edited while jaxlock ran"
            )
            assert everything(sample.top).keys() == sample.before.keys()
            assert (sample.top / "outside").read_bytes() == OLD
        assert path.read_bytes() == b"!", step
    assert len(refusals) > 20
    assert all(refusals)


def test_file_that_was_only_read_or_has_appeared_stops_the_write(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(OLD)
    for other in ((b"as read", b"as read"), (None, NEW)):
        with pytest.raises(
            JaxlockError, match=r"nothing was written: .*b was edited while jaxlock ran"
        ):
            transaction.commit(tmp_path, {tmp_path / "a": (OLD, NEW), tmp_path / "b": other})
    assert {x.name: x.read_bytes() for x in tmp_path.iterdir()} == {"a": OLD, "b": OLD}


def test_recovery_keeps_an_edit_made_after_the_kill(samples, capsys):
    _, sample = half_written(samples)
    for name in ("private", "old/gone"):
        (sample.root / name).write_bytes(b"mine")
    sample.recover()
    assert f"{sample.root / 'private'} was edited since, so it is kept" in capsys.readouterr().err
    assert [(sample.root / x).read_bytes() for x in ("private", "old/gone")] == [b"mine"] * 2
    assert (sample.root / "linked").read_bytes() == OLD
    assert everything(sample.top).keys() == sample.before.keys()


def test_recovery_names_a_file_whose_drafts_were_deleted(samples, capsys):
    _, sample = half_written(samples)
    for draft in sample.root.glob(".jaxlock-*-0.*"):
        draft.unlink()
    sample.recover()
    assert f"{sample.root / 'private'} cannot be restored" in capsys.readouterr().err
    assert (sample.root / "linked").read_bytes() == OLD


@pytest.mark.parametrize("is_edited", [False, True])
def test_file_that_was_torn_while_written_in_place(samples, capsys, is_edited):
    _, sample = killed_when(samples, lambda x: (x.top / "twin").read_bytes() not in (OLD, NEW))
    if is_edited:
        (sample.top / "twin").write_bytes(b"mine")
    sample.recover()
    assert (sample.root / "linked").read_bytes() == (b"mine" if is_edited else OLD)
    assert [x.read_bytes() for x in sample.root.glob("linked.*.orig")] == [OLD] * is_edited
    assert ("has its old content" in capsys.readouterr().err) == is_edited


def test_recovery_works_from_below_and_where_the_folder_has_moved(samples, tmp_path):
    _, sample = half_written(samples)
    moved = sample.top.rename(tmp_path / "mounted elsewhere")
    transaction.recover(moved / "repository" / "old")
    assert everything(moved) == sample.before


def test_private_content_is_never_open_to_others(tmp_path):
    (path := tmp_path / "secret").write_bytes(OLD)
    path.chmod(0o600)
    seen = []
    steps.at_each_step(
        lambda: transaction.commit(tmp_path, {path: (OLD, NEW)}),
        lambda: seen.extend(everything(tmp_path).items()),
    )
    assert len({name for name, _ in seen}) > 3
    for name, (held, mode, _) in seen:
        assert b"text" not in held if name == places.JOURNAL else not mode & 0o077


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_signal_waits_for_the_write_and_says_so(tmp_path, after, capfd, number):
    sample = Sample(tmp_path / "sample")

    def stopped():
        signal.signal(number, signal.SIG_DFL)
        steps.interrupted(sample.commit, 30, lambda: os.kill(os.getpid(), number))

    assert steps.in_a_child(stopped) == -number
    assert everything(sample.top) == after
    assert "that was finished before stopping" in capfd.readouterr().err


def test_live_write_is_waited_for_and_not_undone(samples):
    _, sample = half_written(samples)
    with (sample.root / places.JOURNAL).open("r+b") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        (reader := threading.Thread(target=sample.recover)).start()
        reader.join(0.2)
        assert (sample.root / "private").read_bytes() == NEW
    reader.join()
    assert everything(sample.top) == sample.before


def acl(user):
    entries = [(1, 6, -1), (2, 4, user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_attributes_stay_and_none_is_inherited(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(OLD)
    try:
        os.setxattr(tmp_path / "a", "user.origin", b"lab")
        os.setxattr(tmp_path / "a", ACL, acl(os.geteuid()))
        os.setxattr(tmp_path, "system.posix_acl_default", acl(os.geteuid()))
    except OSError:
        pytest.skip("the file system has no attributes")

    def attributes():
        paths = sorted(tmp_path.iterdir())
        return [(x.stat().st_mode, {n: os.getxattr(x, n) for n in os.listxattr(x)}) for x in paths]

    before = attributes()
    transaction.commit(tmp_path, {tmp_path / name: (OLD, NEW) for name in "ab"})
    assert attributes() == before
    assert (tmp_path / "a").read_bytes() == NEW


@as_root
def test_root_keeps_owners_and_gives_new_files_to_the_folders(tmp_path):
    (tmp_path / "a").write_bytes(OLD)
    os.chown(tmp_path / "a", 1234, 5678)
    os.chown(tmp_path, 4321, 8765)
    transaction.commit(tmp_path, {tmp_path / "a": (OLD, NEW), tmp_path / "b/c": (None, NEW)})
    owners = {x.name: (x.stat().st_uid, x.stat().st_gid) for x in tmp_path.rglob("*")}
    assert owners == {"a": (1234, 5678), "b": (4321, 8765), "c": (4321, 8765)}


def test_file_whose_owner_cannot_be_copied_is_written_in_place(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    (path := tmp_path / "a").write_bytes(OLD)
    before = path.stat()
    monkeypatch.setattr(type(path), "chmod", refuse)
    transaction.commit(tmp_path, {path: (OLD, NEW)})
    assert os.path.samestat(path.stat(), before)
    assert path.read_bytes() == NEW


def test_read_only_file_stops_all(tmp_path):
    sample = Sample(tmp_path)
    (tmp_path / "outside").chmod(0o444)
    before = everything(tmp_path)
    with pytest.raises(
        JaxlockError, match=r"nothing was written: .*outside: the file is read-only"
    ):
        sample.commit()
    assert everything(tmp_path) == before


def test_two_names_of_one_file(tmp_path):
    (tmp_path / "a").write_bytes(OLD)
    os.link(tmp_path / "a", tmp_path / "b")
    with pytest.raises(JaxlockError, match="are one file, but need different edits"):
        transaction.commit(tmp_path, {tmp_path / "a": (OLD, NEW), tmp_path / "b": (OLD, b"")})
    transaction.commit(tmp_path, {tmp_path / name: (OLD, NEW) for name in "ab"})
    assert [(x.read_bytes(), x.stat().st_nlink) for x in tmp_path.iterdir()] == [(NEW, 2)] * 2


@pytest.mark.parametrize("marks", [".", ".."])
@pytest.mark.parametrize("flags", [(True, True), (False, True), (True, False)])
@pytest.mark.parametrize("way", ["../", "{top}/", "up/", ".git/"])
def test_cloned_journal_changes_nothing_outside(tmp_path, way, flags, marks):
    root, token, way = tmp_path / "clone", "0" * 16, way.format(top=tmp_path)
    for folder in (tmp_path, root / ".git"):
        files.write_bytes(folder / "file", NEW)
        (folder / "empty").mkdir()
    (root / "up").symlink_to("..")
    outside = {x: y for x, y in everything(tmp_path).items() if not x.startswith("clone")}
    for kind, content in (("old", OLD), ("new", NEW)):
        (root / f".jaxlock-{token}-0.{kind}").write_bytes(content)
    plan = [token, [[f"{way}file", *flags]], [f"{way}empty"]]
    (root / places.JOURNAL).write_text(f"{json.dumps(plan)}\n{marks}")
    transaction.recover(root)
    assert {x: y for x, y in everything(tmp_path).items() if x[:5] != "clone"} == outside
    assert {x: y[0] for x, y in everything(root / ".git").items()} == {"file": NEW, "empty": True}


@pytest.mark.parametrize("text", [None, "my diary\n", '["/../x", [["a", 1, 1]], []]\n.', "[1]\n"])
def test_file_that_is_no_journal_is_named_and_left(tmp_path, text):
    path = tmp_path / places.JOURNAL
    path.write_text(text) if text else path.symlink_to("absent")
    before = everything(tmp_path)
    with pytest.raises(JaxlockError, match="is not a journal that jaxlock wrote"):
        transaction.recover(tmp_path)
    assert everything(tmp_path) == before
