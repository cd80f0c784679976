"""Runs each CPU program of the ledger on every release, and finds the first fix that cures it."""

import hashlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from jaxlock import hardware
from jaxlock._util import files, sealed
from jaxlock._util.console import say
from jaxlock.any_release import ReleaseCatalog
from jaxlock.errors import JaxlockError
from jaxlock.faults import ledger, plugin
from jaxlock.faults.ledger import Fault, Ledger, Measured, Measurements
from scripts.faults import trials
from scripts.pipeline import result_cache

PROGRAMS = Path("smoke_tests", "faults", "programs")
FILE = Path("measured", "faults.json")
#: Some faults are races, so a fix must hold this many times.
_REPEATS = 3


@dataclass(frozen=True)
class OnRelease:
    jaxlib: str
    faulty: dict[str, str] = field(default_factory=dict)
    """By fault, the fix that cured it, or an empty string."""
    unable: tuple[str, ...] = ()


def read(root: Path) -> Ledger:
    return ledger.read(root / "src" / "jaxlock" / "faults", root / FILE)


def inputs(root: Path, fault: Fault) -> str:
    """Return the digest of all that decides a fault's measurement."""
    parts = [
        files.read_text(root / PROGRAMS / fault.program),
        fault.entry.error,
        *fault.entry.fixes,
    ]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def stale(root: Path, known: Ledger) -> dict[str, Fault]:
    """Return the CPU's faults that were not measured as they are now."""
    measured = {name: each.inputs for name, each in known.measurements.faults.items()}
    on_cpu = (fault for fault in known.faults.values() if fault.backend == "cpu")
    return {x.name: x for x in on_cpu if measured.get(x.name) != inputs(root, x)}


def _listed(fixes: Mapping[str, str]) -> str:
    shown = (f"{name} ({'cured' if fix else 'no cure'})" for name, fix in fixes.items())
    return ", ".join(shown) or "every program that ran is right"


def in_words(known: Ledger, release: str) -> str:
    """Return which faults a release has, and whether each is cured."""
    faulty = {name: each.faulty for name, each in known.measurements.faults.items()}
    return _listed({name: fixes[release] for name, fixes in faulty.items() if release in fixes})


def on_release(bench: trials.Bench, faults: Mapping[str, Fault]) -> OnRelease:
    bench.use_fixes({}, faults)
    results = bench.programs(faults)
    faulty = {name: "" for name in faults if results[name].outcome == "failed"}
    for rank in itertools.count():
        left = [x for x in faulty if not faulty[x] and faults[x].entry.fixes[rank:]]
        if not left:
            break
        for fix in dict.fromkeys(faults[name].entry.fixes[rank] for name in left):
            names = [name for name in left if faults[name].entry.fixes[rank] == fix]
            faulty |= dict.fromkeys(_cured_by(fix, bench, {x: faults[x] for x in names}), fix)
    unable = (name for name in faults if results[name].outcome == "skipped")
    return OnRelease(bench.versions["jaxlib"], faulty, tuple(unable))


def _cured_by(fix: str, bench: trials.Bench, faults: Mapping[str, Fault]) -> list[str]:
    bench.use_fixes(dict.fromkeys(faults, fix), faults)
    again = {f"{name}.{n}": faults[name] for name in faults for n in range(_REPEATS)}
    results = bench.programs(again)
    failing = {fault.name for key, fault in again.items() if results[key].outcome != "passed"}
    return [name for name in faults if name not in failing]


def measure(
    root: Path, catalog: ReleaseCatalog, releases: Sequence[str], again: Collection[str] = ()
) -> None:
    """Run what is new or has changed, and write the measurements. A killed run resumes.

    The releases in `again` count as new, as is needed after an edit to the plugin.
    """
    known = read(root)
    old, changed = known.measurements, stale(root, known)
    on_cpu = {name: fault for name, fault in known.faults.items() if fault.backend == "cpu"}
    releases = sorted({*releases, *old.releases}, key=Version)
    wanted = {x: changed if x in old.releases and x not in again else on_cpu for x in releases}
    applier = files.sha256(plugin.__file__)

    def run(release: str) -> OnRelease:
        def compute() -> OnRelease:
            with trials.opened(catalog, release) as bench:
                return on_release(bench, wanted[release])

        key = " ".join(
            [release, *(f"{x.name}:{inputs(root, x)}" for x in wanted[release].values())]
        )
        found = result_cache.remembered(OnRelease, "faults", f"{key} {applier}", compute)
        say(f"jax {release}: {_listed(found.faulty)}")
        return found

    todo = [release for release in releases if wanted[release]]
    with ThreadPoolExecutor(2) as pool:
        ran = dict(zip(todo, pool.map(run, todo), strict=True))
    jaxlibs = old.releases | {release: found.jaxlib for release, found in ran.items()}
    measured = {}
    for name, fault in on_cpu.items():
        kept = Measured(inputs(root, fault)) if name in changed else old.faults[name]
        faulty = {x: fix for x, fix in kept.faulty.items() if x not in again}
        faulty |= {x: ran[x].faulty[name] for x in ran if name in ran[x].faulty}
        unable = {*kept.unable}.difference(again) | {x for x in ran if name in ran[x].unable}
        measured[name] = replace(
            kept,
            faulty={release: faulty[release] for release in sorted(faulty, key=Version)},
            unable=tuple(sorted(unable, key=Version)),
        )
    processor = hardware.processor() if ran else old.processor
    new = Measurements(processor, {x: jaxlibs[x] for x in releases if x in jaxlibs}, measured)
    _require_compatible(new)
    files.write_text(root / FILE, sealed.dumps(new))


def _require_compatible(measurements: Measurements) -> None:
    """Raise if two of a release's fixes give one setting different values."""
    for release in measurements.releases:
        fixes = (each.faulty.get(release, "") for each in measurements.faults.values())
        settings = {setting for fix in fixes for setting in fix.split()}
        names = [x.partition("=")[0] for x in settings if "xla_disable_hlo_passes" not in x]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            message = f"on jax {release}, two fixes give different values to {', '.join(twice)}"
            raise JaxlockError(
                message, "List the value that cures both faults first in each entry."
            )
