// The view "Libraries": every library against every line. A cell opens its releases and errors.
"use strict";

const MatrixView = (() => {
  const { el, fill, count, quoted } = Dom;
  const { mark, notice, failure } = Widgets;
  const STEPS = new Map([["ArrowLeft", [0, -1]], ["ArrowRight", [0, 1]], ["ArrowUp", [-1, 0]], ["ArrowDown", [1, 0]]]);
  const KINDS = {
    good: ["\xa0", "Its newest release works"],
    partial: ["↓", "Only older releases work"],
    bad: ["✕", "No release works"],
    unknown: ["–", "Not tested"],
  };
  let filter, problem, scroller, dialog;

  const cellParams = (library, line, target) => ({ library, line, beside: target === "cpu" ? null : target });

  function mount(main) {
    filter = Widgets.textInput("filter", { placeholder: "Filter libraries", "aria-label": "Show only these libraries" });
    const form = el("form", { role: "search" }, filter);
    Route.watch(form, (_, how) => Route.go("matrix", { filter: filter.value }, how));
    problem = el("div");
    scroller = el("div.matrix", { role: "region", "aria-label": "Libraries against releases of JAX" });
    scroller.addEventListener("keydown", move);
    scroller.addEventListener("click", open);
    scroller.addEventListener("focusin", (event) => event.target.matches("td a") && makeTabStop(event.target));
    dialog = el("dialog", { "aria-labelledby": "cell-title" });
    dialog.addEventListener("cancel", (event) => {
      event.preventDefault();
      close();
    });
    dialog.addEventListener("click", (event) => event.target === dialog && close());
    const legend = el("ul.legend", Object.entries(KINDS).map(([kind, [sign, text]]) => el("li", el(`span.swatch.${kind}`, { "aria-hidden": "true" }, sign), text)),
      el("li", el("span.swatch", { "aria-hidden": "true" }, "≈"), "Inferred, not run"));
    fill(main, Widgets.heading("Which library works with which JAX?",
      "The releases that install and pass our tests, on the CPU of Linux x86-64. Click a cell to see why the next release fails."),
    el("div.toolbar", form, legend), problem, scroller, dialog);
  }

  function open(event) {
    const link = event.target.closest("td a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const params = Object.fromEntries(new URLSearchParams(link.hash.split("?")[1]));
    Route.go("matrix", { ...params, filter: filter.value }, { state: "from the table" });
  }

  /** Closing takes back the step that opened it, so that Back does not open it again. */
  function close() {
    if (history.state === "from the table") history.back();
    else Route.go("matrix", { filter: filter.value }, { replace: true });
  }

  /** The table is one stop for Tab, since it has hundreds of links. */
  function makeTabStop(link) {
    scroller.querySelector('a[tabindex="0"]')?.setAttribute("tabindex", -1);
    link?.setAttribute("tabindex", 0);
  }

  function move(event) {
    const from = event.target.closest("td");
    if (!from || !STEPS.has(event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, right] = STEPS.get(event.key);
    const links = [...scroller.querySelectorAll("tr:not([hidden]) td a")].filter((link) => {
      const cell = link.parentElement;
      return Math.sign(cell.cellIndex - from.cellIndex) === right && Math.sign(cell.parentElement.rowIndex - from.parentElement.rowIndex) === down;
    });
    links.at(down + right > 0 ? 0 : -1)?.focus();
  }

  function cell(row, line) {
    const found = row.cells[line];
    if (!found) return el("td.unknown", el("span", { "aria-hidden": "true" }, "–"), el("span.unseen", "not tested"));
    const kind = found.newest ? (found.latest ? "good" : "partial") : "bad";
    const range = Versions.range(found.oldest, found.newest);
    const end = (version) => (found.notRun.includes(version) ? "≈" : "") + version.replace(/(?<=dev)\d+/, "");
    const newest = el("span", found.newest ? [kind === "partial" && "↓", end(found.newest)] : "✕ none");
    const shown = range === found.newest ? newest : [el("span.from", `${end(found.oldest)} to`), newest];
    const label = `${row.name} on jax ${line}: ${range ?? "none"}. ${KINDS[kind][1]}.${found.notRun.length ? ` Not run: ${found.notRun}.` : ""}`;
    const href = Route.href("matrix", cellParams(row.name, line, row.target));
    const link = el("a", { href, tabindex: -1, "aria-haspopup": "dialog", "aria-label": label, title: label }, shown);
    return el(`td.${kind}`, link);
  }

  function table(matrix) {
    const lines = Data.lines.map((line) => line.version);
    const part = (title, guest) => {
      const rows = matrix.filter((row) => row.guest === guest).map((row) => el("tr", { "data-name": row.name },
        el("th", { scope: "row" }, row.name, row.beside && el("small", ` + ${row.beside}`)),
        lines.map((line) => cell(row, line))));
      return el("tbody", el("tr.part", el("th", { scope: "rowgroup", colspan: lines.length + 1 }, el("span", title))), rows);
    };
    const head = el("tr", el("th", { scope: "col" }, "JAX release"), lines.map((line) => el("th", { scope: "col" }, line)));
    return el("table", el("thead", head), part("In every install: the range that works", false), part("To add: the newest release that works", true));
  }

  /** Returns whether any row is left. */
  function showOnly(text) {
    const words = text.toLowerCase().replaceAll("_", "-").split(/[\s,]+/).filter(Boolean);
    for (const row of scroller.querySelectorAll("[data-name]")) row.hidden = words.length && !words.some((word) => row.dataset.name.includes(word));
    for (const part of scroller.querySelectorAll("tbody")) part.hidden = !part.querySelector("[data-name]:not([hidden])");
    const first = scroller.querySelector("tr:not([hidden]) td a");
    if (!scroller.querySelector('tr:not([hidden]) a[tabindex="0"]')) makeTabStop(first);
    return Boolean(first);
  }

  /** The visitor's earlier choices stay, and the library joins them. */
  function installHref({ name, guest, target }, line, hardware) {
    const before = Route.remembered.get("install") ?? {};
    const own = target === "cpu" ? hardware ?? before.hardware : `${target}-linux-64`;
    const { choice } = Choice.read(new URLSearchParams(Object.entries({ ...before, hardware: own, jax: line }).filter(([, x]) => x)));
    const rest = Choice.without(choice, name);
    return (version) => Choice.href(guest ? { ...rest, libraries: [...rest.libraries, name] } : Choice.keeping({ ...rest, keep: name }, version));
  }

  function summary({ guest }, found) {
    if (!found.newest) return found.failed.length ? "No release that was tried works." : "No release installs on the Python that goes with this JAX.";
    const last = found.latest ? " No later release existed for the Python that goes with this JAX." : "";
    if (!guest) return `${Versions.range(found.oldest, found.newest)} can be installed, and jaxlock takes ${found.locked} unless you choose another.${last}`;
    const older = found.notRun.length ? " Other packages of the install have changed since." : "";
    return `${found.newest} is the newest release that passed its test. Older ones were not run.${older}${last}`;
  }

  async function details(row, line, hardware) {
    const { name, target } = row;
    const found = (await Data.load(`libraries/${name}`))[target][line];
    const errors = found.failed.length ? await Data.load(`errors/${name}/${line}-${target}`) : {};
    const edges = [found.after, found.before].filter(Boolean);
    const others = found.failed.filter((version) => !edges.includes(version)).reverse();
    const href = installHref(row, line, hardware);
    const offered = (versions, kind) => versions.filter((x) => !Object.hasOwn(found.refused, x)).map((x) => el("li", el("a.plain", { href: href(x) }, mark(kind, x))));
    const refused = [...Map.groupBy(Object.keys(found.refused), (version) => found.refused[version])];
    const group = (label, items) => items.length && [el("h3", label), el("ul.marks", items)];
    const title = `${name} with jax ${line}${row.beside ? ` and ${row.beside}` : ""}`;
    const button = el("button", { type: "button" }, "Close");
    button.addEventListener("click", close);
    const content = el("div.sheet",
      el("div.bar", el("h2", { id: "cell-title" }, title), button),
      el("p", summary(row, found), found.newest && [" ", el("a", { id: "get", href: href(null) }, "Get the command"), "."]),
      group("Passed on the CPU of Linux x86-64", offered(found.passed, "good")),
      group("Not run, but between two that passed", offered(found.inferred, "inferred")),
      refused.map(([why, versions]) => el("div.refused", el("h3", "Installers refuse these"),
        el("ul.marks", versions.map((x) => el("li", mark("partial", x)))), el("p.small", `Each lies in the range that runs, but ${why}.`))),
      edges.length && [el("h3", found.newest ? "Why the range ends" : "Why none works"), edges.map((version) => failure(name, version, errors[version]))],
      others.length && el("details", el("summary", count(others.length, "more failure")), others.map((version) => failure(name, version, errors[version]))),
      el("p.small", `Measured on ${found.date}. `, Widgets.manual("compatibility", "How it was measured"), "."));
    return { title, content };
  }

  async function answer(params) {
    const matrix = await Data.load("matrix");
    const [name, line, target] = [params.get("library") ?? "", params.get("line") ?? "", params.get("beside") ?? "cpu"];
    const row = matrix.find((x) => x.name === name && x.target === target && Object.hasOwn(x.cells, line));
    const opened = row && await details(row, line, params.get("hardware"));
    const words = params.get("filter") ?? "";
    return () => {
      if (!scroller.firstChild) fill(scroller, table(matrix));
      if (filter.value !== words) filter.value = words;
      const isEmpty = !showOnly(words);
      fill(problem,
        !row && (name || line) && notice(`This link names ${quoted(name)} with jax ${quoted(line)}, which the table does not have.`),
        isEmpty && notice(`No tested library matches ${quoted(words)}. `, Dom.prose("`jaxlock add NAME` finds a release of any package that suits your JAX.")));
      dialog.close();
      if (!opened) return "Which library works with which JAX?";
      // The dialog gives the focus back to this cell when it closes.
      const href = Route.href("matrix", cellParams(name, line, target));
      [...scroller.querySelectorAll("td a")].find((link) => link.hash === href).focus();
      fill(dialog, opened.content);
      dialog.showModal();
      return opened.title;
    };
  }

  return { mount, answer, kept: ["filter"] };
})();
