"""Locks the patches of a project, whose wheels it builds to learn their hashes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from email.parser import BytesHeaderParser

from jaxlock import patches
from jaxlock._util import cache, files
from jaxlock.install.origin import Origin
from jaxlock.patches import Built, Patch, PatchError, diff, wheel
from jaxlock.project.store import patch_files
from jaxlock.project.store.state import Declared, Project
from jaxlock.record import Record, Wheel, name_in, normalise
from jaxlock.registry import store
from jaxlock.registry.sources import Sources


def locked(project: Project, offered: Iterable[Patch], sources: Sources) -> Project:
    """Return the project with the patches that are for its line and one of its releases.

    The others are `dropped`. Raises PatchError if a patch does not fit its wheels.
    """
    records, line = project.whole().values(), project.state.terms.line
    kept, dropped = dict[str, Patch](), list[Patch]()
    for patch in offered:
        if originals := _originals(patch, line, records):
            kept[patch.filename] = _built(patch, originals, sources)
        else:
            dropped.append(patch)
    in_order = tuple(kept[name] for name in sorted(kept))
    project = replace(project, patches=in_order, dropped=(*dropped,))
    return with_their_requirements(project, sources)


def applied(record: Record, offered: Iterable[Patch], sources: Sources) -> Record:
    """Return a record that is in no project yet, with the patches that are for it."""
    fitting = ((patch, _originals(patch, record.line, [record])) for patch in offered)
    return patches.applied(record, [_built(x, own, sources) for x, own in fitting if own])


def repaired(project: Project) -> frozenset[tuple[str, str]]:
    """Return the name and version of each patched release, and of each that needs one of those.

    That one of these failed in jaxlock's own tests says nothing of it in this project.
    """
    found = {(patch.name, patch.version) for patch in project.patches if patch.diff.strip()}
    locks = project.whole()["cpu"].platforms.values() if found and project.records else ()
    wheels = [each for lock in locks for each in lock.wheels]
    while True:
        names = {name for name, _ in found}
        users = (x for x in wheels if any(normalise(name_in(r)) in names for r in x.requires))
        if not (more := {(each.name, each.version) for each in users} - found):
            return frozenset(found)
        found |= more


def notes_on_dropped(project: Project, with_tip: bool = True) -> Iterator[str]:
    line, versions = project.state.terms.line, project.latest_versions()
    for patch in project.dropped:
        tip = " `jaxlock migrate` makes a patch anew, if the package still fails."
        if patch.name not in versions:
            why, tip = f"the lock no longer has {patch.name}", ""
        elif not patch.diff.strip():
            why, tip = "its file is empty", ""
        elif patch.line != line:
            why = f"it was made for line {patch.line}"
        else:
            why = f"the lock now has {patch.name} {versions[patch.name]}"
        yield f"The patch {patch_files.shown(patch)} is dropped, since {why}.{tip * with_tip}"


def _originals(patch: Patch, line: str, records: Iterable[Record]) -> list[Wheel]:
    return patch.originals(records) if patch.line == line and patch.diff.strip() else []


def _built(patch: Patch, originals: Sequence[Wheel], sources: Sources) -> Patch:
    """Return a patch with its wheel for each original. Only those that it lacks are built."""
    known = {each.original: each for each in patch.built}
    if source := next((x for x in originals if x.is_source), None):
        message = f"{patch_files.shown(patch)} needs a wheel, and the lock has {source.filename}"
        raise PatchError(message, "Choose a Python or a release for which it has wheels.")
    if new := [each for each in originals if each.sha256 not in known]:
        with cache.in_use(), cache.scratch_dir() as folder:
            store.discard_damaged(new)
            for original, path in zip(new, Origin(sources).files(new, patch.name), strict=True):
                try:
                    wheel.build(path, patch.diff, patch.local_version, made := folder / "built")
                except diff.DiffError as error:
                    raise _does_not_apply(patch, original, error) from None
                size = made.stat().st_size
                known[original.sha256] = Built(original.sha256, files.sha256(made), size)
    return replace(patch, built=(*(known[x] for x in sorted(each.sha256 for each in originals)),))


def _does_not_apply(patch: Patch, original: Wheel, error: diff.DiffError) -> PatchError:
    message = f"{patch_files.shown(patch)} cannot be applied to {original.filename}: {error}"
    return PatchError(message, "Correct it and run `jaxlock init`, or restore it from git.")


def with_their_requirements(project: Project, sources: Sources) -> Project:
    """Return the project with terms that tell the resolver what each patched release requires."""
    terms, records, declared = project.state.terms, project.whole().values(), []
    for patch in (each for each in project.patches if ".dist-info/METADATA" in each.diff):
        if originals := patch.originals(records):
            declared.append(requirements_of(patch, originals[0], sources))
    terms = replace(terms, patched=(*declared,)) if records else terms
    return replace(project, state=replace(project.state, terms=terms))


def requirements_of(patch: Patch, original: Wheel, sources: Sources) -> Declared:
    try:
        with cache.in_use():
            (path,) = Origin(sources).files([original], patch.name)
            with wheel.opened(path, patch.diff) as contents:
                metadata = BytesHeaderParser().parsebytes(contents.read(contents.metadata))
    except diff.DiffError as error:
        raise _does_not_apply(patch, original, error) from None
    return Declared(patch.name, patch.version, (*map(str, metadata.get_all("Requires-Dist", [])),))
