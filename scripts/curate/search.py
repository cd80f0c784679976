"""From a failing test to the package at fault, and to its nearest release that passes."""

import re
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.version import Version

from jaxlock._util.console import say
from jaxlock.compatibility import Failure
from jaxlock.environment import Environment
from jaxlock.record import name_in
from scripts.pipeline import edge_search
from scripts.pipeline.envs import Envs, Hold
from scripts.pipeline.workbench import Candidate, Selection, Workbench, is_fixed

_MOST_SUSPECTS = 3
#: A release further away than this belongs to another era.
_FURTHEST = 16


def hold_for(failure: Failure, bench: Workbench, envs: Envs) -> Hold | None:
    def passes(package: str, release: Candidate) -> bool:
        """It must also pass its own tests, or the cure would be another failure."""
        own = envs.stack.tests.get(package)
        tests = [Selection(failure.check), *([Selection("libraries", own)] if own else [])]
        failed = bench.trial(package, release, tests)
        say(f"  {package} {release.version}: {failed.error if failed else 'passes'}")
        return not failed

    def allowed(package: str) -> dict[str, Candidate]:
        return {c.version: c for c in bench.candidates(package) if c.declared}

    # What cured the same check on another line is the likeliest cure here.
    earlier = {h.requirement: h for x in envs.lines.values() for h in x.holds}
    for hold in (hold for hold in earlier.values() if hold.check == failure.check):
        package, bound = name_in(hold.requirement), Requirement(hold.requirement).specifier
        if hold.targets and package in bench.locked and bench.locked[package] not in bound:
            within = [release for version, release in allowed(package).items() if version in bound]
            if within and passes(package, within[-1]):
                return Hold(hold.requirement, hold.reason, failure.check, error=failure.error)

    log = bench.run(Selection(failure.check), {}).log
    for package in suspects(failure, log, bench.environment({}), envs)[:_MOST_SUSPECTS]:
        known, at = allowed(package), Version(bench.locked[package])
        older = [version for version in reversed(known) if Version(version) < at]
        newer = [version for version in known if Version(version) > at]
        rows = newer[:_FURTHEST], older[:_FURTHEST]
        if found := edge_search.nearest(rows, lambda v, p=package, k=known: passes(p, k[v])):  # type: ignore[misc]
            # Only an exact pin reaches past the cutoff.
            requirement = f"{package}{'==' if found in newer else '<='}{found}"
            reason = f"{package} {at} fails, and {found} is the nearest release that passes."
            return Hold(requirement, reason, failure.check, error=failure.error)
    return None


def suspects(failure: Failure, log: str, env: Environment, envs: Envs) -> list[str]:
    """Likeliest first: named by the error, deepest in the traceback, the subject of the test."""
    installed = env.importable()
    owner = {path: dist.name for dist in installed.values() for path in dist.files()}
    libraries = {path.rpartition("/")[2]: name for path, name in owner.items() if ".so" in path}

    def clues() -> Iterator[str]:
        for word in re.findall(r"[\w.-]*\w", failure.error):
            yield libraries.get(word, word)
        for path in reversed(re.findall(r"site-packages/([\w/.-]+\.py)", log)):
            yield owner.get(path, path.partition("/")[0])
        for package, words in envs.stack.tests.items():
            if any(word in failure.check for word in words.split(" or ")):
                yield package
        if failure.check.startswith("compilers/"):
            yield from (name for name in installed if name == "libtpu" or "-nvcc" in name)
        elif "cuda" in failure.check:  # these two call the driver, and may crash with none
            yield from (n for part in ("-cupti", "-cuda-runtime") for n in installed if part in n)
        else:
            yield from ("numpy", "scipy")

    return [name for name in dict.fromkeys(clues()) if name in installed and not is_fixed(name)]
