"""Evidence: what the smoke tests showed for one record, platform by platform."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from jaxlock._util import sealed

__all__ = ["LEVELS", "Evidence", "Level", "Proof", "lacking_code"]
Level = Literal["locked", "emulated", "loaded", "compiled", "ran"]
LEVELS: tuple[Level, ...] = get_args(Level)
_JETSONS = (53, 62, 72, 87)


@dataclass(frozen=True)
class Proof:
    level: Level
    suite: str | None = None
    """Digest of the smoke tests that ran. None ran at level `locked`."""
    hardware: str | None = None
    passed: int = 0
    left_out: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The tests that did not run, under the reason."""
    compiled_for: tuple[str, ...] = ()
    installed_mb: int | None = None
    cuda_libraries: dict[str, int] = field(default_factory=dict)
    gpu_architectures: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """For each library, the architectures that it has machine code for: 70 is sm_70."""
    defects: dict[str, str] = field(default_factory=dict)
    """The tests that ran and failed, with their errors, where no release avoids the failure."""
    earlier: "Proof | None" = None
    """A proof of a higher level for the same record, from an earlier suite."""
    emulator: str | None = None
    """What ran the programs, at level `emulated`."""
    known_faults: tuple[str, ...] = ()
    """The faults of the ledger that showed. Nothing cures them on this release."""

    @property
    def highest(self) -> "Proof":
        return self.earlier or self

    def is_stale(self, suite: str) -> bool:
        """Whether the proof comes from another version of the smoke tests than `suite`."""
        return self.suite not in (None, suite)

    def followed_by(self, new: "Proof") -> "Proof":
        """Return the proof after one more run. A lower level never erases a higher one."""
        known = [replace(self, earlier=None), *filter(None, [self.earlier])]
        if new.level == "ran":
            # A run on a device leaves out the compilers' tests, so what they showed stands.
            defects = {t: e for t, e in self.defects.items() if t.startswith("compilers/")}
            chips = self.compiled_for if self.suite == new.suite else ()
            new = replace(new, compiled_for=chips, defects=defects | new.defects)
        same = next((proof for proof in known if proof.suite == new.suite), new)
        if _rank(same) > _rank(new) or _outcome(same) == _outcome(new):
            new = same
        higher = (proof for proof in known if _rank(proof) > _rank(new))
        return replace(new, earlier=max(higher, key=_rank, default=None))


def _rank(proof: Proof) -> int:
    return LEVELS.index(proof.level)


def _outcome(proof: Proof) -> object:
    return proof.level, proof.defects, proof.known_faults


def in_words(proof: Proof, suite: str) -> str:
    """Return the levels as tables show them, with a star on those of an earlier suite."""
    proofs = filter(None, (proof, proof.earlier))
    return ", ".join(p.level + ("*" if p.is_stale(suite) else "") for p in proofs)


@dataclass(frozen=True)
class Evidence:
    record: str
    """Digest of the record that was tested."""
    platforms: dict[str, Proof]

    def with_proof(self, platform: str, proof: Proof) -> "Evidence":
        now = self.platforms[platform].followed_by(proof)
        return replace(self, platforms={**self.platforms, platform: now})

    def measured(self, platform: str) -> Proof:
        """Return this platform's proof or, if it was never installed, linux-64's or another's."""
        proofs = [*map(self.platforms.get, (platform, "linux-64")), *self.platforms.values()]
        return next((p for p in proofs if p and p.level != "locked"), Proof("locked"))

    def gpu_code(self, platform: str) -> Proof:
        """Return the proof that lists this platform's GPU code, or linux-64's if it has none."""
        own = self.platforms.get(platform)
        return own if own and own.gpu_architectures else self.measured("linux-64")

    def dumps(self) -> str:
        return sealed.dumps(self)

    @staticmethod
    def read(path: Path) -> "Evidence":
        return sealed.read(Evidence, path)


def lacking_code(proof: Proof, gpu: int) -> list[str]:
    """Return the libraries that have no machine code for this GPU architecture.

    Code runs on its own architecture and on later ones of the same major version. A Jetson is
    the exception: JAX's wheels fail on one unless they have code for that very board.
    """
    oldest = gpu if gpu in _JETSONS else gpu // 10 * 10
    return [
        library
        for library, built in proof.gpu_architectures.items()
        if not any(oldest <= arch <= gpu for arch in built)
    ]
