// Says how far one release is proven on one hardware.
"use strict";

const Evidence = (() => {
  const { el, card, count } = Dom;
  const LEVELS = {
    locked: "Solved for this platform, and never installed.",
    emulated: "The smoke tests passed under an emulator. A real machine may differ.",
    loaded: "Every accelerator library loads, and the smoke tests pass on simulated CPU devices.",
    compiled: "The libraries load, and the real compiler built the tests for chips that were not there.",
    ran: "The smoke tests passed on this kind of hardware.",
  };

  const level = (proof) => proof.level + (proof.earlierSuite ? "*" : "");

  function summary(stack, hardware) {
    const best = stack.proofs.at(-1);
    const noDevice = hardware.target !== "cpu" && best.level !== "ran";
    const defects = Object.keys(stack.defects).length;
    return el(
      "p.proof",
      el(`span.level.${best.level}`, level(best)),
      " ",
      LEVELS[best.level],
      noDevice && ` It has not run on a real ${hardware.target === "tpu" ? "TPU" : "GPU"}.`,
      defects && [" ", el("strong", `It has known defects, in ${count(defects, "test")}.`)],
    );
  }

  function run(proof) {
    if (proof.level === "locked") return "None ran here. After you install, `jaxlock smoke` runs them.";
    const when = proof.earlierSuite ? " The star means an earlier version of the tests." : "";
    return `${level(proof)}: ${proof.passed} passed${proof.on ? ` on ${proof.on}` : ""}.${when}`;
  }

  function defects(stack) {
    const all = Object.entries(stack.defects);
    const shown = all.map(([test, error]) => el("div.failure", el("p", el("code", test)), el("pre", error)));
    return all.length && el("details", el("summary", `Known defects (${all.length})`), shown);
  }

  function details(stack, hardware, release) {
    const needs = [
      stack.driver && `NVIDIA driver ${stack.driver} or later`,
      stack.glibc && `glibc ${stack.glibc} or later`,
      stack.macos && `macOS ${stack.macos} or later`,
    ].filter(Boolean);
    const size = stack.megabytes >= 1000 ? `${(stack.megabytes / 1000).toFixed(1)} GB` : `${stack.megabytes} MB`;
    const kind = release.kind === "line"
      ? "A line: exact files with hashes."
      : "A recipe: the versions for a release that is not a line. Only its CPU on Linux x86-64 is proven.";
    const facts = [
      ["Shipped as", kind],
      ...stack.proofs.map((proof) => ["Smoke tests", Dom.prose(run(proof))]),
      ["Needs", needs.join(", ")],
      [hardware.target === "tpu" ? "Compiled for" : "Has code for", stack.chips],
      ["Installed size", stack.megabytes && size],
      ["Behind its line", stack.behind.length && `The index refused ${stack.behind.join(", ")}.`],
    ].filter(([, value]) => value);
    const list = el("dl", facts.map(([name, value]) => [el("dt", name), el("dd", value)]));
    return card("evidence", "How far it is proven", list, defects(stack));
  }

  return { level, summary, details };
})();
