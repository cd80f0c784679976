"""The smallest change that repairs a fault, as a command for the environment's own installer."""

import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jaxlock import api, measured
from jaxlock._util.versions import allows
from jaxlock.api import Release, release_sets
from jaxlock.api.paths import is_unsupported
from jaxlock.catalog import Catalog
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.doctor import layers, versions
from jaxlock.diagnosis.doctor.libraries import Library
from jaxlock.diagnosis.fix import Fix, Install, Repair
from jaxlock.diagnosis.privacy import shell_path
from jaxlock.diagnosis.stack import Stack
from jaxlock.faults import preference
from jaxlock.record import name_in


@dataclass(frozen=True)
class Remedies:
    stack: Stack
    libraries: Sequence[Library]
    here: int
    """The installed release of JAX."""

    @cached_property
    def _faults(self) -> set[tuple[str, bool, str, int]]:
        """Each library's uses that fail somewhere: whether on import, of what, and where."""
        uses = ((library.name, use) for library in self.libraries for use in library.uses)
        failing = (pair for pair in uses if pair[1].failing and not is_unsupported(pair[1].file))
        return {(name, use.at_import, use.symbol.name, use.failing) for name, use in failing}

    @cached_property
    def _installable(self) -> int:
        """The releases that have a jaxlib for this Python, and support this accelerator."""
        index, stack = api.load(), self.stack
        extras = {plugin.split("-")[1] for plugin in stack.plugins}
        if "libtpu" in stack.versions:
            extras.add("tpu")
        offered = index.where(lambda x: not x.yanked and extras <= set(x.extras))
        return offered & index.where(stack.can_install_jaxlib)

    def best(self, among: int, broken: Collection[str | None] = ()) -> Release | None:
        """Return the release that breaks least, then the nearest. `broken` ones must import.

        Among the releases of one line's series that break as little, one without an uncured fault
        is preferred.
        """
        index = api.load()

        def cost(release: Release) -> tuple[int, ...]:
            bit = index.bit(release.version)
            faults = [
                at_import
                for name, at_import, _, failing in self._faults
                if failing & bit and (not failing & self.here or (at_import and name in broken))
            ]
            refusing = sum(not library.declared & bit for library in self.libraries)
            return sum(faults), refusing, bool(faults), release_sets.distance(bit, self.here)

        costs = {release.version: cost(release) for release in index.among(among)}
        if not (ranked := sorted(costs, key=costs.__getitem__)):
            return None
        alike = (x for x in ranked if costs[x][:-1] == costs[ranked[0]][:-1])
        near = (x for x in alike if advice.line_near(x) == advice.line_near(ranked[0]))
        return index.release(preference.sounder_first(near, Catalog())[0])

    def line(self, among: int, broken: Collection[str | None] = ()) -> str | None:
        """Return the best line among these releases."""
        best = self.best(among & api.load().where(lambda x: x.version in advice.lines()), broken)
        return best.version if best else None

    def move(self, among: int, broken: Collection[str | None] = ()) -> list[str]:
        """Return the requirements that take JAX to the best installable one of these releases."""
        stack = self.stack
        if not (release := self.best(among & self._installable, broken)):
            return []
        jaxlib = versions.jaxlib_for(release)
        needs = [f"jax=={release.version}", *(f"{x}=={jaxlib}" for x in ("jaxlib", *stack.plugins))]
        for name, bound in release.requires.items():
            accelerator = name.startswith(("libtpu", "nvidia"))
            if accelerator and name in stack.versions and not allows(bound, stack.versions[name]):
                needs.append(name + bound)
        return needs + versions.numerical_caps(stack, release.version, jaxlib)

    def why_jax_moves(self, among: int, broken: Collection[str | None]) -> str | None:
        """Return a sentence on other code that the same move of JAX cures, if it breaks less."""
        if not (release := self.best(among & self._installable, broken)):
            return None
        there = api.load().bit(release.version)
        cured, spoilt = list[tuple[str, str]](), 0
        for library in (each for each in self.libraries if each.name not in broken):
            for use in (each for each in library.uses if not is_unsupported(each.file)):
                if use.failing & self.here and not use.failing & there:
                    cured.append((library.name, use.symbol.name))
                elif use.failing & there and not use.failing & self.here:
                    spoilt += bool(library.declared & there)  # or the installer replaces it too
        if len(cured) <= spoilt:
            return None
        (name, symbol), count = Counter(cured).most_common(1)[0]
        places = f"{count} places" if count > 1 else "one place"
        return (
            f"The fix moves JAX, since another release of the library would cure only this error: "
            f"{name} uses {symbol} in {places}, which needs jax {release.version} too."
        )

    def repair(self, module: str | None = None) -> Repair:
        """Return the search by trial, with the import that fails as its command if there is one."""
        python = str(self.stack.env.python) if self.stack.env else None
        return Repair(python, ("python", "-c", f"import {module}")) if module else Repair(python)

    def tested_release(self, package: str | None) -> list[str]:
        """On a line's JAX, return the pin of a release that was tested, as the smaller change."""
        results = measured.results(package or "", self.stack.jax)
        tested = results and results.best
        differs = tested and tested != self.stack.versions.get(package or "")
        return [f"{package}=={tested}"] if differs else []

    def installing(self, needs: Iterable[str]) -> Fix | None:
        """Return the fix that brings these requirements into the user's environment."""
        wanted = list(dict.fromkeys(needs))
        if not wanted:
            return None
        if self.stack.env and layers.would_move_a_pin(self.stack.env, wanted):
            return layers.undoing(self.stack.env)
        # An installer leaves alone what it is not asked for, even where that no longer fits.
        named = {name_in(each) for each in wanted}
        for name, version in filter(None, map(_highest_allowed, wanted[:])):
            for other in self.stack.distributions.keys() - named - {"jax", "jaxlib"}:
                if not allows(self.stack.demands(other, name).get(name, ""), version):
                    wanted.append(other)
                    named.add(other)
        return Install((*wanted,), self._installer(wanted))

    def _installer(self, wanted: list[str]) -> str:
        env = self.stack.env
        if self.stack.conda and not any(re.search(r"\[|^(jax-|nvidia|libtpu)", x) for x in wanted):
            where = f" -p {shell_path(str(env.prefix))}" if env else ""
            return f"conda install -c conda-forge{where}"
        if not env:
            return "pip install"
        default = Path(shutil.which("python") or "")
        same = default.parent == env.python.parent and default.samefile(env.python)
        python = "python" if same else shell_path(str(env.python))
        jax = self.stack.distributions.get("jax")
        # uv does not see the packages below a layer, and would install them again.
        made_by_uv = not env.base and jax and "uv" in jax.text("INSTALLER") and shutil.which("uv")
        if "pip" in self.stack.versions and not made_by_uv:
            return f"{python} -m pip install"
        return f"uv pip install --python {python}"


def _highest_allowed(requirement: str) -> tuple[str, str] | None:
    """Return the package, and the highest version that a pin or a cap lets in."""
    if pinned := re.fullmatch(r"([\w-]+)==([\d.]+)", requirement):
        return pinned[1], pinned[2]
    if capped := re.fullmatch(r"([\w-]+)<((?:\d+\.)*)(\d+)", requirement):
        return capped[1], f"{capped[2]}{max(int(capped[3]) - 1, 0)}.99"
    return None
