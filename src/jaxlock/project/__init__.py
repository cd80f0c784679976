"""Locks a user's repository on a line: read it, rank the lines, solve on one, store the lock."""
