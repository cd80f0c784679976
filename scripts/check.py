"""Fail when a generated file is stale or edited, or holds an address. Needs no network."""

import argparse
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from jaxlock import compatibility, swap
from jaxlock.errors import JaxlockError, handled
from jaxlock.record import Record
from scripts import ROOT
from scripts.colab import lock as colab
from scripts.lock import answers, odd_versions
from scripts.repository import Repository

_ADDRESS = re.compile(rb"\b[a-z][a-z0-9+]*://")


def problems(repository: Repository) -> list[str]:
    found = list(_addresses(repository))
    for name in ("tools", *repository.envs.lines):
        try:
            found += _tools(repository) if name == "tools" else _line(repository, name)
        except JaxlockError as error:
            found.append(str(error))
    known = ("tools", *repository.envs.lines)
    strays = (p.name for p in repository.catalog.folder.glob("[!.]*") if p.name not in known)
    found += (f"lockfiles/{name} comes from nothing in envs/: delete it" for name in sorted(strays))
    try:
        found += _differing(repository.root, "", repository.derived_files())
    except JaxlockError as error:
        found.append(str(error))
    return list(dict.fromkeys(text.replace(f"{repository.root}/", "") for text in found))


def _addresses(repository: Repository) -> Iterator[str]:
    locks = {f"lockfiles/{n}": data for n, data in swap.contents(repository.catalog.folder).items()}
    if (manifest := repository.root / "pixi.toml").exists():
        locks["pixi.toml"] = manifest.read_bytes()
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


def _line(repository: Repository, name: str) -> Iterator[str]:
    line, jobs = repository.read_line(name), repository.envs.jobs(name)
    for target in sorted(jobs.keys() | line.records.keys()):
        where, record = f"lockfiles/{name}/{target}", line.records.get(target)
        evidence = line.evidence.get(target)
        if not record or not evidence:
            yield f"{where}/{'evidence' if record else 'record'}.json is missing"
            return
        current = target in jobs and answers(record, jobs[target])
        if not current or (record.line, record.driver) != (name, repository.envs.driver(target)):
            yield f"{where}/record.json is stale: envs/ asks for something else"
        if evidence.record != record.digest:
            yield f"{where}/evidence.json belongs to another record"
        elif any(p.suite not in (None, repository.suite) for p in evidence.platforms.values()):
            yield f"{where}/evidence.json is stale: the smoke tests have changed"
        elif (listed := repository.envs.lines[name].defects_on(target)) != (
            evidence.measured("linux-64").defects
        ):
            yield f"{where}/evidence.json does not show the listed defects: {', '.join(listed)}"
        for platform, versions in odd_versions(record).items():
            yield f"{where}/record.json has other libraries on {platform}: {', '.join(versions)}"
    yield from _measured(repository, name, line.records)
    made = {(o.runtime, o.kind): o.inputs for o in line.colab if colab.proven(o, repository.suite)}
    if made != colab.wanted(name, line.records, repository):
        yield f"lockfiles/{name}/colab is stale: its line, envs/ or the smoke tests have changed"
    yield from _folder(repository, name, repository.line_files(line))


def _measured(repository: Repository, name: str, records: Mapping[str, Record]) -> Iterator[str]:
    if "cpu" not in records:
        return
    versions = records["cpu"].first.versions
    wanted = {n: versions[n] for n in repository.envs.stack.tests if n in versions}
    table = compatibility.read(name, repository.compatibility)
    if wanted != ({n: span.locked for n, span in table.libraries.items()} if table else {}):
        yield f"measured/compatibility/{name}.json is stale: run `pixi run compatibility {name}`"


def _folder(repository: Repository, name: str, texts: Mapping[str, str]) -> Iterator[str]:
    yield from _differing(repository.root, f"lockfiles/{name}/", texts)
    for stray in sorted(swap.contents(repository.catalog.folder / name).keys() - texts.keys()):
        yield f"lockfiles/{name}/{stray} is not a generated file"


def _differing(root: Path, prefix: str, texts: Mapping[str, str]) -> Iterator[str]:
    for name, text in texts.items():
        path = root / prefix / name
        if not path.exists():
            yield f"{prefix}{name} is missing"
        elif path.read_bytes() != text.encode():
            yield f"{prefix}{name} is stale or was edited"


def main() -> int:
    argparse.ArgumentParser(prog="pixi run check", description=__doc__).parse_args()
    if found := problems(Repository(ROOT)):
        raise JaxlockError(
            "the generated files are not what envs/ gives:\n  " + "\n  ".join(found),
            "Undo edits with `git restore`, make the change in envs/, and run `pixi run lock`.",
        )
    print("Every generated file is current.")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
