"""The container image of a line and target."""
