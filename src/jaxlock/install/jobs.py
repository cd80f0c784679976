"""Keeps an install from changing an environment under a running job."""

import os
import sys
from pathlib import Path

from jaxlock._util import files, usage
from jaxlock.environment import RECORD_COPY
from jaxlock.errors import JaxlockError
from jaxlock.install import folder

_HOOK = "_jaxlock_job"


class InUse(JaxlockError):
    """An environment has to change, and a job may be using it."""


def hook_files(prefix: Path, site: Path) -> dict[Path, bytes]:
    """Return the content of each file that `make_jobs_known` puts into site-packages."""
    depth = len(site.relative_to(prefix).parts) + 1
    return {
        site / f"{_HOOK}.py": files.read_text(Path(__file__).with_name("job_hook.py")).encode(),
        site / f"{_HOOK}.pth": f"import {_HOOK}; {_HOOK}.start({depth})\n".encode(),
    }


def make_jobs_known(prefix: Path, site: Path) -> None:
    """Have each Python of the environment take a job's lock, whatever started it."""
    if not (prefix / usage.RUNNING).exists():
        (prefix / usage.RUNNING).touch()
    for path, content in hook_files(prefix, site).items():
        if not path.is_file() or path.read_bytes() != content:
            files.write_bytes(path, content)


def may_be_running(prefix: Path) -> bool:
    """Whether a job holds the environment, or one on another machine may hold a generation."""
    hook = sys.modules.get(_HOOK)
    if hook and hook.descriptor is not None and Path(sys.prefix).resolve() == prefix.resolve():
        os.close(hook.descriptor)  # jaxlock itself is installed there, and is not a job
        vars(hook)["descriptor"] = None
    if not (prefix / RECORD_COPY).exists():
        return False
    return usage.is_locked(prefix) or (folder.is_generation(prefix) and usage.is_shared(prefix))


def require_none(prefix: Path) -> None:
    """Raise InUse if a job may be running. Call it before a package is replaced or removed."""
    if may_be_running(prefix):
        raise InUse(
            f"a running program uses {prefix}, so its packages were not replaced",
            "Run this again when that program has ended, or install into another folder. "
            "`jaxlock run` makes a new environment automatically.",
        )
