"""Rewrites the uses of removed names in one Python source, for one line. It reads no file.

`finder` says where they are, `rules/` what becomes of each, and `rewriter` makes the edits.
Where a name stays and its use must change, the edits come from `parameters`, `statics`, `aliases`
and `undoing`.
"""
