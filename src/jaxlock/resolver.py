"""uv as a resolver of versions, on top of a line or an environment that exists already."""

import datetime
import re
import sys
import zipfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from jaxlock import files, platforms, uv
from jaxlock.errors import JaxlockError
from jaxlock.record import Wheel, name_in
from jaxlock.registry import refusal
from jaxlock.registry.releases import System
from jaxlock.registry.sources import Sources

_TRIPLES = {"osx-64": "x86_64-apple-darwin", "osx-arm64": "aarch64-apple-darwin"}
_TRIPLES |= {"win-64": "x86_64-pc-windows-msvc"}


class Conflict(JaxlockError):
    """The requirements cannot all hold."""

    @property
    def cause(self) -> str:
        """The first step of uv's argument, with no full stop."""
        return re.split(r",? we can conclude", re.sub(r"\{[^}]*\}", "", str(self)))[0][:200].rstrip(
            "."
        )


@dataclass(frozen=True)
class Resolution:
    versions: dict[str, str]
    addresses: dict[str, str]
    """The packages that come from an address, and not from the index."""
    needs: dict[str, list[str]]


def pins(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in versions.items()]


@dataclass(frozen=True)
class Resolver:
    system: System
    sources: Sources
    preferred: Mapping[str, str] = field(default_factory=dict)
    constraints: Collection[str] = ()
    overrides: Collection[str] = ()
    excluded: Collection[str] = ()
    """Taken as present, whatever is asked of them."""
    from_source: Collection[str] = ()
    """Every other package needs a wheel."""
    cutoff: datetime.date | None = None
    undated: Collection[str] = ()
    interpreter: Path | None = None
    """Builds the source releases. The default is the one that runs jaxlock."""
    given: Collection[Wheel] = ()
    """Taken as their record describes them, so that the index is not asked and cannot refuse."""

    def resolve(self, requirements: Iterable[str], *options: str) -> Resolution:
        asked = [*requirements]
        with files.scratch() as folder:
            local = [f"{w.name} @ {_metadata_only(w, folder).as_uri()}" for w in self.given]
            lists = {"constraints": [*self.constraints, *local], "overrides": self.overrides}
            wanted, answer = folder / "requirements.in", folder / "requirements.txt"
            wanted.write_text("\n".join(asked), "utf-8")
            answer.write_text("\n".join(pins(self.preferred)), "utf-8")
            command = ["-q", "pip", "compile", *self._options(), *options]
            for name, rows in {**lists, "excludes": self.excluded}.items():
                if rows:
                    (folder / name).write_text("\n".join(rows), "utf-8")
                    command.append(f"--{name}={(folder / name).as_uri()}")
            finished = uv.run(
                [*command, "-o", answer, wanted],
                self.sources,
                lasting=True,
                listed=[*asked, *self.constraints, *self.overrides],
            )
            if finished.status:
                refusal.raise_if_reported(finished.output, self.sources)
                raise _error(finished.output)
            found = _parsed(answer.read_text("utf-8"))
        for wheel in self.given:
            if found.addresses.pop(wheel.name, None):
                found.versions[wheel.name] = wheel.version
        return found

    def _options(self) -> list[str]:
        glibc = (self.system.glibc or "2.28").replace(".", "_")
        linux = f"{platforms.SYSTEMS[self.system.platform][1]}-manylinux_{glibc}"
        found = ["--no-header", "--annotation-style=line", "--only-binary=:all:"]
        found += [f"--python={self.interpreter or sys.executable}"]
        found += [f"--python-version={self.system.python}"]
        found += [f"--python-platform={_TRIPLES.get(self.system.platform, linux)}"]
        found += (f"--no-binary={name}" for name in self.from_source)
        return found + uv.era_options(self.cutoff, self.undated)


def _metadata_only(wheel: Wheel, folder: Path) -> Path:
    """Write a wheel that has this one's name, version and requirements, and no code."""
    stem = f"{wheel.name.replace('-', '_')}-{wheel.version}"
    rows = ["Metadata-Version: 2.1", f"Name: {wheel.name}", f"Version: {wheel.version}"]
    rows += (f"Requires-Dist: {requirement}" for requirement in wheel.requires)
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", "\n".join(rows) + "\n")
    return path


def _error(output: str) -> JaxlockError:
    cause = " ".join(re.sub(r"[×╰─▶│├]", " ", output).split())  # noqa: RUF001
    unbuilt = re.search(r"Failed to (?:download and )?build `([\w.-]+(?:==[\w.]+)?)", cause)
    if unbuilt and "Failed to fetch" not in cause:
        if re.search(r"Building source distributions.* is disabled", cause):
            return Conflict(f"{unbuilt[1]} is a source that must be built")
        how = "cannot be fetched" if "Git operation failed" in cause else "does not build"
        chain = re.search(r"was included because (.*)", cause)
        users = re.findall(r"`([\w.-]+)", chain[1])[:-1] if chain else []
        return Conflict(
            f"{unbuilt[1]} {how}" + f", and {' and '.join(users)} needs it" * bool(users)
        )
    if "No solution found" in cause:
        return Conflict(re.sub(r".*?(?=Because)", "", cause, count=1))
    return JaxlockError(f"uv: {cause}", "Check the network and the index settings.")


def _parsed(text: str) -> Resolution:
    found = Resolution({}, {}, {})
    for name, how, value, via in re.findall(r"(?m)^([\w.-]+)(==| @ )(\S+) *(?:# via (.*))?", text):
        (found.versions if how == "==" else found.addresses)[name] = value
        for user in (name_in(part) for part in via.split(",") if not part.strip().startswith("-")):
            found.needs.setdefault(user, []).append(name)
    return found
