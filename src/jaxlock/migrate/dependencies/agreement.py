"""Finds where the user's files and the new line or lock still differ after the edits."""

from collections.abc import Collection, Iterator

from jaxlock.migrate.dependencies import accelerators, releases, spelling
from jaxlock.migrate.dependencies.pins import Pins
from jaxlock.migrate.report import Skipped
from jaxlock.project import staleness
from jaxlock.project.lock import Locked
from jaxlock.project.read import well_known
from jaxlock.project.read.declared import locks
from jaxlock.project.store.state import Project
from jaxlock.requirement import Requirement


def in_files(pins: Pins, is_locked: bool) -> Iterator[Skipped]:
    """Yield the edits that are left to the user. With no lock, only the given paths count."""
    inventory, scope, line = pins.inventory, pins.code.scope, pins.line
    for each in pins.unedited:
        if is_locked or scope.contains(inventory.root / each.location.path):
            how = pins.reworded[each]
            text = spelling.reworded(each, how)
            what = f"change it to `{text}`" if text else "remove it"
            if how.by_hand and not how.is_removed:
                what = f"line {line} has no such build, so choose one that keeps the accelerator"
            yield Skipped(each.place, f"`{spelling.shown(each)}` was not edited: {what}")
    in_files = [each for each in inventory.main if each.location.path]
    for text in pins.unplaced if in_files else ():
        yield Skipped(in_files[0].file, f"add `{text}`, which could not be written there")
    for each in locks.read(inventory.root, [x for x in inventory.root.iterdir() if x.is_file()]):
        if (
            each.name == "jax"
            and not each.allows(line)
            and scope.contains(inventory.root / each.file)
        ):
            yield Skipped(
                each.file, f"it still has {each.text}, so lock it again with its own tool"
            )


def with_python(pins: Pins, python: str) -> Iterator[Skipped]:
    """Yield each module that the user's own code imports, and that this Python no longer has."""
    inventory = pins.inventory
    for module in well_known.ONCE_IN_PYTHON.intersection(inventory.imports):
        is_lacking = module not in releases.SUPPLIERS and releases.is_lacking(module, python)
        if is_lacking and (file := inventory.importing_at_once(module)):
            yield Skipped(file, f"it imports {module}, which Python {python} does not have")


def given_up(locked: Locked, before: Collection[str]) -> list[Requirement]:
    """Return the requirements that a lock does not meet, less what the old one lacked too."""
    assert locked.project
    unmet = staleness.given_up(locked.survey.requirements, locked.project)
    written = {each.text for each in locked.survey.stated if not each.is_lines_own}
    return [x for x in unmet if x.text in written and (x.name in before or not x.left_out)]


def lost_accelerators(pins: Pins, locked: Locked, old: Project) -> Iterator[Skipped]:
    """Yield a requirement on a GPU or TPU for which only the old lock has a target."""
    assert locked.project
    for each in pins.inventory.main:
        kind = (accelerators.asked_by(each) or "")[:3]
        had, has = (any(t.startswith(kind) for t in x.records) for x in (old, locked.project))
        if kind and had and not has:
            why = "".join(f" {x.message}" for gap in locked.lacks for x in gap.reasons).rstrip(".")
            yield Skipped(
                each.place, f"the new lock has no target for `{each.text}`.{why}".rstrip(".")
            )
            return
