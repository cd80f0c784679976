"""Turns the versions that were found into a command for pip or uv, and runs that for `--fix`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlock import environment
from jaxlock._util import process
from jaxlock.diagnosis.fix import Install
from jaxlock.diagnosis.privacy import shell_path
from jaxlock.environment import Distribution, Environment
from jaxlock.errors import JaxlockError
from jaxlock.repair import backup
from jaxlock.repair.copies import OUTSIDE_SITE_PACKAGES, Copy
from jaxlock.repair.packages import Packages
from jaxlock.repair.report import Move
from jaxlock.repair.runs import Result, Runs
from jaxlock.resolve import uv


@dataclass(frozen=True)
class Remedy:
    """A change that has been run, in the terms of the tool that is to make it."""

    changes: list[Move]
    command: str
    undo: str
    apply: Callable[[], Result]
    """Makes the change and runs the user's command. It takes the change back unless that passes."""


def _uses_uv(packages: Packages) -> bool:
    installed, env = packages.installed, packages.env
    by_uv = sum("uv" in each.text("INSTALLER") for each in installed.values())
    # uv does not see the packages below a layer, and would install them again.
    return "pip" not in installed or (by_uv * 2 > len(installed) and not env.base)


def with_pip_or_uv(runs: Runs, changes: list[Move]) -> Remedy:
    packages, env = runs.packages, runs.packages.env
    python, is_uv = shell_path(str(env.python)), _uses_uv(packages)
    tool = "uv pip {} --python " + python if is_uv else python + " -m pip {}"
    install, uninstall = (tool.replace("{}", x, 1) for x in ("install", "uninstall"))

    def installing(pins: Iterable[str]) -> str:
        return Install((*pins,), f"{install} --no-deps").command()

    pins = [f"{each.name}=={each.after}" for each in changes]
    # A package of the system's stays where it is, behind the new one.
    own = {name for name, x in packages.installed.items() if x.info.parent == env.site_packages}
    before = [f"{each.name}=={each.before}" for each in changes if each.name in own]
    added = [each.name for each in changes if each.name not in own]
    back = [installing(before)] * bool(before)
    back += [" ".join([uninstall, *["-y"] * (not is_uv), *added])] * bool(added)

    def run_the_installer(inherited: Sequence[int]) -> None:
        sources = packages.index.sources
        if is_uv:
            words = ["pip", "install", f"--python={env.python}", *uv.build_options(sources)]
            uv.run([*words, "--no-deps", *pins], sources, check=True, keep_open=inherited)
        else:
            words = ["-m", "pip", "install", "--no-input", "--no-deps", *pins]
            process.run([env.python, *words], keep_open=inherited)

    def apply() -> Result:
        return applied(runs, changes, _touched(packages, changes), run_the_installer)

    return Remedy(changes, installing(pins), " && ".join(back), apply)


def _touched(packages: Packages, changes: list[Move]) -> Iterator[Path]:
    """Yield all that installing these releases may add, replace or delete."""
    env = packages.env
    for each in changes:
        old = packages.installed.get(each.name)
        if old and old.info.parent == env.site_packages:
            yield from _outermost_paths(old, env.site_packages)
        for path in packages.distribution(each.name, str(each.after)).files():
            top = path.partition("/")[0]
            yield env.prefix / path if top in OUTSIDE_SITE_PACKAGES else env.site_packages / top
    yield env.site_packages / "__pycache__"


def _outermost_paths(dist: Distribution, site: Path) -> Iterator[Path]:
    yield site / dist.info.name
    yield from (site / (x if x[:2] == ".." else x.partition("/")[0]) for x in dist.files())


def applied(
    runs: Runs,
    changes: list[Move],
    paths: Iterable[Path],
    run_the_installer: Callable[[Sequence[int]], None],
) -> Result:
    """Change the user's own environment, and keep that only if the command then passes."""
    env = runs.packages.env
    if not all(os.access(each, os.W_OK) for each in (env.prefix, env.site_packages)):
        raise JaxlockError(f"{env.prefix} is read-only", "Its owner can make the change.")
    with backup.undone_unless_kept(env, paths) as change:
        run_the_installer(change.inherited)
        result = run_as_installed(runs, env, changes)
        if result.passes:
            change.keep()
    return result


def run_as_installed(runs: Runs, env: Environment, changes: list[Move]) -> Result:
    """Run the command on what the user's environment now has. As a trial, it needs a copy."""
    copy = Copy(environment.inspect(env.python), runs.copy.env.prefix.with_name("installed"))
    return runs.in_another(copy.holding({}), changes, "Running the command again")
