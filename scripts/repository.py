"""The generated files of a checkout: what they are made from, and what they must say."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import compatibility, files, sealed, swap
from jaxlock.catalog import Catalog
from jaxlock.evidence import Evidence
from jaxlock.formats import conda_lock, requirements
from jaxlock.record import Record
from jaxlock.smoke import suite
from scripts import chart, manifest, refusals, tables
from scripts import envs as intent
from scripts.colab import overlay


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
        refused = self.catalog.folder / name / refusals.FILE
        return LockedLine(
            {target: self.catalog.record(name, target) for target in targets},
            {target: self.catalog.evidence(name, target) for target in proven},
            sealed.read(overlay.Overlays, colab).overlays if colab.exists() else (),
            sealed.read(refusals.Refusals, refused).refused if refused.exists() else {},
        )

    def read_tools(self) -> dict[str, Record]:
        there = (
            n for n in self.envs.tools if (self.catalog.folder / "tools" / f"{n}.json").exists()
        )
        return {name: self.catalog.tool(name) for name in there}

    def line_files(self, line: LockedLine) -> dict[str, str]:
        texts = {"pixi.toml": self._manifest(line.records, "../..")}
        for target, record in line.records.items():
            texts[f"{target}/record.json"] = record.dumps()
            texts[f"{target}/evidence.json"] = line.evidence[target].dumps()
            if not record.request.from_conda:
                texts[f"{target}/requirements.txt"] = requirements.requirements(record)
            texts[f"{target}/conda-lock.yml"] = conda_lock.without_hosts(record)
        if line.refused:
            texts[refusals.FILE] = refusals.Refusals(line.refused).dumps()
        if line.colab:
            texts[overlay.EVIDENCE] = overlay.Overlays(line.colab).dumps()
        for each in line.colab:
            if not each.conflict and (runtime := self.envs.runtimes.get(each.runtime)):
                behind = each.path in line.refused
                texts[each.path] = overlay.requirements(
                    line.records["cpu"].line, each, runtime, behind=behind
                )
        return texts

    def write_line(self, name: str, line: LockedLine) -> None:
        swap.replace(self.catalog.folder / name, self.line_files(line))

    def derived_files(self) -> dict[str, str]:
        """The files outside the lines' folders that follow from them, and each line's manifest."""
        lines = {name: self.read_line(name) for name in self.catalog.lines()}
        if not lines:
            return {}
        dev, folders = self.catalog.tool("dev"), {n: line.records for n, line in lines.items()}
        at_root = _root_records([*lines.values()])
        texts = {"pixi.toml": self._manifest(at_root, ".")}
        texts |= {
            f"lockfiles/{n}/pixi.toml": self._manifest(x, "../..") for n, x in folders.items()
        }
        texts |= manifest.deferred_files([at_root, *folders.values()], dev)
        measured = [*filter(None, (compatibility.read(n, self.compatibility) for n in lines))]
        if measured:
            texts["docs/figures/compatibility.svg"] = chart.draw(measured)
        colab = {name: line.colab for name, line in lines.items()}
        refused = {name: line.refused for name, line in lines.items()}
        return texts | tables.filled_pages(
            self.root, self.catalog, self.envs, colab, measured, refused=refused
        )

    def write_derived(self) -> None:
        texts = self.derived_files()
        for name, text in texts.items():
            path = self.root / name
            if not path.exists() or path.read_bytes() != text.encode():
                files.write_text(path, text)
        for folder in self.unused_deferred(texts):  # only now that no manifest names them
            files.remove(self.root / folder)

    def unused_deferred(self, derived: Mapping[str, str]) -> list[str]:
        """Return what lies among the deferred wheels and is not one that a manifest names."""
        used = {*derived, *(name.rpartition("/")[0] for name in derived)}
        there = (self.root / manifest.DEFERRED).glob("[!.]*")
        # git leaves the bytecode behind when it removes a folder.
        kept = (p for p in there if p.is_file() or swap.contents(p))
        return sorted({f"{manifest.DEFERRED}/{path.name}" for path in kept} - used)

    def _manifest(self, records: Mapping[str, Record], root: str) -> str:
        ordered = dict(sorted(records.items()))
        return manifest.render(ordered, self.catalog.tool("dev"), self.envs.tasks, root)


def _root_records(newest_first: Sequence[LockedLine]) -> dict[str, Record]:
    """Return the newest line's records. An older line fills in for a target that was refused."""
    current = newest_first[0]
    older = (r for line in reversed(newest_first) for r in line.records.values())
    return {r.target: r for r in older if r.target in current.refused} | current.records
