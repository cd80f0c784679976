"""Resolves a project's requirements on one line, down to exact files."""
