"""One way in which an environment is not its lock, or is not known to be."""

from dataclasses import dataclass
from typing import Literal

#: Why a package that was built from source is `unchecked`: the lock has only the source's hash.
FROM_SOURCE = "built from source"


@dataclass(frozen=True)
class Difference:
    kind: Literal["added", "removed", "moved", "shadowed", "damaged", "unchecked"]
    package: str
    expected: str | None = None
    found: str | None = None
    file: str | None = None

    def __str__(self) -> str:
        details = {"added": self.found, "removed": self.expected}
        details |= dict.fromkeys(("damaged", "unchecked"), f"({self.found})")
        detail = details.get(self.kind, f"{self.expected} -> {self.found}")
        return f"{self.kind:8} {self.package} {detail}" + (f": {self.file}" if self.file else "")
