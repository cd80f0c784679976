"""`jaxlock run`: brings an environment to its lock, and starts a command in it.

`request`, `stamp` and `launch` are all that runs when nothing has changed, so they import little.
"""
