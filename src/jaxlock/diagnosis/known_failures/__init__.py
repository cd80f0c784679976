"""The table of known failures, which `explain` and `doctor` share.

The TOML files in this folder hold its rows, by subject. A `[[device]]`, `[[install]]` or
`[[program]]` row is a `Message`, a `[[python]]` row is a `PythonChange`, and a `[[gpu]]` row is a
`GpuFamily`. Those classes describe the fields.

A line of a log is answered by the first row that matches it. Rows are tried by their `role`, and
within a role those about version skew come before the `not_skew` ones. Otherwise they are tried in
the order of `SUBJECTS`, and from the top of each file.

A row needs a reproduction or a second, independent report. `pixi run reports --rows` prints those
that have neither. Errors of Python in general, such as a missing file, do not belong here.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from jaxlock._util import files, schema
from jaxlock._util.versions import allows
from jaxlock.diagnosis.finding import Finding, Kind

FOLDER = Path(__file__).parent
SUBJECTS = (
    # [[device]]: a vendor's own rows come before the general ones that match the same words.
    "metal",
    "rocm_and_intel",
    "tpu",
    "plugins",
    "nvidia_driver",
    "cuda_libraries",
    "cuda_compilers",
    "no_accelerator",
    # [[install]]
    "installers",
    # [[program]]
    "jax_changes",
    "libraries",
    "checkpoints",
    "system",
    "dependencies",
    "notices",
    "tracing",
    "library_mistakes",
    # [[python]] and [[gpu]]
    "python_versions",
    "gpu_families",
)

Area = Literal["device", "install", "program"]
Role = Literal["cause", "symptom", "fallback", "notice"]


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    source: str
    """The URL of the report or page that the row was learnt from."""
    second_source: str = ""
    """The URL of an independent report of the same failure, if tests/reports/known has none."""
    evidence: Literal["reproduced", "read"]
    """`reproduced` if tests/slow/known_failure_programs.toml raises the error and cures it."""
    example: str
    """A log that the row must answer. It is the row's test."""

    @property
    def unreproduced_source(self) -> str | None:
        return None if self.evidence == "reproduced" else self.source


@dataclass(frozen=True, kw_only=True)
class Message(Row):
    """An error message, with its cause and its cures."""

    cues: tuple[str, ...]
    """Plain text. A matching line contains one of these."""
    pattern: str = ""
    """A regular expression that the line must match too. {0} and {1} in a text are its groups."""
    near: str = ""
    """A regular expression that the text around the line must match."""
    unless: str = ""
    """A regular expression that the text around the line must not match."""
    when: dict[str, str] = field(default_factory=dict)
    """Versions that fail together. `doctor` reports an environment that has all of them."""
    spared: dict[str, str] = field(default_factory=dict)
    """Versions with which those of `when` do not fail after all."""
    needs_version: bool = False
    """Whether the log must state the version of the first package in `when`."""
    role: Role = "cause"
    """A cause hides the symptoms in its area, and both hide the fallbacks. A notice is harmless,
    and is shown only if there is no error."""
    kind: Kind
    """The finding's kind. `package` and `symbol` are also copied to the finding."""
    package: str | None = None
    symbol: str | None = None
    warning: bool = False
    """Whether the finding is only a warning. A notice and a `not_skew` row always are."""
    jax: tuple[str, ...] = ("", "")
    """The first and last release of JAX that do not have the fault. "" is an open end."""
    says: str
    """The cause."""
    ways: tuple[str, ...] = ()
    """The cures."""
    install: tuple[str, ...] = ()
    """Requirements that cure it for nearly everyone."""

    def finding(self, groups: Sequence[str] = ()) -> Finding:
        def filled(text: str) -> str:
            return re.sub(r"\{(\d)\}", lambda place: groups[int(place[1])], text)

        mild = self.warning or self.kind == "not_skew" or self.role == "notice"
        found = Finding(
            "warning" if mild else "error",
            self.kind,
            filled(self.says),
            self.package,
            self.symbol,
            (self.jax[0] or None, self.jax[1] or None),
            ways=tuple(map(filled, self.ways)),
            cause=self.name,
            unreproduced_source=self.unreproduced_source,
        )
        return found.fixed_by(*map(filled, self.install)) if self.install else found

    def is_ruled_out_by(self, versions: Mapping[str, str]) -> bool:
        bad = (allows(bound, versions[x]) for x, bound in self.when.items() if x in versions)
        spared = (allows(bound, versions[x]) for x, bound in self.spared.items() if x in versions)
        return not all(bad) or any(spared)


@dataclass(frozen=True, kw_only=True)
class PythonChange(Row):
    """An error that only some versions of Python raise."""

    cues: tuple[str, ...]
    pattern: str
    what: str
    """What the code does, as the rest of a sentence that begins with its name."""
    first: str | None = None
    """The first Python that is free of it."""
    last: str | None = None
    """The last Python that is free of it."""
    edit: str = ""
    """How to change the code so that it runs on a Python after `last`."""


@dataclass(frozen=True, kw_only=True)
class GpuFamily(Row):
    """A family of NVIDIA's GPUs."""

    capabilities: tuple[int, ...]
    """70 is compute capability 7.0. The first one stands for the family."""
    models: str
    """A pattern for the names of its products."""
    needs: str
    """What a GPU of this family needs of CUDA and cuDNN."""
    own_build: str = ""
    """What to do, where JAX's wheels cannot run on it at all."""


@dataclass(frozen=True)
class Table:
    device: tuple[Message, ...]
    install: tuple[Message, ...]
    program: tuple[Message, ...]
    python: tuple[PythonChange, ...]
    gpu: tuple[GpuFamily, ...]

    def messages(self) -> Iterator[tuple[Area, Message]]:
        yield from (("device", each) for each in self.device)
        yield from (("install", each) for each in self.install)
        yield from (("program", each) for each in self.program)


@functools.cache
def load() -> Table:
    """Return the rows of all the files, in the order of `SUBJECTS`."""
    rows: dict[str, list[object]] = {}
    for subject in SUBJECTS:
        for key, more in files.read_toml(FOLDER / f"{subject}.toml").items():
            rows.setdefault(key, []).extend(more)
    return schema.load(Table, rows, FOLDER, "Install jaxlock again.")


def bad_combinations(versions: Mapping[str, str]) -> Iterator[Message]:
    """Yield the rows whose whole `when` these versions meet."""
    for _, row in load().messages():
        if row.when and row.when.keys() <= versions.keys() and not row.is_ruled_out_by(versions):
            yield row
