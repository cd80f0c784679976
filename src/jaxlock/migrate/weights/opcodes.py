"""Reads what a pickle would call, from its opcodes. It imports and executes nothing of that."""

import math
import pickletools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any

from jaxlock.migrate.weights.converter.plan import MARK

_OPCODES = {each.code.encode("latin-1"): each for each in pickletools.opcodes}
#: By the kind of an argument, the size of the length in front of it.
_LENGTHS = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
_LONGEST_TEXT, _CHUNK = 512, 2**22
#: After this many opcodes, and each time again, the reader asks whether to go on.
_STRETCH = 2000
_JAX_ARRAYS = ("._reconstruct_array", ".reconstruct_device_array")
_CODE = "types.CodeType"
_JOBLIB_ARRAY = "joblib.numpy_pickle.NumpyArrayWrapper"


class OutOfTime(Exception):
    pass


@dataclass
class Contents:
    """What the pickles in one file name."""

    names: dict[str, str] = field(default_factory=dict)
    """For each class and function, by its dotted name, its module."""
    traits: set[tuple[str, str]] = field(default_factory=set)
    """How each is used: `args=3`, `state=list`, `key=shape`, or `flags=80` for a dtype's type."""
    has_64_bits: bool = False
    """Whether a JAX array has a type that needs JAX's 64-bit mode."""
    mark: str = ""
    pickles: int = 0
    """How many were read to their end."""
    is_cut_short: bool = False
    """Whether the time ran out."""

    @property
    def is_joblib(self) -> bool:
        return _JOBLIB_ARRAY in self.names

    @property
    def has_bytecode(self) -> bool:
        return any(name in (_CODE, "dill._dill._create_code") for name, _ in self.traits)


@dataclass(eq=False, slots=True)
class _Object:
    """A class or function, or with `args` the result of calling it."""

    name: str = ""
    args: tuple[Any, ...] | None = None


class Reader:
    """Follows the pickle machine's stack, with a placeholder for all but small plain values.

    A damaged pickle raises whatever its opcodes lead to, and `contents` keeps what came before.
    """

    def __init__(
        self, contents: Contents, deadline: float, may_matter: Callable[[], bool] = lambda: True
    ) -> None:
        self._contents, self._deadline, self._may_matter = contents, deadline, may_matter
        self._count = 0

    def read(self, stream: IO[bytes], is_on_disk: bool) -> bool:
        """Read one pickle. Returns false if `may_matter` ended that early."""
        self._stream, self._is_on_disk = stream, is_on_disk
        stack: list[Any] = []
        outer: list[list[Any]] = []
        memo: dict[int, Any] = {}
        while (opcode := _OPCODES[stream.read(1)]).name != "STOP":
            self._count += 1
            if not self._count % _STRETCH:
                self._require_time()
                if not self._may_matter():
                    return False
            name, argument = opcode.name, self._argument(opcode)
            if name == "MARK":
                outer.append(stack)
                stack = []
            elif name == "MEMOIZE" or name.endswith("PUT"):
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif name.endswith("GET"):
                stack.append(memo[argument])
            else:
                marked, wanted = [], opcode.stack_before
                if pickletools.markobject in wanted:
                    marked, stack = stack, outer.pop()
                    wanted = wanted[: wanted.index(pickletools.markobject)]
                taken = [stack.pop() for _ in wanted][::-1]
                result = self._result(name, argument, [*taken, *marked])
                stack += [result] * len(opcode.stack_after)
        self._contents.pickles += 1
        return True

    def _require_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def _argument(self, opcode: pickletools.OpcodeInfo) -> Any:
        if not (kind := opcode.arg):
            return None
        if kind.n in _LENGTHS:
            size = int.from_bytes(self._stream.read(_LENGTHS[kind.n]), "little")
            if size <= _LONGEST_TEXT:
                return self._stream.read(size).decode(errors="replace")
            self._skip(size)
            return None
        if kind.n != pickletools.UP_TO_NEWLINE:
            return kind.reader(self._stream)
        if opcode.name in ("GLOBAL", "INST"):
            return self._line(), self._line()
        text = self._line()
        return int(text) if opcode.name in ("INT", "GET", "PUT") else text

    def _line(self) -> str:
        line = rest = self._stream.readline(_LONGEST_TEXT)
        while rest and not rest.endswith(b"\n"):
            self._require_time()
            rest = self._stream.readline(_CHUNK)
        return line.decode(errors="replace").rstrip("\n")

    def _skip(self, size: int) -> None:
        if self._is_on_disk:
            self._stream.seek(size, 1)
            return
        while size > 0 and (data := self._stream.read(min(size, _CHUNK))):
            self._require_time()
            size -= len(data)

    def _result(self, name: str, argument: Any, taken: list[Any]) -> Any:
        if name in ("GLOBAL", "STACK_GLOBAL", "INST"):
            module, member = argument or taken
            self._contents.names[dotted := ".".join([module, member])] = module
            return _Object(dotted)
        if name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            return self._called(*taken[:2])
        if name == "BUILD":
            self._built(*taken)
        elif name == "POP" and isinstance(taken[0], str) and taken[0].startswith(MARK):
            self._contents.mark = taken[0]
        elif "TUPLE" in name:
            return tuple(taken)
        elif name in ("EMPTY_DICT", "DICT"):
            return {}
        elif name in ("EMPTY_LIST", "LIST"):
            return []
        elif name in ("SETITEM", "SETITEMS") and isinstance(taken[0], dict):
            pairs = zip(taken[1::2], taken[2::2], strict=True)
            taken[0].update(pair for pair in pairs if isinstance(pair[0], str))
        return taken[0] if taken else argument

    def _called(self, function: Any, args: Any) -> _Object:
        if not (isinstance(function, _Object) and function.args is None and type(args) is tuple):
            return _Object("", ())
        if function.name.endswith("._builtin_type") and args == ("CodeType",):  # cloudpickle's
            return _Object(_CODE)
        self._contents.traits.add((function.name, f"args={len(args)}"))
        if function.name.endswith(_JAX_ARRAYS):
            _, _, array, abstract = args
            self._contents.has_64_bits |= any(_code(x) in ("f8", "i8", "u8", "c16") for x in array)
            self._contents.traits.update((function.name, f"key={key}") for key in abstract)
        return _Object(function.name, args)

    def _built(self, made: Any, state: Any) -> None:
        if not isinstance(made, _Object):
            return
        traits = self._contents.traits
        if made.name == "numpy.dtype" and made.args and isinstance(made.args[0], _Object):
            traits.add((made.args[0].name, f"flags={state[7]:d}"))
        traits.add((made.name, f"state={type(state).__name__}"))
        for part in state[:2] if isinstance(state, tuple) else [state]:
            traits.update((made.name, f"key={x}") for x in (part if isinstance(part, dict) else ()))
        if made.name == _JOBLIB_ARRAY:
            self._skip_joblib_array(state)

    def _skip_joblib_array(self, state: dict[str, Any]) -> None:
        """joblib puts an array's bytes between two opcodes, or for objects a whole pickle."""
        dtype = state["dtype"]
        if (code := _code(dtype)).startswith("O"):
            self.read(self._stream, self._is_on_disk)
            return
        if state.get("numpy_array_alignment_bytes"):
            self._skip(self._stream.read(1)[0])
        self._skip(math.prod(map(int, state["shape"])) * _item_size(code))


def _code(dtype: Any) -> str:
    """Return NumPy's code for a dtype, such as `f4`, or the name of its type if it has none."""
    if not (isinstance(dtype, _Object) and dtype.name == "numpy.dtype" and dtype.args):
        return ""
    first = dtype.args[0]
    return first.name if isinstance(first, _Object) else first if isinstance(first, str) else ""


def _item_size(code: str) -> int:
    if "." in code:  # the types of ml_dtypes
        return 2 if code.endswith("bfloat16") else 1
    return int(code[1:]) * (4 if code[0] == "U" else 1)
