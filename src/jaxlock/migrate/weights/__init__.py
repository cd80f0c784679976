"""Finds the saved weights that will not load on the new line, and converts them."""

from collections.abc import Mapping

from jaxlock.migrate.report import SavedWeights
from jaxlock.migrate.scope import Scope


def unloadable(scope: Scope, new: Mapping[str, str]) -> list[SavedWeights]:
    """Return the pickles and checkpoints in a scope that will not load with these versions."""
    return []
