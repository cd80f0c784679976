"""A requirement for which an installer found no file."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from jaxlock.diagnosis.explain.event import Event
from jaxlock.diagnosis.finding import Finding


@dataclass(frozen=True)
class Wanted:
    """A requirement that was not met, with what the log shows around it."""

    name: str
    bounds: str
    event: Event

    @cached_property
    def listed(self) -> list[str] | None:
        """The versions that pip saw for this Python and platform, if it printed them."""
        form = rf"requirement {self.name.replace('-', '.')}\b.*\(from versions: ?([^)\n]*)"
        found = re.findall(form, self.event.near, re.IGNORECASE)
        return re.findall(r"\d[\w.+]*\w", found[-1]) if found else None

    @property
    def pin(self) -> str | None:
        return self.bounds[2:] if re.fullmatch(r"==[^,*]+", self.bounds) else None

    @property
    def python(self) -> str | None:
        return self.event.setting.python

    @property
    def here(self) -> str:
        return self.event.setting.in_words

    @property
    def is_on_arm_linux(self) -> bool:
        text = self.event.setting.text
        is_container = re.search(r"(?is)(?=.*(\bM[1-5]\b|apple)).*docker", text[:2000])
        is_arm = re.search(r"(?i)aarch64|linux.{0,10}arm64|jetson|raspberry", text)
        return self.event.setting.system != "macOS" and bool(is_arm or is_container)

    def page(self, name: str) -> str:
        """Return the address of one of JAX's pages of wheels if the log has a neighbour's."""
        folder = re.search(r"(https://[\w./-]{1,100}/)\w+_releases\.html", self.event.near)
        return folder[1] + name if folder else f"with the URL of JAX's page {name}"

    def finding(self, message: str, *ways: str, line: str | None = None) -> Finding:
        found = Finding("error", "broken_install", message, self.name, ways=ways)
        return replace(found, cause=f"no {self.name}").on_line(line)

    def __str__(self) -> str:
        return f"{self.name} {self.pin}" if self.pin else self.name + self.bounds
