// Says what was tested, and where. Only what ran on the chosen hardware gets a tick.
"use strict";

const Evidence = (() => {
  const { el, count, listed } = Dom;
  const { fact } = Widgets;
  const MEASURED_ON = "cpu-linux-64";
  const ON_LINUX = "on the CPU of Linux x86-64";

  const strong = (text) => el("strong", `${text} `);
  const chipOf = (hardware) => (hardware.target === "tpu" ? "TPU" : "GPU");

  /** Returns the sentence on how far the whole project is proven. */
  function overall() {
    const ran = Data.catalog.hardware.filter((_, place) => Data.catalog.ran & (1 << place));
    const kinds = { GPU: /^cuda/, TPU: /^tpu/, Mac: /-osx/, "Windows machine": /-win/ };
    const never = Object.keys(kinds).filter((kind) => !ran.some((x) => kinds[kind].test(x.id)));
    const passed = listed(ran.map((x) => Machines.of(x.platform, x.target)).map((x) => `${x.where} with ${x.what}`));
    return [`Its tests pass on ${passed}`, never.length ? ["; ", el("strong", `nothing has run on a real ${listed(never, "or")} yet`)] : "", "."];
  }

  function ofProof(proof, hardware, where) {
    const chip = chipOf(hardware);
    const [kind, verdict, text] = {
      ran: ["good", `Tested on ${where}.`, `${count(proof.passed, "test")} passed on a real ${hardware.target === "cpu" ? "CPU" : chip}.`],
      emulated: ["partial", "Tested only in an emulator.", `${count(proof.passed, "test")} passed under ${proof.on}, and none has run on a real machine of this kind.`],
      compiled: ["partial", `Not run on a real ${chip}.`, `On ${where} its libraries load, the ${chip} compiler builds the tests, and they pass on the CPU.`],
      loaded: ["partial", `Not run on a real ${chip}.`, `On ${where} its libraries load, and the tests pass on the CPU.`],
      locked: ["unknown", `Never installed for this ${hardware.target === "cpu" ? "system" : "hardware"}.`, `Its versions fit together, and this release was tested ${ON_LINUX}.`],
    }[proof.level];
    return [kind, strong(verdict), text, proof.earlierSuite && " That was an earlier version of the tests."];
  }

  function ofStack({ machine, stack }) {
    const { hardware } = machine;
    if (machine.onColab) {
      const { proof } = stack.colab.find((each) => each.file);
      const text = proof.level === "locked" ? "The file was resolved, and not tested." : `${count(proof.passed, "test")} passed on the CPU, in a replica of Colab's packages.`;
      return fact("partial", strong("Not run on Colab itself."), text);
    }
    const [kind, ...text] = ofProof(stack.proofs.at(-1), hardware, Machines.systemNamed(hardware.platform).label);
    const failing = Object.entries(stack.defects);
    const errors = failing.map(([test, error]) => el("div.failure", el("p", el("code", test)), el("pre", error)));
    return [
      fact(failing.length && kind === "good" ? "partial" : kind, text, machine.via === "wsl" && " It was never run under WSL2."),
      failing.length && fact("bad", el("details", el("summary", strong(`${count(failing.length, "test")} ${failing.length > 1 ? "fail" : "fails"} here.`)), errors)),
    ];
  }

  function ofChips({ machine: { hardware, onColab }, stack }) {
    const chips = stack.chips ? `It has code for these GPUs: ${stack.chips}. ` : "";
    return hardware.driver && !onColab && fact("info", chips, Dom.prose(`It needs NVIDIA's driver ${hardware.driver} or later, and no CUDA toolkit. \`nvidia-smi\` shows your driver.`));
  }

  /** Returns how a library's release fared on Linux, and whether that was a run with this JAX. */
  async function onLinux(row, release, machine) {
    if (row.tested_on && row.tested_on !== release.version) return [false, `was not run with this JAX. It passed its test with jax ${row.tested_on}`];
    const { cell } = await Obstacles.measured(row.name, release.version, machine.hardware.target);
    const ran = cell.passed.includes(row.version);
    if (row.tested_on) return [ran, ran ? "passed its test with this JAX" : "passed its test with this JAX and older releases of other packages"];
    if (!ran) return [false, "was not run. The releases on both sides of it passed with this JAX"];
    return [true, `passed ${cell.wholeSuite.includes(row.version) ? "all the tests" : "the tests that use it"} with this JAX`];
  }

  async function ofLibraries({ release, machine, rows, included, asTested }) {
    const isHere = machine.hardware.id === MEASURED_ON && !machine.onColab;
    const results = await Promise.all(rows.map(async (row) => [row, ...await onLinux(row, release, machine)]));
    const alike = Map.groupBy(results, ([, , text]) => text);
    const facts = [...alike].map(([text, group]) => {
      const [names, ran] = [group.map(([row]) => Obstacles.named(row)), group[0][1]];
      const elsewhere = !isHere && (machine.onColab ? " It was not run on Colab." : ` It has wheels for your choice, but was not run on it.`);
      const subject = names.length > 1 ? ["Each of ", strong(listed(names))] : strong(names[0]);
      return fact(ran ? (isHere ? "good" : "partial") : "inferred", subject, `${text}, ${ON_LINUX}.`, elsewhere);
    });
    const isMixed = rows.length > 1 && rows.some((row) => !row.tested_on);
    return [
      included && fact("info", strong(Obstacles.named(included)), "is part of this install, and was tested as far as the rest of it."),
      facts,
      !asTested && fact("inferred", "To fit together, they take other releases of some dependencies than in those tests."),
      isMixed && fact("unknown", strong("This mixture was not checked."), "Each part installs by itself, and the installer will say if they conflict."),
    ];
  }

  function ofFaults({ release, stack }, ledger) {
    const all = Object.entries(stack.faults).map(([name, cured]) => ({ ...ledger[name], cured }));
    const href = Route.href("faults", { jax: release.version });
    if (!all.length) return fact("info", strong("No fault is known in this release."), el("a", { href }, "What was checked"));
    const cured = all.filter((fault) => fault.cured).length;
    const left = all.length - cured;
    const cures = [cured && `This install cures ${left ? cured : "them all"}`, left && `${cured ? left : "They"} ${left > 1 ? "have" : "has"} no cure yet`];
    const item = (fault) => el("li", Widgets.mark(fault.cured ? "good" : "bad", fault.cured ? "cured" : "no cure"), " ",
      fault.backend !== "cpu" && `Reported on a ${fault.backend.toUpperCase()}: `, fault.summary, !fault.cured && fault.workaround && el("span.small", ` ${fault.workaround}`));
    return fact(left ? "partial" : "info", el("details", { id: "known-faults" },
      el("summary", strong(`JAX ${release.version} has ${count(all.length, "known fault")}`), "for this kind of hardware, such as wrong answers in some programs. ",
        `${cures.filter(Boolean).join(", and ").replace(/^They has/, "It has")}.`),
      el("ul.plain", all.toSorted((a, b) => a.cured - b.cured).map(item)),
      el("p", el("a", { href }, "Their cures, and the releases without them"))));
  }

  function needs({ machine: { hardware }, stack, detail }) {
    const size = stack.megabytes >= 1000 ? `${(stack.megabytes / 1000).toFixed(1)} GB` : `${stack.megabytes} MB`;
    const system = [
      stack.glibc && `glibc ${stack.glibc} or later`,
      stack.macos && `macOS ${stack.macos} or later`,
    ];
    const facts = [
      ["Python", detail.python],
      ["System", system.filter(Boolean).join(", ")],
      ["Compiled for", !hardware.driver && stack.chips],
      ["Disk", stack.megabytes && `${size}, before any added library`],
      ["Not up to date", stack.behind.length && `The package index refused ${stack.behind.join(", ")}.`],
    ].filter(([, value]) => value);
    return el("dl", facts.map(([name, value]) => [el("dt", name), el("dd", value)]));
  }

  return { overall, ofStack, ofChips, ofLibraries, ofFaults, needs };
})();
