"""What a site is built from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlock.libraries import INDEXED
from scripts.pipeline.repository import Repository


@dataclass(frozen=True)
class Inputs:
    repository: Repository
    compatibility: Path
    guests: Path
    offers: Path
    indexes: Mapping[str, Path]
    """The API index of each package."""

    @staticmethod
    def find(root: Path) -> "Inputs":
        repository, measured = Repository(root), root / "measured"
        paths = {name: measured / "api" / f"{name}.txt" for name in ("jax", *INDEXED)}
        indexes = {name: path for name, path in paths.items() if path.exists()}
        tables = repository.compatibility, repository.guests, measured / "offers"
        return Inputs(repository, *tables, indexes)
