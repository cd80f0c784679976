// Makes elements. A string always becomes text, never markup.
"use strict";

const Dom = (() => {
  function nodes(children) {
    return children.flat(Infinity).filter(Boolean).map((child) => {
      if (child instanceof Node) return child;
      const text = document.createTextNode("");
      text.textContent = child;
      return text;
    });
  }

  /** `el("p.note", {id: "x"}, "text", child)`. The attributes are optional. */
  function el(selector, ...rest) {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElement(tag);
    if (classes.length) element.className = classes.join(" ");
    const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
    for (const [name, value] of Object.entries(attributes)) {
      if (value !== null && value !== undefined) element.setAttribute(name, value);
    }
    element.append(...nodes(rest));
    return element;
  }

  const fill = (element, ...children) => element.replaceChildren(...nodes(children));

  /** Returns a sentence in which `backticks` are code. */
  const prose = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", part) : part));

  /** The first cell of each row is its heading. */
  function table(headings, rows) {
    const row = ([first, ...others]) =>
      el("tr", el("th", { scope: "row" }, first), others.map((cell) => el("td", cell)));
    const head = el("tr", headings.map((heading) => el("th", { scope: "col" }, heading)));
    return el("table", el("thead", head), el("tbody", rows.map(row)));
  }

  const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

  /** Returns texts or elements as "a, b and c". */
  const series = (items, word = "and") =>
    items.flatMap((item, i) => (i ? [i < items.length - 1 ? ", " : ` ${word} `, item] : [item]));

  const listed = (texts, word) => series(texts, word).join("");

  /** Quotes something from the URL, which may be of any length. */
  const quoted = (text) => `“${text.length > 60 ? `${text.slice(0, 60)}…` : text}”`;

  return { el, fill, prose, table, count, series, listed, quoted };
})();
