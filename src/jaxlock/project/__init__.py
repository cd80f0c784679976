"""A user's repository on a line: `jaxlock init` and `jaxlock add`."""
