"""Judges a package's releases for one JAX, and finds the newest that works."""
