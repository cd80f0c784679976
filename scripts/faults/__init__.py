"""Measures the known faults: which releases have each, what cures it, and what the cure costs."""
