"""The exception that ended a program, with what its frames show of who raised it and why."""

import re
from dataclasses import dataclass
from functools import cached_property

from jaxlock._util.console import short
from jaxlock.diagnosis.explain import frames
from jaxlock.diagnosis.explain.ending import Ending
from jaxlock.diagnosis.explain.event import owner
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.diagnosis.finding import Finding, Kind
from jaxlock.diagnosis.fix import REPAIR
from jaxlock.libraries import IN_LINES, NUMERICAL

_STACK = {"jax", "jaxlib", *IN_LINES} - NUMERICAL.keys()
#: What is saved by one release is often loaded by another.
_LOADS_A_FILE = re.compile(
    r"unpickl|pickle\.load|deserializ|restore|load_(model|weights|checkpoint|state)|tensorstore"
    r"|checkpoint (structure|file|format)"
)


@dataclass(frozen=True)
class LastError:
    ending: Ending

    @cached_property
    def name(self) -> str:
        return self.ending.error.strip().partition(":")[0]

    @property
    def kind(self) -> str:
        return self.name.rpartition(".")[2].lstrip("_")

    @cached_property
    def text(self) -> str:
        """The exception, or the one from a callback that XLA's own wraps."""
        words = self.ending.words
        inner = frames.raised_in(words) if "allback" in words else None
        return inner or (f"{self.name}: {words}" if words else self.name)

    @cached_property
    def raiser(self) -> Frame | None:
        return self.ending.event.last

    @cached_property
    def caller(self) -> Frame | None:
        """The last frame outside JAX, NumPy and SciPy, which only refuse what they are given."""
        outside = (x for x in reversed(self.ending.event.frames) if x.is_own or x.package)
        return next(
            (x for x in outside if not x.in_jax and x.package not in ("numpy", "scipy")), None
        )

    @cached_property
    def importing(self) -> Frame | None:
        """The last installed module that was being imported."""
        every = self.ending.event.frames
        asking = (i for i, x in enumerate(every) if re.search(r"\bimport\b", x.source))
        below = every[next(asking, len(every)) + 1 :]
        imported = (x for x in reversed(below) if x.function in ("<module>", None) and x.package)
        return next(imported, None)

    @property
    def may_follow_a_change(self) -> bool:
        """Whether JAX or a library of its stack refused what another library or a checkout gave it.

        They often do so after a change. The author of a script more likely made a mistake.
        """
        own = {x.path for x in self.ending.event.frames if x.is_own and x.path.endswith(".py")}
        outside = (x for x in reversed(self.ending.event.frames) if x.is_own or x.package)
        caller = next((x for x in outside if x.package not in _STACK), None)
        is_a_script = caller and caller.is_own and len(own) < 2
        return owner(self.raiser) in _STACK and not is_a_script

    @property
    def may_be_a_saved_file(self) -> bool:
        places = (f"{x.function} {x.source}" for x in self.ending.event.frames[-8:])
        return bool(_LOADS_A_FILE.search(" ".join([*places, self.text]).lower()))

    def finding(self, kind: Kind, what: str, verdict: str, *ways: str | None) -> Finding:
        message = f'{what}: "{short(self.text, 400).rstrip(".")}". {verdict}'.strip()
        first = self.ending.first_of_chain()
        if first and "StackTrace" not in first and first[-30:] not in self.text:
            message += f' It followed from "{short(first, 200)}".'
        remedy = REPAIR if kind in ("unknown", "third_party_skew") else None
        return Finding("warning", kind, message, remedy=remedy).with_ways(*ways)

    def own_place(self) -> str | None:
        own = next((x for x in reversed(self.ending.event.frames) if x.is_own), None)
        is_news = own and own.line and own != self.raiser
        return f"The last line of your own code is at {own}." if is_news else None
