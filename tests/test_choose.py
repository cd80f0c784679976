"""The target `auto` on described machines, against the real records and evidence."""

import shutil
from dataclasses import replace

import pytest

from jaxlock import hardware
from jaxlock.catalog import Catalog
from jaxlock.choose import choose
from jaxlock.errors import JaxlockError
from jaxlock.evidence import Proof
from jaxlock.hardware import Gpu, Machine
from jaxlock.install import preflight


def linux(driver=None, *gpus, platform="linux-64", **more):
    return Machine(platform, "2.35", None, driver, tuple(Gpu(*gpu) for gpu in gpus), **more)


V100, A100 = ("V100", 70), ("A100", 80)


@pytest.mark.parametrize(
    ("machine", "target", "reason"),
    [
        (linux(), "cpu", "no NVIDIA GPU and no TPU"),
        (linux("580.65.06", V100), "cuda12", "cuda13 has no code for compute capability 7.0"),
        (linux("535.104.05", A100), "cuda12", "cuda13 needs driver 580"),
        (linux("580.65.06", A100), "cuda13", "A100 (compute capability 8.0) with driver 580"),
        (linux("535.104.05", A100, newest_cuda=13), "cuda13", "with driver 535"),
        (linux("580.65.06", A100, V100), "cuda12", "7.0"),
        (linux("580.65.06", ("B200", 100)), "cuda13", "B200"),
        (linux("580.65.06", ("GH200", 90), platform="linux-aarch64"), "cuda13", "GH200"),
        (linux("580.00", ("Thor", 110), platform="linux-aarch64"), "cuda13", "Thor"),
        (linux("570.86.10", ("RTX 5090", 120)), "cuda12", "RTX 5090"),
        (linux(tpus=("v5e",) * 4), "tpu", "4 x TPU v5e"),
        (Machine("osx-arm64", macos="15.1"), "cpu", "for Linux"),
        (Machine("win-64"), "cpu", "for Linux"),
    ],
)
def test_auto(machine, target, reason):
    choice = choose(machine, "0.12.1", Catalog())
    assert choice.target == target
    assert reason in choice.reason


@pytest.mark.parametrize(
    ("machine", "cause", "tip"),
    [
        (
            linux("470.256.02", ("K80", 37)),
            "no code for compute capability 3.7",
            "Use --target cpu",
        ),
        (linux("470.256.02", A100), "cuda12 needs driver 525", "--line 0.4.25 (target cuda11)"),
        (
            linux("540.4.0", ("Orin", 87), platform="linux-aarch64"),
            "capability 8.7",
            "--target cpu",
        ),
        (linux(driver_error="Driver/library version mismatch"), "mismatch", "--target cuda"),
    ],
)
def test_auto_never_settles_for_the_cpu_silently(machine, cause, tip):
    with pytest.raises(JaxlockError, match=cause) as caught:
        choose(machine, "0.12.1", Catalog())
    assert tip in caught.value.tip


def test_auto_passes_over_a_target_that_was_never_installed(tmp_path):
    shutil.copytree(Catalog().folder / "0.12.1", tmp_path / "0.12.1", ignore=lambda *_: [".pixi"])
    catalog = Catalog(tmp_path)
    evidence = replace(
        catalog.evidence("0.12.1", "cuda13"), platforms={"linux-64": Proof("locked")}
    )
    (tmp_path / "0.12.1/cuda13/evidence.json").write_text(evidence.dumps())
    choice = choose(linux("580.65.06", V100), "0.12.1", catalog)
    assert (choice.target, "cuda13 was never installed" in choice.reason) == ("cuda12", True)


def test_driver_470_gets_cuda11_on_the_line_that_has_it():
    assert choose(linux("470.256.02", A100), "0.4.25", Catalog()).target == "cuda11"


@pytest.mark.parametrize(
    ("target", "machine", "cause"),
    [
        ("cpu", Machine("linux-64", glibc="2.17"), "glibc 2.28"),
        ("tpu", Machine("linux-64", glibc="2.28"), "glibc 2.31"),
        ("cpu", Machine("linux-64"), "this machine has none"),
        ("cpu", Machine("osx-arm64", macos="12.6"), "macOS 13.0"),
        ("cpu", Machine("osx-64", macos="14.0"), "no lock for osx-64"),
        ("cuda", Machine("win-64"), "no lock for win-64"),
    ],
)
def test_system_too_old_or_unknown(target, machine, cause):
    with pytest.raises(JaxlockError, match=cause):
        preflight.require_system(Catalog().record("0.12.1", target), machine)


def test_an_intel_mac_that_reports_10_16(monkeypatch, tmp_path):
    (tmp_path / "sw_vers").write_text('#!/bin/sh\n[ "$SYSTEM_VERSION_COMPAT" = 0 ] && echo 13.6\n')
    (tmp_path / "sw_vers").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(hardware.platforms, "current", lambda: "osx-64")
    monkeypatch.setattr(hardware.platform, "mac_ver", lambda: ("10.16", (), "x86_64"))
    assert hardware.detect().macos == "13.6"
