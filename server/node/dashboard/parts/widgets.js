// The pieces that screens are made of.

import { Failure } from "../client/result.js";
import { html } from "./dom.js";

/** @import { Child, Children } from "./dom.js" */

/**
 * @typedef {object} Screen
 * @property {HTMLElement} element
 * @property {(signal: AbortSignal, chosen: URLSearchParams) => void} show The signal tells that the reader has left.
 */

/**
 * @template Row
 * @typedef {{ label: string, cell: (row: Row) => Child | Child[], kind?: "number" | "wide" }} Field
 */

/** @type {Record<string, string>} */
const TONES = { up: "good", serving: "good", down: "bad", failing: "bad", draining: "wary", "catching up": "wary" };

/** @param {string | undefined} state */
export const tone = (state) => TONES[state ?? ""] ?? "plain";

/** @param {string} state */
export const badge = (state) => html("span", { class: `badge ${tone(state)}` }, state);

export const brand = () =>
  html("span", { class: "brand" }, html("img", { src: "dashboard/icon.svg", alt: "" }), "Keyway");

/** @param {string} text */
export const empty = (text) => html("p", { class: "empty" }, text);

/** @param {Children} children */
export const warning = (...children) => html("p", { class: "notice wary", role: "status" }, ...children);

/**
 * @param {unknown} error
 * @param {string} [lead]
 */
export function failure(error, lead) {
  const state = error instanceof Failure && error.sqlstate;
  const message = error instanceof Error ? error.message : String(error);
  return html(
    "p",
    { class: "notice bad", role: "alert" },
    lead && html("b", {}, `${lead} `),
    message,
    state && html("code", {}, state),
  );
}

/**
 * @param {string} title
 * @param {string} purpose
 * @param {Children} controls
 */
export function page(title, purpose, ...controls) {
  const [problem, body] = [html("div"), html("div", { class: "stack" })];
  const header = html("header", {}, html("div", {}, html("h1", {}, title), html("p", {}, purpose)), ...controls);
  return { element: html("div", { class: "page stack" }, header, problem, body), problem, body };
}

/**
 * @param {string} title
 * @param {Children} children
 */
export function card(title, ...children) {
  const heading = html("header", {}, html("h2", {}, title));
  return html("section", { class: "card", "aria-label": title, "data-key": title }, heading, ...children);
}

/** @param {[label: string, value: Child][]} pairs */
export function figures(pairs) {
  const items = pairs.map(([label, value]) =>
    html("div", { class: "card" }, html("dt", {}, label), html("dd", {}, value)),
  );
  return html("dl", { class: "figures" }, items);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {(Field<Row> | false)[]} shown
 */
export function table(rows, key, shown) {
  const fields = shown.filter((field) => field !== false);
  const head = fields.map(({ label, kind }) => html("th", { scope: "col", class: kind }, label));
  const line = (/** @type {Row} */ row) =>
    html(
      "tr",
      { "data-key": key(row) },
      fields.map(({ cell, kind }) => html("td", { class: kind }, cell(row))),
    );
  return html(
    "div",
    { class: "scroll" },
    html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, rows.map(line))),
  );
}

/**
 * Asks before something is changed.
 * @param {string} question
 * @param {string} consequence
 * @param {string} action
 * @returns {Promise<boolean>}
 */
export function confirmed(question, consequence, action) {
  /** @type {HTMLDialogElement} */
  const dialog = html(
    "dialog",
    { class: "card", "aria-label": question },
    html("h2", {}, question),
    html("p", {}, consequence),
    html(
      "footer",
      {},
      html("button", { onclick: () => dialog.close() }, "Leave it"),
      html("button", { class: "primary", onclick: () => dialog.close(action) }, action),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === action);
    };
  });
}
