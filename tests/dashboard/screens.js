// Tablespaces, sources, running queries, metrics and the theme.

import assert from "node:assert/strict";
import { appendFile, rename } from "node:fs/promises";
import { test } from "node:test";
import { button, cells, region, signedIn } from "./browser.js";
import { eventually, north, path, south } from "./nodes.js";

test("a tablespace shows its skew and copies, and rolls back once that is confirmed", async (t) => {
  await appendFile(path("visits.csv"), "a,5\n".repeat(100));
  await north.run("deploy", path("web.toml"));
  // The node that took the deploy drops its surplus copies a little later.
  const surplus = "SELECT count(*) FROM information_schema.partitions WHERE holders LIKE '%,%,%'";
  await eventually(async () => (await north.sql(surplus)).rows[0][0] === 0);
  const page = await signedIn(t, "tablespaces?name=web");
  await page.getByText("As a table").click();
  const partitions = await cells(region(page, "Partitions of visits"));
  const counts = await Promise.all(
    partitions.map(([number]) => north.sql(`partition=${number}; SELECT count(*) FROM web.visits`)),
  );
  assert.deepEqual(
    partitions.map(([, , rows]) => Number(rows)),
    counts.map(({ rows }) => rows[0][0]),
  );
  assert.deepEqual(
    partitions.map(([, holders]) => holders.split(", ").length),
    [2, 2, 2, 2],
  );
  assert.equal((await cells(region(page, "Tables")))[0].at(-1), `${(Number(partitions[0][2]) / 50).toFixed(2)}×`);

  const served = async () => (await south.sql("SELECT count(*) FROM web.visits")).rows[0][0];
  await button(page, "Roll back to 1").click();
  await page.keyboard.press("Escape");
  assert.equal(await served(), 200);
  await button(page, "Roll back to 1").click();
  await button(page, "Switch").click();
  await button(page, "Roll forward to 2").waitFor();
  assert.equal(await served(), 100);
  assert.ok(await page.getByRole("columnheader", { name: "Held by" }).isVisible(), "a refresh leaves it open");
});

test("a source that cannot be opened shows why, until it can again", async (t) => {
  const page = await signedIn(t, "sources");
  const row = page.getByRole("row", { name: "shop.target" });
  await row.getByText("up from north, south, west").waitFor();
  await rename(path("shop/targets.xlsx"), path("away"));
  await button(page, "Probe again").click();
  assert.match(await row.locator("small").innerText(), /targets\.xlsx/);
  assert.equal((await cells(region(page, "All sources")))[0][0], "shop.target");
  assert.equal(await page.locator(".badge.bad").count(), 1);
  await rename(path("away"), path("shop/targets.xlsx"));
  await button(page, "Probe again").click();
  await row.getByText("up from north, south, west").waitFor();
});

test("another member's query is listed without its values, keeps the focus as it runs, and is cancelled", async (t) => {
  const page = await signedIn(t, "running");
  await page.getByText("Nothing is running").waitFor();
  const endless = south.sql("SELECT sum(n % 7) FROM generate_series(1, 1000000000000) AS n");
  await button(page, "Cancel").focus();
  const [[text, user, nodes, , time]] = await cells(region(page, "Statements"));
  assert.match(text, /^SELECT sum\(n % \?\) FROM generate_series\(\?, \?\)/);
  assert.deepEqual([user, nodes], ["admin", "south"]);
  await eventually(async () => (await cells(region(page, "Statements")))[0][4] !== time);
  await page.keyboard.press("Enter");
  assert.equal((await endless).error.sqlstate, "57014");
  await page.getByText("Nothing is running").waitFor();
});

test("the charts follow the node's work, and the arrow keys read earlier samples", async (t) => {
  const page = await signedIn(t, "metrics");
  const values = (/** @type {string} */ chart) => region(page, chart).locator("dd").allInnerTexts();
  await eventually(async () => {
    await Promise.all([north.sql("SELECT 1"), north.sql("SELECT nope")]);
    const [throughput, latency] = [await values("Throughput"), await values("Latency")];
    return [...throughput, ...latency].filter((value) => Number.parseFloat(value) > 0).length === 4;
  });
  assert.match((await values("Memory"))[0], /^[\d.]+ [MG]B$/);
  await region(page, "Memory").getByRole("img").press("ArrowLeft");
  const [moment] = await values("Memory");
  await page.keyboard.press("ArrowLeft");
  assert.match(moment, /^\d\d:\d\d:\d\d$/);
  await page.keyboard.press("ArrowLeft");
  assert.notEqual((await values("Memory"))[0], moment);
});

test("the theme follows the system until one is chosen, which is remembered", async (t) => {
  const page = await signedIn(t, "query");
  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await button(page, "Theme: auto").click();
  await page.reload();
  assert.equal(await background(), light);
});
