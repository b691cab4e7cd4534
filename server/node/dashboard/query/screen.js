// The screen on which statements are written and run.

import { Failure } from "../client/result.js";
import { html } from "../parts/dom.js";
import { poll } from "../parts/poll.js";
import { Editor } from "./editor.js";
import { Results } from "./results.js";
import { Route } from "./route.js";
import { Schema } from "./schema.js";
import { needsSession } from "./sql.js";

const ALONE =
  "Each statement here has a session of its own, and commits. For transactions and settings, use keyway sql.";

/**
 * @param {import("../client/client.js").Client} client
 * @returns {import("../parts/widgets.js").Screen}
 */
export function query(client) {
  const [editor, results, route] = [new Editor(run), new Results(), new Route(client)];
  const schema = new Schema(client, editor);
  const partial = html("input", { type: "checkbox" });
  const button = html("button", { class: "primary", onclick: () => (isRunning ? latest.abort() : run()) }, "Run");
  let [latest, isRunning, refreshSchema] = [new AbortController(), false, () => {}];

  async function run() {
    const { sql, pointAt } = editor.statement();
    if (isRunning || sql.trim() === "") return;
    latest.abort();
    latest = new AbortController();
    const options = { tablespace: schema.tablespace, partial: partial.checked, signal: latest.signal };
    const began = performance.now();
    const show = (/** @type {import("../client/result.js").Result} */ result) =>
      results.show(result, (performance.now() - began) / 1000);
    [isRunning, button.textContent] = [true, "Stop"];
    results.begin();
    // The node would take a BEGIN, end its session, and then commit the next statement.
    const running = needsSession(sql) ? Promise.reject(new Error(ALONE)) : client.run(sql, options, show);
    route.trace(sql, options);
    try {
      const result = await running;
      show(result);
      if (result.count !== undefined) refreshSchema();
    } catch (error) {
      const position = error instanceof Failure ? error.position : undefined;
      if (options.signal.aborted) results.fail("a change may have been made all the same", "Stopped;");
      else results.fail(error, position && `Line ${position.line}, column ${position.column}:`);
      if (position) pointAt(position);
    }
    [isRunning, button.textContent] = [false, "Run"];
  }

  const controls = html(
    "footer",
    {},
    button,
    html("kbd", {}, "Ctrl+Enter"),
    html("label", {}, "Tablespace", schema.chooser),
    html("label", { title: "Pass over nodes and sources that are down" }, partial, "Allow partial results"),
  );
  const statement = html("section", { class: "card statement", "aria-label": "Statement" }, editor.element, controls);
  const title = html("h1", { class: "unseen" }, "Query");
  return {
    element: html("div", { class: "workbench" }, title, schema.element, statement, results.element, route.element),
    show(signal) {
      refreshSchema = poll(signal, 60, schema.problem, (signal) => schema.refresh(signal));
      editor.focus();
    },
  };
}
