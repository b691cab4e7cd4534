// Reads a result as it streams, and knows whether it is whole.

/** @typedef {string | number | boolean | null} Cell A number that a double would change arrives as a string. */
/** @typedef {{ name: string, type: string }} Column */
/** @typedef {{ message: string, sqlstate?: string, position?: { line: number, column: number } }} Report */

const MAX_MEGABYTES = 50;
const PARTIAL_RESULT = "01K01";

export class Failure extends Error {
  /** @param {Report} report */
  constructor({ message, sqlstate, position }) {
    super(message);
    this.sqlstate = sqlstate;
    this.position = position;
  }
}

export class Result {
  /** @type {string[]} Each row's JSON, which is parsed when it is wanted. */
  #lines = [];
  /** @type {Column[]} */
  columns = [];
  /** @type {number | undefined} Of a change. */
  count;
  /** @type {Report[]} */
  warnings = [];
  /** @type {"reading" | "whole" | "partial" | "cut" | "stopped" | "broken"} */
  state = "reading";
  /** @type {Failure | undefined} Why it did not reach its end. */
  problem;

  /**
   * @param {Response} response
   * @param {AbortSignal | undefined} signal
   * @param {(result: Result) => void} [onRows]
   */
  static async read(response, signal, onRows) {
    const result = new Result();
    const pieces = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
    let [open, size] = ["", 0];
    while (result.state === "reading") {
      const { value } = await pieces.read().catch(() => ({ value: undefined }));
      if (value === undefined) {
        if (signal?.aborted) result.#end("stopped", { message: "the result was stopped before its end" });
        else result.#end("broken", { message: "the reply broke off before its end" });
        break;
      }
      const lines = value.split("\n");
      lines[0] = open + lines[0];
      open = lines.pop() ?? "";
      for (const line of lines) result.#take(line);
      size += value.length;
      if (result.state !== "reading") break;
      if (size <= MAX_MEGABYTES * 2 ** 20) onRows?.(result);
      else {
        const message = `the page holds at most ${MAX_MEGABYTES} MB of a result; \`keyway sql\` gives all of it`;
        result.#end("cut", { message });
      }
    }
    // The node stops a query whose reader has left. A whole reply is read to its end, to keep the connection.
    (result.problem ? pieces.cancel() : pieces.read()).catch(() => {});
    return result;
  }

  get length() {
    return this.#lines.length;
  }

  /**
   * @param {number} [from]
   * @param {number} [to]
   * @returns {Generator<Cell[]>}
   */
  *rows(from, to) {
    for (const line of this.#lines.slice(from, to)) yield JSON.parse(line);
  }

  /** @returns {any[]} An object for each row, with its columns' names in lower case. */
  records() {
    const names = this.columns.map(({ name }) => name.toLowerCase());
    return Array.from(this.rows(), (row) => Object.fromEntries(row.map((cell, place) => [names[place], cell])));
  }

  /** @param {string} line The node writes the columns, each row, and the end or an error on a line of their own. */
  #take(line) {
    if (line.startsWith("[")) this.#lines.push(line.endsWith(",") ? line.slice(0, -1) : line);
    else if (line.startsWith('{"columns"')) this.columns = JSON.parse(`${line}]}`).columns;
    else if (line.startsWith('{"error"')) this.#end("broken", JSON.parse(line).error);
    else if (line.startsWith("]")) {
      ({ count: this.count, warnings: this.warnings = [] } = JSON.parse(`{"rows":[${line}`));
      this.state = this.warnings.some(({ sqlstate }) => sqlstate === PARTIAL_RESULT) ? "partial" : "whole";
    }
  }

  /**
   * @param {Result["state"]} state
   * @param {Report} report
   */
  #end(state, report) {
    this.state = state;
    this.problem = new Failure(report);
  }
}

/** @param {Exclude<Cell, null>} cell */
export function cellText(cell) {
  return Object.is(cell, -0) ? "-0" : String(cell);
}
