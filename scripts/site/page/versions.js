// Versions, in Python's order, and the histories that say which releases have a name.
"use strict";

const Versions = (() => {
  const VERSION = /^(\d+(?:\.\d+)*)(?:(a|b|rc)(\d+))?(?:\.post(\d+))?(?:\.dev(\d+))?$/;

  /** Returns a version as people paste it, such as `==v1.2`, in plain form, or null. */
  function tidy(text) {
    const version = text.trim().toLowerCase().replace(/^([a-z][\w-]*\s*)?==?\s*/, "").replace(/^v/, "");
    return version.length < 40 && VERSION.test(version) ? version : null;
  }

  function rank(version) {
    const [, release, stage, pre, post, dev] = version.match(VERSION) ?? [, "0"];
    const numbers = release.split(".").map(Number);
    const final = dev && !post ? -1 : 3;
    return [
      ...Array.from({ length: 6 }, (_, i) => numbers[i] ?? 0),
      stage ? ["a", "b", "rc"].indexOf(stage) : final,
      Number(pre ?? 0),
      Number(post ?? -1),
      Number(dev ?? Number.MAX_SAFE_INTEGER),
    ];
  }

  function compare(one, other) {
    const theirs = rank(other);
    return rank(one).map((number, i) => number - theirs[i]).find(Boolean) ?? 0;
  }

  /** Finds 1.2 among these as 1.2.0 too. */
  const find = (version, among) => among.find((each) => compare(each, version) === 0);

  /** Returns the nearest of these versions on each side, the newer first. */
  function around(version, among) {
    const sorted = among.toSorted(compare);
    const sides = [sorted.find((x) => compare(x, version) > 0), sorted.findLast((x) => compare(x, version) < 0)];
    return sides.filter(Boolean);
  }

  const range = (oldest, newest) => (oldest && oldest !== newest ? `${oldest} to ${newest}` : newest);

  /** Returns a letter for each release: `l2h1w1u1` gives `llhwu`, for lacks, has, warns and unknown. */
  const states = (history) => history.replace(/(\D)(\d+)/g, (_, state, times) => state.repeat(times));

  /** As for --line, `current` is the newest line, and `0.4` the newest line of that series. */
  function jaxNamed(name) {
    const { releases, unavailable } = Data.catalog;
    const inSeries = (line) => name === "current" || (name.includes(".") && line.version.startsWith(`${name}.`));
    const reason = Object.keys(unavailable).find((each) => unavailable[each].includes(name));
    return releases.find((x) => x.version === name) ?? (reason ? { version: name, reason } : Data.lines.find(inSeries));
  }

  return { tidy, compare, find, around, range, states, jaxNamed };
})();
