"""Which installed packages a failure lies in."""

from jaxlock.environment import distributions
from jaxlock.trial.blame import Blame
from jaxlock.trial.result import Run

LOG = """Traceback (most recent call last):
  File "/home/user/train.py", line 1, in <module>
    import outer
  File "/environment/lib/python3.13/site-packages/outer/__init__.py", line 3, in <module>
    inner.register(-1e9)
  File "src/inner/_core.py", line 70, in register
TypeError: int or None object expected; got float
"""


def test_a_frame_of_compiled_code_is_its_packages_and_not_the_users(tmp_path):
    for name in ("outer", "inner"):
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "RECORD").write_text(f"{name}/__init__.py,,\n")
    installed = {each.name: each for each in distributions(tmp_path)}
    assert Blame(Run("0.6.2", 1, stderr=LOG), installed).running == ["inner", "outer"]
