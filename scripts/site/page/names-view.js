// The view "Errors": from an error, code or a name to the releases that have each name in it.
//
// What was pasted stays in this tab's memory. The URL gets only the names that the index has.
"use strict";

const NamesView = (() => {
  const { el, fill, prose, table, count, listed, quoted } = Dom;
  const { notice, card, manual } = Widgets;
  const EXAMPLES = ["jax.tree_map", "jnp.product", "jax.random.KeyArray", "flax.optim", "np.float"];
  const LONGEST_TEXT = 1_000_000;
  const MOST_CARDS = 12;
  const LISTED = 8;
  const pastes = new Map();
  let input, result, entered;

  function mount(main) {
    const placeholder = "AttributeError: module 'jax' has no attribute 'tree_map'";
    input = Widgets.textInput("name", { rows: 4, placeholder, "aria-label": "An error, some code, or a name" }, "textarea");
    const tries = el("span.small", "Try ", Dom.series(EXAMPLES.map((name) => NameCard.link(name)), "or"), ".");
    const form = el("form.paste", { role: "search" }, input, el("div.bar", tries, el("button.primary", "Look it up")));
    input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    });
    Route.watch(form, (_, how) => {
      entered = { text: input.value, how };
      Route.redraw();
    });
    result = el("div", { id: "answer" });
    fill(main, el("div.narrow", Widgets.heading("What does this error mean?",
      "Paste an error, some code or one name, to see which releases have each name and what replaces it. Nothing that you paste leaves this page."),
    form, result));
  }

  const distinct = (uses) => [...new Map(uses.map((use) => [use.title ?? use.missing ?? use.uncovered, use])).values()];

  /** Returns the `uses` in a text, whether it `isError`, and for one name also its neighbours. */
  async function read(pasted) {
    const text = Errors.cleaned(pasted.slice(-LONGEST_TEXT)).trim();
    const raised = await Errors.uses(text);
    if (raised.length || Errors.isLog(text)) return { uses: distinct(raised), isError: true };
    const uses = distinct(await Code.uses(text));
    const isWords = /^[\w .-]{1,120}(\(.*)?$/.test(text) && !/\bimport\b/.test(text) && text.split(/\s+/).length < 5;
    if (!isWords || uses.length > 1 || uses[0]?.uncovered || Code.testedModules().includes(text)) {
      const bare = !uses.length && Code.testedModules().includes(text) && [await Search.dotted(text)];
      return { uses: bare || uses };
    }
    const { match, others, similar } = await Search.typed(text);
    const found = uses[0]?.entry ? uses[0] : match ?? uses[0];
    const foreign = !found && /^\w+(\.\w+)+/.test(text) && !others.length && { uncovered: text.split(".")[0] };
    return { uses: [found || foreign || { missing: text }], others, similar: found?.entry || foreign ? [] : similar };
  }

  /** A link has a list of names. One that was written by hand may have any text. */
  async function readLink(params) {
    const [names, modules] = ["q", "module"].map((name) => params.get(name) ?? "");
    const isList = /^[\w.()=-]+(,[\w.()=-]+)*$/.test(names);
    const parts = [...(isList ? names.split(",") : [names]), ...modules.split(",").map((name) => name && `import ${name}`)].filter(Boolean).slice(0, 200);
    const found = await Promise.all(parts.map(async (part) => {
      const reading = await read(part);
      const keywords = reading.uses.filter((use) => use.title === part && use.keyword);
      return keywords.length ? { uses: keywords } : reading;
    }));
    return { text: parts.join("\n"), ...(found.length === 1 ? found[0] : { uses: distinct(found.flatMap((each) => each.uses)) }) };
  }

  function list(id, title, uses = []) {
    const part = (some) => table(["Name", "Now", "In releases"], some.map(NameCard.row));
    const rest = uses.length > LISTED && el("details", el("summary", `${uses.length - LISTED} more`), part(uses.slice(LISTED)));
    return uses.length && el("div.names", card(id, title, part(uses.slice(0, LISTED)), rest));
  }

  function explain(isAnswered) {
    const machine = Machines.of(Machines.visitorsSystem(), "cpu");
    return card("explain", isAnswered ? "For the whole diagnosis" : "Ask jaxlock on your machine",
      el("p", prose("Save the error as `error.log`. The command also knows about drivers, CUDA, changed behaviour and packages that conflict, and says whose code is at fault.")),
      Widgets.command(Commands.withJaxlock(machine, "jaxlock explain error.log")),
      el("p.small", prose("If that cannot tell either, `jaxlock doctor -- COMMAND` tries changes of packages until your command passes. "),
        "The manual has more on ", manual("diagnosis", "explaining"), " and ", manual("repair", "repairing"), "."));
  }

  function notFound({ missing, uncovered }, packages) {
    if (missing) return notice(`No release is known to have ${quoted(missing)}. It may be misspelt, or be one of the names that are not indexed: most members of classes, and the insides of Pallas and MLIR.`);
    const tested = Code.testedModules().includes(uncovered) && [" ", el("a", { href: Route.href("matrix", { filter: uncovered }) }, "See which of its releases work with which JAX"), "."];
    const covered = listed(packages.filter((each) => !each.only).map((each) => each.name));
    return notice(`The package ${quoted(uncovered)} is not covered. This page knows the names of ${covered}.`, tested);
  }

  function titleOf(uses, isError) {
    const known = uses.filter((use) => use.entry);
    if (known.length === 1) return `${known[0].title}: ${NameCard.standing(known[0])[1]}`;
    if (known.length) {
      const words = [...Map.groupBy(known, (use) => NameCard.standing(use)[1])].map(([word, some]) => `${some.length} ${word}`);
      return `${count(known.length, "name")}: ${listed(words)}`;
    }
    if (uses.length) return uses.some((use) => use.missing) ? "No such name" : "That package is not covered";
    return isError ? "This page cannot explain that error" : "No name of JAX or its libraries is in that text";
  }

  function drawn({ uses, isError, others, similar }, packages) {
    const order = ["removed", "deprecated", "unknown", "present"];
    const place = (use) => order.indexOf(NameCard.standing(use)[1]);
    const known = uses.filter((use) => use.entry).sort((a, b) => (isError ? 0 : place(a) - place(b)));
    const full = known.filter((use) => isError || known.length < 3 || place(use) < 2).slice(0, MOST_CARDS);
    const title = titleOf([...known, ...uses.filter((use) => !use.entry)], isError);
    const isAnswered = known.some((use) => /[lw]/.test(use.states));
    return [title, [
      el(known.length === 1 ? "h2.unseen" : "h2", { tabindex: -1 }, title),
      !uses.length && el("p", "It answers errors about a name, module, argument or flag that a release lacks."),
      full.map((use) => NameCard.card(use, isError)),
      uses.filter((use) => !use.entry).slice(0, LISTED).map((use) => notFound(use, packages)),
      list("rest", full.length ? "The other names" : "The names", known.filter((use) => !full.includes(use))),
      list("others", "The same name elsewhere", others?.toSorted((a, b) => place(b) - place(a))),
      list("similar", "Names that begin alike", similar?.slice(0, 5 * LISTED)),
      (isError || !uses.length) && explain(isAnswered),
    ]];
  }

  async function answer(params) {
    const [typed, kept] = [entered, pastes.get(location.hash)];
    entered = null;
    const text = typed?.text ?? kept;
    const [reading, { packages }] = await Promise.all([text === undefined ? readLink(params) : read(text), Data.load("names/index")]);
    return () => {
      const shown = text ?? reading.text;
      if (!typed && input.value !== shown) input.value = shown;
      Route.record("names", NameCard.params(reading.uses), typed?.how ?? { replace: true });
      pastes.set(location.hash, shown);
      const [title, parts] = shown.trim() ? drawn(reading, packages) : ["What does this error mean?", []];
      fill(result, parts);
      return title;
    };
  }

  return { mount, answer };
})();
