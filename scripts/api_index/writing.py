"""Writes an index in the text form that `jaxlock.api.layout` describes and reads."""

import json
from collections.abc import Mapping, Sequence

from jaxlock._util import schema
from jaxlock.api import Release, layout, release_sets


def dumps(releases: Sequence[Release], sections: Mapping[str, layout.Facts]) -> str:
    versions = [release.version for release in releases]

    def spelled(first: int, last: int) -> str:
        if last == len(versions) - 1:
            return f"{versions[first]}-"
        return versions[first] if first == last else f"{versions[first]}-{versions[last]}"

    lines = [json.dumps(schema.plain(release)) for release in releases]
    for name in sorted(sections):
        groups: dict[int, list[str]] = {}
        for fact, mask in sections[name].items():
            groups.setdefault(mask, []).append(fact)
        lines.append(f"[{name}]")
        for mask in sorted(groups, key=_ranges):
            lines += ["@" + ",".join(spelled(*run) for run in _ranges(mask)), *sorted(groups[mask])]
    body = "\n".join(lines) + "\n"
    return f"{layout.heading(body.encode())}\n{body}"


def _ranges(releases: int) -> list[tuple[int, int]]:
    """Return the first and last position of each unbroken run, oldest first."""
    runs = release_sets.runs(releases)
    return [(release_sets.oldest(run).bit_length() - 1, run.bit_length() - 1) for run in runs]
