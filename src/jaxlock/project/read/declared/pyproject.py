"""pyproject.toml: PEP 621, dependency groups, and the tables of uv, flit, Poetry and pixi."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxlock import requirement
from jaxlock.project.read import tree
from jaxlock.project.read.declared import listing, pixi, poetry
from jaxlock.project.read.declared.document import Document, reader, url_of
from jaxlock.record import normalise
from jaxlock.requirement import Requirement, Role, optional_sets

#: The comment on each line that `jaxlock init --uv` writes.
OURS = "jaxlock"
_EXTRAS = (("project", "optional-dependencies"), ("tool", "flit", "metadata", "requires-extra"))
_GROUPS = (("dependency-groups",), ("tool", "pdm", "dev-dependencies"))


@reader
def read(document: Document) -> Iterator[Requirement]:
    members = [*_workspace_members(document)]
    for each in (document, *members):
        yield from _Project(each, [document, *members]).everything()


def uv_line(root: Path) -> str | None:
    """Return the line whose pins an earlier `init --uv` wrote."""
    text = tree.text(path) if (path := root / "pyproject.toml").is_file() else ""
    found = re.search(rf'(?m)^\s*"jax==([\d.]+)",? +# {OURS}$', text)
    return found[1] if found else None


def _workspace_members(document: Document) -> Iterator[Document]:
    def folders(key: str) -> set[Any]:
        listed = map(str, document.at("tool", "uv", "workspace", key, kind=list))
        patterns = (x for x in listed if x.strip("./") and not x.startswith("/"))
        return {path for pattern in patterns for path in document.path.parent.glob(pattern)}

    for folder in sorted(folders("members") - folders("exclude")):
        if (folder / "pyproject.toml").is_file():
            try:
                yield Document(folder / "pyproject.toml", document.root)
            except ValueError as error:
                raise ValueError(f"in its member {folder.name}: {error}") from None


class _Project:
    def __init__(self, document: Document, workspace: list[Document]) -> None:
        self.document, self.at = document, document.at
        self.name = normalise(self.at("project", "name", kind=str))
        self.members = {normalise(each.at("project", "name", kind=str)) for each in workspace}
        sources = (each.at("tool", "uv", "sources", kind=dict) for each in (workspace[0], document))
        self.sources = {normalise(name): x for table in sources for name, x in table.items()}

    def everything(self) -> Iterator[Requirement]:
        document, at = self.document, self.at
        for table in (("project",), ("tool", "flit", "metadata")):
            if python := at(*table, "requires-python", kind=str):
                line = tree.line_of(document.text, "requires-py")
                yield requirement.parse(f"python{python}", document.file, line)
        yield from self.listed(at("project", "dependencies", kind=list), "required")
        yield from self.listed(at("tool", "flit", "metadata", "requires", kind=list), "required")
        yield from self.uv_settings()
        yield from self.optional()
        dynamic = at("tool", "setuptools", "dynamic", kind=dict)
        yield from self.in_files(dynamic.get("dependencies"), "required")
        extras = at("tool", "setuptools", "dynamic", "optional-dependencies", kind=dict)
        for name, table in extras.items():
            sets = optional_sets(extras=[name])
            yield from (replace(each, sets=sets) for each in self.in_files(table, "optional"))
        yield from poetry.read(document)
        yield from pixi.tables(document, "tool", "pixi")

    def uv_settings(self) -> Iterator[Requirement]:
        """Yield the user's overrides and constraints. Those of `init --uv` are its result."""
        ours = re.findall(rf'(?m)^[ \t]*"(.*)",? +# {OURS}$', self.document.text)
        roles: tuple[Role, ...] = ("override", "constraint")
        for role in roles:
            entries = self.at("tool", "uv", f"{role}-dependencies", kind=list)
            yield from self.listed([entry for entry in entries if entry not in ours], role)

    def optional(self) -> Iterator[Requirement]:
        tables = [("extra", self.at(*keys, kind=dict)) for keys in _EXTRAS]
        tables.append(("group", {"dev": self.at("tool", "uv", "dev-dependencies", kind=list)}))
        tables += (("group", self.at(*keys, kind=dict)) for keys in _GROUPS)
        found: list[tuple[str, Requirement]] = []
        includers: dict[str, set[str]] = {}
        for kind, table in tables:
            for name, value in table.items():
                own = f"{kind}:{normalise(name)}"
                entries = value if type(value) is list else [value]
                included = [x["include-group"] for x in entries if _is_include(x)]
                listed = [*self.listed([x for x in entries if not _is_include(x)], "optional")]
                extras = (extra for x in listed if x.name == self.name for extra in x.extras)
                for other in optional_sets(extras, map(str, included)):
                    includers.setdefault(other, set()).add(own)
                found += ((own, each) for each in listed)
        for own, each in found:
            sets = [own]
            for name in sets:
                sets += includers.get(name, set()).difference(sets)
            yield replace(each, sets=tuple(sorted(sets)))

    def in_files(self, table: object, role: Role) -> Iterator[Requirement]:
        names = table.get("file", []) if isinstance(table, dict) else []
        for name in names if isinstance(names, list) else [names]:
            yield from listing.lines(
                f"-r {name}", self.document.path, self.document.root, None, role
            )

    def listed(self, entries: list[Any], role: Role) -> Iterator[Requirement]:
        file = self.document.file
        for entry in entries:
            line = tree.line_of(self.document.text, f'"{entry}"', f"'{entry}'")
            found = requirement.parse(str(entry), file, line, role)
            source = self.sources.get(found.package)
            source = source[0] if isinstance(source, list) and source else source
            if found.name in self.members:
                found = found.without("It is the project itself.")
            elif isinstance(source, dict) and (address := url_of(source)):
                elsewhere = replace(found, address=address).requirement
                found = replace(requirement.parse(elsewhere, file, line, role), text=found.text)
            elif source:
                found = found.changed(requirement.INDEX_IGNORED)
            yield found


def _is_include(entry: object) -> bool:
    return isinstance(entry, dict) and "include-group" in entry
