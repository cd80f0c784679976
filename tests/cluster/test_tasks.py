"""Tasks meet on loopback. The tests that they run are stand-ins; tests/slow has the real ones."""

import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
from support.suite import with_suite

from jaxlock.cluster import layout, roster
from jaxlock.cluster.roster import Member
from jaxlock.errors import UsageError

HOST = socket.gethostname()
SLURM = {"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "8", "SLURM_JOB_ID": "4097"}
MPI = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "4"}
# As JAX does at exit.
FAILS_THEN_WAITS = "import atexit; atexit.register(time.sleep, 99); raise OSError('no route')"
STAND_IN = """
import json, os, pathlib, time
job = json.loads(os.environ["JAXLOCK_SMOKE_JOB"])
def test_together(fact):
    fact("devices", {"platform": "cpu", "kind": "cpu", "count": job["size"]})
    pathlib.Path(os.environ["HOME"], f"pid{job['rank']}").write_text(str(os.getpid()))
    exec(os.environ.get("BEHAVIOUR", ""))
"""


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (SLURM | {"SLURM_STEP_NODELIST": "n[03-05,09],gpu1"}, (5, 8, "n03", 61441)),
        (SLURM | {"SLURM_STEP_NODELIST": "a,b[1-2]"}, (5, 8, "a", 61441)),
        (SLURM | {"SLURM_STEP_NODELIST": "r[1-2]n[07,09]"}, (5, 8, "r1n07", 61441)),
        (SLURM | {"JAX_COORDINATOR_ADDRESS": "[fd00::1]:99"}, (5, 8, "fd00::1", 99)),
        (
            SLURM | MPI | {"OMPI_MCA_orte_hnp_uri": "1.0;tcp://10.0.0.7,10.1.0.7:5"},
            (1, 4, "10.0.0.7"),
        ),
        ({"TPU_WORKER_ID": "1", "TPU_WORKER_HOSTNAMES": "w0,w1"}, (1, 2, "w0", 8476)),
    ],
)
def test_layout(variables, expected):
    found = layout.detect(variables)
    assert (found.rank, found.size, found.host, found.port)[: len(expected)] == expected


def test_layout_of_a_jobset():
    assert layout.detect({"JOB_COMPLETION_INDEX": "3"}, "a-0.b", 4) == layout.Layout(
        3, 4, "a-0.b", 8476
    )


@pytest.mark.parametrize(
    ("variables", "given", "message"),
    [
        ({}, (), "no scheduler's variables"),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, (), "--tasks"),  # a batch script, with no srun
        (SLURM, (), "which host has rank 0"),
        (SLURM | {"SLURM_PROCID": "x"}, (), "not a number"),
        ({}, ("a", 1, 0), "two tasks or more"),
        ({}, ("a", 2, 2), "rank 2 is not in"),
        ({}, ("a:70000", 2, 0), "not HOST or HOST:PORT"),
    ],
)
def test_no_layout(variables, given, message):
    with pytest.raises(UsageError, match=message):
        layout.detect(variables, *given)


def members_that_see(*gpus):
    return [Member(rank, len(gpus), "a", {}, tuple(own)) for rank, own in enumerate(gpus)]


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (["ABCD", "ABCD"], [[0, 1], [2, 3]]),
        (["ABCD", "EFGH"], [[0, 1, 2, 3], [0, 1, 2, 3]]),
        (["AB", "BA"], [[0], [0]]),
        (["AB", "AB", "CD", "CD"], [[0], [1], [0], [1]]),
    ],
)
def test_tasks_share_out_the_gpus_that_they_have_in_common(seen, expected):
    members = members_that_see(*seen)
    assert [roster.own_devices(member, members) for member in members] == expected
    assert roster.obstacles(members) == {}


@pytest.mark.parametrize("seen", [["ABC", "ABC"], ["A", "A"]])
def test_no_gpu_is_left_out_or_used_twice(seen):
    (obstacle,) = roster.obstacles(members_that_see(*seen)).values()
    assert "a number of tasks that divides them" in obstacle


@pytest.fixture
def job(tiny_product, env, tmp_path):
    command = with_suite(tiny_product, tmp_path / "product", env, distributed=STAND_IN)
    real = Path(__file__).parents[2] / "smoke_tests" / "distributed" / "conftest.py"
    suite = tmp_path / "product" / "jaxlock" / "data" / "smoke_tests"
    shutil.copy(real, suite / "distributed")
    (suite / "compat.py").write_text("def join_job(*_): pass")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def start(rank, *flags, size=3, prefix=env, does="", patience=20):
        place = ["--coordinator", f"127.0.0.1:{port}", "--tasks", size, "--rank", rank]
        flags = ["--distributed", "--python", prefix, "--peer-timeout", patience, *flags]
        return command.start("smoke", *place, *flags, env={"BEHAVIOUR": does})

    start.finish = lambda tasks, status: [command.finish(t, status, timeout=30) for t in tasks]
    return start


def child_of(rank, home):
    deadline, path = time.monotonic() + 30, home / f"pid{rank}"
    while not (path.exists() and path.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return int(path.read_text())


def assert_ends(pid):
    deadline, status = time.monotonic() + 5, Path(f"/proc/{pid}/status")
    while status.exists() and "zombie" not in status.read_text():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_job_passes_and_only_rank_0_reports(job):
    first, *others = job.finish([job(rank, "--json") for rank in range(3)], 0)
    assert (first.json["ok"], first.json["hosts"], others) == (True, [HOST] * 3, ["", ""])
    assert os.listdir() == []


def test_require_device_fails_a_job_on_the_cpu(job):
    report = job.finish([job(rank, "--require-device", size=2) for rank in range(2)], 1)[0]
    assert f"FAILED rank 0 on {HOST}, rank 1 on {HOST}\n    --require-device" in report


@pytest.mark.parametrize("odd", [0, 2])
def test_task_with_another_flax_is_named(job, env, tmp_path, odd):
    other = shutil.copytree(env, tmp_path / "other", symlinks=True)
    info = next(other.glob("lib/*/site-packages/flax-1.0.dist-info"))
    info.rename(info.with_name("flax-0.9.dist-info"))
    report = job.finish([job(r, prefix=other if r == odd else env) for r in range(3)], 1)[0]
    assert f"DIFFERS rank {odd} on {HOST}\n    flax 0.9, not 1.0" in report


def test_missing_task_is_named(job):
    report = job.finish([job(rank, patience=3) for rank in (0, 2)], 1)[0]
    assert "MISSING rank 1\n    did not reach" in report


def test_missing_rank_0(job):
    assert "could not reach rank 0" in job.finish([job(1, patience=1)], 1)[0]


def test_task_of_another_job_is_turned_away(job):
    leader = job(0, size=2)
    assert "that job has 2 tasks" in job.finish([job(1, size=5)], 1)[0]
    job.finish([leader, job(1, size=2)], 0)


def test_failure_on_one_task_ends_those_that_wait_for_it(job):
    tasks = [job(r, does=FAILS_THEN_WAITS if r == 1 else "time.sleep(99)") for r in range(3)]
    assert f"FAILED rank 1 on {HOST}" in job.finish(tasks, 1)[0]


@pytest.mark.parametrize(
    ("victim", "sign", "message"),
    [
        (1, signal.SIGKILL, f"LOST rank 1 on {HOST}\n    its process ended"),
        (1, signal.SIGSTOP, f"LOST rank 1 on {HOST}\n    it has been silent for 4 s"),
        (0, signal.SIGKILL, "lost rank 0 at 127.0.0.1"),
    ],
)
def test_dead_task_ends_the_job(job, home, victim, sign, message):
    tasks = [job(rank, does="time.sleep(99)", patience=4) for rank in range(3)]
    children = [child_of(rank, home) for rank in range(3)]
    with tasks.pop(victim) as dead:
        try:
            dead.send_signal(sign)
            assert message in job.finish(tasks, 1)[0]
        finally:
            dead.kill()
    for pid in children:
        assert_ends(pid)
