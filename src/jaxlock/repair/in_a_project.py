"""Makes a change in a project's lock, since its next install would undo one in the environment."""

from pathlib import Path

from jaxlock import environment, platforms
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.fix import Relock
from jaxlock.errors import JaxlockError
from jaxlock.install import temporary
from jaxlock.project import changes as lock_changes
from jaxlock.project.lock import lock
from jaxlock.project.requirements import read_requirements
from jaxlock.project.settle import Choices
from jaxlock.project.store import folder, owner
from jaxlock.project.store.state import Project
from jaxlock.repair import installers
from jaxlock.repair.copies import Copy
from jaxlock.repair.installers import Remedy
from jaxlock.repair.packages import Unavailable
from jaxlock.repair.report import Move
from jaxlock.repair.runs import Result, Runs
from jaxlock.requirement import is_lines_own
from jaxlock.run import project_environment


def remedy(runs: Runs, changes: list[Move], root: Path) -> Remedy:
    """Return the change as `init` makes it. Raises Unavailable unless the command then passes."""
    env, sources, here = runs.packages.env, runs.packages.index.sources, platforms.current()
    old = folder.open_project(root)
    line = next((each.after for each in changes if each.name == "jax"), None)
    if line and not Catalog().find(line):
        raise Unavailable(f"jaxlock cannot lock jax {line}")
    others = [each for each in changes if not is_lines_own(each.name)]
    pins = [f"{each.name}=={each.after}" for each in others]
    try:
        asked = read_requirements(root, old.state, choices=Choices(line), added=pins)
        new = (locked := lock(asked, None, old, sources)).project
    except JaxlockError as error:
        raise Unavailable(str(error)) from None
    if not new:
        raise Unavailable("no line fits the project with them")
    before, after = old.versions(here), new.versions(here)
    reasons = {each.name: each.reason for each in changes}
    made = [
        Move(x.name, x.before, x.after, reasons.get(x.name, ""))
        for x in lock_changes.between(before, after)
    ]
    sets = [*noted.sets] if (noted := owner.read(env.prefix)) else []
    with temporary.installed(new.record(env.target(), sets), new.state.urls(sets), sources) as base:
        # The project's own package and its settings come from the environment that it has now.
        copy = Copy(env, runs.copy.env.prefix.with_name("locked"), base).holding({})
        result = runs.in_another(copy, made, "Running the command on the new lock")
    if not result.passes:
        raise Unavailable(f"on that lock it fails: {result.error}")

    overruled = (x for x in locked.settlement.wanted if x.note and x.name in reasons)
    runs.report.notes += (x.with_note for x in overruled if x.location.path)

    def write(project: Project) -> None:
        with folder.claimed(root):
            folder.write(root, project)
        for _ in project_environment.update_existing(root, (), sources):
            pass

    def apply() -> Result:
        if folder.open_project(root) != old:
            raise JaxlockError("the lock was changed meanwhile", "Run this again.")
        result = None
        try:
            write(new)
            updated = environment.inspect(project_environment.stable_path(env.prefix))
            result = installers.run_as_installed(runs, updated, made)
        finally:
            if not (result and result.passes):
                write(old)
        return result

    back = Relock(
        line and old.state.terms.line, tuple(f"{x.name}=={x.before}" for x in others if x.before)
    )
    added = [each.name for each in others if not each.before]
    undo = [back.command()] * bool(back.line or back.requirements)
    undo += [f"jaxlock remove {' '.join(added)}"] * bool(added)
    return Remedy(made, Relock(line, (*pins,)).command(), " && ".join(undo), apply)
