"""Reads and writes a project's lock, which is a folder in its repository."""

#: Not an identifier, so that no build tool takes it for a package.
FOLDER = "jaxlock.d"
STATE = "project.json"
