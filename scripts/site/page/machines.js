// A visitor's system and device, and the hardware of the data that serves them.
"use strict";

const Machines = (() => {
  const SYSTEMS = [
    { id: "linux-64", name: "Linux", detail: "x86-64", label: "Linux x86-64" },
    { id: "linux-aarch64", name: "Linux", detail: "Arm", label: "Linux on Arm" },
    { id: "osx-arm64", name: "macOS", detail: "Apple silicon", label: "macOS with Apple silicon" },
    { id: "osx-64", name: "macOS", detail: "Intel", label: "macOS with Intel" },
    { id: "win-64", name: "Windows", detail: "x86-64", label: "Windows" },
    { id: "colab", name: "Colab", detail: "notebook", label: "Colab" },
  ];
  const ON_COLAB = ["cpu", "cuda12", "tpu"];
  const ON_WSL = ["cuda12", "cuda13"];

  const hardwareOf = (target, platform) => Data.catalog.hardware.find((x) => x.id === `${target}-${platform}`);
  const systemNamed = (id) => SYSTEMS.find((x) => x.id === id);

  /** Returns every device, with the newest CUDA first. */
  function devices() {
    const drivers = new Map(Data.catalog.hardware.map((x) => [x.target, x.driver]));
    const cudas = [...drivers.keys()].filter((id) => drivers.get(id)).sort().reverse().map((id) => {
      const label = id.replace("cuda", "CUDA ");
      return { id, name: `NVIDIA ${label}`, detail: `driver ${parseInt(drivers.get(id), 10)}+`, label };
    });
    return [
      { id: "cpu", name: "CPU", label: "the CPU" },
      ...cudas,
      { id: "tpu", name: "TPU", label: "a TPU" },
      { id: "metal", name: "Apple GPU", detail: "Metal", label: "the CPU" },
    ];
  }

  function serving(system, device) {
    if (system === "colab") return ON_COLAB.includes(device) && [hardwareOf(device, "linux-64")];
    if (system === "win-64" && ON_WSL.includes(device)) return [hardwareOf(device, "linux-64"), "wsl"];
    if (system.startsWith("osx") && device === "metal") return [hardwareOf("cpu", system), "metal"];
    return [hardwareOf(device, system)];
  }

  /** Returns null if a system has no such device. `via` says how other hardware stands in for it. */
  function of(system, device) {
    const [hardware, via] = (systemNamed(system) && serving(system, device)) || [];
    if (!hardware) return null;
    const where = via === "wsl" ? "Windows with WSL2" : systemNamed(system).label;
    const what = devices().find((x) => x.id === device).label;
    const bit = 1 << Data.catalog.hardware.indexOf(hardware);
    return { system, device, hardware, via, bit, where, what, label: `${what} on ${where}`, onColab: system === "colab" };
  }

  /** A phone cannot be the machine that is meant. A browser does not say which chip a Mac has. */
  function visitorsSystem() {
    const agent = `${navigator.userAgent} ${navigator.platform}`;
    if (/Android|iPhone|iPad/.test(agent)) return "linux-64";
    if (/Windows/.test(agent)) return "win-64";
    if (/Macintosh/.test(agent)) return "osx-arm64";
    return /aarch64|arm64/i.test(agent) ? "linux-aarch64" : "linux-64";
  }

  return { SYSTEMS, devices, of, systemNamed, visitorsSystem };
})();
