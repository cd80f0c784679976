"""The files of an overlay, as a checkout has them and as a replica is given them."""

from jaxlock.export.colab.overlay import Overlay, cases, requirements
from jaxlock.export.colab.runtime import Runtime
from jaxlock.faults import package

_BEHIND = "It was made for an earlier lock or list: the index refused a package since."


def with_wheel(
    line: str, overlay: Overlay, runtime: Runtime, *, behind: bool = False
) -> dict[str, str | bytes]:
    """Return the overlay's file by its path, and beside it the fixes' wheel if that is needed."""
    fixes = package.for_pip(cases(overlay, runtime))
    text = requirements(line, overlay, runtime, fixes, remarks=[_BEHIND] if behind else [])
    return {overlay.path: text, **(fixes.beside(overlay.path) if fixes else {})}
