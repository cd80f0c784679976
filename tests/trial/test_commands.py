"""`init --check`, `migrate --check` and `bisect` are given the same programs, on the tiny lines."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from support import forbidding, history, packages, product, tools
from support.repositories import write

from jaxlock.trial import landlock

USER = 54321
COMMANDS = {
    "init": lambda line, *more: ["init", "--dry-run", "--line=1.1.0", *more, "--check", line],
    "migrate": lambda line, *more: ["migrate", "--from=1.1.0", *more, "--check", line],
    "bisect": lambda line, *more: [
        *("bisect", "--good=1.1.0", "--bad=1.2.3", "--output", *more),
        *("--", "sh", "-c", line),
    ],
}
#: bisect expects the results of its two ends to differ, and they do not.
SAME = {"init": 0, "migrate": 0, "bisect": 1}
SAID = {
    "init": "the check passes",
    "migrate": "Its numbers agree",
    "bisect": "prints the same on the bad end",
}
each_command = pytest.mark.parametrize("name", COMMANDS)

SAVES = """import os, jax
beside = ["../outputs/results.csv"] if os.path.isdir("../outputs") else []
for path in ("model.ckpt", "many/7", "runs/log", *beside):
    print(os.path.getsize(path))
    with open(path, "w") as file:
        file.write("cut")
"""


@pytest.fixture
def jaxlock(indexed_jaxlock):
    write(Path(), {"requirements.txt": "jax==1.1.0\n", "train.py": "import jax\nprint(1.5)\n"})
    return indexed_jaxlock


def add_data(root):
    write(root, {f"many/{n}": "sample" for n in range(1001)} | {"train.py": SAVES})
    write(root.parent, {"outputs/results.csv": "1,2\n", "elsewhere/log": "old log"})
    (root / "runs").symlink_to(root.parent / "elsewhere")
    with (root / "model.ckpt").open("wb") as file:
        file.truncate(30 * 10**6)
    names = "model.ckpt", "many/7", "runs/log", "../outputs/results.csv"
    return lambda: [(root / name).stat().st_size for name in names]


@each_command
def test_script_that_saves_its_results_just_works(jaxlock, name):
    sizes = add_data(Path.cwd())
    printed = jaxlock(*COMMANDS[name]("python train.py"), status=SAME[name])
    assert sizes() == [30 * 10**6, 6, 7, 4]
    assert SAID[name] in printed
    assert "warning" not in printed


@pytest.fixture
def ordinary(indexed_product, mirror):
    """The command as a user with no privileges, and a repository of that user's."""
    mirror.add(*history.OLDER_WHEELS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(indexed_product / "jaxlock", folder / "jaxlock")
        write(folder / "repository", {"requirements.txt": "jax==1.1.0\n"})
        sizes, become = add_data(folder / "repository"), []
        if os.geteuid() == 0:
            become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
            if tools.run(*become, "sh", "-c", f"test -x '{sys.executable}' || echo no"):
                become = ["unshare", f"--map-user={USER}", f"--map-group={USER}"]
            else:
                tools.run("chown", "-R", f"{USER}:{USER}", folder)
        command = product.Command(PYTHONPATH=name, HOME=f"{name}/home")

        def run(forbidden, *words, status=0):
            shutil.copy(forbidding.__file__, folder)
            forbid = [sys.executable, folder / "forbidding.py", forbidden] if forbidden else []
            options = {"wrapper": [*become, *forbid], "cwd": folder / "repository"}
            return command(*words, status=status, **options)

        yield run, folder, sizes


@pytest.mark.parametrize("forbidden", ["", "namespaces", "namespaces,landlock"])
def test_ordinary_user_is_protected(ordinary, forbidden):
    run, folder, sizes = ordinary
    if forbidden:
        refused = tools.run(*forbidding.wrapper(forbidden), "unshare", "-U", "true", status=1)
        assert "not permitted" in refused
    assert "Its numbers agree: 4 compared" in run(
        forbidden, *COMMANDS["migrate"]("python train.py")
    )
    absolute = f"python train.py && echo x > {folder}/outputs/results.csv"
    printed = run(forbidden, *COMMANDS["init"](absolute), status=1)
    assert f"--allow-write {folder}/outputs/results.csv" in printed
    assert sizes() == [30 * 10**6, 6, 7, 4]


@pytest.mark.skipif(not landlock.version(), reason="this kernel has no Landlock")
def test_landlock_alone_confines_a_copy(ordinary):
    run, folder, sizes = ordinary
    absolute = f"python train.py && echo x > {folder}/outputs/results.csv"
    printed = run("namespaces,seccomp", *COMMANDS["init"](absolute), status=1)
    assert f"--allow-write {folder}/outputs/results.csv" in printed
    assert "it can change a file's mode" in printed
    assert sizes() == [30 * 10**6, 6, 7, 4]


def test_with_nothing_to_enforce_it_runs_in_a_copy_and_says_so(ordinary):
    run, folder, sizes = ordinary
    nothing, check = "namespaces,seccomp,landlock", COMMANDS["migrate"]("python train.py")
    printed = run(nothing, *check)
    assert "Its numbers agree: 3 compared" in printed
    assert "change any file through an absolute path" in printed
    assert sizes() == [30 * 10**6, 6, 7, 4]
    os.truncate(folder / "repository" / "model.ckpt", 6 * 10**9)
    assert "(over 5.0 GB)" in run(nothing, *check, status=2)


@each_command
def test_blocked_write_names_the_path_and_the_flag(jaxlock, name, tmp_path):
    (log := tmp_path / "logs" / "a b.txt").parent.mkdir()
    write(Path(), {"train.py": f"import jax\nprint(1.5)\nopen({str(log)!r}, 'w')\n"})
    printed = jaxlock(*COMMANDS[name]("python train.py"), status=1)
    assert f"--allow-write '{log}'" in printed
    assert not log.exists()
    allowed = COMMANDS[name]("python train.py", "--allow-write", log)
    assert SAID[name] in jaxlock(*allowed, status=SAME[name])
    assert log.exists()


def test_refusal_that_the_script_hides(jaxlock, tmp_path):
    (saved := tmp_path / "saved").write_text("1.5")
    hidden = f"python train.py; (echo 2.5 > {saved}) 2> /dev/null; true"
    assert f"warning: the command may not change {saved}" in jaxlock(*COMMANDS["init"](hidden))
    then_read = COMMANDS["init"](f"{hidden}; cat {saved}")
    assert f"error: the command may not change {saved}" in jaxlock(*then_read, status=1)


def test_command_that_goes_on_through_srun_gets_a_real_copy(jaxlock, tmp_path):
    sizes = add_data(Path.cwd())
    write(tmp_path, {"bin/srun": '#!/bin/sh\necho started >> "$LOG"; exec "$@"\n'})
    (tmp_path / "bin" / "srun").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "LOG": str(log := tmp_path / "log")}
    printed = jaxlock(*COMMANDS["init"]("srun python train.py", "--allow-write", log), env=env)
    assert "programs that srun starts cannot be confined" in printed
    assert (log.read_text(), sizes()) == ("started\n", [30 * 10**6, 6, 7, 4])


def test_environment_cannot_be_changed(jaxlock):
    write(Path(), {"train.py": "import jax\nopen(jax.__file__, 'a')\n"})
    printed = jaxlock(*COMMANDS["init"]("python train.py"), status=1)
    assert "tried to change the environment" in printed


@pytest.mark.parametrize("name", ["migrate", "bisect"])
def test_no_run_resumes_from_what_another_saved(jaxlock, name):
    code = """import os, jax
if not os.path.exists("loss"):
    open("loss", "w").write("0.206" if jax.__version__ == "1.1.0" else "1.62")
print(open("loss").read())"""
    write(Path(), {"train.py": code})
    printed = jaxlock(*COMMANDS[name]("python train.py"), status=1 - SAME[name])
    assert "0.206" in printed
    assert "1.62" in printed


@pytest.mark.parametrize(
    ("name", "job", "forbidden"),
    [
        *((name, ". {}/bin/activate; python train.py", ()) for name in COMMANDS),
        ("init", "python train.py; env -i {}/bin/python -I train.py", ()),
        ("init", "python train.py; {}/bin/python train.py", ["seccomp"]),
        ("init", "PYTHONPATH=$(echo {}/lib/*/site-packages) python train.py", ["seccomp"]),
    ],
)
def test_run_on_another_jax_is_no_pass(jaxlock, tmp_path, name, job, forbidden):
    jaxlock("install", other := tmp_path / "other", "--line=1.1.0", "--target=cpu")
    write(Path(), {"job.sh": job.format(other)})
    wrapper = forbidding.wrapper(*forbidden)
    printed = jaxlock(*COMMANDS[name]("sh job.sh"), status=1, wrapper=wrapper)
    assert f"the command used the JAX in {other}" in printed


@each_command
def test_run_on_no_jax_is_no_pass(jaxlock, name):
    asks = "python -c \"import importlib.util as u; print(1.5, bool(u.find_spec('jax')))\""
    assert "never imported JAX" in jaxlock(*COMMANDS[name](asks), status=1)


def test_subpackage_called_jax_is_not_another(jaxlock):
    write(Path(), {"own/__init__.py": "", "own/jax/__init__.py": "import jax"})
    assert SAID["init"] in jaxlock(*COMMANDS["init"]("python -c 'import own.jax'"))


def test_variables_are_those_of_run(jaxlock, tmp_path):
    code = """import os, sys, jax, extra, own
assert os.environ["CONDA_PREFIX"] == sys.prefix and "VIRTUAL_ENV" not in os.environ
assert os.environ["PYTHONPATH"].split(":") == [os.path.dirname(extra.__file__)]
print(1.5)"""
    write(Path(), {"bin/train.py": code, "src/own.py": ""})
    write(tmp_path, {"lib/extra.py": ""})
    outer = {"PYTHONPATH": f"{tmp_path}/lib", "CONDA_PREFIX": "/outer", "VIRTUAL_ENV": "/outer"}
    start = (
        f"import sys; sys.path.insert(0, {jaxlock.variables['PYTHONPATH']!r}); import jaxlock.cli"
    )
    jaxlock = product.Command(sys.executable, "-c", f"{start}; jaxlock.cli.program()", **outer)
    jaxlock("init")
    assert "1.5" in jaxlock("run", "bin/train.py")
    for name, words in COMMANDS.items():
        assert SAID[name] in jaxlock(*words("python bin/train.py"), status=SAME[name])


RANKS = """python train.py 2>&1 | sed 's/^/0: /' >&2
python train.py > /dev/null 2>&1 && exit
echo "srun: error: n1: task 0: Exited with exit code 1" >&2
exit 1
"""


def test_all_commands_read_one_failure_alike(jaxlock):
    write(Path(), {"train.py": "import jax\nprint(1.5)\neval('jax.old')\n", "job.sh": RANKS})
    said = "uses jax.old, which works in jax 1.0.0 to 1.1.0"
    Path("log").write_text(jaxlock("run", "--line=1.2.3", "sh", "-c", "sh job.sh 2>&1", status=1))
    assert said in " ".join(jaxlock("explain", "log", status=1).split())
    assert said in jaxlock("init", "--dry-run", "--line=1.2.3", "--check", "sh job.sh", status=1)
    assert said in jaxlock(*COMMANDS["migrate"]("sh job.sh"), status=1)
    found = jaxlock("bisect", "--good=1.1.0", "--bad=1.2.3", "--json", "--", "sh", "job.sh").json
    assert said in found["explanation"][0]
    assert found["change"] == "AttributeError: module 'jax' has no attribute 'old'"


def test_librarys_warnings_are_no_result_and_the_programs_own_are(jaxlock, mirror):
    noisy = """import jax, logging, warnings
warnings.warn(f"jax {jax.__version__[-1]}\\nis old", stacklevel=2)
logging.getLogger("tool").warning("no GPU in %s", jax.__version__[-1])
"""
    mirror.add(packages.wheel("tool", "1.0", code=noisy))
    program = "import jax, logging, tool\nlogging.warning('loss %s', {})\n"
    write(Path(), {"requirements.txt": "jax==1.1.0\ntool\n", "train.py": program.format("1.5")})
    assert "Its numbers agree: 1 compared" in jaxlock(*COMMANDS["migrate"]("python train.py"))
    write(Path(), {"train.py": program.format("jax.__version__[:3]")})
    assert "1 of 1 numbers differ" in jaxlock(*COMMANDS["migrate"]("python train.py"), status=1)


def test_file_that_changes_between_two_trials(jaxlock):
    write(Path(), {"cfg": "1.5", "train.py": "import jax\nprint(open('cfg').read())\n"})
    jaxlock("init")
    child = jaxlock.start(*COMMANDS["migrate"]("python train.py"))
    while "on line 1.2.3" not in child.stderr.readline():
        pass
    Path("cfg").write_text("1.50")
    assert "cfg was changed between two runs" in jaxlock.finish(child, 1)


@pytest.mark.parametrize(
    ("declared", "version"),
    [
        ({"pyproject.toml": '[project]\nname = "My.Model"\nversion = "2.5"\n'}, "2.5"),
        ({"setup.py": "", "src/my_model/__init__.py": ""}, "0"),
    ],
)
def test_the_repositorys_package_finds_its_own_version(jaxlock, declared, version):
    code = f"from importlib.metadata import version\nassert version('my-model') == '{version}'\n"
    write(Path(), {**declared, "train.py": f"import jax\n{code}"})
    assert SAID["init"] in jaxlock(*COMMANDS["init"]("python train.py"))
