"""`migrate --write` that is stopped, is run by root, or meets hard links."""

import os
import signal
from pathlib import Path

import pytest
from support import product, steps
from support.repositories import write
from support.steps import everything

OLD, NEW = "import jax\njax.tree_map\n", "import jax\njax.tree_util.tree_map\n"
NAMES = [f"code/m{number:02}.py" for number in range(20)]


def stop(number, *command):
    variables = {"FATAL_AFTER": NAMES[9], "FATAL_SIGNAL": number.name}
    jaxlock = steps.watched(product.Command())
    return jaxlock(*command, env=variables, start_new_session=True, status=-number)


@pytest.mark.parametrize("following", [(), ("code/m19.py",), ("..",)])
def test_kill_of_every_process_is_undone_by_a_dry_run(migrate, following):
    write(Path(), dict.fromkeys(NAMES, OLD))
    before = everything(Path())
    assert "nothing was written" not in stop(signal.SIGKILL, "migrate", "--write")
    assert {Path(name).read_text() for name in NAMES} == {OLD, NEW}
    here, paths = Path.cwd(), [Path(name).resolve() for name in following]
    os.chdir(here.parent if following else here)
    assert "Its changes are now undone" in migrate({}, *paths, text=True)
    assert everything(here) == before


def test_sigterm_to_every_process_lets_the_write_finish(home):
    write(Path(), dict.fromkeys(NAMES, OLD))
    assert "finished before stopping" in stop(signal.SIGTERM, "migrate", "--write")
    assert {x: y[0] for x, y in everything(Path()).items()} == {
        "code": True,
        **dict.fromkeys(NAMES, NEW.encode()),
    }


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_root_keeps_the_owner(migrate):
    write(Path(), {"a.py": OLD})
    os.chown("a.py", 1234, 5678)
    migrate({}, "--write")
    found = os.stat("a.py")
    assert (Path("a.py").read_text(), found.st_uid, found.st_gid) == (NEW, 1234, 5678)


def test_hard_links_stay_within_the_given_paths(migrate):
    write(Path(), {"code/a.py": OLD, "code/b.py": OLD})
    os.link("code/a.py", "code/twin.py")
    os.link("code/b.py", "snapshot.py")
    assert "b.py had a hard link outside" in migrate({}, "code", "--write", text=True)
    assert os.path.samefile("code/a.py", "code/twin.py")
    texts = [Path(name).read_text() for name in ("code/a.py", "code/b.py", "snapshot.py")]
    assert texts == [NEW, NEW, OLD]
