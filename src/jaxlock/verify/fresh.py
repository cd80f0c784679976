"""Checks an environment that was installed a moment ago, as for a proof or an image."""

from dataclasses import replace
from pathlib import Path

from jaxlock import verify
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.verify import by_file, reference
from jaxlock.verify.difference import FROM_SOURCE


def require_locked_files(
    env: Environment, record: Record, origin: Origin, used_at: Path | None = None
) -> reference.Reference:
    """Raise unless every file is the lock's, and return what it was compared with.

    A package that is built from source passes, since the install has checked the source's hash.
    `used_at` is the path that was written into its files, if it will run elsewhere.
    """
    layout = by_file.layout_for(env)
    if used_at:  # from here on, nothing may depend on where it was built
        layout = replace(layout, written=(str(used_at),))
    found, listed = verify.compare_names(env, record)
    locked = reference.load(record.on(env.platform).packages, origin, layout)
    found = [*found, *by_file.differences(env, layout, locked, found, listed)]
    if problems := [str(each) for each in found if each.found != FROM_SOURCE]:
        raise JaxlockError(f"the install is not {record.title}:\n" + "\n".join(problems))
    return locked
