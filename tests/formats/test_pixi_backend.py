"""The backend of the deferred wheels, on machines that are simulated."""

import os
import platform
import ssl
import sys
import sysconfig
from pathlib import Path

import pytest
from support import packages, product
from support.mirror import secure_mirror

from jaxlock._util import files
from jaxlock.formats import pixi_backend

TOOL = packages.wheel("tool", "1.0")
#: Apple's `security`, with a keychain of two certificates. It trusts those in `trusted`.
SECURITY = """#!/bin/sh
cd "$(dirname "$0")"
[ "$1" = find-certificate ] && exec cat damaged.pem ca.pem
while [ "$1" != -c ]; do shift; done
[ "$(cat "$2")" = "$(cat damaged.pem)" ] || [ "$(cat "$2")" = "$(cat trusted)" ]
"""


@pytest.fixture
def mac(tmp_path, monkeypatch):
    """Returns an index whose authority is in the keychain, with no trust yet."""
    files.write_text(tmp_path / "security", SECURITY)
    (tmp_path / "security").chmod(0o755)
    (tmp_path / "damaged.pem").write_text(ssl.DER_cert_to_PEM_cert(b"no certificate"))
    (tmp_path / "trusted").write_text("")
    for name in ("SSL_CERT_FILE", "PIP_CERT", "PIXI_EXE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pixi_backend, "_SECURITY", str(tmp_path / "security"), raising=False)
    monkeypatch.setattr(pixi_backend, "_ATTEMPTS", 1)
    pixi_backend._tls.cache_clear()
    with secure_mirror(tmp_path / "ca.pem") as secure, monkeypatch.context() as patch:
        secure.add(TOOL)
        patch.setattr(sys, "platform", "darwin")
        patch.setenv("UV_DEFAULT_INDEX", secure.index)
        yield secure
    pixi_backend._tls.cache_clear()


def build(folder, filename=TOOL.package.filename):
    everywhere = {x: [filename, TOOL.package.sha256] for x in ("linux-64", product.HERE)}
    return pixi_backend.build_wheel(str(folder), "tool", everywhere)


def test_authority_that_the_keychain_trusts_is_trusted(mac, tmp_path):
    authority = (tmp_path / "ca.pem").read_text()
    (tmp_path / "trusted").write_text(authority)
    assert (tmp_path / build(tmp_path)).read_bytes() == TOOL.data

    for_pip = pixi_backend._Client({}).pip_settings([mac.index], tmp_path)["PIP_CERT"]
    assert authority in Path(for_pip).read_text()


def test_authority_that_only_lies_in_the_keychain_is_not(mac, tmp_path):
    with pytest.raises(SystemExit, match="CERTIFICATE_VERIFY_FAILED"):
        build(tmp_path)


@pytest.mark.parametrize(
    ("tags", "version", "outcome"),
    [
        ("manylinux_2_31_x86_64", "2.31", "manylinux_2_28_x86_64"),
        ("manylinux_2_31_x86_64", "2.30", "needs glibc 2.31 or later; this machine has 2.30"),
        ("manylinux_2_27_x86_64.manylinux_2_34_x86_64", "2.28", None),
        ("manylinux2014_x86_64.manylinux_2_34_x86_64", "2.28", None),
        ("macosx_14_0_arm64", "15.1.1", "macosx_13_0_arm64"),
        ("macosx_14_0_arm64", "13.7", "needs macOS 14.0 or later; this machine has 13.7"),
        ("macosx_11_0_arm64", "12.0", None),
    ],
)
def test_wheel_for_a_newer_system_than_pixi_assumes(tmp_path, monkeypatch, tags, version, outcome):
    filename = f"tool-1.0-py3-none-{tags}.whl"
    files.write_bytes(tmp_path / "wheels" / filename, TOOL.data)
    monkeypatch.setitem(os.environ, "UV_FIND_LINKS", str(tmp_path / "wheels"))
    monkeypatch.setattr(sysconfig, "get_platform", lambda: "linux-x86_64")
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", version))
    monkeypatch.setattr(platform, "mac_ver", lambda: (version, ("", "", ""), "arm64"))
    if "needs" in (outcome or ""):
        with pytest.raises(SystemExit, match=outcome):
            build(tmp_path, filename)
    else:
        assert build(tmp_path, filename) == f"tool-1.0-py3-none-{outcome or tags}.whl"
        assert [path.read_bytes() for path in tmp_path.glob("*.whl")] == [TOOL.data]
