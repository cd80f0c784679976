"""From 0.71, pixi warns of each table of floors, so a manifest states only those that it must."""

import pytest
from support import product

from jaxlock.formats import pixi_deferred, pixi_manifest


@pytest.mark.parametrize(
    ("glibc", "base", "stated"),
    [
        ("2.28", None, False),
        ("2.17", None, True),
        ("2.31", "2.28", True),
        ("2.17", "2.17", False),
        ("2.28", "2.17", True),
    ],
)
def test_floor_is_stated_unless_it_is_inherited(glibc, base, stated):
    record = product.record(glibc=glibc)
    paths = pixi_deferred.paths(pixi_deferred.in_record(record))
    feature = pixi_manifest.feature(record, paths, {"libc": base} if base else {})
    assert feature["system-requirements"] == ({"libc": glibc} if stated else {})


def test_root_manifest_has_one_table_of_floors():
    rows = (product.ROOT / "pixi.toml").read_text().splitlines()
    assert [x for x in rows if "system-requirements" in x] == ["[feature.tpu.system-requirements]"]
