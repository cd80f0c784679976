"""What a command sees and may do in a trial. Each program must behave as it does outside one."""

import contextlib
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
from support import tools
from support.repositories import write

from jaxlock._util import process
from jaxlock.trial import landlock, system_calls, workspace

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives a trial a view")


@pytest.fixture
def root(home, tmp_path):
    root = tmp_path / "place" / "my repo"
    data = {f"data/class{n}/{m}.txt": f"{n}{m}" for n in range(2) for m in range(3)}
    write(root, {"model.ckpt": "weights", "run.sh": "#!/bin/sh\necho ran\n", **data})
    write(root.parent, {"outputs/results.csv": "1,2\n", "scratch/runs/old/log": "old"})
    write(home, {".cache/tool/state": "state"})
    (root / "run.sh").chmod(0o755)
    (root / "runs").symlink_to(root.parent / "scratch" / "runs")
    (root / "latest").symlink_to("model.ckpt")
    (root / "dangling").symlink_to("nowhere")
    (root / "loop").symlink_to("loop")
    return root


def state(folder):
    """All that a program can change of the files in a folder."""
    found = {}
    for path in (x for x in folder.rglob("*") if ".cache/jaxlock" not in str(x)):
        about = path.lstat()
        is_file = path.is_file() and not path.is_symlink()
        found[path] = (about.st_mode, is_file and (about.st_ctime_ns, path.read_bytes()))
    return found


def in_a_trial(root, line, allowed=()):
    opened = workspace.opened(root, [*map(str, allowed)])
    with opened as place, tempfile.TemporaryDirectory() as temporary:
        assert not place.unprotected()
        variables = place.variables(os.environ, Path(temporary))
        with place.confining([temporary]) as steps:
            ran = process.run(
                line, env=variables, cwd=place.inside(root), check=False, before_start=steps
            )
        return ran.status, place.with_real_paths(ran.output), place.refused


def python(code):
    return f'{sys.executable} -B -c "import os, shutil, pathlib\n{code}"'


PROGRAMS = [
    "echo new > model.ckpt; cat model.ckpt latest",
    "echo more >> latest; cat model.ckpt",
    "echo 3,4 >> ../outputs/results.csv; cat ../outputs/results.csv",
    "echo new > runs/old/log; mkdir runs/new; ls runs; cat ../scratch/runs/old/log",
    "echo x > ~/.cache/tool/state; cat $HOME/.cache/tool/state",
    "find . -type f | sort; find . -type l | sort; du -sb data/class0/*",
    "stat -c '%n %F %s %a' model.ckpt latest run.sh; readlink latest model.ckpt; realpath latest",
    "rm -r data; ls; mkdir data; ls data",
    "rm model.ckpt; cat model.ckpt; ls",
    "rmdir data/class0; ls data/class0",
    "mv data moved; cat moved/class1/2.txt; ls data; echo x >> moved/class0/0.txt; cat moved/*0/*",
    "ls data/class0; mv data/class0 a; mv -T a data/class1; mv -T data/class1 b; cat a/* b/*",
    "echo new > draft; mv draft model.ckpt; cat model.ckpt",
    "ln model.ckpt twin; echo more >> twin; cat model.ckpt",
    "chmod 600 model.ckpt; touch -d 2001-01-01 latest; stat -c '%a %y' model.ckpt",
    "truncate -s 2 model.ckpt; cat model.ckpt",
    "echo x > dangling; cat nowhere; cat loop",
    "./run.sh; cp -a data copy; tar cf a.tar data; tar tf a.tar | sort; diff -r data copy",
    "cd data/class1; pwd; cat ../../latest; cd ../../runs; pwd -P",
    "echo a > /dev/null; echo b > /dev/stdout; echo c > /dev/stderr; cat $(mktemp)",
    "git init -q .; git add data model.ckpt latest; git ls-files -s",
    python("pathlib.Path('model.ckpt').resolve().write_text('x'); print(open('latest').read())"),
    python("print(sorted(map(str, pathlib.Path('.').rglob('*.txt'))))"),
    python("shutil.rmtree('runs/old'); shutil.rmtree('data'); print(sorted(os.listdir()))"),
    python("d = os.open('data', 0); print([sorted(os.listdir(d)) for _ in range(2)])"),
    python("[open(f'{n:0200}', 'w') for n in range(500)]; print(len(os.listdir()))"),
    python("os.truncate('latest', 1); print(os.path.getsize('model.ckpt'))"),
    python("print(os.read(os.open('model.ckpt', os.O_RDONLY | os.O_NOFOLLOW), 9))"),
    python("import sqlite3; print(*sqlite3.connect('a.db').execute('create table t(x)'))"),
    python("import multiprocessing as m; print(m.Pool(2).map(abs, [-1]), m.Manager().list([1]))"),
]


@pytest.mark.parametrize("line", PROGRAMS, ids=lambda line: line[-50:])
def test_program_behaves_as_it_would_and_changes_nothing(root, tmp_path, line):
    before = state(tmp_path / "place"), state(tmp_path / "home" / ".cache" / "tool")
    tried, again = in_a_trial(root, line), in_a_trial(root, line)
    assert (state(tmp_path / "place"), state(tmp_path / "home" / ".cache" / "tool")) == before
    real = process.run(line, cwd=root, env=os.environ | {"PWD": str(root)}, check=False)
    assert tried == again == (real.status, real.output, [])


CHANGES = [
    "echo x > {}",
    "echo x >> {}",
    "rm -f {}",
    "mv {} mine",
    "echo x > mine; mv mine {}",
    "chmod 600 {}",
    "touch {}",
    "ln {} mine; echo x > mine; false",
    "ln -s {} mine; echo x > mine",
    "exec 5< {}; echo x > /dev/fd/5",
    python("os.truncate('{}', 0)"),
    python("os.fchmod(os.open('{}', os.O_RDONLY), 0o600)"),
    python("os.setxattr('{}', 'user.a', b'b')"),
]


@pytest.mark.parametrize("change", CHANGES, ids=lambda line: line[-40:])
def test_change_by_an_absolute_path_is_refused(root, change):
    before, path = state(root.parent), str(root.parent / "outputs" / "results.csv")
    status, _, refused = in_a_trial(root, change.format(path))
    assert (bool(status), refused, state(root.parent)) == (True, [path], before)


def test_open_file_of_the_view_does_not_lead_to_the_original(root):
    before = state(root)
    line = python("os.fchmod(os.open('model.ckpt', os.O_RDONLY), 0o600)")
    assert in_a_trial(root, line)[2] == [str(root / "model.ckpt")]
    assert state(root) == before


def test_allowed_path_is_really_written_and_a_folder_above_spares_the_repository(root):
    line = f"echo x > ../outputs/a; echo y > '{root.parent}/b'; echo z > c; echo z > '{root}/d'"
    assert in_a_trial(root, line, [root.parent])[2] == [f"{root}/d"]
    assert [(root.parent / name).read_text() for name in ("outputs/a", "b")] == ["x\n", "y\n"]
    assert not (root / "c").exists()


def test_shared_memory_is_the_trials_own(root):
    old, new = (Path("/dev/shm", f"jaxlock-test-{os.getpid()}-{n}") for n in ("old", "new"))
    old.write_text("data")
    try:
        assert in_a_trial(root, f"echo x > {new}; cat {new}; rm -f {old}")[2] == [str(old)]
        assert (old.read_text(), new.exists()) == ("data", False)
    finally:
        old.unlink()


def test_large_file_is_not_copied_to_be_read_or_replaced(root):
    with (root / "big").open("wb") as file:
        file.truncate(10**12)
    assert (
        in_a_trial(root, "ls big; head -c 1 big | wc -c; echo x > big; cat big")[1] == "big\n1\nx\n"
    )


@pytest.mark.skipif(not landlock.version(), reason="this kernel has no Landlock")
def test_landlock_alone_refuses_a_write(root, tmp_path):
    with landlock.restriction([str(root / "data")]) as restrict:
        line = "echo x > data/new; echo x > runs/old/log"
        ran = process.run(line, cwd=root, check=False, before_start=[restrict])
    assert "runs/old/log: Permission denied" in ran.output
    assert (root / "data" / "new").exists()


@pytest.mark.parametrize(
    ("header", "column"), [("x86_64-linux-gnu/asm/unistd_64.h", 0), ("asm-generic/unistd.h", 1)]
)
def test_numbers_of_the_calls_are_the_kernels(header, column):
    if not (path := Path("/usr/include", header)).exists():
        pytest.skip("the kernel's headers are not installed")
    known = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", path.read_text()))
    with contextlib.suppress(KeyError):
        known["newfstatat"] = known["fstatat"]
    for name, row in system_calls.CALLS.items():
        assert str(row[column]) == known.get(name, "None"), name


def test_command_can_take_its_own_network_away(root):
    tools.run("unshare", "-rn", "true")
    assert in_a_trial(root, "unshare -rn sh -c 'echo x > latest; cat model.ckpt'")[:2] == (0, "x\n")
