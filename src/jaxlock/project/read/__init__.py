"""Reads a repository: its requirements, and what its code uses. It needs no network."""
