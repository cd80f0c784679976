"""A change that may answer a failed run, and that is taken back if it does not."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Repair:
    summary: str
    """What it does, as a sentence for the report."""
    apply: Callable[[], None]
    undo: Callable[[], None]

    @staticmethod
    def of_fields(summary: str, owner: object, **fields: object) -> "Repair":
        """Return the repair that gives these fields of an object these values."""
        before = {name: getattr(owner, name) for name in fields}
        return Repair(
            summary, lambda: vars(owner).update(fields), lambda: vars(owner).update(before)
        )

    def along_with(self, other: "Repair") -> "Repair":
        def apply() -> None:
            self.apply()
            other.apply()

        def undo() -> None:
            other.undo()
            self.undo()

        return Repair(self.summary, apply, undo)
