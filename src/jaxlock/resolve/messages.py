"""The one place that reads uv's messages, and pixi's, which resolves wheels with uv's code."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jaxlock._util.console import short
from jaxlock._util.process import Finished
from jaxlock.errors import JaxlockError
from jaxlock.record import name_in
from jaxlock.registry import places, refusal
from jaxlock.registry.sources import Sources
from jaxlock.resolve.network import NeedsLogin

_UNDATED = re.compile(r"`?([\w.+!-]+)`? is missing an upload date")
_NOT_FOUND = "was not found in the package registry"
_NOT_FOUND_TIP = (
    "If the index has an allow-list, ask for the missing package to be added. "
    "Or use another index (--index-url)."
)
_PARTS_TIP = (
    "uv reads part of a wheel by HEAD and a range, and this server refuses one in a way that stops "
    "it. Ask for metadata files (PEP 658) on the mirror, or use another index (--index-url)."
)


@dataclass(eq=False)
class Conflict(JaxlockError):
    """Requirements that cannot all hold. Callers decide by the fields, never by the text."""

    message: str
    tip: str = ""
    packages: Sequence[str] = ()
    """From the root cause to the requirement that led there. Other words may be among them."""
    without_wheels: Mapping[str, str] = field(default_factory=dict)
    """The packages that have no usable wheel, each with the specifier that was asked for."""
    must_build: Sequence[str] = ()
    """The packages whose chosen release is a source, while building is not allowed."""
    broken: Sequence[str] = ()
    """The packages whose release has invalid metadata or does not build."""
    python_specific: bool = False
    other_cuda: str | None = None
    """The major version of a second CUDA that a dependency brings."""

    def __str__(self) -> str:
        return self.message

    @property
    def cause(self) -> str:
        """The first step of uv's argument, with no full stop."""
        argument = re.sub(r"\{[^}]*\}", "", str(self))
        return re.split(r",? we can conclude", argument)[0][:200].rstrip(".")


class UvFailed(JaxlockError):
    """uv stopped for a reason that is not in the requirements, such as the network."""


def unwrapped(output: str) -> str:
    """Return the output as one line, without colours and the lines that are drawn beside it."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", output)
    joined = re.sub(r"(?<=\w-)\n\W*", "", plain)  # pixi also wraps at a hyphen inside a name
    return " ".join(re.sub(r"[\xd7\u2500-\u25ff]", " ", joined).split())


def raise_if_refused(output: str, sources: Sources) -> None:
    """Raise Refused if that is why this run of uv or pixi failed."""
    text = unwrapped(output)
    names = re.findall(r"error: the index refuses (\S+\.whl)", text)  # formats/pixi_backend.py
    not_found = re.findall(rf"([\w.-]+) {_NOT_FOUND}", text)
    if not names and re.search(r"\b(403 Forbidden|451 Unavailable)", text):
        names = not_found or re.findall(r"([\w.+!-]+\.(?:whl|tar\.gz))\b", text)[:1]
    if names:
        raise refusal.error(names, sources)
    # With several places to look in, uv does not say that the index answered 403.
    for name in not_found if sources.order else ():
        places.links(name, sources)


def resolution_error(output: str) -> JaxlockError:
    """Return the error for a failed `uv pip compile`: a Conflict, if the requirements caused it."""
    text = unwrapped(output)
    unbuilt = re.search(r"Failed to (?:download and )?build `([\w.-]+(?:==[\w.]+)?)", text)
    if unbuilt and "Failed to fetch" not in text:
        return _build_conflict(unbuilt[1], text)
    if "No solution found" in text:
        return _version_conflict(re.sub(r".*?(?=Because)", "", text, count=1))
    if "invalid peer certificate" in text:
        return UvFailed(f"uv: {text}", "Give your site's certificate bundle with --cert.")
    if re.search(r"\b(405 Method Not|416 Range Not|501 Not Implemented)", text):
        return UvFailed(f"uv: {text}", _PARTS_TIP)
    return UvFailed(f"uv: {text}", "Check the network and the index settings.")


def undated(output: str) -> set[str]:
    """Return the packages of which a cutoff hid a file for its lack of an upload date."""
    return set(map(places.package_of, _UNDATED.findall(output)))


def without_warnings(output: str) -> str:
    """Return the output of a failed run from its error on."""
    return output[error.start() :] if (error := re.search(r"(?m)^error: ", output)) else output


def _build_conflict(release: str, text: str) -> Conflict:
    name = name_in(release)
    if re.search(r"Building source distributions.* is disabled", text):
        message = f"{release} must be built from source"
        return Conflict(message, packages=[name], must_build=[name])
    chain = re.search(r"was included because (.*)", text)
    users = re.findall(r"`([\w.-]+)", chain[1])[:-1] if chain else []
    needed = f", and {' and '.join(users)} needs it" if users else ""
    if "Git operation failed" in text:
        return Conflict(f"{release} cannot be fetched{needed}", packages=[name, *users])
    message = f"{release} does not build{needed}"
    return Conflict(message, packages=[name, *users], broken=[name], python_specific=True)


def _version_conflict(text: str) -> Conflict:
    words = re.findall(r"[a-z0-9][a-z0-9.-]*[a-z0-9]", text)
    package = r"([a-z0-9][a-z0-9.-]*)(?:\[\S*\])?([<>=!]\S*)?"
    without_wheels = dict.fromkeys(re.findall(r"Wheels are required for `([\w.-]+)`", text), "")
    without_wheels |= dict(re.findall(rf"{package} ha(?:s|ve) no usable wheels", text))
    cuda = re.search(r"nvidia-\w+-cu(\d+)<0", text)  # the constraint that keeps it out
    return Conflict(
        text.replace(_NOT_FOUND, "is missing from the index"),
        _NOT_FOUND_TIP if _NOT_FOUND in text else "",
        packages=sorted(set(words), key=lambda word: (text.rfind(word), word)),
        without_wheels=without_wheels,
        broken=[name for name, _ in re.findall(rf"{package} has invalid metadata", text)],
        python_specific=bool(re.search(r"no usable wheels|no wheels with|on Python[<>=]", text)),
        other_cuda=cuda[1] if cuda else None,
    )


def fetch_failure(failed: Finished) -> str | None:
    """Return why uv could not fetch a URL, or None if it failed for another reason."""
    if isinstance(failed, NeedsLogin):
        return failed.cause
    output = failed.output
    if not re.search("Git operation failed|Failed to fetch|Git executable not found", output):
        return None
    causes = re.findall(r"failed to find branch.*|Git executable not found", output)
    causes += re.findall(r"fatal: (?:unable to access '.*': )?(.*)", output)
    causes += re.findall(r"cause: (.*)", output)[-1:] or ["uv failed"]
    # git names the folder or mirror that it tried, which must not reach a committed lock.
    return short(re.sub(r"'.*' | for url \(.*", "", causes[0]), 100).rstrip(".")


def downloaded(line: str) -> str | None:
    """Return the package whose download this line of `uv pip install` reports."""
    done = re.match(r"\s*Downloaded (\S+)", line)
    return done[1] if done else None
