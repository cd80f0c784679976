"""conda's environment.yml."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from jaxlock.errors import UsageError
from jaxlock.project.read import tree
from jaxlock.project.read.declared import conda_spec, listing
from jaxlock.requirement import Requirement


def read(path: Path, root: Path) -> Iterator[Requirement]:
    try:
        # Nodes keep their lines, and `3.10` stays a string.
        document = yaml.compose(tree.text(path), yaml.SafeLoader)
    except (yaml.YAMLError, UsageError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        why = f"it is not valid YAML at line {mark.line + 1}" if mark else "it is not YAML"
        raise tree.unreadable(path, root, why) from None
    file = tree.shown(path, root)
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


def _listed(node: yaml.Node | None, key: str) -> list[yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    values = (value for name, value in pairs if str(name.value).lower() == key)
    lists = (value for value in values if isinstance(value, yaml.SequenceNode))
    return [item for each in lists for item in each.value]
