"""Renders the generated tables and the chart of the docs."""
