"""Repairs the flags of XLA that the new line refuses, wherever the user's files set them."""

from jaxlock.migrate.code import Code
from jaxlock.migrate.report import MigrationReport


class Flags:
    """Adds its edits to the documents of `code`."""

    def __init__(self, code: Code) -> None:
        self.code = code

    def conclude(self, report: MigrationReport) -> None:
        """Add to the report's `edits` and `remaining`, once `written` is known."""
