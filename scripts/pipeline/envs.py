"""Reads envs/, the only input that is edited by hand."""

import datetime
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import rattler
import rattler.exceptions
from packaging.requirements import InvalidRequirement, Requirement

from jaxlock import platforms
from jaxlock._util import files, schema
from jaxlock.errors import UsageError
from jaxlock.export.colab.runtime import Rules, Runtime
from jaxlock.platforms import Platform
from jaxlock.record import Dotted, Request, beside_pip, name_in, numbers
from scripts.pipeline.pixi_solver import Job

T = TypeVar("T")

TargetName = Literal["cpu", "cuda11", "cuda12", "cuda13", "tpu"]
_TIP = "Correct the keys named above; docs/contributing.md describes them."


def _with_versions(requirement: str, jax: str, jaxlib: str) -> str:
    return requirement.replace("{jax}", jax).replace("{jaxlib}", jaxlib)


def _requirement(text: str) -> None:
    try:
        if Requirement(_with_versions(text, "0", "0")).url:
            raise ValueError("expected a requirement with no address")
    except InvalidRequirement:
        raise ValueError("expected a requirement such as numpy<2") from None


def _conda_spec(text: str) -> None:
    try:
        rattler.MatchSpec(text)
    except rattler.exceptions.InvalidMatchSpecError:
        raise ValueError("expected a conda spec such as pip >=24") from None


def _filled(value: Any) -> None:
    if not value:
        raise ValueError("must not be empty")


PypiSpec = Annotated[str, _requirement]
CondaSpec = Annotated[str, _conda_spec]
Python = Annotated[str, schema.matching(r"3\.\d+", 'a minor version in quotes, such as "3.13"')]
Platforms = Annotated[tuple[Platform, ...], _filled]


@dataclass(frozen=True)
class Stack:
    pypi: tuple[PypiSpec, ...]
    conda: tuple[CondaSpec, ...]
    tests: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Target:
    platforms: Platforms
    pypi: tuple[PypiSpec, ...] = ()
    glibc: Dotted | None = None
    driver: Dotted | None = None


@dataclass(frozen=True)
class Hold:
    requirement: PypiSpec
    reason: Annotated[str, _filled]
    check: str
    """The smoke test that fails without it."""
    targets: tuple[TargetName, ...] = ()
    """Empty means all of them."""
    error: str = ""
    """What the check says without it."""


@dataclass(frozen=True)
class Defect:
    """A failure that no release avoids. The test still runs, and must fail with this error."""

    check: str
    error: Annotated[str, _filled]
    targets: tuple[TargetName, ...] = ()
    platforms: tuple[Platform, ...] = ()
    """Empty means all of them."""


@dataclass(frozen=True)
class Absent:
    """Why the line lacks a target, or a target one platform. What `cpu` lacks, all do."""

    target: TargetName
    reason: Annotated[str, _filled]
    platform: Platform | None = None


@dataclass(frozen=True)
class Line:
    python: Python
    glibc: Dotted
    macos: Dotted
    platforms: Platforms
    targets: tuple[TargetName, ...]
    cutoff: datetime.date | None = None
    jaxlib: Dotted | None = None
    """Its release on PyPI, where that has none of JAX's own number."""
    holds: tuple[Hold, ...] = ()
    colab: tuple[str, ...] = ()
    """The runtimes of envs/colab/ to make files for, where the line fits."""
    from_conda: tuple[CondaSpec, ...] = ()
    """Where PyPI has no jaxlib: the Python packages that conda-forge supplies."""
    from_source: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    """The stack's libraries that did not exist yet."""
    besides: tuple[PypiSpec, ...] = ()
    """What the smoke tests need and this JAX does not require, such as SciPy."""
    portable: tuple[PypiSpec, ...] = ()
    """Releases just past the cutoff, each the first with wheels for one of the platforms."""
    instead: dict[TargetName, tuple[PypiSpec, ...]] = field(default_factory=dict)
    """A target's requirements, where those of envs/targets.toml do not lock."""
    defects: tuple[Defect, ...] = ()
    absent: tuple[Absent, ...] = ()

    def holds_on(self, target: str) -> list[str]:
        return [h.requirement for h in self.holds if not h.targets or target in h.targets]

    def defects_on(self, target: str, platform: str | None = None) -> dict[str, str]:
        """Return the errors by test. The default platform is this machine's."""
        platform = platform or platforms.current()
        here = (d for d in self.defects if not d.platforms or platform in d.platforms)
        return {d.check: d.error for d in here if not d.targets or target in d.targets}


@dataclass(frozen=True)
class Tool:
    python: Python
    platforms: Platforms
    pypi: tuple[PypiSpec, ...] = ()
    conda: tuple[CondaSpec, ...] = ()
    glibc: Dotted | None = None
    macos: Dotted | None = None
    pure: bool = False
    jaxlock: bool = False
    """Whether it also has the dependencies in pyproject.toml."""


@dataclass(frozen=True)
class Task:
    cmd: str
    description: str


@dataclass(frozen=True)
class Envs:
    stack: Stack
    targets: dict[TargetName, Target]
    lines: dict[str, Line]
    """Newest first."""
    tools: dict[str, Tool]
    tasks: dict[str, Task]
    colab: Rules
    runtimes: dict[str, Runtime]
    own_dependencies: tuple[str, ...]

    def requirements(self, name: str, target: TargetName) -> tuple[str, ...]:
        line = self.lines[name]
        own = line.instead.get(target, self.targets[target].pypi)
        wanted = (*self.stack.pypi, *line.besides, *own, *line.portable, *line.holds_on(target))
        elsewhere = (*line.without, *map(name_in, line.from_conda))
        kept = (r for r in wanted if name_in(r) not in elsewhere)
        return tuple(_with_versions(r, name, line.jaxlib or name) for r in kept)

    def jobs(self, name: str) -> dict[str, Job]:
        """What to solve for each target of a line."""
        line, jobs = self.lines[name], {}
        for target in line.targets:
            spec = self.targets[target]
            lacking = [each.platform for each in line.absent if each.target == target]
            platforms = tuple(p for p in line.platforms if p in spec.platforms and p not in lacking)
            # A hold on a package of conda's is a conda spec too, and takes the plain one's place.
            conda = {name_in(spec): spec for spec in line.from_conda}
            conda |= {name_in(h): h for h in line.holds_on(target) if name_in(h) in conda}
            request = Request(
                python=line.python,
                pypi=self.requirements(name, target),
                conda=(*self.stack.conda, *beside_pip(line.python)),
                cutoff=line.cutoff.isoformat() if line.cutoff else None,
                glibc=max(line.glibc, spec.glibc or "0", key=numbers),
                macos=line.macos if any(p.startswith("osx") for p in platforms) else None,
                from_conda=tuple(conda.values()),
                from_source=line.from_source,
            )
            jobs[str(target)] = Job(request, platforms)
        return jobs

    def driver(self, target: str) -> str | None:
        return next((spec.driver for name, spec in self.targets.items() if name == target), None)

    def tool_job(self, name: str) -> Job:
        tool = self.tools[name]
        pypi = (*tool.pypi, *(self.own_dependencies if tool.jaxlock else ()))
        return Job(
            Request(tool.python, pypi, tool.conda, None, tool.glibc, tool.macos), tool.platforms
        )


def read(root: Path) -> Envs:
    """Reports every mistake in every file at once."""
    problems: list[str] = []

    def load(kind: type[T], name: str) -> T:
        try:
            return schema.load(kind, files.read_toml(root / name), name)
        except UsageError as error:
            problems.append(str(error).replace(f"{root}/", ""))
            return None  # type: ignore[return-value]  # raised below, before anything uses it

    names = sorted((p.stem for p in root.glob("envs/lines/*.toml")), key=numbers, reverse=True)
    envs = Envs(
        load(Stack, "envs/stack.toml"),
        load(dict[TargetName, Target], "envs/targets.toml"),
        {name: load(Line, f"envs/lines/{name}.toml") for name in names},
        load(dict[str, Tool], "envs/tools.toml"),
        load(dict[str, Task], "envs/tasks.toml"),
        load(Rules, "envs/colab.toml"),
        {p.stem: load(Runtime, f"envs/colab/{p.name}") for p in root.glob("envs/colab/*.toml")},
        tuple(files.read_toml(root / "pyproject.toml")["project"]["dependencies"]),
    )
    if not problems:
        problems += [] if names else ["envs/lines: has no line"]
        problems += [
            f"envs/tools.toml: {n}: missing" for n in ("dev", "pytest") if n not in envs.tools
        ]
        for name in names:
            problems += (f"envs/lines/{name}.toml: {p}" for p in _mismatches(root, envs, name))
    if problems:
        raise UsageError("\n".join(problems), _TIP)
    return envs


def _mismatches(root: Path, envs: Envs, name: str) -> list[str]:
    """Mistakes that show only beside another file."""
    line, found = envs.lines[name], []
    if not re.fullmatch(r"\d+(\.\d+){2,3}", name):
        found.append("the file's name must be a JAX release, such as 0.6.2")
    if "cpu" not in line.targets:
        found.append("targets: must have cpu")
    for target in line.targets:
        if target not in envs.targets:
            found.append(f"targets: envs/targets.toml has no [{target}]")
        elif not set(line.platforms) & set(envs.targets[target].platforms):
            found.append(f"targets: {target} has none of this line's platforms")
    if "dev" in envs.tools and (odd := set(line.platforms) - set(envs.tools["dev"].platforms)):
        found.append(f"platforms: [dev] in envs/tools.toml lacks {', '.join(sorted(odd))}")
    for runtime in (runtime for runtime in line.colab if runtime not in envs.runtimes):
        found.append(f"colab: there is no envs/colab/{runtime}.toml")
    noted: dict[str, Hold | Defect] = {f"holds[{n}]": each for n, each in enumerate(line.holds)}
    noted |= {f"defects[{n}]": each for n, each in enumerate(line.defects)}
    for key, entry in noted.items():
        for target in sorted(set(entry.targets) - set(line.targets)):
            found.append(f"{key}.targets: this line has no {target}")
        module, _, test = entry.check.partition("::")
        path = root / "smoke_tests" / module
        if not path.is_file() or f"def {test.partition('[')[0]}(" not in path.read_text():
            found.append(f"{key}.check: there is no smoke test {entry.check!r}")
    for n, defect in enumerate(line.defects):
        for platform in sorted(set(defect.platforms) - set(line.platforms)):
            found.append(f"defects[{n}].platforms: this line has no {platform}")
    pinned = [name_in(r) for r in envs.stack.pypi if "==" in r]
    found += (f"from_source: {n} has no exact pin" for n in line.from_source if n not in pinned)
    return found
