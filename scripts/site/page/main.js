// Shows the view that the URL names.
//
// A view has `mount(main)`, which makes its controls, and `answer(params)`. That loads what it
// needs, and gives a function that draws the answer and returns its title. `kept` may name the only
// parameters that should still be there when a visitor comes back to it.
"use strict";

(() => {
  const { el, fill, quoted } = Dom;
  const views = new Map(Object.entries({
    install: InstallView, matrix: MatrixView, names: NamesView, faults: FaultsView, changes: ChangesView,
  }));
  const main = document.querySelector("main");
  const tabs = [...document.querySelectorAll(".views a")].map((link) => [link.hash.slice(1), link]);
  let mounted = null;
  let latest = 0;

  function updateTabs() {
    const { params } = Route.current();
    const kept = [...params].filter(([name]) => views.get(mounted)?.kept?.includes(name) ?? true);
    Route.remembered.set(mounted, Object.fromEntries(kept));
    for (const [name, link] of tabs) {
      link.href = Route.href(name, Route.remembered.get(name));
      link.setAttribute("aria-current", name === mounted ? "page" : "false");
    }
  }

  function problem(title, ...message) {
    mounted = null;
    fill(main, el("h1", { tabindex: -1 }, title), Widgets.notice(message));
    return title;
  }

  async function drawing({ view, params }) {
    if (!views.has(view)) {
      const start = el("a", { href: "#install" }, "Go to the start");
      return () => problem("No such view", `This link names ${quoted(view)}. `, start, ".");
    }
    try {
      if (mounted !== view) views.get(view).mount(main);
      mounted = view;
      return await views.get(view).answer(params);
    } catch (error) {
      return () => problem("The answer did not load", error.message, " Reload the page.");
    }
  }

  async function show() {
    const [turn, before, focused] = [++latest, mounted, document.activeElement];
    main.setAttribute("aria-busy", "true");
    const draw = await drawing(Route.current());
    if (turn !== latest) return;
    const title = draw();
    updateTabs();
    document.title = `${title} · jaxlock`;
    main.setAttribute("aria-busy", "false");
    main.dataset.shown = location.hash;
    if (turn === 1) return;
    document.getElementById("status").textContent = title;
    if (mounted !== before) scrollTo(0, 0);
    if (document.querySelector("dialog[open]")) return;
    if (mounted !== before) main.querySelector("h1").focus();
    else if (!focused.isConnected && document.activeElement === document.body) main.querySelector("#answer h2")?.focus();
  }

  Route.start(show);
  const { repository } = Data.catalog;
  if (repository) document.querySelector(".elsewhere").append(el("a", { href: repository }, "Source"));
})();
