// The view "Changes": the results, names, arguments, options and flags that differ between two releases.
"use strict";

const ChangesView = (() => {
  const { el, fill, prose, count, quoted } = Dom;
  const { card, notice, option, manual } = Widgets;
  const { compare } = Versions;
  const EFFECTS = { values: "Other values", random: "Random numbers", types: "Other types", speed: "Speed", error: "New error" };
  const SHOWN_FUNCTIONS = 4;
  let from, to, filter, result;

  function mount(main) {
    [from, to] = ["from", "to"].map((id) => el("select", { id }));
    filter = Widgets.textInput("filter", { placeholder: "As in random, or jnp.clip" });
    const field = (label, control) => el("div.field", el("label", { for: control.id }, label), control);
    const form = el("form.panel.fields", field("From JAX", from), field("To JAX", to), field("Only what mentions", filter));
    Route.watch(form, (_, how) => Route.go("changes", { from: from.value, to: to.value, filter: filter.value }, how));
    result = el("div", { id: "answer" });
    fill(main, Widgets.heading("What changes between two releases?",
      prose("What was measured to differ, by running each release. `jaxlock migrate` finds what concerns your own code, and rewrites what it can.")), form, result);
  }

  /** As `Behaviour.lies_between`. A measured change may have come in any release after `lastOld`. */
  function liesBetween(change, old, next) {
    const [first, last] = [old[change.package], next[change.package]];
    if (!first || !last || compare(first, change.since) >= 0) return false;
    if (!change.lastOld) return compare(change.since, last) <= 0;
    const isUndone = change.undoneIn && compare(last, change.undoneIn) >= 0;
    return compare(change.undoes ?? "0", first) <= 0 && compare(last, first) > 0 && compare(last, change.lastOld) > 0 && !isUndone;
  }

  /** Returns the names that go from one of the states `before` to the state `after`. */
  function moved(byHistory, first, last, before, after) {
    return Object.entries(byHistory).flatMap(([history, names]) => {
      const states = Versions.states(history);
      return before.includes(states[first]) && states[last] === after ? names.split(" ") : [];
    }).sort();
  }

  function resultItem(change, newest) {
    const { names, summary, lastOld, since, setting, settingUpTo, advice, example } = change;
    const [shown, hidden] = [names.slice(0, SHOWN_FUNCTIONS), names.slice(SHOWN_FUNCTIONS)];
    const restores = settingUpTo && compare(newest, settingUpTo) <= 0 && `\`${setting}\` restores the old behaviour. `;
    return el("li.fault.change",
      el("div.tags", el("strong", `${change.package} ${since}`), el("small", EFFECTS[change.effect])),
      el("div", el("p", lastOld ? [Dom.series(shown.map((name) => el("code", name))), names.length > 1 ? ` ${hidden.length ? `and ${hidden.length} more ` : ""}each ` : " "] : "", `${summary}.`),
        el("p.small", restores && prose(restores), advice && prose(advice), example && ["For example, ", example, "."], hidden.length && lastOld && ` The others: ${hidden.join(", ")}.`)));
  }

  /** Returns the names in one row for each module. */
  function byModule(names) {
    const moduleOf = (name) => name.replace(/\(.*/, "").split(".").slice(0, -1).join(".");
    const rows = [...Map.groupBy(names, moduleOf)].sort(([a], [b]) => a.localeCompare(b)).map(([module, own]) => [
      module && el("dt.name", module),
      el(module ? "dd" : "dd.whole", own.map((name) => [NameCard.link(name, name.slice(module ? module.length + 1 : 0)), " "])),
    ]);
    return el("dl.by-module", rows);
  }

  /** The other names are many, so they load only when they are asked for. */
  function others(first, last, matches) {
    const body = el("div");
    const details = el("details.card", { id: "other-names" }, el("summary", "Removed names and arguments of internal and experimental modules"), body);
    details.addEventListener("toggle", () => Data.load("changes/others").then(
      (all) => moved(all, first, last, "hw", "l").filter(matches)).then(
      (names) => fill(body, names.length ? byModule(names) : el("p", "There is none.")),
      (error) => fill(body, notice(error.message, " Reload the page."))));
    return details;
  }

  function compared(data, old, next, words) {
    const [first, last] = [old, next].map((version) => data.releases.indexOf(version));
    const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
    const versions = (jax) => ({ ...(data.beside[old] && data.beside[next] && data.beside[jax]), jax });
    const results = data.results.filter((x) => liesBetween(x, versions(old), versions(next)) && matches(`${x.names} ${x.summary}`))
      .sort((a, b) => (b.package === "jax") - (a.package === "jax") || Boolean(a.lastOld) - Boolean(b.lastOld) || compare(b.since, a.since));
    const gone = moved(data.names, first, last, "hw", "l").filter(matches);
    const jaxlibs = [first, last].map((place) => data.measuredJaxlibs.indexOf(data.jaxlibs[place]));
    const items = (some) => el("ul.plain", some.map((each) => resultItem(each, next)));
    const names = (id, title, about, some) => ({ id, title, about, size: some.length, body: byModule(some) });
    const [ordinary, special] = [results.filter((x) => x.alters), results.filter((x) => !x.alters)];
    const parts = [
      { id: "numbers", title: "Changed numbers", about: "Ordinary code gives other results, with no error.", size: ordinary.length, body: items(ordinary) },
      names("names", "Removed names", "These are the ones that ordinary programs use. Click one to see what replaces it.", gone.filter((x) => x.includes(".") && !x.includes("("))),
      names("arguments", "Removed arguments", "The function is still there, and refuses this keyword.", gone.filter((x) => x.includes("("))),
      names("options", "Removed options", "`jax.config.update` refuses these.", gone.filter((x) => !x.includes("."))),
      jaxlibs.includes(-1)
        ? { id: "flags", title: "Removed XLA flags", about: `Flags were measured only from jaxlib ${data.measuredJaxlibs[0]} on, and only where PyPI has it.` }
        : names("flags", "Removed XLA flags", "With one of these in `XLA_FLAGS`, the program aborts.", moved(data.flags, ...jaxlibs, "h", "l").filter(matches)),
      names("deprecated", "Newly deprecated", "These still work, and warn.", moved(data.names, first, last, "h", "w").filter(matches)),
      { id: "behaviour", title: "Other changes", about: "Types, errors, and results for special inputs.", size: special.length, body: items(special) },
    ];
    const total = ({ id, title, size }) => {
      const button = el("button", { type: "button", disabled: size === 0 ? "" : null }, el("strong", String(size ?? "?")), el("span", title));
      button.addEventListener("click", () => document.getElementById(id).scrollIntoView());
      return button;
    };
    const libraries = Object.keys(versions(old)).filter((name) => versions(next)[name] && name !== "jax")
      .map((name) => `${name} ${Versions.range(versions(old)[name], versions(next)[name])}`);
    const shown = (part) => part.size !== 0 && card(part.id, part.size ? `${part.title} (${part.size})` : part.title, el("p.small", prose(part.about)), part.body);
    return [
      el("div.totals", parts.map(total)),
      el("p.small", libraries.length && `Results also cover the libraries that jaxlock installs with each: ${Dom.listed(libraries)}. `,
        "They were measured on the CPU, and ", manual("changes#what-is-not-covered", "some functions are not covered"), "."),
      parts.map(shown), others(first, last, matches),
    ];
  }

  async function answer(params) {
    const data = await Data.load("changes/main");
    const asked = [params.get("from") ?? Data.lines[1].version, params.get("to") ?? Data.lines[0].version];
    const found = asked.map((name) => (data.releases.includes(name) ? name : Versions.jaxNamed(name)?.version));
    const text = params.get("filter") ?? "";
    const words = text.toLowerCase().split(/\s+/).filter(Boolean).map((word) => word.replace(/^\w+(?=\.)/, (short) => Search.CUSTOMARY.get(short) ?? short));
    return () => {
      [from, to].forEach((list, i) => {
        if (!list.firstChild) fill(list, data.releases.toReversed().map((version) => option(version)));
        list.value = found[i] ?? Data.lines[0].version;
      });
      if (filter.value !== text) filter.value = text;
      if (found.includes(undefined)) {
        fill(result, notice(`This link names the release ${quoted(asked[found.indexOf(undefined)])}, which this page does not have.`));
        return "No such release";
      }
      const [old, next] = found.toSorted(compare);
      const steps = data.releases.indexOf(next) - data.releases.indexOf(old);
      const title = steps ? `From jax ${old} to ${next}` : "Choose two different releases";
      fill(result, el("h2", { tabindex: -1 }, title, steps && el("small", ` ${count(steps, "release")} later`)),
        old !== found[0] && el("p", "This is the upgrade. Going back undoes these changes, and loses what was added."),
        steps && compared(data, old, next, words));
      return title;
    };
  }

  return { mount, answer };
})();
