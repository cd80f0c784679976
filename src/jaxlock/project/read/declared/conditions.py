"""Turns the condition of an `if` in setup.py into environment markers."""

import ast
from typing import NamedTuple

_VARIABLES = {
    "sys.platform": "sys_platform",
    "os.name": "os_name",
    "platform.system()": "platform_system",
    "platform.machine()": "platform_machine",
}
#: Each comparison, with its opposite.
_OPERATORS: dict[type, tuple[str, str]] = {
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
    ast.Lt: ("<", ">="),
    ast.LtE: ("<=", ">"),
    ast.Gt: (">", "<="),
    ast.GtE: (">=", "<"),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
}


class Condition(NamedTuple):
    """Two markers, since their syntax has no `not`. Both are empty if only a run would tell."""

    holds: str = ""
    fails: str = ""

    @property
    def opposite(self) -> "Condition":
        return Condition(self.fails, self.holds)


def read(test: ast.expr) -> Condition:
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return read(inner).opposite
        case ast.BoolOp(ast.And(), parts):
            return all_of([*map(read, parts)])
        case ast.BoolOp(ast.Or(), parts):
            return all_of([read(part).opposite for part in parts]).opposite
        case ast.Call(ast.Attribute(subject, "startswith"), [ast.Constant(str(start))]):
            if ast.unparse(subject) == "sys.platform":  # `win` is a part of `darwin` too
                return _compared(subject, ast.Eq(), {"win": "win32"}.get(start, start))
        case ast.Compare(ast.Constant(str(part)), [ast.In() | ast.NotIn() as operator], [subject]):
            if name := _VARIABLES.get(ast.unparse(subject)):
                return Condition(*(f"{part!r} {x} {name}" for x in _OPERATORS[type(operator)]))
        case ast.Compare(subject, [operator], [value]) if type(operator) in _OPERATORS:
            try:
                return _compared(subject, operator, ast.literal_eval(value))
            except (ValueError, TypeError):
                pass
    return Condition()


def all_of(parts: list[Condition]) -> Condition:
    if not all(part.holds for part in parts):
        return Condition()
    holds, fails = zip(*parts, strict=True) if parts else ((), ())
    return Condition(" and ".join(f"({x})" for x in holds), " or ".join(f"({x})" for x in fails))


def _compared(subject: ast.expr, operator: ast.cmpop, value: object) -> Condition:
    text, among = ast.unparse(subject), isinstance(operator, ast.In | ast.NotIn)
    name = _VARIABLES.get(text)
    if name and among and isinstance(value, tuple | list | set):
        value = " ".join(sorted(map(str, value)))
    elif text.startswith("sys.version_info") and isinstance(value, tuple) and not among:
        # The whole of version_info is greater than its own first two numbers.
        whole = text == "sys.version_info" or len(value) > 2
        name = "python_full_version" if whole else "python_version"
        value = ".".join(map(str, value))
    if not name or not isinstance(value, str):
        return Condition()
    return Condition(*(f"{name} {x} {value!r}" for x in _OPERATORS[type(operator)]))
