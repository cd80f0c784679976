"""Edits the dependencies in a pyproject.toml with tomlkit, which keeps comments and layout."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import tomlkit

from jaxlock.errors import UsageError
from jaxlock.project.save.text import BY_HAND, UserFile
from jaxlock.record import normalise
from jaxlock.requirement import Requirement, parse

_POETRY = ("tool", "poetry")


class Pyproject:
    def __init__(self, path: Path) -> None:
        self._file = UserFile(path)
        try:
            self.document: Any = tomlkit.parse(re.sub(r"\r\n?", "\n", self._file.text))
        except ValueError as error:
            raise UsageError(f"{path} is not valid TOML: {error}", "Correct that line.") from None

    def content(self) -> bytes:
        return self._file.encoded(self.document.as_string().replace("\n", self._file.newline))

    def at(self, *keys: str) -> Any:
        """Return the value under these keys, or None. Names are compared as normalised."""
        found = self.document
        for key in keys:
            table = found if isinstance(found, dict) else {}
            found = next((table[own] for own in table if normalise(own) == key), None)
        return found

    def has_dependencies(self) -> bool:
        """Whether it is where the project's own requirements are, or would go."""
        static = "dependencies" not in (self.at("project", "dynamic") or ())
        return self._is_poetrys() or bool(self.at("project") is not None and static)

    def _is_poetrys(self) -> bool:
        return (
            bool(self.at(*_POETRY, "dependencies")) and self.at("project", "dependencies") is None
        )

    def require_unhashed(self) -> None:
        """It has no hashes."""

    def add(self, text: str, optional_set: str) -> str:
        """Write a requirement, and return its text as a reader will give it."""
        kind, _, name = optional_set.partition(":")
        each, existing = parse(text, ""), next(self._collections(optional_set), None)
        if self._is_poetrys() and not isinstance(existing, list):
            if kind == "extra" or each.marker:
                raise UsageError("--save cannot write an extra or a marker for Poetry", BY_HAND)
            keys = (*_POETRY, "group", name, "dependencies") if name else (*_POETRY, "dependencies")
            value = tomlkit.inline_table()
            value.update(version=each.specifier, extras=list(each.extras))
            table = self.table(*keys) if existing is None else existing
            table[each.package] = value if each.extras else each.specifier
            return f"{each.name} = {each.specifier}"
        if not isinstance(existing, list):
            tables = {
                "extra": ("project", "optional-dependencies"),
                "group": ("dependency-groups",),
            }
            table = self.table(*tables.get(kind, ("project",)))
            table[name or "dependencies"] = tomlkit.array().multiline(True)
            existing = table[name or "dependencies"]
        existing.append(text)
        return text

    def table(self, *keys: str) -> Any:
        """Return the table under these keys, making it if there is none."""
        found = self.document
        for position, key in enumerate(keys, 1):
            if key not in found:
                found[key] = tomlkit.table(is_super_table=position < len(keys))
            found = found[key]
        return found

    def remove(self, old: Requirement, sets: Iterable[str]) -> None:
        for collection, key in self._entries(old, sets)[::-1]:
            del collection[key]

    def replace(self, old: Requirement, text: str, optional_set: str) -> str:
        for collection, key in self._entries(old, [optional_set]):
            if not isinstance(collection, list):
                del collection[key]
                return self.add(text, optional_set)
            collection[key] = text
        return text

    def retype(self, old: Requirement, text: str) -> None:
        for collection, key in self._entries(old, old.sets or [""]):
            if not isinstance(collection, list):
                text = text.partition(" = ")[2]
                if isinstance(collection[key], dict):
                    collection, key = collection[key], "version"
            if not isinstance(collection[key], str):
                raise UsageError(f"--save cannot edit {old.place}, which has alternatives", BY_HAND)
            quoted = collection[key].as_string().startswith("'") and "'" not in text
            collection[key] = tomlkit.string(text, literal=quoted)

    def _collections(self, optional_set: str) -> Iterator[Any]:
        """Yield the lists, and Poetry's tables, that hold a set or the main requirements."""
        kind, _, name = optional_set.partition(":")
        places: list[tuple[str, ...]] = [("project", "dependencies"), (*_POETRY, "dependencies")]
        if kind == "extra":
            places = [("project", "optional-dependencies", name), (*_POETRY, "dependencies")]
        elif kind == "group":
            places = [("dependency-groups", name), (*_POETRY, "group", name, "dependencies")]
            places += [("tool", "pdm", "dev-dependencies", name)]
            if name == "dev":
                places += [("tool", "uv", "dev-dependencies"), (*_POETRY, "dev-dependencies")]
        return (found for keys in places if isinstance(found := self.at(*keys), list | dict))

    def _entries(self, old: Requirement, sets: Iterable[str]) -> list[tuple[Any, Any]]:
        found: list[tuple[Any, Any]] = []
        for collection in (each for name in sets for each in self._collections(name)):
            if isinstance(collection, list):
                found += (
                    (collection, i) for i, x in enumerate(collection) if str(x).strip() == old.text
                )
            else:
                found += (
                    (collection, key) for key in collection if old.text.startswith(f"{key} = ")
                )
        if not found:
            raise UsageError(f"--save cannot edit {old.place}: it is in another table", BY_HAND)
        return found
