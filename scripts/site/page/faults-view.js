// The view "Faults": a release's known wrong answers, crashes and slowdowns, and their cures.
"use strict";

const FaultsView = (() => {
  const { el, fill, prose, count, quoted } = Dom;
  const { mark, notice, manual } = Widgets;
  const KINDS = { wrong: "Wrong answer", crash: "Crash", slow: "Slowdown" };
  const BACKENDS = {
    cpu: ["On the CPU", "We reproduced each of these on this release."],
    gpu: ["On NVIDIA GPUs", "These come from other people's reports. We have not run them on a GPU."],
    tpu: ["On TPUs", "These come from other people's reports. We have not run them on a TPU."],
  };
  let picker, result;

  const link = (version, text = `jax ${version}`) => el("a", { href: Route.href("faults", { jax: version }) }, text);
  const installLink = (version, text) => el("a", { href: Route.href("install", { ...Route.remembered.get("install"), jax: version }) }, text);

  function mount(main) {
    picker = Widgets.releasePicker();
    const form = el("form.panel.selector", Widgets.row("releases", "JAX release", picker.element));
    Route.watch(form, (control, how) => Route.go("faults", { jax: control.value }, how));
    result = el("div", { id: "answer" });
    fill(main, Widgets.heading("Is my JAX release safe?",
      prose("Some releases compute wrong numbers with no error, or crash, in particular programs. `pip show jax` says which release you have.")), form, result);
  }

  function setting(variables) {
    const isWindows = Machines.visitorsSystem() === "win-64";
    return variables.map(([name, value]) => (isWindows ? `$env:${name}='${value}'` : `export ${name}='${value}'`)).join("\n");
  }

  function item(fault) {
    const { kind, summary, fix, hold, workaround, goneIn, where, sources } = fault;
    const reports = sources.map(([name, href]) => el("a", { href }, name));
    const facts = [
      ["Cure", fix.length ? fix.map(([name, value]) => el("code", `${name}=${value}`)) : hold],
      ["Releases", where],
      ["Source", reports.length ? Dom.series(reports) : "Our own tests. We know of no report."],
    ].filter(([, value]) => value);
    return el("li.fault",
      el("div.tags", fix.length ? mark("good", "has a cure") : mark("bad", "no cure"), el("small", KINDS[kind])),
      el("div", el("p", summary),
        (workaround || goneIn) && el("p.small", workaround && ["To avoid it: ", prose(workaround), " "], goneIn && ["It is gone in ", link(goneIn), "."]),
        el("details.small", el("summary", "Details"), el("dl", facts.map(([name, value]) => [el("dt", name), el("dd", value)])))));
  }

  function section(backend, faults, variables) {
    const [title, about] = BACKENDS[backend];
    const own = faults.filter((fault) => fault.backend === backend).toSorted((a, b) => a.fix.length - b.fix.length);
    const cure = own.some((fault) => fault.fix.length) && el("div.cure",
      el("p", "An install from jaxlock applies the cures by itself. In any other, set this before Python starts:"), Widgets.command(setting(variables[backend])));
    return own.length && Widgets.card(`on-${backend}`, `${title} (${own.length})`, cure, el("p.small", about), el("ul.plain", own.map(item)));
  }

  /** These are faults of cuDNN and the like, so a release of JAX does not tell who has them. */
  function ofNvidias(ledger, faults) {
    const others = Object.values(ledger).filter((fault) => fault.hold && !faults.some((each) => each.summary === fault.summary));
    return el("details.card", el("summary", `${count(others.length, "more fault")} are in NVIDIA's libraries, whichever JAX you have`),
      el("p.small", prose("`jaxlock doctor` checks your own environment for them.")),
      el("ul", others.map((fault) => el("li", fault.summary, el("span.small", ` ${fault.hold}`)))));
  }

  function overview(counts, version) {
    const column = ({ version: each }) => {
      const [cured, left] = counts[each];
      const blocks = (kind, number) => Array.from({ length: number }, () => el(`i.${kind}`));
      const label = `jax ${each}: ${left} with no cure, and ${cured} with a cure`;
      return el("li", el("a", { href: Route.href("faults", { jax: each }), "aria-label": label, title: label, "aria-current": String(each === version) },
        el("small", String(cured + left)), el("span.blocks", blocks("good", cured), blocks("bad", left)), el("span", each)));
    };
    return Widgets.card("overview", "Known faults on the CPU, by release", el("ul.columns-chart", Data.lines.map(column)),
      el("p.small", mark("bad", "no cure"), " ", mark("good", "has a cure"), " A release may also have faults that nobody has found."));
  }

  async function answer(params) {
    const named = params.get("jax");
    const release = named ? Versions.jaxNamed(named) : Data.lines[0];
    picker.set(release?.version);
    const [ledger, counts, own] = await Promise.all([Data.load("ledger"), Data.load("faults/counts"), release?.kind && Data.load(`faults/${release.version}`)]);
    return () => {
      if (!own?.measured) {
        const near = Versions.around(Versions.tidy(named ?? "") ?? "0", Object.keys(counts)).map((each) => link(each));
        const why = release ? `The programs that show the faults were not run on jax ${release.version}.` : `This link names the release ${quoted(named)}, which this page does not have.`;
        fill(result, el("h2", { tabindex: -1 }, "Not known"), notice(why, " See ", Dom.series(near, "or"), "."));
        return "Not known";
      }
      const faults = own.cases.map((each) => ({ ...ledger[each.name], ...each }));
      const [cured, left] = counts[release.version];
      const reported = faults.length - cured - left;
      const title = `jax ${release.version} has ${cured + left ? count(cured + left, "known fault") : "no known fault"} on the CPU`;
      fill(result, el("h2", { tabindex: -1 }, title),
        el("p", cured + left && `A setting cures ${cured || "none"} of them. `, reported && `For GPUs and TPUs, ${reported} more ${reported > 1 ? "were" : "was"} reported. `,
          "No test can show that a release has no others. ", own.unable.length && `It is too old or too new to run ${own.unable.length} of our programs. `,
          installLink(release.version, cured ? "Install it with the cures" : "Install it"), ", or read ", manual("known-faults", "how the faults were found"), "."),
        Object.keys(BACKENDS).map((backend) => section(backend, faults, own.variables)), ofNvidias(ledger, faults), overview(counts, release.version));
      return title;
    };
  }

  return { mount, answer };
})();
