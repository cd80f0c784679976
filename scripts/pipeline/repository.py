"""The generated files of a checkout: what they are made from, and what they must say."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import api
from jaxlock._util import sealed, swap
from jaxlock._util.locks import file_lock
from jaxlock.catalog import RECIPES, Catalog
from jaxlock.evidence import Evidence
from jaxlock.export.colab import overlay
from jaxlock.formats import conda_lock, requirements
from jaxlock.record import CondaPackage, Package, Record
from jaxlock.smoke import suite
from scripts import whole_folder
from scripts.colab.files import with_wheel
from scripts.pipeline import envs as intent
from scripts.pipeline import manifest, refusals


@dataclass(frozen=True)
class LockedLine:
    """What was solved and measured. Every other file of the line follows from it."""

    records: dict[str, Record] = field(default_factory=dict)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    colab: tuple[overlay.Overlay, ...] = ()
    refused: dict[str, refusals.Refusal] = field(default_factory=dict)
    """The targets and Colab files that are missing or behind, because of a refused package."""

    @property
    def in_step(self) -> dict[str, Record]:
        """The records to solve from. One that is behind would pull the others back to it."""
        return {target: r for target, r in self.records.items() if target not in self.refused}


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.envs = intent.read(root)
        self.catalog = Catalog(root / "lockfiles")
        self.compatibility = root / "measured" / "compatibility"
        self.guests = root / "measured" / "guests"
        self.suite = suite.digest(root / "smoke_tests")

    def with_line(self, name: str, line: intent.Line) -> "Repository":
        """As it would be with this in envs/lines/."""
        other = copy.copy(self)
        other.envs = replace(self.envs, lines={**self.envs.lines, name: line})
        return other

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time, starting from whole folders."""
        with file_lock(self.root / ".pixi" / "jaxlock.lock", "lockfiles/"):
            for name in (*self.envs.lines, "tools", RECIPES):
                swap.recover(self.catalog.folder / name)
            yield

    def read_line(self, name: str) -> LockedLine:
        """Return what is locked. A release that has only a recipe has nothing yet."""
        targets = self.catalog.targets(name) if name in self.catalog.lines() else []
        proven = [t for t in targets if (self.catalog.folder / name / t / "evidence.json").exists()]
        colab = self.catalog.folder / name / overlay.EVIDENCE
        refused = self.catalog.folder / name / refusals.FILE
        return LockedLine(
            {target: self.catalog.record(name, target) for target in targets},
            {target: self.catalog.evidence(name, target) for target in proven},
            sealed.read(overlay.Overlays, colab).overlays if colab.exists() else (),
            sealed.read(refusals.Refusals, refused).refused if refused.exists() else {},
        )

    def indexed_releases(self) -> dict[str, api.Release]:
        """Return the releases of JAX in this checkout's API index."""
        path = self.root / "measured" / "api" / "jax.txt"
        return {each.version: each for each in api.Index(path).releases} if path.exists() else {}

    def read_tools(self) -> dict[str, Record]:
        there = (
            n for n in self.envs.tools if (self.catalog.folder / "tools" / f"{n}.json").exists()
        )
        return {name: self.catalog.tool(name) for name in there}

    def line_files(self, line: LockedLine) -> dict[str, str | bytes]:
        texts: dict[str, str | bytes] = {"pixi.toml": self.pixi_manifest(line.records, "../..")}
        for target, record in line.records.items():
            texts[f"{target}/record.json"] = record.dumps()
            texts[f"{target}/evidence.json"] = line.evidence[target].dumps()
            if not record.request.from_conda:
                texts |= requirements.with_wheel(record, f"{target}/requirements.txt")
            texts[f"{target}/conda-lock.yml"] = _conda_lock_without_hosts(record)
        if line.refused:
            texts[refusals.FILE] = refusals.Refusals(line.refused).dumps()
        if line.colab:
            texts[overlay.EVIDENCE] = sealed.dumps(overlay.Overlays(line.colab))
        for each in line.colab:
            if not each.conflict and (runtime := self.envs.runtimes.get(each.runtime)):
                behind = each.path in line.refused
                texts |= with_wheel(line.records["cpu"].line, each, runtime, behind=behind)
        return texts

    def write_line(self, name: str, line: LockedLine) -> None:
        whole_folder.replace(self.catalog.folder / name, self.line_files(line))

    def pixi_manifest(self, records: Mapping[str, Record], root: str) -> str:
        ordered = dict(sorted(records.items()))
        return manifest.render(ordered, self.catalog.tool("dev"), self.envs.tasks, root)


def _conda_lock_without_hosts(record: Record) -> str:
    """Return conda-lock.yml as it is committed, with variables in place of the two hosts."""

    def address(package: Package) -> str:
        host = "CONDA_FORGE" if isinstance(package, CondaPackage) else "PYPI_FILES"
        return "${" + host + "}" + conda_lock.public_path(package)

    # Listing both makes conda-lock name a variable that is not set.
    return conda_lock.dumps(record, address, "${CONDA_FORGE}", ["CONDA_FORGE", "PYPI_FILES"])
