"""The start of the program: Ctrl-C during its imports, and the signals that it inherits."""

import signal
import sys

import pytest
from support.tools import run

PROGRAM = """
import os, runpy, signal, sys

def press_ctrl_c(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        os.kill(os.getpid(), signal.SIGINT)

sys.addaudithook(press_ctrl_c)
sys.argv = ["jaxlock", "list"]
{start}
"""
STARTS = [
    "from jaxlock.cli import program; program()",
    "runpy.run_module('jaxlock', run_name='__main__')",
]


@pytest.mark.parametrize("start", STARTS, ids=["jaxlock", "python -m jaxlock"])
@pytest.mark.parametrize("module", ["argparse", "jaxlock.errors", "jaxlock.cli.options"])
def test_ctrl_c_at_the_start_leaves_no_traceback(start, module):
    program = PROGRAM.format(module=module, start=start)
    assert run(sys.executable, "-c", program, status=130) == "interrupted\n"


def test_the_redaction_is_loaded_only_when_there_is_something_to_show():
    program = "import sys, jaxlock.cli.run, jaxlock.run.launch; print(*sys.modules)"
    assert "jaxlock.errors.credentials" not in run(sys.executable, "-c", program)


def test_programs_get_their_signals_when_the_tests_ignore_them():
    """As they do under nohup, or in the background of a script."""
    test = f"{__file__}::{test_a_program_inherits_no_ignored_signal.__name__}"
    pytest_command = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test
    run("sh", "-c", 'trap "" HUP INT; exec "$@"', "sh", *pytest_command)


def test_a_program_inherits_no_ignored_signal():
    for number in (signal.SIGHUP, signal.SIGINT):
        run("sh", "-c", f"kill -{int(number)} $$", status=-number)
