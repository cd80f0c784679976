"""Names that few programs use but libraries do, so that their patches need a rule."""

from jaxlock.rewrite.rules.kinds import Rule, rename

RULES: tuple[Rule, ...] = (
    rename(
        "jax.interpreters.xla.pytype_aval_mappings",
        "jax.core.pytype_aval_mappings",
        "{}[np.ndarray](np.ones(2, 'int32')).shape",
    ),
    rename(
        "jax.experimental.pjit.pjit_p",
        "jax.extend.core.primitives.jit_p",
        "jax.make_jaxpr(jax.jit(lambda y: y + y))(x).eqns[0].primitive is {}",
    ),
)
