"""Trials: runs of a user's command that jaxlock judges, and that cannot change the user's files."""
