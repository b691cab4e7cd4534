// The members of the cluster and this node's links, with their health.

import { links, status } from "../client/admin.js";
import { html, update } from "../parts/dom.js";
import { bytes, count, counted } from "../parts/format.js";
import { graph } from "../parts/graph.js";
import { poll } from "../parts/poll.js";
import { badge, card, figures, page, table, warning } from "../parts/widgets.js";

/** @import { Link, Member, Shortage } from "../client/admin.js" */

/**
 * @param {import("../client/client.js").Client} client
 * @returns {import("../parts/widgets.js").Screen}
 */
export function topology(client) {
  const { element, problem, body } = page("Topology", `The cluster and its links, as ${client.node} sees them.`);
  const refresh = async (/** @type {AbortSignal} */ signal) => {
    const [{ members, under_replicated, release, free_bytes }, linked] = await Promise.all([
      status(client, signal),
      links(client, signal),
    ]);
    const [membersUp, linksUp] = [
      members.filter(({ state }) => state === "up"),
      linked.filter(({ problem }) => problem === null),
    ];
    const isHealthy =
      membersUp.length === members.length && linksUp.length === linked.length && under_replicated.length === 0;
    update(
      body,
      figures([
        ["Health", html("span", { class: isHealthy ? "good" : "bad" }, isHealthy ? "Healthy" : "Degraded")],
        ["Members up", `${membersUp.length} of ${members.length}`],
        ["Links up", linked.length > 0 ? `${linksUp.length} of ${linked.length}` : "No links"],
        ["Free disk here", bytes(free_bytes)],
        ["Release", release],
      ]),
      under_replicated.map(shortage),
      card("Nodes", graph(vertices(members, linked, client.node), client.node, { isRoute: false })),
      card("Members", memberTable(members)),
      linked.length > 0 && card("Links", linkTable(linked)),
    );
  };
  return { element, show: (signal) => poll(signal, 2, problem, refresh) };
}

/** @param {Link} link */
const linkState = (link) => (link.problem === null ? "up" : "down");

/**
 * @param {Member[]} members
 * @param {Link[]} linked
 * @param {string} own
 */
function vertices(members, linked, own) {
  const near = members.map(({ name, state }) => ({ name, state, note: name === own ? `${state}, this node` : state }));
  const far = linked.flatMap((link) => {
    const state = linkState(link);
    const names = link.nodes.length > 0 ? link.nodes : [link.name];
    return names.map((name) => ({ name, state, link: link.name, note: `link ${state}` }));
  });
  return [...near, ...far];
}

/** @param {Shortage} shortage */
function shortage({ tablespace, partitions, copies, replicas }) {
  const lead = html("b", {}, copies === 0 ? "Unavailable: " : "Under-replicated: ");
  return warning(
    lead,
    `${tablespace} has ${copies} of ${replicas} copies of ${counted(partitions.length, "partition")}.`,
  );
}

/** @param {Member[]} members */
function memberTable(members) {
  return table(members, ({ name }) => name, [
    { label: "Node", cell: ({ name }) => html("b", {}, name) },
    { label: "State", cell: ({ state, to_move }) => [badge(state), to_move !== null && ` ${count(to_move)} to move`] },
    { label: "Address", cell: ({ address }) => html("code", {}, address) },
    { label: "Partitions", kind: "number", cell: ({ partitions }) => count(partitions) },
  ]);
}

/** @param {Link[]} linked */
function linkTable(linked) {
  return table(linked, ({ name }) => name, [
    { label: "Link", cell: ({ name }) => html("b", {}, name) },
    { label: "State", cell: (link) => badge(linkState(link)) },
    { label: "Address", cell: ({ address }) => (address ? html("code", {}, address) : "dials this node") },
    { label: "Shares", cell: ({ terms }) => terms.share.join(", ") },
    { label: "Reads", cell: ({ terms }) => terms.read.join(", ") },
    { label: "Nodes behind it", cell: ({ nodes }) => nodes.join(", ") },
    { label: "Problem", kind: "wide", cell: ({ problem }) => problem },
  ]);
}
