"""The CUDA plugin, cuDNN and libtpu against jaxlib, against torch, and against the machine."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from jaxlock import api, cpu_fallback
from jaxlock._util.versions import allows, release_of, series_of
from jaxlock.api import Release
from jaxlock.catalog import Catalog
from jaxlock.choose import is_driver_too_old, obstacle
from jaxlock.diagnosis import advice, gpus
from jaxlock.diagnosis.finding import Finding, Kind, Severity
from jaxlock.diagnosis.stack import Stack
from jaxlock.hardware import Machine, trouble

# JAX supports a libtpu of up to a month before it. Older ones fail Pallas, or crash.
_LIBTPU_DAYS = 31
_APART = "Give torch an environment of its own, or install its CPU build."


def problem(
    severity: Severity, kind: Kind, package: str | None, message: str, *needs: str, way: str = ""
) -> Finding:
    """Return a finding with the requirements that repair it, and one other way out."""
    return Finding(severity, kind, message, package, ways=(way,) if way else (), requirements=needs)


def cuda_majors(stack: Stack) -> list[str]:
    names = " ".join([*stack.plugins, stack.versions.get("jaxlib", "")])
    return sorted(set(re.findall(r"cuda(1\d)", names)))


def check_versions(stack: Stack) -> Iterator[Finding]:
    yield from _plugins(stack)
    for major in cuda_majors(stack):
        yield from _nvidia_wheels(stack, major)
    yield from _libtpu(stack)


def _plugins(stack: Stack) -> Iterator[Finding]:
    jaxlib = stack.versions.get("jaxlib", "")
    families = sorted({name.rpartition("-")[0] for name in stack.plugins})
    for family in families if jaxlib else ():
        parts = [f"{family}-plugin", f"{family}-pjrt"]
        known = {name: stack.versions[name] for name in parts if name in stack.versions}
        wrong = [f"{k} is {v}" for k, v in known.items() if release_of(v) != release_of(jaxlib)]
        # conda's jaxlib and a pasted list may each leave a part out.
        if stack.env and not stack.conda:
            wrong += (f"{name} is missing" for name in parts if name not in known)
        if wrong:
            message = f"{' and '.join(wrong)}, and jaxlib is {jaxlib}. They must be one version."
            if "+cuda" in jaxlib:
                message += " This jaxlib has CUDA built in: it also works with both uninstalled."
            needs, way = [f"{name}=={jaxlib.partition('+')[0]}" for name in parts], ""
            if not all(map(advice.is_published, needs)):
                needs = []
                way = (
                    "No index has a plugin for this jaxlib. Take the plugin from the same build as "
                    "jaxlib, or install one release of all three."
                )
            yield problem("error", "plugin_mismatch", "jaxlib", message, *needs, way=way)
    if len(families) > 1:
        message = f"Both {' and '.join(families)} are installed, and only one can start."
        way = "Uninstall the plugin and pjrt packages of one of them."
        yield problem("warning", "plugin_mismatch", "jax", message, way=way)


def nvidia_bounds(stack: Stack, major: str) -> dict[str, str]:
    """Return what JAX needs of NVIDIA's wheels."""
    plugin, cudnn = f"jax-cuda{major}-plugin", f"nvidia-cudnn-cu{major}"
    release = api.load().release(stack.versions.get(plugin) or stack.versions.get("jaxlib", ""))
    bounds = {cudnn: release.requires[cudnn]} if release and cudnn in release.requires else {}
    for extra in ("with-cuda", "with_cuda"):
        bounds |= {k: str(v) for k, v in stack.demands(plugin, "nvidia-", extra).items() if v}
    # JAX opens the cuDNN of one major version by name, though early metadata has no upper bound.
    if (floor := re.search(r">=(\d+)", bounds.get(cudnn, ""))) and "<" not in bounds[cudnn]:
        bounds[cudnn] += f",<{int(floor[1]) + 1}"
    return bounds


def _nvidia_wheels(stack: Stack, major: str) -> Iterator[Finding]:
    pins = stack.demands("torch", "nvidia-")
    torch = f"torch {stack.versions['torch']}" if "torch" in stack.versions else ""
    for name, bound in nvidia_bounds(stack, major).items():
        version, pin = stack.versions.get(name), str(pins.get(name, ""))
        clash = pin.startswith("==") and "*" not in pin and not allows(bound, pin[2:])
        if version and not allows(bound, version):
            message = f"JAX's CUDA build needs {name}{bound}, and this is {version}."
            if pinned_by_torch := clash or (torch and not stack.env):
                message += f" {torch} pins it" + (f" at {pin[2:]}." if pin else ", most likely.")
            severity: Severity = "error" if "cudnn" in name else "warning"
            way = _APART if pinned_by_torch else ""
            yield problem(severity, "cuda_environment", "jaxlib", message, name + bound, way=way)
        elif version and clash:
            message = (
                f"{torch} pins {name}{pin} and JAX needs {bound}. This is {version}, which "
                "suits JAX and not torch, and whichever is installed next breaks the other."
            )
            yield problem("warning", "cuda_environment", "torch", message, way=_APART)
    twins = sorted(name for name in stack.versions if re.fullmatch(r"nvidia-cudnn-cu\d+", name))
    if len(twins) > 1:
        message = f"{' and '.join(twins)} write the same files, so one has overwritten the other."
        yield problem("warning", "cuda_environment", "jaxlib", message, way=_APART if torch else "")
    if torch and stack.env and any(stack.env.site_packages.glob("torch/lib/libcudnn.so*")):
        message = f"{torch} carries its own cuDNN. If torch is imported first, JAX gets that one."
        yield problem("warning", "cuda_environment", "jax", message, way="Import jax first.")


def _libtpu(stack: Stack) -> Iterator[Finding]:
    release, version = api.load().release(stack.jax), stack.versions.get("libtpu")
    bound = str(stack.demands("jax", "libtpu", "tpu").get("libtpu", ""))
    bound = bound or (release.requires.get("libtpu", "") if release else "")
    wanted = release_of(bound).release[:3]
    if version and bound and release_of(version).release[:3] != wanted:
        message = f"jax {stack.jax} was made for libtpu{bound}, and this is libtpu {version}."
        foreign = series_of(version) != series_of(bound)
        fails = foreign or (release and _days_behind(release, version) > _LIBTPU_DAYS)
        series = "libtpu==" + ".".join(map(str, wanted)) + ".*"
        yield problem("error" if fails else "warning", "tpu_environment", "jax", message, series)
    if "tensorflow-tpu" in stack.versions:
        message = (
            "tensorflow-tpu brings its own libtpu in place of JAX's, and JAX then uses the CPU."
        )
        way = "Replace tensorflow-tpu with tensorflow-cpu, then install jax's tpu extra again."
        yield problem("warning", "tpu_environment", "jax", message, way=way)


def _days_behind(release: Release, libtpu: str) -> int:
    """Return the days from the first JAX that asked for such a libtpu to this release."""
    asking = (x for x in api.load().releases if "libtpu" in x.requires)
    wanted = release_of(libtpu).release[:3]
    first = next((x for x in asking if release_of(x.requires["libtpu"]).release >= wanted), release)
    return (date.fromisoformat(release.date) - date.fromisoformat(first.date)).days


def check_machine(stack: Stack, machine: Machine) -> Iterator[Finding]:
    majors, release = cuda_majors(stack), api.load().release(stack.jax)

    def extra(name: str) -> list[str]:
        return [f"jax[{name}]=={stack.jax}"] if not release or name in release.extras else []

    is_asked = machine.cpu_request or (stack.env and cpu_fallback.is_meant_for_the_cpu(stack.env))
    severity: Severity = "warning" if is_asked else "error"
    way = "" if is_asked else cpu_fallback.BY_VARIABLE
    conda_cuda = stack.env and any(stack.env.prefix.glob("conda-meta/jaxlib-*-cuda*.json"))
    has_cuda = bool(majors or conda_cuda)
    has_libtpu = any(name.startswith("libtpu") for name in stack.versions)
    if machine.cpu_request and machine.seems_accelerated and (has_cuda or has_libtpu):
        message = f"{machine.cpu_request}, so JAX runs on the CPU."
        yield problem("warning", "cuda_environment", "jax", message, way="Unset it.")
    elif unusable := trouble.unusable(machine):
        kind: Kind = "tpu_environment" if machine.tpu_sign else "cuda_environment"
        # With libcuda alone JAX does use the GPU, though jaxlock cannot tell which it is.
        level: Severity = "warning" if has_cuda and machine.newest_cuda else severity
        yield problem(
            level, kind, None, f"JAX gets no accelerator: {unusable.cause}.", way=unusable.cure
        )
    if machine.gpus and not has_cuda:
        message = (
            f"This machine has a GPU ({machine.gpus[0].name}), and this JAX has no CUDA plugin."
        )
        yield problem(
            severity, "cuda_environment", "jax", message, *extra(_cuda_for(stack, machine)), way=way
        )
    if machine.tpus and not has_libtpu:
        message = f"This machine has a TPU ({machine.tpus[0]}), and this JAX has no libtpu."
        yield problem(severity, "tpu_environment", "jax", message, *extra("tpu"), way=way)
    for each in trouble.partial(machine) if has_cuda else ():
        yield problem("warning", "cuda_environment", "jax", f"{each.cause}.", way=each.cure)
    yield from check_driver(stack, machine)


def _cuda_for(stack: Stack, machine: Machine) -> str:
    """Return jax's extra for CUDA 12, which suits most machines, unless only another suits."""
    catalog, line = Catalog(), advice.line_near(stack.jax)
    targets = (x for x in ("cuda12", "cuda13") if line and x in catalog.targets(line))
    return next((x for x in targets if line and not obstacle(machine, line, x, catalog)), "cuda12")


def check_driver(stack: Stack, machine: Machine) -> Iterator[Finding]:
    catalog, driver = Catalog(), machine.driver
    for major in cuda_majors(stack) if driver else ():
        line = next((x for x in catalog.lines() if f"cuda{major}" in catalog.targets(x)), None)
        oldest = line and catalog.record(line, f"cuda{major}").driver
        if oldest and is_driver_too_old(machine, f"cuda{major}", oldest):
            message = f"CUDA {major} needs driver {oldest} or later, and this is {driver}."
            way = "Upgrade the driver, or let `jaxlock install` choose a target for this driver."
            yield problem("error", "cuda_environment", "jaxlib", message, way=way)


def check_named_gpu(stack: Stack) -> Iterator[Finding]:
    """Yield a warning if the nearest line has no code for the GPU that a list names."""
    if not stack.gpu or not (majors := cuda_majors(stack)):
        return
    capability, nearest = (
        stack.gpu.capabilities[0],
        (advice.line_near(stack.jax), f"cuda{majors[0]}"),
    )
    lacks_code = nearest in gpus.measured_lines() and nearest not in gpus.lines_for(capability)
    if stack.gpu.own_build or lacks_code:
        opening = "JAX's wheels of this release most likely have no code for the GPU in the list."
        yield replace(gpus.unsupported(opening, capability), severity="warning")
