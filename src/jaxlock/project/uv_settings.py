"""`init --uv`: writes a line's pins, cutoff and Python into the project's own [tool.uv]."""

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from jaxlock import choose, cpu_fallback, faults, hardware, patches
from jaxlock._util import cache, transaction
from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.faults import notices
from jaxlock.project.init import Options
from jaxlock.project.lock import lock
from jaxlock.project.outcome import Outcome, describe
from jaxlock.project.read import tree
from jaxlock.project.read.declared.pyproject import OURS, uv_line
from jaxlock.project.requirements import read_requirements
from jaxlock.project.save.pyproject import Pyproject
from jaxlock.project.settle import Settlement
from jaxlock.project.solve import pythons
from jaxlock.project.store import FOLDER, patch_files
from jaxlock.record import INSTALLERS, name_in, normalise
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.sources import Sources
from jaxlock.requirement import optional_sets, parse
from jaxlock.resolve import dates

_PYTHON = re.compile(r"(?:\((.*)\) and )?python_version == '3\.\d+'")


def write(root: Path, options: Options, sources: Sources) -> Outcome:
    """Choose a line as `init` does, and edit pyproject.toml. No other file is written."""
    transaction.recover(root)
    if not (path := root / "pyproject.toml").is_file() or Pyproject(path).at("project") is None:
        tip = "Run `uv init --bare` there first, or leave --uv out."
        raise UsageError(
            f"{root} is not a uv project: it has no pyproject.toml with [project]", tip
        )
    if (root / "uv.toml").exists():
        tip = "Move its settings under [tool.uv], or leave --uv out."
        raise UsageError("uv.toml would override exclude-newer in pyproject.toml", tip)
    if options.extra or options.lists:
        tip = "Declare the packages with `uv add`."
        raise UsageError("--uv reads pyproject.toml, and takes neither --with nor -r", tip)
    patched = {patch.name for patch in patch_files.read(root / FOLDER)}
    patches.refuse(patched, "[tool.uv]", "Leave --uv out: `jaxlock run` installs the patch.")
    with cache.folder_lock(root):
        as_read = path.read_bytes()
        outcome = _solve(root, options, sources, uv_line(root))
        if not outcome.found:
            return outcome
        outcome = _with_own_python(root, options, sources, outcome)
        plan, file = outcome.settlement, Pyproject(path)
        if plan.base.request.from_conda:
            tip = "Leave --uv out: `jaxlock init` and `jaxlock run` can install it."
            raise UsageError(
                f"uv cannot install line {plan.base.line}, whose jaxlib is from conda-forge", tip
            )
        if options.choices.target != "cpu":
            _require_an_extra_for_the_machine(plan, outcome.target)
        if options.dry_run:
            return outcome
        notes = [*_fill(file, plan, outcome.target or "cpu", PackageIndex(sources))]
        changed = file.content() != as_read
        transaction.commit(root, {path: (as_read, file.content())})
    on_faults = [*_fault_notes(plan, outcome.target or "cpu")]
    outcome = outcome.with_notes(on_faults, [*notes, *_python_notes(root, plan)])
    return replace(outcome, written=changed)


def _solve(root: Path, options: Options, sources: Sources, earlier_line: str | None) -> Outcome:
    """Choose a line and solve every extra and group there, as uv will."""
    sets = optional_sets(options.extras, options.groups)
    wanted = read_requirements(root, None, choices=options.choices, sets=sets, every_set=True)
    how = replace(options.for_lock(root), versions_only=True, earlier_line=earlier_line)
    return describe(lock(wanted, None, None, sources, how), wanted, tool="uv")


def _require_an_extra_for_the_machine(plan: Settlement, target: str | None) -> None:
    """Raise if uv would install a JAX that leaves this machine's accelerator idle.

    Constraints install nothing, so only a requirement of the project can bring in the plugin.
    """
    machine, line, catalog = hardware.detect(), plan.base.line, ReleaseCatalog()
    if not machine.seems_accelerated or machine.cpu_request:
        return
    is_required = any(each.accelerator for each in plan.wanted)
    installed = target if target and is_required else "cpu"
    driver = catalog.outline(line, installed).driver if installed in catalog.targets(line) else None
    what = "the JAX that pyproject.toml requires"
    if cpu_fallback.trouble_with(machine, installed, what, "", driver):
        # This raises an error of its own if the line has no target for the machine.
        extra = choose.choose(machine, line, catalog).target
        cure = f"Run `uv add --frozen 'jax[{extra}]'`, and then this command again."
        cpu_fallback.refuse(machine, installed, what, cure, oldest_driver=driver)


def _fault_notes(plan: Settlement, target: str) -> Iterator[str]:
    """Yield what uv's settings cannot do about known faults: apply a fix, or refuse a GPU."""
    catalog, line = ReleaseCatalog(), plan.base.line
    cases = faults.in_record(
        catalog.outline(line, target if target in catalog.targets(line) else "cpu")
    )
    if missing := notices.fixes_missing(cases, "pyproject.toml"):
        yield " ".join(row.strip() for row in missing)
    yield from notices.unsupported_gpus(cases)


def _with_own_python(root: Path, options: Options, sources: Sources, first: Outcome) -> Outcome:
    """Solve again for the Python that uv uses in this project, if the line supports it."""
    plan, python = first.settlement, _python_of_uv(root)
    if options.choices.python or python in (None, plan.terms.python):
        return first
    if python not in pythons.allowed(plan.base, plan.wanted):
        return first
    choices = replace(options.choices, line=plan.base.line, python=python)
    try:
        again = _solve(root, replace(options, choices=choices), sources, None)
    except JaxlockError:
        return first
    return (
        replace(again, reasons=first.reasons) if again.settlement.loss() <= plan.loss() else first
    )


def _python_of_uv(root: Path) -> str | None:
    """Return the minor version in .python-version, or else that of the project's .venv."""
    for name, start in (
        (".python-version", "(?:c?python[-@]?)?"),
        (".venv/pyvenv.cfg", r"version\w* = "),
    ):
        text = tree.text(root / name) if (root / name).is_file() else ""
        if found := re.search(rf"(?m)^{start}(3\.\d+)", text):
            return found[1]
    return None


def _fill(file: Pyproject, plan: Settlement, target: str, index: PackageIndex) -> Iterator[str]:
    """Edit [tool.uv], and yield a note on each setting of the user's that this affects."""
    assert plan.resolution
    table, terms, solved = file.table("tool", "uv"), plan.terms, plan.versions
    # NVIDIA's wheels are pinned only for a project that asks for them, or torch could not be added.
    record = ReleaseCatalog().outline(terms.line, target)
    in_line = [(x.name, x.version) for own in record.platforms.values() for x in own.wheels]
    versions = {
        name: solved.get(name, v) for name, v in in_line if name not in plan.resolution.addresses
    }
    varying = {
        name for name, version in in_line if (name, version) not in versions.items()
    } - solved.keys()
    pins = {n: v for n, v in sorted(versions.items()) if n not in varying and n not in INSTALLERS}
    pins |= {name_in(x): solved[name_in(x)] for x in terms.constraints if _is_ours(x, plan)}
    _set_list(table, "constraint-dependencies", [f"{name}=={v}" for name, v in pins.items()])

    overrides = []
    for each in (x for x in plan.wanted if x.role == "required"):
        written, locked = parse(each.text, each.file), (pins | solved).get(each.package)
        is_editable = each.location.path.endswith("pyproject.toml") and not each.left_out
        if is_editable and locked and not written.allows(locked):
            overrides.append(replace(written, specifier=f"=={locked}").requirement)
            yield (
                f"{each.text} ({each.place}) is overridden with {locked}. "
                "Correct that requirement, and run this again."
            )
    _set_list(table, "override-dependencies", overrides)

    others = [_PYTHON.sub(lambda x: x[1] or "", str(x)) for x in _listed(table.get("environments"))]
    python = f"python_version == '{terms.python}'"
    table["environments"] = [f"({x}) and {python}" for x in others if x] or [python]

    own = table.get("exclude-newer")
    day = terms.cutoff_day and f"{terms.cutoff_day + datetime.timedelta(days=1)}T00:00:00Z"
    if day and dates.undated({"jax": terms.line}, index):
        why = "The index gives no upload dates, and uv hides such files under exclude-newer"
        if own is None:
            yield f"{why}, so that is not set. Run this with {dates.OTHER_INDEX} to set it."
            return
        yield f"{why}. To add a package, use {dates.OTHER_INDEX}, or delete that setting."
    if own is not None and not _is_marked(own):
        if not day:
            return
        yield f"exclude-newer was {own}, and is now the line's cutoff date."
    if day:
        table["exclude-newer"] = _marked(day)
    else:
        table.pop("exclude-newer", None)
    builders = (normalise(name_in(str(x))) for x in file.at("build-system", "requires") or ())
    _set_exemptions(
        table, sorted({*_past_cutoff(pins | solved, plan, index), *builders}) if day else []
    )


def _is_ours(constraint: str, plan: Settlement) -> bool:
    """Whether it pins a dependency whose release from before the cutoff fails on this JAX."""
    users = {each.requirement for each in plan.wanted if each.role == "constraint"}
    return constraint not in users and name_in(constraint) in plan.versions


def _past_cutoff(versions: dict[str, str], plan: Settlement, index: PackageIndex) -> Iterator[str]:
    cutoff, on_cpu = str(plan.terms.cutoff), plan.base.first.versions | plan.versions

    def is_late(name: str) -> bool:
        if name not in on_cpu:  # an accelerator's wheel, which an index may refuse to list
            return True
        release = index.all_releases(name).get(versions[name])
        wheel = release and release.wheel_for(plan.system)
        return not wheel or not wheel.uploaded or wheel.uploaded[:10] > cutoff

    names = [*versions]
    return (name for name, late in zip(names, in_parallel(is_late, names), strict=True) if late)


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _marked(value: str | bool) -> Any:
    return tomlkit.item(value).comment(OURS)


def _is_marked(item: Any) -> bool:
    return bool(item.trivia.comment == f"# {OURS}")


def _set_list(table: Any, key: str, entries: Sequence[str]) -> None:
    """Put our entries, each marked by a comment, after the user's own."""
    text = table[key].as_string() if key in table else "[]"
    text = re.sub(rf'\n[ \t]*".*",? +# {OURS}(?=\n)', "", text)
    array = tomlkit.array(text if tomlkit.array(text) else "[]")
    if not entries:
        if array:
            table[key] = array
        else:
            table.pop(key, None)
        return
    if "\n" not in array.as_string():
        text = "[" + "".join(f"\n    {each.as_string()}," for each in array) + "\n]"
    elif not re.search(r",\s*(#.*\s*)*\]$", text):  # the last entry has no comma
        last = array[-1].as_string()
        text = f"{last},".join(text.rsplit(last, 1))
    rows = "".join(f"\n    {tomlkit.string(entry).as_string()},  # {OURS}" for entry in entries)
    table[key] = tomlkit.array(f"{text.removesuffix(']').rstrip()}{rows}\n]")


def _set_exemptions(table: Any, names: Sequence[str]) -> None:
    """Exempt these packages from the cutoff. The user's exemptions stay, as do our earlier ones."""
    if new := [name for name in names if name not in table.get("exclude-newer-package", {})]:
        if "exclude-newer-package" not in table:
            table["exclude-newer-package"] = tomlkit.inline_table()
        table["exclude-newer-package"].update(dict.fromkeys(new, False))


def _python_notes(root: Path, plan: Settlement) -> Iterator[str]:
    python, taken = plan.terms.python, _python_of_uv(root)
    if taken not in (None, python):
        yield f"uv uses Python {taken} here, and the line needs `uv python pin {python}`."
    elif not taken:
        yield f"If uv uses a Python other than {python}, run `uv python pin {python}`."
