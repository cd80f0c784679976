"""The real recipes, by the path that a user takes."""

import pytest
from support.product import ROOT
from support.tools import run

from jaxlock._util import files
from jaxlock.any_release import ReleaseCatalog
from jaxlock.catalog import Catalog
from jaxlock.catalog.recipe import digest_of
from jaxlock.environment.isolation import without_network
from jaxlock.registry.refusal import Refused

TRAIN = ROOT / "tests" / "support" / "train.py"


@pytest.mark.parametrize("release", Catalog().shelf.releases())
def test_recipe_installs_the_files_that_were_tested(jaxlock, room, release):
    done = jaxlock("install", room / "env", "--line", release, "--target=cpu", "--json")
    assert "Only the CPU on linux-64 is proven" in done.json["notes"][0]
    catalog = ReleaseCatalog()
    record, locks = (
        catalog.record(release, "cpu"),
        catalog.release(release).recipe.targets["cpu"].platforms,
    )
    assert {p: digest_of(x.packages) for p, x in record.platforms.items()} == {
        platform: lock.files for platform, lock in locks.items()
    }
    jaxlock("verify", "--python", room / "env", "--line", release)
    code = "import jax; print(jax.__version__, jax.grad(lambda x: x * x)(3.0))"
    assert f"{release} 6.0" in run(*without_network(), room / "env/bin/python", "-c", code)


@pytest.mark.parametrize(
    ("release", "target", "level"),
    [
        ("0.4.26", "cuda12", "loaded"),
        ("0.4.35", "cuda12", "loaded"),
        ("0.10.0", "cuda13", "compiled"),
    ],
)
def test_recipe_on_cuda(jaxlock, room, release, target, level):
    try:
        ReleaseCatalog().record(release, target)
    except Refused as refused:
        pytest.skip(str(refused))
    jaxlock("install", room / "env", "--line", release, "--target", target)
    report = jaxlock("smoke", "--python", room / "env", "--json").json
    assert report["level"] in (level, "ran")


@pytest.mark.parametrize("release", ["0.4.26", "0.4.33", "0.4.35"])
def test_project_with_an_exact_pin_trains(jaxlock, room, monkeypatch, release):
    files.write_text(room / "requirements.txt", f"jax=={release}\nflax\noptax\neinops\n")
    files.write_text(room / "train.py", TRAIN.read_text())
    monkeypatch.chdir(room)
    assert jaxlock("init", "--json").json["line"] == release
    version = "import jax, einops; print(jax.__version__)"
    assert jaxlock("run", "--target=cpu", "python", "-c", version).out.strip() == release
    assert "both trained" in jaxlock("run", "--target=cpu", "train.py")
