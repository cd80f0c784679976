"""Which releases of JAX have each module, name and parameter, and which of them some code uses.

    index = load()
    index.span(index.keyword("jax.numpy.clip", "a_max"))     # the oldest and newest that have it
    index.name("jax.tree_map").replacement                   # 'jax.tree.map'
    index.release("0.6.2").requires["numpy"]                 # '>=1.26'
    for use in scan(source, index, "train.py"):
        use.missing(index.bit("0.6.2"))                      # the symbol that is not there, or None

A set of releases is an int with one bit for each, so one scan answers for every release.
`release_sets` has the operations on them.
"""

from jaxlock.api.expressions import Use
from jaxlock.api.index import Index, Symbol, load
from jaxlock.api.layout import Release
from jaxlock.api.scanner import scan

__all__ = ["Index", "Release", "Symbol", "Use", "load", "scan"]
