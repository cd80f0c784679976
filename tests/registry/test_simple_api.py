"""An index gives the same answers in both forms of the simple API: JSON and HTML."""

import datetime
from dataclasses import replace

import pytest
from support import packages

from jaxlock.registry import releases, sources


@pytest.fixture(params=[True, False], ids=["json", "html"])
def index(request, mirror):
    mirror.speaks_json = request.param
    return mirror


def test_releases_have_their_dates_hashes_and_sizes(index):
    good, yanked = (packages.wheel("tool", version, ["jax>=1"]) for version in ("1.0", "2.0"))
    index.add(good, yanked)
    index.days[good.package.filename] = "2024-05-06"
    index.yanked.add(yanked.package.filename)
    user = sources.configured()
    assert list(releases.look_up("tool", user, every=True)) == ["1.0", "2.0"]
    (release,) = releases.look_up("tool", user).values()
    (link,) = release.links
    assert release.day == datetime.date(2024, 5, 6)
    assert link.size == (good.package.size if index.speaks_json else None)
    wheel = releases.locked("tool", "1.0", link, user)
    assert (wheel.sha256, wheel.size) == (good.package.sha256, good.package.size)


def test_a_release_is_found_however_its_files_spell_the_version(index):
    old = packages.source(packages.wheel("tool", "1.0"))
    old = replace(old, package=replace(old.package, filename="tool-1.0-2.tar.gz"))
    index.add(old, packages.wheel("tool", "2.0.0"))
    found = releases.look_up("tool", sources.configured())
    assert list(found) == ["1.0.post2", "2.0.0"]
    assert found["2.0"] is found["2.0.0"]


def test_wheel_is_downloaded_for_its_metadata_only_if_that_is_not_served(index):
    built = packages.wheel("tool", "1.0", ["jax>=1"])
    index.add(built)
    user = sources.configured()
    (link,) = releases.look_up("tool", user)["1.0"].links
    assert releases.metadata(link, user)["Requires-Dist"] == "jax>=1"
    downloaded = any(path.endswith(built.package.filename) for path, _ in index.requests)
    assert downloaded is not index.speaks_json


def test_project_is_locked_and_installed(jaxlock, index, tmp_path):
    index.add(packages.wheel("tool", "1.0"))
    (tmp_path / "work" / "requirements.txt").write_text("tool\n")
    report = jaxlock("init", "--json", "--check", "python -c 'import jax, tool'").json
    assert (report["line"], report["requirements"][0]["version"]) == ("1.2.3", "1.0")
