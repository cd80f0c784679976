"""Writes and reads the `[[package]]` tables of a lock: each release once, with all its files.

A lock has no digest of the whole, which every two branches would change. Each table has its own,
which also covers the versions of what the package needs. So an edit shows, and so does a merge
that brings together versions which were never solved together.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import tomli_w

from jaxlock._util import schema
from jaxlock.errors import UsageError
from jaxlock.patches import Built, Patch
from jaxlock.project.store import places
from jaxlock.project.store.places import Place
from jaxlock.project.store.state import Terms
from jaxlock.record import INDEX_NAMES, CondaPackage, Package, Sha256, Wheel, name_in, normalise

Table = dict[str, Any]
_OF_THE_RELEASE = ("name", "version", "requires")
#: The keys that give a file's places, and whether only extras and groups need it in those.
_PLACES = {"on": False, "optional_on": True}
_CONDA_NAMES = {on_index: on_conda for on_conda, on_index in INDEX_NAMES.items()}


class Use(NamedTuple):
    """One file in one place."""

    package: Package
    place: Place
    is_optional: bool
    """Whether only an extra or a group needs it there."""


@dataclass(frozen=True)
class Layout:
    """What all the tables of one lock have in common."""

    terms: Terms
    every: Sequence[Place]
    versions: dict[tuple[type, str, Place, bool], str] = field(default_factory=dict)

    def note(self, uses: Iterable[Use]) -> None:
        for package, place, is_optional in sorted(uses, key=lambda use: use.is_optional):
            for with_sets in {is_optional, True}:
                self.versions[type(package), normalise(package.name), place, with_sets] = (
                    package.version
                )

    def version(self, kind: type, name: str, place: Place, with_sets: bool) -> str:
        """Return the version of a package in a place, or "". A wheel may come from conda too."""
        if found := self.versions.get((kind, name, place, with_sets)):
            return found
        return (
            self.version(CondaPackage, _CONDA_NAMES.get(name, name), place, with_sets)
            if kind is Wheel
            else ""
        )


def _hash(value: object, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def line_mark(terms: Terms) -> str:
    """Return how the digest of each table starts, if it was locked for this line and Python."""
    return _hash([terms.line, terms.python], 4)


def _digest(table: Table, uses: Sequence[Use], layout: Layout) -> str:
    needed = {
        (name, layout.version(type(use.package), name, use.place, use.is_optional))
        for use in uses
        for name in map(normalise, map(name_in, _needs(use.package)))
    }
    content = {key: value for key, value in table.items() if key != "digest"}
    return line_mark(layout.terms) + _hash([content, sorted(needed), sorted(layout.every)], 8)


def _needs(package: Package) -> tuple[str, ...]:
    return package.requires if isinstance(package, Wheel) else package.depends


def of_files(
    uses: Iterable[Use], layout: Layout, flags: Mapping[str, Table], patches: Sequence[Patch] = ()
) -> Iterator[Table]:
    """Yield a table for each release. `flags` has more keys for some of them, by name."""
    releases: dict[tuple[str, str], list[Use]] = {}
    for use in uses:
        releases.setdefault((use.package.name, use.package.version), []).append(use)
    for (name, version), own in sorted(releases.items()):
        table = {"name": name, "version": version, **flags.get(name, {})}
        for patch in (x for x in patches if (x.name, x.version) == (name, version)):
            table |= {"patch": patch.sha256, "patched": schema.plain(patch.built)}
        table |= _requires(own, layout) | {"files": _files(own, layout)}
        yield table | {"digest": _digest(table, own, layout)}


def at_url(table: Table, layout: Layout) -> Table:
    """Return the table of a package that has a URL in place of files, with its digest."""
    return table | {"digest": _digest(table, (), layout)}


def _requires(uses: Sequence[Use], layout: Layout) -> Table:
    """Return what a release requires wherever it is, and what it requires only in some places."""
    where: dict[str, set[Place]] = {}
    for package, place, _ in uses:
        for each in package.requires if isinstance(package, Wheel) else ():
            where.setdefault(each, set()).add(place)
    own, common, elsewhere = {use.place for use in uses}, [], dict[str, list[str]]()
    for each in sorted(where):
        if where[each] == own:
            common.append(each)
        else:
            elsewhere.setdefault(places.in_words(where[each], layout.every), []).append(each)
    return {key: x for key, x in (("requires", common), ("requires_on", elsewhere)) if x}


def _files(uses: Sequence[Use], layout: Layout) -> list[Table]:
    by_file: dict[tuple[str, str], list[Use]] = {}
    for use in uses:
        by_file.setdefault((use.package.filename, use.package.sha256), []).append(use)
    rows = []
    for _, own in sorted(by_file.items()):
        row = {}
        for key, is_optional in _PLACES.items():
            if where := {use.place for use in own if use.is_optional == is_optional}:
                row[key] = places.in_words(where, layout.every)
        fields = max(map(schema.plain, dict.fromkeys(use.package for use in own)), key=len)
        row["filename"] = fields["filename"]
        rows.append(row | {k: x for k, x in fields.items() if k not in _OF_THE_RELEASE})
    return rows


@dataclass(frozen=True)
class _Release:
    """The keys of a table, apart from its files."""

    name: str
    version: str
    digest: str
    requires: tuple[str, ...] = ()
    requires_on: dict[str, tuple[str, ...]] = field(default_factory=dict)
    undated: bool = False
    from_source: bool = False
    patch: Sha256 | None = None
    patched: tuple[Built, ...] = ()


def uses_in(
    table: Table, kind: type[Wheel] | type[CondaPackage], layout: Layout, source: object
) -> list[Use]:
    """Return the files of a table, each in its places. Raises UsageError if it is malformed."""
    release = schema.load(_Release, {k: x for k, x in table.items() if k != "files"}, source)
    try:
        more = [(places.named(x, layout.every), own) for x, own in release.requires_on.items()]
        files = [_placed(row, layout) for row in table["files"]]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise UsageError(f"{source}: the files of {release.name} are malformed: {error}") from None
    uses = []
    for fields, where in files:
        fields |= {"name": release.name, "version": release.version}
        package: Package = schema.load(kind, fields, f"{source}, {release.name}")
        for place, is_optional in where:
            if isinstance(package, Wheel):
                here = (each for named, own in more if place in named for each in own)
                package = replace(package, requires=tuple(sorted([*release.requires, *here])))
            uses.append(Use(package, place, is_optional))
    return uses


def _placed(row: Table, layout: Layout) -> tuple[Table, list[tuple[Place, bool]]]:
    """Return a file's own fields, and its places, each with whether it is optional there."""
    fields = {**row}
    named = {x: places.named(fields.pop(key, ""), layout.every) for key, x in _PLACES.items()}
    return fields, [(place, is_optional) for is_optional, own in named.items() for place in own]


def is_sound(table: Table, uses: Sequence[Use], layout: Layout) -> bool:
    """Return whether a table is as it was written, beside the versions that it was solved with."""
    return bool(table.get("digest") == _digest(table, uses, layout))


def inline(value: object) -> str:
    """Return a value as TOML on one line."""
    if isinstance(value, dict):
        keys = (key if key.isidentifier() else inline(key) for key in value)
        pairs = (f"{key} = {inline(x)}" for key, x in zip(keys, value.values(), strict=True))
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, str) and value.isascii() and value.isprintable():
        return json.dumps(value)  # the same text, in a tenth of the time
    if isinstance(value, str):  # the name of a file may have bytes that are not text
        value = value.encode("utf-8", "backslashreplace").decode()
    return tomli_w.dumps({"_": value}).removeprefix("_ = ").rstrip()


def rows(values: Iterable[object]) -> str:
    """Return a TOML array with one value on each line."""
    return "".join(["[\n", *(f"    {inline(each)},\n" for each in values), "]"])


def dumps(table: Table) -> str:
    lines = ["", "[[package]]"]
    # On the last line, a changed digest would conflict with a table that another branch adds.
    for key, value in sorted(table.items(), key=lambda pair: pair[0] == "files"):
        is_long = key in ("files", "patched") or (key == "requires" and len(inline(value)) > 80)
        lines.append(f"{key} = {rows(value) if is_long else inline(value)}")
    return "\n".join(lines) + "\n"
