"""uv as a resolver of versions, on top of a line or an environment that exists already."""

import datetime
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from jaxlock import files, platforms, uv
from jaxlock.errors import JaxlockError
from jaxlock.record import name_in
from jaxlock.registry.releases import System
from jaxlock.registry.sources import Sources

_TRIPLES = {"osx-64": "x86_64-apple-darwin", "osx-arm64": "aarch64-apple-darwin"}
_TRIPLES |= {"win-64": "x86_64-pc-windows-msvc"}


class Conflict(JaxlockError):
    """The requirements cannot all hold."""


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

    def resolve(self, requirements: Iterable[str], *options: str) -> Resolution:
        lists = {"constraints": self.constraints, "overrides": self.overrides}
        with files.scratch() as folder:
            wanted, answer = folder / "requirements.in", folder / "requirements.txt"
            wanted.write_text("\n".join(requirements), "utf-8")
            answer.write_text("\n".join(pins(self.preferred)), "utf-8")
            command = ["-q", "pip", "compile", *self._options(), *options]
            for name, rows in {**lists, "excludes": self.excluded}.items():
                if rows:
                    (folder / name).write_text("\n".join(rows), "utf-8")
                    command.append(f"--{name}={(folder / name).as_uri()}")
            finished = uv.run([*command, "-o", answer, wanted], self.sources)
            if finished.status:
                cause = " ".join(re.sub(r"[×╰─▶│├]", " ", finished.output).split())  # noqa: RUF001
                if "No solution found" in cause:
                    raise Conflict(re.sub(r".*?(?=Because)", "", cause, count=1))
                raise JaxlockError(f"uv: {cause}", "Check the network and the index settings.")
            return _parsed(answer.read_text("utf-8"))

    def _options(self) -> list[str]:
        glibc = (self.system.glibc or "2.28").replace(".", "_")
        linux = f"{platforms.SYSTEMS[self.system.platform][1]}-manylinux_{glibc}"
        found = ["--no-header", "--annotation-style=line", "--only-binary=:all:"]
        found += [f"--python={sys.executable}", f"--python-version={self.system.python}"]
        found += [f"--python-platform={_TRIPLES.get(self.system.platform, linux)}"]
        found += (f"--no-binary={name}" for name in self.from_source)
        if self.cutoff:
            found.append(f"--exclude-newer={self.cutoff + datetime.timedelta(days=1)}T00:00:00Z")
            found += (f"--exclude-newer-package={name}=9000-01-01" for name in self.undated)
        return found


def _parsed(text: str) -> Resolution:
    found = Resolution({}, {}, {})
    for name, how, value, via in re.findall(r"(?m)^([\w.-]+)(==| @ )(\S+) *(?:# via (.*))?", text):
        (found.versions if how == "==" else found.addresses)[name] = value
        for user in (name_in(part) for part in via.split(",") if not part.strip().startswith("-")):
            found.needs.setdefault(user, []).append(name)
    return found
