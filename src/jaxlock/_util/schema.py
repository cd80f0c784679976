"""Turns parsed TOML or JSON into frozen dataclasses, reporting every bad key at once."""

import dataclasses
import datetime
import functools
import re
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from jaxlock.errors import UsageError

T = TypeVar("T")

_KINDS = {
    str: "a string",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
    datetime.date: "a date such as 2024-04-02, without quotes",
}


def matching(pattern: str, expected: str) -> Callable[[str], None]:
    """Return a check for `Annotated[str, ...]`, which raises ValueError unless it matches."""
    compiled = re.compile(pattern)

    def check(value: str) -> None:
        if not compiled.fullmatch(value):
            raise ValueError(f"expected {expected}")

    return check


def load(kind: type[T], data: object, source: object, tip: str = "Correct the file.") -> T:
    problems: list[str] = []
    result = _convert(kind, data, "", problems)
    if problems:
        raise UsageError("\n".join(f"{source}: {problem}" for problem in problems), tip)
    return typing.cast(T, result)


def plain(value: Any) -> Any:
    """Reverse `load`. A field at its default is left out, so that new fields change no digest."""
    if dataclasses.is_dataclass(value):
        pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: plain(item) for field, item in pairs if item != _default(field)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value


def _default(field: "dataclasses.Field[Any]") -> object:
    factory = field.default_factory
    return field.default if factory is dataclasses.MISSING else factory()


@functools.cache
def _fields(kind: Any) -> tuple[dict[str, Any], list[str]]:
    required = [f.name for f in dataclasses.fields(kind) if _default(f) is dataclasses.MISSING]
    return typing.get_type_hints(kind, include_extras=True), required


@functools.cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(kind), typing.get_args(kind)


def _convert(kind: Any, value: Any, key: str, problems: list[str]) -> Any:
    origin, args = _parts(kind)
    before = len(problems)

    def complain(problem: object) -> None:
        problems.append(f"{key or 'top level'}: {problem}, found {value!r:.60}")

    if origin is Annotated:
        result = _convert(args[0], value, key, problems)
        try:
            if len(problems) == before:
                args[1](result)
        except ValueError as error:
            complain(error)
        return result
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _convert(args[0], value, key, problems)
    if origin is Literal:
        if value not in args:
            complain(f"expected one of {', '.join(map(str, args))}")
        return value

    shape: Any = list if origin is tuple else kind if kind in _KINDS else dict
    if type(value) is not shape:
        return complain(f"expected {_KINDS[shape]}")
    if origin is tuple:
        return tuple(_convert(args[0], x, f"{key}[{i}]", problems) for i, x in enumerate(value))
    if shape is not dict:
        return value

    prefix = f"{key}." if key else ""
    if origin is dict:
        return {
            _convert(args[0], name, prefix + name, problems): _convert(
                args[1], item, prefix + name, problems
            )
            for name, item in value.items()
        }
    hints, required = _fields(kind)
    problems += [f"{prefix}{name}: missing" for name in required if name not in value]
    known = {}
    for name, item in value.items():
        if name in hints:
            known[name] = _convert(hints[name], item, prefix + name, problems)
        else:
            problems.append(f"{prefix}{name}: unknown key; the keys are {', '.join(hints)}")
    return kind(**known) if len(problems) == before else None
