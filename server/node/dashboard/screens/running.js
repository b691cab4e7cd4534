// The statements that are running, which an administrator can cancel.

import { peers } from "../client/network.js";
import { html, update } from "../parts/dom.js";
import { count, duration } from "../parts/format.js";
import { poll } from "../parts/poll.js";
import { badge, card, empty, failure, page, table, warning } from "../parts/widgets.js";

/**
 * @typedef {object} Running
 * @property {string} node
 * @property {string} query_id
 * @property {number} depth More than 0 for a part that runs for another node.
 * @property {string} state
 * @property {number} elapsed_ms
 * @property {number} row_count
 * @property {string | null} workload
 * @property {string} user_name
 * @property {string | null} table_name
 * @property {string | null} query_text
 */

const COLUMNS = "query_id, depth, state, elapsed_ms, row_count, workload, user_name, table_name, query_text";
/** By this name the listing knows itself, and leaves itself out. */
const WORKLOAD = `dashboard${crypto.getRandomValues(new Uint32Array(1))}`;

/**
 * @param {import("../client/client.js").Client} client
 * @returns {import("../parts/widgets.js").Screen}
 */
export function running(client) {
  const whose = client.isAdministrator ? "Statements on every member" : "Your statements on this node";
  const { element, problem, body } = page("Running", `${whose}, longest first. Their values are shown as ?.`);
  const outcome = html("div");
  body.before(outcome);
  let refreshNow = () => {};

  const cancel = async (/** @type {string} */ id) => {
    outcome.replaceChildren();
    await client
      .whole("CALL cancelquery(?)", { parameters: [id] })
      .catch((error) => outcome.replaceChildren(failure(error)));
    refreshNow();
  };

  const refresh = async (/** @type {AbortSignal} */ signal) => {
    const members = (await peers(client, signal)).filter(({ link }) => !link);
    const asked = members.filter(({ state }) => state !== "down").map(({ name }) => name);
    const sql = `-- GDB_WID=${WORKLOAD}
      SELECT gdb_node AS node, ${COLUMNS}
      FROM GaianQuery('SELECT ${COLUMNS} FROM information_schema.queries', 'with_provenance, maxDepth=1') q
      WHERE gdb_node IN (${asked.map(() => "?")}) ORDER BY depth, elapsed_ms DESC`;
    const result = await client.whole(sql, { parameters: asked, partial: true, signal });
    /** @type {Running[]} */
    const parts = result.records().filter(({ workload }) => workload !== WORKLOAD);
    const queries = [...Map.groupBy(parts, ({ query_id }) => query_id).values()];
    update(
      body,
      members
        .filter(({ state }) => state === "down")
        .map(({ name }) => warning(`Node ${name} is down, and was not asked.`)),
      result.warnings.map(({ message }) => warning(message)),
      card(
        "Statements",
        queries.length > 0 ? listing(queries, client.isAdministrator && cancel) : empty("Nothing is running."),
      ),
    );
  };
  return {
    element,
    show(signal) {
      refreshNow = poll(signal, 1, problem, refresh);
    },
  };
}

/**
 * @param {Running[][]} queries Each with its parts, of which the first is nearest its client.
 * @param {false | ((id: string) => void)} cancel
 */
function listing(queries, cancel) {
  return table(queries, ([{ query_id }]) => query_id, [
    {
      label: "Statement",
      kind: "wide",
      cell: ([{ query_text, table_name, query_id, workload }]) => [
        html("code", {}, query_text ?? `a part of ${table_name}`),
        html("small", {}, [query_id, workload].filter(Boolean).join(" · ")),
      ],
    },
    { label: "User", cell: ([{ user_name }]) => user_name || "visitor" },
    { label: "Nodes", cell: (parts) => [...new Set(parts.map(({ node }) => node))].join(", ") },
    { label: "State", cell: ([{ state }]) => badge(state.toLowerCase()) },
    { label: "Time", kind: "number", cell: ([{ elapsed_ms }]) => duration(elapsed_ms / 1000) },
    { label: "Rows", kind: "number", cell: ([{ row_count }]) => count(row_count) },
    cancel && {
      label: "Action",
      kind: "number",
      cell: ([{ query_id }]) => html("button", { class: "danger", onclick: () => cancel(query_id) }, "Cancel"),
    },
  ]);
}
