"""Checks an environment that was installed a moment ago, as for a proof or an image."""

from pathlib import Path

from jaxlock import verify
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.verify.reference import Reference


def require_locked_files(
    env: Environment, record: Record, origin: Origin, used_at: Path | None = None
) -> Reference:
    """Raise unless every file is the lock's, and return what it was compared with.

    A package that is built from source passes, since the install has checked the source's hash.
    `used_at` is the path that was written into its files, if it will run elsewhere.
    """
    found, locked = verify.compare_files(env, record, origin, used_at)
    if problems := [str(each) for each in found if not each.from_source]:
        raise JaxlockError(f"the install is not {record.title}:\n" + "\n".join(problems))
    return locked
