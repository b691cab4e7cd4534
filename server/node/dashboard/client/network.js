// The nodes in reach.

/** @import { Client } from "./client.js" */

/**
 * @typedef {object} Peer
 * @property {string} name
 * @property {string} [state] Unknown to those who are not administrators.
 * @property {string | null} [link] The link that it lies behind, if it is not a member.
 */

/**
 * Only an administrator learns of any node but this one.
 * @param {Client} client
 * @param {AbortSignal} signal
 * @returns {Promise<Peer[]>}
 */
export async function peers(client, signal) {
  if (!client.isAdministrator) return [{ name: client.node }];
  const sql = "SELECT node_name AS name, state, link_name AS link FROM information_schema.nodes ORDER BY 1";
  return client.records(sql, { signal });
}
