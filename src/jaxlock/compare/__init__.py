"""Finds the line of a program at which two releases of JAX start to give other values."""
