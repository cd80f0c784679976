"""What is special where the environment is a user's layer over a shared one."""

from collections.abc import Iterator, Sequence

from jaxlock import environment
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import Uninstall
from jaxlock.environment import Environment, layer
from jaxlock.record import name_in


def hiding(env: Environment) -> Iterator[Finding]:
    own = env.importable()
    for name, below in layer.hidden_packages(env).items():
        message = (
            f"The layer's {name} {own[name].version} hides the shared environment's "
            f"{below.version}, which was tested with the rest."
        )
        remedy = Uninstall((name,), str(env.python))
        yield Finding("warning", "third_party_skew", message, name, remedy=remedy)


def would_move_a_pin(env: Environment, needs: Sequence[str]) -> bool:
    below = environment.distributions(env.base.site_packages) if env.base else ()
    return not {each.name for each in below}.isdisjoint(map(name_in, needs))


def undoing(env: Environment) -> Uninstall | None:
    """Return the fix that uncovers the shared packages. A fix never hides more of them."""
    hidden = (*layer.hidden_packages(env),)
    return Uninstall(hidden, str(env.python)) if hidden else None
