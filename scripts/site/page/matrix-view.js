// The view "Libraries": every library against every line. A cell opens its releases and errors.
"use strict";

const MatrixView = (() => {
  const { el, fill, notice, count, quoted } = Dom;
  const { mark, range, failure, cellHref } = Verdicts;
  const STEPS = new Map([["ArrowLeft", [0, -1]], ["ArrowRight", [0, 1]], ["ArrowUp", [-1, 0]], ["ArrowDown", [1, 0]]]);
  let problem, scroller, dialog;

  function mount(main) {
    problem = el("div");
    scroller = el("div.matrix", { role: "region", "aria-label": "Libraries against lines of JAX" });
    scroller.addEventListener("keydown", move);
    scroller.addEventListener("focusin", (event) => event.target.matches("td a") && makeTabStop(event.target));
    dialog = el("dialog", { "aria-labelledby": "cell-title" });
    dialog.addEventListener("cancel", (event) => {
      event.preventDefault();
      close();
    });
    dialog.addEventListener("click", (event) => event.target === dialog && close());
    const legend = el("ul.legend",
      el("li", mark("passed"), " ran and passed"),
      el("li", mark("inferred"), " not run, between two that passed"),
      el("li", mark("failed"), " the next release, whose error the cell opens"));
    fill(main, el("h1", { tabindex: -1 }, "Libraries on each line of JAX"),
      el("p.lead", "Measured on the CPU of Linux x86-64. Open a cell for its releases and errors. The arrow keys move between cells."),
      legend, problem, scroller, dialog);
  }

  const close = () => Route.go("matrix", {});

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
    const rows = [...scroller.querySelectorAll("tr")];
    const links = rows.flatMap((row, y) => [...row.cells].map((cell, x) => ({
      link: cell.querySelector("a"), y: y - from.parentElement.rowIndex, x: x - from.cellIndex,
    })));
    const ahead = links.filter(({ link, x, y }) => link && Math.sign(x) === right && Math.sign(y) === down);
    ahead.at(down + right > 0 ? 0 : -1)?.link.focus();
  }

  function cell(row, line) {
    const found = row.cells[line];
    if (!found) return el("td.empty", el("span", { "aria-hidden": "true" }, "–"), el("span.unseen", "not measured"));
    const inferred = found.untested && mark("inferred", `${found.untested} between`);
    const ends = [...new Set([found.oldest, found.newest])].filter(Boolean);
    const working = ends.map((version) => mark(found.stale ? "inferred" : "passed", version));
    const shown = found.newest
      ? [working[0], inferred, working[1], found.after && mark("failed", found.after)]
      : mark("none");
    const href = cellHref(row.name, line, row.target);
    return el("td", el("a", { href, tabindex: -1, "aria-haspopup": "dialog" }, shown));
  }

  function table(matrix) {
    const lines = Data.lines.map((line) => line.version);
    const part = (title, guest) => {
      const rows = matrix.filter((row) => row.guest === guest).map((row) => el("tr",
        el("th", { scope: "row" }, row.name, row.beside && el("small.remark", `beside ${row.beside}`)),
        lines.map((line) => cell(row, line))));
      const heading = el("tr.part", el("th", { scope: "rowgroup", colspan: lines.length + 1 }, el("span", title)));
      return rows.length && el("tbody", heading, rows);
    };
    const head = el("tr", el("th", { scope: "col" }, "JAX"), lines.map((line) => el("th", { scope: "col" }, line)));
    return el("table", el("thead", head),
      part("In the locks: the range that works", false), part("To add: the newest that works", true));
  }

  async function details(row, line) {
    const { name, guest, target } = row;
    const found = (await Data.load(`libraries/${name}`))[target][line];
    const errors = found.failed.length ? await Verdicts.errors(name, line, target) : {};
    const edges = [found.after, found.before].filter(Boolean);
    const others = found.failed.filter((version) => !edges.includes(version)).reverse();
    const releases = ["passed", "inferred", "failed"]
      .flatMap((kind) => found[kind].map((version) => ({ kind, version })))
      .sort((one, other) => Verdicts.compare(one.version, other.version));
    const hardware = `${target}-linux-64`;
    const title = `${name} on jax ${line}${row.beside ? `, beside ${row.beside}` : ""}`;
    const button = el("button", { type: "button" }, "Close");
    button.addEventListener("click", close);
    const content = el("div.sheet",
      el("div.bar", el("h2", { id: "cell-title" }, title), button),
      el("p", summary(row, found), found.newest && [" ",
        el("a", { href: Route.href("install", { jax: line, library: name, hardware }) }, "Get the commands"), "."]),
      edges.length && [el("h3", found.newest ? "Beyond the edge" : "Why none works"),
        edges.map((version) => failure(name, version, errors[version]))],
      releases.length && [el("h3", "Releases"), el("ul.marks", releases.map((x) => el("li", mark(x.kind, x.version))))],
      found.undeclared.length && el("p.small", `Installers refuse these, since their metadata or JAX's forbids the pair: ${found.undeclared.join(", ")}.`),
      others.length && el("details", el("summary", count(others.length, "more failure")),
        others.map((version) => failure(name, version, errors[version]))),
      el("p.small", `Measured on ${found.date}, on the CPU of Linux x86-64.`, guest && found.newest && " Older releases were not measured."));
    return { title, content };
  }

  function summary({ guest }, found) {
    if (!found.newest) return found.failed.length ? "No release that was tried works." : "No release installs on this line's Python.";
    const last = found.after ? "" : " No later release existed for this line's Python.";
    if (!guest) return `The working range is ${range(found)}: ${found.tested} tested and ${found.untested} inferred. The lock has ${found.locked}. That and the ends passed the whole smoke suite, and any others only this library's own smoke tests.${last}`;
    const lock = found.stale ? " That was beside an earlier lock of this line." : "";
    return `${found.newest} is the newest release that passed with no pin moved.${lock}${last}`;
  }

  async function answer(params) {
    const matrix = await Data.load("matrix");
    const [name, line, target] = [params.get("library") ?? "", params.get("line") ?? "", params.get("beside") ?? "cpu"];
    const row = matrix.find((x) => x.name === name && x.target === target && Object.hasOwn(x.cells, line));
    const opened = row && await details(row, line);
    return () => {
      if (!scroller.firstChild) {
        fill(scroller, table(matrix));
        makeTabStop(scroller.querySelector("td a"));
      }
      const isStale = !row && (name || line);
      fill(problem, isStale && notice(`This link names ${quoted(name)} on the line ${quoted(line)}, which the table does not have.`));
      dialog.close();
      if (!opened) return "Libraries on each line";
      // The dialog gives the focus back to this cell when it closes.
      [...scroller.querySelectorAll("td a")].find((link) => link.hash === cellHref(name, line, target)).focus();
      fill(dialog, opened.content);
      dialog.showModal();
      return opened.title;
    };
  }

  return { mount, answer };
})();
