// Who sees what, and what the page itself may do.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, cells, open, region, run, signedIn } from "./browser.js";
import { MARKUP, north, PASSWORD } from "./nodes.js";

/** @param {import("playwright-core").Page} page */
const screens = (page) => page.getByRole("navigation", { name: "Screens" }).getByRole("link").allInnerTexts();

test("a wrong password is refused, and the right one is stored nowhere and forgotten on signing out", async (t) => {
  const page = await open(t);
  await page.getByLabel("Password").fill("wrong");
  await page.keyboard.press("Enter");
  assert.match(await page.getByRole("alert").innerText(), /28P01/);
  await page.getByLabel("Password").fill(PASSWORD);
  await page.keyboard.press("Enter");
  await page.getByRole("tree").waitFor();
  assert.deepEqual(await screens(page), ["Query", "Topology", "Tablespaces", "Sources", "Running", "Metrics"]);
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  await button(page, "Sign out").click();
  assert.equal(await page.getByLabel("Password").inputValue(), "");
});

test("a visitor queries a public tablespace, and learns of no other", async (t) => {
  const page = await open(t, `${north.url}?tablespace=shop`);
  await button(page, "Browse").click();
  assert.match(await page.getByRole("alert").innerText(), /no public tablespace "shop"/);
  await page.getByLabel("Public tablespace").fill("web");
  await page.keyboard.press("Enter");
  await page.getByRole("treeitem", { name: "visits" }).waitFor();
  assert.deepEqual(await screens(page), ["Query", "Tablespaces", "Sources"]);
  assert.deepEqual(await page.locator("option").allInnerTexts(), ["web"]);
  await run(page, "SELECT count(*), (SELECT count(*) FROM information_schema.partitions) FROM visits");
  assert.deepEqual(await cells(region(page, "Result")), [["100", "0"]]);
  await run(page, "SELECT * FROM shop.orders");
  assert.match(await page.getByRole("alert").innerText(), /28000/);

  await page.getByRole("link", { name: "Tablespaces" }).click();
  await region(page, "Tables").waitFor();
  assert.deepEqual(await cells(page.locator("main")), [["visits", "deployed", "site", "4 partitions", "100"]]);
});

test("markup in a name, a cell or an error stays text, and the page could not run it anyway", async (t) => {
  const page = await signedIn(t, "query");
  await page.getByLabel("Tablespace").selectOption("web");
  await page.getByRole("treeitem", { name: "visits" }).click();
  await page.getByLabel("SQL").fill("SELECT ");
  await page.getByRole("treeitem", { name: MARKUP }).click();
  await run(page, `${await page.getByLabel("SQL").inputValue()}, '${MARKUP}' FROM visits WHERE site = 'b'`);
  assert.deepEqual(await cells(region(page, "Result")), [["2", MARKUP]]);
  assert.equal(await page.getByRole("columnheader", { name: MARKUP }).count(), 1);
  assert.equal(await page.locator("main img").count(), 0);
  await run(page, "SELECT '<img src=x>'::int");
  assert.match(await page.getByRole("alert").innerText(), /<img src=x>/);

  const policy = (await fetch(north.url)).headers.get("Content-Security-Policy") ?? "";
  for (const rule of ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "trusted-types 'none'"]) {
    assert.ok(policy.includes(rule), policy);
  }
});
