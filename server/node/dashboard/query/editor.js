// A text area with a coloured copy of its text behind it.

import { html } from "../parts/dom.js";
import { offsetOf, tokens } from "./sql.js";

/** Colouring more would be felt at each key. */
const MAX_COLOURED = 30_000;

export class Editor {
  #copy = html("pre", { "aria-hidden": "true" });
  #area;

  /** @param {() => void} onRun */
  constructor(onRun) {
    this.#area = html("textarea", {
      "aria-label": "SQL",
      placeholder: "key=…; SELECT …",
      spellcheck: "false",
      autocapitalize: "off",
      oninput: () => this.#colour(),
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
        event.preventDefault();
        if (!event.repeat) onRun();
      },
    });
    this.element = html("div", { class: "editor" }, html("div", {}, this.#copy, this.#area));
  }

  get isEmpty() {
    return this.#area.value.trim() === "";
  }

  /** The selection, or else everything. */
  statement() {
    const { value, selectionStart: start, selectionEnd: end } = this.#area;
    const sql = start === end ? value : value.slice(start, end);
    /** Moves the caret to an error. A selection stays, or the next run would take all of the text. */
    const pointAt = (/** @type {{ line: number, column: number }} */ position) => {
      if (start !== end || this.#area.value !== value) return;
      const at = offsetOf(sql, position);
      this.#area.setSelectionRange(at, at);
      this.focus();
    };
    return { sql, pointAt };
  }

  /** @param {string} text */
  insert(text) {
    this.#area.setRangeText(text, this.#area.selectionStart, this.#area.selectionEnd, "end");
    this.#colour();
    this.focus();
  }

  focus() {
    this.#area.focus();
  }

  #colour() {
    const { value } = this.#area;
    const coloured = Array.from(tokens(value.slice(0, MAX_COLOURED)), ({ text, kind }) =>
      kind ? html("span", { class: kind }, text) : text,
    );
    // The space gives a last, empty line its height.
    this.#copy.replaceChildren(html("span", {}, coloured), `${value.slice(MAX_COLOURED)} `);
  }
}
