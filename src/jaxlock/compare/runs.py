"""Runs the command as a trial with the `recorder` in its environment, and reads what that found."""

import contextlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from jaxlock import libraries
from jaxlock._util import files
from jaxlock.compare.recorder.plan import Plan, Summary
from jaxlock.compare.report import Difference, Value
from jaxlock.environment import Environment
from jaxlock.trial.result import Run
from jaxlock.trial.runner import Trials

_PACKAGE = "_jaxlock_compare"
_DISTRIBUTIONS = {each.module: each.package for each in libraries.LIBRARIES}


@dataclass(frozen=True)
class Side:
    env: Environment
    """A temporary environment."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Those that hold unless the user has set them."""
    contents: Mapping[Path, bytes] = field(default_factory=dict)
    """The files that differ from the repository's."""

    @property
    def jax(self) -> str:
        return self.env.versions().get("jax", "")


@dataclass(frozen=True)
class Observed:
    """One run, with the summary of each of its processes that computed with JAX."""

    plan: Plan
    run: Run
    summaries: list[Summary]
    root: Path

    @property
    def values(self) -> int:
        return sum(each.values for each in self.summaries)

    @property
    def stopped(self) -> str:
        """The place at which the recorder ended the run, if it did."""
        return next((self.place(each.stopped) for each in self.summaries if each.stopped), "")

    @property
    def failed(self) -> bool:
        """A script may fail because the recorder ended one of its programs."""
        return bool(self.run.status) and not self.stopped

    @property
    def reached_its_end(self) -> bool:
        return not (self.stopped or self.run.timed_out) and all(x.ended for x in self.summaries)

    @property
    def size(self) -> int:
        return sum(each.stat().st_size for each in Path(self.plan.folder).glob("*/*"))

    @property
    def differences(self) -> list[Difference]:
        return [self.difference(x) for each in self.summaries for x in each.differences]

    @property
    def grown(self) -> Difference | None:
        return next((self.difference(each.grown) for each in self.summaries if each.grown), None)

    def counts(self, name: str) -> Counter[str]:
        """Return one of the summaries' counts by place, over all the processes."""
        counts: Counter[str] = Counter()
        for each in self.summaries:
            counts.update({self.place(x): count for x, count in getattr(each, name).items()})
        return counts

    def difference(self, found: Mapping[str, Any]) -> Difference:
        fields: dict[str, Any] = {
            x: tuple(y) if isinstance(y, list) else y for x, y in found.items() if x != "key"
        }
        fields["old"], fields["new"], *arguments = (
            Value(**{**each, "shape": tuple(each["shape"])})
            for each in (found["old"], found["new"], *found["arguments"])
        )
        fields["arguments"] = tuple(arguments)
        fields["file"] = self.place(found["file"])
        fields["called_from"] = tuple(map(self.place, found["called_from"]))
        fields["package"] = _DISTRIBUTIONS.get(found["package"], found["package"].replace("_", "-"))
        return Difference(**fields)

    def place(self, relative: str) -> str:
        """Return a file of the repository as it is, and another one by its absolute path."""
        is_outside = relative.startswith("../")
        return os.path.normpath(self.root.resolve() / relative) if is_outside else relative


def observe(trials: Trials, side: Side, plan: Plan) -> Observed:
    (folder := Path(plan.folder)).mkdir()
    with _with_recorder(side.env, plan):
        run = trials.run(side.env, side.variables, side.contents, True, [folder])
    written = (json.loads(files.read_text(each)) for each in folder.glob("*/summary.json"))
    summaries = sorted((Summary(**each) for each in written), key=lambda each: each.started)
    return Observed(plan, run, summaries, trials.command.root)


@contextlib.contextmanager
def _with_recorder(env: Environment, plan: Plan) -> Iterator[None]:
    package, at_start = env.site_packages / _PACKAGE, env.site_packages / f"{_PACKAGE}.pth"
    try:
        for source in Path(__file__).with_name("recorder").glob("*.py"):
            files.write_bytes(package / source.name, source.read_bytes())
        files.write_text(package / "plan.json", json.dumps(asdict(plan)))
        call = f"{_PACKAGE}.start.start({str(package / 'plan.json')!a})"
        files.write_text(at_start, f"import {_PACKAGE}.start; {call}\n")
        yield
    finally:
        at_start.unlink(missing_ok=True)
        files.remove(package)
