"""`doctor` reads a library's new syntax, and names what it cannot read."""

from support.toy_stack import Toy, summary


def test_new_syntax_is_read_and_a_broken_file_is_named(tmp_path):
    new = 'import jax\ndef f(d):\n    return t"{jax.tree_map(abs, d["a"])}"\n'
    toy = Toy(tmp_path / "env").jax("0.6.2").add("tool", "1.0", new=new, two="import jax\nprint 1")
    report = toy.examine()
    assert ("warning", "removed_api", "tool", "jax.tree_map") in summary(report)
    assert any("tool/two.py (Missing parentheses" in each for each in report.unchecked)
