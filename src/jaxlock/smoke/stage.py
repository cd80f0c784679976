"""Runs one folder of the suite in a process of its own, and reads what it reported."""

import json
import re
import signal
import tempfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxlock._util import process
from jaxlock.smoke import suite
from jaxlock.smoke.result import Result


@dataclass(frozen=True)
class Launch:
    command: tuple[str, ...]
    """Starts pytest in the environment under test."""
    variables: dict[str, str]
    timeout: float


@dataclass(frozen=True)
class Stage:
    results: list[Result]
    facts: dict[str, Any]
    log: str


def run(name: str, launch: Launch, abandon: threading.Event | None = None) -> Stage:
    with tempfile.TemporaryDirectory(prefix="jaxlock-smoke-") as folder:
        report = Path(folder, "report.jsonl")
        report.touch()
        finished = process.run(
            [*launch.command, f"--basetemp={Path(folder, 'tmp')}", suite.FOLDER / name],
            env=launch.variables | {"JAXLOCK_SMOKE_REPORT": str(report)},
            cwd=Path(folder),
            check=False,
            timeout=launch.timeout,
            abandon=abandon,
        )
        events = [json.loads(line) for line in report.read_text("utf-8").split("\n")[:-1]]

    def select(kind: str) -> list[dict[str, Any]]:
        return [event for event in events if event["event"] == kind]

    chips = {event["test"]: event["chip"] for event in select("planned")}
    results = {
        e["test"]: Result(e["test"], e["outcome"], e["message"], chips.get(e["test"]))
        for e in select("result")
    }
    unfinished = chips.keys() - results.keys()
    failed = any(result.outcome == "failed" for result in results.values())
    last = (select("started") or [{}])[-1].get("test") or name
    # pytest exits with 1 when tests failed, and with 5 when none was selected.
    orderly = finished.status == 1 if failed else finished.status in (0, 5) and not unfinished
    explained = last in results and results[last].outcome == "failed"
    rest = Stage([], {}, "")
    if not explained and (not orderly or last in unfinished):
        message = _ending(finished, launch.timeout)
        if name in suite.RESUMED and last in chips and unfinished - {last}:
            after = replace(launch, variables=launch.variables | {"JAXLOCK_SMOKE_AFTER": last})
            rest = run(name, after, abandon)
        elif unfinished:
            message += f"\n{len(unfinished)} tests did not finish"
        result = results.get(last, Result(last, "failed"))
        results[last] = replace(result, outcome="failed", message=message)
    facts = {event["name"]: event["value"] for event in select("fact")}
    return Stage([*results.values(), *rest.results], facts | rest.facts, finished.output + rest.log)


def _ending(finished: process.Finished, timeout: float) -> str:
    if finished.timed_out:
        return f"hung: stopped after {timeout:.0f} s"
    if finished.status < 0:
        before, fatal, dump = finished.output.partition("Fatal Python error")
        # What follows pytest's last line of progress is the crash's own message.
        said = re.split(r"test_\w+\.py [.sFE]*", before)[1:][-1:] if fatal else []
        frames = re.findall(r"File .*, line .*", dump.partition("Current thread")[2])
        last_words = [*"".join(said).strip().splitlines()[-3:], *frames[:3]]
        return "\n".join([f"crashed with {signal.Signals(-finished.status).name}", *last_words])
    return f"pytest ended with status {finished.status}:\n{finished.tail(6)}"
