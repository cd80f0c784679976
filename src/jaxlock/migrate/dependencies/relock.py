"""Locks a repository as it is before a migration, and as it will be after it."""

from collections.abc import Mapping
from dataclasses import replace

from jaxlock import platforms
from jaxlock.catalog import Catalog, full_target
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.migrate.dependencies.pins import Pins
from jaxlock.project.lock import Locked, LockOptions, lock
from jaxlock.project.requirements import read_requirements
from jaxlock.project.settle import Choices
from jaxlock.project.solve import pythons
from jaxlock.project.store.state import Project
from jaxlock.registry.sources import Sources
from jaxlock.trial.runner import Command, NoVerdict


def lock_before(check: Command, line: str | None, sources: Sources) -> Project:
    """Lock a repository that has no lock, on a line where its check passes."""
    try:
        requirements = read_requirements(check.root, None, choices=Choices(line, "cpu"))
        options = LockOptions(replace(check, folder=None))
        project = lock(requirements, None, None, sources, options).project
    except (UsageError, NoVerdict):
        raise
    except JaxlockError as error:
        raise JaxlockError(f"the check must pass before the move, but {error}", error.tip) from None
    assert project  # with a check, a line is found or an error is raised
    return project


def lock_after(
    old: Project, line: str, pins: Pins, variables: Mapping[str, str], sources: Sources
) -> Locked:
    """Lock the edited files on a line. A moved pin that does not solve moves again, to the lock."""

    def attempt() -> Locked:
        state = old.state.with_added_texts(pins.moved_on_the_command_line())
        state = replace(state, variables={**variables}, choices=_choices(old, line))
        edited = {each.path: each.content() for each in pins.code.edited()}
        requirements = read_requirements(pins.code.scope.root, state, edited=edited)
        return lock(requirements, line, old, sources)

    locked = attempt()
    assert locked.project
    solved = locked.project.versions(platforms.current())
    relaxed = {each.name for each in locked.settlement.wanted if each.note and not each.left_out}
    others = {
        n: solved[n] for n, v in pins.versions.items() if n in relaxed and solved.get(n, v) != v
    }
    if not others:
        return locked
    pins.move_to(others)
    return attempt()


def _choices(old: Project, line: str) -> dict[str, str]:
    """Return the user's overrides, as far as they make sense on the new line."""
    choices, catalog = dict(old.state.choices), Catalog()
    if line == old.state.terms.line:
        return choices
    choices.pop("cutoff", None)
    if "line" in choices:
        choices["line"] = line
    if choices.get("python") not in pythons.possible(catalog.outline(line)):
        choices.pop("python", None)
    if full_target(choices.get("target", "cpu")) not in catalog.targets(line):
        del choices["target"]
    return choices
