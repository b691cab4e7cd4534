// A tablespace's kept versions, each of which can be served again.

import { html } from "../parts/dom.js";
import { bytes, count, moment, sum } from "../parts/format.js";
import { badge, card, table } from "../parts/widgets.js";

/** @import { Version } from "../client/admin.js" */

/**
 * @param {Version[]} kept Oldest first.
 * @param {(version: number) => void} onChosen
 */
export function versionCard(kept, onChosen) {
  const served = kept.find(({ current }) => current)?.deployed.number ?? 0;
  const partitions = (/** @type {Version} */ { manifest }) =>
    manifest.Ok?.tables.flatMap(({ partitions }) => partitions) ?? [];
  const action = (/** @type {Version} */ { current, manifest, deployed: { number } }) => {
    if (manifest.Err) return html("span", { class: "bad" }, manifest.Err);
    const label = `Roll ${number < served ? "back" : "forward"} to ${number}`;
    return current ? badge("serving") : html("button", { onclick: () => onChosen(number) }, label);
  };
  const listed = table(kept.toReversed(), ({ deployed }) => String(deployed.number), [
    { label: "Version", cell: ({ deployed }) => html("b", {}, deployed.number) },
    { label: "Deployed", cell: ({ deployed }) => moment(deployed.time * 1000) },
    { label: "Through", cell: ({ deployed }) => deployed.node },
    { label: "Tables", kind: "number", cell: ({ manifest: { Ok } }) => Ok && count(Ok.tables.length + Ok.live.length) },
    { label: "Rows", kind: "number", cell: (version) => count(sum(partitions(version).map(({ rows }) => rows))) },
    { label: "Data", kind: "number", cell: (version) => bytes(sum(partitions(version).map(({ data }) => data.bytes))) },
    { label: "State", kind: "number", cell: action },
  ]);
  return card("Versions", listed);
}
