// Finds the names that an error is about. The patterns are those of `jaxlock explain`, from
// RULES in names.py, and each reader here takes the groups of one of them.
"use strict";

const Errors = (() => {
  const LONGEST_LINE = 2000;
  const MOST_LINES = 1000;
  const COLOUR = /(?:\x1b|\^\[|\\x1b|\\033|\\u001b|[\ufffd\u241b])?\[\d[\d;]{0,40}m/g;
  const RAISED = /^(?!\s*except\b).*?\b\w*(?:Error|Exception|Warning): +\S/;
  /** A traceback's source lines hold the messages too, before they are filled in. */
  const SOURCE = /\braise \w|["'][^"']*\{[A-Za-z_][\w.!]*\}|^\W*\d* *#/;
  /** The index has CPU builds only, so it cannot date what a GPU or TPU build adds. */
  const OF_A_BUILD = /^jaxlib\..*(gpu|tpu|cuda|rocm|nccl|cusolver|cusparse|cublas)/i;
  const ARRAY = /^Array$|ArrayImpl|DeviceArray|Tracer/;

  function cleaned(text) {
    const unescaped = /\\u001b\[|\\n {2}File \\"/.test(text) ? text.replaceAll("\\n", "\n").replaceAll('\\"', '"') : text;
    return unescaped.replace(COLOUR, "").replace(/\r\n?/g, "\n").replace(/\xa0/g, " ").replace(/[\0\ufeff\u200b]/g, "")
      .replace(/[‘’]|&#39;|&#x27;/g, "'").replace(/[“”]|&quot;/g, '"');
  }

  const isLog = (text) => /Traceback \(most recent|^\W*File ".*", line \d/m.test(text) ||
    text.split("\n").some((line) => RAISED.test(line.slice(0, 300)));

  /** A module that is half imported, or is not the real package, lacks names for another reason. */
  const named = (name, isHalfImported, line, how) =>
    !isHalfImported && !OF_A_BUILD.test(name) && !/\(unknown location\)|is not a package/.test(line) && Search.dotted(name, { ...how, isExact: true });

  const changed = (entry) => entry?.history.includes("l") && Search.use(entry);

  /** Each takes a match, its line and the lines before it. It gives a use, or nothing. */
  const READERS = {
    attribute: ([, half, outer, name], line) => named(`${outer}.${name}`, half, line),
    importedName: ([, name, half, outer], line) => named(`${outer}.${name}`, half, line),
    importedNameAlone([, name], line, before) {
      const outer = before.match(new RegExp(`from ([\\w.]+) import .*\\b${name}\\b`))?.[1];
      return outer && named(`${outer}.${name}`, false, line);
    },
    module: ([, name], line) => name.includes(".") && named(name, false, line, { isImport: true }),
    option: ([, name]) => Search.exact(name).then((entry) => (entry ? Search.use(entry) : { missing: name })),

    async member([, one, two, three, name], line, before) {
      const kind = one ?? two ?? three;
      const bare = kind.split(".").at(-1);
      // Any library may have a class called Config or Mesh.
      if (!/^jax|[a-z][A-Z]/.test(kind) && !name.includes("_") && !/jax/i.test(before)) return null;
      if (bare === "Config") return changed(await Search.exact(`jax.config.${name}`) ?? await Search.exact(name));
      const entry = await Search.exact(`${ARRAY.test(bare) ? "jax.Array" : bare}.${name}`);
      return entry?.package.name === "jax" && changed(entry);
    },

    /** Flax's modules and variables answer for the user's own classes too. */
    async libraryMember([, one, two, quoted, name], line, before) {
      const kinds = [one ?? two ?? quoted, quoted && "Module", name.includes("_") && /flax|nnx/.test(before) && "Variable"];
      const entries = (await Search.called(name)).filter((entry) => entry.package.name !== "jax");
      return changed(kinds.map((kind) => entries.find((entry) => entry.name === `${kind}.${name}`)).find(Boolean));
    },

    retired([, , message]) {
      const subject = message.split(/\buse\b/i)[0].match(/(?<![\w./])(jax|jnp|jaxlib|np|numpy)((?:\.\w+){1,9})/);
      if (!subject || message.includes("has no attribute")) return null;
      return Search.dotted((Search.CUSTOMARY.get(subject[1]) ?? subject[1]) + subject[2]).then((use) => use.entry && /[wl]$/.test(use.states) && use);
    },

    /** The message leaves the function's module out. */
    async keyword([, called, keyword], line, before) {
      const [last, outer] = called.split(".").reverse();
      const names = /^__(init|new)__$/.test(last) ? [outer] : outer ? [] : [last, last.replace(/^_+/, "")];
      const entries = (await Promise.all([...new Set(names)].filter(Boolean).map(Search.called))).flat();
      const written = before.match(new RegExp(`(\\w+)\\.${names.at(-1)?.replace(/\W/g, "")}\\(`))?.[1];
      const module = (Search.CUSTOMARY.get(written) ?? written)?.split(".").at(-1);
      if (["np", "scipy", "torch", "tf", "self"].includes(written) && !/jax/.test(before)) return null;
      const uses = entries.map((entry) => Search.use(entry, { keyword })).filter(Boolean);
      const scores = ({ entry: { name }, states }) => [name.split(".").at(-2) === module, !name.includes("._"), -name.split(".").length, states.replace(/[lu]/g, "").length];
      return Search.best(uses, scores)[0];
    },
  };

  /** Returns the uses that the errors in a text are about, the last error first. */
  async function uses(text) {
    const index = await Data.load("names/index");
    const reported = index.reported.map(([name, cues, pattern]) =>
      [(_, line) => cues.some((cue) => line.includes(cue)) && Search.dotted(name), new RegExp(pattern)]);
    const rules = [...reported, ...index.rules.map(([name, pattern]) => [READERS[name], new RegExp(pattern)])];
    const lines = text.split("\n").map((line) => line.slice(0, LONGEST_LINE));
    const [found, seen] = [[], new Set()];
    for (let at = lines.length - 1; at >= 0 && seen.size < MOST_LINES; at -= 1) {
      const line = lines[at];
      if (seen.has(line) || !/attribute|import|odule|option|eprecat|removed|argument|flag/.test(line)) continue;
      const isRaised = RAISED.test(line.slice(0, 300));
      // JAX logs each backend that it probes for and the machine lacks, which is no error.
      if (line.includes("Unable to initialize backend") || (!isRaised && SOURCE.test(line.slice(0, 200)))) continue;
      seen.add(line);
      // A terminal may have broken the line in two.
      const joined = `${line} ${lines[at + 1] ?? ""}`;
      const before = lines.slice(Math.max(0, at - 8), at).reverse().join("\n");
      let answer = null;
      for (const [read, pattern] of rules) {
        const match = line.match(pattern) ?? (isRaised && joined.match(pattern));
        if (!match || match.index > line.length) continue;
        const use = await read(match, line, before);
        if (use && (use.entry || !answer)) answer = use;
        if (use?.entry) break;
      }
      found.push(answer);
      if (/Unknown flags? in XLA_FLAGS/.test(line)) found.push(...await Code.flags(joined));
    }
    return found.filter(Boolean);
  }

  return { cleaned, isLog, uses };
})();
