"""Gives a command the environment that it means, and cleans up the cache behind it."""
