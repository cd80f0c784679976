// Which release of JAX installs with a choice, and else which nearby choices do.
//
// `availability` is the data of that name.
"use strict";

const Fit = (() => {
  const { wanted, keeping, without } = Choice;

  const hasHardware = (release, machine) => Boolean((machine.onColab ? release.colab : release.hardware) & machine.bit);

  const toolSuits = (release, tool) => !release.needsConda || !["pip", "uv"].includes(tool);

  function versions(availability, release, machine, name) {
    const masks = availability[release.version]?.installs[name] ?? {};
    return Object.keys(masks).filter((version) => masks[version] & machine.bit);
  }

  /** Returns the pairs of chosen libraries that need different releases of some package. */
  function clashes(availability, release, choice) {
    const names = wanted(choice).map((each) => each.name);
    if (names.length < 2) return [];
    return Object.entries(availability[release.version].clashes).flatMap(([key, packages]) => {
      const pair = key.split(" ");
      const about = Object.keys(packages).find((name) => packages[name] & choice.machine.bit);
      return about && pair.every((name) => names.includes(name)) ? [{ pair, about }] : [];
    });
  }

  function installs(availability, release, choice) {
    const has = ({ name, version }) => {
      const offered = versions(availability, release, choice.machine, name);
      return version ? Versions.find(version, offered) : offered.length;
    };
    return hasHardware(release, choice.machine) && wanted(choice).every(has) && !clashes(availability, release, choice).length;
  }

  const sound = () => [...Data.lines, ...Data.catalog.releases.filter((x) => x.kind !== "line" && !x.defective)];

  /** Returns the chosen release if it installs. With none chosen, it is the newest line that does. */
  const release = (availability, choice) => (choice.jax ? [choice.jax] : sound()).find((x) => installs(availability, x, choice));

  /** Returns the nearest on each side, and the nearest line if neither of them is one. */
  function otherReleases(availability, choice) {
    const fitting = sound().filter((x) => installs(availability, x, choice));
    const near = (among) => Versions.around(choice.jax.version, among.map((x) => x.version)).map(Versions.jaxNamed);
    const found = near(fitting);
    const line = !found.some((x) => x.kind === "line") && near(fitting.filter((x) => x.kind === "line"))[0];
    return [...found, line].filter(Boolean).map((jax) => ({ choice: { ...choice, jax }, label: `Take jax ${jax.version}` }));
  }

  function otherMachines(availability, choice) {
    const { system, device, via } = choice.machine;
    const isAlike = (id) => id.startsWith("cuda") && device.startsWith("cuda");
    const ids = [...Machines.devices().map((x) => x.id).filter(isAlike), "cpu"].filter((id) => id !== device && via !== "metal");
    const ways = ids.map((id) => Machines.of(system, id)).filter(Boolean).map((machine) => [machine, `Use ${machine.what}`]);
    if (system === "win-64") ways.push([Machines.of("linux-64", device), "Use Linux, as under WSL2"]);
    const all = ways.map(([machine, label]) => ({ choice: { ...choice, machine }, label }));
    return all.filter((way) => release(availability, way.choice)).slice(0, 1);
  }

  function otherVersions(availability, choice) {
    const { keep, version, machine, jax } = choice;
    const offered = new Set((jax ? [jax] : Data.lines).flatMap((x) => versions(availability, x, machine, keep)));
    const fitting = [...offered].filter((each) => release(availability, keeping(choice, each)));
    return Versions.around(version, fitting).map((each) => ({ choice: keeping(choice, each), label: `Take ${keep} ${each}` }));
  }

  /** Returns choices that install and differ in one thing, or else the nearest that differs in more. */
  function ways(availability, choice) {
    const names = wanted(choice).map((each) => each.name);
    const fits = (way) => release(availability, way.choice);
    const near = [
      ...(choice.jax ? otherReleases(availability, choice) : []),
      ...otherMachines(availability, choice),
      ...(choice.version ? otherVersions(availability, choice) : []),
    ];
    const fewer = names.filter((name) => name !== choice.keep || !near.length)
      .map((name) => ({ choice: without(choice, name), label: `Leave out ${name}` }));
    const further = [
      { choice: { ...keeping(choice, null), jax: null }, label: "Take any versions that fit" },
      { choice: { ...names.reduce(without, choice), jax: null }, label: "Start from JAX alone" },
    ];
    const found = [...near, ...fewer.filter(fits)];
    const all = found.length ? found : further.filter(fits).slice(0, 1);
    return all.map(({ choice: other, label }) => {
      const taken = release(availability, other);
      return { choice: toolSuits(taken, other.tool) ? other : { ...other, tool: "jaxlock" }, label, release: taken };
    });
  }

  /** Returns the rows of a release's offers that answer for these libraries on this machine. */
  function offered(offers, machine, { name, version }) {
    const isAsked = (row) => (version ? Versions.compare(row.version, version) === 0 : row.tested_on);
    return offers.rows.find((row) => row.name === name && row.hardware & machine.bit && isAsked(row));
  }

  /**
   * Returns the versions to install for these offers. Each keeps the packages that it was tested
   * with, unless they disagree. All of them then take their part of one set that suits every guest.
   */
  function pins(rows) {
    const of = (texts) => texts.flatMap((text) => text.split(" ")).map((pin) => pin.split("=="));
    const [guests, swaps] = [rows.filter((row) => row.tested_on), rows.filter((row) => !row.tested_on)];
    const tested = of(guests.map((row) => row.pins));
    const asTested = tested.every(([name, version]) => new Map(tested).get(name) === version);
    const added = asTested ? tested : of(guests.map((row) => row.shared ?? row.pins));
    const named = rows.map((row) => [row.name, row.version]);
    return { versions: new Map([...named, ...added, ...of(swaps.map((row) => row.pins)), ...named]), asTested };
  }

  /** Returns all that the command and the evidence are made from. */
  async function install(choice, release) {
    const [{ machine }, asked] = [choice, wanted(choice)];
    const [detail, offers] = await Promise.all([Data.load(`releases/${release.version}`), asked.length && Data.load(`offers/${release.version}`)]);
    const stack = detail.hardware[machine.hardware.id];
    const own = stack.versions[choice.keep];
    const included = own && Versions.compare(choice.version ?? own, own) === 0 && { name: choice.keep, version: own };
    const rows = asked.filter((each) => each.name !== included?.name).map((each) => offered(offers, machine, each));
    return { machine, release, detail, stack, included, rows, ...pins(rows) };
  }

  return { hasHardware, toolSuits, versions, clashes, release, ways, offered, install };
})();
