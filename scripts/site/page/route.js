// The page's whole state is its fragment: #VIEW?name=value.
"use strict";

const Route = (() => {
  const TYPING_PAUSE_MS = 250;
  const remembered = new Map();
  let redraw = () => {};
  let lastRun = null;
  let usesKeys = false;

  function current() {
    const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
    return { view: view || "install", params: new URLSearchParams(query) };
  }

  function href(view, params = {}) {
    const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
    return query ? `#${view}?${query.replaceAll("%2C", ",")}` : `#${view}`;
  }

  /** Puts a state into the history. Changes with the same `run` share one entry. */
  function record(view, params, { run = null, replace = false, state = null } = {}) {
    const next = href(view, params);
    if (next === location.hash) return;
    const continues = run && lastRun === run + location.hash;
    lastRun = run && run + next;
    history[replace || continues ? "replaceState" : "pushState"](state, "", next);
  }

  function go(view, params, how) {
    record(view, params, how);
    redraw();
  }

  /** Calls `changed` after a choice or Enter, and after a pause in typing. */
  function watch(form, changed) {
    let timer;
    const isText = (control) => control.matches("textarea, [type=text]");
    const now = (control) => {
      clearTimeout(timer);
      const isRun = isText(control) || (usesKeys && control.type !== "checkbox");
      if (form.isConnected) changed(control, { run: isRun ? `${control.name}#${control.id}` : null });
    };
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      now(form.querySelector("textarea, [type=text]"));
    });
    form.addEventListener("input", ({ target }) => {
      clearTimeout(timer);
      if (isText(target)) timer = setTimeout(now, TYPING_PAUSE_MS, target);
    });
    form.addEventListener("change", ({ target }) => isText(target) || now(target));
    addEventListener("hashchange", () => clearTimeout(timer));
  }

  function start(show) {
    redraw = show;
    addEventListener("keydown", () => { usesKeys = true; }, true);
    addEventListener("pointerdown", () => { [usesKeys, lastRun] = [false, null]; }, true);
    addEventListener("hashchange", show);
    show();
  }

  /** `remembered` has each view's last parameters, so that a visitor can leave it and come back. */
  return { current, href, record, go, watch, start, remembered, redraw: () => redraw() };
})();
