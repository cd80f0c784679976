"""The target `auto`: which of a line's targets suits a machine, and why."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from jaxlock import faults
from jaxlock._util.versions import release_of
from jaxlock.catalog import TARGETS, Catalog
from jaxlock.errors import JaxlockError
from jaxlock.evidence import lacking_code
from jaxlock.faults import plugin
from jaxlock.hardware import Machine, trouble

__all__ = ["Choice", "choose"]
# CUDA 13 is the smaller download and has the newest cuDNN, so it wins where both would run.
_CUDA = ("cuda13", "cuda12", "cuda11")


@dataclass(frozen=True)
class Choice:
    target: str
    reason: str


def choose(
    machine: Machine, line: str, catalog: Catalog, among: Collection[str] = TARGETS
) -> Choice:
    """Return the target that suits a machine, preferring one that is `among` these.

    If there is a sign of an accelerator that no target can use, this raises an error. It falls back
    to the CPU only if a variable such as JAX_PLATFORMS asks for that.
    """
    if not machine.platform.startswith("linux"):
        return Choice("cpu", f"JAX's CUDA and TPU builds are for Linux, not {machine.platform}")
    if not machine.seems_accelerated:
        return Choice("cpu", "found no NVIDIA GPU and no TPU")
    try:
        return _for_accelerator(machine, line, catalog, among)
    except JaxlockError:
        if not machine.cpu_request:
            raise
        return Choice("cpu", machine.cpu_request)


def _for_accelerator(
    machine: Machine, line: str, catalog: Catalog, among: Collection[str]
) -> Choice:
    if unusable := trouble.unusable(machine):
        other = "tpu" if machine.tpu_sign else "cuda"
        tip = f"Or name the target: --target {other} for other nodes, or --target cpu."
        raise JaxlockError(unusable.cause, f"{unusable.cure} {tip}")
    found = machine.accelerators
    target, obstacles = _best(machine, line, catalog, among)
    if not target:
        target, obstacles = _best(machine, line, catalog)
    if target:
        return Choice(target, "; ".join([f"found {found}", *obstacles]))
    message = f"no target of line {line} runs on {found}: " + "; ".join(obstacles)
    cuda = (t for t in catalog.targets(line) if t in _CUDA and machine.gpus)
    if any(corruption(machine, faults.in_record(catalog.outline(line, t))) for t in cuda):
        raise JaxlockError(message, way_around_corruption(machine, line, catalog))
    options = ((other, _best(machine, other, catalog)[0]) for other in catalog.lines())
    way_out = next((f"--line {other} (target {fit}), or " for other, fit in options if fit), "")
    alone = {gpu: _best(replace(machine, gpus=(gpu,)), line, catalog)[0] for gpu in machine.gpus}
    suited = ",".join(gpu.uuid for gpu in machine.gpus if alone[gpu] and gpu.uuid)
    others = " and ".join(gpu.name for gpu in alone if not alone[gpu])
    hide = f"Hide the {others} with CUDA_VISIBLE_DEVICES={suited}. Or use"
    raise JaxlockError(message, f"{hide if suited and others else 'Use'} {way_out}--target cpu.")


def corruption(machine: Machine, cases: Collection[faults.Case]) -> str | None:
    """Return how these faults can corrupt data on the machine's GPUs, unless the user allows it."""
    for gpu in () if plugin.faulty_gpu_is_allowed() else machine.gpus:
        if fault := faults.corrupting(cases, gpu.architecture):
            return f"can silently corrupt data on the {gpu.name} (known fault {fault.name})"
    return None


def require_supported(
    machine: Machine, cases: Collection[faults.Case], what: str, line: str, catalog: Catalog
) -> None:
    """Raise if an environment or lock with these faults does not support the machine's GPUs."""
    if problem := corruption(machine, cases):
        raise JaxlockError(f"{what} {problem}", way_around_corruption(machine, line, catalog))


def way_around_corruption(machine: Machine, line: str, catalog: Catalog) -> str:
    """Return which lock to use, on this line if it has one, and which driver that needs."""
    override = f"To accept the risk, set {plugin.OVERRIDE_VARIABLE}=1."
    with_any_driver = replace(machine, driver=None)
    for other in [*([line] if catalog.find(line) else []), *catalog.lines()]:
        if target := _best(with_any_driver, other, catalog)[0]:
            lock = f"--line {other} --target {target}"
            oldest = catalog.outline(other, target).driver
            if oldest and is_driver_too_old(machine, target, oldest):
                return f"Upgrade the driver to {oldest} or later, and use {lock}. {override}"
            return f"Use {lock}. {override}"
    return f"Use --target cpu. {override}"


def _best(
    machine: Machine, line: str, catalog: Catalog, among: Collection[str] = TARGETS
) -> tuple[str | None, list[str]]:
    """Return the first target that fits, and why each one before it does not."""
    kinds = ["tpu"] if machine.tpus else _CUDA
    wanted = [t for t in kinds if t in catalog.targets(line) and t in among]
    obstacles = [] if wanted else ["it has no target for this kind of accelerator"]
    for target in wanted:
        problem = obstacle(machine, line, target, catalog)
        if not problem:
            return target, obstacles
        obstacles.append(problem)
    return None, obstacles


def obstacle(machine: Machine, line: str, target: str, catalog: Catalog) -> str | None:
    """Return why this target would not run on the machine's accelerators, or None."""
    record = catalog.outline(line, target)
    if machine.platform not in record.platforms:
        return f"{target} has no lock for {machine.platform}"
    measured = catalog.proven_like(line, target)
    proof = catalog.evidence(measured, target).gpu_code(machine.platform)
    if machine.gpus and target in _CUDA and proof.level == "locked" and not proof.gpu_architectures:
        return f"{target} was never installed, so the GPUs that it has code for are unknown"
    for gpu in machine.gpus:
        if lacking_code(proof, gpu.architecture):
            basis = "" if measured == line else f", judging by line {measured}"
            return f"{target} has no code for compute capability {gpu.architecture / 10}{basis}"
    if problem := corruption(machine, faults.in_record(record, machine.platform)):
        return f"{target} {problem}"
    if record.driver and is_driver_too_old(machine, target, record.driver):
        return f"{target} needs driver {record.driver} or later"
    return None


def is_driver_too_old(machine: Machine, target: str, oldest: str) -> bool:
    """Whether the driver is too old, allowing for NVIDIA's forward-compatibility package."""
    is_older = machine.driver and release_of(machine.driver) < release_of(oldest)
    return bool(is_older) and machine.newest_cuda < release_of(target).major
