"""The package `jaxlock-fixes`, which carries the cures into an environment.

It is in no record, so a new cure changes no lock and drops no proof. Its wheel is the same for
every lock: the plugin in it picks the rules that match the installed versions. A rule has `fault`,
`backend` and `when`, perhaps `architectures`, and then `flags` and `config`, or a `refusal`.
"""

import functools
import hashlib
import io
import json
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxlock import faults
from jaxlock._util import files
from jaxlock.environment import Environment, distributions
from jaxlock.faults import plugin
from jaxlock.faults.ledger import Fault, Ledger, shipped
from jaxlock.record import Record, Wheel

NAME = "jaxlock-fixes"
#: A pattern for the file name of its wheel, in any version.
WHEEL_NAME = r"jaxlock_fixes-[\d.]+-py3-none-any\.whl"
_MODULE = "jax_plugins/jaxlock_fixes"
_HOOK = "_jaxlock_fixes_hook"
# No JAX that needs the hook runs on a later Python.
_AT_START = f"import sys; sys.version_info < (3, 12) and __import__({_HOOK!r}).watch()\n"
_METADATA = """\
Metadata-Version: 2.1
Name: jaxlock-fixes
Version: {version}
Summary: Cures known faults of the installed JAX. JAXLOCK_FIXES=0 turns that off.
License: Apache-2.0
"""
_WHEEL = "Wheel-Version: 1.0\nGenerator: jaxlock\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@dataclass(frozen=True)
class FixesPackage:
    version: str
    """It is made from the content, so another content is another version."""
    contents: Mapping[str, bytes]
    """By path in site-packages."""

    @functools.cached_property
    def archive(self) -> bytes:
        """The wheel, which has the same bytes on every machine."""
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            for path, content in self.contents.items():
                member = zipfile.ZipInfo(path)
                member.create_system, member.external_attr = 3, 0o100644 << 16
                archive.writestr(member, content)
        return data.getvalue()

    @property
    def wheel(self) -> Wheel:
        filename = f"jaxlock_fixes-{self.version}-py3-none-any.whl"
        sha256 = hashlib.sha256(self.archive).hexdigest()
        return Wheel(NAME, self.version, filename, sha256, len(self.archive))

    def is_in(self, site: Path) -> bool:
        """Whether site-packages has this version, whole."""
        # An installer adds to the metadata.
        wanted = ((site / x, data) for x, data in self.contents.items() if ".dist-info/" not in x)
        versions = [dist.version for dist in distributions(site) if dist.name == NAME]
        return versions == [self.version] and all(
            path.is_file() and path.read_bytes() == data for path, data in wanted
        )

    def install(self, site: Path) -> None:
        """Put it into site-packages. A program that starts meanwhile finds whole files."""
        stale = [dist.info for dist in distributions(site) if dist.name == NAME]
        for name, content in self.contents.items():
            files.write_bytes(site / name, content)
        for info in stale:
            if not info.name.endswith(f"-{self.version}.dist-info"):
                files.remove(info)

    def beside(self, path: str) -> dict[str, bytes]:
        """Return the wheel by its path, in the folder of another file."""
        return {posixpath.join(posixpath.dirname(path), self.wheel.filename): self.archive}


def build(ledger: Ledger) -> FixesPackage:
    rules = [rule for fault in ledger.faults.values() for rule in _rules(fault, ledger)]
    texts = {
        f"{_MODULE}/{plugin.RULES}": "[\n" + ",\n".join(map(json.dumps, rules)) + "\n]\n",
        f"{_MODULE}/__init__.py": files.read_text(Path(plugin.__file__)),
        f"{_HOOK}.py": files.read_text(Path(plugin.__file__).with_name("import_hook.py")),
        f"{_HOOK}.pth": _AT_START,
    }
    digest = hashlib.sha256(json.dumps(texts).encode()).digest()
    version = f"1.{int.from_bytes(digest[:4], 'big')}"
    info = f"jaxlock_fixes-{version}.dist-info"
    texts |= {f"{info}/METADATA": _METADATA.format(version=version), f"{info}/WHEEL": _WHEEL}
    contents = {path: text.encode() for path, text in texts.items()}
    rows = [*(files.record_row(*each) for each in contents.items()), f"{info}/RECORD,,\n"]
    return FixesPackage(version, contents | {f"{info}/RECORD": "\n".join(rows).encode()})


@functools.cache
def current() -> FixesPackage:
    return build(shipped())


def _rules(fault: Fault, ledger: Ledger) -> Iterator[dict[str, Any]]:
    entry, jaxlibs = fault.entry, ledger.measurements.releases
    common: dict[str, Any] = {"fault": fault.name, "backend": fault.backend}
    common |= {"architectures": entry.architectures} if entry.architectures else {}
    if entry.refuse:
        yield common | {"when": entry.reported, "refusal": _refusal(fault)}
    for fix in entry.fixes:
        cured = (jax for jax, cure in ledger.faulty_releases(fault).items() if cure == fix)
        measured = [{"jax": f"=={jax}", "jaxlib": f"=={jaxlibs[jax]}"} for jax in cured]
        if when := [*measured, *entry.reported]:
            yield common | {"when": when} | _settings(fix)


def _refusal(fault: Fault) -> str:
    return (
        f"This environment does not support this GPU. {fault.entry.summary} "
        f"{fault.entry.workaround} To run here all the same, set {plugin.OVERRIDE_VARIABLE}=1."
    )


def _settings(fix: str) -> dict[str, dict[str, object]]:
    """Return a fix's XLA flags and JAX options, with typed values."""
    found: dict[str, dict[str, object]] = {}
    for name, _, text in (setting.partition("=") for setting in fix.split()):
        value = json.loads(text) if re.fullmatch(r"true|false|-?\d+", text) else text
        kind = "flags" if name.startswith("--") else "config"
        found.setdefault(kind, {})[name.removeprefix("--")] = value
    return found


def for_record(record: Record) -> FixesPackage | None:
    """Return the package, if it has a fix to apply or a GPU to refuse in this lock."""
    is_needed = any(case.fix or case.fault.entry.refuse for case in faults.in_record(record))
    return current() if is_needed else None


def for_pip(cases: Iterable[faults.Case]) -> FixesPackage | None:
    """Return the package, if it has a fix to apply.

    A file for pip then needs the wheel beside it. That is not asked of everyone merely to refuse
    a few GPUs, which the file's first lines name.
    """
    return current() if any(case.fix for case in cases) else None


def added_to(record: Record, package: FixesPackage | None) -> Record:
    """Return a record that also lists the package's wheel, for a format that can name a file."""
    if not package:
        return record
    locks = {p: replace(x, wheels=(*x.wheels, package.wheel)) for p, x in record.platforms.items()}
    return record.with_platforms(locks)


def applied_in(env: Environment) -> set[str]:
    """Return the names of the faults that the package in an environment cures there."""
    found = env.importable()
    if NAME not in found or not plugin.fixes_are_on():
        return set()
    versions = {name: dist.version for name, dist in found.items()}
    try:
        rules = json.loads((found[NAME].info.parent / _MODULE / plugin.RULES).read_bytes())
    except (OSError, ValueError):
        return set()
    fixing = (rule for rule in rules if "refusal" not in rule)
    return {rule["fault"] for rule in fixing if plugin.matches(rule["when"], versions.get)}
