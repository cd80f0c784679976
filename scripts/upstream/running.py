"""Gives one suite's files a slice of time each, and stores what the worker reports."""

import datetime
import json
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxlock._util import process
from jaxlock._util.cache import scratch_dir
from jaxlock.environment import isolation
from jaxlock.errors import JaxlockError
from jaxlock.smoke.result import portable_line
from scripts.upstream import results as stored
from scripts.upstream.results import Failure, FileResult, Results
from scripts.upstream.staging import Stage
from scripts.upstream.suites import FILE, Suite

LOGS = ".pixi/upstream"
_WORKER = Path(__file__).with_name("worker.py")
_MARK = "upstream-event:"
#: Most of a test's time is LLVM's optimiser. A failure is confirmed without this flag.
_FAST_COMPILES = "--xla_backend_optimization_level=0"
_SECONDS_BETWEEN_SAVES = 1


@dataclass(frozen=True)
class Job:
    """The tests of one file from `start` up to `stop`, for one process."""

    file: str
    start: int = 0
    stop: int = 0
    seconds: float = 0
    """After this long no further test is started."""
    is_fast: bool = False


def require_no_network() -> tuple[str, ...]:
    """Return the command prefix that takes the network away."""
    if prefix := isolation.without_network():
        return prefix
    raise JaxlockError(
        "these suites are other people's code, and the network cannot be taken from them here",
        "Run this on Linux, where `unshare -rn true` succeeds.",
    )


class SuiteRun:
    """One library's suite on one line."""

    def __init__(
        self, root: Path, suite: Suite, stage: Stage, results: Results, timeout: int
    ) -> None:
        self._root, self._suite, self._stage, self._timeout = root, suite, stage, timeout
        self.results = results
        self._saved_at = 0.0

    def collect(self, deadline: float) -> None:
        """Count the tests of each file that has no count."""
        new = (n for n, f in self.results.files.items() if f.tests is None and not f.load_error)
        self._run([Job(name) for name in new], deadline)

    def advance(self, allowance: float, deadline: float) -> None:
        """Run each file until it ends or has had `allowance` seconds in all."""
        self.collect(deadline)
        jobs = [
            Job(name, each.next_position, each.tests, allowance - each.ms / 1000, is_fast=True)
            for name, each in self.results.files.items()
            if each.tests and each.next_position < each.tests and not each.load_error
        ]
        self._run([job for job in jobs if job.seconds > 0], deadline)
        self._confirm(deadline)

    def _confirm(self, deadline: float) -> None:
        """Run each test that failed again, alone and with the compiler as users have it."""
        jobs = [
            Job(name, position, position + 1)
            for name, each in self.results.files.items()
            for position in each.suspects
            if not each.load_error
        ]
        self._run(jobs, deadline)

    def _run(self, jobs: list[Job], deadline: float) -> None:
        if not jobs or time.time() >= deadline:
            return

        def on_line(line: str) -> None:
            if line.startswith(_MARK):
                event = json.loads(line.removeprefix(_MARK))
                self._note(jobs[event["job"]], event)

        with scratch_dir() as folder:
            (folder / "plan.json").write_text(json.dumps(self._plan(jobs, deadline)), "utf-8")
            try:
                finished = process.run(
                    [*require_no_network(), self._stage.python, _WORKER, folder / "plan.json"],
                    env=self._variables(folder),
                    cwd=folder,
                    check=False,
                    on_line=on_line,
                    group=True,
                )
            finally:
                self.save()
        if finished.status:
            said = [line for line in finished.tail().splitlines() if not line.startswith(_MARK)]
            raise JaxlockError(
                "\n".join([f"the worker ended with status {finished.status}", *said]),
                f"Check `preload` in {FILE}, and run this again.",
            )

    def _plan(self, jobs: list[Job], deadline: float) -> dict[str, object]:
        described = [
            {
                "root": str(self._stage.files[job.file]),
                "file": job.file,
                "order": self.results.files[job.file].order,
                "start": job.start,
                "stop": job.stop,
                "seconds": job.seconds,
                "deadline": deadline,
                "xla_flags": _FAST_COMPILES if job.is_fast else "",
            }
            for job in jobs
        ]
        path, preload = [str(self._stage.side_folder)], self._suite.preload
        return {"path": path, "preload": preload, "timeout": self._timeout, "jobs": described}

    def _variables(self, folder: Path) -> dict[str, str]:
        """Return the suite's variables. It gets none of ours, which may hold secrets."""
        return {
            "PATH": os.pathsep.join([str(self._stage.python.parent), os.defpath]),
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LANG": "C.UTF-8",
            "PYTHONHASHSEED": "0",  # some suites make their cases from sets
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "OPENBLAS_NUM_THREADS": "1",
            **self._suite.variables,
            **isolation.NO_HARDWARE,
        }

    def _note(self, job: Job, event: dict[str, Any]) -> None:
        before = self.results.files[job.file]
        after = _after(replace(before, ms=before.ms + event["ms"]), job, event)
        today = datetime.date.today().isoformat()
        files = {**self.results.files, job.file: after}
        self.results = replace(self.results, files=files, date=today)
        if "error" in event:
            self._log(job, event)
        if time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES:
            self.save()

    def _log(self, job: Job, event: dict[str, Any]) -> None:
        path = self._root / LOGS / f"{self.results.line}-{self.results.library}.log"
        path.parent.mkdir(parents=True, exist_ok=True)
        how = "first try" if job.is_fast else "alone"
        with path.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"=== {job.file} {event.get('test', '')} ({how})\n")
            log.write(f"{event.get('log') or event['error']}\n")

    def save(self) -> None:
        stored.write(self._root, self.results)
        self._saved_at = time.monotonic()


def _after(result: FileResult, job: Job, event: dict[str, Any]) -> FileResult:
    """Return a file's result with one event of the worker's counted in."""
    if event["event"] == "load_failed":
        return replace(result, load_error=portable_line(event["error"]))
    if event["event"] == "file_skipped":
        return FileResult(tests=1, skipped=1, ms=result.ms)
    if event["event"] == "collected":
        if event["order"] == result.order:
            return result
        if result.order:  # positions mean nothing, so the file can be neither run nor resumed
            return FileResult(load_error="Its tests have other names each time it is collected")
        return FileResult(event["tests"], event["order"], ms=result.ms)
    position, outcome, test = event["position"], event["outcome"], portable_line(event["test"])
    if outcome == "failed" and job.is_fast:
        return replace(result, suspects=(*result.suspects, position))
    result = replace(result, suspects=tuple(p for p in result.suspects if p != position))
    if outcome == "failed":
        failure = Failure(test, portable_line(event["error"]))
        return replace(result, failed=(*result.failed, failure))
    if outcome == "skipped":
        return replace(result, skipped=result.skipped + 1)
    passed_alone = result.passed_alone if job.is_fast else (*result.passed_alone, test)
    return replace(result, passed=result.passed + 1, passed_alone=passed_alone)
