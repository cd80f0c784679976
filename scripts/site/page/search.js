// Finds a name in the shards of the API indexes: exactly, or as people type it.
//
// A *use* is what a text asks of a name: its `entry`, and the `states` and `title` of the form that
// it takes, which may be an import or a keyword. A use with no entry has only a `missing` name, or
// the name of an `uncovered` package.
"use strict";

const Search = (() => {
  const CUSTOMARY = new Map(Object.entries({
    jnp: "jax.numpy", jsp: "jax.scipy", jr: "jax.random", jrandom: "jax.random", jtu: "jax.tree_util",
    lax: "jax.lax", np: "numpy", onp: "numpy", sp: "scipy", nn: "flax.linen", linen: "flax.linen",
    nnx: "flax.nnx", hk: "haiku", eqx: "equinox", ocp: "orbax.checkpoint",
  }));

  const squashed = (text) => text.toLowerCase().replace(/[^a-z0-9]/g, "");
  /** As `key` in names.py. */
  const keyOf = (name) => squashed(name.split(".").at(-1));

  /** Returns the entries of the shard that holds a key, or that would. */
  async function near(key) {
    const index = await Data.load("names/index");
    const number = Math.max(0, index.starts.findLastIndex((start) => start <= key));
    const rows = await Data.load(`names/${number}`);
    return rows.map(([name, owner, history, notes = {}]) => ({ name, package: index.packages[owner], history, notes }));
  }

  /** Returns every entry whose last part is this word. */
  const called = async (word) => (await near(keyOf(word))).filter((entry) => entry.name.split(".").at(-1) === word);

  const exact = async (name) => (await called(name.split(".").at(-1))).find((entry) => entry.name === name);

  /** Returns null if the index has no history of that keyword. */
  function use(entry, { isImport = false, keyword } = {}) {
    const { name, history, notes } = entry;
    if (keyword) {
      const own = Object.hasOwn(notes.keywords ?? {}, keyword) && notes.keywords[keyword];
      return own ? { entry, keyword, title: `${name}(${keyword}=)`, states: Versions.states(own) } : null;
    }
    if (isImport && notes.module) return { entry, isImport, title: `import ${name}`, states: Versions.states(notes.module) };
    return { entry, title: name, states: Versions.states(history) };
  }

  /** Returns the use of a full name. What follows a function or a class is taken to belong to it. */
  async function dotted(name, how) {
    const [parts, { packages }] = [name.split("."), await Data.load("names/index")];
    const own = await exact(name);
    if (own) return use(own, how);
    const owner = packages.find((each) => each.module === parts[0]);
    if (!owner) return { uncovered: parts[0] };
    if (owner.only) {
      const top = await exact(`${parts[0]}.${parts.at(-1)}`);
      return top ? use(top) : { uncovered: parts[0] };
    }
    const option = name.startsWith("jax.config.") && await exact(parts[2]);
    if (option) return use(option);
    for (let end = parts.length - 1; end > 1; end -= 1) {
      const outer = await exact(parts.slice(0, end).join("."));
      if (!outer) continue;
      // `jax.config` is an object as well as an old module.
      const isWhole = !outer.notes.hasMembers || /l\d+$/.test(outer.history) || outer.name === "jax.config";
      return isWhole && !how?.isExact ? use(outer) : { missing: name };
    }
    return { missing: name };
  }

  /** Sorts by the first score that differs, the highest first. */
  function best(entries, scores) {
    const scored = entries.map((each) => ({ each, marks: scores(each).map(Number) }));
    const order = (a, b) => b.marks.map((mark, i) => mark - a.marks[i]).find(Boolean) ?? 0;
    return scored.sort(order).map(({ each }) => each);
  }

  function sharedStart(one, other) {
    let length = 0;
    while (length < one.length && one[length] === other[length]) length += 1;
    return length;
  }

  /** Returns the `match` for a few typed words, the `others` of that last word, and `similar` names. */
  async function typed(query) {
    const [first, ...rest] = query.replace(/\(.*/, "").split(/[^\w]+/).filter(squashed);
    if (!first) return { others: [], similar: [] };
    const words = [...(CUSTOMARY.get(first.toLowerCase()) ?? first).split("."), ...rest];
    // A space may stand for a dot or for an underscore.
    const spans = /\w\s+\w/.test(query) ? [1, 2, 3] : [1];
    const keys = [...new Set(spans.map((n) => squashed(words.slice(-n).join(""))))];
    const entries = [...new Map((await Promise.all(keys.map(near))).flat().map((x) => [x.name, x])).values()];
    const [name, whole] = [words.join("."), squashed(words.join(""))];
    const endsAsTyped = (each) => each.name.split(".").some((_, i, parts) => squashed(parts.slice(i).join("")) === whole);
    const scores = (each) => [
      each.name === name,
      each.name.toLowerCase() === name.toLowerCase(),
      words.length > 1 && squashed(each.name) === whole,
      endsAsTyped(each),
      !each.name.includes("._"),
      sharedStart(each.name.toLowerCase(), name.toLowerCase()) > name.lastIndexOf(".") && words.length > 1,
      each.name.startsWith("jax."),
      each.name.split(".").at(-1) === words.at(-1),
      Boolean(each.notes.how || each.notes.replacement),
      -each.name.split(".").length,
      Versions.states(each.history).replace(/[lu]/g, "").length,
    ];
    const alike = best(entries.filter((each) => keys.includes(keyOf(each.name))), scores);
    const match = alike.find(endsAsTyped);
    const nearness = (each) => sharedStart(keyOf(each.name), keys[0]);
    const enough = Math.min(keys[0].length, Math.max(3, keys[0].length / 2));
    const close = entries.filter((each) => !keys.includes(keyOf(each.name)) && nearness(each) >= enough);
    return {
      match: match && use(match),
      others: alike.filter((each) => each !== match).map((each) => use(each)),
      similar: best(close, (each) => [nearness(each), ...scores(each)]).map((each) => use(each)),
    };
  }

  return { CUSTOMARY, called, exact, use, dotted, best, typed };
})();
