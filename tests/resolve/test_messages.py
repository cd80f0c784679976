"""The fields of a conflict, from what the real uv says. A uv that words it otherwise fails here."""

import pytest
from support import packages, product

from jaxlock.errors import JaxlockError
from jaxlock.registry import sources
from jaxlock.registry.releases import System
from jaxlock.resolve.messages import Conflict, resolution_error
from jaxlock.resolve.resolver import Resolver


def conflict_of(*requirements, **options):
    resolver = Resolver(System(packages.PYTHON, product.HERE), sources.configured(), **options)
    with pytest.raises(Conflict) as raised:
        resolver.resolve(requirements)
    return raised.value


def test_packages_run_from_the_cause_to_the_requirement(mirror):
    mirror.add(packages.wheel("inner", "1.0", ["jax<1"]), packages.wheel("outer", "1.0", ["inner"]))
    conflict = conflict_of("outer")
    named = [name for name in conflict.packages if name in ("inner", "outer", "flax")]
    assert named == ["inner", "outer"]
    assert (conflict.without_wheels, conflict.broken, conflict.python_specific) == ({}, [], False)


def test_package_without_wheels(mirror):
    mirror.add(packages.source(packages.wheel("plain", "1.0")))
    conflict = conflict_of("plain==1.0")
    assert (conflict.without_wheels, conflict.python_specific) == ({"plain": "==1.0"}, True)


def test_invalid_metadata(mirror):
    mirror.add(packages.wheel("tool", "1.0", ["helper (>=1.*.x"]))
    assert conflict_of("tool==1.0").broken == ["tool"]


def test_source_that_does_not_build(mirror, tmp_path):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool" / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "absent"\n'
    )
    conflict = conflict_of(f"tool @ {(tmp_path / 'tool').as_uri()}", from_source=["tool"])
    assert (conflict.broken, conflict.packages) == (["tool"], ["tool"])


def test_second_cuda(mirror):
    cudnn = "nvidia-cudnn-cu13"
    mirror.add(packages.wheel(cudnn, "9.0"), packages.wheel("torch", "2.0", [cudnn]))
    assert conflict_of("torch", constraints=[f"{cudnn}<0"]).other_cuda == "13"


def test_server_error_is_no_conflict(mirror):
    mirror.errors["flax"] = 500
    with pytest.raises(JaxlockError, match=r"^uv: ") as raised:
        Resolver(System(packages.PYTHON, product.HERE), sources.configured()).resolve(["flax"])
    assert not isinstance(raised.value, Conflict)


def test_head_that_stops_uv_is_not_blamed_on_the_network(mirror):
    mirror.serves_metadata, mirror.refuses = False, {"HEAD": 501}
    with pytest.raises(JaxlockError, match="501") as raised:
        Resolver(System(packages.PYTHON, product.HERE), sources.configured()).resolve(["flax"])
    assert "Ask for metadata files" in raised.value.tip


def test_certificate_that_uv_rejects_is_not_blamed_on_the_network():
    output = "error: Failed to fetch\n  Caused by: invalid peer certificate: UnknownIssuer\n"
    assert "--cert" in resolution_error(output).tip
