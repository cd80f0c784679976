// The command for one install, for each tool.
//
// An install has the `machine`, the `release`, its `detail`, the `stack` (its part for that
// hardware), the offers of the libraries as `rows`, and the `versions` to add or change.
// A plan has `steps` and `notes`, or else `cannot`.
"use strict";

const Commands = (() => {
  const TOOLS = [
    { id: "jaxlock", detail: "brings its own Python", plan: jaxlock },
    { id: "uv", detail: "no jaxlock needed", plan: uv },
    { id: "pip", detail: "no jaxlock needed", plan: pip },
    { id: "pixi", detail: "as a workspace", plan: pixi },
  ];
  const IN_PROJECT = "Run it in your project's folder, since `init` also takes the requirements that it finds there.";

  const isWindows = (machine) => machine.hardware.platform === "win-64";
  const flags = ({ release, machine }) => `--line ${release.version} --target ${machine.hardware.target}`;
  const pin = ({ name, version }) => `${name}==${version}`;
  const allPins = ({ versions }) => [...versions].map(([name, version]) => pin({ name, version })).join(" ");
  const changesTheLock = ({ rows }) => rows.some((row) => !row.tested_on);

  /** Windows PowerShell has no `&&`. */
  const script = (machine, ...lines) => lines.flat().filter(Boolean).join(isWindows(machine) ? "\n" : " &&\n");
  const plan = (install, lines, ...notes) => ({ steps: [{ text: script(install.machine, lines) }], notes: notes.filter(Boolean) });

  function quote(word, machine) {
    if (/^[\w./:=+@%-]+$/.test(word)) return word;
    return `'${word.replaceAll("'", isWindows(machine) ? "''" : "'\\''")}'`;
  }

  /** Returns the URL of one of the site's files, or its path if the site is on a disk. */
  function file(path, machine) {
    const url = new URL(path, location.href);
    if (url.protocol !== "file:") return quote(url.href, machine);
    const share = url.host ? `//${url.host}` : "";
    return quote(share + decodeURIComponent(url.pathname).replace(/^\/(?=\w:)/, ""), machine);
  }

  /** The site serves the jaxlock that it was built from. */
  const getJaxlock = (machine) => `pip install ${file(Data.catalog.wheel, machine)}`;
  const withJaxlock = (machine, ...lines) => script(machine, getJaxlock(machine), lines);
  const FROM_HERE = "jaxlock is not on PyPI, so pip gets it from this site. Where pip needs a virtual environment, use pipx in its place.";

  /** A project gets only JAX, NumPy, SciPy and the libraries that it asks for. */
  function init(install) {
    const { rows, stack, versions } = install;
    const own = Object.keys(stack.versions).filter((name) => versions.has(name) || !/^(jax|jaxlib|numpy|scipy)$/.test(name));
    const names = new Set([...rows.map((row) => row.name), ...own]);
    const wanted = [...names].map((name) => (versions.has(name) ? pin({ name, version: versions.get(name) }) : name));
    return `jaxlock init ${flags(install)} ${wanted.map((each) => `--with ${each}`).join(" ")}`;
  }

  function jaxlock(install) {
    const { machine, rows } = install;
    const activate = isWindows(machine) ? "It prints how to activate the environment" : "Activate it with `source env/bin/activate`";
    const use = `${activate}, and \`jaxlock smoke --python env\` tests it on your own machine.`;
    if (changesTheLock(install)) {
      const lines = [getJaxlock(machine), init(install), `jaxlock install env --target ${machine.hardware.target}`];
      return plan(install, lines, IN_PROJECT, use, FROM_HERE);
    }
    const add = rows.length && `jaxlock add --python env ${rows.map(pin).join(" ")}`;
    return plan(install, [getJaxlock(machine), `jaxlock install env ${flags(install)}`, add], use, FROM_HERE);
  }

  function pixi(install) {
    const { machine, rows } = install;
    const { environment, platform } = machine.hardware;
    if (changesTheLock(install)) {
      const lines = [getJaxlock(machine), `${init(install)} --export pixi`, `pixi install -m jaxlock.d -e ${environment}`];
      return plan(install, lines, IN_PROJECT, `Then use \`pixi run -m jaxlock.d -e ${environment} python\`.`, FROM_HERE);
    }
    const lines = [
      getJaxlock(machine),
      `jaxlock export --format pixi ${flags(install)} --platform ${platform} -o workspace`,
      rows.length ? `pixi add -m workspace --pypi ${allPins(install)}` : "pixi install -m workspace --locked",
    ];
    return plan(install, lines, "Then use `pixi run -m workspace python`.", FROM_HERE);
  }

  function wheels(install, create, installer, note) {
    const { machine, release, detail, stack: { files, fixes }, rows } = install;
    if (!Fit.toolSuits(release, "pip")) {
      return { cannot: `pip and uv cannot install jax ${release.version}, which takes ${Dom.listed(detail.fromConda)} from conda-forge.` };
    }
    const exported = !files.requirements && [getJaxlock(machine), `jaxlock export --format requirements ${flags(install)} -o jax-requirements.txt`];
    // Without --no-deps, the pip of Python 3.11 rejects a hashed package that is asked for with extras.
    const isWhole = exported || release.kind === "line";
    const bounds = () => (changesTheLock(install) ? `-r ${file(files.ranges, machine)}` : `-c ${file(files.constraints, machine)}`);
    const lines = [
      ...(exported || []),
      create,
      `${installer} ${isWhole ? "--no-deps " : ""}-r ${exported ? "jax-requirements.txt" : file(files.requirements, machine)}`,
      !exported && fixes && `${installer} --no-deps ${file(fixes, machine)}`,
      rows.length && `${installer} ${bounds()} ${allPins(install)}`,
    ];
    const activate = `Activate it with \`${isWindows(machine) ? "env\\Scripts\\activate" : "source env/bin/activate"}\`.`;
    return plan(install, lines, [note, activate].filter(Boolean).join(" "),
      !exported && fixes && "The small package jaxlock-fixes carries the cures for JAX's known faults.",
      exported && "The TPU's packages are not pinned for this release, so jaxlock chooses them on your machine.");
  }

  function pip(install) {
    const { python } = install.detail;
    const [base, own] = isWindows(install.machine) ? [`py -${python}`, "env\\Scripts\\python"] : [`python${python}`, "env/bin/python"];
    return wheels(install, `${base} -m venv env`, `${own} -m pip install`, `You need Python ${python}.`);
  }

  function uv(install) {
    return wheels(install, `uv venv --python ${install.detail.python} env`, "uv pip install --python env");
  }

  function colab(install) {
    const { machine, stack, rows } = install;
    const fit = stack.colab.find((each) => each.file);
    const inCell = (about, source) => ({ about, text: `%pip install -r ${source}` });
    if (rows.length) {
      const write = `jaxlock export --format colab --target ${machine.hardware.target} -o requirements-colab.txt`;
      const steps = [
        { about: "On your own machine, in your project's folder:", text: withJaxlock(machine, init(install), write) },
        inCell("Upload that file and any wheel beside it. Then, in a cell before you import jax:", "requirements-colab.txt"),
      ];
      return { steps, notes: ["These libraries were not checked against Colab's own packages. `export` does that, and says if they conflict.", FROM_HERE] };
    }
    const reachable = location.protocol !== "file:" && !/^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
    const files = [fit.file, fit.fixes].filter(Boolean).map((href) => ({ href, name: href.split("/").at(-1) }));
    const step = reachable
      ? inCell("In a cell, before you import jax:", files.map(({ href }) => file(href, machine)).join(" --find-links "))
      : inCell("Colab cannot reach this copy of the site, so upload the downloads below. Then, in a cell before you import jax:", files[0].name);
    const notes = [
      fit.runtime !== "latest" && `First choose runtime version ${fit.runtime}, under Change runtime type.`,
      fit.restart.length && `Restart the session afterwards, since Colab has already imported ${Dom.listed(fit.restart)}.`,
      "The file keeps Colab's own versions where it can, so some differ from those below.",
    ];
    return { steps: [step], notes: notes.filter(Boolean), downloads: reachable ? [] : files };
  }

  const planFor = (tool, install) => (install.machine.onColab ? colab : TOOLS.find((x) => x.id === tool).plan)(install);

  return { TOOLS, planFor, withJaxlock, isWindows };
})();
