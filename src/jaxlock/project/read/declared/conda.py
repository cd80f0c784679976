"""conda's environment.yml."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxlock.errors import UsageError
from jaxlock.project.read import tree
from jaxlock.project.read.declared import conda_spec, listing
from jaxlock.requirement import Requirement


def is_environment(path: Path) -> bool:
    """Whether a YAML file of any name has the keys of one. Helm's and others' lists hold tables."""
    try:
        text = tree.text(path) if path.stat().st_size < 2**20 else ""
    except (UsageError, OSError):
        return False
    listed = re.search(r"(?m)^dependencies:", text)
    return bool(listed and re.search(r"(?m)^channels:|^ *- *(python|pip|jax|jaxlib)\b", text))


def read(path: Path, root: Path) -> Iterator[Requirement]:
    import yaml

    file = tree.shown(path, root)
    try:
        tree.require_no_conflict(text := tree.text(path), file)
        # Nodes keep their lines, and `3.10` stays a string.
        document = yaml.compose(text, yaml.SafeLoader)
    except UsageError as error:
        raise tree.unreadable(path, root, error) from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        why = f"it is not valid YAML at line {mark.line + 1}" if mark else "it is not YAML"
        raise tree.unreadable(path, root, why) from None
    for entry in _listed(document, "dependencies"):
        if isinstance(entry, yaml.ScalarNode):
            yield conda_spec.parse(entry.value, file, entry.start_mark.line + 1)
        elif not (pip := _listed(entry, "pip")):
            unread = Requirement("an entry", file, entry.start_mark.line + 1)
            yield unread.without("It cannot be read.")
        else:
            for item in pip:
                text = item.value if isinstance(item, yaml.ScalarNode) else "?"
                yield from listing.lines(text, path, root, item.start_mark.line + 1)


def _listed(node: Any, key: str) -> list[Any]:
    pairs = node.value if node and node.id == "mapping" else []
    values = (value for name, value in pairs if str(name.value).lower() == key)
    lists = (value for value in values if value.id == "sequence")
    return [item for each in lists for item in each.value]
