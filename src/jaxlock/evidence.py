"""Evidence: what the smoke tests showed for one record, platform by platform."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from jaxlock import sealed

Level = Literal["locked", "loaded", "compiled", "ran"]
LEVELS: tuple[Level, ...] = get_args(Level)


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


@dataclass(frozen=True)
class Evidence:
    record: str
    """Digest of the record that was tested."""
    platforms: dict[str, Proof]

    def with_proof(self, platform: str, proof: Proof) -> "Evidence":
        """Under the same suite, only a higher level replaces what is there."""
        old = self.platforms[platform]
        if old.suite == proof.suite and LEVELS.index(old.level) >= LEVELS.index(proof.level):
            return self
        if (
            old.suite == proof.suite and not proof.compiled_for
        ):  # a run on a device compiles for none
            proof = replace(proof, compiled_for=old.compiled_for)
        return replace(self, platforms={**self.platforms, platform: proof})

    def measured(self, platform: str) -> Proof:
        """This platform's proof or, where it was never installed, one that was."""
        proofs = [self.platforms.get(platform), *self.platforms.values()]
        return next((p for p in proofs if p and p.level != "locked"), Proof("locked"))

    def dumps(self) -> str:
        return sealed.dumps(self)

    @staticmethod
    def read(path: Path) -> "Evidence":
        return sealed.read(Evidence, path)


def lacking_code(proof: Proof, gpu: int) -> list[str]:
    """The libraries that have no machine code for this architecture.

    Code runs on its own architecture and on later ones of the same major version.
    """
    return [
        library
        for library, built in proof.gpu_architectures.items()
        if not any(arch // 10 == gpu // 10 and arch <= gpu for arch in built)
    ]
