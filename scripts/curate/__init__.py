"""Makes a line for a release of JAX, with every version found by solving and testing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from jaxlock import platforms
from jaxlock._util import files, sealed
from jaxlock._util.console import say
from jaxlock.catalog.recipe import Shelf
from jaxlock.compatibility import Failure
from jaxlock.errors import JaxlockError
from jaxlock.record import Record, name_in
from jaxlock.registry.refusal import Refused
from scripts import derived_files, lock, prove, whole_folder
from scripts.curate import portability, search
from scripts.pipeline import line_file, result_cache, workbench
from scripts.pipeline.envs import Defect, Line
from scripts.pipeline.refusals import NotRun
from scripts.pipeline.repository import Repository

_MOST_ROUNDS = 12
#: A failure elsewhere means that the stack does not work at all, which no list can excuse.
_MAY_BE_DEFECTIVE = ("libraries/", "compilers/")


@dataclass(frozen=True)
class Failures:
    failures: tuple[Failure, ...] = ()


class DoesNotWork(JaxlockError):
    def __init__(self, record: Record, failure: Failure) -> None:
        super().__init__(
            f"{record.title} fails {failure.check} with every release that was tried:\n"
            f"{failure.error}",
            "If JAX itself changed, bridge the difference in smoke_tests/compat.py.",
        )
        self.record, self.failure = record, failure


def curated(
    repository: Repository, name: str, line: Line, *, afresh: bool = False
) -> tuple[Line, dict[str, Record], NotRun]:
    """Return the line with the holds that it needs, the records that passed, and what was refused.

    The versions that the line has now are kept where they can be, unless `afresh`.
    """
    records = {} if afresh else repository.read_line(name).in_step
    for _ in range(_MOST_ROUNDS):
        line, records, refused = portability.solved(repository, name, line, records)
        trying = repository.with_line(name, line)
        for record in (r for r in records.values() if platforms.current() in r.platforms):
            try:
                failures = _failures(record, trying)
            except Refused as error:
                if record.target == "cpu":
                    raise
                refused[record.target] = error.names
                continue
            if failures:
                line = _mended(trying, line, records, record, failures)
                break
        else:
            passed = {target: r for target, r in records.items() if target not in refused}
            return _with_untested_findings(line, repository, name, refused), passed, refused
    raise JaxlockError(
        f"line {name} still fails after {_MOST_ROUNDS} rounds:\n{line_file.dumps(line)}",
        "Try another date with --cutoff.",
    )


def _with_untested_findings(line: Line, repository: Repository, name: str, refused: NotRun) -> Line:
    """Return the line with the holds and defects of targets and platforms which did not run."""
    if not (old := repository.envs.lines.get(name)):
        return line
    holds = [h for h in old.holds if refused.keys() & h.targets]
    elsewhere = [d for d in old.defects if d.platforms and platforms.current() not in d.platforms]
    defects = [d for d in old.defects if d in elsewhere or refused.keys() & d.targets]
    return replace(
        line,
        holds=tuple(dict.fromkeys([*line.holds, *holds])),
        defects=tuple(dict.fromkeys([*line.defects, *defects])),
    )


def publish(
    repository: Repository,
    name: str,
    line: Line,
    records: Mapping[str, Record],
    refused: NotRun | None = None,
) -> NotRun:
    """Write the line's file and its folder, or neither. Returns what could not be fetched."""
    with repository.writing():
        with line_file.trying(repository.root, name, line):
            not_run = lock.publish(Repository(repository.root), name, records, refused)
        _drop_recipe(repository.catalog.shelf, name)
        derived_files.write(Repository(repository.root))
    return not_run


def _drop_recipe(shelf: Shelf, name: str) -> None:
    """Remove the recipe that a release had before it became a line."""
    if name in shelf.releases():
        others = [shelf.recipe(each) for each in shelf.releases() if each != name]
        texts = Shelf.texts([(each, shelf.conda(each)) for each in others], shelf.unavailable())
        if texts:
            whole_folder.replace(shelf.folder, texts)
        else:
            files.remove(shelf.folder)


def _is_proven(record: Record, repository: Repository, defects: Mapping[str, str]) -> bool:
    """Whether the checkout has the present suite's proof of this record, with these defects."""
    stored = repository.read_line(record.line).evidence.get(record.target)
    proof = prove.carried_over(record, stored).platforms[platforms.current()]
    return proof.level != "locked" and (proof.suite, proof.defects) == (repository.suite, defects)


def _failures(record: Record, repository: Repository) -> tuple[Failure, ...]:
    def run() -> Failures:
        # A whole proof takes minutes, so first try the checks that other lines needed a hold for.
        lines = repository.envs.lines
        risky = {h.check for x in lines.values() for h in x.holds if record.target in h.targets}
        with workbench.opened(record, repository) as bench:
            for check in sorted(risky - {hold.check for hold in lines[record.line].holds}):
                failure = bench.run(workbench.Selection(check), {}).failure
                if failure and failure.check == check:
                    return Failures((failure,))
        try:
            prove.completed(record, None, repository)
        except prove.SmokeFailed as error:
            failed = error.report.with_outcome("failed")
            return Failures(tuple(Failure(result.test, result.error) for result in failed))
        return Failures()

    defects = repository.envs.lines[record.line].defects_on(record.target)
    if _is_proven(record, repository, defects):
        return ()
    key = f"{sealed.digest(record)} {repository.suite} {sorted(defects.items())}"
    return result_cache.remembered(Failures, "trials", key, run).failures


def _mended(
    repository: Repository,
    line: Line,
    records: Mapping[str, Record],
    record: Record,
    failures: tuple[Failure, ...],
) -> Line:
    """The line with one more hold or, where no release helps, with the defect listed."""
    familiar = {hold.check for other in repository.envs.lines.values() for hold in other.holds}
    first = min(failures, key=lambda failure: failure.check not in familiar)
    say(f"{record.title} fails {first.check}: {first.error}")
    try:
        with workbench.opened(record, repository) as bench:
            hold = search.hold_for(first, bench, repository.envs)
    except Refused as error:  # the test did fail, so this must not pass for a mere refusal
        message = f"{record.title} fails {first.check}, and no hold can be sought: {error}"
        raise JaxlockError(message, error.tip) from None
    if hold:
        package = name_in(hold.requirement)
        shared = package in records["cpu"].on(platforms.current()).versions
        hold = replace(hold, targets=tuple(t for t in line.targets if t == record.target))
        hold = replace(hold, targets=()) if shared else hold
        say(f"Holding {hold.requirement}")
        others = (other for other in line.holds if name_in(other.requirement) != package)
        return replace(line, holds=(*others, hold))
    if not first.check.startswith(_MAY_BE_DEFECTIVE) or "::" not in first.check:
        raise DoesNotWork(record, first)
    targets = () if record.target == "cpu" else tuple(t for t in line.targets if t == record.target)
    # Errors of one stage that open with the same words have one cause, whichever chip they name.
    stage, opening = first.check.partition("/")[0], first.error.split()[:6]
    alike = (f for f in failures if f.check.startswith(stage) and f.error.split()[:6] == opening)
    listed = [Defect(failure.check, failure.error, targets) for failure in alike]
    say(f"No release avoids it; listing {', '.join(defect.check for defect in listed)}")
    return replace(line, defects=(*line.defects, *listed))
