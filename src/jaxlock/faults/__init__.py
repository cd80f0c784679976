"""Finds the known faults of a set of packages: wrong answers, crashes and slowdowns of JAX."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from jaxlock._util.versions import release_of
from jaxlock.faults import plugin
from jaxlock.faults.ledger import Fault, Ledger, shipped
from jaxlock.record import Record


@dataclass(frozen=True)
class Case:
    """A fault that some set of packages has."""

    fault: Fault
    fix: str = ""
    """The settings that cure it with these packages, if any do."""

    @property
    def hold(self) -> str:
        """Which other version of one of the packages cures it, if any does."""
        return self.fault.entry.hold


def backends_of(versions: Mapping[str, str]) -> set[str]:
    """Return the backends that these packages can run on. The CPU is always one."""
    has_cuda = any(re.fullmatch(r"jax-cuda\d+-(plugin|pjrt)", name) for name in versions)
    has_cuda = has_cuda or "cuda" in versions.get("jaxlib", "")
    has_tpu = any(name.startswith("libtpu") for name in versions)
    return {"cpu", *["gpu"] * has_cuda, *["tpu"] * has_tpu}


def measured_release(versions: Mapping[str, str], ledger: Ledger | None = None) -> str | None:
    """Return the measured release that has this jax and jaxlib or, failing that, this jaxlib."""
    releases = (ledger or shipped()).measurements.releases
    jax, jaxlib = (versions.get(name, "").partition("+")[0] for name in ("jax", "jaxlib"))
    if jax in releases and jaxlib in ("", releases[jax]):
        return jax
    alike = (release for release, its_jaxlib in releases.items() if its_jaxlib == jaxlib)
    return jaxlib if releases.get(jaxlib) == jaxlib else next(alike, None)


def stand_in_release(versions: Mapping[str, str]) -> str | None:
    """For a JAX that was not measured, return the nearest older release that was."""
    here = release_of(versions.get("jax", ""))
    older = [x for x in shipped().measurements.releases if release_of(x) <= here]
    return older[-1] if older and not measured_release(versions) else None


def in_versions(
    versions: Mapping[str, str], backends: Iterable[str] = (), ledger: Ledger | None = None
) -> list[Case]:
    """Return the faults of these packages, on their own backends and on any that are named."""
    ledger = ledger or shipped()
    release, wanted = measured_release(versions, ledger), {*backends_of(versions), *backends}
    cases = []
    for fault in (fault for fault in ledger.faults.values() if fault.backend in wanted):
        if release in (faulty := ledger.faulty_releases(fault)):
            cases.append(Case(fault, faulty[release or ""]))
        elif plugin.matches(fault.entry.reported, versions.get):
            cases.append(Case(fault, next(iter(fault.entry.fixes), "")))
    return cases


def in_record(record: Record, platform: str | None = None) -> list[Case]:
    """Return the faults of a lock on one platform, or on any of its platforms."""
    locks = [lock for name, lock in record.platforms.items() if platform in (None, name)]
    # A recipe's outline may not name its libtpu.
    backends = ["tpu"] if record.target == "tpu" else []
    cases = (case for lock in locks for case in in_versions(lock.versions, backends))
    return [*{case.fault.name: case for case in cases}.values()]


def corrupting(cases: Iterable[Case], architecture: int) -> Fault | None:
    """Return a fault for which a GPU of this compute capability is not supported."""
    faults = (case.fault for case in cases if case.fault.entry.refuse)
    return next((fault for fault in faults if fault.affects(architecture)), None)


def as_variables(fixes: Iterable[str]) -> dict[str, str]:
    """Return the fixes as environment variables, for those who cannot install our package."""
    settings = [setting.partition("=")[::2] for fix in fixes for setting in fix.split()]
    flags = plugin.as_variable((name[2:], value) for name, value in settings if name[0] == "-")
    options = {name.upper(): value for name, value in settings if name[0] != "-"}
    return ({"XLA_FLAGS": flags} if flags else {}) | options


def set_by_variables(cases: Iterable[Case]) -> set[str]:
    """Return the names of the faults that this process's environment variables already fix."""
    flags = dict(flag.partition("=")[::2] for flag in os.environ.get("XLA_FLAGS", "").split())

    def is_set(setting: str) -> bool:
        name, _, value = setting.partition("=")
        own = flags.get(name) if name.startswith("--") else os.environ.get(name.upper())
        if name == f"--{plugin.DISABLED_PASSES}":
            return {*value.split(",")} <= {*(own or "").split(",")}
        return own == value

    return {x.fault.name for x in cases if x.fix and all(map(is_set, x.fix.split()))}
