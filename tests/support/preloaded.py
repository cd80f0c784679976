"""Imports jaxlock once, and runs each command that it reads in a fork, which saves the start."""

import importlib
import json
import os
import sys

from jaxlock import cli

for module in ("project.init", "project.add", "project.upgrade", "project.remove", "run.prepare"):
    importlib.import_module(f"jaxlock.{module}")

for line in sys.stdin:
    arguments, variables, folder, outputs = json.loads(line)
    if not (child := os.fork()):
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        for descriptor, path in enumerate([os.devnull, *outputs]):
            os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), descriptor)
        sys.argv = ["jaxlock", *arguments]
        cli.program()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
