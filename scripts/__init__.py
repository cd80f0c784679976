"""The maintainers' steps. Each is a pixi task, and only these write lockfiles/."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
