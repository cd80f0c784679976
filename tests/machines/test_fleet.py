"""What each command does on each described machine.

The commands, the locks and their evidence are the real ones. Each command is stopped where it would
download or start JAX, so this shows what jaxlock decides, and not that the hardware then works.
"""

import json
import os
import runpy
from dataclasses import dataclass, replace

import pytest
from support import driver, fleet
from support.toy_stack import Toy

from jaxlock import cli, environment, hardware
from jaxlock.cluster import roster
from jaxlock.cluster.layout import Layout
from jaxlock.diagnosis import doctor, stack
from jaxlock.hardware import nvml
from jaxlock.install import preflight
from jaxlock.provision import installation
from jaxlock.run import launch, stamp
from jaxlock.smoke import prepare, stage, suite

LINE = "0.12.1"


@dataclass(frozen=True)
class Fails:
    """An error, whose cause or cure has these words."""

    words: str


@dataclass(frozen=True)
class Row:
    machine: fleet.Described
    install: str | Fails
    """The target that `install` and `run` take when none is named."""
    environment: str
    """The target of an environment that is already there, which the other columns are about."""
    run: str | Fails
    """What `run --target` does with that target."""
    smoke: str | Fails
    """The platform that the tests use, and how many devices they demand."""
    doctor: str | Fails
    """The words of its warning, if there is one."""
    cluster: list[list[int]] | str | Fails
    """Each task's GPUs, or the platform, in a job of two tasks on two such machines."""
    tasks: tuple[fleet.Described, fleet.Described] | None = None
    """What each of the two tasks sees, if that is something else."""


def everywhere(machine, target, failure):
    return Row(machine, failure, target, failure, failure, failure, failure)


FOUR, EIGHT = [*range(4)], [*range(8)]
NO_DRIVER = fleet.Described("A container that was given no GPU.", pci=(fleet.NVIDIA_3D,))
# fmt: off
TABLE = {
    "workstation with an old display card": Row(
        fleet.WORKSTATION, Fails("Hide the Quadro K620 with CUDA_VISIBLE_DEVICES=GPU-gpu1"),
        "cuda13", "cuda13", "gpu 2", "", [[0, 1], [0, 1]],
    ),
    "workstation, with the display card hidden": Row(
        fleet.WORKSTATION.under(CUDA_VISIBLE_DEVICES="0"), "cuda13",
        "cuda13", "cuda13", "gpu 1", "", [[0], [0]],
    ),
    "Slurm node with bound GPUs": Row(
        fleet.SLURM_NODE, "cuda12", "cuda12", "cuda12", "gpu 4", "", [FOUR, FOUR],
        (fleet.SLURM_NODE, fleet.SLURM_NODE.under(CUDA_VISIBLE_DEVICES="4,5,6,7")),
    ),
    "Slurm node whose tasks see the same GPUs": Row(
        fleet.SLURM_NODE, "cuda12", "cuda12", "cuda12", "gpu 4", "", [[0, 1], [2, 3]],
        (fleet.SLURM_NODE, fleet.SLURM_NODE),
    ),
    "Slurm node whose driver is too old for the environment": Row(
        fleet.SLURM_NODE, "cuda12", "cuda13", Fails("needs driver 580"), "gpu 4",
        Fails("needs driver 580"), [FOUR, FOUR],
    ),
    "Slurm job that asked for no GPU": everywhere(
        replace(fleet.SLURM_NODE, cards=(), variables={}), "cuda12", Fails("--gres=gpu:1"),
    ),
    "Slurm job whose container was given no driver": everywhere(
        fleet.Described("sbatch's manual.", variables={"SLURM_JOB_GPUS": "0"}),
        "cuda12", Fails("--nv for Apptainer"),
    ),
    "login node": Row(fleet.LOGIN_NODE, "cpu", "cuda12", "cuda12", "cpu 0", "", "cpu"),
    "GPU node whose driver is not loaded": everywhere(
        replace(fleet.LOGIN_NODE, pci=(fleet.NVIDIA_3D,)), "cuda12", Fails("Driver Not Loaded"),
    ),
    "GPU node whose driver was upgraded with no reboot": everywhere(
        replace(fleet.B200, status=driver.MISMATCH), "cuda13", Fails("version mismatch"),
    ),
    "container with no GPU on a GPU host": everywhere(
        NO_DRIVER, "cuda12", Fails("PCI device 0000:00:00.0 is an NVIDIA GPU"),
    ),
    "that container, when the CPU is asked for": Row(
        NO_DRIVER.under(JAX_PLATFORMS="cpu"), "cpu", "cuda12", "cuda12", "cpu 0",
        "JAX_PLATFORMS is 'cpu'", "cpu",
    ),
    "GKE pod with no library path": everywhere(
        fleet.GKE_POD, "cuda12", Fails("Add /usr/local/nvidia/lib64 to LD_LIBRARY_PATH"),
    ),
    "GKE pod with our image's library path and the default /dev/shm": Row(
        replace(fleet.GKE_POD, driver="535.230.02", cards=(fleet.A100,) * 4, shared_memory=2**26),
        "cuda12", "cuda12", "cuda12", "gpu 4", "/dev/shm holds 67 MB", [FOUR, FOUR],
    ),
    "MIG slice": Row(
        fleet.MIG_SLICE, "cuda13", "cuda13", "cuda13", "gpu 1", "",
        Fails("NCCL does not work on MIG instances"),
    ),
    "WSL2": Row(fleet.WSL2, "cuda13", "cuda13", "cuda13", "gpu 1", "", [[0], [0]]),
    "WSL2 whose loader does not know the driver's folder": everywhere(
        replace(fleet.WSL2, driver=None), "cuda13", Fails("Add /usr/lib/wsl/lib to LD_LIBRARY"),
    ),
    "WSL2 with another maker's GPU": Row(
        replace(fleet.WSL2, driver=None, paths=("dev/dxg",)), "cpu",
        "cuda12", "cuda12", "cpu 0", "", "cpu",
    ),
    "GH200": Row(fleet.GH200, "cuda13", "cuda13", "cuda13", "gpu 1", "", [[0], [0]]),
    "B200": Row(fleet.B200, "cuda13", "cuda13", "cuda13", "gpu 8", "", [EIGHT, EIGHT]),
    "B200 with a mistyped CUDA_VISIBLE_DEVICES": everywhere(
        fleet.B200.under(CUDA_VISIBLE_DEVICES="all"), "cuda13", Fails("hides every GPU"),
    ),
    "B200 with its GPUs hidden on purpose": Row(
        fleet.B200.under(CUDA_VISIBLE_DEVICES=""), "cpu", "cuda13", "cuda13", "cpu 0",
        "CUDA_VISIBLE_DEVICES is ''", "cpu",
    ),
    "B200 with an environment for TPUs": Row(
        fleet.B200, "cuda13", "tpu", Fails("has the target tpu"), Fails("has the target tpu"),
        Fails("no CUDA plugin"), Fails("has the target tpu"),
    ),
    "B200 with an environment for the CPU": Row(
        fleet.B200, "cuda13", "cpu", "cpu", Fails("has the target cpu"),
        Fails("no CUDA plugin"), Fails("has the target cpu"),
    ),
    "B200 with an environment for the CPU, which is asked for": Row(
        fleet.B200.under(JAX_PLATFORMS="cpu"), "cuda13", "cpu", "cpu", "cpu 0", "no CUDA plugin",
        "cpu",
    ),
    "node with one lost GPU": Row(
        fleet.ONE_LOST_GPU, "cuda13", "cuda13", "cuda13", "gpu 0", "GPU 3 (GPU is lost)",
        Fails("It gets 7 of the GPUs, and another task gets 8"),
        (fleet.ONE_LOST_GPU, replace(fleet.ONE_LOST_GPU, cards=(fleet.H100,) * 8, host="other")),
    ),
    "single TPU VM": Row(fleet.TPU_VM, "tpu", "tpu", "tpu", "tpu 8", "", "tpu"),
    "TPU VM with an environment for the CPU": Row(
        fleet.TPU_VM, "tpu", "cpu", "cpu", Fails("pixi run -e tpu"), Fails("no libtpu"),
        Fails("8 x TPU v5e"),
    ),
    "one worker of a TPU slice": Row(fleet.TPU_WORKER, "tpu", "tpu", "tpu", "tpu 4", "", "tpu"),
    "TPU pod that was given no chips": everywhere(
        replace(fleet.TPU_WORKER, pci=(), paths=()), "tpu", Fails("sysfs lists no TPU chip"),
    ),
}
# fmt: on
each_machine = pytest.mark.parametrize("row", TABLE.values(), ids=TABLE)


class Reached(BaseException):
    """The command came as far as the work that these tests leave out."""


def reach(what):
    raise Reached(what)


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs jaxlock. Returns what it would install or test with, or else how it failed."""

    def run(*words):
        try:
            status = cli.main([*map(str, words)])
        except Reached as reached:
            return reached.args[0]
        assert status == 1
        return Fails(capsys.readouterr().err)

    monkeypatch.setattr(preflight, "require_space", lambda *_: None)
    monkeypatch.setattr(installation, "install", lambda _, record, *_a, **_k: reach(record.target))
    monkeypatch.setattr(prepare, "pytest_for", lambda env, _: env.prefix)
    monkeypatch.setattr(stage, "run", lambda _, launch: reach(launch.variables))
    return run


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    found = {}
    for target in ("cpu", "cuda12", "cuda13", "tpu"):
        toy = Toy(tmp_path_factory.mktemp(target)).jax(LINE, numpy="def ones(*_): pass")
        if target.startswith("cuda"):
            toy.add(f"jax-{target}-plugin", LINE).add(f"jax-{target}-pjrt", LINE)
        elif target == "tpu":
            toy.add("libtpu", "0.0.99")
        found[target] = environment.inspect(toy.prefix)
    return found


def assert_as_in_table(outcome, expected):
    if isinstance(expected, Fails):
        assert isinstance(outcome, Fails)
        assert expected.words in outcome.words
    else:
        assert outcome == expected


@each_machine
def test_install_and_run(row, enter, command):
    enter(row.machine)
    assert_as_in_table(command("install", "env", "--line", LINE), row.install)
    assert_as_in_table(command("run", "--line", LINE, "python"), row.install)
    named = "--line", LINE, "--target", row.environment
    assert_as_in_table(command("run", *named, "python"), row.run)
    # An environment may be meant for other nodes, and the CPU can always be asked for.
    assert command("install", "env", *named) == row.environment
    assert command("run", "--line", LINE, "--target", "cpu", "python") == "cpu"


@each_machine
def test_smoke(row, enter, command, environments):
    enter(row.machine)
    smoke = "smoke", "--python", environments[row.environment].prefix
    outcome = command(*smoke)
    if not isinstance(outcome, Fails):
        outcome = f"{outcome['JAXLOCK_SMOKE_PLATFORM']} {outcome['JAXLOCK_SMOKE_ACCELERATORS']}"
    assert_as_in_table(outcome, row.smoke)
    has_device = isinstance(outcome, str) and not outcome.startswith("cpu")
    assert isinstance(command(*smoke, "--require-device"), Fails) != has_device


@each_machine
def test_doctor(row, enter, environments, monkeypatch, capsys):
    enter(row.machine)
    # The toy environments have no NVIDIA library to load, and their JAX always starts.
    monkeypatch.setattr(doctor, "_cuda", lambda *_: [])
    monkeypatch.setattr(doctor.probe_runner, "run", lambda *_: {})
    monkeypatch.setattr(doctor.accelerators, "check_versions", lambda _: [])
    status = cli.main(["doctor", "--json", "--python", str(environments[row.environment].prefix)])
    said = json.dumps(json.loads(capsys.readouterr().out)["findings"])
    if isinstance(row.doctor, Fails) or status:
        assert_as_in_table(Fails(said) if status == 1 else said, row.doctor)
    else:
        assert row.doctor in said if row.doctor else said == "[]"


@each_machine
def test_cluster(row, enter, environments, monkeypatch):
    members = []
    for rank, machine in enumerate(row.tasks or (row.machine, replace(row.machine, host="other"))):
        enter(machine)
        monkeypatch.setattr(roster.socket, "gethostname", lambda host=machine.host: host)
        place, env = Layout(rank, 2, "gpu", 1), environments[row.environment]
        members.append(roster.describe(env, place, hardware.detect(), require_device=False))
    if obstacles := roster.obstacles(members):
        outcome = Fails(obstacles[0])
    elif members[0].gpus:
        outcome = [roster.own_devices(member, members) for member in members]
    else:
        outcome = members[0].traits["devices"]
    assert_as_in_table(outcome, row.cluster)


@pytest.fixture
def variables_of_the_tests(enter, command, environments, monkeypatch):
    """Returns the variables with which `smoke` would start JAX on a machine."""

    def find(machine, target, **more):
        enter(machine)
        variables = command("smoke", "--python", environments[target].prefix) | more
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", variables)
            runpy.run_path(str(suite.FOLDER / "setting.py"))["prepare"](variables)
        return variables

    return find


def test_smoke_keeps_to_one_host_of_a_slice(variables_of_the_tests):
    worker = fleet.TPU_WORKER.under(MEGASCALE_NUM_SLICES="2")
    alone = variables_of_the_tests(worker, "tpu")
    assert (alone["TPU_PROCESS_BOUNDS"], alone["TPU_HOST_BOUNDS"]) == ("1,1,1", "1,1,1")
    assert (alone["TPU_WORKER_HOSTNAMES"], alone["TPU_WORKER_ID"]) == ("localhost", "0")
    assert "MEGASCALE_NUM_SLICES" not in alone
    in_a_job = variables_of_the_tests(worker, "tpu", JAXLOCK_SMOKE_JOB="{}")
    assert worker.variables.items() <= in_a_job.items()


def test_smoke_leaves_a_single_tpu_vm_its_eight_chips(variables_of_the_tests):
    assert not [x for x in variables_of_the_tests(fleet.TPU_VM, "tpu") if x.startswith("TPU_")]


@pytest.mark.parametrize(
    ("machine", "target", "given", "used"),
    [
        (fleet.B200, "cuda13", "cuda", "cuda,cpu"),
        (fleet.B200, "cuda13", "cuda,cpu", "cuda,cpu"),
        (fleet.B200, "cuda13", "", ""),
        (fleet.TPU_VM, "tpu", "tpu", "tpu,cpu"),
        (fleet.LOGIN_NODE, "cuda13", "cuda", "cpu"),
    ],
)
def test_smoke_always_has_the_cpu_backend(variables_of_the_tests, machine, target, given, used):
    variables = variables_of_the_tests(machine.under(JAX_PLATFORMS=given), target)
    assert variables["JAX_PLATFORMS"] == used


def test_smoke_demands_no_code_for_a_hidden_card(variables_of_the_tests):
    variables = variables_of_the_tests(fleet.WORKSTATION.under(CUDA_VISIBLE_DEVICES="0"), "cuda13")
    assert json.loads(variables["JAXLOCK_SMOKE_GPUS"]) == {"NVIDIA GeForce RTX 4090": 89}


@pytest.mark.parametrize(("name", "is_refused"), [("cpu", False), ("default", True)])
def test_pixis_environment_cpu_is_a_request_for_the_cpu(enter, command, tmp_path, name, is_refused):
    enter(fleet.B200)
    toy = Toy(tmp_path / ".pixi" / "envs" / name).jax(LINE)
    assert isinstance(command("smoke", "--python", toy.prefix), Fails) == is_refused


def test_smoke_uses_one_mig_instance(variables_of_the_tests):
    machine = fleet.MIG_SLICE.under(CUDA_VISIBLE_DEVICES="MIG-gpu1-3,MIG-gpu1-4")
    assert variables_of_the_tests(machine, "cuda13")["CUDA_VISIBLE_DEVICES"] == "MIG-gpu1-3"


@pytest.mark.parametrize(
    ("error", "cure"), [("999", "nvidia_uvm"), ("802", "fabricmanager"), (None, "CAPABILITIES")]
)
def test_cuda_that_does_not_start_though_the_driver_answers(
    enter, command, environments, monkeypatch, capsys, error, cure
):
    enter(fleet.B200)
    env = environments["cuda13"]
    ready = stamp.Ready(str(env.prefix), [], {}, {}, [], uses_gpu=True)
    monkeypatch.setattr(stamp, "read", lambda _: ready)
    monkeypatch.setattr(launch, "start", lambda *_: reach("started"))
    assert command("run", "--line", LINE, "python") == "started"
    if error:
        monkeypatch.setenv("STAND_IN_CUDA", error)
    else:  # a container with NVIDIA_DRIVER_CAPABILITIES=utility
        monkeypatch.setattr(nvml, "CUDA_LIBRARY", "libcuda-absent.so.1")
    assert cure in command("run", "--line", LINE, "python").words
    (found,) = doctor.cuda.on_the_gpu(stack.of_environment(env), env, 60)
    assert (found.severity, cure in found.ways[0]) == ("error", True)


def test_doctor_offers_an_install_only_where_one_helps(enter, environments):
    def fix(machine, target):
        enter(machine)
        return doctor.examine(stack.of_environment(environments[target]), hardware.detect()).fix

    assert f"jax[cuda13]=={LINE}" in fix(fleet.B200, "cpu")
    assert f"jax[cuda12]=={LINE}" in fix(fleet.SLURM_NODE, "cpu")
    assert fix(fleet.GKE_POD, "cpu") is None


@pytest.mark.parametrize("words", [["install", "env"], ["run", "python"]])
def test_a_lost_gpu_is_named(enter, jaxlock, tmp_path, words):
    variables = driver.variables(tmp_path, "580.65.06")
    variables |= driver.description("580.65.06", fleet.ONE_LOST_GPU.cards)
    output = jaxlock(words[0], "--line", "1.2.3", *words[1:], env=variables)
    assert "warning: GPU 3 (GPU is lost) cannot be used" in output


@pytest.mark.parametrize(
    "words",
    [
        ["export", "--format", "requirements"],
        ["export", "--format", "sif", "-o", "jax.sif"],
        ["bisect", "--good", "0.4.30", "--bad", "0.5.3", "python"],
    ],
)
def test_a_command_whose_default_is_the_cpu_needs_a_target(enter, command, words):
    enter(fleet.B200)
    assert "Give --target cuda. To use the CPU, give --target cpu." in command(*words).words
