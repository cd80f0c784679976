"""The generated files of a checkout: what they are made from, and what they must say."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import compatibility, files, sealed, swap
from jaxlock.catalog import Catalog
from jaxlock.evidence import Evidence
from jaxlock.formats import conda_lock, requirements
from jaxlock.record import Record
from jaxlock.smoke import suite
from scripts import chart, manifest, tables
from scripts import envs as intent
from scripts.colab import overlay


@dataclass(frozen=True)
class LockedLine:
    """What was solved and measured. Every other file of the line follows from it."""

    records: dict[str, Record] = field(default_factory=dict)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    colab: tuple[overlay.Overlay, ...] = ()


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.envs = intent.read(root)
        self.catalog = Catalog(root / "lockfiles")
        self.compatibility = root / "measured" / "compatibility"
        self.suite = suite.digest(root / "smoke_tests")

    def with_line(self, name: str, line: intent.Line) -> "Repository":
        """As it would be with this in envs/lines/."""
        other = copy.copy(self)
        other.envs = replace(self.envs, lines={**self.envs.lines, name: line})
        return other

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time, starting from whole folders."""
        with files.locked(self.root / ".pixi" / "jaxlock.lock", "lockfiles/"):
            for name in (*self.envs.lines, "tools"):
                swap.recover(self.catalog.folder / name)
            yield

    def read_line(self, name: str) -> LockedLine:
        targets = self.catalog.targets(name)
        proven = [t for t in targets if (self.catalog.folder / name / t / "evidence.json").exists()]
        colab = self.catalog.folder / name / overlay.EVIDENCE
        return LockedLine(
            {target: self.catalog.record(name, target) for target in targets},
            {target: self.catalog.evidence(name, target) for target in proven},
            sealed.read(overlay.Overlays, colab).overlays if colab.exists() else (),
        )

    def read_tools(self) -> dict[str, Record]:
        there = (
            n for n in self.envs.tools if (self.catalog.folder / "tools" / f"{n}.json").exists()
        )
        return {name: self.catalog.tool(name) for name in there}

    def line_files(self, line: LockedLine) -> dict[str, str]:
        texts = {"pixi.toml": self._manifest(line, "../..")}
        for target, record in line.records.items():
            texts[f"{target}/record.json"] = record.dumps()
            texts[f"{target}/evidence.json"] = line.evidence[target].dumps()
            if not record.request.from_conda:
                texts[f"{target}/requirements.txt"] = requirements.requirements(record)
            texts[f"{target}/conda-lock.yml"] = conda_lock.without_hosts(record)
        if line.colab:
            texts[overlay.EVIDENCE] = overlay.Overlays(line.colab).dumps()
        for each in line.colab:
            if not each.conflict and (runtime := self.envs.runtimes.get(each.runtime)):
                texts[each.path] = overlay.requirements(line.records["cpu"].line, each, runtime)
        return texts

    def write_line(self, name: str, line: LockedLine) -> None:
        swap.replace(self.catalog.folder / name, self.line_files(line))

    def derived_files(self) -> dict[str, str]:
        """The files outside the lines' folders that follow from them, and each line's manifest."""
        lines = {name: self.read_line(name) for name in self.catalog.lines()}
        if not lines:
            return {}
        texts = {"pixi.toml": self._manifest(next(iter(lines.values())), ".")}
        texts |= {f"lockfiles/{n}/pixi.toml": self._manifest(x, "../..") for n, x in lines.items()}
        measured = [*filter(None, (compatibility.read(n, self.compatibility) for n in lines))]
        if measured:
            texts["docs/figures/compatibility.svg"] = chart.draw(measured)
        colab = {name: line.colab for name, line in lines.items()}
        return texts | tables.filled_pages(self.root, self.catalog, self.envs, colab, measured)

    def write_derived(self) -> None:
        for name, text in self.derived_files().items():
            path = self.root / name
            if not path.exists() or path.read_bytes() != text.encode():
                files.write_text(path, text)

    def _manifest(self, line: LockedLine, root: str) -> str:
        ordered = dict(sorted(line.records.items()))
        return manifest.render(ordered, self.catalog.tool("dev"), self.envs.tasks, root)
