// What a visitor has chosen to install, to and from the URL.
//
// A choice has a `machine`, a `tool`, the `libraries` to add, and perhaps a `jax` release and a
// library to `keep` at a `version`.
"use strict";

const Choice = (() => {
  const { quoted } = Dom;

  function machineNamed(id, onColab) {
    const [, device, system] = (id ?? "").match(/^(\w+)-(.*)$/) ?? [, "cpu", id ?? Machines.visitorsSystem()];
    const named = Machines.of(system, device);
    if (!onColab || !named) return named;
    return Machines.of("colab", device.replace(/^cuda.*/, "cuda12")) ?? Machines.of("colab", "cpu");
  }

  /** Returns the choice, less what the page does not have, and a sentence for each such part. */
  function read(params) {
    const problems = [];
    const find = (text, what, lookUp) => {
      const found = text ? lookUp(text) : null;
      if (text && !found) problems.push(`This link names the ${what} ${quoted(text)}, which this page does not have.`);
      return found;
    };
    const library = (text) => find(text, "library", (name) => Data.catalog.libraries.find((x) => x.name === name));
    const onColab = params.get("tool") === "colab";
    const named = [...new Set(params.get("library")?.split(","))].map(library).filter(Boolean);
    const typed = params.get("version") ?? "";
    // A link may name the library to keep among the others.
    const implied = named.length === 1 && typed ? named[0] : named.find((x) => !x.guest);
    const keep = library(params.get("keep")) ?? implied;
    const version = keep ? Versions.tidy(typed) : null;
    if (typed.trim() && !keep) problems.push("This link names a version and no library.");
    else if (typed.trim() && !version) problems.push(`${quoted(typed)} is not a version. Write one such as 0.10.2.`);
    const choice = {
      machine: find(params.get("hardware"), "hardware", (id) => machineNamed(id, onColab)) ?? machineNamed(null, onColab),
      jax: find(params.get("jax"), "JAX release", Versions.jaxNamed),
      libraries: named.filter((x) => x.guest).map((x) => x.name).sort(),
      keep: keep?.name,
      version,
      typed: keep ? typed : "",
      tool: (!onColab && find(params.get("tool"), "tool", (name) => Commands.TOOLS.find((x) => x.id === name))?.id) || Commands.TOOLS[0].id,
    };
    return { choice, problems };
  }

  function params({ machine, jax, libraries, keep, typed, tool }) {
    return {
      jax: jax?.version,
      library: libraries.join(","),
      keep,
      version: keep && typed,
      hardware: `${machine.device}-${machine.onColab ? "linux-64" : machine.system}`,
      tool: machine.onColab ? "colab" : tool !== Commands.TOOLS[0].id && tool,
    };
  }

  const href = (choice) => Route.href("install", params(choice));

  /** Returns each library that is asked for, with its version if only one will do. */
  function wanted({ libraries, keep, version }) {
    const added = libraries.filter((name) => name !== keep).map((name) => ({ name }));
    return keep ? [{ name: keep, version }, ...added] : added;
  }

  const keeping = (choice, version) => ({ ...choice, version, typed: version });

  function without(choice, name) {
    const libraries = choice.libraries.filter((each) => each !== name);
    return name === choice.keep ? { ...keeping(choice, null), keep: null, libraries } : { ...choice, libraries };
  }

  return { read, params, href, wanted, keeping, without };
})();
