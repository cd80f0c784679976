"""What `init --check` makes of a command that fails."""

from jaxlock.project import check_failure, init
from jaxlock.project.attempts import Attempts
from jaxlock.registry.sources import Sources
from jaxlock.trial.result import Run

FRAMES = 'Traceback (most recent call last):\n  File "train.py", line 4, in <module>\n    f(x)\n'
MUTABLE = (
    "ValueError: mutable default <class 'jaxlib.xla_extension.ArrayImpl'> for field x "
    "is not allowed: use default_factory"
)
FOOTER = f"{'-' * 20}\nFor simplicity, JAX has removed its internal frames from the traceback.\n"


def test_debugger_is_shown_and_not_jaxs_footer():
    rejected = check_failure.rejection(Run("0.5.3", 1, f"{FRAMES}bdb.BdbQuit\n{FOOTER}"))
    assert str(rejected) == "the check fails: bdb.BdbQuit"
    assert "For simplicity" not in str(check_failure.no_line_works([], [rejected]))


def test_error_of_a_newer_python_gets_an_older_one_on_the_same_line(home, tmp_path, monkeypatch):
    """On the real lines, with the solve and the run of each attempt left out."""
    tried = []

    def once(attempts, fit, _):
        settlement = attempts.unsolved(fit.line)
        tried.append((fit.line, settlement.terms.python))
        if settlement.terms.python != "3.10":
            raise check_failure.rejection(Run(fit.line, 1, FRAMES + MUTABLE))
        return settlement

    monkeypatch.setattr(Attempts, "_once", once)
    (tmp_path / "work" / "requirements.txt").write_text("jax==0.4.30")
    init.init(
        tmp_path / "work", init.Options(check="true", dry_run=True, no_deps=True), Sources(())
    )
    assert tried == [("0.4.30", "3.11"), ("0.4.30", "3.10")]


def test_lines_that_do_not_solve_are_alike_by_their_packages():
    def rejections(*packages):
        return [check_failure.Rejected(f"no {x}", unlockable=[x]) for x in packages]

    assert check_failure.hopeless(rejections("a1", "b", "a1", "a1"))
    assert not check_failure.hopeless(rejections("a1", "a2", "a3"))
    assert not check_failure.hopeless([*rejections("a", "a"), check_failure.rejection(Run("1", 1))])
