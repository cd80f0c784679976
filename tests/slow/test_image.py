import dataclasses
import json
import shutil

import certifi
import pytest
from support import containers, product
from support.containers import inside
from support.tools import run

from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.export.colab import solve as colab
from jaxlock.registry import sources
from scripts.pipeline.repository import Repository


def described(image):
    return json.loads(run("podman", "image", "inspect", image))[0]


@pytest.mark.parametrize(
    ("target", "level"), [("cpu", "ran"), ("cuda", "compiled"), ("tpu", "compiled")]
)
def test_smoke_passes_locked_down(base_image, served, target, level):
    served(target)
    image = containers.build(target, base_image)
    try:
        assert f"evidence: {level}" in inside(image, "jaxlock", "smoke")
        assert "file by file" in inside(image, "jaxlock", "verify", "--files")
    finally:
        if target != "cpu":
            run("podman", "rmi", image)


def test_contents(cpu_image):
    config, record = described(cpu_image)["Config"], Catalog().record("current", "cpu")
    assert config["Labels"]["jaxlock.record"] == record.digest
    assert not config.get("Entrypoint")
    sbom = json.loads(inside(cpu_image, "cat", config["Labels"]["jaxlock.sbom"]))
    assert len(sbom["components"]) == len(record.on(product.HERE).packages)
    inside(cpu_image, "python", "-c", "import ctypes; ctypes.CDLL('libibverbs.so.1')")
    leftovers = "command -v gcc uv; ls -d /context /run/ca.pem /var/lib/apt/lists/*"
    assert inside(cpu_image, "sh", "-c", f"({leftovers}) 2>/dev/null; true") == ""
    # Python says "code object from X.py" for each module that it has to compile.
    imports = inside(cpu_image, "python", "-v", "-c", "import flax.linen, haiku, optax")
    assert [x for x in imports.splitlines() if "code object from" in x and ".pyc" not in x] == []
    assert "does not have" in inside(cpu_image, "jaxlock", "export", "--format=pylock", status=2)


def test_image_of_a_project(jaxlock, base_image, room):
    """With a package that has no wheel, and an option that `migrate` has recorded."""
    files.write_text(room / "requirements.txt", "jax==0.4.38\neinops\nml_collections==0.1.1\n")
    files.write_text(room / "train.py", "import jax\njax.random.PRNGKey(0)\n")
    jaxlock("init", room, "--target", "cpu")
    jaxlock("migrate", room, "--to", "0.6.2", "--write", "--keep-numbers")
    image = containers.build("cpu", base_image, "--project", room, tag="localhost/jaxlock-test:own")
    try:
        code = "import einops, jax, ml_collections; print(jax.__version__)"
        assert inside(image, "python", "-c", code).strip() == "0.6.2"
        assert inside(image, "printenv", "JAX_THREEFRY_PARTITIONABLE").strip() == "False"
    finally:
        run("podman", "rmi", image)


def test_apptainer(sif):
    command = ["apptainer", "exec", "--no-privs", sif, "jaxlock", "smoke"]
    assert "evidence: ran" in run("unshare", "-n", *command)


def test_apptainer_file_takes_the_users_variables(jaxlock, needs, room):
    jaxlock("export", "--format", "sif", "--target", "cpu", "-o", room / "jax.sif")
    files.write_text(room / "variables", "B=2\n")
    options = ["--no-privs", "--env", "A=1", "--env-file", room / "variables"]
    given = {"APPTAINERENV_C": "3", "SINGULARITYENV_D": "4", "APPTAINERENV_APPEND_PATH": "/mine"}
    command = [needs("apptainer"), "--quiet", "exec", *options, room / "jax.sif", "printenv"]
    said = run("unshare", "-n", *command, "A", "B", "C", "D", "PATH", env=given)
    assert said.split() == ["1", "2", "3", "4", "/opt/jax/bin:/usr/bin:/mine"]


def derive(image, folder, line, **options):
    shutil.copy(product.ROOT / "tests" / "support" / "train.py", folder)
    mount = "--mount=type=secret,id=ca,mode=0444 export PIP_CERT=/run/secrets/ca &&"
    (folder / "Containerfile").write_text(f"FROM {image}\nRUN {mount} {line}\nCOPY train.py /\n")
    secret = f"--secret=id=ca,src={sources.public().for_wheels.cert or certifi.where()}"
    return run(
        "podman", "build", "--network=host", secret, "-t", "jaxlock-derived", folder, **options
    )


def test_derived_image_adds_a_package_and_trains(cpu_image, tmp_path):
    derive(cpu_image, tmp_path, "pip install --upgrade pip jax einops")
    assert "both trained" in inside("jaxlock-derived", "python", "/train.py")
    report = json.loads(inside("jaxlock-derived", "jaxlock", "verify", "--json", status=1))
    assert [(d["kind"], d["package"]) for d in report["differences"]] == [("added", "einops")]
    run("podman", "rmi", "jaxlock-derived")


@pytest.mark.parametrize(
    "line",
    [
        "pip install jax==0.11.2",
        "pip install --no-deps --force-reinstall jax==0.11.2",
        "env -u PIP_CONSTRAINT pip install jax==0.11.2",
    ],
)
def test_derived_image_cannot_replace_jax(cpu_image, tmp_path, line):
    output = derive(cpu_image, tmp_path, line, status=None)
    assert f"(constraint) jax=={Catalog().line('current')}" in output


def test_two_builds_have_one_digest(cpu_image, base_image):
    again = containers.build("cpu", base_image, "--build-option=--no-cache", tag="jaxlock-again")
    assert described(again)["Digest"] == described(cpu_image)["Digest"]
    run("podman", "untag", again, again)


def test_new_flax_changes_only_the_last_two_layers(cpu_image, base_image, room):
    root = room / "checkout"
    shutil.copytree(product.ROOT, root, ignore=shutil.ignore_patterns(".*"))
    record, runtime = Catalog().record("current", "cpu"), Repository(root).envs.runtimes["latest"]
    lock, flax = record.on(product.HERE), colab.wheel_for("flax", "0.12.11", runtime)
    wheels = tuple(flax if wheel.name == "flax" else wheel for wheel in lock.wheels)
    record = dataclasses.replace(
        record, platforms={product.HERE: dataclasses.replace(lock, wheels=wheels)}
    )
    files.write_text(root / "lockfiles" / record.line / "cpu" / "record.json", record.dumps())
    other = containers.build("cpu", base_image, tag="jaxlock-other", root=root)
    old, new = (described(image)["RootFS"]["Layers"] for image in (cpu_image, other))
    run("podman", "rmi", other)
    assert [a == b for a, b in zip(old, new, strict=True)] == [True] * (len(old) - 2) + [False] * 2
