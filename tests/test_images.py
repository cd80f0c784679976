"""What Apptainer, GKE and NCCL expect of an image. tests/slow/ has the real engines."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support import product

from jaxlock._util import files
from jaxlock.export.sif import startup, wrappers

#: Apptainer's rule: it reads the scripts in order, and the user's variables after 99-base.sh only.
START = """
unset LD_LIBRARY_PATH
for script in .singularity.d/env/*.sh; do
    . "$script"
    case $script in */99-base.sh) export "$@";; esac
done
exec /usr/bin/env
"""


def variables_in(root, *given):
    said = subprocess.check_output(["/bin/sh", "-c", START, "sh", *given], cwd=root, text=True)
    return dict(row.partition("=")[::2] for row in said.splitlines())


def test_users_variables_reach_the_apptainer_file_and_win(tmp_path):
    startup.write(tmp_path, Path("/opt/jax"))
    seen = variables_in(tmp_path, "CUDA_VISIBLE_DEVICES=3", "PYTHONNOUSERSITE=")
    assert (seen.get("CUDA_VISIBLE_DEVICES"), seen["PYTHONNOUSERSITE"]) == ("3", "")
    assert seen["PATH"].startswith("/opt/jax/bin:")
    assert seen["LD_LIBRARY_PATH"] == "/.singularity.d/libs"


def test_file_built_on_the_apptainer_file_still_finds_the_driver(tmp_path):
    startup.write(tmp_path, Path("/opt/jax"))
    with (tmp_path / ".singularity.d/env/90-environment.sh").open("a") as script:
        script.write("export LD_LIBRARY_PATH=/mine\n")
    assert variables_in(tmp_path, "X=1")["LD_LIBRARY_PATH"] == "/mine:/.singularity.d/libs"


def test_wrapper_puts_a_layer_first_and_keeps_the_users_path(tmp_path):
    wrappers.write(tmp_path / "jax.bin", "jax.sif", "a line", ["python"], has_cuda=False)
    apptainer = '#!/bin/sh\nuntil [ "${1##*.}" = sif ]; do shift; done; shift; PATH=/mine exec "$@"'
    layer = tmp_path / "Bob's $layer"
    files.write_bytes(tmp_path / "apptainer", apptainer.encode(), 0o755)
    files.write_bytes(layer / "bin" / "python", b'#!/bin/sh\necho "$PATH" "$1"', 0o755)
    variables = {"PATH": f"{tmp_path}:{os.defpath}", "JAXLOCK_LAYER": str(layer)}
    said = subprocess.check_output([tmp_path / "jax.bin/python", "a b"], env=variables, text=True)
    assert said == f"{layer}/bin:/opt/jax/bin:/mine a b\n"


def test_base_image_finds_the_driver_that_gke_mounts():
    last_stage = (product.ROOT / "envs/image/Containerfile").read_text().rpartition("\nFROM ")[2]
    stated = " ".join(re.findall(r"(?m)^ENV (.*)", last_stage.replace("\\\n", "")))
    variables = dict(word.split("=", 1) for word in shlex.split(stated))
    assert variables.get("LD_LIBRARY_PATH") == "/usr/local/nvidia/lib64"
    assert variables["PATH"].endswith(":/usr/local/nvidia/bin")


def test_jobset_gives_nccl_shared_memory():
    (job,) = files.read_yaml(product.ROOT / "envs/cluster/jobset.yaml")["spec"]["replicatedJobs"]
    pod = job["template"]["spec"]["template"]["spec"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounts = {x["mountPath"]: volumes[x["name"]] for x in pod["containers"][0]["volumeMounts"]}
    assert mounts.get("/dev/shm", {}).get("emptyDir") == {"medium": "Memory"}


@pytest.mark.parametrize("option", ["--shm-size=1g", "--ulimit memlock=-1"])
def test_documented_commands_give_nccl_its_memory(option):
    page = (product.ROOT / "docs/cluster.md").read_text().replace("\\\n", "")
    commands = re.findall(r"(?m)^(?:docker|podman) run .*-cuda.*", page)
    assert commands
    assert [command for command in commands if option not in command] == []
