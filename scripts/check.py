"""Fail when a generated file is stale or edited, or holds an address. Needs no network."""

import argparse
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.version import Version

from jaxlock._util import sealed, swap
from jaxlock.catalog import RECIPES
from jaxlock.catalog.recipe import Shelf
from jaxlock.errors import JaxlockError, handled
from jaxlock.evidence import Evidence, Proof
from jaxlock.export.colab.overlay import path_of
from jaxlock.record import Record
from scripts import ROOT, compatibility, derived_files, gpu_code, whole_folder
from scripts.api_index import flags
from scripts.changes import task as changes
from scripts.colab import lock as colab
from scripts.faults import task as faults
from scripts.guests import tables as guest_tables
from scripts.lock import answers, odd_versions
from scripts.pipeline import manifest
from scripts.pipeline.envs import Line
from scripts.pipeline.repository import LockedLine, Repository
from scripts.upstream import audit

_ADDRESS = re.compile(rb"\b[a-z][a-z0-9+]*://")
_MOST_RECIPE_BYTES = 500_000


def problems(repository: Repository) -> list[str]:
    found = list(_addresses(repository))
    others = {"tools": _tools, RECIPES: _recipes}
    for name in (*others, *repository.envs.lines):
        try:
            found += others[name](repository) if name in others else _line(repository, name)
        except JaxlockError as error:
            found.append(str(error))
    shared = (Path(x).name for x in (manifest.DEFERRED, manifest.FIXES, manifest.MAPPING))
    known = (*others, *shared, *repository.envs.lines)
    there = repository.catalog.folder.glob("[!.]*")
    strays = [f"lockfiles/{path.name}" for path in there if path.name not in known]
    try:
        derived = derived_files.texts(repository)
        found += _differing(repository.root, "", derived)
        strays += derived_files.unused_wheels(repository, derived)
    except JaxlockError as error:
        found.append(str(error))
    for table in (guest_tables, audit, faults, changes, flags):
        try:
            found += table.problems(repository)
        except JaxlockError as error:
            found.append(str(error))
    found += (f"{name} comes from nothing in envs/: delete it" for name in sorted(strays))
    return list(dict.fromkeys(text.replace(f"{repository.root}/", "") for text in found))


def notes(repository: Repository) -> list[str]:
    """Return what is true and may stay so: earlier suites' proofs, and targets left behind."""
    found, earlier = list[str](), dict[str, list[str]]()
    for name in repository.catalog.lines():
        line = repository.read_line(name)
        shown = [
            (f"{target}, by `pixi run emulate {platform}`" if proof.emulator else target, proof)
            for target, each in line.evidence.items()
            for platform, proof in each.platforms.items()
        ]
        shown += (("Colab", overlay.replica) for overlay in line.colab if overlay.replica)
        for what in dict.fromkeys(w for w, proof in shown if proof.is_stale(repository.suite)):
            earlier.setdefault(what, []).append(name)
        found += (
            f"{name} {what} is missing or behind: the index refused {', '.join(refusal.names)}. "
            "`pixi run lock` tries again."
            for what, refusal in line.refused.items()
        )
    if unread := gpu_code.unread(repository, repository.catalog.lines()):
        locks = ", ".join(" ".join(each) for each in unread)
        found.append(f"`pixi run gpu-code` has not read the GPU code of {locks}.")
    shelf = repository.catalog.shelf
    proofs = ((jax, p) for jax in shelf.releases() for p in shelf.recipe(jax).proofs.values())
    if stale := [jax for jax, proof in proofs if proof.is_stale(repository.suite)]:
        renew = "`pixi run curate VERSION --recipe` makes one again"
        found.append(f"{len(stale)} recipes were proven by an earlier suite; {renew}.")
    if earlier:
        rows = "".join(f"\n  {what}: {', '.join(names)}" for what, names in earlier.items())
        found.append(f"proofs from an earlier suite, which `pixi run prove --stale` renews:{rows}")
    return [
        *found,
        *compatibility.notes(repository),
        *guest_tables.notes(repository),
        *audit.notes(repository),
        *faults.notes(repository),
        *changes.notes(repository),
    ]


def _addresses(repository: Repository) -> Iterator[str]:
    locks = {
        f"lockfiles/{n}": data
        for n, data in whole_folder.contents(repository.catalog.folder).items()
    }
    if (root_manifest := repository.root / "pixi.toml").exists():
        locks["pixi.toml"] = root_manifest.read_bytes()
    for name, data in sorted(locks.items()):
        if address := _ADDRESS.search(data):
            line = data.count(b"\n", 0, address.start()) + 1
            yield f"{name}:{line} holds an address; locks name files, not hosts"


def _tools(repository: Repository) -> Iterator[str]:
    records = repository.read_tools()
    for name in repository.envs.tools:
        if not answers(records.get(name), repository.envs.tool_job(name)):
            yield f"lockfiles/tools/{name}.json is stale: envs/tools.toml or pyproject.toml changed"
    yield from _folder(repository, "tools", {f"{n}.json": r.dumps() for n, r in records.items()})


def _recipes(repository: Repository) -> Iterator[str]:
    catalog, shelf = repository.catalog, repository.catalog.shelf
    recipes, reasons = [*map(shelf.recipe, shelf.releases())], shelf.unavailable()
    texts = Shelf.texts([(recipe, shelf.conda(recipe)) for recipe in recipes], reasons)
    yield from _folder(repository, RECIPES, texts)
    if (size := sum(map(len, texts.values()))) > _MOST_RECIPE_BYTES:
        yield f"lockfiles/{RECIPES} has {size} bytes, over the limit of {_MOST_RECIPE_BYTES}"
    for jax in repository.indexed_releases().keys() - {*catalog.releases(), *reasons}:
        if any(Version(line) > Version(jax) for line in catalog.lines()):
            yield f"jax {jax} has no line, recipe or reason: run `pixi run curate --recipe`"


def _line(repository: Repository, name: str) -> Iterator[str]:
    line, jobs = repository.read_line(name), repository.envs.jobs(name)
    for target in sorted(jobs.keys() | line.records.keys()):
        where, record = f"lockfiles/{name}/{target}", line.records.get(target)
        evidence, job = line.evidence.get(target), jobs.get(target)
        behind = bool(job and _was_refused(line, target, sealed.digest(job)))
        if behind and not record:
            continue
        if not record or not evidence:
            yield f"{where}/{'evidence' if record else 'record'}.json is missing"
            return
        current = job and answers(record, job) and record.driver == repository.envs.driver(target)
        if record.line != name or not (current or behind):
            yield f"{where}/record.json is stale: envs/ asks for something else"
        if "cpu" in line.records and not (behind or manifest.extends(record, line.records["cpu"])):
            yield f"{where}/record.json differs from cpu in a version that they share"
        listing = None if behind else repository.envs.lines[name]
        if problem := _unproven(record, evidence, listing, repository.suite):
            yield f"{where}/evidence.json {problem}"
        for platform, versions in odd_versions(record).items():
            yield f"{where}/record.json has other libraries on {platform}: {', '.join(versions)}"
    if "cpu" in line.records:
        yield from compatibility.problems(repository, name, line.records["cpu"])
    made = {overlay.path: overlay.inputs for overlay in line.colab if colab.proven(overlay)}
    wanted = {path_of(*key): x for key, x in colab.wanted(name, line.records, repository).items()}
    for path in sorted(made.keys() | wanted.keys()):
        if made.get(path) != wanted.get(path) and not _was_refused(line, path, wanted.get(path)):
            yield f"lockfiles/{name}/{path} is stale: its line or envs/ has changed"
    for overlay in line.colab:
        for gpu, libraries in colab.lacking_gpus(overlay, repository.envs.colab).items():
            yield f"lockfiles/{name}/{overlay.path} has no code for the {gpu} in {libraries[0]}"
    yield from _folder(repository, name, repository.line_files(line))


def _was_refused(line: LockedLine, what: str, wanted: str | None) -> bool:
    """Whether `lock` tried to make exactly what is wanted now, and met a refusal."""
    return what in line.refused and line.refused[what].wanted == wanted


def _unproven(record: Record, evidence: Evidence, line: Line | None, suite: str) -> str | None:
    if evidence.record != record.digest:
        return "belongs to another record"
    level = evidence.platforms.get("linux-64", Proof("locked")).level
    if "linux-64" in record.platforms and level == "locked":
        return "is only `locked` on linux-64: run `pixi run prove --stale` there"
    for platform, proof in evidence.platforms.items():
        listed = line.defects_on(record.target, platform) if line else proof.defects
        # An earlier suite may have had other tests.
        if proof.level != "locked" and not proof.is_stale(suite) and listed != proof.defects:
            return f"does not show the listed defects on {platform}: {', '.join(listed) or 'none'}"
    return None


def _folder(repository: Repository, name: str, texts: Mapping[str, str | bytes]) -> Iterator[str]:
    yield from _differing(repository.root, f"lockfiles/{name}/", texts)
    for stray in sorted(
        whole_folder.contents(repository.catalog.folder / name).keys() - texts.keys()
    ):
        yield f"lockfiles/{name}/{stray} is not a generated file"


def _differing(root: Path, prefix: str, texts: Mapping[str, str | bytes]) -> Iterator[str]:
    for name, text in texts.items():
        path = root / prefix / name
        if not path.exists():
            yield f"{prefix}{name} is missing"
        elif path.read_bytes() != swap.as_bytes(text):
            yield f"{prefix}{name} is stale or was edited"


def main() -> int:
    argparse.ArgumentParser(prog="pixi run check", description=__doc__).parse_args()
    repository = Repository(ROOT)
    if found := problems(repository):
        raise JaxlockError(
            "the generated files are not what envs/ gives:\n  " + "\n  ".join(found),
            "Undo edits with `git restore`, make the change in envs/, and run `pixi run lock`.",
        )
    for note in notes(repository):
        print(f"note: {note}")
    print("Every generated file is current.")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
