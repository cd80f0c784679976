"""Installs a stack, and runs the command on it as a trial."""

import contextlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from jaxlock import hardware
from jaxlock.compare import passes
from jaxlock.compare.passes import CompareOptions
from jaxlock.compare.report import CompareReport
from jaxlock.compare.runs import Side
from jaxlock.environment import Environment
from jaxlock.faults.plugin import FIXES_VARIABLE
from jaxlock.registry.sources import Sources
from jaxlock.stacks import Stack
from jaxlock.trial.result import Run
from jaxlock.trial.runner import Command, Trials


class Runner:
    def __init__(self, command: Command, defaults: Mapping[str, str], sources: Sources) -> None:
        """`defaults` are the variables that the project sets."""
        self.command, self.sources, self.machine = command, sources, hardware.detect()
        # A fix would hide the release's own fault.
        self._trials, self._defaults = Trials(command), {FIXES_VARIABLE: "0", **defaults}
        self._remover = ThreadPoolExecutor(1)

    def close(self) -> None:
        self._remover.shutdown()

    @contextlib.contextmanager
    def installed(self, stack: Stack) -> Iterator[Environment]:
        """Yield a temporary environment. Raises Uninstallable if the stack is at fault.

        It is deleted while the next one is installed.
        """
        with contextlib.ExitStack() as held:
            yield held.enter_context(stack.installed(self.sources, self.machine))
            self._remover.submit(held.pop_all().close)

    def once(self, stack: Stack) -> Run:
        with self.installed(stack) as env:
            return self.run(env)

    def compared(self, good: Stack, bad: Stack, options: CompareOptions) -> CompareReport:
        with self.installed(good) as old, self.installed(bad) as new:
            sides = Side(old, self._defaults), Side(new, self._defaults)
            return passes.compare_sides(self._trials, *sides, options)

    def run(self, env: Environment, keep_bytecode: bool = False) -> Run:
        self._remover.submit(int).result()  # no deletion may slow the command down
        return self._trials.run(env, self._defaults, keep_bytecode=keep_bytecode)
