"""The edits that only a run can call for, since the source does not show what an object is."""

from collections.abc import Iterator

from jaxlock.migrate.lessons import arguments, methods, names, python
from jaxlock.migrate.lessons.spot import Lesson, Spot
from jaxlock.rewrite.source import CannotEdit

_TEACHERS = (*names.TEACHERS, *methods.TEACHERS, *arguments.TEACHERS, *python.TEACHERS)


def taught(spot: Spot) -> Iterator[Lesson]:
    """Yield the new texts of a file that may answer a failure in it, the likeliest first."""
    seen = {spot.text}
    for teacher in _TEACHERS:
        try:
            for lesson in teacher(spot):
                if lesson.text not in seen:
                    seen.add(lesson.text)
                    yield lesson
        except (CannotEdit, SyntaxError):
            continue
