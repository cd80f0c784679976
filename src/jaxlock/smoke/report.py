"""What a smoke run showed, and the level of evidence that follows from it."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from jaxlock import hardware
from jaxlock._util.console import coloured
from jaxlock.errors import redact
from jaxlock.evidence import Level, Proof
from jaxlock.faults import ledger

Outcome = Literal["passed", "failed", "skipped", "defect", "fault"]
# An address, the folders above site-packages, any other absolute folder, an object's address.
_LOCAL = re.compile(
    r"\b\w+://\S+|(?<![\w.])(?:[A-Z]:)?[/\\][^\s'\"]*[/\\]site-packages[/\\]"
    r"|(?<![\w./])/(?:[\w.+@-]+/)+|\b[A-Za-z]:[/\\]+(?:[^/\\:*?<>|'\"]+[/\\]+)*| at 0x[0-9a-fA-F]+"
)


def portable_line(message: str) -> str:
    """Return a message's first line, with no secret, no URL and no folder of this machine."""
    first = redact(message).strip().partition("\n")[0]
    return " ".join(_LOCAL.sub("", first).split())[:240]


def describe_devices(found: dict[str, Any]) -> str:
    if found["platform"] == "cpu":
        return f"{found['count']} simulated on the CPU"
    return f"{found['count']} x {found['kind']}"


@dataclass(frozen=True)
class Result:
    test: str
    outcome: Outcome
    message: str = ""
    chip: str | None = None
    fault: str | None = None
    """For the outcome `fault`, the known fault of this release that made it fail."""

    @property
    def error(self) -> str:
        """The message's first line, less what differs between machines and runs."""
        return portable_line(self.message)


@dataclass(frozen=True)
class Report:
    target: str
    platform: str
    suite: str
    versions: dict[str, str]
    results: tuple[Result, ...]
    facts: dict[str, Any] = field(default_factory=dict)
    whole: bool = True
    """False when only some tests were asked for, which proves no level."""
    log: str = ""
    emulator: str | None = None

    def with_outcome(self, outcome: Outcome) -> list[Result]:
        return [result for result in self.results if result.outcome == outcome]

    @property
    def ok(self) -> bool:
        return bool(self.with_outcome("passed")) and not self.with_outcome("failed")

    @property
    def compiled_for(self) -> list[str]:
        chips = dict.fromkeys(r.chip for r in self.with_outcome("passed") if r.chip)
        return [c for c in chips if all(r.chip != c for r in self.with_outcome("failed"))]

    @property
    def level(self) -> Level | None:
        if not (self.ok and self.whole and "devices" in self.facts):
            return None
        if self.emulator:
            return "emulated"
        if self.target == "cpu" or self.facts["devices"]["platform"] != "cpu":
            return "ran"
        return "compiled" if self.compiled_for else "loaded"

    @property
    def devices(self) -> str:
        return describe_devices(self.facts["devices"]) if "devices" in self.facts else "unknown"

    def left_out(self) -> dict[str, tuple[str, ...]]:
        skipped = self.with_outcome("skipped")
        return {
            s.message: tuple(r.test for r in skipped if r.message == s.message) for s in skipped
        }

    def defects(self) -> dict[str, str]:
        return {result.test: result.error for result in self.with_outcome("defect")}

    def known_faults(self) -> tuple[str, ...]:
        """Return the names of the known faults that showed. Nothing cures these."""
        return tuple(sorted({result.fault for result in self.results if result.fault}))

    def proof(self, installed_mb: int | None = None) -> Proof:
        """Return what the run proves. If that is nothing, its level is `locked`."""
        on_device = self.facts.get("devices", {}).get("platform", "cpu") != "cpu"
        processor = f"{hardware.processor()} (devices: {self.devices})"
        return Proof(
            level=self.level or "locked",
            suite=self.suite,
            hardware=self.devices if on_device else processor,
            passed=len(self.with_outcome("passed")),
            left_out=self.left_out(),
            compiled_for=tuple(self.compiled_for),
            installed_mb=installed_mb,
            cuda_libraries=self.facts.get("cuda_libraries", {}),
            gpu_architectures={
                library: tuple(built)
                for library, built in self.facts.get("gpu_architectures", {}).items()
            },
            defects=self.defects(),
            emulator=self.emulator,
            known_faults=self.known_faults(),
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "level": self.level,
            "emulator": self.emulator,
            "target": self.target,
            "platform": self.platform,
            "suite": self.suite,
            "versions": self.versions,
            "devices": self.facts.get("devices"),
            "compiled_for": self.compiled_for,
            "gpu_architectures": self.facts.get("gpu_architectures", {}),
            "counts": {o: len(self.with_outcome(o)) for o in ("passed", "failed", "skipped")},
            "defects": self.defects(),
            "known_faults": self.known_faults(),
            "tests": [
                {"test": r.test, "outcome": r.outcome, "message": r.message} for r in self.results
            ],
        }

    def summary(self) -> str:
        lines = []
        failed = self.with_outcome("failed")
        for message in dict.fromkeys(result.message for result in failed):
            first, *same = (result.test for result in failed if result.message == message)
            more = f" and {len(same)} more" if same else ""
            lines.append(f"{coloured('FAILED', False)} {first}{more}")
            lines += (f"    {line:.400}" for line in redact(message).strip().splitlines()[:8])
        lines += (f"known defect of this line: {t}: {e}" for t, e in self.defects().items())
        for fault in map(ledger.shipped().faults.__getitem__, self.known_faults()):
            lines.append(f"known fault with no cure: {fault.name}: {fault.entry.summary}")
        lines += (f"skipped {len(tests)}: {why}" for why, tests in self.left_out().items())
        counts = ", ".join(f"{n} {outcome}" for outcome, n in self.as_json()["counts"].items())
        if shown := len(self.with_outcome("fault")):
            counts += f", {shown} showed a known fault"
        lines += ("", "versions: " + ", ".join(f"{name} {v}" for name, v in self.versions.items()))
        lines += (f"devices:  {self.devices}", f"tests:    {counts}")
        lines.append(f"evidence: {coloured(self.level or 'none', self.ok)} ({self._meaning()})")
        return "\n".join(lines)

    def _meaning(self) -> str:
        if not self.ok:
            return "the suite failed; --verbose shows the tracebacks"
        if not self.level:
            return "only part of the suite ran"
        if self.level == "emulated":
            return f"the suite passed under {self.emulator}, and not on a real {self.platform}"
        if self.level == "ran":
            hardware = "CPU" if self.target == "cpu" else "devices"
            return f"the suite passed on this machine's {hardware}"
        absent = f"no {'TPU' if self.target == 'tpu' else 'GPU'} here, so nothing ran on one"
        if self.level == "compiled":
            return f"{absent}; built for {', '.join(self.compiled_for)}"
        return f"{absent}; its libraries load"
