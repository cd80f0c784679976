// The controls and marks that several views share.
"use strict";

const Widgets = (() => {
  const { el } = Dom;
  const SHOWN_RELEASES = 7;
  /** Each kind has a sign of its own, besides its colour. */
  const SIGNS = { good: "✓", partial: "!", bad: "✕", inferred: "≈", unknown: "?", info: "i" };

  const sign = (kind) => el(`span.sign.${kind}`, { "aria-hidden": "true" }, SIGNS[kind]);
  const mark = (kind, text) => el(`span.mark.${kind}`, el("span", { "aria-hidden": "true" }, `${SIGNS[kind]} `), text);
  const fact = (kind, ...text) => el("li.fact", { "data-kind": kind }, sign(kind), el("div", text));
  const notice = (...children) => el("p.notice", { role: "alert" }, children);
  const card = (id, title, ...children) => el("section.card", { id }, el("h3", title), children);
  const manual = (page, ...text) => el("a", { href: `manual/${page.replace(/(?=#)|$/, ".html")}` }, text);
  const heading = (title, ...lead) => el("div.heading", el("h1", { tabindex: -1 }, title), el("p.lead", lead));
  const option = (value, label = value) => el("option", { value }, label);

  function textInput(id, attributes, tag = "input") {
    const plain = { autocomplete: "off", autocapitalize: "off", autocorrect: "off", spellcheck: "false" };
    return el(tag, { id, type: tag === "input" ? "text" : null, ...plain, ...attributes });
  }

  function tile(name, value, title, detail, type = "radio") {
    return el("label.tile", el("input", { type, name, value }), el("span", title), detail && el("small", detail));
  }

  /** Returns one row of a form: a name, and the controls that it stands for. */
  function row(id, title, ...controls) {
    const name = el("span.row-name", { id: `${id}-name` }, title);
    return el("div.row", { id, role: "group", "aria-labelledby": name.id }, name, el("div.row-body", controls));
  }

  /** Returns tiles for the newest lines and a list of the rest, as one control named `jax`. */
  function releasePicker(...first) {
    const shown = Data.lines.slice(0, SHOWN_RELEASES);
    const others = Data.catalog.releases.filter((x) => !shown.includes(x));
    const group = (label, kind) => el("optgroup", { label }, others.filter((x) => x.kind === kind).map((x) => option(x.version)));
    const list = el("select.tile", { id: "jax", "aria-label": "Another release of JAX" }, option("", "Other"),
      group("Tested with each library", "line"), group("Tested less", "recipe"));
    const element = el("div.tiles.releases", first, shown.map((x) => tile("jax", x.version, x.version)), list);
    function set(version) {
      const radios = [...element.querySelectorAll("input")];
      for (const radio of radios) radio.checked = radio.value === version;
      list.value = others.some((x) => x.version === version) ? version : "";
      list.classList.toggle("chosen", Boolean(list.value));
    }
    return { element, set, owns: (control) => element.contains(control) };
  }

  /** A browser gives no clipboard to a page on plain HTTP. The text is then selected. */
  async function copy(button, code) {
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    document.getElementById("status").textContent = button.textContent;
    setTimeout(() => { button.textContent = "Copy"; }, 2000);
  }

  function command(text) {
    const words = (line) => line.split(/(\s)(?!&&)/).map((word) => (word.trim() ? el("span", word) : word));
    const code = el("pre", text.split(/(?<=\n)/).map((line) => el("code", words(line))));
    const button = el("button", { type: "button" }, "Copy");
    button.addEventListener("click", () => copy(button, code));
    return el("div.command", code, button);
  }

  function failure(name, version, { check, error }) {
    const verbs = new Map([["install", "does not install"], ["import", "fails on import"], ["hold", "is ruled out"]]);
    const what = verbs.get(check) ?? "fails a test";
    return el("div.failure", el("p", el("strong", `${name} ${version} `), what), el("pre", error));
  }

  return { mark, fact, notice, card, manual, heading, option, textInput, tile, row, releasePicker, command, failure };
})();
