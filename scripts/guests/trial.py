"""Installs one release of a guest beside a line's environment, and runs the guest's program."""

import re
from collections.abc import Mapping
from pathlib import Path

from jaxlock._util import cache, process
from jaxlock.candidates.overwrites import other_builds, overwritten
from jaxlock.compatibility import IMPORT, INSTALL, RUN, Failure
from jaxlock.diagnosis import explain
from jaxlock.environment import Environment, distributions, isolation
from jaxlock.errors import JaxlockError
from jaxlock.install import temporary
from jaxlock.registry.sources import Sources
from jaxlock.resolve import messages, uv
from jaxlock.resolve.resolver import pins
from jaxlock.smoke.result import portable_line
from scripts.guests.entries import Guest

_SECONDS = 600


def run(guest: Guest, new: Mapping[str, str], env: Environment, sources: Sources) -> Failure | None:
    """Return how it fails with these packages added. The environment itself stays as it is."""
    if not isolation.without_network():
        raise JaxlockError(
            "guests run only with no network, and `unshare -n` is not allowed here",
            "Run this on Linux as root, or with user namespaces turned on.",
        )
    locked = (dist.name for dist in distributions(env.site_packages))
    twins = {name: new[name] for name in other_builds(new, locked) if "cudnn" in name}
    others = {name: version for name, version in new.items() if name not in twins}
    with cache.scratch_dir() as site:
        # Another CUDA's cuDNN settles the matter, and then gigabytes need not be fetched.
        for packages in filter(None, (twins, others)):
            if error := _install(site, packages, env, sources) or overwritten(site, env):
                return Failure(INSTALL, error)
        variables = temporary.variables_beside(env, [site]) | guest.variables
        ran = isolation.run_python(env.python, guest.program, timeout=_SECONDS, environ=variables)
    return failure_of(ran, guest.program)


def _install(
    site: Path, packages: Mapping[str, str], env: Environment, sources: Sources
) -> str | None:
    """Return the error of a source release that does not build. Any other trouble is raised."""
    finished = uv.install_into(site, pins(packages), env.python, sources)
    if not finished.status:
        return None
    messages.raise_if_refused(finished.output, sources)
    if unbuilt := re.search(r"Failed to build `[^`]+`", finished.output):
        return unbuilt[0]
    raise JaxlockError(f"uv failed:\n{finished.tail()}")


def failure_of(ran: process.Finished, program: Path) -> Failure | None:
    """Return the exception that ended a program, and whether one of its imports raised it."""
    if not ran.status:
        return None
    if ran.timed_out:
        return Failure(RUN, f"did not finish in {_SECONDS} s")
    raised = explain.read_failure(ran.output)[0]
    own = [x for x in raised.frames if x.path.endswith(program.name)] if raised else []
    if ran.status < 0 or not (raised and own):
        return Failure(RUN, f"ends with status {ran.status}")
    is_import = own[0].function == "<module>" and own[0].source.split()[:1] in (
        ["import"],
        ["from"],
    )
    message = " ".join([str(raised), *raised.lines[1:3]])
    return Failure(IMPORT if is_import else RUN, portable_line(message))
