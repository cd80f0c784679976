"""Replaces a generated folder in one step, so that a kill leaves either the old one or the new."""

import os
from collections.abc import Mapping
from pathlib import Path

from jaxlock._util import swap
from jaxlock._util.swap import UNTRACKED


def contents(folder: Path) -> dict[str, bytes]:
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (*UNTRACKED, "__pycache__")]
        for path in (Path(parent, name) for name in names if name not in (*UNTRACKED, ".DS_Store")):
            found[path.relative_to(folder).as_posix()] = path.read_bytes()
    return found


def replace(folder: Path, texts: Mapping[str, str | bytes]) -> None:
    swap.recover(folder)
    wanted = {name: swap.as_bytes(x) for name, x in texts.items()}
    if contents(folder) == wanted:
        return
    spare = swap.spare_for(folder)
    try:
        for name, data in wanted.items():
            (spare / name).parent.mkdir(parents=True, exist_ok=True)
            (spare / name).write_bytes(data)
        if not folder.exists():
            spare.rename(folder)
        elif not swap.exchange(spare, folder):
            folder.rename(swap.parked_for(folder))
            spare.rename(folder)
    finally:
        swap.recover(folder)
