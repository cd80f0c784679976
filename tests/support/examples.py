"""Turns a rule's example into a program, and runs such programs on a line."""

import json
import re

from jaxlock.catalog import Catalog
from jaxlock.environment import isolation
from jaxlock.rewrite import line_index
from jaxlock.rewrite.rewriter import rewrite

RUNNER = """
import ast, json, sys, warnings
warnings.simplefilter("ignore")

def plain(value):
    if isinstance(value, dict):
        return plain(sorted(value.items()))
    if isinstance(value, (list, tuple)):
        return [*map(plain, value)]
    if hasattr(value, "tolist"):
        return [str(value.dtype), plain(value.tolist())]
    return f"{value:.5g}" if isinstance(value, float) else value

results = []
for program in json.load(open(sys.argv[1])):
    *body, last = ast.parse(program).body
    try:
        exec(compile(ast.Module(body, []), "example", "exec"), names := {})
        results.append(plain(eval(compile(ast.Expression(last.value), "example", "eval"), names)))
    except Exception as error:
        results.append({"error": f"{type(error).__name__}: {error}"[:400]})
json.dump(results, open(sys.argv[1], "w"))
"""


def program(example, line):
    """Return it after the imports that it needs on a line, and its `x`."""
    index, modules = line_index.load(line), {"jax"}
    for name in re.findall(r"(?<![\w.'])[a-z]+(?:\.\w+)+", example):
        if line_index.package_of(name):
            parts = name.split(".")
            starts = (".".join(parts[:end]) for end in range(len(parts), 1, -1))
            modules.add(next(filter(index.needs_import, starts), parts[0]))
    imports = "".join(f"import {each}\n" for each in sorted(modules))
    start = "import jax.numpy as jnp\nimport numpy as np\nx = jnp.array([1.0, -2.0, 3.0])\n"
    return f"{imports}{start}{example}\n"


def history(rule):
    """Return the last line that has a rule's symbol, and its rewrite for each later line."""
    last, rewritten = None, {}
    for line in Catalog().lines()[::-1]:
        text = program(rule.before, last or line)
        result = rewrite(text, line_index.load(line))
        if not result.done and not result.remaining:
            last = last if rewritten else line
        elif last:
            rewritten[line] = result
    return last, rewritten


def values(python, programs, folder, **variables):
    (listed := folder / "programs.json").write_text(json.dumps(programs))
    variables["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    ran = isolation.run_python(python, "-c", RUNNER, listed, overrides=variables)
    assert not ran.status, ran.output
    return json.loads(listed.read_text())
