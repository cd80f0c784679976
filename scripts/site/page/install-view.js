// The view "Install": from a release, a library and hardware to versions, evidence and commands.
"use strict";

const InstallView = (() => {
  const { el, fill, prose, notice, field, textInput, table, card, count, quoted } = Dom;
  const { mark, range, cellHref } = Verdicts;
  let controls, tools, known, head, commands, steps, body;

  const option = (value, label = value) => el("option", { value }, label);
  const group = (label, options) => options.length && el("optgroup", { label }, options);

  function mount(main) {
    const { releases, libraries, hardware } = Data.catalog;
    const ofKind = (kind) => releases.filter((x) => x.kind === kind).map((x) => option(x.version));
    const named = (guest) => libraries.filter((x) => x.guest === guest).map((x) => option(x.name));
    const kinds = [...new Set(hardware.map((x) => x.group))];
    controls = {
      jax: el("select", { id: "jax" }, option("", "Newest that fits"),
        group("Lines: locked and measured", ofKind("line")),
        group("Other releases", ofKind("recipe")),
        group("Cannot be installed", ofKind("unavailable"))),
      library: el("select", { id: "library" }, option("", "None"),
        group("In every lock", named(false)), group("Added to a lock", named(true))),
      version: textInput("version", { list: "known-versions", placeholder: "Any that works" }),
      hardware: el("select", { id: "hardware" }, kinds.map((kind) =>
        group(kind, hardware.filter((x) => x.group === kind).map((x) => option(x.id, x.label))))),
    };
    known = el("datalist", { id: "known-versions" });
    const form = el("form.choices",
      field("JAX release", controls.jax), field("Hardware", controls.hardware),
      field("Library that you need", controls.library), field("Its version", controls.version), known);
    tools = el("form", el("fieldset.tools", el("legend.unseen", "Tool"), Commands.tools.map((tool) =>
      el("label", el("input", { type: "radio", name: "tool", value: tool }), tool === "colab" ? "Colab" : tool))));
    [head, steps, body] = [el("div"), el("div"), el("div")];
    commands = el("section.card", { id: "commands", hidden: "" }, el("div.bar", el("h3", "Install with"), tools), steps);
    Route.watch(form, changed);
    Route.watch(tools, changed);
    fill(main, el("h1", { tabindex: -1 }, "What works with your JAX"), form,
      el("div", { id: "answer" }, head, commands, body));
  }

  function changed(control, how) {
    if (control === controls.library) controls.version.value = "";
    Route.go("install", chosen(), how);
  }

  function chosen() {
    const values = Object.entries(controls).map(([name, control]) => [name, control.value]);
    const tool = tools.elements.tool.value;
    return { ...Object.fromEntries(values), tool: tool === Commands.tools[0] ? null : tool };
  }

  const link = (changes, ...text) => el("a", { href: Route.href("install", { ...chosen(), ...changes }) }, text);

  /** As for --line, `current` is the newest line, and `0.4` the newest line of that series. */
  function releaseNamed(name) {
    const inSeries = (line) => name === "current" || (name.includes(".") && line.version.startsWith(`${name}.`));
    return Data.catalog.releases.find((x) => x.version === name) ?? Data.lines.find(inSeries);
  }

  /** Sets the controls from the address. Returns the choice, and what is wrong with the address. */
  function read(params) {
    const { catalog } = Data;
    const problems = [];
    const find = (name, what, lookUp) => {
      const text = params.get(name);
      const found = text ? lookUp(text) : null;
      if (text && !found) problems.push(`This link names the ${what} ${quoted(text)}, which this page does not have.`);
      return found;
    };
    const release = find("jax", "JAX release", releaseNamed);
    const hardware = find("hardware", "hardware", (id) => catalog.hardware.find((x) => x.id === id)) ?? catalog.hardware[0];
    const library = find("library", "library", (name) => catalog.libraries.find((x) => x.name === name));
    const tool = find("tool", "tool", (name) => Commands.tools.find((x) => x === name)) ?? Commands.tools[0];
    const typed = params.get("version") ?? "";
    const version = Verdicts.tidy(typed);
    if (typed.trim() && !params.get("library")) problems.push("This link names a version and no library.");
    else if (typed.trim() && !version) problems.push(`${quoted(typed)} is not a version. Write one such as 0.10.2.`);
    controls.jax.value = release?.version ?? "";
    controls.hardware.value = hardware.id;
    controls.library.value = library?.name ?? "";
    controls.version.value = library ? typed : "";
    controls.version.disabled = !library;
    tools.elements.tool.value = tool;
    return { release, hardware, library, version, tool, problems };
  }

  async function answer(params) {
    const asked = read(params);
    const parts = asked.problems.length ? badLink(asked) : await worked(asked);
    return () => {
      fill(head, el("h2", { tabindex: -1 }, parts.title), parts.head);
      commands.hidden = !parts.plan;
      fill(steps, parts.plan && planned(parts.plan));
      fill(body, parts.body);
      fill(known, (parts.versions ?? []).map((version) => option(version)));
      return parts.title;
    };
  }

  function badLink({ problems }) {
    const rest = link({ version: null }, "Go on without it");
    return { title: "That choice is not here", head: notice(problems.join(" "), " ", rest, ".") };
  }

  async function worked(asked) {
    const { hardware, library, version } = asked;
    const [measured, matrix] = await Promise.all([library && Data.load(`libraries/${library.name}`), Data.load("matrix")]);
    const judge = (line) => Verdicts.judge(measured, line.version, hardware.target, version);
    const fits = (line) => line.hardware.includes(hardware.id) && (!library || judge(line).installs);
    const newest = Data.lines.find(fits);
    const release = asked.release ?? newest;
    const common = { body: library && lineByLine(asked, judge, release), versions: library && versionsOf(measured) };
    const wanted = library ? [library.name, version].filter(Boolean).join(" ") : "";
    const instead = newest && newest !== release && [" ", link({ jax: newest.version }, `Take jax ${newest.version}`),
      `, the newest line for this hardware${library ? ` that works with ${wanted}` : ""}.`];
    if (!release) {
      const why = library
        ? [`No line for ${hardware.label} is known to install and work with ${wanted}. Below is what each line showed.`,
          version && [" ", link({ version: null }, "Take any version that works"), "."]]
        : `No line is locked for ${hardware.label}.`;
      return { ...common, title: "No line fits", head: notice(why) };
    }
    if (release.kind === "unavailable") {
      return { ...common, title: `jax ${release.version} cannot be installed`, head: notice(release.reason, nearest(release)) };
    }
    const detail = await Data.load(`releases/${release.version}`);
    const stack = detail.hardware[hardware.id];
    if (stack.absent) {
      return { ...common, title: `jax ${release.version} has no lock for ${hardware.label}`, head: notice(stack.absent, instead) };
    }
    const choice = { release, hardware, detail, stack };
    const verdict = library && await verdictOn(choice, library, version, judge);
    const withLibrary = library ? ` with ${[library.name, verdict.version].filter(Boolean).join(" ")}` : "";
    return {
      ...common,
      title: `jax ${release.version}${withLibrary}, for ${hardware.label}`,
      head: [
        Evidence.summary(stack, hardware),
        library && el("div", { id: "verdict" }, el("p", mark(verdict.kind), " ", verdict.text, !verdict.installs && instead), verdict.failure),
      ],
      plan: (!library || verdict.installs || verdict.mayTry) && Commands.plan(asked.tool, {
        ...choice, extra: verdict?.extra, library: library && { name: library.name, version: verdict.version },
      }),
      body: el("div.columns",
        el("div", versions(choice, matrix, verdict), Evidence.details(stack, hardware, release)),
        el("div", common.body || guests(choice, matrix))),
    };
  }

  /** Returns the nearest of these releases on each side, the older first. */
  function around(release, among) {
    const side = (x) => Verdicts.compare(x.version, release.version);
    return [among.find((x) => side(x) < 0), among.findLast((x) => side(x) > 0)].filter(Boolean);
  }

  function nearest(release) {
    const near = around(release, Data.catalog.releases.filter((x) => x.kind !== "unavailable"));
    return [" Take ", near.map((x, i) => [i && " or ", link({ jax: x.version }, `jax ${x.version}`)]), "."];
  }

  function versionsOf(measured) {
    const cells = Object.values(measured).flatMap(Object.values);
    const working = new Set(cells.flatMap((cell) => [...cell.passed, ...cell.inferred]));
    return [...working].sort(Verdicts.compare).reverse();
  }

  async function verdictOn({ release, hardware, stack }, { name, guest }, wanted, judge) {
    const locked = stack.versions[name];
    if (locked && (!wanted || Verdicts.compare(wanted, locked) === 0)) {
      return { kind: "passed", version: locked, installs: true, text: `${name} ${locked} is the lock's own release.` };
    }
    const found = judge(release);
    const { kind, version, cell, edge } = found;
    const extra = { name, version, guest: !locked, brings: found.installs ? cell.brings : null, measured: found.installs };
    const failure = edge && Verdicts.failure(name, edge, (await Verdicts.errors(name, release.version, found.table))[edge]);
    const subject = [name, version].filter(Boolean).join(" ");
    const where = `on the CPU of Linux x86-64${found.table === "cpu" ? "" : ", beside this target's NVIDIA libraries"}`;
    const unmeasured = () => {
      if (release.kind === "recipe") return `Libraries are measured on the lines, and jax ${release.version} is not one of them.`;
      if (!cell) return `${name} was not measured on this line${hardware.target === "cpu" ? "" : " and hardware"}.`;
      if (!cell.newest) return `${subject} was not run on this line, and no release that was run works.`;
      return guest
        ? `${subject} was not run on this line. Only ${cell.newest} was shown to work here.`
        : `${subject} is not among the releases that were found for this line's Python. ${range(cell)} work here.`;
    };
    const tests = () => ([cell.oldest, cell.newest].includes(version)
      ? "the whole smoke suite"
      : `the smoke tests of ${name} itself (the rest of the suite was not run)`);
    const text = {
      passed: () => `${subject} passed ${guest ? "its test, with no pin moved," : tests()} ${where}.`,
      inferred: () => (guest
        ? `${subject} passed its test ${where}, beside an earlier lock of this line.`
        : `${subject} was not run. Releases on both sides of it passed ${where}.`),
      failed: () => `${subject} was tried on this line, and failed.`,
      none: () => `No release of ${name} that was tried works on this line.`,
      outside: () => `${subject} was not run. It lies beyond ${edge}, which fails, and ${range(cell)} work here.`,
      unknown: unmeasured,
    }[kind]();
    const remarks = [
      found.undeclared && " But its metadata or JAX's forbids the pair, so installers refuse it.",
      found.installs && hardware.platform !== "linux-64" && " On your platform, it or what it needs may have no wheel.",
      found.installs && cell.fromSource?.length && ` Built from source: ${cell.fromSource.join(", ")}.`,
    ];
    const mayTry = kind === "unknown" && (!locked || release.kind === "recipe");
    return { ...found, extra, failure, mayTry, text: [text, remarks] };
  }

  function planned({ cannot, steps: all, notes, downloads = [] }) {
    if (cannot) return el("p.cannot", cannot);
    const shown = all.map(({ about, text, setup }) => {
      const words = text.split(/([ \n])/).map((word) => (/^\S{1,32}$/.test(word) ? el("span", word) : word));
      const code = el("pre", el("code", words));
      const button = el("button", { type: "button", "aria-label": `Copy: ${about}` }, "Copy");
      button.addEventListener("click", () => copy(button, code));
      return el(setup ? "div.step.setup" : "div.step", el("p", about), el("div.command", code, button));
    });
    const files = downloads.map(({ href, name }) => el("li", el("a", { href, download: name }, `Download ${name}`)));
    return [shown, el("ul.notes", files, notes.map((note) => el("li", prose(note))))];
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

  function versions({ release, detail, stack }, matrix, verdict) {
    const extra = verdict?.installs && verdict.extra;
    const isLine = release.kind === "line";
    const rows = Object.entries({ Python: detail.python, ...stack.versions }).map(([name, version]) => {
      const cell = matrix.find((row) => row.name === name && !row.guest)?.cells[release.version];
      const shown = extra?.name === name ? [el("strong", extra.version), el("small", ` in place of ${version}`)] : version;
      const others = cell && el("a", { href: cellHref(name, release.version) }, range(cell));
      return isLine ? [name, shown, others] : [name, shown];
    });
    if (extra?.guest) rows.push([extra.name, el("strong", extra.version), null]);
    const listed = (title, packages) => packages.length && el("details", el("summary", `${title} (${packages.length})`),
      el("p.small", packages.map((each) => each.join(" ")).join(", ")));
    return card("versions", "What works together",
      table(["Package", "Version", "Working range"].slice(0, isLine ? 3 : 2), rows),
      isLine && el("p.small", "Each range was measured on the CPU of Linux x86-64. Its ends passed the whole smoke suite, and most releases between them are inferred."),
      listed("Packages for this hardware", Object.entries(stack.own)),
      extra?.brings && listed(`Tested with ${extra.name}`, Object.entries(extra.brings).filter(([name]) => name !== extra.name)));
  }

  function guests({ release, hardware }, matrix) {
    const lines = release.kind === "line" ? [release] : around(release, Data.lines);
    const isLine = release.kind === "line";
    const rows = matrix.filter((row) => row.guest && row.target === "cpu").flatMap((usual) => {
      const row = matrix.find((x) => x.name === usual.name && x.target === hardware.target) ?? usual;
      const cells = lines.map((line) => row.cells[line.version]);
      const shown = cells.map((cell, i) => {
        if (!cell) return mark("unknown");
        const kind = isLine && !cell.stale ? "passed" : "inferred";
        const href = cellHref(row.name, lines[i].version, row.target);
        return el("a.plain", { href }, cell.newest ? mark(kind, cell.newest) : mark("none"));
      });
      return cells.some(Boolean) ? [[link({ jax: release.version, library: row.name }, row.name), ...shown]] : [];
    });
    const about = isLine
      ? "Each was tested by itself, with no pin moved, on the CPU of Linux x86-64. Choose a name for its commands."
      : `None was run on jax ${release.version}. These passed on the lines beside it, so here they are only inferred.`;
    const headings = ["Library", ...lines.map((line) => (isLine ? "Newest that works" : `On ${line.version}`))];
    return card("guests", "Libraries to add",
      rows.length ? [table(headings, rows), el("p.small", about)] : el("p.small", "None was measured for this release."));
  }

  function lineByLine({ hardware, library, version }, judge, release) {
    const rows = Data.lines.map((line) => {
      const found = judge(line);
      const name = line === release ? el("strong", line.version) : link({ jax: line.version }, line.version);
      const remarks = [found.undeclared && "installers refuse it", !line.hardware.includes(hardware.id) && "not for this hardware"];
      const works = found.cell && el("a", { href: cellHref(library.name, line.version, found.table) }, range(found.cell) ?? "see why");
      return [name, [mark(found.kind), remarks.filter(Boolean).map((remark) => el("small.remark", remark))], works];
    });
    const title = `${[library.name, version].filter(Boolean).join(" ")} on ${count(rows.length, "line")}`;
    return card("lines", title, table(["JAX", "Result", "Works there"], rows));
  }

  return { mount, answer };
})();
