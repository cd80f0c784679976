// Says why a choice does not install.
"use strict";

const Obstacles = (() => {
  const { el, listed, prose } = Dom;
  const { fact, failure } = Widgets;
  const named = ({ name, version }) => [name, version].filter(Boolean).join(" ");

  /** Returns a library's measurements on a line, and the target that they are filed under. */
  async function measured(name, line, target) {
    const library = await Data.load(`libraries/${name}`);
    const table = library[target]?.[line] ? target : "cpu";
    return { cell: library[table]?.[line], error: async (version) => (await Data.load(`errors/${name}/${line}-${table}`))[version] };
  }

  const tryIt = ({ name, version }) => el("p.small", prose(
    `jaxlock can still try it on your machine: \`jaxlock init --with ${name}==${version}\` looks for a JAX that suits it, and says what it had to change.`));

  async function ofLibrary(library, release, machine, detail, offers) {
    const { name, version } = library;
    const [subject, jax] = [named(library), `jax ${release.version}`];
    const row = Fit.offered(offers, machine, library);
    const own = detail.hardware[machine.hardware.id].versions[name];
    if (row?.obstacle) return fact("bad", `${name} ${row.version} does not install with ${jax} on ${machine.where}: ${row.obstacle.replace(`${name} ${row.version} `, "it ")}.`);
    const { cell, error } = await measured(name, release.version, machine.hardware.target);
    const [requirement, reason] = detail.holds[name] ?? [];
    const [, isInclusive, limit] = requirement?.match(/<(=?)(.*)/) ?? [];
    if (version && limit && Versions.compare(version, limit) >= (isInclusive ? 1 : 0)) {
      return fact("bad", `With ${jax}, jaxlock keeps to `, el("code", requirement), `, which rules out ${subject}. ${reason}`);
    }
    const failed = version ? Versions.find(version, cell?.failed ?? []) : !cell?.newest && cell?.after;
    if (failed) {
      const said = version ? `${subject} was tried with ${jax}, and failed.` : `No release of ${name} that was tried works with ${jax} for ${machine.what}.`;
      return fact("bad", said, failure(name, failed, await error(failed)));
    }
    const refused = version && Versions.find(version, Object.keys(cell?.refused ?? {}));
    if (refused) return fact("bad", `Installers refuse ${subject} beside ${jax}, or replace JAX: ${cell.refused[refused]}.`);
    if (!offers.resolved) return fact("unknown", `This copy of the site has not checked which libraries install with ${jax}.`);
    if (!version) return fact("unknown", `${name} was not tested with ${jax} for ${machine.what}.`);
    const isBeyond = (edge, side) => cell?.oldest && edge && Versions.compare(version, edge) * side > 0 && edge;
    const edge = isBeyond(cell?.before, -1) || isBeyond(cell?.after, 1);
    if (edge) return fact("bad", `${subject} was not run with ${jax}. It lies beyond ${edge}, which fails.`, failure(name, edge, await error(edge)));
    const known = own ? ` That JAX comes with ${name} ${own}.` : "";
    return fact("unknown", `${subject} was not tested with ${jax}, so this page cannot say that it installs.${known}`, tryIt(library));
  }

  async function onRelease(availability, release, choice) {
    const { machine } = choice;
    if (release.reason) return [fact("bad", `jax ${release.version} can no longer be installed. ${release.reason}`)];
    const [detail, offers] = await Promise.all(["releases", "offers"].map((kind) => Data.load(`${kind}/${release.version}`)));
    const stack = detail.hardware[machine.hardware.id];
    if (stack.absent) return [fact("bad", `jax ${release.version} is not available for ${machine.label}. ${stack.absent}`)];
    if (!Fit.hasHardware(release, machine)) {
      const other = `\`jaxlock export --format colab --line ${release.version}\` tries to make one on your own machine.`;
      return [fact("unknown", `There is no tested file for jax ${release.version} on Colab. `, stack.colab[0]?.conflict ?? prose(other))];
    }
    const lacking = Choice.wanted(choice).filter(({ name, version }) => {
      const offered = Fit.versions(availability, release, machine, name);
      return version ? !Versions.find(version, offered) : !offered.length;
    });
    const clashing = Fit.clashes(availability, release, choice).map(({ pair, about }) =>
      fact("bad", `${listed(pair)} were tested with different releases of ${about}, and no set of versions is known that suits both.`));
    return [...await Promise.all(lacking.map((each) => ofLibrary(each, release, machine, detail, offers))), ...clashing];
  }

  /** With no release chosen, this tells where a kept version does work, or else why the newest fails. */
  async function of(availability, choice) {
    const { machine, keep, version } = choice;
    if (choice.jax) return onRelease(availability, choice.jax, choice);
    const lines = Data.lines.filter((line) => Fit.hasHardware(line, machine));
    const span = (some) => `jax ${Versions.range(some.at(-1).version, some[0].version)}`;
    const having = (line, where) => Versions.find(version, Fit.versions(availability, line, where, keep));
    const fitting = version ? lines.filter((line) => having(line, machine)) : lines;
    if (fitting.length) return onRelease(availability, fitting[0], choice);
    const library = { name: keep, version };
    const working = Data.lines.filter((line) => having(line, Machines.of("linux-64", "cpu")));
    const shared = working.find((line) => lines.includes(line));
    if (shared) return onRelease(availability, shared, choice);
    if (working.length) return [fact("bad", `${named(library)} works with ${span(working)}, but ${machine.label} needs ${span(lines)}.`)];
    return [fact("unknown", `${named(library)} was not shown to install and work with any release of JAX.`, tryIt(library))];
  }

  return { of, measured, named };
})();
