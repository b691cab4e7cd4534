// Who sees what, and what the page itself may do.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { test } from "node:test";
import { browser, button, cells, open, region, run, signedIn } from "./browser.js";
import { MARKUP, north, PASSWORD, PATIENCE_MS, path } from "./nodes.js";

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

test("a user with a token sees what it is granted and its policy allows, until the token is dropped", async (t) => {
  const table = "[tables.visits]\nkey = ['site']\nfrom = 'visits.csv'\nrows = { ann = \"site > 'x'\" }";
  await writeFile(path("zone.toml"), `name = 'zone'\n${table}`);
  await north.run("deploy", path("zone.toml"));
  for (const sql of [
    "CREATE USER ann",
    "GRANT READ ON TABLESPACE zone TO ann",
    "GRANT ADMIN ON TABLESPACE web TO ann",
  ]) {
    assert.equal((await north.sql(sql)).error, undefined);
  }
  const [[token]] = (await north.sql("CREATE TOKEN laptop FOR ann")).rows;
  const page = await signedIn(t, "query", { user: "ann", password: token, url: north.secureUrl });
  assert.deepEqual(await screens(page), ["Query", "Tablespaces", "Sources", "Running"]);
  await page.getByLabel("Tablespace").selectOption("zone");
  assert.deepEqual(await page.locator("option").allInnerTexts(), ["web", "zone"]);
  await run(page, "SELECT site FROM visits ORDER BY 1");
  assert.deepEqual(await cells(region(page, "Result")), [["y"], ["z"]]);
  await run(page, "SELECT * FROM shop.orders");
  assert.match(await page.getByRole("alert").innerText(), /42501/);

  await page.getByRole("link", { name: "Tablespaces" }).click();
  await region(page, "Versions").getByText("serving").waitFor();
  await page.getByRole("link", { name: "zone" }).click();
  await region(page, "Versions").waitFor({ state: "detached" });
  assert.deepEqual(await cells(page.locator("main")), [["visits", "restricted", "site", "", ""]]);
  await page.getByRole("link", { name: "Sources" }).click();
  await page.getByText("No live table has a source").waitFor();
  await page.getByRole("link", { name: "Running" }).click();
  await page.getByText("Nothing is running").waitFor();
  await north.sql("DROP TOKEN laptop FOR ann");
  assert.match(await page.getByRole("alert").innerText(), /^Not up to date.*28P01/s);
});

test("another site's page may link to the dashboard, and its form is refused", async (t) => {
  const form = `<form method="post" action="${north.url}v1/query?tablespace=web"><button>Send</button></form>`;
  const site = createServer((_, reply) => reply.end(`<!doctype html><a href="${north.url}">Keyway</a>${form}`));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const page = await browser.newPage();
  t.after(() => page.close().then(() => site.close()));
  const home = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (site.address()).port}/`;
  page.setDefaultTimeout(PATIENCE_MS);
  await page.goto(home);
  const [reply] = await Promise.all([page.waitForResponse(/v1\/query/), button(page, "Send").click()]);
  assert.equal(reply.status(), 403);
  await page.waitForURL(/v1\/query/);
  await page.goto(home);
  await page.getByRole("link").click();
  await page.getByLabel("Password").fill(PASSWORD);
  await page.keyboard.press("Enter");
  await page.getByRole("tree").waitFor();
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
