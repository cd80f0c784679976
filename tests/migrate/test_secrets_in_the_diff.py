"""migrate's diff shows no secret, and applies wherever it can."""

from pathlib import Path

import pytest
from support.product import Command
from support.tools import run

SECRET = "hunter2"
INDEX = f"--extra-index-url https://me:{SECRET}@example.org/simple\n"
CODE = "import jax\ny = jax.tree_map(f, x)\n"


def migrate(*flags, **texts):
    for name, text in texts.items():
        Path(name.replace("_", ".")).write_text(text)
    command = "migrate", "--to", "0.6.2", *flags
    text, report = Command()(*command), Command()(*command, "--json")
    assert SECRET not in text + report
    assert text.startswith(report.json["diff"])
    Path("../change.diff").write_text(report.json["diff"])
    return report.json["diff"]


@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        ([INDEX, "jax==0.4.30\n", "tqdm\n"], []),
        ([INDEX, "jax==0.4.30\n"], []),
        (["jax==0.4.30\n", "tqdm\n", INDEX, "jaxlib==0.4.30\n", "rich\n", INDEX], []),
        (["tqdm\n", "jax==0.4.30\n", INDEX, "rich\n"], ["--unidiff-zero"]),
    ],
)
def test_login_near_a_pin_is_left_out_of_the_context(home, rows, flags):
    diff = migrate(requirements_txt="".join(rows), a_py=CODE)
    assert ("--unidiff-zero" in diff) == bool(flags)
    run("git", "apply", *flags, "../change.diff")
    assert Path("requirements.txt").read_text() == "".join(rows).replace("0.4.30", "0.6.2")


def test_code_about_tokens_and_keys_is_shown_whole_and_applies(home):
    code = (
        "import jax\nkey = jax.random.PRNGKey(0)\ntoken = tok1\n"
        "y = jax.tree_map(lambda x:x@w, f(token=t, max_tokens=512))\nprint('token:', token)\n"
    )
    assert " token = tok1\n" in migrate("--no-keep-numbers", a_py=code)
    run("git", "apply", "../change.diff")
    assert Path("a.py").read_text() == code.replace("tree_map", "tree_util.tree_map")


def test_secret_on_a_changed_line_is_hidden_and_never_overwritten(home):
    code = f"import jax\ny = jax.tree_map(f, load(token='{SECRET}'))\n"
    assert "only --write can apply this" in migrate(a_py=code)
    run("git", "apply", "../change.diff", status=1)
    assert SECRET not in Command()("migrate", "--to", "0.6.2", "--write")
    assert Path("a.py").read_text() == code.replace("tree_map", "tree_util.tree_map")
