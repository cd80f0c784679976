"""One requirement, read from any of the ways in which people write it."""

import re
import sys
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from jaxlock.formats import pixi_deferred
from jaxlock.record import normalise

Role = Literal["required", "optional", "constraint", "override"]

#: The line supplies these, whatever a project says.
_LINES_OWN = re.compile(
    r"jax|jaxlib|jax-(cuda|rocm)\d*-(plugin|pjrt)|jax-metal|libtpu(-nightly)?|nvidia-.*-cu\d+"
    r"|nvidia-(cuda-.*|cublas|cufft|cusolver|cusparse|nvjitlink|nvvm)"
)
_RENAMED = {"orbax": "orbax-checkpoint", "haiku": "dm-haiku", "sklearn": "scikit-learn"}
_NOT_PACKAGES = {"pkg-resources", "enum34", "futures", "pickle5", "distribute"}
_ADDRESS = re.compile(
    r"(?:(?P<name>[\w.-]+)\s*(?P<extras>\[[^\]]*\])?\s*@\s*)?"
    r"(?P<address>[a-z][a-z+]*://\S+|git\+\S+|[./~]\S*|\S+\.(?:whl|tar\.gz|zip))"
    r"(?:\s+;\s*(?P<marker>.*))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Wanted:
    text: str
    """As it was written."""
    file: str
    line: int | None = None
    role: Role = "required"
    name: str | None = None
    specifier: str = ""
    extras: tuple[str, ...] = ()
    marker: str = ""
    address: str | None = None
    accelerator: str | None = None
    """A target, or `cuda` for any."""
    note: str = ""
    """How it now differs from what was written."""
    left_out: bool = False

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def is_lines_own(self) -> bool:
        return is_lines_own(self.name or "")

    @property
    def requirement(self) -> str:
        named = (self.name or "") + f"[{','.join(self.extras)}]" * bool(self.extras)
        where = f"{named} @ " * bool(self.name) + self.address if self.address else None
        return (where or named + self.specifier) + f" ; {self.marker}" * bool(self.marker)

    def allows(self, version: str) -> bool:
        return SpecifierSet(self.specifier).contains(version, prereleases=True)

    def changed(self, note: str, specifier: str | None = None) -> "Wanted":
        now = self.specifier if specifier is None else specifier
        return replace(self, specifier=now, note=f"{self.note} {note}".strip())

    def without(self, why: str) -> "Wanted":
        return replace(self.changed(why), left_out=True)


def is_lines_own(name: str) -> bool:
    return bool(_LINES_OWN.fullmatch(name))


def accelerator_in(text: str) -> str | None:
    if found := re.search(r"cuda[-_]?(1[0-3])|cu(1[0-3])|cuda|gpu|tpu", text.lower()):
        major = found[1] or found[2]
        return "tpu" if found[0] == "tpu" else f"cuda{major if major and major != '10' else ''}"
    return None


def named_by(address: str) -> str:
    """The name of the repository at an address, which most often is that of its package."""
    path = re.sub(
        r"/(archive|zipball|tarball)/.*|[@#].*", "", address.partition("://")[2].partition("/")[2]
    )
    return normalise(path.rstrip("/").rpartition("/")[2].removesuffix(".git"))


def parse(text: str, file: str, line: int | None = None, role: Role = "required") -> Wanted:
    """Never fails: what cannot be read comes back left out, with the reason."""
    wanted = Wanted(text.strip(), file, line, role)
    body = re.sub(r"(^|\s)#.*", "", text).strip()
    body, *options = re.split(r"\s+(?=-[a-z]\s|-f\S|--[a-z])", body, maxsplit=1)
    if options and re.search(r"(^|\s)(-[fi]|--(find-links|(extra-)?index-url))", options[0]):
        wanted = wanted.changed("Its own index is not used.")
    if found := _ADDRESS.fullmatch(body):
        wanted = _at_address(wanted, found)
    else:
        wanted = _from_index(wanted, body)
    name = wanted.name or ""
    if name in _RENAMED and not wanted.address:
        # The old orbax has version numbers of its own.
        wanted = wanted.changed(
            f"The package is {_RENAMED[name]}.", "" if name != "haiku" else None
        )
        return replace(wanted, name=_RENAMED[name])
    if name in _NOT_PACKAGES or name.replace("-", "_") in sys.stdlib_module_names:
        return wanted.without("Python has it, so there is nothing to install.")
    if wanted.is_lines_own and not name.startswith("nvidia"):
        clues = " ".join([name, *wanted.extras, wanted.accelerator or ""])
        return replace(wanted, accelerator=accelerator_in(clues))
    return replace(wanted, accelerator=None)


def _from_index(wanted: Wanted, body: str) -> Wanted:
    local = re.search(r"(?<=\d)\+([\w.]+)", body)
    try:
        found = Requirement(body.replace(local[0], "") if local else body)
    except InvalidRequirement:
        return wanted.without("It cannot be read as a requirement.")
    if found.url:
        return wanted.without("Its address is not one that an installer can use.")
    if local:
        wanted = wanted.changed(f"PyPI has no {local[0]} builds.")
    return replace(
        wanted,
        name=normalise(found.name),
        specifier=str(found.specifier),
        extras=tuple(sorted(map(normalise, found.extras))),
        marker=str(found.marker or ""),
        accelerator=accelerator_in(local[1]) if local else None,
    )


def _at_address(wanted: Wanted, found: re.Match[str]) -> Wanted:
    address, _, fragment = found["address"].partition("#")
    egg = re.search(r"egg=([\w.-]+)(\[[^\]]*\])?", fragment)
    last = unquote(address.rstrip("/").rpartition("/")[2])
    built = re.fullmatch(r"([\w.-]+?)-(\d[^-]*?)(-.*\.whl|\.tar\.gz|\.zip)", last)
    name = found["name"] or (egg and egg[1]) or (built and built[1]) or ""
    extras = found["extras"] or (egg and egg[2]) or ""
    marker = f" ; {found['marker']}" if found["marker"] else ""
    if deferred := re.search(pixi_deferred.IN_URL, address):
        return _from_index(wanted, f"{deferred[1]}=={deferred[2]}{marker}")
    guess = normalise(name) or named_by(address)
    if is_lines_own(guess):
        return _from_index(wanted, guess + extras + (f"=={built[2]}" if built else "") + marker)
    if not re.match(r"git\+|https?://", address, re.IGNORECASE):
        if name and re.search(r"/work(/|$)|conda", address):
            named = _from_index(wanted, name + marker)
            return named.changed("That is where conda built it, so any release will do.")
        why = "It is a local path. Install it afterwards, with `pip install --no-deps`."
        return replace(wanted.without(why), name=normalise(name) or None)
    if "@" not in last and guess in ("flax", "dm-haiku", "optax", "chex", "orbax"):
        named = _from_index(wanted, guess + marker)
        return named.changed("The address names no commit, so the line's release is taken.")
    kept = "&".join(part for part in fragment.split("&") if part and not part.startswith("egg="))
    named = _from_index(wanted, (name or "unnamed") + extras + marker)
    return replace(
        named, name=named.name if name else None, address=address + f"#{kept}" * bool(kept)
    )
