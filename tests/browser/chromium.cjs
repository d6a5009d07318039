// Chromium from PATH. A dialog, an error in the console or a request to any other place fails the test.
/* global window */
const assert = require("node:assert/strict");
const { existsSync } = require("node:fs");
const { delimiter, join } = require("node:path");
const { chromium } = require("playwright-core");
const axe = require("axe-core");

const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

const PHONE = { width: 380, height: 800 };

const faults = [];
/** The errors in the console that are no fault. A refused form is one. */
const expectedErrors = [/status of (409|422)/];

// `start` is a page that leads on to the link.
async function browse(link, visit, start = link) {
  const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  assert(executablePath, "chromium is not on PATH");
  const browser = await chromium.launch({ executablePath, args: QUIET });
  try {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" });
    const page = await context.newPage();
    const origin = link.split("/?")[0];
    context.setDefaultTimeout(120_000);
    context.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
    context.on("weberror", (fault) => faults.push(fault.error().message));
    context.on("console", (said) => said.type() === "error" && !expectedErrors.some((error) => error.test(said.text())) && faults.push(said.text()));
    context.on("request", (sent) => [`${origin}/`, "file:"].some((own) => sent.url().startsWith(own)) || faults.push(sent.url()));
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

/**
 * The page must pass axe's WCAG A and AA rules and fit its window: dark at a phone's width, and light at the usual one.
 * With SHOTS set, pictures of it are saved there.
 */
async function inspect(page, name) {
  const usual = page.viewportSize();
  await page.evaluate(axe.source);
  for (const [colorScheme, viewport] of [["dark", PHONE], ["light", usual]]) {
    await page.emulateMedia({ colorScheme });
    if (process.env.SHOTS && viewport === PHONE) await photograph(page, join(process.env.SHOTS, `${name}-dark.png`));
    await page.setViewportSize(viewport);
    if (process.env.SHOTS) await photograph(page, join(process.env.SHOTS, `${name}-${viewport === PHONE ? "phone" : "light"}.png`));
    const { violations } = await page.evaluate(() => window.axe.run({ runOnly: ["wcag2a", "wcag2aa"], preload: false }));
    faults.push(...violations.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id} ${nodes[0].html} ${nodes[0].failureSummary}`));
    if (await page.evaluate(() => window.document.documentElement.scrollWidth > window.innerWidth)) faults.push(`${name} is too wide`);
  }
}

/** What a person does on a page, by the words that they see. */
function actions(page) {
  return {
    see: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    heading: (name) => page.getByRole("heading", { name, level: 1 }).waitFor(),
    press: (name, within = page) => within.getByRole("button", { name, exact: true }).first().click(),
    open: async (name) => {
      await page.getByRole("link", { name }).first().click();
      await page.waitForLoadState();
    },
    row: (title) => page.locator(".rows > li", { hasText: title }),
    /** No text on the page, folded away or not, tells its reader to pass a flag or to type a command. */
    namesNoFlag: async () => assert.doesNotMatch(await page.textContent("main"), /\s--[a-z]|bugjury (runs|bug|task|backlog|status)\b/),
  };
}

module.exports = { actions, browse, expectedErrors, inspect };
