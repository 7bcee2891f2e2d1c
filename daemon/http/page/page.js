// @ts-check
// Text from monitored processes only ever enters the page as textContent.

/**
 * @typedef {{at: number, value: number}} Point
 * @typedef {{name: string, count: number, sum: number, points: Point[]}} Histogram
 * @typedef {{unix_ns: number, reason: string, suspension_seconds: number, pause_seconds: number, thread_id: number,
 *   thread_name: string, method: string, running_seconds: number, waiting_seconds: number, blocked_seconds: number,
 *   inferred: boolean}} Suspension
 * @typedef {{pid: number, name: string, runtime: string, version: string, unit: string, container: string,
 *   unreachable: string, uptime_seconds: number, age_seconds: number, since_attach: string[],
 *   counters: Record<string, number>, histograms: Histogram[], suspensions: Suspension[]}} Process
 * @typedef {{columns: string[], rows: (number|null)[][]}} Recent
 * @typedef {(value: number) => string} Format
 * @typedef {{title: string, format: Format, lines: Record<string, string>}} ChartKind
 */

const LISTED_MAX = 200;
const RETRY_MS = 3000;
const ROWS_MAX = 300;
const COLOURS = ["--first", "--second", "--third"];

/** @type {(units: string[], step: number, value: number) => string} */
function scaled(units, step, value) {
  let unit = 0;
  for (; value >= 1000 && unit + 1 < units.length; unit++) value /= step;
  return `${Number(value.toPrecision(3))} ${units[unit]}`.trim();
}
/** @type {Format} */
const bytes = (value) => scaled(["B", "KiB", "MiB", "GiB"], 1024, value);
/** @type {Format} */
const count = (value) => value.toLocaleString(undefined, {maximumFractionDigits: 1});
/** @type {Format} */
function seconds(value) {
  if (value >= 120) return scaled(["min"], 1, value / 60);
  return value ? scaled(["µs", "ms", "s"], 1000, value * 1e6) : "0";
}
/** @type {Format} */
const percent = (value) => `${Number(value.toPrecision(3))}%`;

/** @type {[string, string, Format][]} */
const TILES = [
  ["methods-jitted-count", "Methods compiled", count],
  ["il-bytes-jitted", "IL compiled", bytes],
  ["time-in-jit", "Time in JIT", (ms) => seconds(ms / 1000)],
  ["code-bytes-live", "Live code", bytes],
  ["methods-pitched-count", "Methods pitched", count],
  ["working-set", "Working set", (megabytes) => bytes(megabytes * 1e6)],
];

/** @type {ChartKind[]} */
const CHART_KINDS = [
  {title: "Code memory", format: bytes,
   lines: {"code-bytes-live": "live", "code-bytes-resident": "resident", "code-budget": "budget"}},
  {title: "Memory mapped for code", format: bytes, lines: {"code-bytes-mapped": "mapped"}},
  {title: "Methods compiled a second", format: count, lines: {"methods-jitted-count": "methods"}},
  {title: "IL compiled a second", format: bytes, lines: {"il-bytes-jitted": "IL"}},
  {title: "Share of one core", format: percent, lines: {"cpu-time": "process", "time-in-jit": "JIT"}},
];

/** From a column of the history to what is plotted. @type {Record<string, (value: number) => number|null>} */
const PLOTTED = {
  "cpu-time": (perSecond) => perSecond * 100,
  "time-in-jit": (msPerSecond) => msPerSecond / 10,
  "code-budget": (budget) => budget || null,
};

/** @type {(id: string) => HTMLElement & HTMLInputElement} */
const byId = (id) => /** @type {any} */ (document.getElementById(id));

/** @type {(tag: string, className: string, ...children: (Node|string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @type {(name: string) => string} */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

class Chart {
  /** @param {ChartKind} kind */
  constructor(kind) {
    this.kind = kind;
    this.legend = element("div", "legend");
    this.plot = element("div", "plot");
    this.card = element("section", "", element("div", "chart-head", element("h3", "", kind.title), this.legend), this.plot);
    /** @type {any} */
    this.graph = null;
    byId("charts").append(this.card);
  }

  /** @param {Recent} recent */
  setData({columns, rows}) {
    const names = Object.keys(this.kind.lines);
    this.data = rows.map((row) => [new Date(Number(row[0])), ...names.map((name) => {
      const value = row[columns.indexOf(name)];
      return value === null ? null : (PLOTTED[name] ?? Number)(value);
    })]);
    this.card.hidden = !this.data.some((row) => row.slice(1).some((value) => value !== null));
  }

  draw() {
    if (this.card.hidden || !this.data) return;
    const {data, kind} = this;
    const now = Number(data[data.length - 1][0]);
    const top = Math.max(...data.flatMap((row) => row.slice(1).map(Number)));
    const options = {
      file: data,
      labels: ["time", ...Object.values(kind.lines)],
      colors: COLOURS.map(colour),
      gridLineColor: colour("--line"),
      axisLineColor: colour("--line"),
      dateWindow: [Math.min(Number(data[0][0]), now - 20000), now],
      valueRange: [0, top * 1.15 || 1],
    };
    this.graph ??= new /** @type {any} */ (window).Dygraph(this.plot, data, {
      ...options,
      legend: "never",
      strokeWidth: 2,
      fillAlpha: 0.1,
      gridLineWidth: 1,
      fillGraph: true,
      labelsKMG2: kind.format === bytes,
      interactionModel: {},
      series: {budget: {fillGraph: false, strokePattern: [6, 4]}},
      axes: {x: {drawGrid: false, pixelsPerLabel: 64}, y: {axisLabelWidth: 58, axisLabelFormatter: kind.format}},
      highlightCallback: (/** @type {unknown[]} */ ...at) => this.showValues(Number(at[3])),
    });
    this.graph.resize();
    this.graph.updateOptions(options);
    this.showValues(data.length - 1);
  }

  /** @param {number} row */
  showValues(row) {
    this.legend.replaceChildren(...Object.values(this.kind.lines).flatMap((label, line) => {
      const value = this.data?.[row][line + 1];
      if (typeof value !== "number") return [];
      const entry = element("span", "", `${label} ${this.kind.format(value)}`);
      entry.style.color = `var(${COLOURS[line]})`;
      return [entry];
    }));
  }
}

const charts = CHART_KINDS.map((kind) => new Chart(kind));
/** @type {Process[]} */
let processes = [];
/** Buttons outlive a round, so that focus and a click under way do too. @type {Map<number, HTMLElement>} */
let buttons = new Map();
/** @type {EventSource|null} */
let detailStream = null;
let chosenPid = 0;
/** The chosen process's latest. @type {Suspension[]} */
let lateThreads = [];
/** By when their suspensions began. @type {Map<number, string>} */
let lateMethods = new Map();
/** The question that `lateMethods` answers, so that a wrong token is tried once. */
let methodsAsked = "";
let enteredToken = "";

/** @type {(source: EventSource, name: string, handle: (data: any) => void) => void} */
const listen = (source, name, handle) => source.addEventListener(name, (event) => handle(JSON.parse(event.data)));

/** A browser reconnects by itself, except after a refusal. @type {(source: EventSource, retry: () => void) => void} */
const onRefused = (source, retry) =>
  source.addEventListener("error", () => source.readyState === EventSource.CLOSED && setTimeout(retry, RETRY_MS));

/** @type {(process: Process) => string} */
const runtimeOf = (process) => `${process.runtime === "coreclr" ? ".NET" : "Pitchpipe"} ${process.version}`.trim();

/** @param {number} pid */
function newButton(pid) {
  const button = element("button", "process", element("strong", ""), element("small", "muted"));
  button.addEventListener("click", () => (location.hash = String(pid)));
  return button;
}

function showList() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const matching = processes
      .filter((each) => `${each.name} ${each.pid} ${each.unit} ${each.container}`.toLowerCase().includes(wanted))
      .sort((first, second) => first.name.localeCompare(second.name) || first.pid - second.pid);
  buttons = new Map(matching.slice(0, LISTED_MAX).map((process) => {
    const button = buttons.get(process.pid) ?? newButton(process.pid);
    const methods = process.counters["methods-jitted-count"];
    button.children[0].textContent = process.name;
    button.children[1].textContent =
        `${process.pid} · ${runtimeOf(process)}${methods === undefined ? "" : ` · ${count(methods)} methods`}`;
    button.setAttribute("aria-current", String(process.pid === chosenPid));
    return [process.pid, button];
  }));
  const list = byId("processes");
  const listed = [...buttons.values()];
  if (listed.length !== list.children.length || listed.some((button, place) => button !== list.children[place]))
    list.replaceChildren(...listed);
  byId("list-note").textContent = !processes.length ? "No runtime is running. One appears here as it starts."
      : listed.length < processes.length ? `${listed.length} of ${count(processes.length)} processes` : "";
}

/** @param {Process} process */
function showHistogram(process) {
  /** @type {(name: string) => Histogram[]} */
  const named = (name) => process.histograms.filter((each) => each.name === name && each.count);
  const fromKernel = named("ebpf-suspension").length > 0;
  const histograms = named(fromKernel ? "ebpf-suspension" : "suspension");
  /** @type {(pick: (histogram: Histogram) => number) => number} */
  const total = (pick) => histograms.reduce((sum, each) => sum + pick(each), 0);
  const all = total((each) => each.count);
  byId("suspension-summary").textContent = all
      ? `· ${count(all)} suspensions, mean ${seconds(total((each) => each.sum) / all)}, from ${
          fromKernel ? "eBPF" : "the runtime's timers"}`
      : process.runtime === "coreclr" ? "· none seen; a .NET process needs gc-events for this" : "· none yet";
  const bounds = all ? histograms[0].points.map((point) => point.at) : [];
  const upTo = [...bounds.map((_, bucket) => total((each) => each.points[bucket].value)), all];
  const counts = upTo.map((sum, bucket) => sum - (upTo[bucket - 1] ?? 0));
  const bars = counts.map((inBucket, bucket) => {
    const bar = element("div", "bar");
    bar.style.height = `${76 * inBucket / Math.max(...counts)}px`;
    return element("div", "bucket", inBucket ? count(inBucket) : "", bar, bucket in bounds ? `≤${seconds(bounds[bucket])}` : "more");
  });
  byId("histogram").replaceChildren(...all ? bars.slice(Math.max(counts.findIndex(Boolean) - 1, 0), upTo.indexOf(all) + 2) : []);
}

/** Names of methods need the token, which an event stream cannot carry. */
async function askForMethods() {
  const question = [chosenPid, enteredToken, ...lateThreads.map((each) => each.suspension_seconds)].join();
  if (!enteredToken || !lateThreads.length || question === methodsAsked) return;
  methodsAsked = question;
  const response = await fetch(`api/v1/processes/${chosenPid}`, {headers: {Authorization: `Bearer ${enteredToken}`}});
  if (response.status === 401 || response.status === 403) enteredToken = "";
  if (!response.ok || question !== methodsAsked) return;
  /** @type {Process} */
  const process = await response.json();
  lateMethods = new Map(process.suspensions.map((each) => [each.unix_ns, each.method]));
  showLateThreads(lateThreads);
}

/** @param {Suspension[]} suspensions */
function showLateThreads(suspensions) {
  lateThreads = suspensions;
  askForMethods().catch(() => (methodsAsked = ""));
  byId("late").hidden = !suspensions.length;
  byId("late").querySelector("tbody")?.replaceChildren(...suspensions.slice(0, 8).map((each) => {
    const thread = `${each.thread_name} (${each.thread_id})${each.inferred ? ", inferred" : ""}`;
    const method = lateMethods.get(each.unix_ns) ?? (each.thread_id && !each.inferred ? "(needs the token)" : "");
    const delays = [each.running_seconds, each.waiting_seconds, each.blocked_seconds];
    const cells = [new Date(each.unix_ns / 1e6).toLocaleTimeString(), each.reason, seconds(each.suspension_seconds),
                   seconds(each.pause_seconds), each.thread_id ? thread : "–", method || "–",
                   ...delays.map((delay) => delays.some(Boolean) ? seconds(delay) : "–")];
    return element("tr", "", ...cells.map((cell) => element("td", "", cell)));
  }));
}

/** @param {Process} process */
function showProcess(process) {
  byId("detail").hidden = false;
  byId("name").textContent = process.name;
  byId("facts").textContent = [`pid ${process.pid}`, runtimeOf(process), `up ${seconds(Math.round(process.uptime_seconds))}`,
                               process.unit, process.container].filter(Boolean).join(" · ");
  byId("problem").textContent = process.unreachable;
  byId("pitch-form").hidden = process.runtime !== "pitchpipe";
  byId("tiles").replaceChildren(...TILES.filter(([name]) => name in process.counters).map(([name, title, format]) =>
    element("div", "", element("dt", "", title + (process.since_attach.includes(name) ? " since attach" : "")),
            element("dd", "", format(process.counters[name])))));
  showHistogram(process);
  showLateThreads(process.suspensions);
}

/** @param {number} pid */
function choose(pid) {
  detailStream?.close();
  chosenPid = pid;
  lateMethods = new Map();
  methodsAsked = "";
  byId("detail").hidden = true;
  byId("outcome").textContent = "";
  const stream = detailStream = new EventSource(`api/v1/stream?pid=${pid}`);
  /** @type {Recent["rows"]} */
  let rows = [];
  stream.addEventListener("open", () => (rows = []));
  onRefused(stream, () => detailStream === stream && processes.some((each) => each.pid === pid) && choose(pid));
  listen(stream, "process", showProcess);
  listen(stream, "history", (/** @type {Recent} */ added) => {
    rows = [...rows, ...added.rows].slice(-ROWS_MAX);
    charts.forEach((chart) => chart.setData({columns: added.columns, rows}));
    charts.forEach((chart) => chart.draw());
  });
  listen(stream, "end", ({message}) => {
    stream.close();
    byId("problem").textContent = message;
    byId("pitch-form").hidden = true;
  });
  showList();
}

/** @param {Event} event */
async function pitch(event) {
  event.preventDefault();
  const outcome = byId("outcome");
  const token = byId("token").value.trim();
  byId("pitch").disabled = true;
  try {
    const response = await fetch(`api/v1/processes/${chosenPid}/pitch?all=${byId("all").checked}`,
                                 {method: "POST", headers: token ? {Authorization: `Bearer ${token}`} : {}});
    const report = await response.json();
    if (!response.ok) throw new Error(report.error);
    if (report.unresponsive_thread) throw new Error(`thread ${report.unresponsive_thread} did not stop`);
    outcome.className = "banner";
    outcome.textContent = `Pitched ${count(report.methods_pitched)} methods (${bytes(report.bytes_pitched)}), kept ${
        count(report.methods_kept)} and returned ${bytes(report.bytes_returned)} to the kernel. Pause: ${seconds(report.pause_seconds)}.`;
  } catch (error) {
    outcome.className = "banner bad";
    outcome.textContent = `Not pitched: ${/** @type {Error} */ (error).message}.`;
  }
  byId("pitch").disabled = false;
}

/** @param {boolean} live */
function showStatus(live) {
  byId("status").textContent = live ? "live" : "reconnecting";
  byId("status").className = live ? "live" : "";
}

function followList() {
  const stream = new EventSource("api/v1/stream");
  stream.addEventListener("error", () => showStatus(false));
  onRefused(stream, followList);
  listen(stream, "processes", (/** @type {Process[]} */ current) => {
    processes = current;
    showStatus(true);
    showList();
    if (byId("detail").hidden && !processes.some((each) => each.pid === chosenPid) && buttons.size)
      choose(processes.find((each) => each.pid === Number(location.hash.slice(1)))?.pid ?? [...buttons.keys()][0]);
  });
}

followList();
byId("token").addEventListener("change", () => {
  enteredToken = byId("token").value.trim();
  showLateThreads(lateThreads);
});
addEventListener("hashchange", () => choose(Number(location.hash.slice(1))));
byId("filter").addEventListener("input", showList);
byId("pitch-form").addEventListener("submit", pitch);
