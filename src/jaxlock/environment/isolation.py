"""Runs an environment's Python with no accelerator and, where the system allows, no network."""

import functools
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from jaxlock._util import process

#: JAX then uses the CPU alone, and libtpu asks no cloud metadata server what machine it is on.
#: smoke_tests/setting.py cannot import these, so it has a copy, and a test compares the two.
NO_HARDWARE = {
    "JAX_PLATFORMS": "cpu",
    "JAX_PLATFORM_NAME": "cpu",
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
}


@functools.cache
def without_network() -> tuple[str, ...]:
    """Return the command prefix that takes the network away, or () where that is not allowed."""
    if unshare := shutil.which("unshare"):
        for flags in ("-n", "-rn"):
            if process.run([unshare, flags, "true"], check=False).status == 0:
                return unshare, flags
    return ()


def run_python(
    python: Path,
    *arguments: str | Path,
    timeout: float | None = None,
    environ: Mapping[str, str] = os.environ,
    overrides: Mapping[str, str] = {},
) -> process.Finished:
    """Run it in an empty folder. Its variables are `environ`, NO_HARDWARE and then `overrides`."""
    command = [*without_network(), python, *arguments]
    variables = {**environ, **NO_HARDWARE, **overrides}
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return process.run(command, env=variables, cwd=Path(folder), check=False, timeout=timeout)
