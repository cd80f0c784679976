"""What differs on Windows and can be tested elsewhere. tests/slow/test_windows.py runs the rest."""

import sys

import pytest

from jaxlock._util import shell


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"C:\env\python.exe", r"C:\env\python.exe"),
        (r"C:\Bob's env", '"C:\\Bob\'s env"'),
        ("C:\\my env\\", '"C:\\my env\\\\"'),
        ("flax<0.9", '"flax<0.9"'),
        ('x; os_name == "nt"', '"x; os_name == ""nt"""'),
        ("", '""'),
    ],
)
def test_word_in_a_tip_is_quoted_for_cmd_and_powershell(monkeypatch, word, typed):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell.quote(word) == typed
