"""The lock, the kept numbers and the check, on the tiny lines.

Their jaxlock has one more rule, for `jax.old`, and two more changes of behaviour.
"""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import history, packages, product, steps, tools
from support.repositories import locked_versions, own_files, write, write_format_1

from jaxlock.project.store import folder, logins

CHANGE = """
[{0}]
summary = "It {0}s"
stated_since = "{1}"
concerns = ["jax.old"]
option = "jax_{0}=False"
"""
ADDED = {
    "rewrite/rules/jax_names.py": 'RULES += (value("jax.old", "None"),)\n',
    "measured/changes.toml": CHANGE.format("drift", "1.2.0") + CHANGE.format("move", "1.1.0"),
}
TRAIN = """import os, jax
jax.old
drifts = jax.__version__ == "1.2.3" and os.environ.get("JAX_" + "DRIFT") != "False"
print("loss", 3.21 if drifts else 1.67)
open("output", "w").close()
"""
CHECK = "--check", "python train.py"


@pytest.fixture(scope="module")
def with_a_rule(indexed_product, tmp_path_factory):
    folder = tmp_path_factory.mktemp("migrating")
    shutil.copytree(indexed_product / "jaxlock", folder / "jaxlock")
    for name, text in ADDED.items():
        with (folder / "jaxlock" / name).open("a") as file:
            file.write(text)
    return folder


@pytest.fixture
def jaxlock(with_a_rule, mirror):
    """In a repository for line 1.1.0, which is not locked yet."""
    mirror.add(*history.OLDER_WHEELS)
    write(Path(), {"requirements.txt": "jax==1.1.0\n", "train.py": TRAIN})
    return product.Command(PYTHONPATH=str(with_a_rule))


def test_write_moves_code_pins_and_lock_together(jaxlock):
    assert "`jaxlock migrate` can rewrite the code for line 1.2.3" in jaxlock("init")
    before = own_files(Path())
    assert "--write applies it" in jaxlock("migrate")
    assert own_files(Path()) == before
    report = jaxlock("migrate", "--write", "--json").json
    assert report["written"] == ["requirements.txt", "train.py", "jaxlock.d"]
    assert locked_versions(Path())["jax"] == "1.2.3"
    after = own_files(Path())
    assert "up to date" in jaxlock("init")
    assert jaxlock("migrate", "--write", "--json").json["written"] == []
    assert own_files(Path()) == after


def test_a_pin_takes_the_nearest_release_that_works(jaxlock, mirror):
    for version, use in {"1.0": "jax.old", "2.0": "jax.old", "3.0": "", "4.0": ""}.items():
        mirror.add(packages.wheel("tool", version, ["jax"], f"import jax\n{use}\n"))
    mirror.add(packages.wheel("plain", "1.0"), packages.wheel("plain", "2.0"))
    write(Path(), {"requirements.txt": "jax==1.1.0\ntool==1.0\nplain==1.0\n"})
    jaxlock("init")
    assert "tool==1.0 -> tool==3.0 (requirements.txt:2)" in jaxlock("migrate", "--write")
    assert Path("requirements.txt").read_text() == "jax==1.2.3\ntool==3.0\nplain==1.0\n"
    assert locked_versions(Path()).items() >= {("tool", "3.0"), ("plain", "1.0")}


def test_a_library_that_no_patch_cures_blocks(jaxlock, mirror):
    code = "import jax\njax.old\nassert jax.__version__ < '1.2'\n"
    mirror.add(packages.wheel("tool", "1.0", ["jax"], code))
    write(Path(), {"requirements.txt": "jax==1.1.0\ntool\n", "train.py": f"import tool\n{TRAIN}"})
    jaxlock("init")
    report = jaxlock("migrate", "--write", *CHECK, "--json", status=1).json
    verdicts = {each["name"]: each["verdict"] for each in report["dependencies"]}
    assert (verdicts["tool"], report["repairs"], report["written"]) == ("blocks", [], [])
    assert [(x["file"], x["package"]) for x in report["failures"]] == [("train.py", "tool")]


def test_a_failure_to_lock_writes_nothing(jaxlock, mirror):
    mirror.add(packages.wheel("tool", "1.0"))
    write(Path(), {"requirements.txt": "jax==1.1.0\ntool\n"})
    jaxlock("init")
    before = own_files(Path())
    closed = {"PIP_INDEX_URL": "http://127.0.0.1:9/simple"}
    jaxlock("migrate", "--write", env=closed, status=1)
    assert own_files(Path()) == before
    printed = jaxlock("migrate", env=closed, status=1)
    assert "+None" in printed
    assert "could not be locked, so nothing was imported" in printed


@pytest.mark.parametrize("is_project", [True, False])
def test_changed_numbers_stop_the_write(jaxlock, is_project):
    if is_project:
        jaxlock("init")
    before = own_files(Path())
    printed = jaxlock("migrate", "--write", "--no-keep-numbers", *CHECK, status=1)
    assert "1.1.0: loss 1.67" in printed
    assert "1.2.3: loss 3.21" in printed
    assert "differ too" not in printed
    assert own_files(Path()) == before
    assert "The check passes" in jaxlock(
        "migrate", "--no-keep-numbers", *CHECK, "--tolerance", "0.5"
    )
    accepted = jaxlock("migrate", "--write", "--no-keep-numbers", *CHECK, "--accept-differences")
    assert "the check runs, with differences" in accepted
    assert Path("requirements.txt").read_text() == "jax==1.2.3\n"


def test_kept_numbers_hold_in_run_and_activation(jaxlock, tmp_path):
    jaxlock("init")
    report = jaxlock("migrate", "--write", *CHECK, "--json").json
    assert (report["check"]["passed"], report["variables"]) == (True, {"JAX_DRIFT": "False"})
    assert not os.path.exists("output")
    jaxlock("init", "--export", "pixi")  # which must not forget them
    assert "loss 1.67" in jaxlock("run", "train.py")
    assert "loss 3.21" in jaxlock("run", "train.py", env={"JAX_DRIFT": "True"})
    jaxlock("install", env := tmp_path / "env")
    assert "False" in tools.run("sh", "-c", f". {env}/bin/activate; echo $JAX_DRIFT")
    assert "loss 1.67" in tools.run(env / "bin" / "python", "train.py")
    assert 'JAX_DRIFT = "False"' in Path("jaxlock.d/pixi.toml").read_text()
    assert "set JAX_DRIFT=False" in jaxlock("export", "--format", "requirements", "-o", "-")
    jaxlock("migrate", "--write", "--no-keep-numbers")
    assert "loss 3.21" in jaxlock("run", "train.py")


@pytest.mark.parametrize("is_project", [True, False])
def test_with_no_lock_to_record_them_in_the_check_runs_only_the_written_line(jaxlock, is_project):
    spy = """import os, jax, options
jax.old
assert "JAX_" + "DRIFT" not in os.environ
drifts = jax.__version__ == "1.2.3" and ("jax" + "_drift") not in open(__file__).read()
print("loss", 3.21 if drifts else 1.67)
"""
    config = "import jax, types\njax.config = types.SimpleNamespace(update=lambda *_: None)\n"
    write(Path(), {"train.py": spy, "options.py": config})
    if is_project:
        jaxlock("init")
    report = jaxlock("migrate", "train.py", "requirements.txt", "--write", *CHECK, "--json").json
    assert (report["check"]["passed"], report["variables"]) == (True, {})
    assert 'jax.config.update("jax_drift", False)' in Path("train.py").read_text()


def test_a_dependency_that_cannot_be_read_is_named(jaxlock, mirror):
    mirror.add(packages.wheel("tool", "1.0", ["jax"], "", {"tool/two.py": "import jax\nprint 1\n"}))
    jaxlock("init")
    assert "tool/two.py:2 of tool 1.0 was not read" in jaxlock("add", "tool")
    write(Path(), {"requirements.txt": "jax==1.1.0\ntool\n"})
    assert "tool/two.py:2 of tool 1.0 was not read" in jaxlock("init")


def test_a_command_that_is_not_seeded_is_named_as_such(jaxlock):
    printed = jaxlock(
        "migrate", "--check", "python -c 'import jax, random; print(5, random.random())'", status=1
    )
    assert "Two runs on line 1.1.0 differ too" in printed


@pytest.mark.parametrize(
    ("printed", "said"),
    [
        ("'done'", "It printed no number to compare"),
        ("1, 'converged', jax.__version__ < '1.2'", "The words differ in 1 line"),
    ],
)
def test_nothing_is_written_without_a_comparison_that_agrees(jaxlock, printed, said):
    write(Path(), {"train.py": f"import jax\nprint({printed})\n"})
    assert said in jaxlock("migrate", "--write", *CHECK, status=1)
    assert Path("requirements.txt").read_text() == "jax==1.1.0\n"


def test_the_old_code_cannot_pass_for_the_new_through_an_absolute_path(jaxlock):
    job = f"cd '{Path.cwd()}'; python train.py"
    write(Path(), {"train.py": "import jax\nprint(1.5)\nlambda: jax.old\n", "job.sh": job})
    assert "train.py by its absolute path" in jaxlock("migrate", "--check", "sh job.sh", status=1)
    assert "Its numbers agree" in jaxlock("migrate", "--no-keep-numbers", "--check", job)


def test_the_line_on_which_a_check_passes_does_not_date_unpinned_code(jaxlock):
    """The change lies before the line that the check finds, and the code may be older than that."""
    write(Path(), {"requirements.txt": "jax\n", "train.py": "import jax\nprint(1.5, jax.old)\n"})
    report = jaxlock("migrate", *CHECK, "--json", status=1).json
    (unresolved,) = report["unresolved"]
    assert (report["origin"], unresolved["reason"][:8]) == ("1.1.0", "It moves")
    assert "Name its line with --from" in unresolved["reason"]


def test_a_failure_after_the_move_is_explained(jaxlock):
    write(Path(), {"train.py": "import jax\neval('jax.old')\n"})
    printed = jaxlock("migrate", "--write", *CHECK, "--accept-differences", status=1)
    assert "uses jax.old, which works in jax" in printed
    assert Path("requirements.txt").read_text() == "jax==1.1.0\n"


def test_the_check_teaches_one_repair_after_another(jaxlock):
    train = """from shared import *
import shared
def main():
    jax.old
    getattr(shared.jax, "old")
    print("loss", 1.5)
if __name__ == "__main__":
    main()
"""
    write(Path(), {"shared.py": "import jax\n", "train.py": train})
    report = jaxlock("migrate", "--write", *CHECK, "--json").json
    assert [each.partition(": ")[0] for each in report["repairs"]] == ["train.py:4", "train.py:5"]
    rewritten = train.replace("jax.old", "None").replace('getattr(shared.jax, "old")', "None")
    assert Path("train.py").read_text() == rewritten


def test_a_module_that_stops_importing_is_no_all_clear(jaxlock):
    contents = {
        "model/__init__.py": "",
        "model/passed_on.py": "from .shared import jax\nVALUE = jax.old\n",
        "model/shared.py": "import jax\n",
        "model/first.py": "import jax\nassert jax.__version__ < '1.2', 'too new'\n",
        "model/second.py": "import jax\nVALUE = {'1.1.0': 1}[jax.__version__]\n",
        "model/optional.py": "import absent\n",
    }
    write(Path(), contents)
    jaxlock("init", "--line", "1.1.0")
    report = jaxlock("migrate", "--write", "--json", status=1).json
    assert Path("model/passed_on.py").read_text().endswith("VALUE = None\n")
    assert [(x["file"], x["line"], x["error"]) for x in report["failures"]] == [
        ("model/first.py", 2, "AssertionError: too new"),
        ("model/second.py", 2, "KeyError: '1.2.3'"),
    ]
    assert [each["file"] for each in report["imports"]["not_judged"]] == ["model/optional.py"]
    assert not os.path.exists("output")


def test_the_check_must_pass_before_the_move(jaxlock):
    jaxlock("init")
    assert "must pass before the move" in jaxlock("migrate", "--check", "exit 3", status=1)


def test_a_pixi_lock_with_a_secret_goes_with_the_old_lock(jaxlock):
    jaxlock("init")
    (solved := Path("jaxlock.d/pixi.lock")).write_text("https://me:hunter2@127.0.0.1/a.whl\n")
    jaxlock("migrate", "--write")
    assert not solved.exists()


def test_a_stored_secret_is_warned_of_and_goes_with_the_old_lock(jaxlock):
    jaxlock("init")
    project, path = folder.read(Path()), Path("jaxlock.d/packages.toml")
    secret = replace(project.state.wanted[0], text="jax==1.1.0 -f https://me:hunter2@127.0.0.1/")
    write_format_1(Path(), replace(project, state=replace(project.state, wanted=(secret,))))
    assert logins.STILL_STORED in jaxlock("migrate")
    assert "Change it, since git's history keeps it" in jaxlock("migrate", "--write")
    assert "hunter2" not in path.read_text()


def test_kill_at_every_step_leaves_code_and_lock_together(jaxlock, tmp_path):
    jaxlock("init", "--target", "cpu")
    before = steps.everything(Path())
    steps.watched(jaxlock)("migrate", "--write", env={"COPIES": str(tmp_path / "copies")})
    after, copies = steps.everything(Path()), [*(tmp_path / "copies").iterdir()]
    assert all(before[name] != after[name] for name in ("train.py", "jaxlock.d/project.json"))
    assert len(copies) > 20
    for copy in copies:
        folder.read(copy)
        assert steps.everything(copy) in (before, after), copy.name
