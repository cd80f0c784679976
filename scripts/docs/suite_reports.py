"""Where runs of the smoke tests on unlocked packages are kept, and their table."""

from pathlib import Path

from jaxlock._util import sealed
from jaxlock.smoke.saved_run import SavedRun
from scripts.docs.figures import code, table

_FOLDER = Path("measured", "suite-reports")


def path_of(root: Path, run: SavedRun) -> Path:
    digest = sealed.digest(run).removeprefix("sha256:")
    return root / _FOLDER / f"{run.target}-{run.platform}-{digest[:12]}.json"


def summary(root: Path) -> str:
    rows = []
    for path in sorted((root / _FOLDER).glob("*.json")):
        run = sealed.read(SavedRun, path)
        link = f"[{run.target} on {run.platform}](../{_FOLDER.as_posix()}/{path.name})"
        where = code(run.proof.emulator or run.proof.hardware or "unknown")
        jax = code(run.versions.get("jax", "unknown"))
        rows.append([link, jax, where, str(run.proof.passed), str(len(run.failed))])
    return table(["Run", "jax", "On", "Passed", "Failed"], rows) if rows else "There is none yet.\n"
