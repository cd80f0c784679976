"""The engine of `compare` on real JAX, with programs that are broken on purpose on one side.

Both sides are one environment, and a program tells them apart by `NEW`. The line at which the
values must part ends with "# here".
"""

import textwrap

import pytest

from jaxlock import environment
from jaxlock._util.cache import scratch_dir
from jaxlock.compare import passes
from jaxlock.compare.runs import Side
from jaxlock.errors import JaxlockError
from jaxlock.trial.runner import Command, Trials

HEAD = """\
import os, jax, jax.numpy as jnp, numpy as np
NEW = float(os.environ.get("SIDE") == "new")
"""


@pytest.fixture(scope="module", params=["current", "0.2.18"])
def env(request, jaxlock):
    with scratch_dir() as folder:
        jaxlock("install", folder / "env", "--line", request.param, "--target", "cpu")
        yield environment.inspect(folder / "env")


@pytest.fixture
def compare(env, tmp_path):
    def run(program, command="python a.py", edited=None, compiled=False, **options):
        source = HEAD + textwrap.dedent(program)
        (tmp_path / "a.py").write_text(source)
        trials, chosen = Trials(Command(command, tmp_path, 600)), passes.CompareOptions(**options)
        contents = {tmp_path / "a.py": edited(source).encode()} if edited else {}
        if compiled:
            report = passes.compare_compiled(trials, Side(env), chosen)
        else:
            sides = Side(env), Side(env, {"SIDE": "new"}, contents)
            report = passes.compare_sides(trials, *sides, chosen)
        marked = [n for n, x in enumerate(source.splitlines(), 1) if x.endswith("# here")]
        assert [each.line for each in report.differences if each.file] == marked
        assert [*tmp_path.iterdir()] == [tmp_path / "a.py"]
        return report

    return run


def test_each_cause_is_found_under_its_transformation(compare):
    report = compare(
        """
        def body(carry, x):
            return carry * 0.5 + x + NEW * (x == 3), carry  # here

        @jax.custom_vjp
        def same(x):
            return x
        same.defvjp(lambda x: (x, None), lambda _, g: (g + NEW,))  # here

        @jax.jit
        def step(w):
            total = jax.lax.scan(body, 0.0, jnp.arange(6.0))[0]
            grad = jax.grad(lambda w: jnp.sum(same(w) ** 2))(w)
            rows = jax.vmap(lambda x: jnp.sin(x + NEW))(grad)  # here
            return rows.astype("int32" if NEW else "float32") * total  # here

        out = step(jnp.ones(3))
        out = jax.pmap(lambda x: jax.lax.psum(x, "i") * (1 + NEW), "i")(out[None])  # here
        print(out + np.cos(np.arange(3) + NEW))  # here
        """
    )
    kinds = [each.kind for each in report.differences]
    assert kinds == [*["mathematics"] * 3, "type_or_shape", "mathematics", "input"]
    assert (report.first.visit, report.first.times, report.complete) == (4, 1, True)


def test_one_small_wrong_element_is_found_though_no_result_shows_it(compare):
    report = compare(
        """
        @jax.jit
        def mean():
            x = jnp.arange(4e6).at[5].add(NEW)  # here
            return x.mean()
        print(mean())
        """
    )
    assert (report.first.index, report.first.differing, report.first.size) == ((5,), 1, 4_000_000)


def test_a_late_turn_of_a_long_loop_is_found_with_its_visit(compare):
    report = compare(
        """
        def body(x, turn):
            y = jnp.sin(x) * 0.5 + jnp.cos(x) * 0.25
            return y + jnp.where(turn >= 5000, NEW, 0.0), ()  # here
        print(jax.jit(lambda: jax.lax.scan(body, 1.0, jnp.arange(6000))[0])())
        """
    )
    assert report.first.visit == 5001
    assert any("ran compiled" in each for each in report.not_compared)


def test_rounding_is_a_difference_only_where_it_reaches_the_results(compare):
    program = """
        x = jnp.float32(0.3) + NEW * 3e-7
        for _ in range(80):
            x = {rate} * x * (1 - x){mark}
        noise = jnp.sum(jnp.array([1e3, 0.1 + NEW * 1e-6, -1e3, -0.1]))
        print(x + noise * 0)
        """
    assert compare(program.format(rate=2.5, mark="")).same
    assert compare(program.format(rate=3.9, mark="  # here")).first.kind == "rounding"


def test_an_edited_file_is_compared_by_its_original_lines(compare):
    def edited(source):
        helper = "def helper(x):\n    return jnp.round(x) + 1\n\n"
        source = source.replace("x = jnp.linspace", f"{helper}x = jnp.linspace")
        return source.replace("jnp.floor(", "helper(").replace("jnp.abs(", "jnp.absolute(")

    report = compare(
        """
        x = jnp.linspace(0, 9, 5)
        y = jnp.abs(x) * 2
        print(jnp.floor(y + x) * 3)  # here
        """,
        edited=edited,
    )
    assert report.first.source == "jnp.floor(y + x)"


def test_a_real_change_is_not_taken_for_rounding(compare):
    compare(
        """
        state = {"w": jnp.ones(2)}
        state["w"] *= 1 + NEW  # here
        jnp.std(jnp.arange(100.0) + 1e4, ddof=int(NEW))  # here
        jnp.concatenate([jnp.full(20, 1e3), jnp.full(10, 1e-3)]).at[20:].mul(1 + NEW)  # here

        def root(x):
            return jax.lax.cond(x > 0, lambda _: jnp.sqrt(x), lambda _: x, None)
        slopes = jax.grad(lambda x: jax.vmap(root)(x).sum())(jnp.array([-1.0, 4.0]))
        slopes[0] * (1 + NEW)  # here
        """
    )


def test_threads_are_compared_in_the_order_in_which_they_were_started(compare):
    report = compare(
        """
        import time
        from concurrent.futures import ThreadPoolExecutor
        def work(n):
            time.sleep((3 - n if NEW else n) / 5)
            return float(jnp.sum(jnp.ones(3) * n))
        print(sum(ThreadPoolExecutor(3).map(work, range(3))))
        """
    )
    assert report.same


def test_the_workers_of_a_pool_raise_no_alarm(compare):
    report = compare(
        """
        import multiprocessing
        def work(n):
            return float(jnp.sum(jnp.ones(3) * n))
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                print(jnp.sum(jnp.array(pool.map(work, range(6), 1))))
        """
    )
    assert report.same
    assert any("pool" in each for each in report.not_compared)


def test_an_unseeded_program_is_called_that(compare):
    report = compare("print(jnp.sum(np.random.rand(9)))  # here")
    assert (report.first.kind, report.same) == ("unseeded", False)


def test_what_differs_before_the_program_varies_is_kept(compare):
    report = compare("print(jnp.ones(2) + NEW)  # here\nprint(jnp.sum(np.random.rand(9)))  # here")
    assert [each.kind for each in report.differences] == ["mathematics", "unseeded"]


def test_a_number_that_jax_did_not_compute_is_no_pass(compare):
    report = compare("print(jnp.ones(2).sum(), 0.125 + NEW)")
    assert (report.first.kind, report.same) == ("output", False)


def test_a_failure_comes_after_the_differences_before_it(compare):
    report = compare("x = jnp.ones(2) + NEW  # here\nassert not NEW  # here\n")
    assert [each.kind for each in report.differences] == ["mathematics", "error"]


def test_a_run_that_reaches_the_limit_is_no_pass(compare):
    report = compare("x = jnp.ones(10**5)\nfor _ in range(10**6):\n    x = x + 1\n", limit=10**7)
    assert (report.same, report.complete) == (False, False)
    assert "--limit" in report.not_compared[0]


def test_a_loop_with_fewer_turns_is_no_pass(compare):
    report = compare("x = jnp.ones(2)\nfor _ in range(7 if NEW else 10):\n    x = x * 2\n")
    assert not report.same
    assert "a.py:5 ran 10 times on the old side, and 7 on the new" in report.not_compared[0]


def test_every_process_of_a_script_is_compared(compare):
    program = "import sys\nprint(jnp.ones(2) + NEW * len(sys.argv[1:]))  # here\n"
    report = compare(program, "python a.py && python -m a second")
    assert (report.first.times, report.complete) == (1, True)


@pytest.mark.parametrize(
    ("program", "message"), [("print(1)", "computed no array"), ("jnp.nothing", "fails on jax")]
)
def test_a_command_that_shows_nothing_is_refused(compare, program, message):
    with pytest.raises(JaxlockError, match=message):
        compare(program)


def test_compiled_tells_a_wrong_result_from_chaos(compare):
    report = compare(
        """
        def chaos(x, _):
            return 3.9 * x - 3.9 * x * x + jnp.sin(x) / 3e3, ()
        jax.jit(lambda x: jax.lax.scan(chaos, x, None, 200)[0])(jnp.linspace(0.1, 0.9, 50))

        def wrong(x):
            return jnp.sin(x).at[77].add(0.01 * isinstance(x * 2, jax.core.Tracer))
        jax.jit(wrong)(jnp.linspace(0, 1, 10**6))  # here
        """,
        compiled=True,
    )
    assert (report.first.kind, report.first.index) == ("compiled", (77,))


def test_no_array_outlives_its_step(compare):
    report = compare(
        """
        import gc, weakref
        class Model:
            def __init__(self):
                self.weights = jnp.ones(3)
            def gradient(self):
                return jax.grad(lambda x: jnp.sin(x * self.weights).sum())(jnp.ones(3))
        model = Model()
        model.gradient()
        gone = weakref.ref(model)
        del model
        gc.collect()
        assert gone() is None
        """
    )
    assert report.same, report.not_compared
