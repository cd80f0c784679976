"""Repairs the flags of XLA that the new line refuses, wherever the user's files set them."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from jaxlock._util import files
from jaxlock.api import syntax
from jaxlock.api.edits import Edit, applied
from jaxlock.diagnosis.flag_advice import corrected, what_to_do
from jaxlock.errors import UsageError
from jaxlock.measured import xla_flags
from jaxlock.measured.xla_flags import VARIABLE, Refusal
from jaxlock.migrate import documents
from jaxlock.migrate.code import Code
from jaxlock.migrate.documents import Document, Notebook
from jaxlock.migrate.flags import in_scripts
from jaxlock.migrate.flags.in_python import Program
from jaxlock.migrate.flags.value import FLAG, Flag, Value, merged
from jaxlock.migrate.report import Edited, MigrationReport, Remaining, Skipped
from jaxlock.project.read import tree
from jaxlock.rewrite import line_index

_SHELL = r".*\.(sh|bash|zsh|sbatch|sbat|slurm|slrm|pbs|qsub|sge|lsf|bsub|job|envrc|def|dockerfile)"
_IMAGES = r"(docker|container)file.*|(singularity|apptainer)(\..*)?"
_MAKE = r"(gnu)?makefile.*|.*\.mk"
#: The names of the files that start programs, and so may set their environment variables.
LAUNCHERS = re.compile(
    rf"(?i){_SHELL}|{_IMAGES}|{_MAKE}|\.env\..*|justfile"
    r"|.*\.(env|ya?ml|toml|ini|cfg|t?csh|fish|bat|cmd|ps1|sub|run|batch|j2|template)"
)
_LARGEST = 2**20
_MENTIONS = ("--xla_", "xla_gpu_", "xla_cpu_", VARIABLE, "LIBTPU_INIT_ARGS")
#: Containers pass a variable with such a prefix on without it.
_OURS = re.compile(rf"(APPTAINERENV_|SINGULARITYENV_)?{VARIABLE}")
_OTHERS = re.compile(r"\w*(LIBTPU_INIT_ARGS|TF_XLA_FLAGS|NEURON_CC_FLAGS)")
#: libtpu has flags with the other prefixes too.
_ONLY_OURS = ("xla_gpu_", "xla_cpu_")

_FOREIGN = "It is in a hidden folder, which is edited only if you give its path."
_OUTSIDE = "A link leads to it, and it lies outside the given paths. Give its own path too."
_INTRICATE = "jaxlock cannot edit it safely, as it is written here."
_RESULTS = "It affects results, so it is left until --no-keep-numbers accepts the change."
_UNTRACED = f"jaxlock cannot tell whether it goes into {VARIABLE}."
_BLANK = f"Without the refused flags, {VARIABLE} may be only blanks, and XLA aborts on that."


@dataclass
class _File:
    document: Document
    values: list[Value] = field(default_factory=list)
    untraced: list[tuple[int, str]] = field(default_factory=list)
    """The flags that are in no value, each after its offset."""
    gone: dict[Value, list[Flag]] = field(default_factory=dict)
    edits: list[Edit] = field(default_factory=list)
    done: list[tuple[int, Refusal]] = field(default_factory=list)
    left: list[tuple[int, Refusal | None, str]] = field(default_factory=list)
    """What needs a person, with the advice."""
    blank: int | None = None
    """The offset of a value that the edits could leave blank."""


class Flags:
    """Adds its edits to the documents of `code`."""

    def __init__(self, code: Code, accepts_changes: bool = False) -> None:
        """With `accepts_changes`, a flag is taken out even if it affects results."""
        self.code, self.accepts_changes = code, accepts_changes
        self.jaxlib = code.to.versions["jaxlib"]
        self._files = [*self._read_code(), *self._read_launchers()]
        values = [value for file in self._files for value in file.values]
        self._ours, self._others = _sources(values, _OURS), _sources(values, _OTHERS)
        for file in self._files:
            self._repair(file)
        # A variable may come from another file, but XLA_FLAGS is set anew in many.
        emptied = _emptied(self._files) - {VARIABLE}
        for file in self._files:
            self._keep_from_being_blank(file, emptied | _emptied([file]))
            self._apply(file)

    def _read_code(self) -> Iterator[_File]:
        for document, _ in self.code.results:
            if not any(_mentions_flags(part.text) for part in document.parts):
                continue
            program = Program(document.program)
            file = _File(document, program.values, [(at, f"--{x}=$") for at, x in program.keys])
            if isinstance(document, Notebook):
                text = _commands_of(document)
                for part in document.parts:
                    file.values += in_scripts.values(text, part.start, part.start + len(part.text))
            yield file

    def _read_launchers(self) -> Iterator[_File]:
        scope = self.code.scope
        hidden = (x / ".github" for x in scope.paths if (x / ".github").is_dir())
        workflows = [x for top in hidden for x in scope.walk.files(top) if x not in scope.files]
        seen = set[Path]()
        for path in (*scope.files, *workflows):
            is_named = path in scope.paths
            if not (LAUNCHERS.fullmatch(path.name) or is_named or not path.suffix):
                continue
            if not _may_set_flags(path, is_named) or (real := path.resolve()) in seen:
                continue
            seen.add(real)
            try:
                if scope.contains(real) and path not in workflows:
                    document = self.code.document(real)
                else:
                    document = documents.load(path, scope.name(path))
                    document.obstacle = _FOREIGN if path in workflows else _OUTSIDE
            except UsageError:
                continue
            yield _read_script(document)

    def _repair(self, file: _File) -> None:
        for value in file.values:
            refused = {x: each for x in value.flags if (each := self._refusal(x, value))}
            stay = {x: self._why_it_stays(refusal, value, x) for x, refusal in refused.items()}
            gone = [x for x in refused if stay[x] is None and not refused[x].replacement]
            if gone and not value.owner and len(gone) == len(value.flags):
                stay |= dict.fromkeys(gone, _UNTRACED)  # nothing shows that it may be empty
            elif gone and (edits := value.removal(gone)) is not None:
                file.gone[value] = gone
                file.edits += edits
            else:
                stay |= dict.fromkeys(gone, _INTRICATE)
            for flag, refusal in refused.items():
                if (why := stay[flag]) is not None:
                    file.left.append((flag.start, refusal, why))
                    continue
                file.done.append((flag.start, refusal))
                if refusal.replacement:
                    file.edits.append(Edit(flag.start, flag.end, refusal.replacement))
        for offset, text in file.untraced:
            found = xla_flags.refusal(text, self.jaxlib)
            if found and found.cause == "removed" and found.name.startswith(_ONLY_OURS):
                file.left.append((offset, found, _UNTRACED))

    def _refusal(self, flag: Flag, value: Value) -> Refusal | None:
        """Return why the line refuses a flag, unless it is or may well be meant for another use."""
        if not flag.is_whole and "=" not in flag.text:
            return None
        refusal = xla_flags.refusal(flag.text + "$" * (not flag.is_whole), self.jaxlib)
        if refusal and refusal.cause == "value" and _lacks_its_value(flag, refusal):
            is_all = _OURS.fullmatch(value.owner) and not value.names
            return refusal if is_all else None
        if not refusal or self._is_traced(value):
            return refusal
        if refusal.cause != "removed" or _OTHERS.fullmatch(value.owner):
            return None
        if refusal.name.startswith(_ONLY_OURS):
            return refusal if value.owner in self._ours or value.owner not in self._others else None
        is_libtpus = any(each.text.startswith("--xla_tpu_") for each in value.flags)
        return None if is_libtpus or value.owner in self._others else refusal

    def _is_traced(self, value: Value) -> bool:
        """Whether a value goes into XLA_FLAGS, and into no other program's variable."""
        return bool(_OURS.fullmatch(value.owner)) or value.owner in self._ours - self._others

    def _why_it_stays(self, refusal: Refusal, value: Value, flag: Flag) -> str | None:
        """Return None if a flag can be repaired, or else what its refusal does not already say."""
        if refusal.cause in ("too_new", "misspelt", "libtpu"):
            return ""
        if refusal.cause == "value" and not (refusal.jaxlibs or refusal.replacement):
            return ""
        if not (self._is_traced(value) or refusal.name.startswith(_ONLY_OURS)):
            return _UNTRACED
        if _lacks_its_value(flag, refusal) and refusal.cause == "removed":
            return _INTRICATE
        if refusal.replacement:
            return None if flag.is_whole else _INTRICATE
        return _RESULTS if refusal.affects_results and not self.accepts_changes else None

    def _keep_from_being_blank(self, file: _File, emptied: set[str]) -> None:
        for value in (x for x in file.values if _OURS.fullmatch(x.owner)):
            if (edits := value.stripping(file.gone.get(value, []), emptied)) is None:
                file.blank = value.start
            file.edits += edits or []

    def _apply(self, file: _File) -> None:
        """Give the edits to the document, or else leave all that they do to a person."""
        document, edits = file.document, merged(file.edits)
        if not edits and file.blank is None:
            return
        overlaps = any(x.start < y.end and y.start < x.end for x in edits for y in document.edits)
        is_code = any(document is each for each, _ in self.code.results)
        is_unsafe = overlaps or (is_code and not _still_parses(document, edits))
        why = document.obstacle or (_BLANK if file.blank is not None else _INTRICATE * is_unsafe)
        if not why:
            document.edits += edits
        elif file.done:
            file.left += [(offset, refusal, why) for offset, refusal in file.done]
            file.done = []
        else:
            file.left.append((edits[0].start if file.blank is None else file.blank, None, _BLANK))

    def conclude(self, report: MigrationReport) -> None:
        """Add to the report's `edits` and `remaining`, once `written` is known."""
        for file in self._files:
            document, done = file.document, sorted(file.done, key=lambda each: each[0])
            for place, (_, refusal) in zip(
                document.places([x[0] for x in done]), done, strict=True
            ):
                report.edits.append(Edited(*place, f"--{refusal.name}", refusal.replacement or ""))
            left = sorted(file.left, key=lambda each: each[0])
            places = document.places([each[0] for each in left], bool(report.written))
            for place, (_, refused, why) in zip(places, left, strict=True):
                report.remaining.append(remaining := self._remaining(place, refused, why))
                lines = (report.reachable, remaining.last_line)
                report.reachable = min(filter(None, lines), key=Version) if all(lines) else None
            is_unjudged = not xla_flags.is_measured(self.jaxlib)
            if is_unjudged and any(value.flags for value in file.values):
                why = f"The flags of jaxlib {self.jaxlib} were not measured, so these are unchecked"
                report.unresolved.append(Skipped(document.name, why))
        report.notes += self._of_this_shell(report.to)

    def _remaining(self, place: documents.Place, refusal: Refusal | None, why: str) -> Remaining:
        if not refusal:
            return Remaining(*place, VARIABLE, why, None)
        having = (x for x in self.code.lines if _jaxlib_of(x) in refusal.jaxlibs)
        advice = " ".join(filter(None, [refusal.reason, why, what_to_do(refusal)]))
        return Remaining(*place, f"--{refusal.name}", advice, next(having, None))

    def _of_this_shell(self, line: str) -> Iterator[str]:
        refusals, fix = corrected(os.environ.get(VARIABLE, ""), self.jaxlib)
        if refusals:
            names = ", ".join(f"--{each.name}" for each in refusals)
            yield (
                f"{VARIABLE} in this shell has {names}, on which line {line} aborts. "
                f"`{fix.command()}` corrects it."
            )


def _lacks_its_value(flag: Flag, refusal: Refusal) -> bool:
    """Whether no release takes a flag with no value, so that one is probably added elsewhere."""
    return flag.is_whole and not refusal.jaxlibs and not flag.text.partition("=")[2]


def _jaxlib_of(line: str) -> str | None:
    return line_index.load(line).versions.get("jaxlib")


def _mentions_flags(text: str) -> bool:
    return any(word in text for word in _MENTIONS)


def _may_set_flags(path: Path, is_named: bool) -> bool:
    """Whether a file is a small script that mentions XLA. With no known name, it needs a `#!`."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        if not (is_named or LAUNCHERS.fullmatch(path.name) or file.peek(2).startswith(b"#!")):
            return False
        if os.fstat(file.fileno()).st_size <= _LARGEST and not tree.is_code(path, is_named):
            return _mentions_flags(files.decoded(file.read(), "replace"))
    return False


def _read_script(document: Document) -> _File:
    text, name = document.file.text, document.path.name
    is_shell = text.startswith("#!") or re.fullmatch(f"(?i){_SHELL}|{_IMAGES}", name)
    language = "make" if re.fullmatch(f"(?i){_MAKE}", name) else "shell" if is_shell else ""
    file = _File(document, [*in_scripts.values(text, 0, len(text), language)])
    traced = {flag.start for value in file.values for flag in value.flags}
    masked = in_scripts.without_comments(text)
    for found in FLAG.finditer(masked):
        line = masked[masked.rfind("\n", 0, found.start()) + 1 : found.start()]
        if found.start() not in traced and not re.search(r"\b(echo|printf|grep|sed)\b|\[ ", line):
            file.untraced.append((found.start(), found[0]))
    return file


def _commands_of(notebook: Document) -> str:
    """Return the text of a notebook's cells at the offsets of its program, less the Python."""
    lines, end = list[str](), 0
    for part in notebook.parts:
        lines.append("\n" * (part.start - end))
        end = part.start + len(part.text)
        is_prose = re.match(r"\s*%%(markdown|html|latex)", part.text)
        for line in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n|\Z)", part.text):
            python = notebook.program[part.start + line.start() : part.start + line.end()]
            is_python = is_prose or python.strip() not in ("", "0")
            lines.append(re.sub(r"[^\r\n]", "\0", line[0]) if is_python else line[0])
    return "".join(lines)


def _still_parses(document: Document, edits: list[Edit]) -> bool:
    """Whether the program parses with those of the edits that are in its Python."""
    commands = _commands_of(document) if isinstance(document, Notebook) else ""
    own = (x for x in edits if commands[x.start : x.start + 1] in ("", "\0"))
    try:
        syntax.parse(applied(document.program, own))
    except SyntaxError:
        return False
    return True


def _sources(values: list[Value], variables: re.Pattern[str]) -> set[str]:
    """Return the names of these variables, and of all that they are made from."""
    found = {value.owner for value in values if variables.fullmatch(value.owner)}
    while more := {name for x in values if x.owner in found for name in x.names} - found:
        found |= more
    return found - {""}


def _emptied(every: list[_File]) -> set[str]:
    """Return the variables that may be left with no flag, and those that are made from them."""
    found = set[str]()
    for file in every:
        holding = sorted((x for x in file.values if x.flags), key=lambda value: -value.start)
        first = {value.owner: value for value in holding}
        found |= {name for name, x in first.items() if len(file.gone.get(x, ())) == len(x.flags)}
    found.discard("")
    plain = [x for file in every for x in file.values if x.owner and not x.flags]
    while more := {value.owner for value in plain if value.names & found} - found:
        found |= more
    return found
