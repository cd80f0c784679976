"""`init` looks where the user's own pip or uv would, and builds only what they may."""

import pytest
from support import packages
from support.mirror import Mirror
from support.repositories import locked_versions, write


@pytest.fixture
def second(project):
    second = Mirror()
    second.add(packages.wheel("private", "1.0"), packages.wheel("tool", "0.5"))
    write(project, {"requirements.txt": "jax==1.2.3\ntool\nprivate\n"})
    yield second
    second.close()


def locks(jaxlock, project):
    jaxlock("init")
    jaxlock("run", "python", "-c", "import private")
    return {n: v for n, v in locked_versions(project).items() if n in ("tool", "private")}


def test_uvs_other_index_comes_first(jaxlock, project, second, monkeypatch):
    monkeypatch.delenv("UV_NO_CONFIG")
    write(project, {"pyproject.toml": f'[[tool.uv.index]]\nurl = "{second.index}"'})
    assert locks(jaxlock, project) == {"tool": "0.5", "private": "1.0"}


def test_pips_extra_index_adds_its_releases(jaxlock, project, second, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", second.index)
    assert locks(jaxlock, project) == {"tool": "1.0", "private": "1.0"}


def test_flat_index(jaxlock, project, second, monkeypatch):
    monkeypatch.delenv("UV_NO_CONFIG")
    write(project, {"pyproject.toml": '[[tool.uv.index]]\nurl = "wheels"\nformat = "flat"'})
    (project / "wheels").mkdir()
    (project / "wheels" / second.built[0].package.filename).write_bytes(second.built[0].data)
    assert locks(jaxlock, project) == {"tool": "1.0", "private": "1.0"}


@pytest.fixture
def built(project, mirror, tmp_path):
    """A file that appears when the source release `unbuilt`, or the like at a URL, is built."""
    mark = tmp_path / "built"
    wheel = packages.wheel("unbuilt", "1.0")
    mirror.add(packages.source(wheel, builds=f"not open({str(mark)!r}, 'w').close()"))
    return mark


@pytest.mark.parametrize("setting", ["UV_NO_BUILD=1", "PIP_ONLY_BINARY=:all:", "--no-build"])
@pytest.mark.parametrize("at_url", [False, True])
def test_nothing_is_built_when_that_is_off(jaxlock, project, mirror, built, setting, at_url):
    url = f" @ {mirror.address}/files/unbuilt-1.0.tar.gz"
    write(project, {"requirements.txt": f"unbuilt{url if at_url else ''}"})
    flags, env = ([], dict([setting.split("=")])) if "=" in setting else ([setting], {})
    (only,) = jaxlock("init", "--json", *flags, env=env).json["requirements"]
    assert (only["status"], built.exists()) == ("left_out", False)
    assert "build" in only["note"]
    if not at_url:
        jaxlock("add", "unbuilt", *flags, env=env, status=1)
    assert not built.exists()

    jaxlock("init")
    assert "building is turned off" in jaxlock("install", "env", *flags, env=env, status=1)
    jaxlock("run", "python", "-c", "import unbuilt")
    assert built.exists()


def test_other_lock_keeps_its_versions_past_the_cutoff(jaxlock, project, mirror):
    mirror.add(*(packages.wheel("other", version) for version in ("2.0", "3.0")))
    rows = (
        f'[[package]]\nname = "{n}"\nversion = "{v}"\n' for n, v in [("other", 2.0), ("tool", 9.0)]
    )
    write(project, {"requirements.txt": "tool\nother", "uv.lock": "".join(rows)})
    assert "own lock file: tool 1.0 (not 9.0)" in jaxlock("init")
    assert locked_versions(project)["other"] == "2.0"


def test_warm_init_sees_a_new_release_and_a_yanked_one(jaxlock, project, mirror):
    def version():
        return jaxlock("init", "--dry-run", "--json").json["requirements"][1]["version"]

    assert version() == "1.0"
    mirror.add(newer := packages.wheel("tool", "2.0"))
    assert version() == "2.0"
    mirror.yanked.add(newer.package.filename)
    assert version() == "1.0"
