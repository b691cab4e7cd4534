// A result's rows, a page at a time, with how it ended and its download.

import { cellText } from "../client/result.js";
import { html, update } from "../parts/dom.js";
import { count, counted, duration, typeName } from "../parts/format.js";
import { empty, failure, warning } from "../parts/widgets.js";
import { csv } from "./csv.js";

/** @import { Cell, Result } from "../client/result.js" */

const PAGE_ROWS = 100;
const CELL_LETTERS = 200;
const NUMBERS = ["smallint", "integer", "bigint", "numeric", "real", "double precision"];

export class Results {
  /** @type {Result | undefined} */
  #result;
  #first = 0;
  /** How many rows are drawn; -1 before the columns are. */
  #drawn = -1;
  #summary = html("span", { class: "summary", role: "status" });
  #pager = html("span", { class: "pager" });
  #download = html("button", { disabled: true, onclick: () => this.#save() }, "Download CSV");
  #notices = html("div", { class: "notices" });
  #grid = html(
    "div",
    { class: "scroll rows", tabindex: 0, role: "group", "aria-label": "Rows" },
    empty("Run a statement to see its rows."),
  );
  element = html(
    "section",
    { class: "card results", "aria-label": "Result" },
    html("header", {}, html("h2", {}, "Result"), this.#summary, this.#pager, this.#download),
    this.#notices,
    this.#grid,
  );

  begin() {
    [this.#result, this.#first, this.#drawn] = [undefined, 0, -1];
    this.#download.disabled = true;
    for (const part of [this.#pager, this.#notices, this.#grid]) part.replaceChildren();
    update(this.#summary, "Running…");
  }

  /**
   * @param {unknown} error
   * @param {string} [lead]
   */
  fail(error, lead) {
    update(this.#summary, "No result");
    update(this.#notices, failure(error, lead));
  }

  /**
   * @param {Result} result
   * @param {number} seconds
   */
  show(result, seconds) {
    this.#result = result;
    const { state, problem, length, columns, warnings } = result;
    const size = columns.length > 0 ? counted(length, "row") : `Done, ${counted(result.count ?? 0, "row")} changed`;
    const ending = state === "whole" ? ` in ${duration(seconds)}` : `, ${state}`;
    update(this.#summary, size + ending);
    this.#summary.ariaBusy = String(state === "reading");
    this.#download.disabled = state !== "whole" || columns.length === 0;
    update(
      this.#notices,
      problem && failure(problem, "These are not all the rows:"),
      warnings.map(({ message }) => warning(message)),
    );
    this.#turn(this.#first);
  }

  /** @param {number} first */
  #turn(first) {
    const result = this.#result;
    if (!result || result.columns.length === 0 || first < 0 || (first > 0 && first >= result.length)) return;
    const end = Math.min(first + PAGE_ROWS, result.length);
    if (first !== this.#first || end - first !== this.#drawn) {
      this.#grid.replaceChildren(grid(result, first, end));
      if (first !== this.#first) this.#grid.scrollTop = 0;
    }
    [this.#first, this.#drawn] = [first, end - first];
    // A disabled button would drop the focus.
    const button = (/** @type {string} */ sign, /** @type {string} */ label, /** @type {number} */ to) => {
      const isOff = to < 0 || to >= result.length;
      return html(
        "button",
        { "aria-label": label, "aria-disabled": String(isOff), onclick: () => this.#turn(to) },
        sign,
      );
    };
    const range = `${count(first + 1)}–${count(end)}`;
    const controls = [
      button("‹", "Previous page", first - PAGE_ROWS),
      range,
      button("›", "Next page", first + PAGE_ROWS),
    ];
    update(this.#pager, result.length > PAGE_ROWS && controls);
  }

  /** The file has the rows that are shown. The statement is not run again, as it may have changed something. */
  #save() {
    if (this.#result?.state !== "whole") return;
    const { file, guarded } = csv(this.#result);
    const href = URL.createObjectURL(file);
    html("a", { href, download: "result.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    const note = `In ${counted(guarded, "cell")} of the file, a ' stands before what a spreadsheet would take for a formula.`;
    if (guarded > 0) update(this.#notices, warning(note));
  }
}

/**
 * @param {Result} result
 * @param {number} first
 * @param {number} end
 */
function grid(result, first, end) {
  const kinds = result.columns.map(({ type }) => (NUMBERS.includes(type) ? "number" : undefined));
  const head = result.columns.map(({ name, type }, place) =>
    html("th", { scope: "col", class: kinds[place] }, name, html("small", {}, typeName(type))),
  );
  const lines = Array.from(result.rows(first, end), (row, place) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, first + place + 1),
      row.map((value, column) => html("td", { class: kinds[column] }, cell(value))),
    ),
  );
  return html("table", {}, html("thead", {}, html("tr", {}, html("td"), head)), html("tbody", {}, lines));
}

/** @param {Cell} value */
function cell(value) {
  if (value === null) return html("i", {}, "NULL");
  const text = cellText(value);
  if (text.length <= CELL_LETTERS) return text;
  const unfold = () => {
    const all = html("div", { class: "unfolded", tabindex: 0 }, text);
    folded.replaceWith(all);
    all.focus();
  };
  const more = html("button", { class: "more", onclick: unfold }, "… show all");
  const folded = html("div", { class: "long" }, html("span", {}, text.slice(0, CELL_LETTERS)), more);
  return folded;
}
