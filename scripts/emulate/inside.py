"""Runs in the emulator, beside the installed jaxlock: tests an environment and writes its proof.

It is `jaxlock smoke --evidence`, except that the known defects are those of the line's file. The
command takes them from the evidence, which a platform that is proven for the first time lacks.
"""

import json
import sys
from pathlib import Path

from jaxlock import environment
from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.errors import handled
from jaxlock.registry import sources
from jaxlock.smoke import prepare, runner, saved_run

_STAGE_SECONDS = 3600


def main() -> int:
    prefix, defects, output = map(Path, sys.argv[1:])
    env = environment.inspect(prefix)
    record = saved_run.exact_record(env, Catalog())
    options = runner.Options(timeout=_STAGE_SECONDS, defects=json.loads(defects.read_bytes()))
    report = runner.run(env, prepare.pytest_for(env, sources.configured), options)
    print(report.summary())
    if not report.level:
        return 1
    files.write_text(output, saved_run.as_proof(report, env, record).dumps())
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
