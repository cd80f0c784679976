"""One Unix user publishes an environment, and another uses it, under real Lmod and Slurm."""

import filecmp
import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest
from support.nodes import Nodes
from support.tools import run, uv_pip

from scripts.image.context import build_wheel

USERS = {"admin": 61001, "user": 61002}
LMOD = "/usr/share/lmod/lmod/libexec/lmod"
#: Debian cannot install this beside Lmod, so it may be unpacked anywhere.
MODULES = os.environ.get("JAXLOCK_TEST_MODULECMD", "/usr/lib/modulecmd.tcl")
PASSED = "all_reduce, sharded_training_step_matches_a_single_process, sharded_checkpoint"
PROBE = "import ctypes, sys; print(sys.prefix, ctypes.CDLL('libcudnn.so.9').cudnnGetVersion())"
#: Where users may not use FUSE, Apptainer can unpack an image in place of mounting it.
UNSQUASH = not (os.path.exists("/dev/fuse") and os.stat("/dev/fuse").st_mode & stat.S_IWOTH)
JOB = """\
#!/bin/bash -e
srun python -c 'import equinox, sys; print("equinox in", sys.prefix)'
srun jaxlock smoke --distributed
"""


def module_command(*program):
    if not os.path.exists(program[-1]):
        pytest.skip(f"{program[-1]} is not installed")
    return f'module() {{ eval "$({" ".join(program)} bash "$@")"; }}; '


class Site:
    """A shared file system with a home for each user, jaxlock in `tool`, and two nodes."""

    def __init__(self, folder):
        self.folder, self.nodes = folder, Nodes(folder)

    def shell(self, user, script, on_a_node=False, wrapper=(), **options):
        uid, home = USERS[user], self.folder / user
        become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
        variables = [f"HOME={home}", f"PATH={self.folder}/tool/only:{os.environ['PATH']}"]
        variables += [f"JAXLOCK_CACHE_DIR={self.folder}/admin/cache", f"XDG_CACHE_HOME={home}/own"]
        variables += [f"MODULEPATH={self.folder}/admin/modules", "APPTAINER_NO_PRIVS=1"]
        variables += [f"APPTAINER_UNSQUASH={int(UNSQUASH)}"]
        node = self.nodes.on("node1") if on_a_node else wrapper
        start = [*node, *become, "env", "-u", "PYTHONPATH", "-C", home, *variables]
        return run(*start, "bash", "-ec", module_command(LMOD) + script, timeout=900, **options)

    def job(self, setup):
        submit = "sbatch --wait -N2 -n2 -o job.log job.sh || true; cat job.log"
        return self.shell("user", f"{setup}; {submit}", on_a_node=True)


@pytest.fixture(scope="module")
def site(jaxlock, needs):
    if os.geteuid():
        pytest.skip("being two users takes root")
    for program in ("ip", "slurmd", "munged", "setpriv"):
        needs(program)
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        jaxlock("install", folder / "tool", "--target", "cpu", "--copy")
        uv_pip(folder / "tool", "install", "--link-mode=copy", build_wheel(folder))
        (folder / "tool/only").mkdir()
        (folder / "tool/only/jaxlock").symlink_to("../bin/jaxlock")
        for user, uid in USERS.items():
            (folder / user).mkdir(0o755)
            os.chown(folder / user, uid, uid)
        (folder / "user/job.sh").write_text(JOB)
        made = Site(folder)
        try:
            made.nodes.add_users(USERS)
            made.nodes.start_slurm()
            # A private install comes first, whose modes the cache then has.
            made.shell("admin", "mkdir -p modules/jax cache; (umask 077; jaxlock install private)")
            made.shell(
                "admin",
                "jaxlock install env --compile; jaxlock smoke --python env --only default_backend",
            )
            made.shell("admin", "jaxlock verify --files --python env")  # it caches the archives
            made.shell(
                "admin", "chmod -R a+rX cache; jaxlock module --python env > modules/jax/env.lua"
            )
            yield made
        finally:
            made.nodes.close()


def test_a_module_with_a_layer_passes_across_nodes(site):
    assert "--layer" in site.shell("user", "jaxlock add --python ../admin/env equinox", status=2)
    site.shell("user", "module load jax/env; jaxlock add --layer layer equinox")
    setup = "module load jax/env; . layer/bin/activate"
    assert "adds equinox" in site.shell("user", f"{setup}; jaxlock verify --files")
    assert "Found no error" in site.shell("user", f"{setup}; jaxlock doctor")
    refused = site.shell("user", f"{setup}; python -m pip install optax==0.2.4", status=1)
    assert "(constraint) optax==" in refused
    output = site.job(setup)
    assert f"equinox in {site.folder}/user/layer" in output
    assert PASSED in output
    assert "2 on 2 hosts" in output


def test_the_same_job_passes_from_the_single_file(site, needs):
    needs("apptainer")
    site.shell("admin", "jaxlock export --format sif -o jax.sif")
    site.shell("admin", "jaxlock module --python jax.bin > modules/jax/sif.lua")
    # The layer needs the network that the nodes lack, and Apptainer needs the user's account.
    users = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /etc/passwd && exec "$@"']
    site.shell(
        "user",
        "module load jax/sif; jaxlock add --layer image-layer equinox",
        wrapper=[*users, site.folder / "passwd"],
    )
    elsewhere = "export CUDA_ROOT=/site LD_LIBRARY_PATH=/site; module load jax/sif"
    seen = site.shell(
        "user", f"{elsewhere}; python -c 'import os; print(os.environ)'", on_a_node=True
    )
    assert "'/site" not in seen
    output = site.job("module load jax/sif; export JAXLOCK_LAYER=$PWD/image-layer")
    assert f"equinox in {site.folder}/user/image-layer" in output
    assert PASSED in output

    site.shell("user", "umask 077; jaxlock export --format sif -o again.sif")
    assert filecmp.cmp(site.folder / "admin/jax.sif", site.folder / "user/again.sif", shallow=False)


def test_the_administrators_cache_serves_a_user_with_no_network(site):
    script = "jaxlock install mine; jaxlock verify --files --python mine"
    assert "file by file" in site.shell("user", script, on_a_node=True)


@pytest.mark.parametrize("program", [[LMOD], ["tclsh", MODULES]], ids=["lua", "tcl"])
def test_a_sites_cuda_does_not_shadow_the_wheels(jaxlock, installed, room, program):
    define, is_lua = module_command(*program), program == [LMOD]
    env, modules = installed("cuda", name="Bob's [env] $x"), room / "modules"
    for folder in (modules, room / "site"):
        folder.mkdir()
    text = jaxlock("module", "--python", env, "--format", "lua" if is_lua else "tcl").out
    (modules / ("jax.lua" if is_lua else "jax")).write_text(text)
    shutil.copy(next(env.glob("lib/libz.so.1")), room / "site/libcudnn.so.9")
    for name in ("cuda", "toolkit"):
        (modules / name).write_text(f"#%Module\nprepend-path LD_LIBRARY_PATH {room}/site\n")

    def after(*names):
        loads = "".join(f"module load {name}; " for name in names)
        script = f'{define}{loads} python -c "{PROBE}"; echo "loaded: $LOADEDMODULES"'
        return run("bash", "-c", script, env={"MODULEPATH": modules})

    assert f"{env} 9" in after("jax")
    assert f"{env} 9" in after("toolkit", "jax")
    assert f"{env} 9" in after("jax", "cuda")
    assert "loaded: cuda\n" in after("cuda", "jax")
    unguarded = {"LD_LIBRARY_PATH": room / "site"}
    assert "undefined symbol" in run(env / "bin/python", "-c", PROBE, env=unguarded, status=1)


def test_a_layer_that_hides_a_locked_package(jaxlock, installed, room):
    env, layer = installed("cpu"), room / "layer"
    assert "moves no pin" in jaxlock(
        "add", "--python", env, "--layer", layer, "optax<0.2", status=1
    )
    assert not layer.exists()
    jaxlock("add", "--python", env, "--layer", layer, "einops")
    uv_pip(layer, "install", "--no-deps", "optax==0.1.7")
    report = jaxlock("verify", "--python", layer, "--json", status=1).json
    assert [(x["kind"], x["package"]) for x in report["differences"]] == [("shadowed", "optax")]
    found = jaxlock("doctor", "--python", layer, "--json").json["findings"]
    run("sh", "-c", found[0]["fix"])
    assert [*jaxlock("verify", "--python", layer, "--json").json["layer"]["packages"]] == ["einops"]
    jaxlock("verify", "--python", env, "--files")
