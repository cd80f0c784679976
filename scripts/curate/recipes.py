"""Gives each release of JAX that is not a line a recipe, or the reason why it can have none."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from packaging.version import Version

from jaxlock import platforms
from jaxlock._util.console import say
from jaxlock._util.versions import release_of
from jaxlock.any_release import authoring, locking
from jaxlock.catalog.recipe import Conda, Hold, Recipe, Shelf, digest_of
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.record import Record, name_in
from jaxlock.registry import sources
from jaxlock.registry.releases import ReleaseCache
from scripts import curate, derived_files, prove, whole_folder
from scripts.curate import draft
from scripts.pipeline.envs import Envs, Line, TargetName
from scripts.pipeline.refusals import Tally
from scripts.pipeline.repository import Repository

_NO_JAXLIB = "Neither PyPI nor conda-forge has a jaxlib of its time."
_ONLY_OLD_PYTHON = "Its jaxlib can be had only for a Python that is too old for the smoke tests."


def missing(repository: Repository) -> list[str]:
    """Return the final releases that nothing is known of, oldest first.

    One that is newer than every line is to become a line, so it is not among them.
    """
    catalog = repository.catalog
    known, newest = {*catalog.releases(), *catalog.shelf.unavailable()}, catalog.lines()[0]
    every = map(Version, ReleaseCache(sources.public()).all_releases("jax"))
    final = (x for x in every if x < Version(newest) and not (x.is_prerelease or x.is_postrelease))
    return [str(each) for each in final if str(each) not in known]


def lacking_holds(repository: Repository) -> list[str]:
    """Return the recipes with a known fault that another version of a package would cure."""
    shelf = repository.catalog.shelf
    return [jax for jax in shelf.releases() if authoring.targets_to_hold(shelf.recipe(jax))]


def curate_each(repository: Repository, releases: Iterable[str]) -> Tally:
    """Make these recipes, and give any other the holds that the known faults now ask for.

    Each recipe is written at once, so a killed run resumes.
    """
    tally, curator = Tally(), Curator(repository, ReleaseCache(sources.public()))
    for jax in releases:
        tally.attempt(f"jax {jax}", partial(curator.publish, jax))
    for jax in lacking_holds(repository):
        tally.attempt(f"jax {jax}'s holds", partial(curator.add_holds, jax))
    with repository.writing():
        derived_files.write(repository)
    return tally


@dataclass
class Curator:
    repository: Repository
    index: ReleaseCache
    refused: set[str] = field(default_factory=set)
    """The targets that the index has refused in this run."""

    def publish(self, jax: str) -> str:
        """Write the release's recipe or its reason, and return which it was."""
        found = self.find(jax)
        self.write(jax, found)
        return f"cannot be installed. {found}" if isinstance(found, str) else "recipe"

    def add_holds(self, jax: str) -> str:
        """Pin a recipe's faulty accelerators again, with no test, and return the new holds."""
        shelf = self.repository.catalog.shelf
        old = recipe = shelf.recipe(jax)
        conda = shelf.conda(old)
        for target in authoring.targets_to_hold(old):
            recipe = authoring.with_holds(recipe, conda, target, self.index)
        self.write(jax, (recipe, conda))
        return ", ".join(hold.requirement for hold in recipe.holds if hold not in old.holds)

    def write(self, jax: str, found: tuple[Recipe, Conda] | str) -> None:
        shelf = self.repository.catalog.shelf
        with self.repository.writing():
            others = (shelf.recipe(name) for name in shelf.releases() if name != jax)
            recipes = [(each, shelf.conda(each)) for each in others]
            reasons = {name: why for name, why in shelf.unavailable().items() if name != jax}
            if not isinstance(found, str):
                recipes.append(found)
            elif jax in shelf.releases():  # users depend on it, and a mirror may still serve it
                raise JaxlockError(f"jax {jax} keeps its old recipe. {found}")
            else:
                reasons[jax] = found
            whole_folder.replace(shelf.folder, Shelf.texts(recipes, reasons))

    def find(self, jax: str) -> tuple[Recipe, Conda] | str:
        envs, every = self.repository.envs, self.index.all_releases("jax")
        if jax in envs.lines:
            raise UsageError(f"jax {jax} is a line", "Leave --recipe out.")
        if jax in every and every[jax].is_yanked:
            return "It was yanked."
        # The API index has looked already, and many of these releases no longer even build.
        indexed = self.repository.indexed_releases().get(jax)
        if indexed and not indexed.imported:
            return _NO_JAXLIB
        try:
            first = draft.draft(envs, jax, None)
        except draft.NoJaxlib as error:
            return _ONLY_OLD_PYTHON if error.for_old_python else _NO_JAXLIB
        # The accelerators are pinned afterwards, with no test.
        only_cpu = replace(first, targets=("cpu",), instead={})
        try:
            line, records, _ = curate.curated(self.repository, jax, only_cpu, afresh=True)
        except curate.DoesNotWork as error:
            if not first.from_conda:  # with its own jaxlib, the fault may well be the test's
                raise
            jaxlib, failure = error.record.first.versions["jaxlib"], error.failure
            test = failure.check.rpartition("::")[2]
            return f"With conda-forge's jaxlib {jaxlib}, {test} fails: {failure.error}."
        return self.recipe(
            jax, replace(line, targets=first.targets, instead=first.instead), records["cpu"]
        )

    def recipe(self, jax: str, line: Line, cpu: Record) -> tuple[Recipe, Conda]:
        trying, here = self.repository.with_line(jax, line), platforms.current()
        proof = prove.completed(cpu, None, trying).platforms[here]
        say(f"Pinning the targets of jax {jax}")
        accelerators = (target for target in line.targets if target != "cpu")
        plans = {str(t): self.plan(trying.envs, jax, t, cpu) for t in accelerators}
        recipe, conda = authoring.recipe_of(self.as_users_get_it(cpu), plans, self.index)
        for name, target in recipe.targets.items():
            self.refused |= {name for lock in target.platforms.values() if not lock.files}
        lacking = {str(each.target): each.reason for each in line.absent if not each.platform}
        holds = (*(Hold(x.requirement, x.check, x.error) for x in line.holds), *recipe.holds)
        absent = dict(sorted((lacking | recipe.absent).items()))
        return replace(recipe, proofs={here: proof}, holds=holds, absent=absent), conda

    def as_users_get_it(self, cpu: Record) -> Record:
        """Return the record that its versions alone give, which must have the tested files."""
        locks = {}
        for platform, tested in cpu.platforms.items():
            versions = {wheel.name: wheel.version for wheel in tested.wheels}
            locks[platform] = locking.solve(
                cpu.request, platform, tested.conda, versions, self.index, complete=True
            )
        here = platforms.current()
        if digest_of(locks[here].packages) != digest_of(cpu.on(here).packages):
            odd = {x.filename for x in locks[here].wheels} ^ {
                x.filename for x in cpu.on(here).wheels
            }
            raise JaxlockError(
                f"the versions of jax {cpu.line} give other files than were tested: "
                + ", ".join(sorted(odd))
            )
        return replace(cpu, platforms=locks)

    def plan(self, envs: Envs, jax: str, target: TargetName, cpu: Record) -> authoring.Plan:
        job, line = envs.jobs(jax)[target], envs.lines[jax]
        own = tuple(each for each in job.request.pypi if each not in cpu.request.pypi)
        # The extra of jax 0.4.35 names the jaxlib before its own.
        plugin = f"jax-{target}-plugin[with-cuda]=={line.jaxlib or jax}"
        direct = tuple(plugin if each.startswith("jax[cuda") else each for each in own)
        held = self.neighbours_holds(envs, jax, target)
        ways = [*dict.fromkeys((*x, *more) for more in (held, ()) for x in (own, direct))]
        driver, refused = envs.driver(target), target in self.refused
        return authoring.Plan(ways, job.platforms, job.request.glibc, driver, refused)

    def neighbours_holds(self, envs: Envs, jax: str, target: TargetName) -> tuple[str, ...]:
        """Return what the lines on either side hold on this target, where that may apply here.

        An exact pin stands for one bad release, so it applies if both cutoffs give that release.
        A hold for a known fault is left out, since each recipe gets its own from the ledger.
        """
        ordered = sorted(envs.lines, key=release_of)
        position, cutoff = ordered.index(jax), envs.lines[jax].cutoff

        def newest(requirement: str, day: datetime.date | None) -> list[str]:
            every = self.index.all_releases(name_in(requirement)).values()
            return [each.version for each in every if each.is_within(day)][-1:]

        held = (
            hold.requirement
            for name in ordered[max(position - 1, 0) : position + 2]
            for hold in envs.lines[name].holds
            if target in hold.targets and not hold.check.startswith(authoring.FAULT_CHECK)
            if "==" not in hold.requirement
            or newest(hold.requirement, cutoff) == newest(hold.requirement, envs.lines[name].cutoff)
        )
        return tuple(dict.fromkeys(held))
