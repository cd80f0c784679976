"""uv, as the solver and installer on top of an environment that exists already."""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlock import files, process, uv
from jaxlock.errors import JaxlockError
from jaxlock.registry import sources


class Conflict(JaxlockError):
    """The requirements cannot all hold."""


def run(*arguments: str | Path, check: bool = True) -> process.Finished:
    """With the default index and none of this machine's settings but its way there."""
    return uv.run(["-q", *arguments], sources.public(), check=check)


def pins(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in versions.items()]


@dataclass(frozen=True)
class Solver:
    python: str
    glibc: str
    preferred: Mapping[str, str]

    def versions(self, requirements: Iterable[str], *options: str) -> dict[str, str]:
        with files.scratch() as folder:
            wanted, answer = folder / "requirements.in", folder / "requirements.txt"
            wanted.write_text("\n".join(requirements))
            answer.write_text("\n".join(pins(self.preferred)))
            platform = f"x86_64-manylinux_{self.glibc.replace('.', '_')}"
            command = ["pip", "compile", "--no-build", "--python", sys.executable, *options]
            command += ["--python-version", self.python, "--python-platform", platform]
            finished = run(*command, "-o", answer, wanted, check=False)
            if finished.status:
                cause = " ".join(re.sub(r"[×╰─▶│├]", " ", finished.output).split())  # noqa: RUF001
                kind = Conflict if "No solution found" in cause else JaxlockError
                raise kind(f"uv: {cause}")
            return dict(re.findall(r"^([\w.-]+)==(\S+)", answer.read_text(), re.MULTILINE))
