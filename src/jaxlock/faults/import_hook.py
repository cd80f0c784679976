"""Starts the fixes under a JAX that is too old to look for plugins.

jaxlock copies this file into an environment as `_jaxlock_fixes_hook`, and a .pth file imports it
when Python starts. So it imports nothing more until JAX itself is imported.
"""

import sys


class _Watcher:
    """An import finder that finds nothing, and notices when JAX is being imported."""

    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> None:
        if name == "jax.numpy":  # by now jaxlib is loaded, and no backend has started
            __import__("jax_plugins.jaxlock_fixes").jaxlock_fixes.initialize_old_release()


def watch() -> None:
    sys.meta_path.insert(0, _Watcher)
