// The tiles of the view "Install". They are made once, so that a choice never loses the focus.
"use strict";

const InstallForm = (() => {
  const { el, fill } = Dom;
  const { tile, row, option } = Widgets;

  function create(go) {
    const { libraries } = Data.catalog;
    const names = (guest) => libraries.filter((x) => x.guest === guest).map((x) => x.name);
    const releases = Widgets.releasePicker(tile("jax", "", "Newest that fits"));
    const keep = el("select", { id: "keep" }, option("", "no library"),
      el("optgroup", { label: "Always included" }, names(false).map((name) => option(name))),
      el("optgroup", { label: "Added" }, names(true).map((name) => option(name))));
    const version = Widgets.textInput("version", { list: "known-versions", placeholder: "any version", "aria-label": "The version to keep" });
    const known = el("datalist", { id: "known-versions" });
    const form = el("form.selector", { "aria-label": "What to install" },
      row("systems", "Your system", el("div.tiles.systems", Machines.SYSTEMS.map((x) => tile("system", x.id, x.name, x.detail)))),
      row("devices", "Hardware", el("div.tiles.devices", Machines.devices().map((x) => tile("device", x.id, x.name, x.detail)))),
      row("releases", "JAX release", releases.element),
      row("libraries", "Add libraries", el("div.chips", names(true).map((name) => tile("library", name, name, null, "checkbox"))),
        el("div.under", el("span", "Flax, Haiku, Optax, Chex and Orbax are included."),
          el("span.keep", el("label", { for: "keep" }, "I must keep"), keep, el("span", "at"), version, known))),
      row("tools", "Install with", el("div.tiles.tools", Commands.TOOLS.map((x) => tile("tool", x.id, x.id, x.detail)))));
    const inputs = (name) => [...form.querySelectorAll(`input[name=${name}]`)];
    let shown;

    /** A device that the new system lacks gives way to its nearest kin, or to the CPU. */
    function machine() {
      const [system, device] = [form.elements.system.value, form.elements.device.value];
      const kin = [device, device.replace(/^cuda.*/, "cuda12"), "cpu"];
      return kin.map((each) => Machines.of(system, each)).find(Boolean);
    }

    Route.watch(form, (control, how) => {
      if (control === keep) version.value = "";
      let choice = {
        machine: machine(),
        jax: releases.owns(control) ? Versions.jaxNamed(control.value) : shown.jax,
        libraries: inputs("library").filter((x) => x.checked).map((x) => x.value),
        keep: keep.value,
        typed: version.value,
        tool: form.elements.tool.value,
      };
      if (control.name === "library" && !control.checked) choice = Choice.without(choice, control.value);
      go(choice, how);
    });

    function set(choice) {
      shown = choice;
      form.elements.system.value = choice.machine.system;
      form.elements.device.value = choice.machine.device;
      form.elements.tool.value = choice.tool;
      releases.set(choice.jax?.version ?? "");
      for (const input of inputs("device")) input.parentElement.hidden = !Machines.of(choice.machine.system, input.value);
      for (const input of inputs("library")) input.checked = choice.libraries.includes(input.value) || choice.keep === input.value;
      form.querySelector("#tools").hidden = choice.machine.onColab;
      keep.value = choice.keep ?? "";
      if (version.value !== choice.typed) version.value = choice.typed;
      version.disabled = !choice.keep;
    }

    /** Strikes out what does not fit the other choices. It can still be chosen, to learn why. */
    function markUnfit(availability) {
      const mark = (name, changed) => {
        for (const input of inputs(name).filter((x) => !x.parentElement.hidden)) {
          const choice = { ...shown, ...changed(input.value) };
          const release = Fit.release(availability, choice);
          const isUnfit = !input.checked && (name === "tool" ? release && !Fit.toolSuits(release, choice.tool) : !release);
          input.parentElement.classList.toggle("unfit", Boolean(isUnfit));
          input.parentElement.title = isUnfit ? "Not with your other choices. Choose it to see why." : "";
          input.setAttribute("aria-description", input.parentElement.title);
        }
      };
      mark("device", (device) => ({ machine: Machines.of(shown.machine.system, device) }));
      mark("jax", (name) => ({ jax: Versions.jaxNamed(name) }));
      mark("tool", (tool) => ({ tool }));
      const plain = Fit.release(availability, shown) ? {} : { libraries: [], keep: null };
      mark("library", (name) => ({ ...plain, libraries: [...plain.libraries ?? shown.libraries, name] }));
      const releasesNow = shown.jax ? [shown.jax] : Data.lines;
      const offered = new Set(releasesNow.flatMap((x) => Fit.versions(availability, x, shown.machine, shown.keep)));
      fill(known, [...offered].sort(Versions.compare).reverse().map((each) => option(each)));
    }

    return { element: form, set, markUnfit };
  }

  return { create };
})();
