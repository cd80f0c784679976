// Finds the names that a piece of Python uses. It need not parse, since people paste fragments.
"use strict";

const Code = (() => {
  const MOST_NAMES = 150;
  const TEXT = /#.*|"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/g;
  const IMPORT = /\bfrom +([\w.]+) +import *(\([^)]*\)?|[^\n;]*)|\bimport +([^\n;]*)/g;
  const CHAIN = /(?<![\w.])[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*/g;

  /** Returns the keywords of the call that starts here, and not those of the calls inside it. */
  function keywords(source, start) {
    if (source[start] !== "(") return [];
    let [depth, own] = [0, ""];
    for (const character of source.slice(start, start + 2000)) {
      depth += "([{".includes(character) - ")]}".includes(character);
      if (!depth) break;
      if (depth === 1) own += character;
    }
    return [...own.matchAll(/[(,]\s*(\w+)\s*=(?!=)/g)].map((match) => match[1]);
  }

  /** Returns each name with its form, once the imports and the customary short names are resolved. */
  function mentions(text, roots) {
    const [aliases, found] = [new Map(Search.CUSTOMARY), []];
    const source = text.replace(/\\\n/g, " ").replace(TEXT, " ").replace(IMPORT, (_, outer, names, modules) => {
      if (outer) found.push({ name: outer, isImport: true, ifGone: true });
      for (const [, name, alias] of (names ?? modules).matchAll(/([\w.]+)(?:\s+as\s+(\w+))?/g)) {
        const full = outer ? `${outer}.${name}` : name;
        if (alias || outer) aliases.set(alias ?? name, full);
        found.push({ name: full, isImport: !outer });
      }
      return " ";
    });
    for (const { 0: chain, index } of source.matchAll(CHAIN)) {
      const [first, ...rest] = chain.split(".");
      const name = [aliases.get(first) ?? first, ...rest].join(".");
      if (rest.length) found.push({ name });
      found.push(...keywords(source, index + chain.length).map((keyword) => ({ name, keyword })));
    }
    const isWanted = ({ name }) => roots.has(name.split(".")[0]);
    return [...new Map(found.filter(isWanted).map((each) => [JSON.stringify(each), each])).values()].slice(0, MOST_NAMES);
  }

  async function among(text, pattern) {
    const names = [...new Set(text.match(pattern))].slice(0, MOST_NAMES);
    return Promise.all(names.map(async (name) => {
      const entry = await Search.exact(name);
      return entry ? Search.use(entry) : { missing: name };
    }));
  }

  const flags = (text) => among(text, /--xla_\w+/g);

  /** The module of a library that the site tests, by its name on the index. */
  const testedModules = () => Data.catalog.libraries.map((each) => each.name.replaceAll("-", "_"));

  async function uses(text) {
    const { packages } = await Data.load("names/index");
    const roots = new Set([...packages.map((each) => each.module), ...testedModules()]);
    const found = await Promise.all(mentions(text, roots).map(async ({ name, ifGone, ...how }) => {
      const use = await Search.dotted(name, how);
      if (how.keyword) return use?.keyword ? use : null;
      return ifGone && !use.states?.endsWith("l") ? null : use;
    }));
    const options = (await among(text, /\bjax_\w+/g)).filter((use) => use.entry);
    return [...found.filter(Boolean), ...options, ...await flags(text)];
  }

  return { uses, flags, testedModules };
})();
