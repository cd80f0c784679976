"""The ledger that we ship against the real locks, and the entries that its reader refuses."""

from dataclasses import replace

import pytest
from support import driver, ledger, product

from jaxlock import faults
from jaxlock.catalog import Catalog
from jaxlock.choose import choose
from jaxlock.diagnosis import doctor, stack
from jaxlock.diagnosis.doctor import known_faults
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.faults import holds, notices
from jaxlock.faults.ledger import read, shipped
from jaxlock.hardware import Gpu, Machine
from scripts.docs import chips

CATALOG = Catalog()


def with_gpu(driver, architecture=100, platform="linux-64"):
    return Machine(platform, "2.35", None, driver, (Gpu("B200", architecture),))


def test_the_ledger_has_at_least_thirty_reports():
    assert sum(bool(fault.entry.sources) for fault in shipped().faults.values()) >= 30


@pytest.mark.parametrize("line", ["0.12.1", "0.7.2"])
def test_b200_gets_cuda13_or_the_way_to_it(line):
    assert choose(with_gpu("580.65.06"), line, CATALOG).target == "cuda13"
    with pytest.raises(JaxlockError, match="cuda12 can silently corrupt data on the B200") as error:
        choose(with_gpu("570.86.10"), line, CATALOG)
    assert f"driver to 580 or later, and use --line {line} --target cuda13" in error.value.tip


def test_line_with_no_safe_lock_names_another_line():
    with pytest.raises(JaxlockError) as error:
        choose(with_gpu("580.65.06"), "0.6.2", CATALOG)
    assert error.value.tip.startswith(f"Use --line {CATALOG.lines()[0]} --target cuda13.")


def test_user_may_accept_the_risk(monkeypatch):
    monkeypatch.setenv("JAXLOCK_ALLOW_FAULTY_GPU", "1")
    assert choose(with_gpu("570.86.10"), "0.12.1", CATALOG).target == "cuda12"


def test_command_refuses_a_b200_before_it_downloads(home, tmp_path):
    b200 = driver.variables(tmp_path, "570.86.10") | {"PIP_NO_INDEX": "1"}
    for flags in ([], ["--target", "cuda"]):
        output = product.Command()("install", tmp_path / "env", *flags, env=b200, status=1)
        assert "Upgrade the driver to 580 or later" in output


def test_tables_list_no_gpu_that_a_lock_can_corrupt():
    for line in CATALOG.lines():
        if "cuda12" in CATALOG.targets(line):
            record, evidence = CATALOG.record(line, "cuda12"), CATALOG.evidence(line, "cuda12")
            for platform in record.platforms:
                assert "B200" not in chips.served(evidence.platforms[platform], record, platform)
    proof = CATALOG.evidence("0.12.1", "cuda13").platforms["linux-64"]
    assert "B200" in chips.served(proof, CATALOG.record("0.12.1", "cuda13"), "linux-64")


def states(listing):
    report = doctor.examine(stack.of_list([listing]))
    return report, {each.name: each.state for each in report.known_faults}


def test_doctor_reports_the_faults_of_any_list():
    report, found = states("jax==0.10.2\njaxlib==0.10.2\n")
    assert found["row-norms"] == "curable"
    assert not report.findings
    assert "cublas-blackwell" not in found
    assert states("jax==0.10.2\njaxlib==0.10.2\njaxlock-fixes==1.5\n")[1]["row-norms"] == "cured"
    assert "row-norms" not in states("jax==0.10.1\njaxlib==0.10.1\n")[1]
    assert states("jax==0.2.18\njaxlib==0.1.75\n")[1]["randint-bounds"] == "uncured"


def test_doctor_prints_the_setting_that_is_missing(home, tmp_path):
    (tmp_path / "freeze.txt").write_text("jax==0.7.2\njaxlib==0.7.2\n")
    output = product.Command()("doctor", tmp_path / "freeze.txt")
    assert "known fault constant-table (CPU): " in output
    assert "CPU: XLA_FLAGS=--xla_disable_hlo_passes=reshape-mover,reshape-decomposer\n" in output


def test_setting_for_a_gpu_turns_off_none_of_the_cpus_passes():
    _, on_cpu, on_gpu = notices.fixes_missing(faults.in_record(CATALOG.record("0.12.1", "cuda12")))
    assert "reshape-decomposer" in on_cpu
    assert on_gpu.endswith("GPU: XLA_FLAGS=--xla_disable_hlo_passes=dynamic-slice-annotator")


def test_doctor_judges_a_gpus_faults_by_the_gpu():
    listing = "jax==0.12.1\njaxlib==0.12.1\njax-cuda12-plugin==0.12.1\nnvidia-cublas-cu12==12.9.1\n"
    (first,) = known_faults.errors(stack.of_list([listing]), with_gpu("570.86.10"), [])
    assert (first.severity, first.kind) == ("error", "known_fault")
    assert states(listing + "GPU: NVIDIA B200\n")[1]["cublas-blackwell"] == "uncured"
    assert "cublas-blackwell" not in states(listing + "GPU: NVIDIA A100\n")[1]


def before_the_hold(*more):
    """Line 0.4.30's CUDA lock as a user stored it, with the ptxas of its time."""
    record = CATALOG.record("0.4.30", "cuda12")
    ptxas = "nvidia-cuda-nvcc-cu12"

    def older(lock):
        wheels = (replace(w, version="12.5.82") if w.name == ptxas else w for w in lock.wheels)
        return replace(lock, wheels=(*wheels, *more))

    request = replace(record.request, pypi=tuple(x for x in record.request.pypi if ptxas not in x))
    locks = {platform: older(lock) for platform, lock in record.platforms.items()}
    return record, replace(record, request=request, platforms=locks)


def test_stored_lock_gets_a_later_hold_unless_the_fixes_are_off(monkeypatch):
    record, stored = before_the_hold()
    assert "ptxas-clamp" in [case.fault.name for case in faults.in_record(stored)]
    assert holds.applied(stored, CATALOG) == record
    monkeypatch.setenv("JAXLOCK_FIXES", "0")
    assert holds.applied(stored, CATALOG) == stored


def test_hold_never_moves_a_wheel_that_another_package_needs():
    any_wheel = CATALOG.record("0.4.30", "cpu").first.wheels[0]
    _, stored = before_the_hold(replace(any_wheel, name="torch", requires=("nvidia-cublas-cu12",)))
    assert holds.applied(stored, CATALOG) == stored


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("cpu", 'tried = "Every pass was turned off in turn."', "", "`tried` must say"),
        ("cpu", "numerics = [", 'reported = [{ jax = "==1" }]\nnumerics = [', "are measured"),
        ("cpu", ledger.FIX, "--xla_a=$(reboot)", "expected --xla_NAME=VALUE"),
        ("gpu", "==1.2.*", "~=1.2", "expected a comparison"),
        ("gpu", "architectures = [100, 119]", "", "compute capability"),
        ("gpu", "bad-products", "bad-sums", "listed twice"),
    ],
)
def test_bad_entry_is_refused(tmp_path, file, old, new, cause):
    ledger.write(tmp_path, tmp_path / "measured.json")
    path = tmp_path / f"{file}.toml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UsageError) as error:
        read(tmp_path, tmp_path / "measured.json")
    assert cause in str(error.value)


def test_release_that_is_newer_than_the_ledger_is_not_called_sound():
    (note,) = notices.unmeasured({"jax": "9.0.0", "jaxlib": "9.0.0"})
    assert note.startswith("Known faults were not measured on jax 9.0.0")
    assert notices.unmeasured({"jax": "0.5.2", "jaxlib": "0.5.1"}) == []
