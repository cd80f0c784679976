"""Makes a change with conda, where it installed the packages that have to move.

The search tries the index's wheels. conda's builds of the same releases may need other libraries
or be missing. So the user's own conda first makes the change in a clone, for the command to run in.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxlock import environment
from jaxlock._util import files, process
from jaxlock._util.console import say, short
from jaxlock.diagnosis.fix import Install
from jaxlock.diagnosis.privacy import shell_path
from jaxlock.repair import installers
from jaxlock.repair.copies import Copy
from jaxlock.repair.installers import Remedy
from jaxlock.repair.packages import Packages, Unavailable
from jaxlock.repair.report import Move
from jaxlock.repair.runs import Result, Runs

_TOOLS = ("conda", "mamba", "micromamba")
Records = Mapping[str, dict[str, Any]]
"""By name, the entries of conda-meta."""


def owners(packages: Packages) -> dict[str, dict[str, Any]]:
    """Return, for each Python package that conda installed, its entry in conda-meta."""
    if (packages.env.prefix / environment.RECORD_COPY).exists():
        return {}  # jaxlock made it, and the user may have no conda
    by_info = {
        part: record
        for record in environment.conda_packages(packages.env.prefix).values()
        for path in record.get("files", ())
        for part in re.findall(r"site-packages/([^/]+\.(?:dist|egg)-info)", path)
    }
    return {
        name: by_info[x.info.name]
        for name, x in packages.installed.items()
        if x.info.name in by_info
    }


def is_for_a_gpu(record: Mapping[str, Any]) -> bool:
    return "cuda" in str(record.get("build"))


def _tool(prefix: Path) -> str:
    """Return the program that made an environment, or else any of its kind."""
    history = prefix / "conda-meta" / "history"
    text = files.decoded(history.read_bytes(), "replace") if history.exists() else ""
    used = re.findall(rf"(?m)^# cmd: \S*?({'|'.join(_TOOLS[::-1])})\b", text)[::-1]
    named = filter(None, map(os.environ.get, ("CONDA_EXE", "MAMBA_EXE")))
    if not (found := next(filter(None, map(shutil.which, (*used, *named, *_TOOLS))), None)):
        raise Unavailable("no conda, mamba or micromamba is on PATH")
    return found


def _specs(changes: list[Move], owned: Records) -> Iterator[str]:
    for each in (x for x in changes if x.name in owned):
        record = owned[each.name]
        yield f"{record['name']}=={each.after}" + "=*cuda*" * is_for_a_gpu(record)


def _channels(changes: list[Move], owned: Records) -> list[str]:
    """Return the options for the channels that these packages came from, by name."""
    urls = (str(owned[x.name].get("url", "")).split("/") for x in changes if x.name in owned)
    names = dict.fromkeys(parts[-3] for parts in urls if len(parts) > 3)
    return [word for name in names if name != "main" for word in ("-c", name)]


def remedy(runs: Runs, changes: list[Move], owned: Records) -> Remedy:
    """Return the change as conda makes it. Raises Unavailable unless the command then passes."""
    packages, env = runs.packages, runs.packages.env
    tool, clone = _tool(env.prefix), runs.copy.env.prefix.with_name("clone")
    by_pip = [each for each in changes if each.before and each.name not in owned]
    if by_pip:
        raise Unavailable(f"pip installed {', '.join(each.name for each in by_pip)}")
    options, specs = ["--yes", *_channels(changes, owned)], [*_specs(changes, owned)]
    before = environment.conda_packages(env.prefix)

    def conda(*words: str | Path, inherited: Sequence[int] = ()) -> None:
        # conda would otherwise list the clone among the user's environments.
        variables = {**os.environ, "CONDA_REGISTER_ENVS": "false"}
        ran = process.run([tool, *words], env=variables, check=False, keep_open=inherited)
        if ran.status:
            raise Unavailable(f"{Path(tool).name} fails: {short(ran.tail(6), 300)}")

    say(f"Making the change with {Path(tool).name}, in a clone")
    listed = clone.with_name("clone.txt")
    files.write_text(
        listed, "\n".join(["@EXPLICIT", *(str(x.get("url")) for x in before.values()), ""])
    )
    conda("create", "--yes", "--prefix", clone, "--file", listed)
    conda("install", *options, "--prefix", clone, *specs)
    after = environment.conda_packages(clone)
    moved = [x for x in sorted({*before, *after}) if _build(before, x) != _build(after, x)]
    if "python" in moved:
        raise Unavailable("conda would replace Python too")
    reasons = {owned[x.name]["name"]: x.reason for x in changes if x.name in owned}
    made = [Move(x, _version(before, x), _version(after, x), reasons.get(x, "")) for x in moved]
    copy = Copy(env, clone.with_name("cloned"), environment.inspect(clone))
    of_pip = {name: dist for name, dist in packages.installed.items() if name not in owned}
    result = runs.in_another(copy.holding({}, first=of_pip), made, "Running the command there")
    if not result.passes:
        raise Unavailable(f"with conda's builds it fails: {result.error}")

    def apply() -> Result:
        site = env.site_packages.relative_to(env.prefix)
        records = [each[name] for name in moved for each in (before, after) if name in each]
        paths = {Path("conda-meta"), *(_outermost(x, site) for r in records for x in r["files"])}
        words = ["install", *options, "--prefix", str(env.prefix), *specs]
        return installers.applied(
            runs, made, (env.prefix / x for x in paths), lambda kept: conda(*words, inherited=kept)
        )

    start = (
        f"{Path(tool).stem} install {' '.join([*options[1:], '-p'])} {shell_path(str(env.prefix))}"
    )
    back = (f"{x}=={before[x]['version']}={before[x]['build']}" for x in moved if x in before)
    return Remedy(
        made, Install((*specs,), start).command(), Install((*back,), start).command(), apply
    )


def _version(records: Records, name: str) -> str | None:
    return records.get(name, {}).get("version")


def _build(records: Records, name: str) -> tuple[str | None, str | None]:
    return _version(records, name), records.get(name, {}).get("build")


def _outermost(path: str, site: Path) -> Path:
    own = Path(path)
    return site / own.relative_to(site).parts[0] if own.is_relative_to(site) else own
