"""What a relock changed, package by package."""

from collections import defaultdict
from collections.abc import Mapping

from jaxlock.record import CondaPackage, Package, Record


def describe(old: Mapping[str, Record], new: Mapping[str, Record]) -> list[str]:
    """One line for each change, naming the targets and platforms unless it is on all of them."""
    before, after = _packages(old), _packages(new)
    where: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for key in before.keys() | after.keys():
        if change := _change(before.get(key), after.get(key)):
            where[key[2], change].append(key[:2])
    everywhere = {key[:2] for key in (*before, *after)}
    lines = []
    for (_, change), places in sorted(where.items()):
        targets = {target for target, _ in places}
        scope = [] if targets == {*old, *new} else sorted(targets)
        if len(places) < sum(target in targets for target, _ in everywhere):
            scope += sorted({platform for _, platform in places})
        lines.append(change + (f"  [{', '.join(scope)}]" if scope else ""))
    return lines


def _packages(records: Mapping[str, Record]) -> dict[tuple[str, str, str], Package]:
    return {
        (target, platform, _name(package)): package
        for target, record in records.items()
        for platform, lock in record.platforms.items()
        for package in lock.packages
    }


def _name(package: Package) -> str:
    return f"{package.name} (conda)" if isinstance(package, CondaPackage) else package.name


def _change(old: Package | None, new: Package | None) -> str | None:
    if old and new:
        if old.version != new.version:
            return f"~ {_name(new)} {old.version} -> {new.version}"
        return f"~ {_name(new)} {new.version}: another file" if old.sha256 != new.sha256 else None
    if new:
        return f"+ {_name(new)} {new.version}"
    return f"- {_name(old)} {old.version}" if old else None
