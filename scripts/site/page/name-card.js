// Shows which releases have one name, and what replaces it.
"use strict";

const NameCard = (() => {
  const { el, prose, count } = Dom;
  const { mark } = Widgets;
  const NAME_IN_PROSE = /`[^`]*`|\b((?:jax|jnp|flax|optax|np|numpy)(?:\.\w+)+(?![\w(]))/g;

  const link = (name, text = name) => el("a.name", { href: Route.href("names", { q: name }) }, text);

  /** Returns the runs of releases that match a pattern over the states, as [first, last]. */
  const runs = ({ states }, pattern) => [...states.matchAll(pattern)].map((x) => [x.index, x.index + x[0].length - 1]);

  /** A stretch ends only where a release is known to lack the name. */
  const stretches = (use) => runs(use, /[hw]([hwu]*[hw])?/g);

  function inWords({ entry: { package: { name, releases } } }, spans) {
    return spans.length ? `${name} ${spans.map(([first, last]) => Versions.range(releases[first], releases[last])).join(", and ")}` : "";
  }

  /** Returns the kind of mark, a word and a sentence. */
  function standing(use) {
    const { states, entry: { package: { name, releases } } } = use;
    const [first, last] = stretches(use).at(-1);
    if (last < states.length - 1) {
      const gone = states.indexOf("l", last);
      if (gone < 0) return ["unknown", "unknown", `It is in ${name} ${releases[last]}. Whether later releases have it is not known.`];
      const when = gone > last + 1 ? `It is in ${name} ${releases[last]}, and was gone by ${releases[gone]}.` : `It is gone from ${name} ${releases[gone]} on.`;
      return ["bad", "removed", use.isImport ? when.replace("It", "The module") : when];
    }
    if (states[last] === "w") return ["partial", "deprecated", `The newest ${name}, ${releases[last]}, still has it, and warns.`];
    if (stretches(use).length > 1) return ["good", "present", `It went, and came back in ${name} ${releases[first]}.`];
    if (states.includes("l")) return ["good", "present", `It is in ${name} ${releases[first]} and later. Older releases lack it.`];
    return ["good", "present", `No release of ${name} is known to lack it.`];
  }

  const badge = (use) => mark(...standing(use).slice(0, 2));

  function advice(use) {
    const { name, notes: { how, replacement, calls = {} }, package: owner } = use.entry;
    const paragraph = (text) => el("p", prose(text.replace(NAME_IN_PROSE, (all, word) => (word ? `\`${word}\`` : all))));
    if (use.keyword) return Object.hasOwn(calls, use.title) && paragraph(calls[use.title]);
    const [outer, last] = [name.slice(0, name.lastIndexOf(".")), name.split(".").at(-1)];
    const isNowAnAttribute = use.isImport && use.states.endsWith("l") && /h\d+$/.test(use.entry.history);
    return [
      isNowAnAttribute && paragraph(`\`${name}\` still exists, but is no longer a module. Write \`from ${outer} import ${last}\`.`),
      how && paragraph(how),
      replacement && !how?.includes(replacement) && el("p", `${owner.name} itself names `, link(replacement), " as the replacement."),
    ].filter(Boolean);
  }

  function onLines({ states, entry: { package: { releases } } }) {
    const words = { h: ["good", "has it"], w: ["partial", "warns"], l: ["bad", "lacks it"], u: ["unknown", "unknown"] };
    return el("ul.strip", Data.lines.map(({ version }) => {
      const [kind, word] = words[states[releases.indexOf(version)] ?? "u"];
      const href = Route.href("install", { ...Route.remembered.get("install"), jax: version });
      return el("li", el(`a.${kind}`, { href }, el("strong", version), el("small", word)));
    }));
  }

  function card(use, isError) {
    const { notes, package: { name, bySeries } } = use.entry;
    const [kind, , sentence] = standing(use);
    const [instead, unknown] = [[advice(use) || []].flat(), use.states.replace(/[^u]/g, "").length];
    const spans = [["Has it", stretches(use)], ["Warns", runs(use, /w([wu]*w)?/g)], ["Lacks it", runs(use, /l([lu]*l)?/g)]];
    const calls = use.keyword ? [] : Object.entries(notes.calls ?? {});
    const line = name === "jax" && kind === "bad" && Data.lines.find((x) => /[hw]/.test(use.states[use.entry.package.releases.indexOf(x.version)]));
    const back = line && el("p", instead.length ? "Or leave the code as it is, and " : "To run the code as it is, ",
      el("a", { href: Route.href("install", { ...Route.remembered.get("install"), jax: line.version }) }, `install jax ${line.version}`), ".");
    const limits = [
      kind === "bad" && !instead.length && "No replacement is recorded.",
      unknown && `It could not be checked in ${count(unknown, "release")} of ${use.states.length}.`,
      bySeries && `Only the first release of each series of ${name} was checked.`,
    ].filter(Boolean);
    return el("section.card.use",
      el("div.bar", el("h3.name", use.title), badge(use)),
      el("p", sentence, isError && kind === "good" && (use.states.includes("l")
        ? ` Since yours raised this error, upgrade ${name}.`
        : " So this page cannot say why yours raised this error.")),
      (instead.length || back) && el("div.advice", instead, back),
      calls.length && el("details", el("summary", `${count(calls.length, "way")} to call it changed`),
        el("ul", calls.map(([call, text]) => el("li", el("code", call), ": ", prose(text))))),
      el("dl", spans.filter(([, some]) => some.length).map(([what, some]) => [el("dt", what), el("dd", inWords(use, some))])),
      name === "jax" && onLines(use),
      limits.length && el("p.small", limits.join(" ")));
  }

  /** Returns what a link holds for these uses: their names in the index, and nothing of the paste. */
  function params(uses) {
    const tested = uses.map((use) => use.uncovered).filter((name) => Code.testedModules().includes(name));
    const names = (isImport) => uses.filter((use) => use.entry && Boolean(use.isImport) === isImport);
    return { q: [...names(false).map((use) => use.title), ...tested].join(","), module: names(true).map((use) => use.entry.name).join(",") };
  }

  const row = (use) => [el("a.name", { href: Route.href("names", params([use])) }, use.title), badge(use), inWords(use, stretches(use))];

  return { link, standing, card, params, row };
})();
