"""Runs uv, and resolves requirements to versions with it."""
