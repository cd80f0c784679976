"""The ledger of known faults, and what running its programs on each release showed.

`cpu.toml`, `gpu.toml` and `tpu.toml` are written by hand, with a table for each fault whose keys
are the fields of `Entry`. `pixi run faults` writes the measurements.
"""

import functools
import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from jaxlock._util import files, schema, sealed
from jaxlock._util.schema import matching
from jaxlock.catalog import DATA
from jaxlock.errors import UsageError
from jaxlock.faults import plugin

Backend = Literal["cpu", "gpu", "tpu"]
BACKENDS: tuple[Backend, ...] = ("cpu", "gpu", "tpu")
FOLDER = Path(__file__).parent
MEASUREMENTS = DATA / "measured" / "faults.json"

_SETTING = r"(--xla|jax)_\w+=[\w,.+-]*"
Name = Annotated[str, matching(r"[a-z][a-z0-9-]*", "a name of lower-case words and hyphens")]
Fix = Annotated[str, matching(rf"{_SETTING}( {_SETTING})*", "--xla_NAME=VALUE or jax_NAME=VALUE")]
Specifier = Annotated[str, functools.partial(plugin.meets, "0")]


@dataclass(frozen=True)
class Entry:
    summary: str
    kind: Literal["wrong", "crash", "slow"]
    sources: tuple[str, ...]
    """Reports as OWNER/REPOSITORY#NUMBER, or files as OWNER/REPOSITORY:PATH. Ours have none."""
    hardware: str
    """What the sources say."""
    program: str = ""
    """The name of another fault whose program it shares."""
    error: str = ""
    """A pattern, where the fault is an exception and not a failed assertion or a crash."""
    fixes: tuple[Fix, ...] = ()
    """Settings that cure it, the narrowest first. A release gets the first that cures it there."""
    hold: str = ""
    """Which version of a package cures it."""
    tried: str = ""
    """What was tried, where nothing cures it."""
    workaround: str = ""
    numerics: tuple[str, ...] = ()
    """Patterns for the names of the numerical programs that it makes fail."""
    reported: tuple[dict[str, Specifier], ...] = ()
    """For an accelerator: an environment has it if it meets all the specifiers of one table."""
    architectures: tuple[int, ...] = ()
    """The lowest and highest compute capability that have it, if not all do. 100 is 10.0."""
    refuse: bool = False
    """Whether it can corrupt ordinary work, so that a lock with it does not support those GPUs."""


@dataclass(frozen=True)
class Fault:
    name: str
    backend: Backend
    entry: Entry

    @property
    def program(self) -> str:
        """The name of its file in smoke_tests/faults/programs/."""
        return (self.entry.program or self.name).replace("-", "_") + ".py"

    def affects(self, architecture: int) -> bool:
        """Whether a GPU of this compute capability has it."""
        lowest, highest = self.entry.architectures or (architecture, architecture)
        return self.backend == "gpu" and lowest <= architecture <= highest


@dataclass(frozen=True)
class Measured:
    """What one fault's program did on each release. It was right on those that are not listed."""

    inputs: str
    """Digest of the program, and of its entry's error and fixes."""
    faulty: dict[str, str] = field(default_factory=dict)
    """By release of JAX, the fix that cured it there, or an empty string."""
    unable: tuple[str, ...] = ()
    """The releases that lack something that the program needs."""


@dataclass(frozen=True)
class Measurements:
    processor: str = ""
    releases: dict[str, str] = field(default_factory=dict)
    """The jaxlib of each release of JAX that was tried, oldest first."""
    faults: dict[str, Measured] = field(default_factory=dict)


@dataclass(frozen=True)
class Ledger:
    faults: Mapping[str, Fault]
    measurements: Measurements

    def faulty_releases(self, fault: Fault) -> Mapping[str, str]:
        """Return the releases on which its program showed it, each with the fix or with ""."""
        measured = self.measurements.faults.get(fault.name)
        return measured.faulty if measured else {}

    def spans(self, releases: Collection[str]) -> str:
        """Return releases in words, with those that follow each other as one range."""
        groups = itertools.groupby(self.measurements.releases, releases.__contains__)
        runs = ([*run] for is_among, run in groups if is_among)
        return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else run[0] for run in runs)

    def extent(self, fault: Fault) -> str:
        """Return in words which releases and hardware have a fault."""
        if fault.backend == "cpu":
            return f"jax {self.spans(self.faulty_releases(fault))}"
        tables = (" with ".join(x + table[x] for x in table) for table in fault.entry.reported)
        return f"{'; '.join(tables)} ({fault.entry.hardware})"

    def cure(self, fault: Fault, shown: Callable[[str], str] = str) -> str:
        """Return in words what cures a fault, and on which releases if that differs."""
        entry, faulty = fault.entry, self.faulty_releases(fault)
        if fault.backend != "cpu":
            refusal = ["Locks that have it refuse those GPUs."] * entry.refuse
            cures = filter(None, [entry.hold, *map(shown, entry.fixes), *refusal])
            return " ".join(cures) or "none"
        by_cure: dict[str, list[str]] = {}
        for release, fix in faulty.items():
            by_cure.setdefault(shown(fix) if fix else "none", []).append(release)
        if len(by_cure) < 2:
            return next(iter(by_cure), "none")
        return "; ".join(f"{cure} on {self.spans(x)}" for cure, x in by_cure.items())


def read(folder: Path = FOLDER, measurements: Path = MEASUREMENTS) -> Ledger:
    faults = {}
    for backend in BACKENDS:
        path = folder / f"{backend}.toml"
        tables = files.read_toml(path) if path.exists() else {}
        for name, entry in schema.load(dict[Name, Entry], tables, path).items():
            if problem := "is listed twice" if name in faults else _problem(backend, entry):
                raise UsageError(f"{path}: {name} {problem}", "Correct the entry.")
            faults[name] = Fault(name, backend, entry)
    found = sealed.read(Measurements, measurements) if measurements.exists() else Measurements()
    return Ledger(faults, found)


def _problem(backend: Backend, entry: Entry) -> str | None:
    if not (entry.fixes or entry.hold or entry.tried):
        return "has no cure, so `tried` must say what was tried"
    if backend == "cpu" and entry.reported:
        return "is for the CPU, so its releases are measured and it takes no `reported`"
    if backend != "cpu" and not (entry.reported and all(entry.reported) and len(entry.fixes) < 2):
        return "cannot be run here, so it needs `reported`, and may have only one fix"
    if len(entry.architectures) not in ((2,) if entry.refuse else (0, 2)):
        return "needs the lowest and the highest compute capability in `architectures`"
    return None


@functools.cache
def shipped() -> Ledger:
    return read()
