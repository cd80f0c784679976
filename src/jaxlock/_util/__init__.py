"""Plumbing that knows nothing of JAX: files, locks, processes, progress and JSON."""
