"""Answers of jaxlock that the manual quotes, from the code that gives them."""

from jaxlock.diagnosis.explain import explain

TRACEBACK = """\
Traceback (most recent call last):
  File "train.py", line 12, in <module>
    key: jax.random.KeyArray = jax.random.PRNGKey(0)
AttributeError: module 'jax.random' has no attribute 'KeyArray'
"""


def explain_example() -> str:
    """Return a terminal session in which `jaxlock explain` answers a traceback."""
    answer = "\n\n".join(finding.text() for finding in explain(TRACEBACK))
    return f"```console\n$ cat error.log\n{TRACEBACK}$ jaxlock explain error.log\n{answer}\n```\n"
