"""requirements.txt and constraints.txt, for pip and uv."""

from jaxlock import faults, platforms
from jaxlock.faults import package
from jaxlock.formats import comment, header, require_wheels_suffice, wheels_by_release
from jaxlock.record import Record, Wheel, name_in


def with_wheel(record: Record, path: str) -> dict[str, str | bytes]:
    """Return a requirements file by its path, and beside it the fixes' wheel if that is needed."""
    fixes = package.for_pip(faults.in_record(record))
    text = requirements(package.added_to(record, fixes))
    return {path: text, **(fixes.beside(path) if fixes else {})}


def requirements(record: Record) -> str:
    """Return a requirements.txt with every wheel and its hashes. The user supplies Python."""
    require_wheels_suffice(record)
    note = f"Needs Python {record.request.python} on {', '.join(record.platforms)}."
    lines = [
        " \\\n".join([pin, *(f"    --hash=sha256:{digest}" for digest in sorted(hashes))])
        for pin, hashes in _pins(record).items()
    ]
    top = header(record, note, "pip install --no-deps --require-hashes -r requirements.txt")
    top += "".join(finding_fixes(x) for x in record.first.wheels if x.name == package.NAME)
    built = "".join(f"--no-binary {name}\n" for name in record.request.from_source)
    return top + "--only-binary :all:\n" + built + "\n".join(lines) + "\n"


def finding_fixes(wheel: Wheel) -> str:
    """Return the lines that make pip and uv look for the fixes' wheel beside the file."""
    note = f"Keep {wheel.filename} beside this file. It cures known faults, and is on no index."
    return comment([note]) + "--find-links .\n"


def constraints(record: Record) -> str:
    """Return a constraints.txt without hashes, which would make pip demand one for additions."""
    top = header(record, "pip install -c constraints.txt PACKAGE")
    versions = record.first.versions
    supplied = [f"{name}=={versions[name]}" for name in map(name_in, record.request.from_conda)]
    return top + "\n".join([*_pins(record), *supplied]) + "\n"


def _pins(record: Record) -> dict[str, set[str]]:
    pins = {}
    for (name, version), found in sorted(wheels_by_release(record).items()):
        marker = "" if len(found) == len(record.platforms) else " ; " + platforms.any_of(found)
        pins[f"{name}=={version}{marker}"] = {wheel.sha256 for wheel in found.values()}
    return pins
