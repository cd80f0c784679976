"""The variables that an import statement sets, and what each stands for."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

Import = ast.Import | ast.ImportFrom


class Binding(NamedTuple):
    statement: Import
    alias: ast.alias
    name: str
    """The variable that it sets."""
    path: str
    """What that stands for: `jax` for `import jax.numpy`."""
    imported: str


def bindings(statement: Import) -> Iterator[Binding]:
    for alias in statement.names:
        if isinstance(statement, ast.ImportFrom):
            full = f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
            yield Binding(statement, alias, alias.asname or alias.name, full, full)
        else:
            path = alias.name if alias.asname else alias.name.partition(".")[0]
            yield Binding(statement, alias, alias.asname or path, path, alias.name)
