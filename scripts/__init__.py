"""The maintainers' tasks. Only these write lockfiles/ and measured/."""

from pathlib import Path

from jaxlock import _moved

ROOT = Path(__file__).resolve().parents[1]

# The tests of a release import these paths, and have to run against every later checkout.
_moved.install("""
scripts        scripts.pipeline   edges=edge_search envs repository toolbox workbench
scripts        scripts            index=api_index
scripts.index  scripts.api_index  build facts probe
scripts.colab  ~.colab            overlay runtime solve
""")
