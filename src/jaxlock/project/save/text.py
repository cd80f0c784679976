"""A user's text file, to be written back in the encoding and with the line endings that it has."""

import io
import json
import re
from pathlib import Path

BY_HAND = "Edit it yourself and run `jaxlock init`, or leave --save out."


def lines_with_ends(text: str) -> list[str]:
    """Split a text at its line ends. `str.splitlines` would also split it at a form feed."""
    return io.StringIO(text, newline="").readlines()


class UserFile:
    def __init__(self, path: Path) -> None:
        self.path, self.data = path, path.read_bytes() if path.exists() else b""
        self._encoding = json.detect_encoding(self.data)
        self.text = self.data.decode(self._encoding, "surrogateescape")
        self.newline = found[0] if (found := re.search(r"\r\n|\r|\n", self.text)) else "\n"

    def encoded(self, text: str) -> bytes:
        return text.encode(self._encoding, "surrogateescape")
