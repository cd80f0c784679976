"""The newest release of a package that works beside given pins: by metadata, source and import."""

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import api, files, uv
from jaxlock.catalog import Catalog
from jaxlock.console import say
from jaxlock.diagnosis.finding import printable, short
from jaxlock.environment import Environment, distributions
from jaxlock.errors import JaxlockError
from jaxlock.project import trying
from jaxlock.project.library import Fault, Registry
from jaxlock.project.terms import python_packages, system_of
from jaxlock.project.wanted import Wanted
from jaxlock.registry.refusal import Refused
from jaxlock.registry.releases import Release, System
from jaxlock.resolver import Conflict, Resolver, pins

_MOST_READ, _MOST_IMPORTED = 24, 8
#: How far to look back for a release with no failing use, before taking one whose function has one.
_CLEAN_WITHIN = 12


@dataclass(frozen=True)
class Found:
    name: str
    version: str
    new: dict[str, str]
    """The packages that it brings, itself among them."""
    from_source: tuple[str, ...] = ()
    passed_over: dict[str, str] = field(default_factory=dict)
    """Why each newer release that the metadata allows was not taken."""
    warnings: tuple[str, ...] = ()


@dataclass
class Search:
    env: Environment
    system: System
    pins: dict[str, str]
    cutoff: datetime.date | None
    registry: Registry
    beside: Path
    """Holds what was found so far, which later packages may need."""

    def newest(self, wanted: Wanted) -> Found:
        name, bit = wanted.name or "", api.load().bit(self.pins["jax"])
        every = self.registry.installable(wanted, self.system)
        if not every:
            known = self.registry.every(name)
            raise JaxlockError(
                f"no release of {wanted.text} installs on Python {self.system.python}"
                if known
                else f"the index has no package {name}",
                "Check its name and version.",
            )
        why: dict[str, str] = {}
        failed: list[dict[str, str]] = []
        for release, faults in self._by_merit(name, every, bit, why):
            for resolver in self._resolvers(name, release):
                try:
                    new, built = self._resolve(
                        resolver, replace(wanted, specifier=f"=={release.version}")
                    )
                except (Conflict, Refused) as conflict:
                    why.setdefault(release.version, short(str(conflict), 200))
                    continue
                if new in failed:
                    continue
                if not (error := self._import(name, new)):
                    newer = [r.version for r in every[: every.index(release)]]
                    passed = {version: why[version] for version in newer if version in why}
                    warnings = (f"{fault}, which this JAX lacks." for fault in faults[:3])
                    return Found(name, release.version, new, built, passed, tuple(warnings))
                say(f"  {name} {release.version} does not import: {error}")
                why[release.version] = f"does not import: {error}"
                failed.append(new)
            if len(failed) >= _MOST_IMPORTED:
                break
        shown = [f"\n  {r.version} {why[r.version]}" for r in every if r.version in why]
        elsewhere = lines_for(wanted, self.registry, self.pins["jax"])
        raise JaxlockError(
            f"found no release of {wanted.text} that works with jax {self.pins['jax']}, "
            f"so nothing was changed:{''.join(shown[:3] + shown[3:][-2:])}",
            f"By its metadata and source, one would work on line {', '.join(elsewhere)}."
            if elsewhere
            else "By its metadata and source, no other line suits it either.",
        )

    def _by_merit(
        self, name: str, every: list[Release], bit: int, why: dict[str, str]
    ) -> Iterator[tuple[Release, list[Fault]]]:
        """Newest first, except that a release with a failing use waits for a clean one nearby."""
        waiting: list[tuple[Release, list[Fault]]] = []
        read = 0
        for release, obstacle in self.registry.allowed(every, self.system, self.pins):
            if obstacle:
                why[release.version] = obstacle
                continue
            relevant = self.registry.uses_jax(name, release)
            faults = (
                [f for f in self.registry.faults(name, release) if f.failing & bit]
                if relevant
                else []
            )
            if faults:
                first = faults[0]
                why[release.version] = (
                    f"has {first.symbol} in {first.file}:{first.line}, which this JAX lacks"
                )
                waiting.append((release, faults))
            else:
                yield release, []
            read += 1
            if read >= _CLEAN_WITHIN:
                yield from (each for each in waiting if not any(f.at_import for f in each[1]))
                waiting = [each for each in waiting if any(f.at_import for f in each[1])]
            if read >= _MOST_READ:
                break
        # The module of a use that would fail on import may be one that nothing imports.
        yield from sorted(waiting, key=lambda each: any(f.at_import for f in each[1]))

    def _resolvers(self, name: str, release: Release) -> Iterator[Resolver]:
        """What it brings is of this JAX's era if that can be, else of its own day."""
        local = [n for n, version in self.pins.items() if "+" in version]
        jax = self.pins["jax"]
        unlisted = ["jaxlib"] * (self.pins.get("jaxlib") not in self.registry.every("jaxlib"))
        built = ["jax"] * (
            jax in self.registry.every("jax") and not self.registry.every("jax")[jax].wheels
        )
        for day in dict.fromkeys([self.cutoff, release.day]):
            yield Resolver(
                self.system,
                self.registry.sources,
                constraints=pins({n: v for n, v in self.pins.items() if n not in local}),
                excluded=[*local, *unlisted],
                from_source=[*built, *[name] * (not release.wheel_for(self.system))],
                cutoff=day,
                undated=[name, *self.pins],
                interpreter=self.env.python,
            )

    def _resolve(
        self, resolver: Resolver, wanted: Wanted
    ) -> tuple[dict[str, str], tuple[str, ...]]:
        while True:
            try:
                versions = resolver.resolve([wanted.requirement]).versions
            except Conflict as conflict:
                if not (
                    more := self.registry.needing_source(
                        str(conflict), resolver.cutoff, resolver.from_source
                    )
                ):
                    raise
                resolver = replace(resolver, from_source=[*resolver.from_source, *more])
            else:
                new = {name: version for name, version in versions.items() if name not in self.pins}
                return new, tuple(name for name in resolver.from_source if name in new)

    def _import(self, name: str, new: Mapping[str, str]) -> str | None:
        """From a folder of its own, so that a failure leaves the environment alone."""
        if not new:
            return None
        with files.scratch() as folder:
            command: list[str | Path] = [
                "pip",
                "install",
                "--no-deps",
                "--python",
                self.env.python,
                "--target",
                folder / "site",
            ]
            finished = uv.run([*command, *pins(new)], self.registry.sources)
            if finished.status:
                return short(printable(finished.tail(3)), 200)
            modules = _modules(folder / "site", name)
            if error := trying.imports(
                self.env, modules, [folder / "site", *sorted(self.beside.iterdir())]
            ):
                return short(printable(error), 200)
            (folder / "site").rename(self.beside / name)
        return None


def _modules(site: Path, name: str) -> list[str]:
    rows = (
        row for d in distributions(site) if d.name == name for row in d.text("RECORD").splitlines()
    )
    paths = [row.partition(",")[0] for row in rows]
    packages = [
        p.removesuffix("/__init__.py").removesuffix(".py")
        for p in paths
        if p.endswith("/__init__.py") or (p.endswith(".py") and "/" not in p)
    ]
    names = [p.replace("/", ".") for p in packages if p.replace("/", "").isidentifier()]
    names = [n for n in names if n.partition(".")[0] not in ("tests", "test", "docs", "examples")]
    outermost = [n for n in names if n.count(".") == min(x.count(".") for x in names)]
    return [n for n in outermost if n.lower() == name.replace("-", "_")] or outermost


def lines_for(wanted: Wanted, registry: Registry, here: str) -> list[str]:
    """The lines on which some release has no obstacle in its metadata and no failing use."""
    catalog, found, name = Catalog(), [], wanted.name or ""
    for line in (line for line in catalog.lines() if line != here):
        record, bit = catalog.record(line, "cpu"), api.load().bit(line)
        platform, lock = next(iter(record.platforms.items()))
        system = system_of(record, platform, record.request.python)
        judged = registry.allowed(
            registry.installable(wanted, system), system, python_packages(lock)
        )
        allowed = (release for release, obstacle in judged if not obstacle)
        for release, _ in zip(allowed, range(_CLEAN_WITHIN), strict=False):
            if not any(fault.failing & bit for fault in registry.faults(name, release)):
                found.append(line)
                break
    return found
