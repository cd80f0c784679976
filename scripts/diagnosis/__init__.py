"""Measures `explain` and `doctor`: on reported failures, on the lines, and for speed."""
