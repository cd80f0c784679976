import os
import shutil
import sys

import pytest
from support import product
from support.tools import run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")


@pytest.fixture
def pixiw(mirror, tmp_path):
    (tmp_path / "scripts").mkdir()
    wrapper = shutil.copy(product.ROOT / "scripts" / "pixiw", tmp_path / "scripts")

    def call(banner, **options):
        (tmp_path / "pixi").write_text(f'#!/bin/sh\necho "{banner}" "$@"\n')
        (tmp_path / "pixi").chmod(0o755)
        return run(sys.executable, wrapper, "run", "a b", env={"PATH": tmp_path}, **options)

    return call


def test_uses_a_recent_pixi_on_path(pixiw):
    assert pixiw("pixi 0.100.0") == "pixi 0.100.0 run a b\n"


@pytest.mark.parametrize("banner", ["pixi 0.40.1", "Pixiv downloader 1.0.1"])
def test_any_other_leads_to_an_install_whose_failure_leaves_nothing(pixiw, tmp_path, banner):
    # The mirror has no py-rattler.
    output = pixiw(banner, status=1)
    assert "cannot get py-rattler" in output
    assert "Traceback" not in output
    assert os.listdir(tmp_path / ".pixi") == []
