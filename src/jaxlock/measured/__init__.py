"""Answers questions from what was measured on the releases of JAX."""
