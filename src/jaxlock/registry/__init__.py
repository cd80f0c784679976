"""Where files come from: the user's settings, the simple index, and checked downloads."""
