"""The distributed smoke test, and the job scripts, under a real Slurm and a real mpirun."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support import product
from support.nodes import Nodes, wait_for
from support.tools import run, uv_pip

from jaxlock._util.cache import scratch_dir

JOB_SCRIPTS = product.ROOT / "envs" / "cluster"
PASSED = "all_reduce, sharded_training_step_matches_a_single_process, sharded_checkpoint"
SMOKE = (sys.executable, "-m", "jaxlock", "smoke", "--distributed", "--python")
VARIABLES = {
    "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


@pytest.fixture(scope="module")
def nodes(jaxlock, needs):
    if os.geteuid():
        pytest.skip("making hosts takes root")
    for program in ("ip", "slurmd", "munged", "mpirun"):
        needs(program)
    with scratch_dir() as folder:
        for name in ("env", "odd"):
            jaxlock("install", folder / name, "--target", "cpu")
        uv_pip(folder / "odd", "install", "--no-deps", "flax==0.12.11")
        jaxlock("install", folder / "old", "--line", "0.4.25", "--target", "cpu")
        # The nodes have no way out, so pytest must be in the cache.
        jaxlock(
            "smoke",
            "--python",
            folder / "env",
            "--only",
            "default_backend",
            env={"PYTHONDONTWRITEBYTECODE": ""},
        )
        nodes = Nodes(folder)
        try:
            nodes.start_slurm()
            yield nodes
        finally:
            nodes.close()


def submit(nodes, *command, **options):
    return run(*nodes.on("node1"), *command, env=VARIABLES, timeout=300, **options)


def for_cpus(nodes, script):
    """Return a copy of a job script that does not demand the GPUs that these hosts lack."""
    copy = nodes.folder / script
    copy.write_text((JOB_SCRIPTS / script).read_text().replace(" --require-device", ""))
    copy.chmod(0o755)
    return copy


def sbatch(nodes, tasks, script, *arguments):
    submit(
        nodes,
        "sbatch",
        "--wait",
        "-N2",
        f"-n{tasks}",
        "-o",
        "job.log",
        for_cpus(nodes, script),
        *arguments,
    )
    return (nodes.folder / "job.log").read_text()


@pytest.mark.parametrize(("tasks", "env"), [(2, "env"), (4, "env"), (4, "old")])
def test_slurm(nodes, tasks, env):
    output = sbatch(nodes, tasks, "slurm.sbatch", env)
    assert f"{tasks} on 2 hosts" in output
    assert PASSED in output


def test_slurm_with_apptainer(nodes, sif):
    assert PASSED in sbatch(nodes, 2, "slurm-apptainer.sbatch", sif, "--no-privs")


@pytest.mark.parametrize("tasks", [2, 4])
def test_mpirun_on_one_host(nodes, tasks):
    assert PASSED in submit(nodes, "mpirun", "--oversubscribe", "-n", tasks, *SMOKE, "env")


def test_mpirun_script_on_two_hosts(nodes):
    # It stands in for ssh: the first argument is the host, and the rest a shell command.
    agent = nodes.folder / "agent"
    agent.write_text(f'#!/bin/sh\nshift\nexec {" ".join(nodes.on("node2"))} sh -c "$*"\n')
    agent.chmod(0o755)
    options = ["--mca", "plm_rsh_agent", agent, "--host", "node1:2,node2:2", "--bind-to", "none"]
    output = submit(nodes, for_cpus(nodes, "openmpi.sh"), "env", "-n", 4, *options)
    assert "4 on 2 hosts" in output
    assert PASSED in output


@pytest.mark.parametrize("launcher", ["srun -N2 -n4", "mpirun --oversubscribe -n 4"])
def test_task_with_another_flax_is_named(nodes, launcher):
    pick = 'e=env; [ "$SLURM_PROCID$OMPI_COMM_WORLD_RANK" = 3 ] && e=odd; exec "$@" $e'
    output = submit(nodes, *launcher.split(), "sh", "-c", pick, "sh", *SMOKE, status=None)
    assert f"DIFFERS rank 3 on {'node2' if 'srun' in launcher else 'node1'}" in output
    assert "flax 0.12.11, not" in output


@pytest.mark.parametrize("victim", ["-m jaxlock", "pytest.main"])
def test_killed_task_ends_the_job(nodes, victim):
    def on_node2(text):
        return [pid for pid, command in nodes.processes("node2").items() if text in command]

    command = [*nodes.on("node1"), "srun", "-N2", "-n2", *SMOKE, "env"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as job:
        wait_for(lambda: on_node2("pytest.main"))
        time.sleep(3)
        os.kill(on_node2(victim)[0], signal.SIGKILL)
        output = job.communicate(timeout=20)[0]
    assert job.returncode
    assert f"{'LOST' if 'jaxlock' in victim else 'FAILED'} rank 1 on node2" in output
    wait_for(lambda: not on_node2("pytest.main"), 5)


def test_folder_that_one_node_lacks(nodes):
    # Each node has a /run of its own.
    output = submit(nodes, "srun", "-N2", "-n2", *SMOKE, "env", "--shared-dir", "/run", status=None)
    assert "FAILED rank 1 on node2" in output
    assert "--shared-dir a folder that every node has" in output
