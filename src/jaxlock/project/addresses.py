"""Requirements from git or the web: each is fetched once, to name it, pin it and read it."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from email.message import Message
from email.parser import HeaderParser

from jaxlock import files, uv
from jaxlock.console import say
from jaxlock.credentials import without_logins
from jaxlock.diagnosis.finding import short
from jaxlock.environment import distributions
from jaxlock.project import known, library
from jaxlock.project.library import Fault
from jaxlock.project.wanted import Wanted, named_by
from jaxlock.registry.sources import Sources

_UNREACHED = "Its address cannot be fetched"


@dataclass(frozen=True)
class Fetched:
    wanted: Wanted
    metadata: Message
    faults: list[Fault]


def reached(
    wanted: Sequence[Wanted], before: Sequence[Wanted], sources: Sources
) -> tuple[list[Wanted], list[Fetched]]:
    """A branch keeps the commit that it had `before`."""
    commits = {
        without_logins(each.text): commit[1]
        for each in before
        if not each.left_out and (commit := re.search(r"@([0-9a-f]{40})\b", each.address or ""))
    }
    now, read = [], []
    for each in wanted:
        if each.address and each.role != "optional" and not each.left_out:
            pinned = _at(each.address, commits.get(without_logins(each.text)))
            each, found = _fetch(replace(each, address=pinned), sources)
            read += [found] if found else []
        now.append(each)
    return now, read


def recovered(wanted: Sequence[Wanted], before: Sequence[Wanted], sources: Sources) -> bool:
    """Whether an address that failed before can be fetched now."""
    failed = {without_logins(each.text) for each in before if _UNREACHED in each.note}
    again, _ = reached(
        [each for each in wanted if without_logins(each.text) in failed], (), sources
    )
    return any(each.address and not each.left_out for each in again)


def without_address(each: Wanted, why: str) -> Wanted:
    """A name that is not well known may be a stranger's on the index, so the user decides."""
    name = each.name or named_by(each.address or "")
    if name not in known.NAMES:
        return each.without(f"{why} If the index's {name} is the same, `--with {name}` takes it.")
    tag = re.search(r"@v?(\d+\.\d[\d.]*)(#|$)", each.address or "")
    found = replace(each, name=name, address=None)
    return found.changed(f"{why} The index's release is taken.", f"=={tag[1]}" if tag else "")


def _fetch(each: Wanted, sources: Sources) -> tuple[Wanted, Fetched | None]:
    assert each.address
    say(f"Fetching {each.name or named_by(each.address)} from its address")
    with files.scratch() as folder:
        command = [
            "pip",
            "install",
            "--no-deps",
            "--python",
            sys.executable,
            "--target",
            str(folder),
        ]
        plain = replace(each, marker="", extras=())
        finished = uv.run([*command, "--", plain.requirement], sources)
        if cause := finished.status and _network_fault(finished.output):
            return without_address(each, f"{_UNREACHED}: {cause}."), None
        if finished.status or not (dist := next(distributions(folder), None)):
            # It may yet build with the line's Python.
            return replace(each, name=each.name or named_by(each.address)), None
        origin = json.loads(dist.text("direct_url.json") or "{}")
        commit = origin.get("vcs_info", {}).get("commit_id")
        each = replace(each, name=dist.name, address=_at(each.address, commit))
        paths = (path for path in sorted(folder.rglob("*.py")) if path.is_file())
        texts = ((path.relative_to(folder).as_posix(), path.read_bytes()) for path in paths)
        faults = library.faults_in(texts, f"{dist.name} at its address")
        metadata = HeaderParser().parsestr(dist.text("METADATA"))
    # With no release day, nothing tells which of its modules are dead, so none rules a line out.
    return each, Fetched(each, metadata, [replace(fault, at_import=False) for fault in faults])


def _network_fault(output: str) -> str | None:
    if not re.search("Git operation failed|Failed to fetch|Git executable not found", output):
        return None
    said = re.findall(r"failed to find branch.*|Git executable not found", output)
    said += re.findall(r"fatal: (?:unable to access '.*': )?(.*)", output)
    said += re.findall(r"cause: (.*)", output)[-1:]
    # git names the folder or mirror that it tried, which is no business of a committed lock.
    return short(re.sub(r"'.*' | for url \(.*", "", said[0] if said else "uv failed"), 100).rstrip(
        "."
    )


def _at(address: str, commit: str | None) -> str:
    parts = re.fullmatch(r"(\w+\+\w+://[^/]*/[^@#]*)(?:@[^#]*)?(#.*)?", address)
    return f"{parts[1]}@{commit}{parts[2] or ''}" if parts and commit else address
