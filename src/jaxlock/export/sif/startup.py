"""The files in /.singularity.d, which Apptainer reads when it starts a container."""

from pathlib import Path

from jaxlock._util import files

# The image's own variables. A definition file that builds on the image appends to this script.
_ENVIRONMENT = "export PATH={prefix}/bin:/usr/bin PYTHONNOUSERSITE=1\n"
# Apptainer sets the user's variables (--env, --env-file, APPTAINERENV_*) right after the script
# with this very name, and drops them if there is none. --nv puts the host's driver in that folder.
_BASE = 'export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/.singularity.d/libs"\n'
_RUNSCRIPT = '#!/bin/sh\nexec {prefix}/bin/python "$@"\n'


def write(root: Path, prefix: Path) -> None:
    """Write them for an image whose environment is at `prefix`."""
    folder = root / ".singularity.d"
    files.write_text(folder / "env" / "90-environment.sh", _ENVIRONMENT.format(prefix=prefix))
    files.write_text(folder / "env" / "99-base.sh", _BASE)
    files.write_bytes(folder / "runscript", _RUNSCRIPT.format(prefix=prefix).encode(), 0o755)
