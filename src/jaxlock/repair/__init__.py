"""Finds by trial the smallest change of packages that makes a command pass.

`steps` is the whole of `jaxlock doctor -- COMMAND`. docs/architecture.md describes the parts.
"""
