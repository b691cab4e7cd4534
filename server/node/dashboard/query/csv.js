// A result as a CSV file that is safe to open in a spreadsheet.

import { cellText } from "../client/result.js";

/** @import { Cell, Result } from "../client/result.js" */

const NEGATIVE_NUMBER = /^-\d+(\.\d+)?(e[+-]?\d+)?$/;
/** Some locales split fields at `;` or a tab, and then also at a line's end within quotes. */
const FORMULA = /(^|[;\t\r\n])(?=(?:[^\S\t\r\n]|")*[=+\-@＝＋－＠])/g;

/**
 * NULL is an empty field, and empty text is `""`, as in the node's own CSV.
 * @param {Result} result
 * @returns {{ file: Blob, guarded: number }} With the number of cells that were given a `'`.
 */
export function csv(result) {
  let guarded = 0;
  const field = (/** @type {Cell} */ cell) => {
    if (cell === null) return "";
    const text = cellText(cell);
    const safe = NEGATIVE_NUMBER.test(text) ? text : text.replace(FORMULA, "$1'");
    if (safe !== text) guarded += 1;
    return /^\s*$|[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  const line = (/** @type {Cell[]} */ cells) => `${cells.map(field).join(",")}\r\n`;
  const lines = [line(result.columns.map(({ name }) => name))].concat(Array.from(result.rows(), line));
  // Without the byte order mark, Excel does not read the file as UTF-8.
  return { file: new Blob(["\ufeff", lines.join("")], { type: "text/csv" }), guarded };
}
