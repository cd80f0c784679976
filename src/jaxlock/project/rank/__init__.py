"""Ranks the lines by how well a repository fits each."""
