"""Finds where, in a row of releases, the answer to a costly question changes."""

from collections.abc import Callable, Sequence


def run_length(
    releases: Sequence[str], holds: Callable[[str], bool], hint: int | None = None
) -> int:
    """How many releases at the start of the row `holds` is true of, if it changes only once.

    The releases on either side of the answer have always been asked about. The search spreads
    from the hinted position in doubling steps, and bisects once it has passed the change.
    """
    good, bad, step = -1, len(releases), 1
    probe = None if hint is None else max(0, min(hint, len(releases) - 1))
    while bad - good > 1:
        spreading = probe is not None and good < probe < bad
        at = probe if probe is not None and spreading else (good + bad) // 2
        if holds(releases[at]):
            good, probe = at, at + step
        else:
            bad, probe = at, at - step
        probe, step = probe if spreading else None, step * 2
    return good + 1


def nearest(rows: Sequence[Sequence[str]], passes: Callable[[str], bool]) -> str | None:
    """The first release that passes in any of these rows, each of which leads away from a failure.

    It looks 1, 2, 4, 8... releases away in all of them, then closes in.
    """
    looked = 0
    while any(len(row) > looked for row in rows):
        reach = max(1, 2 * looked)
        for row in rows:
            stretch = row[looked:reach]
            if stretch and passes(stretch[-1]):
                return stretch[run_length(stretch[:-1], lambda release: not passes(release))]
        looked = reach
    return None
