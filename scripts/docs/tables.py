"""The tables of the README and the docs that are written from the records and the evidence."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from jaxlock._util.console import size
from jaxlock.catalog import Catalog, environment_name
from jaxlock.compatibility import Table
from jaxlock.errors import UsageError
from jaxlock.evidence import Proof, in_words
from jaxlock.export.colab.overlay import Overlay
from jaxlock.export.colab.runtime import TARGETS
from jaxlock.libraries import IN_LINES
from scripts.docs import (
    change_tables,
    chips,
    compatibility_tables,
    examples,
    fault_tables,
    figures,
    guest_tables,
    migrate_tables,
    recipe_tables,
    suite_reports,
    upstream_tables,
)
from scripts.docs.figures import code, table
from scripts.pipeline.envs import Defect, Envs
from scripts.pipeline.refusals import Refusal

_BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_ARM = "linux-aarch64"
_DEVICE = re.compile(r"(?:Tesla|NVIDIA) (?:RTX PRO |[A-Z]+)\d+(?:-\w+| \d+GB| HBM\w+)*")


def filled_pages(
    root: Path,
    catalog: Catalog,
    envs: Envs,
    colab: Mapping[str, Sequence[Overlay]],
    measured: Sequence[Table],
    *,
    refused: Mapping[str, Mapping[str, Refusal]],
) -> dict[str, str]:
    """Each page that has generated blocks, with them filled in."""
    # Not the present suite's digest, or an edit to the smoke tests would make the pages stale.
    suite = catalog.evidence(catalog.lines()[0], "cpu").measured("linux-64").suite or ""
    writers: dict[str, Callable[[], str]] = {
        "overview": lambda: _overview(catalog, envs, suite) + _behind(refused),
        "absent": lambda: _absent(envs),
        "defects": lambda: _defects(envs),
        "ranges": lambda: compatibility_tables.ranges(measured),
        "range-totals": lambda: compatibility_tables.totals(measured),
        "faults-summary": lambda: fault_tables.summary(root),
        "fault-counts": lambda: fault_tables.counts(root),
        "faults-by-line": lambda: fault_tables.by_line(root, catalog),
        "faults-found": lambda: fault_tables.found_unaided(root),
        "cpu-faults": lambda: fault_tables.listing(root, "cpu"),
        "accelerator-faults": lambda: fault_tables.listing(root, "gpu", "tpu"),
        "guests": lambda: guest_tables.versions(root),
        "guest-failures": lambda: guest_tables.none_works(root),
        "guests-summary": lambda: guest_tables.summary(root),
        "upstream-counts": lambda: upstream_tables.counts(root),
        "upstream-ledger": lambda: upstream_tables.ledger(root),
        "targets": lambda: _targets(catalog, suite),
        "suite-reports": lambda: suite_reports.summary(root),
        "versions": lambda: _versions(catalog),
        "holds": lambda: _holds(envs),
        "recipes": lambda: recipe_tables.summary(catalog),
        "recipe-findings": lambda: recipe_tables.findings(catalog),
        "unavailable": lambda: recipe_tables.unavailable(catalog),
        "colab": lambda: _colab(envs, colab, suite),
        "rewrites": migrate_tables.rewrites,
        "behaviours": migrate_tables.behaviours,
        "measured-changes": lambda: change_tables.listing(root),
        "change-programs": lambda: change_tables.counts(root),
        "uncovered-functions": lambda: change_tables.uncovered(root),
        "explain-example": examples.explain_example,
        "reports-summary": lambda: figures.reports_summary(root),
        "repairs-summary": lambda: figures.repairs_summary(root),
        "diagnosis-lines": lambda: figures.doctor_summary(root),
        **{name: partial(figures.rendered, root, name) for name in figures.NAMES},
    }
    pages = {}
    for path in (root / "README.md", *sorted(root.glob("docs/*.md"))):

        def fill(block: re.Match[str], page: str = path.name) -> str:
            if block[2] not in writers:
                raise UsageError(
                    f"{page}: there is no table {block[2]!r}", f"Use {', '.join(writers)}."
                )
            return block[1] + writers[block[2]]() + block[3]

        text, count = _BLOCK.subn(fill, path.read_text("utf-8"))
        if count:
            pages[path.relative_to(root).as_posix()] = text
    return pages


def _overview(catalog: Catalog, envs: Envs, suite: str) -> str:
    rows = []
    for line in catalog.lines():
        record = catalog.record(line, "cpu")
        levels = {
            target: _levels(catalog.evidence(line, target).measured("linux-64"), suite)
            for target in catalog.targets(line)
        }
        flax = record.first.versions.get("flax", "")
        rows.append([line, record.request.python, flax, *(levels.get(t, "") for t in envs.targets)])
    return table(
        ["jax", "Python", "flax", *(f"`{environment_name(t)}`" for t in envs.targets)], rows
    )


def _levels(proof: Proof, suite: str) -> str:
    return in_words(proof, suite).replace("*", "\\*")


def _behind(refused: Mapping[str, Mapping[str, Refusal]]) -> str:
    return "".join(
        f"\n`{what}` of line {line} is missing, or keeps older versions than the rest of the line: "
        f"the index refused {', '.join(refusal.names)}.\n"
        for line, refusals in refused.items()
        for what, refusal in refusals.items()
    )


def _absent(envs: Envs) -> str:
    lines: dict[tuple[str, str], dict[str, list[str]]] = {}
    for name, line in envs.lines.items():
        for each in line.absent:
            where = lines.setdefault((each.target, each.reason), {})
            where.setdefault(each.platform or "", []).append(name)
    rows = []
    for (target, reason), where in sorted(lines.items()):
        for names in dict.fromkeys(map(tuple, where.values())):
            on = ", ".join(
                sorted(platform for platform in where if tuple(where[platform]) == names)
            )
            what = (
                on if target == "cpu" else f"`{environment_name(target)}`" + f" on {on}" * bool(on)
            )
            rows.append([what, ", ".join(names), reason])
    return table(["Missing", "Lines", "Why"], rows)


def _defects(envs: Envs) -> str:
    """Return one row for each defect, however many lines, tests and chips show it."""
    groups: dict[tuple[str, str], list[Defect]] = {}
    for name, line in envs.lines.items():
        for each in line.defects:
            groups.setdefault((name, _DEVICE.sub("GPU", each.error)), []).append(each)
    lines: dict[tuple[str, ...], list[str]] = {}
    for (name, error), defects in groups.items():
        targets = dict.fromkeys(target for each in defects for target in each.targets or ["all"])
        tests = dict.fromkeys(code(each.check.partition("[")[0]) for each in defects)
        on = dict.fromkeys(platform for each in defects for platform in each.platforms or ["all"])
        cells = ", ".join(targets), ", ".join(on), ", ".join(tests), code(error)
        lines.setdefault(cells, []).append(name)
    rows = [[", ".join(names), *cells] for cells, names in lines.items()]
    head = ["Lines", "Targets", "Platforms", "Tests", "Error"]
    return table(head, rows) if rows else "No line has one.\n"


def _targets(catalog: Catalog, suite: str) -> str:
    rows = []
    for line in catalog.lines():
        for target in catalog.targets(line):
            record, evidence = catalog.record(line, target), catalog.evidence(line, target)
            proof = evidence.measured("linux-64")
            levels: dict[str, list[str]] = {}
            for platform, each in evidence.platforms.items():
                levels.setdefault(_levels(each, suite), []).append(platform)
            rows.append(
                [
                    line,
                    f"`{environment_name(target)}`",
                    f"{record.driver}+" if record.driver else "",
                    chips.served(proof, record, "linux-64"),
                    chips.served(evidence.platforms.get(_ARM, Proof("locked")), record, _ARM),
                    size(proof.installed_mb * 10**6) if proof.installed_mb else "",
                    "; ".join(f"**{level}** on {', '.join(on)}" for level, on in levels.items()),
                ]
            )
    return table(["Line", "Target", "Driver", "Chips", "On Arm", "Installed", "Level"], rows)


def _versions(catalog: Catalog) -> str:
    rows = []
    for line in catalog.lines():
        record = catalog.record(line, "cpu")
        versions = record.first.versions
        request = record.request
        facts = [
            line,
            request.python,
            request.glibc or "",
            request.macos or "",
            request.cutoff or "",
        ]
        rows.append([*facts, *(versions.get(name, "") for name in IN_LINES)])
    return table(["jax", "Python", "glibc", "macOS", "Packages up to", *IN_LINES], rows)


def _holds(envs: Envs) -> str:
    lines: dict[tuple[str, str, str], list[str]] = {}
    for name, line in envs.lines.items():
        for hold in line.holds:
            cells = code(hold.requirement), hold.reason, code(hold.check.partition("::")[2])
            lines.setdefault(cells, []).append(name)
    rows = ([", ".join(names), *cells] for cells, names in lines.items())
    return table(["Lines", "Constraint", "Reason", "Test that fails without it"], rows)


def _colab(envs: Envs, colab: Mapping[str, Sequence[Overlay]], suite: str) -> str:
    def link(line: str, overlay: Overlay) -> str:
        level = _levels(overlay.replica, suite) if overlay.replica else "locked"
        added = len(overlay.wheels) - len(overlay.replaces)
        facts = f"changes {len(overlay.replaces)}, adds {added}; {level}"
        return f"[{line}](../lockfiles/{line}/{overlay.path}) ({facts})"

    rows = []
    for name, runtime in sorted(envs.runtimes.items(), reverse=True):
        for kind in TARGETS:
            fits = [
                (line, overlay)
                for line, overlays in colab.items()
                for overlay in overlays
                if (overlay.runtime, overlay.kind) == (name, kind) and not overlay.conflict
            ]
            calm = [fit for fit in fits if not fit[1].restart]
            cells = [link(*each[0]) if each else "none" for each in (fits, calm)]
            rows.append([f"{name} (Python {runtime.python})", kind.upper(), *cells])
    return table(["Runtime", "Hardware", "Newest line that fits", "Newest with no restart"], rows)
