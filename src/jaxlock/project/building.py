"""Tries the builds of source releases, so that no lock names one that does not install."""

import sys
from collections.abc import Iterator

from jaxlock import files, uv
from jaxlock.console import say
from jaxlock.project import conda
from jaxlock.project.library import Registry
from jaxlock.project.settle import Settlement


def sourced(found: Settlement, registry: Registry) -> Iterator[tuple[str, str]]:
    """The releases of a solved project that have no wheel."""
    for name, version in found.resolution.versions.items() if found.resolution else ():
        if name in found.terms.from_source and not registry.every(name)[version].wheel_for(
            found.system
        ):
            yield name, version


def builds(name: str, version: str, found: Settlement, registry: Registry) -> bool:
    """As an install does it: with today's tools, and then with those of the cutoff."""
    key = name, version, found.terms.python
    if key not in registry.built:
        say(f"Building {name} {version}")
        python = conda.interpreter(found.base, found.system, registry.sources) or sys.executable
        with files.scratch() as folder:
            command = ["pip", "install", "--no-deps", f"--python={python}", f"--target={folder}"]
            tools = dict.fromkeys([(), (*uv.era_options(found.terms.cutoff, [name]),)])
            registry.built[key] = any(
                not uv.run(
                    [*command, *x, f"{name}=={version}"], registry.sources, lasting=True
                ).status
                for x in tools
            )
    return registry.built[key]
