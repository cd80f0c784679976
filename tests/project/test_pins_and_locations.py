"""The one editor of version bounds, and the places that requirements come from."""

import pytest

from jaxlock.project.requirements import read_requirements
from jaxlock.project.save import pins
from jaxlock.requirement import Location


@pytest.mark.parametrize("is_upgrade", [True, False])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("flax~=0.8", "flax~=0.12"),
        ("flax~=0.8.1", "flax~=0.12.3"),
        ("flax == 0.8.*", "flax == 0.12.*"),
        ("flax[all]==0.8.1,!=0.9 ; python_version<'3.12'", None),
        ("flax = ^0.8.1", None),
        ("flax = 0.8.1", None),
        ("conda-forge::flax=0.8.1=pyhd8ed1ab_0", "conda-forge::flax=0.12.3"),
        ("flax==0.8.1  # broken in 0.9", None),
        ("==0.8.1", None),
    ],
)
def test_a_pin_moves_and_keeps_its_form(before, after, is_upgrade):
    expected = after or before.replace("0.8.1", "0.12.3")
    assert pins.move(before, "0.12.3", is_upgrade=is_upgrade) == expected


def test_only_an_upgrade_raises_a_floor_and_only_a_migration_raises_a_cap():
    assert pins.move("flax>0.8,<0.9", "0.12.3") == "flax>0.8,<=0.12.3"
    assert pins.move("flax>0.8,<1", "0.12.3", is_upgrade=True) == "flax>=0.12.3,<1"


def test_a_compatible_release_clause_admits_a_prerelease():
    assert pins.move("tool~=0.8", "0.12.0.dev1") == "tool~=0.12.0.dev1"


@pytest.mark.parametrize(
    ("stored", "path", "cell", "is_code"),
    [
        ("requirements.txt", "requirements.txt", None, False),
        ("a, cell 1/x.ipynb, cell 3", "a, cell 1/x.ipynb", 3, True),
        ("train.py", "train.py", None, True),
        ("the check", "", None, True),
        ("the command line", "", None, False),
    ],
)
def test_a_location_keeps_its_stored_form(stored, path, cell, is_code):
    found = Location.parse(stored)
    assert (found.path, found.cell, found.is_code, str(found)) == (path, cell, is_code, stored)


def test_edited_content_is_read_in_place_of_an_included_file(tmp_path):
    (tmp_path / "requirements.txt").write_text("-r pins.txt")
    (pinned := tmp_path.resolve() / "pins.txt").write_text("jax==0.4.7")

    def texts(**edited):
        return [each.text for each in read_requirements(tmp_path, None, **edited).survey.written]

    assert texts(edited={pinned: b"jax==0.5.3"}) == ["jax==0.5.3"]
    assert texts() == ["jax==0.4.7"]
