// What the screens say when nodes are lost.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, cells, region, run, signedIn } from "./browser.js";
import { edge, north, west } from "./nodes.js";

test("the topology shows a lost member, its missing copies and a lost link", async (t) => {
  const page = await signedIn(t, "topology");
  const states = async () => (await cells(page.locator("main"))).map(([name, state]) => `${name} ${state}`);
  await page.getByText("Healthy").waitFor();
  assert.deepEqual(await states(), ["north up", "south up", "west up", "factory up"]);
  west.kill();
  edge.kill();
  await page.locator(".vertex.bad").nth(1).waitFor();
  assert.deepEqual(await states(), ["north up", "south up", "west down", "factory down"]);
  await page.getByText("Degraded").waitFor();
  await page.getByText(/^Under-replicated: web has 1 of 2 copies/).waitFor();
  for (const screen of ["Running", "Sources"]) {
    await page.getByRole("link", { name: screen }).click();
    await page.getByRole("heading", { name: screen, exact: true }).waitFor();
    await page.getByRole("status").getByText("west").waitFor();
  }
});

test("a partial result names what it lacks, and cannot be downloaded", async (t) => {
  edge.kill();
  const page = await signedIn(t, "query");
  assert.equal(await run(page, "SELECT * FROM plant.reading"), "No result");
  await page.getByLabel("Allow partial results").check();
  assert.equal(await run(page, "SELECT * FROM plant.reading"), "0 rows, partial");
  assert.match(await region(page, "Result").locator(".notice").innerText(), /edge/);
  assert.ok(await button(page, "Download CSV").isDisabled());
});

test("a screen whose node is lost says that it is not up to date", async (t) => {
  const page = await signedIn(t, "topology");
  await region(page, "Members").waitFor();
  north.kill();
  assert.match(await page.getByRole("alert").innerText(), /^Not up to date/);
});
