"""JAX's names that were renamed or moved, and its constants."""

from jaxlock.rewrite.rules.kinds import Rename, Rule, moved, rename, value

_TREE = "jax.tree_util.tree_structure([0, (0,)])"
_IS_ARRAY = "isinstance(x, {})"
_IS_KEY = "def f(key: {}):\n    return key\nf(jax.random.PRNGKey(0))"
_IS_DEVICE = "isinstance(jax.devices()[0], {})"
_IS_ERROR = "issubclass({}, RuntimeError)"
_MESH = "{}(np.array(jax.devices()), ('a',)).shape['a']"
_SPEC = "list({}('a', None))"
_AVAL = "{}((2,), np.dtype('float32')).shape"
_IN_A_MESH = """with jax.sharding.Mesh(np.array(jax.devices()), ('a',)):
    y = {}
y"""

_TREES = (
    rename("jax.tree_map", "jax.tree_util.tree_map", "{}(abs, [-1, (2,)])"),
    rename("jax.tree_multimap", "jax.tree_util.tree_map", "{}(max, [1, 4], [3, 2])"),
    rename("jax.tree_util.tree_multimap", "jax.tree_util.tree_map", "{}(max, [1, 4], [3, 2])"),
    rename("jax.tree_leaves", "jax.tree_util.tree_leaves", "{}([1, (2,)])"),
    rename("jax.tree_flatten", "jax.tree_util.tree_flatten", "{}([1, (2,)])[0]"),
    rename("jax.tree_structure", "jax.tree_util.tree_structure", "{}([1, (2,)]).num_leaves"),
    rename("jax.tree_unflatten", "jax.tree_util.tree_unflatten", f"{{}}({_TREE}, [1, 2])"),
    rename("jax.treedef_is_leaf", "jax.tree_util.treedef_is_leaf", f"{{}}({_TREE})"),
    rename(
        "jax.tree_transpose",
        "jax.tree_util.tree_transpose",
        f"{{}}({_TREE}, {_TREE}, [[1, (2,)], ([3, (4,)],)])",
    ),
)
_TYPES = (
    rename("jax.numpy.DeviceArray", "jax.Array", _IS_ARRAY),
    rename("jax.interpreters.xla.DeviceArray", "jax.Array", _IS_ARRAY),
    rename("jaxlib.xla_extension.DeviceArray", "jax.Array", _IS_ARRAY),
    rename("jaxlib.xla_extension.ArrayImpl", "jax.Array", _IS_ARRAY),
    rename("jax.random.KeyArray", "jax.Array", _IS_KEY),
    rename("jax.random.PRNGKeyArray", "jax.Array", _IS_KEY),
    rename("jaxlib.xla_extension.Device", "jax.Device", _IS_DEVICE),
    rename("jax.lib.xla_extension.Device", "jax.Device", _IS_DEVICE),
    rename("jax.lib.xla_client.Device", "jax.Device", _IS_DEVICE),
    rename("jaxlib.xla_extension.XlaRuntimeError", "jax.errors.JaxRuntimeError", _IS_ERROR),
    rename("jax.lib.xla_extension.XlaRuntimeError", "jax.errors.JaxRuntimeError", _IS_ERROR),
    rename("jax.ShapedArray", "jax.core.ShapedArray", _AVAL),
    rename("jax.abstract_arrays.ShapedArray", "jax.core.ShapedArray", _AVAL),
    rename("jax.interpreters.xla.ShapedArray", "jax.core.ShapedArray", _AVAL),
)
_NUMERICAL = (
    rename("jax.numpy.product", "jax.numpy.prod", "{}(x)"),
    rename("jax.numpy.cumproduct", "jax.numpy.cumprod", "{}(x)"),
    rename("jax.numpy.alltrue", "jax.numpy.all", "{}(x > 0)"),
    rename("jax.numpy.sometrue", "jax.numpy.any", "{}(x > 0)"),
    rename("jax.numpy.round_", "jax.numpy.round", "{}(x / 3, 1)"),
    rename("jax.numpy.row_stack", "jax.numpy.vstack", "{}([x, x])"),
    rename("jax.numpy.fix", "jax.numpy.trunc", "{}(x / 2)"),
    rename("jax.numpy.issubsctype", "jax.numpy.issubdtype", "{}(x.dtype, np.floating)"),
    rename("jax.numpy.trapz", "jax.scipy.integrate.trapezoid", "{}(x, dx=2.0)"),
    value("jax.numpy.NINF", "-jax.numpy.inf", "-jnp.inf"),
    value("jax.numpy.NZERO", "-0.0"),
    value("jax.numpy.PZERO", "0.0"),
    *moved("jax.scipy.linalg", "jax.numpy", "tril triu", "{}(jnp.outer(x, x), 1)"),
    rename("jax.nn.normalize", "jax.nn.standardize", "{}(x)"),
    rename("jax.lax.prod", "math.prod", "{}((2, 3))"),
    rename("jax.lax.zeros_like_array", "jax.numpy.zeros_like", "{}(x)"),
    rename("jax.ops.index", "jax.numpy.s_", "x[{}[1:]]"),
)
_MODULES = (
    rename("jax.api", "jax", "{}.grad(abs)(-2.0)"),
    Rename(
        "jax.config.config",
        "from jax.config import config\nconfig.jax_enable_x64",
        "from jax import config\nconfig.jax_enable_x64",
        "jax.config",
    ),
    rename("jax.linear_util", "jax.extend.linear_util", "{}.WrappedFun.__name__"),
    rename("jax.core.lu", "jax.extend.linear_util", "{}.WrappedFun.__name__"),
    rename("jax.extend.ffi", "jax.ffi", "{}.ffi_call.__name__"),
    rename("jax.experimental.stax", "jax.example_libraries.stax", "{}.Relu[1]((), x)"),
    rename("jax.experimental.optimizers", "jax.example_libraries.optimizers", "{}.l2_norm([x])"),
    rename("jax.partial", "functools.partial", "{}(max, 2)(1)"),
    rename("jax.util.partial", "functools.partial", "{}(max, 2)(1)"),
    *moved("jax.ad_checkpoint", "jax", "checkpoint remat", "jax.grad({}(jnp.sin))(1.0)"),
    rename("jax.profiler.TraceContext", "jax.profiler.TraceAnnotation", "bool({}('a'))"),
    rename("jax.profiler.StepTraceContext", "jax.profiler.StepTraceAnnotation", "bool({}('a'))"),
    rename("jax.profiler.trace_function", "jax.profiler.annotate_function", "{}(abs)(-1)"),
    rename(
        "jax.experimental.compilation_cache.compilation_cache.initialize_cache",
        "jax.experimental.compilation_cache.compilation_cache.set_cache_dir",
        "{}('cache')\njax.config.jax_compilation_cache_dir",
    ),
)
_DEVICES = (
    rename("jax.lib.xla_bridge.get_backend", "jax.extend.backend.get_backend", "{}().platform"),
    rename("jax.clear_backends", "jax.extend.backend.clear_backends", "{}()"),
    *moved("jax.lib.xla_bridge", "jax", "default_backend device_count local_device_count", "{}()"),
    *moved("jax.lib.xla_bridge", "jax", "devices local_devices", "len({}())"),
    rename("jax.lib.xla_bridge.host_id", "jax.process_index", "{}()"),
    rename("jax.lib.xla_bridge.host_count", "jax.process_count", "{}()"),
    rename("jax.experimental.maps.Mesh", "jax.sharding.Mesh", _MESH),
    rename(
        "jax.experimental.maps.mesh",
        "jax.sharding.Mesh",
        "with {}(np.array(jax.devices()), ('a',)):\n    y = x + 1\ny",
    ),
    rename("jax.experimental.PartitionSpec", "jax.sharding.PartitionSpec", _SPEC),
    rename("jax.experimental.pjit.PartitionSpec", "jax.sharding.PartitionSpec", _SPEC),
    rename("jax.interpreters.pxla.PartitionSpec", "jax.sharding.PartitionSpec", _SPEC),
    rename(
        "jax.sharding.XLACompatibleSharding", "jax.sharding.Sharding", "isinstance(x.sharding, {})"
    ),
    rename(
        "jax.experimental.maps.thread_resources",
        "jax.interpreters.pxla.thread_resources",
        _IN_A_MESH.format("{}.env.physical_mesh.axis_names"),
    ),
    rename(
        "jax.experimental.pjit.with_sharding_constraint",
        "jax.lax.with_sharding_constraint",
        _IN_A_MESH.format("jax.jit(lambda x: {}(x, jax.sharding.PartitionSpec()))(x)"),
    ),
    rename(
        "jax.sharding.use_mesh",
        "jax.set_mesh",
        "with {}(jax.make_mesh((2,), ('a',))):\n"
        "    y = jax.sharding.get_abstract_mesh().axis_names\ny",
    ),
    value("jax.config.jax_array", "True"),
    value("jax.config.omnistaging_enabled", "True"),
)
_CORE = (
    *moved(
        "jax.core",
        "jax.extend.core",
        """AbstractToken DebugInfo DropVar Effect JaxprEqn Literal Primitive Token TraceTag Var
        check_jaxpr concrete_or_error find_top_trace gensym get_opaque_trace_state jaxprs_in_params
        mapped_aval new_jaxpr_eqn primal_dtype_to_tangent_dtype subjaxprs unmapped_aval
        valid_jaxtype""",
        "callable({})",
    ),
    *moved("jax.core", "jax.extend.core", "no_effects", "len({})"),
    rename(
        "jax.core.Jaxpr", "jax.extend.core.Jaxpr", "isinstance(jax.make_jaxpr(abs)(x).jaxpr, {})"
    ),
    rename(
        "jax.core.ClosedJaxpr",
        "jax.extend.core.ClosedJaxpr",
        "isinstance(jax.make_jaxpr(abs)(x), {})",
    ),
    rename(
        "jax.core.jaxpr_as_fun", "jax.extend.core.jaxpr_as_fun", "{}(jax.make_jaxpr(abs)(x))(x)"
    ),
    *moved(
        "jax.core",
        "jax.errors",
        """ConcretizationTypeError InconclusiveDimensionOperation JaxprTypeError
        TracerArrayConversionError TracerIntegerConversionError UnexpectedTracerError""",
    ),
    rename("jax.core.get_aval", "jax.typeof", "{}(x).shape"),
    rename("jax.interpreters.xla.abstractify", "jax.typeof", "{}(x).shape"),
)

RULES: tuple[Rule, ...] = (*_TREES, *_TYPES, *_NUMERICAL, *_MODULES, *_DEVICES, *_CORE)
