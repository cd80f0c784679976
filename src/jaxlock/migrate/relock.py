"""Locks the migrated repository on the new line, in a copy of it."""

from collections.abc import Mapping
from dataclasses import replace

from jaxlock import platforms
from jaxlock.catalog import Catalog, full_target
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.migrate import copies
from jaxlock.migrate.pins import Pins
from jaxlock.project import init
from jaxlock.project.init import Outcome
from jaxlock.project.solve import pythons
from jaxlock.project.store import folder
from jaxlock.project.store.state import Choices, Project
from jaxlock.registry.sources import Sources
from jaxlock.trial.runner import Command, NoVerdict


def for_a_check(command: Command, line: str | None, sources: Sources) -> Project:
    """Lock a repository that is no project, as it is, on a line where its check passes."""
    options = init.Options(
        Choices(line, "cpu"),
        check=str(command.text),
        timeout=command.timeout,
        allow_write=command.allowed,
    )
    try:
        project = init.without_writing(command.root, options, sources)
    except (UsageError, NoVerdict):
        raise
    except JaxlockError as error:
        raise JaxlockError(f"the check must pass before the move, but {error}", error.tip) from None
    assert project  # with a check, a line is found or an error raised
    return project


def solve(
    old: Project, line: str, pins: Pins, variables: Mapping[str, str], sources: Sources
) -> tuple[Outcome, Project]:
    """If the pins that were moved do not solve together, they follow the lock."""

    def attempt() -> tuple[Outcome, Project]:
        state = replace(pins.in_state(old.state), inputs="", variables={**variables})
        state = replace(state, choices=_choices(old, line))
        contents = {each.path: each.content() for each in pins.code.edited()}
        with copies.edited_copy(pins.code.scope.root, contents) as copy:
            folder.write(copy, replace(old, state=state))
            return init.on_line(copy, line, sources)

    outcome, project = attempt()
    locked = project.versions(platforms.current())
    relaxed = {each.name for each in outcome.settlement.wanted if each.note and not each.left_out}
    others = {
        n: locked[n] for n, v in pins.versions.items() if n in relaxed and locked.get(n, v) != v
    }
    if not others:
        return outcome, project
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
