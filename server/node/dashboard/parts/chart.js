// A line chart over time, whose legend shows the latest sample or the one that is pointed at.

import { html, svg, update } from "./dom.js";
import { clock, largest } from "./format.js";

/** @import { Sample } from "../client/admin.js" */

/**
 * @typedef {object} Subject
 * @property {string} title
 * @property {[field: string, label: string][]} series
 * @property {(value: number) => string} format
 * @property {number} least The lowest top that its axis may have.
 * @property {boolean} [isBinary] Whether its round numbers are powers of two.
 */

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [600, 220, 68, 588, 12, 192];
const STEPS = 4;

export class Chart {
  /** @type {Sample[]} */
  #samples = [];
  #start = 0;
  #span = 1;
  /** @type {number | undefined} A time. */
  #pointed;
  #subject;
  #legend = html("dl", { class: "legend" });
  #drawing;

  /** @param {Subject} subject */
  constructor(subject) {
    this.#subject = subject;
    this.#drawing = svg("svg", {
      class: "chart",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      tabindex: 0,
      role: "img",
      "aria-label": `${subject.title} over time. The arrow keys choose a moment.`,
      onpointermove: (/** @type {PointerEvent} */ { clientX }) => {
        const { left, width } = this.#drawing.getBoundingClientRect();
        this.#point(this.#start + ((((clientX - left) / width) * WIDTH - LEFT) / (RIGHT - LEFT)) * this.#span);
      },
      onpointerleave: () => this.#point(undefined),
      onblur: () => this.#point(undefined),
      onkeydown: (/** @type {KeyboardEvent} */ { key }) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
        const next = step && this.#samples[this.#chosen() + step];
        if (next) this.#point(next.time);
      },
    });
    const header = html("header", {}, html("h2", {}, subject.title), this.#legend);
    this.element = html("section", { class: "card", "aria-label": subject.title }, header, this.#drawing);
  }

  /**
   * @param {Sample[]} samples Oldest first.
   * @param {number} span How many milliseconds are shown, up to the last sample.
   */
  show(samples, span) {
    this.#span = span;
    this.#start = (samples.at(-1)?.time ?? Date.now()) - span;
    this.#samples = samples.filter(({ time }) => time >= this.#start);
    this.#draw();
  }

  /** @param {number | undefined} time */
  #point(time) {
    this.#pointed = time;
    this.#draw();
  }

  /** The place of the sample that the legend shows. */
  #chosen() {
    const place = this.#samples.findIndex(({ time }) => time >= (this.#pointed ?? Infinity));
    return place < 0 ? this.#samples.length - 1 : place;
  }

  #draw() {
    const { series, format, least, isBinary } = this.#subject;
    const values = series.flatMap(([field]) => this.#samples.map((sample) => sample[field] ?? 0));
    const step = roundUp(Math.max(least, largest(values)) / STEPS, isBinary);
    const x = (/** @type {number} */ time) => LEFT + ((time - this.#start) / this.#span) * (RIGHT - LEFT);
    const y = (/** @type {number} */ value) => BOTTOM - (value / (step * STEPS)) * (BOTTOM - TOP);
    const axes = Array.from({ length: STEPS + 1 }, (_, place) => {
      const [level, time] = [y(step * place), this.#start + (this.#span * place) / STEPS];
      const anchor = place === STEPS ? "end" : "middle";
      return [
        svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: level, y2: level }),
        svg("text", { x: LEFT - 8, y: level + 4, "text-anchor": "end" }, format(step * place)),
        svg("text", { x: x(time), y: BOTTOM + 20, "text-anchor": anchor }, clock(time)),
      ];
    });
    const lines = series.map(([field], place) => {
      const runs = unbroken(this.#samples, field).map((run) => run.map(([time, value]) => [x(time), y(value)]));
      const area = runs.map((run) => `M${run[0][0]},${BOTTOM}L${run.join(" ")}V${BOTTOM}Z`).join("");
      // A run of one sample is a dot.
      const line = runs.map((run) => `M${run.join(" ")}h0`).join("");
      return svg(
        "g",
        { class: `series-${place}` },
        svg("path", { class: "area", d: area }),
        svg("path", { class: "line", d: line }),
      );
    });
    const sample = this.#samples[this.#chosen()];
    const at = sample && this.#pointed !== undefined && x(sample.time);
    update(
      this.#drawing,
      axes.flat(),
      lines,
      at && svg("line", { class: "cursor", x1: at, x2: at, y1: TOP, y2: BOTTOM }),
    );

    const entries = series.map(([field, label], place) => {
      const value = sample?.[field] ?? null;
      return html(
        "div",
        { class: `series-${place}` },
        html("dt", {}, label),
        html("dd", {}, value === null ? "–" : format(value)),
      );
    });
    update(this.#legend, at && html("div", {}, html("dt", {}, "at"), html("dd", {}, clock(sample.time))), entries);
  }
}

/**
 * The stretches in which a field has values.
 * @param {Sample[]} samples
 * @param {string} field
 */
function unbroken(samples, field) {
  /** @type {[time: number, value: number][][]} */
  const runs = [[]];
  for (const { time, [field]: value } of samples) {
    if (value === null) runs.push([]);
    else runs[runs.length - 1].push([time, value]);
  }
  return runs.filter((run) => run.length > 0);
}

/**
 * @param {number} value
 * @param {boolean} [isBinary]
 */
function roundUp(value, isBinary) {
  if (isBinary) return 2 ** Math.ceil(Math.log2(value));
  const decade = 10 ** Math.floor(Math.log10(value));
  return decade * ([1, 2, 5].find((factor) => decade * factor >= value) ?? 10);
}
