"""`jaxlock migrate`: moves a repository's code, pins and lock to a newer line."""
