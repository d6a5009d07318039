// Chromium from PATH. A dialog, an error in the console or a request to any other place fails the test.
/* global window */
const assert = require("node:assert/strict");
const { existsSync } = require("node:fs");
const { delimiter, join } = require("node:path");
const { chromium } = require("playwright-core");
const axe = require("axe-core");

const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

const faults = [];

// `start` is a page that leads on to the link.
async function browse(link, visit, start = link) {
  const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  assert(executablePath, "chromium is not on PATH");
  const browser = await chromium.launch({ executablePath, args: QUIET });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" });
    const origin = link.split("/?")[0];
    page.setDefaultTimeout(120_000);
    page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on("pageerror", (error) => faults.push(error.message));
    // A refused form is an error in the console too.
    page.on("console", (said) => said.type() === "error" && !said.text().includes("status of 422") && faults.push(said.text()));
    page.on("request", (sent) => [`${origin}/`, "file:"].some((own) => sent.url().startsWith(own)) || faults.push(sent.url()));
    await page.goto(start, { waitUntil: "commit" });
    await page.waitForURL(`${origin}/`);
    await visit(page, origin).catch(async (error) => {
      throw new Error(`${page.url()}\n${(await page.innerText("main")).replaceAll("\n", " ")}\n${error.stack}`);
    });
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

/** In a window as tall as the page, so that the side bar is too. */
async function photograph(page, path) {
  const usual = page.viewportSize();
  await page.setViewportSize({ ...usual, height: await page.evaluate(() => window.document.documentElement.scrollHeight) });
  await page.screenshot({ path });
  await page.setViewportSize(usual);
}

/** In both themes, the page must pass axe's WCAG A and AA rules. With SHOTS set, pictures of it are saved there. */
async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    if (process.env.SHOTS) await photograph(page, join(process.env.SHOTS, `${name}-${colorScheme}.png`));
    const { violations } = await page.evaluate(() => window.axe.run({ runOnly: ["wcag2a", "wcag2aa"], preload: false }));
    faults.push(...violations.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id} ${nodes[0].html} ${nodes[0].failureSummary}`));
  }
}

module.exports = { browse, inspect };
