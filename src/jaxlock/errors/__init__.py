"""The errors that jaxlock expects, and the one handler that turns them into a line and a tip."""

import errno
import os
import sys
from collections.abc import Callable

__all__ = ["JaxlockError", "UsageError", "handled", "redact"]


class JaxlockError(Exception):
    """A problem that was found. `tip` is the next step for the user."""

    status = 1

    def __init__(self, message: str, tip: str = "") -> None:
        super().__init__(message)
        self.tip = tip


class UsageError(JaxlockError):
    """Wrong use, or input that cannot be read."""

    status = 2


def lacking(module: str | None) -> UsageError:
    return UsageError(
        f"this needs the module {module}, which this copy of jaxlock does not have",
        "Install jaxlock with its dependencies. The copy in an image is only for smoke and verify.",
    )


def redact(text: str, *, is_code: bool = False) -> str:
    """Return the text with stars for every password, token and private key, in linear time.

    It keeps its number of lines. Call it before a text is cut or wrapped. With `is_code` the text
    is Python, in which `token=x` passes a variable.
    """
    # `jaxlock run` imports this module, and compiling the patterns would slow its start.
    from jaxlock.errors.credentials import shapes, urls, values, variables

    return values.masked(urls.masked(shapes.masked(variables.masked(text)), is_code), is_code)


def handled(action: Callable[[], int]) -> int:
    """Run a command and return its exit status. Expected errors leave no traceback."""
    try:
        status = action()
        sys.stdout.flush()
        return status
    except JaxlockError as error:
        problem = error
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        tip = "Free some space" if full else "Check the path and its permissions"
        where = f"{error.filename}: " if error.filename else ""
        problem = JaxlockError(f"{where}{error.strerror or error}", f"{tip}, then try again.")
    except ModuleNotFoundError as error:
        problem = lacking(error.name)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    print(redact(f"error: {problem}"), file=sys.stderr)
    if problem.tip:
        print(redact(f"tip: {problem.tip}"), file=sys.stderr)
    return problem.status
