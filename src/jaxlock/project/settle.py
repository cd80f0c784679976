"""The public path of two classes that `init` takes and returns."""

from jaxlock.project.solve.draft import Draft as Settlement
from jaxlock.project.store.state import Choices

__all__ = ["Choices", "Settlement"]
