// Each tablespace's tables and, for an administrator, its partitions and versions.

import { rollBack, versions } from "../client/admin.js";
import { catalog } from "../client/catalog.js";
import { peers } from "../client/network.js";
import { html, update } from "../parts/dom.js";
import { bytes, count, counted, sum } from "../parts/format.js";
import { poll } from "../parts/poll.js";
import { badge, card, confirmed, empty, failure, figures, page, table } from "../parts/widgets.js";
import { partitionCard, partitionsOf, skew } from "./partitions.js";
import { versionCard } from "./versions.js";

/** @import { Tablespace } from "../client/catalog.js" */
/** @import { Partition } from "./partitions.js" */

const NONE_YET = "There is no tablespace yet. `keyway deploy` or CREATE SCHEMA makes one.";
const NONE_GRANTED = "No tablespace has been granted to you.";

/**
 * @param {import("../client/client.js").Client} client
 * @returns {import("../parts/widgets.js").Screen}
 */
export function tablespaces(client) {
  const { element, problem, body } = page("Tablespaces", "Tables that are deployed and versioned together.");
  let refreshNow = () => {};

  /**
   * @param {string} tablespace
   * @param {number} to
   */
  async function offerRollback(tablespace, to) {
    const consequence = "All of its tables switch at once, on every node. Rows in live sources stay as they are.";
    if (!(await confirmed(`Serve version ${to} of ${tablespace}?`, consequence, "Switch"))) return;
    outcome.replaceChildren();
    await rollBack(client, tablespace, to).catch((error) =>
      outcome.replaceChildren(failure(error, "The switch failed:")),
    );
    refreshNow();
  }
  const outcome = html("div");
  body.before(outcome);

  /**
   * @param {URLSearchParams} chosen
   * @param {AbortSignal} signal
   */
  async function refresh(chosen, signal) {
    const all = await catalog(client, signal);
    const shown = all.find(({ name }) => name === chosen.get("name")) ?? all[0];
    if (!shown)
      return update(body, html("div", { class: "card" }, empty(client.isAdministrator ? NONE_YET : NONE_GRANTED)));
    const { name, tables, version, is_public } = shown;
    const [partitions, kept, nodes] = await Promise.all([
      client.isAdministrator && version > 0 ? partitionsOf(client, name, signal) : new Map(),
      client.user !== null && version > 0 ? versions(client, name, signal) : [],
      peers(client, signal),
    ]);
    const replicas = kept.find(({ current }) => current)?.manifest.Ok?.replicas;
    const keyed = tables.filter((table) => table.key.length > 0 && partitions.has(table.name));
    const examined = (keyed.find((table) => table.name === chosen.get("table")) ?? keyed[0])?.name;
    const isCounted = tables.every(({ kind }) => kind !== "restricted");
    const tabs = all.map((tablespace) => link(tablespace.name, { name: tablespace.name }, tablespace === shown));
    update(
      body,
      html("nav", { class: "choices", "aria-label": "Tablespaces" }, tabs),
      figures([
        ["Version", version > 0 ? version : "Not deployed"],
        ["Tables and views", count(tables.length)],
        ["Deployed rows", isCounted ? count(sum(tables.map(({ rows }) => rows ?? 0))) : "–"],
        ["Replicas", replicas ?? "–"],
        ["Access", is_public ? "Public" : "Private"],
      ]),
      card("Tables", tables.length > 0 ? tableList(shown, partitions, examined) : empty("It has no tables.")),
      examined !== undefined && partitionCard(examined, partitions.get(examined), nodes),
      kept.length > 0 && versionCard(kept, (to) => offerRollback(name, to)),
    );
  }

  return {
    element,
    show(signal, chosen) {
      outcome.replaceChildren();
      refreshNow = poll(signal, 5, problem, (signal) => refresh(chosen, signal));
    },
  };
}

/**
 * @param {string} label
 * @param {Record<string, string>} chosen
 * @param {boolean} isCurrent
 */
function link(label, chosen, isCurrent) {
  return html("a", { href: `#tablespaces?${new URLSearchParams(chosen)}`, "aria-current": isCurrent && "true" }, label);
}

/**
 * @param {Tablespace} tablespace
 * @param {Map<string, Partition[]>} partitions By table.
 * @param {string | undefined} examined The table whose partitions are drawn.
 */
function tableList(tablespace, partitions, examined) {
  const isKnown = partitions.size > 0;
  return table(tablespace.tables, ({ name }) => name, [
    {
      label: "Table",
      cell: ({ name, key }) =>
        key.length > 0 && partitions.has(name)
          ? link(name, { name: tablespace.name, table: name }, name === examined)
          : html("b", {}, name),
    },
    { label: "Kind", cell: ({ kind }) => badge(kind) },
    { label: "Key", cell: ({ key }) => html("code", {}, key.join(", ")) },
    {
      label: "Lies in",
      cell: ({ kind, key, parts }) =>
        kind === "deployed" && key.length === 0
          ? "every node"
          : parts !== null && counted(parts, kind === "live" ? "source" : "partition"),
    },
    { label: "Rows", kind: "number", cell: ({ rows }) => rows !== null && count(rows) },
    isKnown && {
      label: "Data",
      kind: "number",
      cell: ({ name }) => partitions.has(name) && bytes(sum((partitions.get(name) ?? []).map(({ size }) => size))),
    },
    isKnown && {
      label: "Skew",
      kind: "number",
      cell: ({ name, key }) => key.length > 0 && skew(partitions.get(name) ?? []),
    },
  ]);
}
