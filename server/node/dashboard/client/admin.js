// The administration paths, and what the dashboard reads of their replies.

/** @import { Client } from "./client.js" */

const NOT_ALLOWED = "42501";

/** @typedef {{ name: string, address: string, state: string, partitions: number, to_move: number | null }} Member */
/** @typedef {{ tablespace: string, partitions: number[], copies: number, replicas: number }} Shortage */
/** @typedef {{ release: string, free_bytes: number, members: Member[], under_replicated: Shortage[] }} Status */

/**
 * @typedef {object} Link
 * @property {string} name
 * @property {string | null} address Null if the other end dials.
 * @property {{ share: string[], read: string[] }} terms
 * @property {string | null} problem
 * @property {string[]} nodes
 */

/**
 * @typedef {object} Version
 * @property {{ number: number, node: string, time: number }} deployed
 * @property {boolean} current
 * @property {{ Ok?: Manifest, Err?: string }} manifest
 */
/** @typedef {{ replicas: number, live: unknown[], tables: { partitions: StoredPartition[] }[] }} Manifest */
/** @typedef {{ rows: number, data: { bytes: number } }} StoredPartition */

/** @typedef {{ time: number } & Record<string, number | null>} Sample */

/** @type {(client: Client, signal: AbortSignal) => Promise<Status>} */
export const status = (client, signal) => client.json("v1/admin/status", signal);

/** @type {(client: Client, signal: AbortSignal) => Promise<Link[]>} */
export const links = (client, signal) => client.json("v1/admin/links", signal, "List");

/**
 * None for a user who does not administer the tablespace.
 * @type {(client: Client, tablespace: string, signal: AbortSignal) => Promise<Version[]>}
 */
export const versions = (client, tablespace, signal) =>
  client
    .json(`v1/admin/versions?${new URLSearchParams({ tablespace })}`, signal)
    .catch((error) => (error.sqlstate === NOT_ALLOWED ? [] : Promise.reject(error)));

/** @type {(client: Client, tablespace: string, to: number) => Promise<number>} */
export const rollBack = (client, tablespace, to) => client.json("v1/admin/rollback", undefined, { tablespace, to });

/** @type {(client: Client, after: number, signal: AbortSignal) => Promise<Sample[]>} */
export const samples = async (client, after, signal) =>
  (await client.json(`v1/metrics/recent?after=${after}`, signal)).samples;
