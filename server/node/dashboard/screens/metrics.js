// Live charts of this node's recent throughput, latency, memory and load.

import { samples } from "../client/admin.js";
import { Chart } from "../parts/chart.js";
import { html, update } from "../parts/dom.js";
import { brief, bytes, duration } from "../parts/format.js";
import { poll } from "../parts/poll.js";
import { page } from "../parts/widgets.js";

/** @type {import("../parts/chart.js").Subject[]} */
const SUBJECTS = [
  {
    title: "Throughput",
    series: [
      ["queries", "queries/s"],
      ["errors", "errors/s"],
    ],
    format: brief,
    least: 4,
  },
  {
    title: "Latency",
    series: [
      ["p50", "median"],
      ["p99", "p99"],
    ],
    format: duration,
    least: 4e-6,
  },
  {
    title: "Memory",
    series: [
      ["memory", "process"],
      ["query_memory", "queries"],
    ],
    format: bytes,
    least: 4,
    isBinary: true,
  },
  {
    title: "Load",
    series: [
      ["connections", "connections"],
      ["running", "running"],
    ],
    format: brief,
    least: 4,
  },
];
const MINUTES = [1, 5, 15];

/**
 * @param {import("../client/client.js").Client} client
 * @returns {import("../parts/widgets.js").Screen}
 */
export function metrics(client) {
  const charts = SUBJECTS.map((subject) => new Chart(subject));
  const spans = html("div", { class: "choices", role: "group", "aria-label": "Time shown" });
  const { element, problem, body } = page("Metrics", `What ${client.node} has been doing.`, spans);
  body.append(
    html(
      "div",
      { class: "pair" },
      charts.map(({ element }) => element),
    ),
  );
  /** @type {import("../client/admin.js").Sample[]} */
  let known = [];
  let shown = MINUTES[1];

  const draw = (/** @type {number} */ minutes) => {
    shown = minutes;
    const button = (/** @type {number} */ span) =>
      html("button", { "aria-pressed": String(span === shown), onclick: () => draw(span) }, `${span} min`);
    update(spans, MINUTES.map(button));
    for (const chart of charts) chart.show(known, shown * 60_000);
  };
  const refresh = async (/** @type {AbortSignal} */ signal) => {
    known = known.concat(await samples(client, known.at(-1)?.time ?? 0, signal));
    const oldest = (known.at(-1)?.time ?? 0) - Math.max(...MINUTES) * 60_000;
    known = known.filter(({ time }) => time >= oldest);
    draw(shown);
  };
  return { element, show: (signal) => poll(signal, 1, problem, refresh) };
}
