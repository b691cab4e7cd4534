// Headless Chromium, and what a reader does in it.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { chromium } from "playwright-core";
import { north, PASSWORD, PATIENCE_MS } from "./nodes.js";

/** @import { TestContext } from "node:test" */
/** @import { Locator, Page } from "playwright-core" */

export const browser = await chromium.launch({
  executablePath: process.env.KEYWAY_CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});

/**
 * A page that fails its test if it throws, breaks its security policy, or asks anything of another host.
 * @param {TestContext} test
 * @param {string} [url]
 */
export async function open(test, url = north.url) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, ignoreHTTPSErrors: true });
  page.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on("request", (request) => new URL(request.url()).origin === new URL(url).origin || faults.push(request.url()));
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/**
 * @param {TestContext} test
 * @param {string} screen
 * @param {{ user?: string, password?: string, url?: string }} [options]
 */
export async function signedIn(test, screen, { user = "admin", password = PASSWORD, url = north.url } = {}) {
  const page = await open(test, `${url}#${screen}`);
  await page.getByLabel("User").fill(user);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
  await page.getByRole("navigation", { name: "Screens" }).waitFor();
  return page;
}

/**
 * @param {Page} page
 * @param {string} name
 */
export const region = (page, name) => page.getByRole("region", { name, exact: true });

/**
 * @param {Page} page
 * @param {string} name
 */
export const button = (page, name) => page.getByRole("button", { name, exact: true });

/**
 * Runs a statement to its end, and gives the result's summary.
 * @param {Page} page
 * @param {string} sql
 */
export async function run(page, sql) {
  await page.getByLabel("SQL").fill(sql);
  await page.keyboard.press("Control+Enter");
  await button(page, "Run").waitFor();
  return region(page, "Result").locator(".summary").innerText();
}

/**
 * The text of each cell of a table's body.
 * @param {Locator} within
 */
export function cells(within) {
  return within
    .locator("tbody tr")
    .evaluateAll((rows) => rows.map((row) => Array.from(row.querySelectorAll("td"), (cell) => cell.textContent)));
}

/** @param {Page} page */
export async function download(page) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, "Download CSV").click()]);
  return readFile(await file.path(), "utf8");
}
