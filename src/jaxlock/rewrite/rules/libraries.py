"""The mechanical removals of NumPy, SciPy, Flax, Optax, Haiku and Chex."""

from collections.abc import Iterator

from jaxlock.rewrite.rules.kinds import (
    Rename,
    Rule,
    function,
    helper,
    interpolation,
    keyword,
    moved,
    rename,
    value,
)


def _within(module: str, pairs: str, example: str) -> Iterator[Rename]:
    """Yield the renames inside one module, each given as OLD=NEW."""
    for old, _, new in (pair.partition("=") for pair in pairs.split()):
        yield rename(f"{module}.{old}", f"{module}.{new}", example)


_DTYPE = "np.dtype({}).str"
_SAME_TREES = "{}([x], [x])"

_NUMPY = (
    *moved("numpy", "builtins", "bool complex float int object str", _DTYPE),
    rename("numpy.long", "builtins.int", _DTYPE),
    rename("numpy.unicode", "builtins.str", _DTYPE),
    *_within(
        "numpy",
        """bool8=bool_ float_=float64 complex_=complex128 cfloat=complex128 singlecomplex=complex64
        longfloat=longdouble string_=bytes_ unicode_=str_ int0=intp uint0=uintp""",
        _DTYPE,
    ),
    *_within("numpy", "Inf=inf Infinity=inf infty=inf PINF=inf NaN=nan NAN=nan", "{}"),
    value("numpy.NINF", "-numpy.inf", "-np.inf"),
    value("numpy.NZERO", "-0.0"),
    value("numpy.PZERO", "0.0"),
    *_within(
        "numpy",
        """product=prod cumproduct=cumprod alltrue=all sometrue=any round_=round row_stack=vstack
        mat=asmatrix trapz=trapezoid""",
        "{}([[1.5, 0.0], [2.0, 3.0]])",
    ),
    rename("numpy.alen", "builtins.len", "{}([1, 2])"),
    rename("numpy.math", "math", "{}.factorial(4)"),
    *moved(
        "numpy",
        "numpy.exceptions",
        "AxisError ComplexWarning RankWarning VisibleDeprecationWarning",
    ),
    function("numpy.asscalar", "a", "a.item()", "{}(x[0] + 1)", "(x[0] + 1).item()"),
    function(
        "numpy.asfarray",
        "a, dtype=float",
        "numpy.asarray(a, dtype)",
        "{}([1]).itemsize",
        "np.asarray([1], float).itemsize",
    ),
    function("numpy.msort", "a", "numpy.sort(a, axis=0)", "{}([2, 1])", "np.sort([2, 1], axis=0)"),
    function(
        "numpy.in1d",
        "ar1, ar2, assume_unique=False, invert=False",
        "numpy.isin(ar1, ar2, invert=invert).ravel()",
        "{}([[1, 2]], [2], invert=True)",
        "np.isin([[1, 2]], [2], invert=True).ravel()",
    ),
    keyword(
        "numpy.reshape",
        "newshape",
        "shape",
        "np.reshape([1, 2], {})",
        "newshape=(2, 1) -> (2, 1)",
        position=1,
        removed="2.4",
    ),
    *interpolation("numpy", removed="2.4"),
)
_SCIPY = (
    *_within(
        "scipy.integrate",
        "trapz=trapezoid cumtrapz=cumulative_trapezoid simps=simpson",
        "{}([1.0, 4.0, 9.0], dx=2)",
    ),
    *moved("scipy.linalg", "numpy", "tril triu", "{}(np.ones((2, 2)))"),
    rename("scipy.linalg.kron", "numpy.kron", "{}(np.eye(2), np.ones((1, 2)))"),
    rename("scipy.linalg.pinv2", "scipy.linalg.pinv", "{}(np.diag([2.0, 4.0]))"),
    *moved(
        "scipy.signal",
        "scipy.signal.windows",
        "bartlett blackman boxcar hamming hann triang tukey",
        "{}(5)",
    ),
    *moved("scipy.signal", "scipy.signal.windows", "gaussian kaiser", "{}(5, 2)"),
    rename("scipy.signal.hanning", "scipy.signal.windows.hann", "{}(5)"),
    helper(
        "scipy.special.sph_harm",
        "y = {}(1, 2, 0.3, 0.4)\nfloat(y.real), float(y.imag)",
        "def sph_harm(m, n, theta, phi):\n    return scipy.special.sph_harm_y(n, m, phi, theta)",
    ),
    *moved("scipy", "numpy", "pi inf nan", "{}"),
    *moved("scipy", "numpy", "arange array cos exp eye mean ones sin sum zeros", "{}(2)"),
    *moved("scipy", "numpy", "dot linspace", "{}(2, 3)"),
)
_ON_JAX = (
    rename("flax.linen.ConvLSTM", "flax.linen.ConvLSTMCell", "{}(2, (3,)).kernel_size"),
    *moved("flax.linen.spmd", "flax.linen", "logical_axis_rules", "bool({}([('a', 'b')]))"),
    rename(
        "optax.additive_weight_decay",
        "optax.add_decayed_weights",
        "t = {}(0.1)\nt.update(x, t.init(x), x)[0]",
    ),
    rename("optax.AdditiveWeightDecayState", "optax.EmptyState", "tuple({}())"),
    *moved(
        "optax.experimental",
        "optax.contrib",
        "split_real_and_imaginary",
        "t = {}(optax.sgd(0.1))\nt.update(x, t.init(x))[0]",
    ),
    rename("haiku.experimental.named_call", "jax.named_call", "{}(abs, name='a')(x)"),
    *_within(
        "chex",
        """assert_tree_all_close=assert_trees_all_close
        assert_tree_all_equal_shapes=assert_trees_all_equal_shapes
        assert_tree_all_equal_structs=assert_trees_all_equal_structs""",
        _SAME_TREES,
    ),
    rename(
        "chex.assert_tree_all_equal_comparator",
        "chex.assert_trees_all_equal_comparator",
        "{}(np.array_equal, print, [x], [x])",
    ),
)

RULES: tuple[Rule, ...] = (*_NUMPY, *_SCIPY, *_ON_JAX)
