// The view "Install": from a system, hardware and libraries to one command, and how far it is tested.
"use strict";

const InstallView = (() => {
  const { el, fill, prose, table, listed } = Dom;
  const { fact, card, manual } = Widgets;
  let form, result, below;

  function mount(main) {
    form = InstallForm.create((choice, how) => Route.go("install", Choice.params(choice), how));
    [result, below] = [el("div.result", { id: "answer" }), el("div")];
    const { repository } = Data.catalog;
    const hero = el("div.heading.hero",
      el("h1", { tabindex: -1 }, "JAX, in versions that work together"),
      el("p.lead", "jaxlock installs JAX with Flax, Optax and other libraries in exact versions that were tested together, and cures JAX's known faults where it can. ",
        Evidence.overall(), " ", el("span.links", manual("index", "Read the manual"), repository && el("a", { href: repository }, "See the source"))));
    fill(main, hero, el("div.panel", form.element, result), below, questions());
  }

  function questions() {
    const link = (view, title, text) => el("a.question", { href: `#${view}` }, el("strong", title), el("span", text));
    return el("nav.questions", { "aria-label": "Other questions" },
      link("matrix", "Which library works with which JAX?", "Every tested library against every tested release."),
      link("names", "What does this error mean?", "Paste it, to see which releases have the name and what replaces it."),
      link("faults", "Is my JAX release safe?", "Its known wrong answers and crashes, with their cures."),
      link("changes", "What changes between two releases?", "Removed names and flags, and numbers that differ."));
  }

  const title = (text) => el("h2", { tabindex: -1 }, text);
  const way = (choice, label, detail) => el("a.way", { href: Choice.href(choice) }, el("strong", label), detail && el("small", detail));
  const stop = (text, facts, ways) => ({
    title: text,
    result: [el("span.row-name", "No command"), el("div.row-body.stop", title(text), el("ul.facts", facts), el("div.ways", ways))],
  });

  async function answer(params) {
    const { choice, problems } = Choice.read(params);
    form.set(choice);
    const availability = await Data.load("availability");
    const release = Fit.release(availability, choice);
    let parts;
    if (problems.length) {
      parts = stop("That choice is not here", fact("unknown", el("span.problem", problems.join(" "))), way(Choice.keeping(choice, choice.version), "Go on without it"));
    } else {
      parts = await (release ? installed(choice, release) : deadEnd(availability, choice));
    }
    return () => {
      form.markUnfit(availability);
      fill(result, parts.result);
      fill(below, parts.below);
      return parts.title;
    };
  }

  async function deadEnd(availability, choice) {
    const libraries = Choice.wanted(choice).map(Obstacles.named);
    const subject = listed([choice.jax && `jax ${choice.jax.version}`, ...libraries].filter(Boolean));
    const ways = Fit.ways(availability, choice).map(({ choice: other, label, release }) =>
      way(other, label, label.includes(`jax ${release.version}`) ? (release.kind === "line" ? "tested with each library" : "nearer, and tested less") : `with jax ${release.version}`));
    return stop(`No tested install has ${subject} for ${choice.machine.label}`, await Obstacles.of(availability, choice), ways);
  }

  async function installed(choice, release) {
    const [install, ledger] = await Promise.all([Fit.install(choice, release), Data.load("ledger")]);
    const { machine, rows, included } = install;
    const named = [included, ...rows].filter(Boolean).map(Obstacles.named);
    const text = `jax ${release.version}${named.length ? ` with ${listed(named)},` : ""} for ${machine.label}`;
    const plan = Commands.planFor(choice.tool, install);
    if (plan.cannot) return stop(text, fact("bad", plan.cannot), ["jaxlock", "pixi"].map((tool) => way({ ...choice, tool }, `Install with ${tool}`)));
    const facts = [Evidence.ofStack(install), Evidence.ofChips(install), await Evidence.ofLibraries(install), Evidence.ofFaults(install, ledger)];
    const files = (plan.downloads ?? []).map(({ href, name }) => el("a", { href, download: name }, name));
    return {
      title: text,
      result: [
        el("span.row-name", "Run this"),
        el("div.row-body", title(text), detour(machine),
          el("div", { id: "commands" }, plan.steps.map((step) => [step.about && el("p.small", step.about), Widgets.command(step.text)])),
          el("ul.facts", { id: "evidence" }, facts),
          el("p.notes", files.length && ["Download ", Dom.series(files), ". "], plan.notes.map((note) => [prose(note), " "]))),
      ],
      below: el("div.columns", versions(install, choice), card("needs", "What it needs", Evidence.needs(install), holds(install),
        el("p.small", "The manual says ", manual("lines#the-smoke-tests", "what the tests cover"), " and ", manual("install", "how else to install"), "."))),
    };
  }

  function detour({ via }) {
    const text = {
      wsl: "JAX has no CUDA build for Windows. Install NVIDIA's Windows driver, run `wsl --install` once, and paste this into WSL2's Linux shell.",
      metal: "jaxlock has nothing for a Mac's GPU, since Apple's jax-metal plugin does not run with any JAX after 0.5.0, so this installs JAX for the CPU.",
    }[via];
    return text && el("p.notice", { id: "detour" }, prose(text));
  }

  function holds({ detail }) {
    return Object.values(detail.holds).map(([requirement, reason]) => el("p.small", "It keeps to ", el("code", requirement), `. ${reason}`));
  }

  function versions({ release, stack, rows, versions: changed }, choice) {
    const { hardware } = Choice.params(choice);
    const isLine = release.kind === "line";
    const hasRange = (name) => isLine && Data.catalog.libraries.some((x) => x.name === name);
    const others = (name) => hasRange(name) && el("a", { href: Route.href("matrix", { library: name, line: release.version, hardware }) }, "Other releases");
    const names = new Set([...Object.keys(stack.versions), ...rows.map((row) => row.name)]);
    const shown = [...names].map((name) => {
      const [own, now] = [stack.versions[name], changed.get(name)];
      return [name, now ? [el("strong", now), own && el("small", ` in place of ${own}`)] : own, others(name)];
    });
    const more = (label, packages) => packages.length && el("details", el("summary", `${label} (${packages.length})`),
      el("p.small", packages.map((each) => each.join(" ")).join(", ")));
    return card("versions", "What you get", table(["Package", "Version", el("span.unseen", "More")], shown),
      more("Packages for this hardware", Object.entries(stack.own)),
      more("Packages that your libraries need", [...changed].filter(([name]) => !names.has(name))));
  }

  return { mount, answer };
})();
