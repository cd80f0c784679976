"""Before any command runs, undoes a write that was killed where that command works."""

import contextlib
import os
from argparse import Namespace
from pathlib import Path

from jaxlock._util import places
from jaxlock.errors import JaxlockError


def run_after_recovery(args: Namespace) -> int:
    """Run the parsed command, and return its exit status."""
    for name in filter(None, (".", getattr(args, "project", None), getattr(args, "dir", None))):
        # If a write cannot be undone, a command that reads its files says so.
        with contextlib.suppress(JaxlockError, OSError):
            folder = Path(os.path.realpath(os.path.expanduser(name)))
            if any(os.path.lexists(each / places.JOURNAL) for each in (folder, *folder.parents)):
                from jaxlock._util import transaction  # slow to import, and seldom needed

                transaction.recover(folder)
    return int(args.run(args))
