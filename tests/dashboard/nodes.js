// Real nodes on loopback: a cluster of three with data, and a fourth behind a link.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

/** Basic authentication must carry any character. */
export const PASSWORD = "pässword:鍵";
export const PATIENCE_MS = 120_000;
export const MARKUP = '<img src="x" onerror="document.title = 1">';

const program = process.env.KEYWAY_PROGRAM ?? "keyway";
const env = { ...process.env, KEYWAY_ADMIN_PASSWORD: PASSWORD, KEYWAY_USER: "admin", KEYWAY_PASSWORD: PASSWORD };
const folder = await mkdtemp(join(tmpdir(), "keyway-dashboard-"));
/** @type {import("node:child_process").ChildProcess[]} */
const started = [];
process.on("exit", () => {
  for (const child of started) child.kill("SIGKILL");
});

/** @param {string} name */
export const path = (name) => join(folder, name);

/**
 * @param {string} name
 * @param {string} cluster
 * @param {string[]} options
 */
export async function serve(name, cluster, ...options) {
  const child = spawn(
    program,
    ["serve", "--name", name, "--data-dir", path(name), "--listen", "127.0.0.1:0", ...options],
    {
      env: { ...env, KEYWAY_CLUSTER_SECRET: `the secret of the cluster ${cluster}` },
      stdio: ["ignore", "pipe", "ignore"],
    },
  );
  started.push(child);
  const [line] = await once(createInterface(child.stdout), "line", { signal: AbortSignal.timeout(PATIENCE_MS) });
  const address = /** @type {string} */ (line.split("listening on ")[1]);
  const url = `http://${address}/`;
  await eventually(async () => (await fetch(`${url}health`)).ok);
  return {
    address,
    url,
    /** With its own certificate, and HTTP/2. */
    secureUrl: `https://${address}/`,
    kill: () => child.kill("SIGKILL"),
    /** @param {string[]} words */
    run: async (...words) =>
      (await promisify(execFile)(program, [...words, "--url", `keyway://${address}`], { env })).stdout,
    /**
     * As the administrator.
     * @param {string} sql
     * @returns {Promise<any>}
     */
    async sql(sql) {
      const headers = { Authorization: `Basic ${Buffer.from(`admin:${PASSWORD}`).toString("base64")}` };
      return (await fetch(`${url}v1/query`, { method: "POST", headers, body: sql })).json();
    },
  };
}

/** @param {() => Promise<boolean>} isSo */
export async function eventually(isSo) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await isSo())) {
    if (Date.now() > deadline) throw new Error(`it never came to be that ${isSo}`);
    await setTimeout(50);
  }
}

export async function stopNodes() {
  await Promise.all(started.map((child) => child.kill("SIGKILL") && once(child, "exit")));
  await rm(folder, { recursive: true });
}

export const [north, edge] = await Promise.all([serve("north", "hub"), serve("edge", "edge")]);
export const [south, west] = await Promise.all(
  ["south", "west"].map((name) => serve(name, "hub", "--join", north.address)),
);
const up = "SELECT count(*) FROM information_schema.nodes WHERE state = 'up'";
await eventually(async () => (await north.sql(up)).rows?.[0][0] === 3);

await cp(new URL("../../examples/federation", import.meta.url), path("shop"), { recursive: true });
const quotedMarkup = `"${MARKUP.replaceAll('"', '""')}"`;
const FILES = {
  "visits.csv": `site,${quotedMarkup}\n${"a,1\n".repeat(75)}${Array.from("bcdefghijklmnopqrstuvwxyz", (site) => `${site},2\n`).join("")}`,
  "web.toml":
    "name = 'web'\npublic = true\npartitions = 4\nreplicas = 2\n[tables.visits]\nkey = ['site']\nfrom = 'visits.csv'",
  "readings.csv": "sensor,value\n1,20\n2,22\n",
  "plant.toml": "name = 'plant'\n[tables.reading]\nsources = ['readings.csv']",
};
await Promise.all(Object.entries(FILES).map(([name, text]) => writeFile(path(name), text)));
await Promise.all([
  north.run("deploy", path("web.toml"), path("shop/shop.toml")),
  edge.run("deploy", path("plant.toml")),
]);
const token = await north.run("link", "grant", "factory", "--read", "plant");
Object.assign(env, { KEYWAY_LINK_TOKEN: token.trim() });
await edge.run("link", "add", "hub", north.address, "--share", "plant");
await eventually(async () => (await north.sql("SELECT count(*) FROM plant.reading")).rows !== undefined);
