"""Scripts beside an image that run its programs, so that `python` looks like any other."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from jaxlock._util import files

_SCRIPT = ".run-in-image"
_TEXT = """\
#!/bin/sh
# Written by jaxlock for {title}
# Each link to this script runs the program of that name in the image.
image=$(dirname "$(readlink -f "$0")")/../{image}
runner=$(command -v apptainer || command -v singularity) || {{
    echo "error: ${{0##*/}} is in an Apptainer image, and apptainer is not on PATH" >&2
    echo "tip: Load your site's apptainer module." >&2
    exit 127
}}
# Apptainer passes the host's variables on, and a site's modules may have set these.
unset CUDA_ROOT PYTHONHOME
# The program is the environment's, whatever the user has Apptainer put on PATH.
first="${{JAXLOCK_LAYER:+$JAXLOCK_LAYER/bin:}}/opt/jax/bin"
set -- /bin/sh -c 'PATH=$0:${{PATH#/opt/jax/bin:}}; exec "$@"' "$first" "${{0##*/}}" "$@"
options=
for certificates in /etc/ssl /etc/pki; do
    [ -d $certificates ] && options="$options --bind $certificates"
done
{gpus}exec "$runner" --quiet exec $options "$image" "$@"
"""
_GPUS = '[ -e /dev/nvidiactl ] && options="$options --nv"\n'


def folder_for(image: Path) -> Path:
    return image.with_name(image.name.removesuffix(".sif") + ".bin")


def write(folder: Path, image: str, title: str, programs: Iterable[str], has_cuda: bool) -> None:
    script = _TEXT.format(title=title, image=shlex.quote(image), gpus=_GPUS if has_cuda else "")
    files.write_text(folder / _SCRIPT, script)
    (folder / _SCRIPT).chmod(files.executable((folder / _SCRIPT).stat().st_mode))
    for name in programs:
        os.symlink(_SCRIPT, folder / name)


def title_in(folder: Path) -> str | None:
    """Return the lock that a folder has wrappers for, if it is such a folder."""
    with contextlib.suppress(OSError, ValueError):
        found = re.search(r"# Written by jaxlock for (.*)", (folder / _SCRIPT).read_text())
        return found[1] if found else None
    return None
