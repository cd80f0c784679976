"""tensorflow-probability 0.25.0 has no successor, and reaches the current line through a patch."""

from support import product, tools
from support.repositories import write

from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.project.store import folder
from jaxlock.registry import store

GUEST = product.ROOT / "guest_tests" / "check_tensorflow_probability.py"


def hashes(env):
    site = next(env.glob("lib/python3.??/site-packages"))
    own = (x for x in site.glob("tensorflow_probability/**/*") if "__pycache__" not in x.parts)
    return {path.relative_to(site): files.sha256(path) for path in own if path.is_file()}


def test_it_passes_its_guest_test_and_a_clone_installs_the_same_bytes(jaxlock, room):
    root, clone = room / "mine", room / "clone"
    required = "jax==0.4.38\ntensorflow-probability==0.25.0\n"
    write(root, {"requirements.txt": required, "train.py": GUEST.read_text()})
    jaxlock("init", "--target", "cpu", cwd=root)
    report = jaxlock("migrate", "--write", "--json", cwd=root).json
    verdicts = {each["name"]: each["verdict"] for each in report["dependencies"]}
    assert verdicts["tensorflow-probability"] == "patched"
    assert not [note for note in report["notes"] if "does not import" in note]
    record = folder.open_project(root).record("cpu")
    assert record.line == Catalog().line("current")
    jaxlock("install", room / "env", cwd=root)
    tools.run(room / "env" / "bin" / "python", GUEST)
    assert "does not import" not in jaxlock("init", "--with", "tqdm", "--verbose", cwd=root)

    author = "-c", "user.name=a", "-c", "user.email=a@b"
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Migrate"]):
        tools.run("git", *command, cwd=root)
    tools.run("git", "clone", "-q", "-c", "core.autocrlf=true", root, clone)
    empty = {"JAXLOCK_CACHE_DIR": room / "empty cache"}
    jaxlock("install", room / "theirs", "--locked", cwd=clone, env=empty)
    (wheel,) = (each for each in record.on(product.HERE).wheels if each.patched_from)
    (theirs,) = (room / "empty cache").glob(f"*/*/{wheel.filename}")
    assert theirs.read_bytes() == store.path(wheel).read_bytes()
    assert hashes(room / "theirs") == hashes(room / "env") != {}
    python = room / "theirs" / "bin" / "python"
    jaxlock("verify", "--files", "--python", python, cwd=clone)
    tools.run(python, GUEST)
