"""Runs inside the old and the new line's Python, where it writes and checks a converted copy.

jaxlock copies this folder into the environment. So it imports nothing of jaxlock, and runs from
Python 3.9 and jax 0.2.18. `plan` and `containers` use the standard library alone, and jaxlock
imports them too.
"""
