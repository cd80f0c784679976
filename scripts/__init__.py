"""The maintainers' tasks. Only these write lockfiles/ and measured/."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
