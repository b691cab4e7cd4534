// The editor, results, downloads and routes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, cells, download, region, run, signedIn } from "./browser.js";
import { eventually, north } from "./nodes.js";

/** @param {import("playwright-core").Page} page */
const litNodes = (page) => region(page, "Route").locator(".vertex.lit .name").allTextContents();

test("a table is found, queried and paged with the keyboard alone", async (t) => {
  const page = await signedIn(t, "query");
  await page.getByRole("treeitem", { name: "web" }).waitFor();
  const press = async (/** @type {string[]} */ ...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press(
    "Shift+Tab",
    "Shift+Tab",
    "v",
    "i",
    "s",
    "Tab",
    "ArrowDown",
    "ArrowRight",
    "ArrowRight",
    "ArrowLeft",
    "Enter",
  );
  assert.equal(await page.getByLabel("SQL").inputValue(), "SELECT * FROM web.visits LIMIT 100");

  assert.match(await run(page, "SELECT n FROM generate_series(1, 150) AS n ORDER BY n"), /^150 rows in /);
  await press("Tab", "Tab", "Tab", "Tab", "Tab", "Enter");
  assert.deepEqual(
    await cells(region(page, "Result")),
    Array.from({ length: 50 }, (_, place) => [`${101 + place}`]),
  );
  assert.equal((await download(page)).split("\r\n").length, 152);
});

test("an error gives its place and moves the caret there, and a selection runs alone", async (t) => {
  const page = await signedIn(t, "query");
  await run(page, "SELECT 1,\n'😀', nope");
  assert.match(await page.getByRole("alert").innerText(), /^Line 2, column 6: there is no column "nope"/);
  for (const key of ["Shift+End", "7", ";", "ArrowLeft", "Control+Shift+Home", "Control+Enter"])
    await page.keyboard.press(key);
  await page.getByText(/^1 row in/).waitFor();
  assert.deepEqual(await cells(region(page, "Result")), [["1", "😀", "7"]]);
});

test("numbers keep their digits on the screen and in the file", async (t) => {
  const page = await signedIn(t, "query");
  const numbers = ["9223372036854775807", "-9007199254740993", "-12345678901234567890123456.7800", "0.10", "-7"];
  await run(page, `SELECT ${numbers.map((number, place) => `${number} AS n${place}`)}, NULL::int AS a, '' AS b`);
  assert.deepEqual(await cells(region(page, "Result")), [[...numbers, "NULL", ""]]);
  assert.equal(await download(page), `\ufeffn0,n1,n2,n3,n4,a,b\r\n${numbers},,""\r\n`);
});

test("no downloaded cell or label begins a formula, wherever a spreadsheet splits it", async (t) => {
  const page = await signedIn(t, "query");
  const cases = [
    ["=1+1", "'=1+1"],
    ["+A1", "'+A1"],
    ["-1+A1", "'-1+A1"],
    ["@SUM(A1)", "'@SUM(A1)"],
    ["  =1", "'  =1"],
    ["＝1", "'＝1"],
    ["\t=1", `"\t'=1"`],
    ["a;=1", `"a;'=1"`],
    ['a;"=1', `"a;'""=1"`],
    ["-1\n=1", `"'-1\n'=1"`],
    ['a,"b" = c', '"a,""b"" = c"'],
    ["-1.5", "-1.5"],
  ];
  const values = cases.map(([text], place) => `(${place}, '${text}')`);
  await run(page, `SELECT t AS "=label" FROM (VALUES ${values}) v (n, t) ORDER BY n`);
  assert.equal(await download(page), `\ufeff'=label\r\n${cases.map(([, field]) => `${field}\r\n`).join("")}`);
  await page.getByText("In 11 cells of the file").waitFor();
  assert.deepEqual(
    (await cells(region(page, "Result"))).flat(),
    cases.map(([text]) => text),
  );
});

test("a change runs once, also when its rows are downloaded, and the tree follows it", async (t) => {
  const page = await signedIn(t, "query");
  await run(page, "CREATE SCHEMA notes");
  assert.match(await run(page, "CREATE TABLE notes.note (n int)"), /^Done/);
  await page.getByRole("treeitem", { name: "notes" }).waitFor();
  await run(page, "INSERT INTO notes.note VALUES (1) RETURNING n");
  assert.equal(await download(page), "\ufeffn\r\n1\r\n");
  assert.deepEqual((await north.sql("SELECT count(*) FROM notes.note")).rows, [[1]]);
  await run(page, "BEGIN");
  assert.match(await page.getByRole("alert").innerText(), /^Each statement here has a session of its own/);
});

test("a result that is cut, broken or stopped says so, and cannot be downloaded", async (t) => {
  const page = await signedIn(t, "query", { url: north.secureUrl });
  const isRefused = async (/** @type {RegExp} */ cause) => {
    assert.match(await page.getByRole("alert").innerText(), cause);
    assert.ok(await button(page, "Download CSV").isDisabled());
  };
  assert.match(await run(page, "SELECT n, repeat('x', 6000) FROM generate_series(1, 10000) AS n"), /rows, cut$/);
  await isRefused(/^These are not all the rows: the page holds at most 50 MB/);
  assert.match(await run(page, "SELECT n / (n - 90000), n FROM generate_series(1, 100000) AS n"), /rows, broken$/);
  await isRefused(/^These are not all the rows: (division by zero|the reply broke off)/);

  const listed = async () =>
    (await north.sql("SELECT 1 FROM information_schema.queries WHERE workload = 'endless'")).rows.length;
  await page
    .getByLabel("SQL")
    .fill("-- GDB_WID=endless\nSELECT sum(n % 7) FROM generate_series(1, 1000000000000) AS n");
  await button(page, "Run").click();
  await eventually(async () => (await listed()) === 1);
  await button(page, "Stop").click();
  await isRefused(/^Stopped/);
  await eventually(async () => (await listed()) === 0);
});

test("the route lights the nodes that are read, also after a prefix and behind a link", async (t) => {
  const page = await signedIn(t, "query");
  for (const [prefix, sql] of [
    ["/* ; */ key='a;b';", "SELECT * FROM web.visits"],
    ["", "SELECT count(*) FROM web.visits"],
    ["", "SELECT * FROM plant.reading"],
  ]) {
    /** @type {string[][]} */
    const steps = (await north.sql(`${prefix} EXPLAIN ROUTE ${sql}`)).rows;
    await run(page, `${prefix} ${sql}`);
    await region(page, "Route").getByText(steps[0][3]).first().waitFor();
    assert.deepEqual(new Set(await litNodes(page)), new Set(steps.map(([, , node]) => node)));
  }
  assert.deepEqual(await litNodes(page), ["edge"]);
  assert.equal(await region(page, "Route").locator(".edge.link.lit").textContent(), "factory");
});
