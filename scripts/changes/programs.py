"""Turns the public names of JAX and its libraries into programs, by the patterns of arguments."""

import ast
import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

from jaxlock._util import files, schema

T = TypeVar("T")

FOLDER = "change_programs"
_SOURCES = ("runner.py", "inputs.py", "helpers.py", "patterns.toml")
#: The arrays of inputs.py that differ with the kind of input.
_ARRAYS = {*"xyzvwrspqun", "spd", "prob", "sequence", "image"}
_CLASSES = "They are classes other than layers, such as types, states and interpolators"
_UNFIT = "No pattern of arguments runs on any line"


@dataclass(frozen=True)
class Name:
    """A public name, as the runner lists it."""

    name: str
    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...]
    first_name: str
    """The name under which the same object was listed first."""


@dataclass(frozen=True)
class Family:
    """How some names are called. The keys of its tables are globs, separated by spaces."""

    names: str
    kinds: tuple[str, ...] = ("function",)
    inputs: tuple[str, ...] = ("float32",)
    fewer_inputs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By function, the kinds of input that replace those."""
    forms: tuple[str, ...] = ("{f}({arguments})",)
    """The programs of one call. Those after the first run only with the first kind of input."""
    parameters: dict[str, str] = field(default_factory=dict)
    """The argument for a required parameter. Any others get x, y and z in turn."""
    options: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The values to try for an optional parameter, with the first call and kind of input."""
    calls: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By function, its arguments, or whole programs in which {f} stands for it."""
    operands: dict[str, str] = field(default_factory=dict)
    """By layer, what it is applied to, if that is not x."""
    otherwise: str = ""
    """If it is set, only the functions in `calls` are called, and this says why."""


@dataclass(frozen=True)
class Patterns:
    modules: tuple[str, ...]
    left_out: dict[str, str]
    """By reason, the names that get no program."""
    families: tuple[Family, ...]
    """The first that matches a name applies."""


@dataclass(frozen=True, order=True)
class Program:
    function: str
    text: str
    inputs: str
    """The kind of input, as inputs.py names it."""
    option: str = ""
    """The optional parameter that it passes."""

    @property
    def words(self) -> list[str]:
        """The variables and functions that it names."""
        return sorted({*re.findall(r"(?<![\w.'])[A-Za-z_]\w*\b(?!=)", self.text)})

    @property
    def draws(self) -> bool:
        """Whether its result is random numbers, which initial weights are too."""
        is_seeding = self.function.startswith("jax.random.")
        is_seeding |= self.function.endswith(("noise", "noisy_sgd"))
        drawing = (re.fullmatch(r"key|.*_(weights|keys|call)", x) for x in self.words)
        return is_seeding or any(drawing)


def read_patterns(root: Path) -> Patterns:
    path = root / FOLDER / "patterns.toml"
    return schema.load(Patterns, files.read_toml(path), path)


def digest(root: Path) -> str:
    """Return the digest of all that decides the programs, apart from comments and layout."""
    parts = [
        repr(files.read_toml(path)) if path.suffix == ".toml" else files.read_text(path)
        for path in (root / FOLDER / name for name in _SOURCES)
    ]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


class Fingerprints:
    """Gives each program a digest that an edit changes only if the program runs the edited code."""

    def __init__(self, root: Path) -> None:
        runner, inputs, helpers = (
            ast.parse(files.read_text(root / FOLDER / x)) for x in _SOURCES[:3]
        )
        self._shared = hashlib.sha256(f"{_code(runner)} {_code(inputs)}".encode()).hexdigest()
        functions = [x for x in helpers.body if isinstance(x, ast.FunctionDef)]
        self._code = {each.name: _code(each) for each in functions}
        self._uses = {
            each.name: {x.id for x in ast.walk(each) if isinstance(x, ast.Name)}
            for each in functions
        }

    def __call__(self, program: Program) -> str:
        used = {"fixed", *program.words} & self._code.keys()
        while more := {y for x in used for y in self._uses[x]} & self._code.keys() - used:
            used |= more
        parts = [self._shared, program.text, program.inputs, *map(self._code.get, sorted(used))]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _code(node: ast.AST) -> str:
    return re.sub(r'(?s)""".*?"""', "", ast.unparse(node))


def _matches(globs: str, name: str) -> bool:
    """Whether one of the globs matches the name, or what follows one of its dots."""
    return any(fnmatchcase(name, x) or fnmatchcase(name, f"*.{x}") for x in globs.split())


def _look_up(table: Mapping[str, T], name: str) -> T | None:
    return next((value for globs, value in table.items() if _matches(globs, name)), None)


def merged(newest_first: Iterable[Sequence[Name]]) -> list[Name]:
    """Return every name of any line, with its newest signature that shows its parameters."""
    found: dict[str, Name] = {}
    for each in itertools.chain.from_iterable(newest_first):
        new = found.setdefault(each.name, each)
        optional = tuple(dict.fromkeys(new.optional + each.optional))
        required = new.required if new.required or new.optional else each.required
        found[each.name] = replace(new, required=required, optional=optional)
    return [found[name] for name in sorted(found)]


def aliases(names: Sequence[Name]) -> dict[str, str]:
    """Return the names that a library takes from JAX or from itself, each with the original.

    JAX's own names all get programs, since two that are one object now may once have been two.
    """
    of_libraries = (each for each in names if not each.name.startswith("jax."))
    return {x.name: x.first_name for x in of_libraries if x.first_name != x.name}


def _family(patterns: Patterns, name: Name) -> Family | None:
    fitting = (
        x for x in patterns.families if name.kind in x.kinds and _matches(x.names, name.name)
    )
    return next(fitting, None)


def reason_to_leave_out(patterns: Patterns, name: Name) -> str | None:
    for reason, globs in patterns.left_out.items():
        if _matches(globs, name.name):
            return reason
    if not (family := _family(patterns, name)):
        return _CLASSES
    return family.otherwise if family.otherwise and not _look_up(family.calls, name.name) else None


def uncovered(
    patterns: Patterns, names: Sequence[Name], covered: set[str]
) -> dict[str, tuple[str, ...]]:
    """Return, by reason, the names of which no program gave a result."""
    originals, found = aliases(names), dict[str, tuple[str, ...]]()
    for each in names:
        if each.name not in covered and each.name not in originals:
            reason = reason_to_leave_out(patterns, each) or _UNFIT
            found[reason] = (*found.get(reason, ()), each.name)
    return dict(sorted(found.items()))


def generate(patterns: Patterns, names: Sequence[Name]) -> list[Program]:
    originals, found = aliases(names), list[Program]()
    for name in names:
        family = _family(patterns, name)
        if family and name.name not in originals and not reason_to_leave_out(patterns, name):
            found += _programs(family, name)
    return found


def _arguments(family: Family, name: Name) -> str:
    arrays, given = itertools.cycle("xyz"), []
    for parameter in name.required:
        value = _look_up(family.parameters, parameter.rstrip("=")) or next(arrays)
        given.append(parameter + value if parameter.endswith("=") else value)
    return ", ".join(given)


def _programs(family: Family, name: Name) -> Iterator[Program]:
    calls = _look_up(family.calls, name.name) or (_arguments(family, name),)
    inputs = _look_up(family.fewer_inputs, name.name) or family.inputs
    operands = _look_up(family.operands, name.name) or "x"

    def program(form: str, arguments: str, option: str = "") -> Program:
        text = form.format(f=name.name, arguments=arguments, operands=operands)
        return Program(name.name, text, family.inputs[0], option)

    for call in calls:
        first, *others = [call] if "{f}" in call else family.forms
        plain = program(first, call)
        takes_arrays = _ARRAYS.intersection(plain.words)
        yield from (replace(plain, inputs=x) for x in inputs[: None if takes_arrays else 1])
        yield from (program(form, call) for form in others)
    for parameter in name.optional if "{f}" not in calls[0] else ():
        for value in _look_up(family.options, parameter) or ():
            arguments = ", ".join(filter(None, [calls[0], f"{parameter}={value}"]))
            yield program(family.forms[0], arguments, parameter)
