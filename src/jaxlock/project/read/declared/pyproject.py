"""pyproject.toml: PEP 621, dependency groups, Poetry's tables and uv's."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxlock import requirement
from jaxlock._util import files
from jaxlock.errors import UsageError
from jaxlock.project.read import tree
from jaxlock.project.read.declared import listing
from jaxlock.record import normalise
from jaxlock.requirement import Requirement, Role


def read(path: Path, root: Path) -> list[Requirement]:
    try:
        text = tree.text(path)
        return [*_Reader(text, path, root).everything()]
    except (ValueError, UsageError, RecursionError) as error:
        raise tree.unreadable(path, root, error) from None


class _Reader:
    def __init__(self, text: str, path: Path, root: Path) -> None:
        self.text, self.path, self.root, self.file = text, path, root, tree.shown(path, root)
        self.document = files.parse_toml(text)

    def at(self, dotted: str, kind: type) -> Any:
        found: Any = self.document
        for key in dotted.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        if found is not None and not isinstance(found, kind):
            raise UsageError(f"{dotted} is not a {'table' if kind is dict else kind.__name__}")
        return found or kind()

    def everything(self) -> Iterator[Requirement]:
        if python := self.at("project.requires-python", str):
            line = tree.line_of(self.text, "requires-py")
            yield requirement.parse(f"python{python}", self.file, line)
        yield from self.listed(self.at("project.dependencies", list), "required")
        yield from self.listed(self.at("tool.uv.override-dependencies", list), "override")
        yield from self.listed(self.at("tool.uv.constraint-dependencies", list), "constraint")
        yield from self.listed(self.at("tool.uv.dev-dependencies", list), "optional")
        for table in ("project.optional-dependencies", "dependency-groups"):
            for group in self.at(table, dict).values():
                yield from self.listed(group if isinstance(group, list) else [group], "optional")
        lists = self.at("tool.setuptools.dynamic.dependencies", dict).get("file", [])
        for name in lists if isinstance(lists, list) else [lists]:
            yield from listing.lines(f"-r {name}", self.path, self.root, None)
        yield from self.poetry(self.at("tool.poetry.dependencies", dict), "required")
        yield from self.poetry(self.at("tool.poetry.dev-dependencies", dict), "optional")
        for name in self.at("tool.poetry.group", dict):
            group = self.at(f"tool.poetry.group.{name}.dependencies", dict)
            yield from self.poetry(group, "optional")

    def listed(self, entries: list[Any], role: Role) -> Iterator[Requirement]:
        sources = {normalise(k): v for k, v in self.at("tool.uv.sources", dict).items()}
        own = normalise(self.at("project.name", str))
        for entry in (e for e in entries if not (isinstance(e, dict) and "include-group" in e)):
            line = tree.line_of(self.text, f'"{entry}"', f"'{entry}'")
            found = requirement.parse(str(entry), self.file, line, role)
            source = sources.get(found.name or "")
            source = source[0] if isinstance(source, list) and source else source
            if found.name == own:
                found = found.without("It is the project itself.")
            elif isinstance(source, dict) and (address := _address(source)):
                elsewhere = replace(found, address=address).requirement
                parsed = requirement.parse(elsewhere, self.file, line, role)
                found = replace(parsed, text=found.text)
            elif source:
                found = found.changed(requirement.INDEX_IGNORED)
            yield found

    def poetry(self, table: dict[str, Any], role: Role) -> Iterator[Requirement]:
        for name, value in table.items():
            line = tree.line_of(self.text, f"\n{name} =", f"\n{name}=", f'\n"{name}"')
            for each in value if isinstance(value, list) else [value]:
                spec = each if isinstance(each, dict) else {"version": each}
                listed = spec.get("extras")
                extras = f"[{','.join(map(str, listed))}]" if isinstance(listed, list) else ""
                address, version = _address(spec), str(spec.get("version", "*"))
                text = name + extras + (f" @ {address}" if address else _specifier(version))
                text += _marker(spec)
                kind: Role = "optional" if spec.get("optional") else role
                found = requirement.parse(text, self.file, line and line + 1, kind)
                if "|" in version:
                    found = found.changed("Its alternatives are read as the last of them.")
                yield replace(found, text=f"{name} = {address or version}")


def _address(source: dict[str, Any]) -> str | None:
    if git := source.get("git"):
        revision = source.get("rev") or source.get("tag") or source.get("branch")
        inside = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
        git = re.sub(r"^(git@[^:/]+):", r"ssh://\1/", str(git).removeprefix("git+"))
        return f"git+{git}@{revision}{inside}" if revision else f"git+{git}{inside}"
    if "path" in source or source.get("workspace"):
        return f"./{source.get('path', '')}"
    return str(source["url"]) if "url" in source else None


def _specifier(version: str) -> str:
    """Translate a constraint of Poetry's into PEP 440."""
    parts = []
    for operator, number in re.findall(r"([\^~<>=!]*)\s*([\w.*+!]+)", version.rpartition("|")[2]):
        digits = [int(part) for part in re.findall(r"(?:^|\.)(\d+)", number.partition("+")[0])]
        if operator in ("^", "~") and digits:
            first = next((i for i, digit in enumerate(digits) if digit), len(digits) - 1)
            kept = first if operator == "^" else min(1, len(digits) - 1)
            parts.append(f">={number},<{'.'.join(map(str, [*digits[:kept], digits[kept] + 1]))}")
        elif number != "*":
            parts.append(("==" if operator in ("", "=") else operator) + number)
    return ",".join(parts)


def _marker(spec: dict[str, Any]) -> str:
    pythons = re.findall(r"([<>=!~]+)([^,]+)", _specifier(str(spec.get("python", "*"))))
    parts = [f"python_version {operator} '{number}'" for operator, number in pythons]
    parts += [f"sys_platform == '{spec['platform']}'"] if "platform" in spec else []
    parts += [f"({spec['markers']})"] if "markers" in spec else []
    return " ; " + " and ".join(parts) if parts else ""
