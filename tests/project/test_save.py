"""`--save` changes the user's file in the one place, and the lock stays in step with it."""

import pytest
from support import packages
from support.repositories import own_files, write

PYPROJECT = """# Ours
[project]
name = "mine"
dependencies = [
  "jax==1.2.3",  # as in the paper
  'tool==1.0',
]

[tool.other]
key   = 1
"""


@pytest.fixture
def save(jaxlock, project):
    def save(name, *command):
        assert jaxlock(*command, "--save", "--json").json["saved"] == [name]
        assert "is up to date" in jaxlock("init")
        return (project / name).read_bytes()

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_requirements_file_keeps_its_bytes(jaxlock, project, mirror, save, encoding):
    def saved(*rows):
        return "".join(f"{row}\r\n" for row in ("# caf\xe9", "jax==1.2.3", "", *rows)).encode(
            encoding
        )

    (project / "requirements.txt").write_bytes(saved("  tool == 1.0   # old"))
    jaxlock("init")
    assert save("requirements.txt", "add", "other") == saved("  tool == 1.0   # old", "other>=1.0")
    mirror.add(packages.wheel("tool", "2.0"))
    assert save("requirements.txt", "upgrade") == saved("  tool == 2.0   # old", "other>=1.0")
    assert save("requirements.txt", "remove", "tool") == saved("other>=1.0")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_pyproject_keeps_its_layout(jaxlock, project, mirror, save, newline):
    def with_rows(rows):
        return PYPROJECT.replace("  'tool==1.0',\n", rows).replace("\n", newline).encode()

    (project / "requirements.txt").unlink()
    (project / "pyproject.toml").write_bytes(with_rows("  'tool==1.0',\n"))
    jaxlock("init")
    mirror.add(packages.wheel("tool", "2.0"))
    assert save("pyproject.toml", "upgrade", "tool") == with_rows("  'tool==2.0',\n")
    assert save("pyproject.toml", "add", "other<2") == with_rows(
        """  'tool==2.0',\n  "other<2",\n"""
    )
    assert save("pyproject.toml", "remove", "tool", "other") == with_rows("")
    group = b'[dependency-groups]\ndev = [\n    "viewer>=1.0",\n]'.replace(b"\n", newline.encode())
    assert group in save("pyproject.toml", "add", "--group", "dev", "viewer")


def test_poetrys_table(jaxlock, project, mirror, save):
    table = '[tool.poetry.dependencies]\njax = "1.2.3"\n'
    (project / "requirements.txt").unlink()
    write(project, {"pyproject.toml": f'{table}tool = ">=1.0"  # ours\n'})
    jaxlock("init")
    mirror.add(packages.wheel("tool", "2.0"))
    assert save("pyproject.toml", "upgrade").decode() == f'{table}tool = ">=2.0"  # ours\n'
    assert save("pyproject.toml", "remove", "tool").decode() == table
    assert save("pyproject.toml", "add", "other").decode() == f'{table}other = ">=1.0"\n'


def test_group_beside_a_requirements_file_gets_a_file(jaxlock, save):
    jaxlock("init")
    assert save("requirements-dev.txt", "add", "--group", "dev", "other") == b"other>=1.0\n"


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"setup.py": "setup(install_requires=['tool'])"}, "--save cannot edit setup.py"),
        ({"requirements.txt": "tool==1.0 --hash=sha256:0"}, "cannot write the hashes"),
    ],
)
def test_file_that_cannot_be_edited_changes_nothing(jaxlock, project, contents, cause):
    (project / "requirements.txt").unlink()
    write(project, contents)
    jaxlock("init")
    before = own_files(project)
    assert cause in jaxlock("add", "other", "--save", status=2)
    assert own_files(project) == before
