"""Run actionlint and zizmor on the workflows."""

import sys

from jaxlock._util import process
from jaxlock.errors import handled
from scripts import ROOT
from scripts.pipeline import toolbox


def main() -> int:
    tools, workflows = toolbox.programs(), sorted(ROOT.glob(".github/workflows/*.yml"))
    process.run([tools / "actionlint", *workflows], cwd=ROOT)
    process.run([tools / "zizmor", "--offline", "--strict-collection", *workflows], cwd=ROOT)
    print(f"actionlint and zizmor pass {len(workflows)} workflows.")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
