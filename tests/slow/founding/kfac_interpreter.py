"""FermiNet's KFAC evaluates a jaxpr itself, and asks JAX for the body of each call in it."""

import jax


def evaluate(jaxpr, *args):
    values = dict(zip(jaxpr.invars, args))  # noqa: B905 - it runs on Python 3.9
    for equation in jaxpr.eqns:
        inputs = [values[variable] for variable in equation.invars]
        body, params = jax.core.extract_call_jaxpr(equation.primitive, equation.params)
        result = evaluate(body, *inputs) if body else equation.primitive.bind(*inputs, **params)
        values[equation.outvars[0]] = result
    return values[jaxpr.outvars[0]]


print(evaluate(jax.make_jaxpr(lambda x: x + jax.jit(lambda y: y * y)(x))(3.0).jaxpr, 3.0))
