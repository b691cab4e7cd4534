// Requests to the node that served the page, as one user.

import { Failure, Result } from "./result.js";

/**
 * @typedef {object} Options
 * @property {string} [tablespace]
 * @property {string[]} [parameters]
 * @property {boolean} [partial]
 * @property {AbortSignal} [signal]
 */

export class Client {
  /** @type {Record<string, string>} */
  #headers = { "Content-Type": "application/json" };
  /** @type {string | null} Null for a visitor. */
  user = null;
  /** @type {string | undefined} A visitor's every statement names a public tablespace. */
  home;
  /** This only chooses what is shown. The node decides what is allowed. */
  isAdministrator = false;
  node = "";

  /**
   * @param {string} user
   * @param {string} password
   */
  static async signIn(user, password) {
    const client = new Client();
    client.user = user;
    client.#headers.Authorization = `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
    return client.#meet();
  }

  /** @param {string} tablespace */
  static visit(tablespace) {
    const client = new Client();
    client.home = tablespace;
    return client.#meet();
  }

  async #meet() {
    // That table has rows only for an administrator.
    const own = "SELECT count(*) > 0 AS privileged FROM information_schema.nodes";
    const sql = `SELECT gdb_node AS node, privileged FROM GaianQuery('${own}', 'with_provenance, maxDepth=0') q`;
    const [{ node, privileged }] = await this.records(sql);
    this.node = node;
    this.isAdministrator = privileged;
    return this;
  }

  /**
   * @param {string} path
   * @param {AbortSignal} [signal]
   * @param {unknown} [body] Makes it a POST.
   * @returns {Promise<any>}
   */
  async json(path, signal, body) {
    return (await this.#send(path, signal, body)).json();
  }

  /**
   * Runs a statement, once. It throws only if no result has begun.
   * @param {string} sql
   * @param {Options} options
   * @param {(result: Result) => void} [onRows]
   */
  async run(sql, { signal, tablespace = this.home, ...options }, onRows) {
    return Result.read(await this.#send("v1/query", signal, { sql, tablespace, ...options }), signal, onRows);
  }

  /**
   * @param {string} sql
   * @param {Options} [options]
   */
  async whole(sql, options = {}) {
    const result = await this.run(sql, options);
    if (result.problem) throw result.problem;
    return result;
  }

  /**
   * @param {string} sql
   * @param {Options} [options]
   */
  async records(sql, options) {
    return (await this.whole(sql, options)).records();
  }

  /**
   * @param {string} path
   * @param {AbortSignal | undefined} signal
   * @param {unknown} body
   */
  async #send(path, signal, body) {
    const method = body === undefined ? "GET" : "POST";
    const request = { method, headers: this.#headers, body: JSON.stringify(body), signal };
    const response = await fetch(path, { ...request, cache: "no-store" }).catch((cause) => {
      throw signal?.aborted ? cause : new Failure({ message: "the node does not answer" });
    });
    if (response.ok) return response;
    // A proxy's refusal is not JSON.
    const { error } = await response.json().catch(() => ({}));
    throw new Failure(error ?? { message: `the request failed with HTTP status ${response.status}` });
  }
}
