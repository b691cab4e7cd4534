// A table's partitions: how even they are, and which nodes hold each.

import { html, svg } from "../parts/dom.js";
import { brief, bytes, count, largest, sum } from "../parts/format.js";
import { card, table, tone } from "../parts/widgets.js";

/** @import { Peer } from "../client/network.js" */
/** @typedef {{ number: number, rows: number, size: number, holders: string[] }} Partition */

const [WIDTH, LEFT, TOP, BOTTOM, LINE] = [1100, 100, 14, 130, 20];
const [LISTED, LABELS] = [100, 32];
/** A largest partition of so many times the mean is pointed out. */
const NOTABLE_SKEW = 2;

/**
 * @param {import("../client/client.js").Client} client
 * @param {string} tablespace
 * @param {AbortSignal} signal
 * @returns {Promise<Map<string, Partition[]>>} By table.
 */
export async function partitionsOf(client, tablespace, signal) {
  const sql = `SELECT table_name, partition_number AS number, row_count AS "rows", data_bytes AS size, holders
    FROM information_schema.partitions WHERE table_schema = ? ORDER BY 2`;
  const rows = await client.records(sql, { parameters: [tablespace], signal });
  const partitions = rows.map((row) => ({ ...row, holders: row.holders.split(",").filter(Boolean) }));
  return Map.groupBy(partitions, ({ table_name }) => table_name);
}

/**
 * The rows of the largest partition over the mean.
 * @param {Partition[]} partitions
 */
export function skew(partitions) {
  const rows = partitions.map(({ rows }) => rows);
  const factor = (largest(rows) * rows.length) / sum(rows);
  return factor > 0 && html("span", { class: factor >= NOTABLE_SKEW && "wary" }, `${factor.toFixed(2)}×`);
}

/**
 * @param {string} name
 * @param {Partition[]} partitions
 * @param {Peer[]} nodes
 */
export function partitionCard(name, partitions, nodes) {
  const members = nodes.filter(({ link }) => !link);
  const listed = partitions.toSorted((a, b) => b.rows - a.rows).slice(0, LISTED);
  const numbers = table(listed, ({ number }) => String(number), [
    { label: "Partition", cell: ({ number }) => number },
    { label: "Held by", cell: ({ holders }) => holders.join(", ") || "no node" },
    { label: "Rows", kind: "number", cell: ({ rows }) => count(rows) },
    { label: "Data", kind: "number", cell: ({ size }) => bytes(size) },
  ]);
  const summary = partitions.length > LISTED ? `The ${LISTED} largest, as a table` : "As a table";
  return card(
    `Partitions of ${name}`,
    drawing(partitions, members),
    html("details", {}, html("summary", {}, summary), numbers),
  );
}

/**
 * A bar for each partition's rows, and below it a mark for each copy.
 * @param {Partition[]} partitions
 * @param {Peer[]} members
 */
function drawing(partitions, members) {
  const rows = partitions.map(({ rows }) => rows);
  const [most, mean, pitch] = [Math.max(1, largest(rows)), sum(rows) / rows.length, (WIDTH - LEFT) / rows.length];
  const y = (/** @type {number} */ value) => BOTTOM - (value / most) * (BOTTOM - TOP);
  const width = pitch - Math.min(6, pitch / 5);
  /** One path for all, as there may be thousands. */
  const marks = (/** @type {string} */ kind, /** @type {[number: number, top: number, bottom: number][]} */ spans) =>
    svg("path", {
      class: kind,
      d: spans
        .map(([number, top, bottom]) => `M${LEFT + number * pitch},${top}h${width}V${bottom}h${-width}z`)
        .join(""),
    });
  const label = (/** @type {string} */ text, /** @type {number} */ level) =>
    svg("text", { x: LEFT - 10, y: level + 4, "text-anchor": "end" }, text);

  const numbers = partitions
    .filter(({ number }) => number % Math.ceil(rows.length / LABELS) === 0)
    .map(({ number }) =>
      svg("text", { x: LEFT + number * pitch + width / 2, y: BOTTOM + 17, "text-anchor": "middle" }, number),
    );
  const copies = members.flatMap(({ name, state }, place) => {
    const top = BOTTOM + 28 + place * LINE;
    const held = partitions.filter(({ holders }) => holders.includes(name));
    return [
      label(state === "up" ? name : `${name} (${state})`, top + 6),
      marks(
        "slot",
        partitions.map(({ number }) => [number, top, top + 12]),
      ),
      marks(
        `copy ${tone(state)}`,
        held.map(({ number }) => [number, top, top + 12]),
      ),
    ];
  });
  return svg(
    "svg",
    {
      class: "chart partitions",
      viewBox: `0 0 ${WIDTH} ${BOTTOM + 28 + members.length * LINE}`,
      role: "img",
      "aria-label": "Rows and copies of each partition",
    },
    marks(
      "bars",
      partitions.map(({ number, rows }) => [number, y(rows), BOTTOM]),
    ),
    svg("line", { class: "cursor", x1: LEFT, x2: WIDTH, y1: y(mean), y2: y(mean) }),
    label(`mean ${brief(mean)}`, y(mean)),
    y(mean) - TOP > 14 && label(`${brief(most)} rows`, TOP),
    numbers,
    copies,
  );
}
