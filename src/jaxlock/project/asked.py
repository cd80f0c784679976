"""What one `init` is asked for: its flags, on top of what the project's lock remembers."""

from dataclasses import dataclass, replace
from pathlib import Path

from jaxlock._util import schema
from jaxlock.credentials import without_secrets
from jaxlock.project.attempts import Options
from jaxlock.project.read import tree
from jaxlock.project.read.survey import Survey, survey
from jaxlock.project.store import STATE, logins
from jaxlock.project.store.state import Choices, State, Terms
from jaxlock.requirement import COMMAND_LINE, from_command_line, optional_sets

_NOTHING_YET = State(Terms("none", "0"), (), "")


@dataclass(frozen=True)
class Asked:
    survey: Survey
    choices: Choices
    state: State
    """Has what a later `init` keeps. Its terms and its results are still to be filled in."""

    def is_met_by(self, old: State) -> bool:
        """Whether a lock was made from the same files and flags."""
        digests = self.state.inputs, self.survey.digest(self.choices, with_secrets=True)
        same = all(
            getattr(logins.removed(old), name) == getattr(self.state, name)
            for name in ("added", "added_to", "removed")
        )
        return same and old.inputs in digests and old.sets.keys() == self.state.sets.keys()


def read(root: Path, options: Options, old: State | None, every_set: bool = False) -> Asked:
    before = old or _NOTHING_YET
    choices = schema.load(Choices, before.choices | schema.plain(options.choices), STATE)
    lists = options.lists or [root / name for name in before.lists]
    added = [*dict.fromkeys([*before.added, *options.extra])]
    found = survey(root, lists, added, before.added_to)
    declared = {each.name for each in found.requirements if each.file != COMMAND_LINE}
    if old and not old.targets:  # it was repaired from a record alone
        added = [name for name in added if name not in declared]
        found = survey(root, lists, added)
    named = optional_sets(options.extras, options.groups)
    found.require_sets(named)
    sets = [name for name in found.optional_sets if every_set or name in (*before.sets, *named)]
    declared -= {from_command_line(text).name for text in options.extra}
    removed = tuple(each for each in before.removed if each.split()[-1] in declared)
    found = found.choosing(sets, removed)
    state = replace(
        _NOTHING_YET,
        inputs=found.digest(choices),
        choices=schema.plain(choices),
        lists=tuple(tree.shown(path, root) for path in lists),
        added=tuple(dict.fromkeys(map(without_secrets, added))),
        sets=dict.fromkeys(sets, ()),
        added_to=before.added_to,
        removed=removed,
        variables=before.variables,
    )
    return Asked(found, choices, state)
