"""The smallest change that mends a fault, as a command for the environment's own installer."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from jaxlock import api, compatibility
from jaxlock.api import Release
from jaxlock.diagnosis import pairs, ways
from jaxlock.diagnosis.finding import Finding, install, shell_path
from jaxlock.diagnosis.libraries import Library, on_the_side
from jaxlock.diagnosis.stack import Stack, allows
from jaxlock.record import name_in


def releases_for(finding: Finding) -> int:
    index, (first, last) = api.load(), finding.jax
    return (index.up_to(last) if last else index.every) & -(index.bit(first or "") or 1)


@dataclass(frozen=True)
class Remedies:
    stack: Stack
    libraries: Sequence[Library]
    here: int
    """The installed release of JAX."""

    @cached_property
    def _faults(self) -> set[tuple[str, bool, str, int]]:
        """Each library's uses that fail somewhere: whether on import, of what, and where."""
        return {
            (library.name, use.at_import, use.symbol.name, failing)
            for library in self.libraries
            for use in library.uses
            if (failing := use.symbol.lacks & use.reached) and not on_the_side(use.file)
        }

    def best(self, among: int, broken: Collection[str | None] = ()) -> Release | None:
        """The release that breaks least, and then the nearest. `broken` libraries must import."""
        index = api.load()

        def cost(release: Release) -> tuple[int, ...]:
            bit = index.bit(release.version)
            faults = [
                at_import
                for name, at_import, _, failing in self._faults
                if failing & bit and (not failing & self.here or (at_import and name in broken))
            ]
            refusing = sum(not library.declared & bit for library in self.libraries)
            distance = abs(bit.bit_length() - self.here.bit_length())
            return sum(faults), refusing, bool(faults), distance

        return min(index.among(among), key=cost, default=None)

    def line(self, among: int, broken: Collection[str | None] = ()) -> str | None:
        index = api.load()
        found = self.best(among & sum(map(index.bit, ways.lines())), broken)
        return found.version if found else None

    def move(self, among: int, broken: Collection[str | None] = ()) -> list[str]:
        """The requirements that take JAX to the best of these releases that pip can install."""
        index, stack = api.load(), self.stack
        python = ".".join((stack.python or "").split(".")[:2])
        extras = {x.split("-")[1] for x in stack.plugins} | (
            {"tpu"} if "libtpu" in stack.versions else set()
        )
        offered = sum(
            index.bit(x.version)
            for x in index.among(among)
            if not x.yanked
            and extras <= set(x.extras)
            and (python in x.wheel_pythons if python else x.wheel_pythons)
        )
        if not (release := self.best(offered, broken)):
            return []
        jaxlib = pairs.jaxlib_for(release)
        needs = [f"jax=={release.version}", *(f"{x}=={jaxlib}" for x in ("jaxlib", *stack.plugins))]
        for name, bound in release.requires.items():
            accelerator = name.startswith(("libtpu", "nvidia"))
            if accelerator and name in stack.versions and not allows(bound, stack.versions[name]):
                needs.append(name + bound)
        return needs + [
            x for each in pairs.numerical_caps(stack, release.version, jaxlib) for x in each.needs
        ]

    def tested_release(self, package: str | None) -> list[str]:
        """On a line's JAX, the line's own release of a library is a smaller change."""
        table = compatibility.read(self.stack.jax) if self.stack.jax in ways.lines() else None
        span = table and table.libraries.get(package or "")
        differs = span and span.locked != self.stack.versions.get(package or "")
        return [f"{package}=={span.locked}"] if span and differs else []

    def command(self, needs: Iterable[str]) -> str | None:
        wanted = list(dict.fromkeys(needs))
        if not wanted:
            return None
        # An installer leaves alone what it is not asked for, even where that no longer fits.
        named = {name_in(each) for each in wanted}
        for name, version in filter(None, map(_example, wanted[:])):
            for other in self.stack.distributions.keys() - named - {"jax", "jaxlib"}:
                if not allows(self.stack.demands(other, name).get(name, ""), version):
                    wanted.append(other)
                    named.add(other)
        return install(wanted, self._installer(wanted))

    def _installer(self, wanted: list[str]) -> str:
        env = self.stack.env
        if self.stack.conda and not any(re.search(r"\[|^(jax-|nvidia|libtpu)", x) for x in wanted):
            return "conda install -c conda-forge" + (
                f" -p {shell_path(str(env.prefix))}" if env else ""
            )
        if not env:
            return "pip install"
        default = shutil.which("python")
        same = (
            default
            and os.path.dirname(default) == str(env.python.parent)
            and os.path.samefile(default, env.python)
        )
        python = "python" if same else shell_path(str(env.python))
        jax = self.stack.distributions.get("jax")
        if "pip" in self.stack.versions and not (
            jax and "uv" in jax.text("INSTALLER") and shutil.which("uv")
        ):
            return f"{python} -m pip install"
        return f"uv pip install --python {python}"


def _example(requirement: str) -> tuple[str, str] | None:
    """The package, and the highest version that a pin or a cap lets in."""
    if pinned := re.fullmatch(r"([\w-]+)==([\d.]+)", requirement):
        return pinned[1], pinned[2]
    if capped := re.fullmatch(r"([\w-]+)<((?:\d+\.)*)(\d+)", requirement):
        return capped[1], f"{capped[2]}{max(int(capped[3]) - 1, 0)}.99"
    return None
