"""The text of a patch, and the wheel that is built with it."""

import csv
import os
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support import packages, product, tools

from jaxlock import measured, stacks
from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError
from jaxlock.migrate.patching import Patches
from jaxlock.migrate.report import MigrationReport
from jaxlock.patches import Built, Patch, diff, wheel
from jaxlock.project.solve import patching
from jaxlock.project.store import format_2
from jaxlock.project.store.state import Project, State, Terms
from jaxlock.record import PlatformLock
from jaxlock.registry import fetch, store
from jaxlock.registry.sources import Sources
from jaxlock.stacks.dependencies import Dependencies
from jaxlock.trial.result import Run

OLD, NEW = b"a = 1\n\nb = 2\nc = 3\n", b"a = 1\n\nb = 20\nc = 3\n"
CHANGE = diff.between("lib/code.py", OLD, NEW)
NO_INDEX = Sources(indexes=())


def original(code=OLD, **more):
    own = {"lib/code.py": code.decode(), "lib-1.0.data/data/a,b": "text", **more}
    return packages.wheel("lib", "1.0", extra_files=own)


@pytest.fixture
def build(tmp_path):
    def run(text, source=None):
        (tmp_path / "in.whl").write_bytes((source or original()).data)
        wheel.build(tmp_path / "in.whl", text, "1.0+jaxlock.abc", tmp_path / "out.whl")
        return tmp_path / "out.whl"

    return run


def test_the_wheel_has_the_change_its_new_version_and_a_true_record(build):
    with zipfile.ZipFile(build(CHANGE + diff.between("lib/new.py", None, b"x = 1\n"))) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    assert (contents["lib/code.py"], contents["lib/new.py"]) == (NEW, b"x = 1\n")
    assert contents["lib-1.0+jaxlock.abc.data/data/a,b"] == b"text"
    info = "lib-1.0+jaxlock.abc.dist-info"
    assert b"\nVersion: 1.0+jaxlock.abc\n" in contents[f"{info}/METADATA"]
    rows = csv.reader(contents.pop(f"{info}/RECORD").decode().splitlines())
    assert {name: digest for name, digest, _ in rows if digest} == {
        name: files.as_in_record(packages.sha256(data)) for name, data in contents.items()
    }


def test_the_bytes_depend_on_the_files_alone(build, tmp_path):
    """Users' locks hold such hashes, so a change of this one would break their installs."""
    expected = "7c74ea2327bf5ec0d8396204e842398659d2f74ba5bde86639940b50aa73a53f"
    assert files.sha256(build(CHANGE)) == expected
    source = original()
    (tmp_path / "plain.whl").write_bytes(source.data)
    with (
        zipfile.ZipFile(tmp_path / "plain.whl") as plain,
        zipfile.ZipFile(tmp_path / "other.whl", "w", zipfile.ZIP_DEFLATED) as other,
    ):
        for name in reversed(plain.namelist()):
            other.writestr(name, plain.read(name))  # with today's date
    umask = os.umask(0o077)
    try:
        again = build(CHANGE, replace(source, data=(tmp_path / "other.whl").read_bytes()))
    finally:
        os.umask(umask)
    assert files.sha256(again) == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.removesuffix(b"\n"),
        lambda text: b"# more\n" * 5 + text,
    ],
    ids=["crlf", "bom", "no last line end", "moved"],
)
def test_a_file_keeps_its_own_form(save):
    assert diff.apply(diff.parse(CHANGE)[0], save(OLD)) == save(NEW)


def test_git_and_we_read_each_others_diffs(tmp_path):
    files.write_bytes(code := tmp_path / "lib" / "code.py", OLD)
    files.write_bytes(tmp_path / "lib" / "other.py", OLD)
    (tmp_path / "ours").write_text(f"# a comment\n{CHANGE}")
    for command in ("init -q", "add lib", "apply ours"):
        tools.run("git", *command.split(), cwd=tmp_path)
    assert code.read_bytes() == NEW
    files.write_bytes(tmp_path / "lib" / "other.py", b"-- x\n" + OLD)
    tools.run("git", "diff", "--output=theirs", cwd=tmp_path)
    theirs = (tmp_path / "theirs").read_text().replace("\n \n", "\n\n") + "\n"
    assert [diff.apply(each, OLD) for each in diff.parse(theirs)] == [NEW, b"-- x\n" + OLD]
    assert diff.count_edits(theirs) == 2


def new_file(path):
    return diff.between(path, None, b"x\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (new_file(path), "not a plain path")
            for path in ("../x.py", "/x.py", "lib/../../x", "C:/x", "a\\b", "x.dist-info/METADATA")
        ),
        (new_file("LIB/code.py"), "already"),
        (new_file("lib/code.py/x"), "already"),
        (CHANGE.replace("lib/code", "../code"), "has no file"),
        (CHANGE.replace("lib/code.py", "lib-1.0.dist-info/RECORD"), "has no file"),
        (CHANGE.replace("b/lib/code.py", "/dev/null"), "renamed or deleted"),
        (CHANGE.replace("a = 1", "a = 9"), "does not fit lib/code.py"),
        (CHANGE + "+d = 4\n", "must be @@ -1,4 \\+1,5 @@"),
        (CHANGE.rpartition("+b")[0], "cut short"),
        (CHANGE.replace("+b", "=======\n+b"), "line 7 starts with neither"),
        (CHANGE * 2, "twice"),
        (CHANGE.partition("\n")[2], "line 1 is not part"),
        ("<html>\n", "line 1 is not part"),
    ],
)
def test_a_bad_patch_is_refused(build, text, message):
    with pytest.raises(diff.DiffError, match=message):
        build(text)


def test_a_wheel_with_a_path_that_leads_out_is_refused(build):
    with pytest.raises(diff.DiffError, match="not a sound wheel"):
        build(CHANGE, original(**{"../x.py": ""}))


def two_platforms(on_windows):
    """Return a project with a wheel for each platform, both of which are in the cache."""
    locks = {}
    for platform, tag, built in (("linux-64", "linux", original()), ("win-64", "win", on_windows)):
        own = replace(built.package, filename=f"lib-1.0-cp3-abi3-{tag}.whl")
        files.write_bytes(store.path(own), built.data)
        locks[platform] = PlatformLock(
            (product.PYTHON.package,), (product.WHEELS["jax"].package, own)
        )
    state = State(Terms("1.2.3", packages.PYTHON), ("cpu",))
    return Project(state, {"cpu": replace(product.record(), platforms=locks)})


def test_each_platform_gets_its_own_wheel_and_the_lock_keeps_them(home):
    project = two_platforms(original(OLD.replace(b"\n", b"\r\n")))
    patch = Patch("lib", "1.0", "1.2.3", CHANGE)
    project = patching.locked(project, [patch], NO_INDEX)
    record = format_2.from_texts(format_2.texts(project), [patch]).record("cpu")
    for platform, tag, end in (("linux-64", "linux", b"\n"), ("win-64", "win", b"\r\n")):
        own = record.on(platform).wheels[1]
        assert own.filename == f"lib-{patch.local_version}-cp3-abi3-{tag}.whl"
        fetch.fetch([own], NO_INDEX)
        with zipfile.ZipFile(store.path(own)) as archive:
            assert archive.read("lib/code.py") == NEW.replace(b"\n", end)


def test_no_platform_is_left_unpatched(home):
    project = two_platforms(original(b"quite other code\n"))
    with pytest.raises(JaxlockError, match=r"cannot be applied to lib-1\.0-cp3-abi3-win"):
        patching.locked(project, [Patch("lib", "1.0", "1.2.3", CHANGE)], NO_INDEX)


def test_a_wheel_with_other_bytes_than_the_locks_is_refused(home):
    source = original()
    files.write_bytes(store.path(source.package), source.data)
    patch = Patch("lib", "1.0", "1.2.3", CHANGE, (Built(source.package.sha256, "0" * 64, 1),))
    with pytest.raises(JaxlockError, match="its patch gives the SHA-256"):
        fetch.fetch([own := patch.applied_to(source.package)], NO_INDEX)
    assert not store.path(own).exists()


def test_a_failing_user_of_a_package_is_patched_with_it(home, monkeypatch):
    """`lib` fails in a module of its tests, and `user`, which needs it, was measured to fail."""
    code, line = "import jax\nmapped = jax.tree_map\n", Catalog().line("current")
    tests = {"lib/testing/used.py": code, "lib/testing/unused.py": code}
    built = [
        packages.wheel("lib", "1.0", extra_files=tests),
        *(packages.wheel(name, "1.0", ["lib"], code) for name in ("unmeasured", "user")),
    ]
    for each in built:
        files.write_bytes(store.path(each.package), each.data)
    lock = PlatformLock((), tuple(each.package for each in built))
    record = replace(product.record(line=line), platforms={product.HERE: lock})
    project = Project(State(Terms(line, packages.PYTHON), ("cpu",)), {"cpu": record})
    failed = SimpleNamespace(failure=bool)
    monkeypatch.setattr(measured, "results", lambda name, _: failed if name == "user" else None)
    patches = Patches(MigrationReport(line), NO_INDEX)
    run, tried = Run(line, 1, stderr='File "/environment/lib/testing/used.py", line 2'), []
    for repair in patches.repairs("lib", project, SimpleNamespace(importable=dict), run):
        repair.apply()
        tried.append([y.path for x in patches.onto(project).patches for y in diff.parse(x.diff)])
        repair.undo()
    assert tried == [["lib/testing/used.py", "user/__init__.py"], ["lib/testing/used.py"]]
    assert patches.onto(project) is project

    exporting = replace(project, state=replace(project.state, exports=("pixi",)))
    assert not [*patches.repairs("lib", exporting, SimpleNamespace(importable=dict), run)]
    patches.conclude(exporting)
    assert "`jaxlock init --no-export`" in patches.report.notes[0]


def test_a_search_has_the_patch_on_its_line_and_says_so_on_others(home):
    project = two_platforms(original())
    project = patching.locked(project, [Patch("lib", "1.0", "1.2.3", CHANGE)], NO_INDEX)
    wanted, record = Dependencies(project=project), project.records["cpu"]
    own, other = (
        stacks.patched(stacks.Stack(replace(record, line=line)), wanted, NO_INDEX)
        for line in ("1.2.3", "1.1.0")
    )
    assert (own.record, own.versions["lib"], own.notes) == (project.record("cpu"), "1.0", ())
    assert other.record.platforms == record.platforms
    assert "lib is not patched here" in other.notes[0]
