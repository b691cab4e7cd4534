// The sources of live tables and, for an administrator, whether each member can open them.

import { html, update } from "../parts/dom.js";
import { clock, count } from "../parts/format.js";
import { poll } from "../parts/poll.js";
import { badge, card, empty, figures, page, table, warning } from "../parts/widgets.js";

/**
 * @typedef {object} Source
 * @property {string} schema_name
 * @property {string} ltname
 * @property {string} source_name
 * @property {string | null} connector_name
 * @property {Probe[]} probes One for each member that reads it.
 */
/** @typedef {{ gdb_node: string, state: string, probe_ms: number, problem: string | null }} Probe */

const LISTING = `SELECT table_schema AS schema_name, table_name AS ltname, source_name, connector_name
  FROM information_schema.sources ORDER BY 1, 2, ordinal_position`;

/**
 * @param {import("../client/client.js").Client} client
 * @returns {import("../parts/widgets.js").Screen}
 */
export function sources(client) {
  const { isAdministrator } = client;
  let refreshNow = () => {};
  const again = isAdministrator && html("button", { onclick: () => refreshNow() }, "Probe again");
  const { element, problem, body } = page("Sources", "Where the rows of live tables lie.", again);
  update(body, empty("Asking the sources…"));

  const refresh = async (/** @type {AbortSignal} */ signal) => {
    const result = await client.whole(isAdministrator ? "CALL probesources()" : LISTING, { signal });
    /** @type {(Source & Probe)[]} */
    const rows = result.records();
    const all = Array.from(Map.groupBy(rows, key).values(), (probes) => ({ ...probes[0], probes }));
    const ailing = all.filter(({ probes }) => probes.some(({ problem }) => problem));
    const listed = [...new Set([...ailing, ...all])];
    update(
      body,
      isAdministrator &&
        figures([
          ["Sources", count(all.length)],
          ["With problems", html("span", { class: ailing.length > 0 && "bad" }, count(ailing.length))],
          ["Probed at", clock(Date.now())],
        ]),
      result.warnings.map(({ message }) => warning(message)),
      card("All sources", all.length > 0 ? sourceTable(listed, isAdministrator) : empty("No live table has a source.")),
    );
  };
  return {
    element,
    show(signal) {
      refreshNow = poll(signal, 60, problem, refresh);
    },
  };
}

/** @param {Source} source */
const key = ({ schema_name, ltname, source_name }) => JSON.stringify([schema_name, ltname, source_name]);

/**
 * @param {Source[]} listed
 * @param {boolean} isProbed
 */
function sourceTable(listed, isProbed) {
  const states = (/** @type {Source} */ { probes }) =>
    Array.from(Map.groupBy(probes, ({ state, problem }) => `${state} ${problem}`).values(), (alike) => {
      const [{ state, problem }] = alike;
      const nodes = [...new Set(alike.map(({ gdb_node }) => gdb_node))].join(", ");
      return html("div", { class: "state" }, badge(state), ` from ${nodes}`, problem && html("small", {}, problem));
    });
  return table(listed, key, [
    { label: "Table", cell: ({ schema_name, ltname }) => [`${schema_name}.`, html("b", {}, ltname)] },
    { label: "Source", cell: ({ source_name }) => html("code", {}, source_name) },
    { label: "Connector", cell: ({ connector_name }) => connector_name },
    isProbed && { label: "State", kind: "wide", cell: states },
    isProbed && {
      label: "Slowest",
      kind: "number",
      cell: ({ probes }) => `${count(Math.max(...probes.map(({ probe_ms }) => probe_ms)))} ms`,
    },
  ]);
}
