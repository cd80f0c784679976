"""Keeps JAX from running on the CPU beside a GPU or TPU, unless the user asked for the CPU."""

import contextlib
from pathlib import Path

from jaxlock import choose
from jaxlock._util import files
from jaxlock._util.console import say
from jaxlock.environment import RECORD_COPY, Environment
from jaxlock.errors import JaxlockError
from jaxlock.hardware import Machine, trouble
from jaxlock.hardware.trouble import BY_FLAG, Trouble
from jaxlock.record import Record

#: In an environment, it shows that the user named the target `cpu`.
_REQUEST = RECORD_COPY.with_name("cpu-requested.txt")
BY_VARIABLE = "To use the CPU, set JAX_PLATFORMS=cpu."


def remember_request(prefix: Path) -> None:
    """Note in an environment that its user asked for the CPU."""
    if not was_requested(prefix):
        with contextlib.suppress(OSError, JaxlockError):  # it may be another user's
            files.write_text(prefix / _REQUEST, "It was installed with --target cpu.\n")


def was_requested(prefix: Path) -> bool:
    return (prefix / _REQUEST).is_file()


def is_meant_for_the_cpu(env: Environment) -> bool:
    """Whether the user named the CPU: with --target, or as pixi's environment `cpu`."""
    prefix = (env.base or env).prefix
    is_named = was_requested(prefix) or prefix.parts[-3:] == (".pixi", "envs", "cpu")
    return is_named and env.target() == "cpu"


def trouble_with(
    machine: Machine, target: str, what: str, cure: str, oldest_driver: str | None = None
) -> Trouble | None:
    """Return why the JAX of this target would leave the machine's accelerator idle.

    `what` names the environment or command, and `cure` says how to give it another target.
    """
    is_cuda = target.startswith("cuda")
    if machine.cpu_request or (target == "tpu" and machine.tpus):
        return None
    if is_cuda and oldest_driver and choose.is_driver_too_old(machine, target, oldest_driver):
        needs = f"which needs driver {oldest_driver} or later, and this is {machine.driver}"
        return Trouble(f"{what} has the target {target}, {needs}", cure)
    if is_cuda and (machine.gpus or machine.newest_cuda):
        return None
    if machine.accelerators:
        has = f"this machine has {machine.accelerators}"
        return Trouble(f"{what} has the target {target}, and {has}", cure)
    return trouble.unusable(machine)


def refuse(
    machine: Machine,
    target: str,
    what: str,
    cure: str,
    for_the_cpu: str = BY_FLAG,
    oldest_driver: str | None = None,
) -> None:
    """Raise if there is such trouble. `for_the_cpu` says how to ask for the CPU."""
    if found := trouble_with(machine, target, what, cure, oldest_driver):
        raise found.as_error(for_the_cpu)


def refuse_to_run(machine: Machine, record: Record) -> None:
    """Raise before a command starts in a lock for an accelerator that it would not get here."""
    if record.target != "cpu":
        cure = "Leave --target out, and jaxlock chooses one for this machine."
        refuse(machine, record.target, "the lock", cure, BY_FLAG, record.driver)


def refuse_to_test(machine: Machine, env: Environment) -> None:
    """Raise before an environment for the CPU passes its tests beside an accelerator."""
    if env.target() == "cpu" and not is_meant_for_the_cpu(env):
        name = "tpu" if machine.tpus else "cuda"
        cure = f"Use `pixi run -e {name}`, or `jaxlock install` into a new folder."
        refuse(machine, "cpu", str(env.prefix), cure, BY_VARIABLE)


def warnings(machine: Machine) -> list[str]:
    """Return what keeps JAX from some of the machine's GPUs."""
    found = () if machine.cpu_request else trouble.partial(machine)
    return [f"{each.cause}. {each.cure}" for each in found]


def warn(machine: Machine) -> None:
    for warning in warnings(machine):
        say(f"warning: {warning}")
