// Where a query reads, drawn on the graph of nodes.

import { peers } from "../client/network.js";
import { html, update } from "../parts/dom.js";
import { counted } from "../parts/format.js";
import { graph } from "../parts/graph.js";
import { card, empty } from "../parts/widgets.js";
import { routeOf } from "./sql.js";

/** @import { Client, Options } from "../client/client.js" */
/** @typedef {{ table_name: string, fragment: string, node: string, reason: string }} Step */

const LISTED = 12;

export class Route {
  #body = html("div", { class: "scroll" }, empty("The nodes that a query reads light up here."));
  #client;
  element = card("Route", this.#body);

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
  }

  /**
   * @param {string} sql
   * @param {Options & { signal: AbortSignal }} options
   */
  async trace(sql, options) {
    const explain = routeOf(sql);
    update(this.#body, empty(explain ? "…" : "Only a query has a route."));
    if (!explain) return;
    try {
      const [steps, known] = await Promise.all([
        this.#client.records(explain, options),
        peers(this.#client, options.signal),
      ]);
      update(
        this.#body,
        this.#drawing(steps, known),
        steps.length > 0 ? listing(steps) : empty("It reads no partition or source."),
      );
    } catch (error) {
      if (!options.signal.aborted) update(this.#body, empty(`No route: ${/** @type {Error} */ (error).message}`));
    }
  }

  /**
   * @param {Step[]} steps
   * @param {import("../client/network.js").Peer[]} known
   */
  #drawing(steps, known) {
    const own = this.#client.node;
    const read = Map.groupBy(steps, ({ node }) => node);
    const strangers = [...read.keys()].filter((name) => name && !known.some((peer) => peer.name === name));
    const vertices = [...known, ...strangers.map((name) => ({ name, state: undefined }))].map((peer) => {
      const fragments = read.get(peer.name)?.length;
      const idle = peer.name === own ? "takes the query" : peer.state === "down" ? "down" : "not asked";
      return { ...peer, isLit: Boolean(fragments), note: fragments ? counted(fragments, "fragment") : idle };
    });
    return graph(vertices, own, { isRoute: true });
  }
}

/** @param {Step[]} steps */
function listing(steps) {
  const groups = Map.groupBy(steps, ({ table_name, node, reason }) => JSON.stringify([table_name, node, reason]));
  const items = Array.from(groups.values(), (group) => {
    const [{ table_name, node, reason }] = group;
    const named = group
      .slice(0, LISTED)
      .map(({ fragment }, place) => (place > 0 ? fragment.replace(/^partition (?=\d+$)/, "") : fragment));
    const more = group.length > LISTED ? ` and ${group.length - LISTED} more` : "";
    return html(
      "li",
      {},
      html("span", {}, html("b", {}, table_name), " on ", html("b", {}, node || "no node")),
      html("span", {}, named.join(", ") + more),
      html("small", {}, reason),
    );
  });
  return html("ul", { class: "steps" }, items);
}
