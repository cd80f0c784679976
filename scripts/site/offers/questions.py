"""What the page may offer beside one release of JAX, if the index shows that it installs."""

from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import Version

from jaxlock import compatibility, guests
from jaxlock._util import sealed
from jaxlock.record import INSTALLERS, PlatformLock, name_in
from scripts.site import hardware
from scripts.site.inputs import Inputs


@dataclass(frozen=True)
class Guest:
    """A release that passed its test on a line, with the packages that were added for it."""

    version: str
    line: str
    brings: dict[str, str]


@dataclass(frozen=True)
class Questions:
    release: str
    locks: dict[str, dict[str, str]]
    """By hardware, the versions of its lock."""
    swaps: dict[str, tuple[str, ...]]
    """By locked library, its other releases that work and that accept this JAX."""
    ranges: tuple[str, ...]
    """Requirements that keep each locked library to its releases that work."""
    guests: dict[str, dict[str, tuple[Guest, ...]]]
    """By guest and then by target, the releases to try in turn."""

    @property
    def digest(self) -> str:
        return sealed.digest(self)

    @property
    def is_empty(self) -> bool:
        return not (self.swaps or self.guests)


def about(inputs: Inputs, release: str) -> Questions:
    catalog = inputs.repository.catalog
    available = hardware.of_release(catalog, release, hardware.choices(inputs.repository.envs))
    locks = {x.id: pins_of(catalog.outline(release, x.target).on(x.platform)) for x in available}
    from_conda = {*map(name_in, catalog.outline(release).request.from_conda)}
    table = compatibility.read(release, inputs.compatibility)
    swaps = {
        name: tuple(version for version in span.installable if version != span.locked)
        for name, span in (table.libraries.items() if table else ())
        if name not in from_conda
    }
    candidates: dict[str, dict[str, tuple[Guest, ...]]] = {}
    for target in () if from_conda else catalog.targets(release):
        for name, found in _guests(inputs, release, target):
            candidates.setdefault(name, {})[target] = found
    return Questions(release, locks, swaps, ranges(table), candidates)


def pins_of(lock: PlatformLock) -> dict[str, str]:
    """Return the versions that an addition must keep. conda's own installers may move."""
    versions = {x: v for x, v in lock.python_packages.items() if x not in INSTALLERS}
    return versions | lock.wheel_versions


def ranges(table: compatibility.Table | None) -> tuple[str, ...]:
    spans = table.libraries.items() if table else ()
    return tuple(f"{name}>={span.oldest},<={span.newest}" for name, span in spans)


def _guests(inputs: Inputs, release: str, target: str) -> Iterator[tuple[str, tuple[Guest, ...]]]:
    """A line has its own results. Any other release tries those of the lines on either side."""
    lines, here = inputs.repository.catalog.lines(), Version(release)
    older = [line for line in lines if Version(line) <= here][:1]
    newer = [line for line in lines if Version(line) >= here][-1:]
    results = {line: _results(inputs, line, target) for line in (*newer, *older)}
    for name in dict.fromkeys(name for each in results.values() for name in each):
        tried = {line: each[name] for line, each in results.items() if name in each}
        broken = {v for x in tried.values() for v, why in x.failed.items() if not why.is_conflict}
        passed = [Guest(x.version, line, x.brings) for line, x in tried.items() if x.version]
        if passed:
            yield name, tuple(sorted(passed, key=lambda guest: guest.version in broken))


def _results(inputs: Inputs, line: str, target: str) -> dict[str, guests.Result]:
    """A guest with NVIDIA's wheels may clash with a CUDA lock, so only a test there counts."""
    on_cpu, own = (guests.read(line, each, inputs.guests) for each in ("cpu", target))
    usual = {
        name: result
        for name, result in (on_cpu.guests.items() if on_cpu else ())
        if not (target.startswith("cuda") and any(x.startswith("nvidia-") for x in result.brings))
    }
    return usual | (own.guests if own else {})
