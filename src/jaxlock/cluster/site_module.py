"""What a cluster's module must set, for an environment or for an image's wrappers."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from jaxlock import environment
from jaxlock.environment import Environment
from jaxlock.errors import UsageError
from jaxlock.export.sif import wrappers
from jaxlock.formats.modulefile import Module


def describe(python: str | None) -> Module:
    """Return the module of an environment, given by its folder or its Python."""
    module = _describe_wrappers(Path(python or "python")) or _describe_environment(
        environment.inspect(python)
    )
    if ":" in str(module.programs):
        message = f"{module.programs} has a colon, so it cannot be put on PATH"
        raise UsageError(message, "Install into another folder.")
    return module


def _describe_wrappers(given: Path) -> Module | None:
    """Return the module for an image's wrappers. Apptainer already hides the site's CUDA."""
    folder = Path(os.path.abspath(given if given.is_dir() else given.parent))
    title = wrappers.title_in(folder)
    return Module(f"A locked JAX: {title}", folder) if title else None


def _describe_environment(env: Environment) -> Module:
    if not (jax := env.importable().get("jax")):
        raise UsageError(f"{env.prefix} has no jax", "Choose the environment with --python.")
    title = f"A locked JAX: jax {jax.version} for {env.target()}, on Python {env.python_version}"
    nvidia = (env.base or env).site_packages / "nvidia"
    variables = {"PYTHONNOUSERSITE": "1"}
    # JAX takes ptxas and libdevice from CUDA_ROOT, which a site's module may have set.
    if ptxas := next(iter(sorted(nvidia.glob("*/bin/ptxas"))), None):
        variables["CUDA_ROOT"] = str(ptxas.parent.parent)
    libraries = {path.parent for path in nvidia.glob("*/lib/lib*.so*")}
    return Module(title, env.prefix / "bin", tuple(sorted(libraries)), variables)


def obstacles(module: Module) -> Iterator[str]:
    """Yield what would keep other users from running it."""
    folder = module.programs.resolve()
    others = stat.S_IXGRP | stat.S_IXOTH
    if closed := [x for x in (folder, *folder.parents) if not x.stat().st_mode & others]:
        yield f"other users cannot enter {closed[0]}"
