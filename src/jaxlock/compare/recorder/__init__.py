"""Runs inside each Python of a comparison, and records or compares the values of the user's code.

jaxlock copies this folder into the environment, where a .pth file calls `start.start`. So it
imports nothing of jaxlock, and runs from Python 3.9 and jax 0.2.18. `plan`, `start`, `instrument`
and `alignment` use the standard library alone. The other modules load after the program's JAX.
"""
