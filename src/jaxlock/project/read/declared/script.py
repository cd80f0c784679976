"""The header in which a script declares its own dependencies (PEP 723)."""

import re

from jaxlock import requirement
from jaxlock._util import files
from jaxlock.errors import UsageError
from jaxlock.project.read import tree
from jaxlock.requirement import Requirement


def read(source: str, file: str) -> list[Requirement] | None:
    """Return the header's requirements, or None if the script has no header."""
    if not (opening := re.search(r"(?m)^# /// script[ \t]*\n((?:#.*\n?)*)", source)):
        return None
    rows = [row.rstrip() for row in opening[1].splitlines()]
    try:
        if "# ///" not in rows:
            raise ValueError("it has no closing `# ///`")
        table = files.parse_toml("\n".join(row[1:] for row in rows[: rows.index("# ///")]))
        if not isinstance(entries := table.get("dependencies", []), list):
            raise ValueError("dependencies is not a list")
    except (ValueError, RecursionError) as error:
        message = f"cannot read the script header in {file}: {error}"
        raise UsageError(message, "Correct the lines after `# /// script`.") from None
    found = [
        requirement.parse(str(x), file, tree.line_of(source, f'"{x}"', f"'{x}'")) for x in entries
    ]
    if python := table.get("requires-python"):
        found.append(
            requirement.parse(f"python{python}", file, tree.line_of(source, "requires-py"))
        )
    return found
