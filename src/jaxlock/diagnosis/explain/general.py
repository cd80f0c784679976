"""Reads an exception that no rule knows, by who raised it and by what kind of thing it says.

These readings are guesses from the form of a traceback, so each is a warning that says "probably".
"""

import builtins
import re
from collections.abc import Callable

from jaxlock._util.console import short
from jaxlock.diagnosis.explain.ending import Ending
from jaxlock.diagnosis.explain.event import owner, whose
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.diagnosis.explain.last_error import LastError
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR
from jaxlock.libraries import NUMERICAL
from jaxlock.measured import changes

_NOT_VERSIONS = "That is probably not version skew."
#: For a fault outside the program: its signs, what it is, and the way out.
_OUTSIDE = (
    (
        r"MemoryError|Unable to allocate|bad_alloc|Cannot allocate memory|(?i:out of memory)",
        "The program ran out of memory",
        "Reduce the batch size, the input or the number of workers, or use more memory.",
    ),
    (
        r"No space left|quota exceeded",
        "A disk is full",
        "Free some space, or move the output, the caches and TMPDIR to another disk.",
    ),
    (
        r"Too many open files|can't start new thread",
        "The program reached a limit of the system",
        "Raise the limit with `ulimit`, or use fewer workers.",
    ),
    (
        r"\b(Connection(?!Reset)\w*|HTTP\w*|URL|SSL\w*|Proxy|MaxRetry|GatedRepo|RepositoryNotFound|"
        r"DefaultCredentials)Error|(Read|Connect)Timeout|gaierror|Max retries exceeded"
        r"|\b(40[134]|429|50[0234]) (Client|Server|Forbidden|GET|POST)|Connection refused",
        "A server could not be reached, or refused the request",
        "Check the network, the URL and your credentials, or retry later. On a machine with no "
        "network, download the files beforehand.",
    ),
    (
        r"DEADLINE_EXCEEDED|Barrier timed out|[Hh]eartbeat timeout",
        "Another process of the job failed, or did not answer in time",
        "Find the first error in the logs of the other hosts. Check that each runs the same "
        "program and can reach the coordinator, or raise the timeout.",
    ),
    (
        r"(?i)can(not|'t) pickle",
        "An object cannot be pickled, for a file or for another process",
        "Keep devices, compiled functions and local functions out of it, and save plain arrays.",
    ),
    (
        r"BadZipFile|invalid load key|ExtraData|tarfile\.ReadError|Ran out of input|was truncated"
        r"|(?i:truncated file|corrupt)|file signature not found",
        "A file is corrupt or incomplete, or is not in the format that is expected",
        "Download or write it again. In a git clone, it may still need `git lfs pull`.",
    ),
    (
        r"(?i)\b(egl|glfw|osmesa|opengl|gladLoadGL)|DISPLAY environment",
        "Rendering could not start, since there is no display or no OpenGL library",
        "With no display, render through EGL or OSMesa, as with MUJOCO_GL=egl, and install that "
        "library.",
    ),
)
_OF_A_FILE = re.compile(
    r"(FileNotFound|FileExists|Permission|IsADirectory|NotADirectory)Error"
    r"|No such file or directory"
    r"|(?i:\b(file|resource|directory|database)\b.{0,80}(not found|does not exist)"
    r"|(could not find|cannot open|error opening) .{0,30}(file|database))"
)
_OF_VERSIONS = re.compile(
    r"(?i)(?<![\w/-])(versions?|upgrade|downgrade|deprecated|no longer|(was|been|were|is) "
    r"(removed|renamed)|(newer|older) (release|than))\b|[a-z] ?[<>=]= ?\d+\.\d+\.\d|(?<!\w)v\d+\.\d"
    r"|\bas of \w+ \d|binary incompat|undefined symbol|unsatisfiable"
)
_NOT_RECOGNISED = re.compile(
    r"(?i)(unrecogni[sz]ed|unknown|unexpected|no such) (command line )?"
    r"(attribute|element|option|field|argument|key|flag|parameter)s?\b|has no field named"
)
_OF_AN_INSTALL = re.compile(r"(?i)\b(pip|conda|please|must|to) install|not installed|installation")
_OF_SHAPES = re.compile(
    r"(?i)\b(shapes?|dimensions?|broadcast\w*|cannot reshape|ndim|rank|axis|same (length|size)"
    r"|index .* out of bounds|too many indices)\b"
)
_OF_NUMBERS = re.compile(
    r"(?i)\b(nans?|inf|infs|not finite|converge|singular|positive.definite"
    r"|starting point|initial (values|parameters)|invalid \w+ parameter)\b"
)
_OF_A_BACKEND = re.compile(
    r"UNIMPLEMENTED|(?i:unimplemented:)|not (supported|implemented) (on|for) (the )?(?i:[cgt]pu)"
    r"|rule for primitive .* not found for platform"
)
#: An error that is made in this place, and not one that is caught and raised again.
_RAISES = re.compile(r"(?<![\w.])raise (?:\w+\.)*_?(?:[A-Z]\w*|\w+_error)(?:\(|\s*$| from)")
#: How a message that was written for a person goes on, where Python's own would stop.
_ADVISES = re.compile(
    r"\b(Try|Please|Consider|[Mm]ake sure|Did you (?!mean:)|[Mm]ust (be|have|contain|not)"
    r"|should (be|have)|not support|[Uu]nsupported (?!operand))"
)
_WRONG_VALUE = re.compile(
    r"object (is not|has no|does not|cannot be)|unsupported operand|not supported between"
    r"|values to unpack|unhashable type|argument must be|indices must be"
)
#: These classes only carry another's failure, or that of compiled code.
_PASSED_ON = re.compile(
    r"Process|Child|Worker|Task|Broken|Interrupt|Exit|Cell|Internal|LinAlg|StackTrace"
)
#: XLA begins its messages with a status, such as INTERNAL.
_OF_XLA = re.compile(r"^[\w.]+: ([A-Z_]{7,}|Internal|Unknown|Invalid argument): ")
_UNSUPPORTED = re.compile(
    r"(?i)NotImplemented|not (\w+ )?(support|implement)|unsupported|only support"
)
_WARNING = re.compile(r"(?m)^(?:(\S+\.py):\d+: )?(?:User|Runtime)Warning: (.*)")


def of_exception(ending: Ending) -> Finding:
    error = LastError(ending)
    return next(filter(None, (reading(error) for reading in _READINGS)), None) or _unknown(error)


def of_no_exception(text: str) -> Finding:
    """Return the finding for a log with no exception. It may still have a warning."""
    look = "`jaxlock doctor` examines the environment itself."
    warned = _WARNING.findall(text)
    if warned and "Traceback" not in text and not _OF_VERSIONS.search(warned[-1][1]):
        path, words = warned[-1]
        message = (
            f"This text has no error. {Frame(path).package or 'The code'} only warns, and goes on: "
            f'"{short(words, 400).rstrip(".")}". {_NOT_VERSIONS}'
        )
        return Finding(
            "warning", "not_skew", message, ways=("Do as the warning says, or ignore it.",)
        )
    message = f"This text has no error that jaxlock knows, so it cannot tell. {look}"
    return Finding("warning", "unknown", message, remedy=DOCTOR)


def _outside_the_program(error: LastError) -> Finding | None:
    for signs, what, way in _OUTSIDE:
        if re.search(signs, error.text):
            return error.finding("not_skew", what, _NOT_VERSIONS, way)
    return None


def _about_versions(error: LastError) -> Finding | None:
    """A package may check its dependencies itself, or refuse what it used to take."""
    who = whose(error.raiser) if error.raiser else "A library"
    if _OF_VERSIONS.search(error.text):
        return error.finding(
            "third_party_skew",
            f"{who} says that a version does not fit",
            "So this is probably version skew.",
            "Do as the message says: upgrade or downgrade the package that it names, or update the "
            "code that uses it.",
        )
    if _OF_AN_INSTALL.search(error.text) or error.kind == "PackageNotFoundError":
        return error.finding(
            "broken_install",
            f"{who} says that something is not installed",
            "It may be an optional dependency.",
            "Install it into the environment that runs the code. If it is there, import it by "
            "itself, since another error may be hidden behind this one.",
        )
    return None


def _on_import(error: LastError) -> Finding | None:
    """None of the user's values has reached a library yet, so the environment is at fault."""
    if not error.importing or not (package := error.importing.package):
        return None
    other = owner(error.raiser)
    culprit = other if other and other != package else "a package that it depends on"
    return error.finding(
        "third_party_skew",
        f"{whose(error.importing)} fails while it is imported",
        f"No code of yours has a part in that, so most likely its version does not fit {culprit}.",
        f"Upgrade {package}, or downgrade {culprit} to a release of about the same date.",
        "If packages were changed while Python ran, as in a notebook, restart it.",
    )


def _about_a_file(error: LastError) -> Finding | None:
    if not _OF_A_FILE.search(error.text):
        return None
    if any(x.path.endswith("subprocess.py") for x in error.ending.event.frames[-1:]):
        way = "Install that program, and put its folder on PATH."
        return error.finding("broken_install", "A program could not be started", _NOT_VERSIONS, way)
    if "shared object" in error.text:
        way = (
            "Install the package or system library that has it. If it is there, add its folder, "
            "such as $CONDA_PREFIX/lib, to LD_LIBRARY_PATH."
        )
        return error.finding("broken_install", "A shared library was not found", "", way)
    if re.search(r"-packages|\.(so|dylib|dll)\b", error.text):
        what, way = (
            "A file of an installed package is missing",
            "Reinstall or upgrade that package.",
        )
        return error.finding("broken_install", what, "Its install may be incomplete.", way)
    if _OF_XLA.match(error.text) or (error.may_be_a_saved_file and "[Errno" not in error.text):
        return None
    way = "Check the path, that the file exists or was downloaded, and its permissions."
    return error.finding("not_skew", f"{whose(error.caller)} cannot use a file", _NOT_VERSIONS, way)


def _beyond_the_backend(error: LastError) -> Finding | None:
    if not _OF_A_BACKEND.search(error.text) or re.search(
        r"(?i)custom.call|ffi|dnn|ptx", error.text
    ):
        return None
    return error.finding(
        "not_skew",
        "XLA does not implement an operation for this device, or for this dtype",
        "That is a limit of the backend, and probably not version skew.",
        "Compute in float32 or complex64 there, in place of bfloat16, float16 or a 64-bit type.",
        "Or run that part on another device, such as the CPU or the one that the code was written "
        "for. A newer JAX may implement it.",
    )


def _for_another_release(error: LastError) -> Finding | None:
    """A library may refuse a saved file or a setting on purpose, and still be too new."""
    library = owner(error.raiser) or "the library"
    if error.may_be_a_saved_file and not _PASSED_ON.search(error.kind):
        return error.finding(
            "third_party_skew",
            "A saved file or checkpoint does not load",
            "Either another version saved it, or it does not match the model.",
            "Load it with the version that saved it, and save it again for the newer one.",
            "Check that it is the right file, and that the model and its settings are the same.",
        )
    if _NOT_RECOGNISED.search(error.text):
        return error.finding(
            "third_party_skew",
            f"A setting is unknown to {library}",
            "Either it is meant for another version, or it is misspelt.",
            f"If it is new, upgrade {library}. If it was removed, downgrade it or remove the "
            "setting.",
        )
    return None


def _on_purpose(error: LastError) -> Finding | None:
    raiser, (name, _, words) = error.raiser, error.text.partition(":")
    module, _, kind = name.rpartition(".")
    is_lookup = kind in ("AttributeError", "ImportError", "KeyError")
    if is_lookup and not (kind == "KeyError" and " " in words.strip()):
        return None
    if _PASSED_ON.search(kind) or _OF_XLA.match(error.text) or error.may_follow_a_change:
        return None
    is_own_class = not hasattr(builtins, kind) and not re.search("(Xla|Jax)Runtime", kind)
    is_shown = raiser and _RAISES.search(raiser.source)
    if not (is_own_class or is_shown or _is_written_for_a_person(kind, words, raiser)):
        return None
    who = error.ending.event.distribution_of(module) if is_own_class and module else None
    who = who or (whose(raiser) if raiser and (is_shown or raiser.package) else "A library")
    is_unsupported = _UNSUPPORTED.search(error.text)
    return error.finding(
        "not_skew",
        f"{who} raised this error on purpose",
        _NOT_VERSIONS,
        "This case is unsupported or not implemented. Replace it with a supported one, or see "
        "whether a newer release has it."
        if is_unsupported
        else "Do as the message says, and check the arguments, the input data and the settings.",
        _shapes_or_numbers(error),
        error.own_place(),
    )


def _is_written_for_a_person(kind: str, words: str, raiser: Frame | None) -> bool:
    """Python's own messages are seldom whole sentences, and an assertion has one only by design."""
    if not re.search(r"(Value|Assertion|Runtime)Error|^Exception", kind):
        return kind == "NotImplementedError"
    is_sentence = len(words.split()) > 4 and (words.endswith(".") or kind == "AssertionError")
    is_of_a_library = owner(raiser) not in (None, *NUMERICAL)
    return bool(_ADVISES.search(words)) or (is_sentence and is_of_a_library)


def _shapes_or_numbers(error: LastError) -> str | None:
    if _OF_SHAPES.search(error.text):
        return "Print the shapes of the inputs, and reshape the one that is not as expected."
    if _OF_NUMBERS.search(re.sub(r"<.*>", "", error.text)):  # a NaN in a repr is not a result
        return "Look for NaN in the data and the initial values. jax_debug_nans finds the first."
    return None


def _about_the_values(error: LastError) -> Finding | None:
    way = _shapes_or_numbers(error)
    is_of_values = re.fullmatch(r"(Value|Type|Index|Assertion|FloatingPoint)Error", error.kind)
    shows_shapes = re.search(r"[(\[]\d+,", error.text)
    if not (way and is_of_values) or (error.may_follow_a_change and not shows_shapes):
        return None
    what = f"{whose(error.caller)} has arrays whose shapes or values do not fit"
    return error.finding("not_skew", what, _NOT_VERSIONS, way, error.own_place())


def _in_own_code(error: LastError) -> Finding | None:
    """Python's plain errors. A wrong type is left open, since a library may now return another."""
    ways = {
        "NameError": "Define or import the name. In a notebook, run the earlier cells first.",
        "UnboundLocalError": "Give the variable a value on every path that leads there.",
        "ZeroDivisionError": "Check the divisor. An empty input or a setting of 0 can cause it.",
        "IndexError": "Check the index, and that the input is not empty.",
        "KeyError": "Check the key against those that the data or the settings have.",
    }
    raiser = error.raiser
    if error.kind not in ways or not raiser or not raiser.is_own or not raiser.source.strip():
        return None
    what = f"{whose(raiser)} fails, outside any installed package"
    return error.finding("not_skew", what, _NOT_VERSIONS, ways[error.kind])


def _of_a_missing_option(error: LastError) -> Finding | None:
    if "'Namespace' object has no attribute" not in error.text:
        return None
    what = f"{whose(error.raiser)} reads a command-line option that its parser does not define"
    way = "Compare the name with the parser's, where it may be misspelt, or update that program."
    return error.finding("not_skew", what, _NOT_VERSIONS, way)


def _of_another_form(error: LastError) -> Finding | None:
    """A library that unpacks a fixed number of values has usually got them from another."""
    raiser = error.raiser
    is_of_a_shape = raiser and re.search(r"shape|split\(", raiser.source)
    if not re.search(r"values to unpack \(expected ([3-9])", error.text) or is_of_a_shape:
        return None
    return error.finding(
        "third_party_skew",
        f"{whose(raiser)} gets a result of another length than it expects",
        "If that comes from a library, it was probably written for another version of that one.",
        "Upgrade this code, or downgrade the library that gives the result.",
    )


def _between_libraries(error: LastError) -> Finding | None:
    """One installed package fails on what another gave it, in a way that nobody foresaw."""
    inner = owner(error.raiser)
    outside = (x for x in reversed(error.ending.event.frames) if x.can_be_a_caller)
    outer = next((each for each in outside if each.package != inner), None)
    if not inner or not outer or _PASSED_ON.search(error.kind) or _OF_XLA.match(error.text):
        return None
    if not outer.package and not error.may_follow_a_change:
        return None
    name = outer.package or "the code"
    return error.finding(
        "third_party_skew",
        f"{whose(outer)} calls {inner}, which fails",
        f"Either {name} was written for another version of {inner}, or it passed on a "
        "wrong value of yours.",
        f"If the same code used to work, upgrade {name}, or downgrade {inner} to an older "
        "release of about the same date.",
        "Otherwise check the types and shapes of your arguments.",
        error.own_place(),
    )


def _unknown(error: LastError) -> Finding:
    since = changes.written()["first_random_numbers"].since
    return error.finding(
        "unknown",
        "jaxlock cannot tell whether this is version skew",
        f"It was raised in {whose(error.raiser)}." if owner(error.raiser) else "",
        "XLA failed one of its own checks, which is a bug in this release. Upgrade jax and jaxlib, "
        "or go back to the release that worked."
        if re.search(r"RET_CHECK|Check failed", error.text)
        else None,
        _shapes_or_numbers(error),
        "A value is not of the type that the code expects: see where it comes from."
        if _WRONG_VALUE.search(error.text)
        else None,
        f"If numbers have changed: since jax {since}, the same seed gives other random numbers."
        if error.kind == "AssertionError" and owner(error.raiser) in (None, "numpy", "chex")
        else None,
    )


_READINGS: tuple[Callable[[LastError], Finding | None], ...] = (
    _outside_the_program,
    _about_versions,
    _about_a_file,
    _on_import,
    _beyond_the_backend,
    _for_another_release,
    _on_purpose,
    _about_the_values,
    _in_own_code,
    _of_a_missing_option,
    _between_libraries,
    _of_another_form,
)
