"""Tasks that measure jaxlock, and store a figure for docs/measurements.md."""
