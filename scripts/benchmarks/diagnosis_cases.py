"""Try `explain` and `doctor` on a folder of reported failures, and write the figures.

The folder has founding/*.txt, reports/NAME/ with case.json, output*.txt and freeze.txt, and
messages/NAME/ with case.json and output.txt.
Each environment is rebuilt, and the `command` of its case.json is run in a shell.
"""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxlock import environment
from jaxlock._util import files, process
from jaxlock._util.cache import cache_dir, scratch_dir
from jaxlock._util.console import say
from jaxlock._util.versions import release_of
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import REPAIR
from jaxlock.environment.isolation import without_network
from jaxlock.errors import JaxlockError, UsageError, handled
from jaxlock.registry import sources
from scripts import ROOT
from scripts.docs import figures
from scripts.pipeline import uv

Case = dict[str, Any]
Result = tuple[str, bool]
"""A row of the figure, and whether one case counts in it."""

_FOUNDING: dict[str, Case] = {
    "enzyme-primitive": {"package": "enzyme-ad", "line": "0.6.2"},
    "haiku-pmapfunction": {"package": "dm-haiku", "line": "0.2.18"},
    "kfac-interpreter": {"package": "kfac-ferminet-alpha", "line": "0.2.18"},
    "trax-device-put": {"package": "trax", "line": "0.2.18"},
}
_VISIBLE = "a removed or new name, a keyword or a version pair"
_INVISIBLE = "a change in behaviour"


def explained(case: Case, found: list[Finding], same_words: bool) -> bool:
    """Under another release, an earlier use of the same library may fail first."""
    first = found[0]
    if not case["skew"]:
        return {each.kind for each in found} == {"not_skew"}
    if not case["package"]:
        return [(each.kind, each.remedy) for each in found] == [("unknown", REPAIR)]
    if (first.severity, first.package) != ("error", case["package"]):
        return False
    if first.symbol != case["symbol"]:
        return not same_words and first.kind == case["kind"]
    oldest, newest = (release_of(each or "") for each in first.jax)
    if "last_good_jax" in case:
        return release_of(case["last_good_jax"]) <= newest < release_of(case["first_bad_jax"])
    if "first_good_jax" in case:
        return release_of(case["last_bad_jax"]) < oldest <= release_of(case["first_good_jax"])
    return bool(first.kind == case["kind"])


def _explain(folder: Path, cases: dict[Path, Case]) -> Iterator[Result]:
    for path in sorted(folder.glob("founding/*.txt")):
        found = explain(files.read_text(path))
        if wanted := _FOUNDING.get(path.stem):
            right = {"package": found[0].package, "line": found[0].line} == wanted
        else:
            right = {each.kind for each in found} == {"not_skew", "behaviour_change"}
        yield _noted(path, "`explain` is right on an error of the case studies", right)
    for place, case in cases.items():
        for path in sorted(place.glob("output*.txt")):
            right = explained(case, explain(files.read_text(path)), path.stem == "output")
            what = "skew" if case["package"] else "no clue" if case["skew"] else "a look-alike"
            yield _noted(path, f"`explain` is right on output that shows {what}", right)


def _messages(folder: Path) -> Iterator[Result]:
    for path in sorted(folder.glob("messages/*/output.txt")):
        case = json.loads(files.read_text(path.with_name("case.json")))
        first = explain(files.read_text(path))[0].plain()
        right = all(first[field] == case[field] for field in ("kind", "package", "symbol"))
        right &= (first["severity"] == "error") == (case["kind"] != "not_skew")
        yield _noted(path, "`explain` gives the kind, package and symbol of a bare message", right)


def _noted(path: Path, row: str, right: bool) -> Result:
    say(f"{'yes' if right else 'NO '} {path.parent.name}/{path.name}: {row}")
    return row, right


def _shell(prefix: Path, command: str, network: bool = False) -> int:
    variables = {k: v for k, v in sources.without_uv_settings().items() if k[:6] != "PYTHON"}
    folders = (prefix / "bin", Path(sources.uv_program()).parent, os.environ["PATH"])
    variables |= {"PATH": os.pathsep.join(map(str, folders)), "UV_NO_CONFIG": "1"}
    variables["UV_CACHE_DIR"] = str(cache_dir() / "uv")
    if not network and not without_network():
        raise JaxlockError("the cases only run under `unshare -n`", "Allow user namespaces.")
    shell = [*(() if network else without_network()), "sh", "-c", command]
    with scratch_dir() as folder:
        return process.run(shell, env=variables, cwd=folder, check=False, timeout=900).status


def rebuild(place: Path, case: Case, prefix: Path) -> None:
    if not prefix.exists():
        uv.run("venv", "--python", case["python"], prefix)
    uv.run("pip", "install", "--python", prefix, "--exact", "--no-deps", "-r", place / "freeze.txt")


def _doctor(place: Path, case: Case, prefix: Path) -> Iterator[Result]:
    rebuild(place, case, prefix)
    if "command" in case and not _shell(prefix, case["command"]):
        raise JaxlockError(f"the command of {place.name} does not fail", "Check its freeze.txt.")
    python, path = environment.python_in(prefix), place / "freeze.txt"
    command: list[str | Path] = [
        sys.executable,
        "-m",
        "jaxlock",
        "doctor",
        "--json",
        "--python",
        python,
    ]
    output = process.run(command, check=False).output
    found = json.loads(output[output.index('{\n  "findings"') :])["findings"]
    if not case["skew"]:
        calm = all(each["severity"] != "error" for each in found)
        yield _noted(path, "`doctor` reports no error on a look-alike", calm)
        return
    what = _INVISIBLE if case["kind"] == "behaviour_change" else _VISIBLE
    named = [x for x in found if (x["package"], x["symbol"]) == (case["package"], case["symbol"])]
    checked = process.run([sys.executable, "-m", "pip", "--python", python, "check"], check=False)
    if "Traceback" in checked.output or "No module named pip" in checked.output:
        raise JaxlockError(f"pip check did not run:\n{checked.tail()}")
    say(f"    {checked.tail(3)}")
    yield _noted(path, f"`pip check` notices {what}", bool(checked.status))
    yield _noted(path, f"`doctor` names the package and symbol of {what}", bool(named))
    if what == _VISIBLE:
        fix = named[0]["fix"] if named else None
        say(f"    {fix}")
        yield _noted(path, "that finding has a fix, since the failure shows on import", bool(fix))
        if fix:
            cured = not (_shell(prefix, fix, network=True) or _shell(prefix, case["command"]))
            yield _noted(path, "running that fix makes the failing command pass", cured)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run cases", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", help="rebuild only these, and write no figure")
    parser.add_argument("--keep", action="store_true", help="keep the environments, in the cache")
    args = parser.parse_args()
    paths = sorted(args.folder.resolve().glob("reports/*/case.json"))
    if not (cases := {path.parent: json.loads(files.read_text(path)) for path in paths}):
        raise UsageError(f"{args.folder} has no reports/NAME/case.json", "Give the cases' folder.")
    results = [*_explain(args.folder, cases), *_messages(args.folder)]
    for place, case in cases.items():
        if (place / "freeze.txt").exists() and (args.only is None or place.name in args.only):
            results += _doctor(place, case, prefix := cache_dir() / "cases" / place.name)
            if not args.keep:
                files.remove(prefix)
    tried, right = Counter(row for row, _ in results), Counter(row for row, ok in results if ok)
    rows = [[row, f"{right[row]} of {count}"] for row, count in tried.items()]
    if args.only is None:
        figures.store(ROOT, "diagnosis-cases", "pixi run cases FOLDER", ["", "Cases"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
