import json
import runpy
import sys
from pathlib import Path

import pytest
from support.product import ROOT

from jaxlock.environment import isolation

SHOW = """\
import json, os, socket
interfaces = [name for _, name in socket.if_nameindex()]
print(json.dumps([dict(os.environ), os.listdir(), interfaces]))
"""


def inside(**options):
    return json.loads(isolation.run_python(Path(sys.executable), "-c", SHOW, **options).output)


def test_variables_win_over_the_users_and_the_folder_is_empty(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "tpu")
    variables, listing, _ = inside()
    assert isolation.NO_HARDWARE.items() <= variables.items()
    assert listing == []
    assert inside(overrides={"JAX_PLATFORMS": "cuda"})[0]["JAX_PLATFORMS"] == "cuda"


def test_there_is_no_network():
    if not isolation.without_network():
        pytest.skip("network namespaces are not allowed here")
    assert not [name for name in inside()[2] if name.startswith(("eth", "en", "wl"))]


def test_smoke_tests_keep_libtpu_off_the_metadata_server_in_the_same_way():
    theirs = runpy.run_path(str(ROOT / "smoke_tests" / "setting.py"))["NO_TPU"]
    assert theirs == {name: value for name, value in isolation.NO_HARDWARE.items() if "TPU" in name}
