"""The platforms that we lock for, by their conda names."""

import sys
from collections.abc import Iterable
from typing import Literal

__all__ = ["SYSTEMS", "Platform", "any_of", "current", "marker", "marker_values", "named"]

Platform = Literal["linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64"]

#: `sys.platform` and `platform.machine()` of each.
SYSTEMS: dict[str, tuple[str, str]] = {
    "linux-64": ("linux", "x86_64"),
    "linux-aarch64": ("linux", "aarch64"),
    "osx-64": ("darwin", "x86_64"),
    "osx-arm64": ("darwin", "arm64"),
    "win-64": ("win32", "AMD64"),
}


def named(system: str, machine: str) -> str:
    known = (name for name, pair in SYSTEMS.items() if pair == (system, machine))
    return next(known, f"{system}-{machine}")


def current() -> str:
    import platform  # which is slow to import, and `explain` does not need

    return named(sys.platform, platform.machine())


def marker(name: str) -> str:
    """Return the environment marker that is true on this platform alone."""
    system, machine = SYSTEMS[name]
    return f"sys_platform == '{system}' and platform_machine == '{machine}'"


def any_of(names: Iterable[str]) -> str:
    return " or ".join(f"({marker(name)})" for name in names)


def marker_values(name: str, python: str) -> dict[str, str]:
    """Return the values of environment markers on a platform, for a full Python version."""
    system, machine = SYSTEMS[name]
    return {
        "implementation_name": "cpython",
        "implementation_version": python,
        "os_name": "nt" if system == "win32" else "posix",
        "platform_machine": machine,
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_system": {"linux": "Linux", "darwin": "Darwin", "win32": "Windows"}[system],
        "platform_version": "",
        "python_full_version": python,
        "python_version": ".".join(python.split(".")[:2]),
        "sys_platform": system,
    }
