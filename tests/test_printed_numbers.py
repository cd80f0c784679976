import pytest

from jaxlock import printed_numbers


def agree(old, new, tolerance=1e-4):
    before, after = printed_numbers.among(old), printed_numbers.among(new)
    differing = printed_numbers.differences(before, after, tolerance)
    return len(before) == len(after) > 0 and not any(differing)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("loss 1.67000001", "loss 1.67000004"),
        ("loss 0.1234", "loss 0.1235"),
        ("loss 1e-9", "loss -2e-9"),
        ("DeviceArray([1., nan], dtype=float32)", "Array([1.0, nan], dtype=float32)"),
        ("1.5", "np.float64(1.5)"),
        ("jax 0.4.13 loss 2", "jax 0.12.1 loss 2"),
        ("2026-01-02 10:11:12,345 loss 2", "2026-01-03 10:15:00,001 loss 2"),
        ("I0102 10:11:12.3 77 train.py:5] loss 2", "I0102 10:11:19.4 99 train.py:9] loss 2"),
        ("3 passed in 1.20s", "3 passed, 2 warnings in 9.01s"),
        ("loss 2, time: 3.1, 50 it/s", "loss 2, time: 4.9, 70 it/s"),
        ("a.py:3: DeprecationWarning: gone in 0.6\n  f(1)\nloss 2", "loss 2"),
        ("step 1\rstep 2\rstep 9", "step 4\rstep 9"),
    ],
)
def test_agrees(old, new):
    assert agree(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("loss 1.67", "loss 3.21"),
        ("loss=0.5", "loss=-0.5"),
        ("loss 0.11", "loss 0.12"),
        ("loss 1.0", "loss nan"),
        ("loss:1e-3", "loss:2e-3"),
        ("key 1797259609", "key 1797259610"),
        ("[1.0 2.0]", "[1.0 2.0 3.0]"),
        ("train/loss 0.5", "train/loss 0.7"),
        ("step 5: 0.25 samples", "step 5: 0.75 samples"),
    ],
)
def test_differs(old, new):
    assert not agree(old, new)


def test_tolerance_is_a_fraction():
    assert agree("100.0", "100.9", 0.01)
    assert not agree("1.0", "1.9", 0.01)
