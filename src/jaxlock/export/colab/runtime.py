"""What we know of Colab: the rules of envs/colab.toml, and the versions of envs/colab/."""

import datetime
import fnmatch
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from jaxlock.record import Dotted, Word

Kind = Literal["cpu", "gpu", "tpu"]
TARGETS: dict[Kind, Literal["cpu", "cuda12", "tpu"]] = {"cpu": "cpu", "gpu": "cuda12", "tpu": "tpu"}
#: The runtime that a new notebook gets. The others are named as Colab's menu names them.
LATEST = "latest"
PLATFORM = "linux-64"
#: In envs/colab/, the folder with each runtime's versions of all its packages.
ALL = "all"


@dataclass(frozen=True)
class Rules:
    from_line: tuple[str, ...]
    gpus: dict[str, int]
    tools: tuple[str, ...]
    protected: dict[str, str]
    stand_ins: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Runtime:
    source: str
    date: datetime.date
    python: Dotted
    glibc: Dotted
    loaded: tuple[str, ...]
    """What the kernel may have imported before the first cell. Changing one needs a restart."""
    packages: dict[Kind, dict[Word, Word]]
    """What a replica has: all that Colab shares with the lines, and all that must keep working."""
    others: dict[Kind, dict[Word, Word]] = field(default_factory=dict)
    """From envs/colab/all/. They matter only to a project, whose requirements may be anything."""

    def everything(self, kind: Kind) -> dict[str, str]:
        return self.others.get(kind, {}) | self.packages[kind]

    def real(self, kind: Kind, rules: Rules) -> dict[str, str]:
        """Return the versions that a replica of the runtime installs."""
        return {n: v for n, v in self.packages[kind].items() if n not in rules.stand_ins}


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    patterns = list(patterns)
    return [name for name in names if any(fnmatch.fnmatch(name, p) for p in patterns)]
