"""Works out which line the code was written for."""

from collections.abc import Sequence

from jaxlock import api
from jaxlock.catalog import Catalog
from jaxlock.migrate.code import Code
from jaxlock.project.rank import exact_pin
from jaxlock.project.rank.ranking import caps, line_of
from jaxlock.project.read.declared import locks
from jaxlock.project.read.declared.pyproject import uv_line
from jaxlock.requirement import Requirement
from jaxlock.rewrite import line_index


def pinned(code: Code, requirements: Sequence[Requirement]) -> tuple[str, dict[str, str]] | None:
    """Return the line that a pin on JAX points to, and its versions with the exact pins on top."""
    root = code.scope.root
    every = [*requirements, *locks.read(root, [x for x in root.iterdir() if x.is_file()])]
    on_jax = sorted(
        (x for x in every if x.name in ("jax", "jaxlib") and caps(x)), key=lambda x: x.package
    )
    line, catalog = uv_line(root), Catalog()
    if line not in catalog.releases() and on_jax:
        line = exact_pin.release_in(on_jax[0])
        line = line if line in catalog.releases() else line_of(on_jax[0], catalog.lines())
    if not line or line not in catalog.releases():
        return None
    exact = ((x.package, x.specifier[2:]) for x in every[::-1] if x.specifier.startswith("=="))
    return line, {**line_index.load(line).versions, **{n: v for n, v in exact if "*" not in v}}


def oldest_possible(code: Code, requirements: Sequence[Requirement]) -> str:
    """Return the oldest line that has all the names that the code uses, and meets its floors."""
    jax, lacking = api.load(), 0
    for name in {name for _, result in code.results for name in result.names}:
        lacking |= jax.name(name).lacks if line_index.package_of(name) == "jax" else 0
    floors = [each for each in requirements if each.name == "jax"]
    allowed = [x for x in code.lines if all(each.allows(x) for each in floors)] or code.lines
    return ([line for line in allowed if not jax.bit(line) & lacking] or allowed)[-1]
