"""The one table of the libraries that jaxlock knows by name. envs/stack.toml locks them."""

from typing import NamedTuple


class Library(NamedTuple):
    package: str
    """Its name on the index."""
    module: str
    numerical: bool = False
    """JAX is built on it. Every other library here is built on JAX."""
    in_lines: bool = True
    indexed_from: str | None = None
    """The oldest release in its API index, or None if it has no index."""
    repository: str | None = None
    """A URL of this repository that names no commit is taken to mean the line's release."""
    in_smoke_report: bool = False
    title: str = ""
    """Its name in a sentence, where messages need one."""


LIBRARIES = (
    Library("flax", "flax", indexed_from="0", repository="flax", in_smoke_report=True),
    Library("dm-haiku", "haiku", indexed_from="0", repository="dm-haiku", in_smoke_report=True),
    Library("optax", "optax", indexed_from="0", repository="optax", in_smoke_report=True),
    Library("chex", "chex", indexed_from="0", repository="chex", in_smoke_report=True),
    Library("orbax-checkpoint", "orbax", repository="orbax", in_smoke_report=True),
    Library(
        "numpy", "numpy", numerical=True, indexed_from="1.19", in_smoke_report=True, title="NumPy"
    ),
    Library("scipy", "scipy", numerical=True, indexed_from="1.6", title="SciPy"),
    Library("equinox", "equinox", in_lines=False),
    Library("tensorflow-probability", "tensorflow_probability", in_lines=False),
)

IN_LINES = {each.package: each for each in LIBRARIES if each.in_lines}
INDEXED = {each.package: each for each in LIBRARIES if each.indexed_from}
NUMERICAL = {each.package: each for each in LIBRARIES if each.numerical}
