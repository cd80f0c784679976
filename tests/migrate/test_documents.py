import random
import subprocess

import pytest

from jaxlock.api.edits import Edit
from jaxlock.migrate import documents


def test_a_new_file_has_a_diff_that_git_applies(tmp_path):
    document = documents.created(tmp_path / "new.py", "new.py", "a = 1\n\nb = 2\n")
    subprocess.run(["git", "apply"], input=document.diff().encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "new.py").read_bytes() == document.content() == b"a = 1\n\nb = 2\n"


@pytest.mark.parametrize("seed", range(3))
def test_amendments_add_up_to_the_last_text(tmp_path, seed):
    draw = random.Random(seed)

    def text(size):
        return "".join(draw.choices("ab\n", k=draw.randrange(size)))

    (path := tmp_path / "a.py").write_text("#" + text(30))
    for _ in range(100):
        document = documents.load(path, "a.py")
        document.edits += [Edit(1, 1, text(4)), Edit(1, 1, text(4))]
        for _ in range(4):
            now = document.edited_program()
            start, end = sorted(draw.choices(range(len(now) + 1), k=2))
            document.amend(wanted := now[:start] + text(6) + now[end:])
            assert document.content().decode() == wanted


def test_an_amendment_keeps_bytes_that_are_not_utf_8(tmp_path):
    (path := tmp_path / "a.py").write_bytes(b"f('caf\xe9').split(2)\r\n")
    document = documents.load(path, "a.py")
    document.amend("split(f('caf_'), 2)\r\n")
    assert document.content() == b"split(f('caf\xe9'), 2)\r\n"
