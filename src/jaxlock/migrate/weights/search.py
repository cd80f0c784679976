"""Lists the files and folders that may be saved weights."""

import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from jaxlock.migrate.weights import checkpoints, pickles
from jaxlock.project.read import tree

MOST_ENTRIES = 200_000
#: The files that are never weights, and that repositories and data sets have many of.
_OTHER = re.compile(
    r"\.(py[cwixod]?|ipynb|md|rst|txt|jsonl?|ya?ml|toml|cfg|ini|lock|sh|[ct]sv|xml|html?|css|[jt]s"
    r"|c|cc|cpp|cu|h|hpp|so|png|jpe?g|gif|svg|webp|bmp|tiff?|pdf|wav|mp[34]|flac|ogg|log|whl)$",
    re.IGNORECASE,
)


class Search(tree.Walk):
    """Unlike the walk of code, it enters hidden folders and every linked one, nearest first."""

    def __init__(self, root: Path, tops: Iterable[Path], deadline: float) -> None:
        super().__init__(root)
        self.checkpoints: dict[Path, None] = {}
        self.candidates: list[Path] = []
        """The files to look into, with the likeliest first."""
        self.stopped_at: Path | None = None
        self._entries_left, self._deadline = MOST_ENTRIES, deadline
        folders = list[Path]()
        for top in tops:
            (folders if top.is_dir() else self.candidates).append(top)
        seen = {os.path.realpath(x) for top in folders for x in (top, *top.parents)}
        for folder in folders:
            for inner in self._look_in(folder):
                if (real := os.path.realpath(inner)) not in seen:
                    seen.add(real)
                    folders.append(inner)
            if self.stopped_at:
                break
        self.candidates.sort(key=lambda path: not pickles.SUFFIXES & {*path.suffixes})

    def _look_in(self, folder: Path) -> list[Path]:
        """Take what a folder has, and return the folders in it that are to be searched."""
        try:
            entries = self._listed(folder)
            if {"pyvenv.cfg", "conda-meta"} & entries.keys():
                return []
            if checkpoints.is_checkpoint(entries):
                self.checkpoints[checkpoints.whole(folder, self.root)] = None
                # A pickle may have been put beside the arrays, whose own files are passed over.
                entries = {x: y for x, y in entries.items() if Path(x).suffix in pickles.SUFFIXES}
        except OSError:  # the walk of code reports the folders that cannot be read
            return []
        inner = list[Path]()
        for name, entry in sorted(entries.items()):
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                inner += filter(self._enters, [folder / name])
            elif not _OTHER.search(name):
                self.candidates += filter(self._takes, [folder / name])
        return inner

    def _listed(self, folder: Path) -> dict[str, os.DirEntry[str]]:
        entries = {}
        with os.scandir(folder) as found:
            for entry in found:
                self._entries_left -= 1
                if self._entries_left < 0 or time.monotonic() > self._deadline:
                    self.stopped_at = folder
                    break
                entries[entry.name] = entry
        return entries
