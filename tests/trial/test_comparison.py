import pytest

from jaxlock.trial.comparison import Baseline
from jaxlock.trial.result import Run


def printing(text):
    stdout, _, stderr = text.partition("<stderr>")
    return Run("1.0", 0, stdout, stderr)


def compared(*texts, tolerance=1e-4, ignore=()):
    """The last text is the new side's. The old side prints the others, and then its last again."""
    *olds, new = map(printing, texts)

    def again(count):
        return olds[min(count, len(olds) - 1)]

    return Baseline(again, [again(0), again(1)], tolerance, ignore).compare(new)


def agrees(*texts, **options):
    found = compared(*texts, **options)
    return found.numbers > 0 and not found.differences and not found.unseeded


@pytest.mark.parametrize(
    "texts",
    [
        ("loss 1.67000001", "loss 1.67000004"),
        ("loss 0.1234", "loss 0.1235"),
        ("loss 1.00001e-9", "loss 1.00002e-9"),
        ("DeviceArray([1., nan], dtype=float32)", "Array([1.0, nan], dtype=float32)"),
        ("[0.5     0.25\n 0.75]", "[0.50001 0.25    0.75   ]"),
        ("1.5", "np.float64(1.5)"),
        ("jax 0.4.13 loss 2", "jax 0.12.1 loss 2"),
        ("2026-01-02 10:11:12,345 loss 2", "2026-01-03 10:15:00,001 loss 2"),
        ("I0102 10:11:12.3 77 train.py:5] loss 2", "I0102 10:11:19.4 99 train.py:9] loss 2"),
        ("loss 2<stderr>E0102 10:11:12.3 77 cuda.cc:5] no 3 devices", "loss 2"),
        ("step 1\rstep 2\rstep 9", "step 4\rstep 9"),
        ("100%|##| 5/5 [00:01<00:00, 4.1it/s, x=2.5]", "100%|#| 5/5 [00:09<00:00, 2s/it, x=2.5]"),
        ("====== 3 passed ======", "===== 3 passed ====="),
    ],
)
def test_same_result(texts):
    assert agrees(*texts)


@pytest.mark.parametrize(
    "texts",
    [
        ("3 passed in 1.20s", "3 passed in 1.31s", "3 passed, 2 warnings in 9.01s"),
        ("loss 2, time: 3.1, 50 it/s", "loss 2, time: 3.2, 51 it/s", "loss 2, time: 49, 7 it/s"),
        ("0.206 0.0131", "0.206 0.0135", "0.206 0.0129"),
        ("run a8f3 loss 2", "run 77c1 loss 2", "run e0d9 loss 2"),
        ("0.25 at 1790000000.5", "0.25 at 1790000000.7", "0.25 at 1790000090.1"),
        ("0.25 in out/120059-7", "0.25 in out/120100-7", "0.25 in out/120130-7"),
        ("0.25 at 12-00-58", "0.25 at 12-00-59", "0.25 at 12-01-30"),
        ("wait\nloss 2", "wait\nwait\nloss 2", "loss 2"),
        ("a 1\nb 2", "b 2\na 1", "b 2\na 1"),
        ("1 took 0.1s\n2 took 0.2s", "1 took 0.1s\n2 took 0.3s", "1 took 0.5s\n2 took 0.5s"),
        ("loss 2 in 1.2s", "loss 2 in 1.2s", "loss 2 in 1.2s", "loss 2 in 1.3s", "loss 2 in 4.0s"),
    ],
)
def test_noise_is_what_the_old_runs_differ_in(texts):
    assert agrees(*texts)


@pytest.mark.parametrize(
    "texts",
    [
        ("loss 1.67", "loss 3.21"),
        ("loss=0.5", "loss=-0.5"),
        ("loss 0.11", "loss 0.12"),
        ("loss 1.0", "loss nan"),
        ("loss:1e-3", "loss:2e-3"),
        ("key 1797259609", "key 1797259610"),
        ("[1.0 2.0]", "[1.0 2.0 3.0]"),
        ("Training for 5 steps<stderr>loss 0.206", "Training for 5 steps<stderr>loss 1.62"),
        ("1<stderr>WARNING:root:loss 0.206", "1<stderr>WARNING:root:loss 1.62"),
        ("loss 0.206 steps/s 12", "loss 1.62 steps/s 12"),
        ("max 0.206 min 0.0", "max 1.62 min 0.0"),
        ("1 train/loss/mean=0.206", "1 train/loss/mean=1.62"),
        ("period 2.5 s", "period 3.5 s"),
        ("time 2.5", "time 3.5"),
        ("residual 1e-9", "residual 8e-7"),
        ("residual 0.0", "residual 1e-12"),
        ("{1:23.5}", "{1:24.5}"),
        ("1 converged True", "1 converged False"),
        ("1 float32", "1 float64"),
        ("1 hash 0xab12", "1 hash 0xab13"),
        ("1\ncat\ndog", "1\ndog\ncat"),
        ("1\ndone", "1"),
        ("1", "1\ndiverged"),
        ("1\n1", "1"),
        ("loss=0.2,t=3", "loss=0.2,t=4", "loss=0.3,t=5"),
        ("run a8f3 loss 2", "run 77c1 loss 2", "run e0d9 loss 3"),
        ("0.25 loss 0.2061", "0.25 loss 0.2069", "0.25 loss 1.62"),
    ],
)
def test_differs(texts):
    assert compared(*texts).differences


@pytest.mark.parametrize(
    "texts",
    [
        ("5 steps at 0.001: 0.31", "5 steps at 0.001: 0.72", "5 steps at 0.001: 0.55"),
        ("5 steps: cat", "5 steps: dog", "5 steps: owl"),
        ("5 steps\nloss 0.3", "5 steps\nloss 0.3\nloss 0.2", "5 steps\nloss 0.9"),
    ],
)
def test_counts_and_settings_do_not_pass_an_unseeded_result(texts):
    assert compared(*texts).unseeded


@pytest.mark.parametrize("text", ["", "done", "loss nan"])
def test_no_number_to_compare(text):
    assert compared(text, text).numbers == 0


def test_tolerance_is_a_fraction():
    assert agrees("100.0", "100.9", tolerance=0.01)
    assert not agrees("1.0", "1.9", tolerance=0.01)


def test_ignored_lines():
    assert agrees("TFRT_CPU_0\n1.5", "cpu:0\n1.5", ignore=["(?i)cpu"])


def test_changed_result_costs_no_further_run():
    baseline = Baseline(None, [printing("loss 0.2")] * 2, 1e-4, ())
    assert baseline.compare(printing("loss 1.6")).differences[0][:2] == ("loss 0.2", "loss 1.6")
