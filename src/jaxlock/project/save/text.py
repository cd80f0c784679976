"""A user's text file, to be written back in the encoding and with the line endings that it has."""

import json
import re
from pathlib import Path

BY_HAND = "Edit it yourself and run `jaxlock init`, or leave --save out."


class UserFile:
    def __init__(self, path: Path) -> None:
        self.path, data = path, path.read_bytes() if path.exists() else b""
        self._encoding = json.detect_encoding(data)
        self.text = data.decode(self._encoding, "surrogateescape")
        self.newline = next(iter(re.findall(r"\r\n|\r|\n", self.text)), "\n")

    def encoded(self, text: str) -> bytes:
        return text.encode(self._encoding, "surrogateescape")
