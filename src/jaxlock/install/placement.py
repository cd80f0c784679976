"""Where an environment was installed, and how. Its scripts and its Python hold that path."""

import contextlib
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from jaxlock._util import files, sealed
from jaxlock.environment import RECORD_COPY
from jaxlock.errors import UsageError

_FILE = RECORD_COPY.with_name("placement.json")


@dataclass(frozen=True)
class Placement:
    prefix: str
    copied: bool = False
    """Whether even its compiled files are its own, and no hard links."""

    def is_at(self, prefix: Path) -> bool:
        """Whether its path still leads here, as it does through a link or another mount."""
        with contextlib.suppress(OSError):
            return os.path.samefile(self.prefix, prefix)
        return False

    def write(self, prefix: Path) -> None:
        files.write_text(prefix / _FILE, sealed.dumps(self))


def read(prefix: Path) -> Placement:
    """Return where an environment was installed, which is not `prefix` if it has been moved."""
    with contextlib.suppress(UsageError):
        return sealed.read(Placement, prefix / _FILE)
    # An environment from before placement.json existed has its path only in this script.
    with contextlib.suppress(UsageError, ValueError):
        script = files.read_text(prefix / "bin" / "activate")
        if found := re.search(r'(?m)^export PATH=(.*):"\$PATH"$', script):
            return Placement(os.path.dirname(shlex.split(found[1])[0]))
    return Placement(str(prefix))
