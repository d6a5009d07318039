// Slips in the backlog can be undone, no tab overwrites another, and the page follows the hook and a restart.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { actions, inspect } = require("./chromium.cjs");
const { bugjury, serveAndBrowse } = require("./product.cjs");

const item = (id) => bugjury("backlog", "show", id);
const statuses = (...ids) => ids.map((id) => item(id).status);

async function aDoubleClickDropsOneItemAndUndoBringsItBack(page, origin) {
  const { see, press, row } = actions(page);
  await page.goto(`${origin}/backlog`);
  await press("Done", row("Finding e"));
  await see("Now done: Finding e");
  // The notice is there already, so the next row's button moves to exactly where this one is.
  const drop = row("Finding a").getByRole("button", { name: "Drop" });
  await drop.hover();
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await see("Now dropped: Finding a");
  }
  await inspect(page, "backlog-undo");
  assert.deepEqual(statuses("a", "b"), ["dropped", "open"]);
  await press("Undo");
  await see("Now in-progress: Finding a");
  assert.deepEqual(statuses("a", "b"), ["in-progress", "open"]);
}

async function anOlderTabIsToldThatTheItemHasChangedAndThenShowsWhyAndReopensIt(page, origin) {
  const { see, press, open } = actions(page);
  await page.goto(`${origin}/backlog/b`);
  const newer = await page.context().newPage();
  await newer.goto(page.url());
  await newer.getByLabel("Reason").fill("By design");
  await actions(newer).press("Drop");
  await actions(newer).see("Now dropped");
  await newer.close();
  await press("Done");
  await see("b has changed since you read it");
  assert.deepEqual([item("b").status, item("b").reason], ["dropped", "By design"]);

  await open("Show it as it is now");
  await see("Why it is dropped: By design");
  await inspect(page, "item-closed");
  await press("Reopen");
  await see("Now open");
  assert.deepEqual([item("b").status, item("b").reason], ["open", "It was dropped before: By design"]);
}

async function anEditChangesOnlyWhatWasEditedAndTheSearchFindsItsPlace(page, origin) {
  const { see, press, row } = actions(page);
  const { body } = item("c");
  await page.goto(`${origin}/backlog/c`);
  await page.getByText("Edit it").click();
  await page.getByLabel("Title").fill('A "<b>" is lost');
  await page.getByLabel("Priority").selectOption("P0");
  await page.getByLabel("Place").fill("cart.py:0");
  await press("Save");
  await see("lines count from 1");
  await inspect(page, "item-edit");
  await page.getByLabel("Place").fill("cart.py:7");
  await press("Save");
  await see("Now open");
  const edited = item("c");
  assert.deepEqual([edited.title, edited.priority, edited.line, edited.body], ['A "<b>" is lost', "P0", 7, body]);
  await page.goto(`${origin}/backlog?q=cart.py:7`);
  await row("is lost").waitFor();
  assert.equal(await page.locator("#items > li").count(), 1);
}

async function acceptingOneProposalKeepsTheOtherChoices(page, origin) {
  const { see, press, row } = actions(page);
  const severity = (id) => row(`Finding ${id}`).getByLabel("Severity");
  await page.goto(`${origin}/review`);
  for (const [id, chosen] of [["p1", "critical"], ["p2", "high"], ["p3", "low"]]) await severity(id).selectOption(chosen);
  await press("Accept", row("Finding p2"));
  await see("Now open: Finding p2");
  assert.deepEqual([await severity("p1").inputValue(), await severity("p3").inputValue()], ["critical", "low"]);
  await press("Accept", row("Finding p3"));
  await see("Now open: Finding p3");
  assert.deepEqual([item("p2").priority, item("p3").priority], ["P1", "P3"]);
  await press("Undo");
  await see("Now proposed: Finding p3");
  assert.deepEqual([item("p3").priority, await severity("p1").inputValue()], [null, "critical"]);
}

async function whatTheInstalledHookFilesAppearsOnTheOpenPage(page, origin) {
  await page.goto(`${origin}/backlog`);
  const { command } = JSON.parse(readFileSync(".claude/settings.json")).hooks.Stop[0].hooks[0];
  execSync(command, { input: JSON.stringify({ transcript_path: "transcript.jsonl", cwd: process.cwd() }) });
  await actions(page).row("the retry loop never sleeps").waitFor();
}

async function aTabFromBeforeARestartSaysToOpenTheNewLink(page, restart) {
  const { see, press, row } = actions(page);
  const link = await restart();
  await page.locator("#offline", { hasText: /token is missing or wrong.*open the new link/ }).waitFor();
  await press("Done", row("Finding d"));
  await row("Finding d").getByText("open the new link").waitFor();
  await inspect(page, "restarted");
  await (await page.context().newPage()).goto(link);
  await press("Done", row("Finding d"));
  await see("Now done: Finding d");
  assert(await page.isHidden("#offline"));
}

serveAndBrowse(async (page, origin, restart) => {
  await aDoubleClickDropsOneItemAndUndoBringsItBack(page, origin);
  await anOlderTabIsToldThatTheItemHasChangedAndThenShowsWhyAndReopensIt(page, origin);
  await anEditChangesOnlyWhatWasEditedAndTheSearchFindsItsPlace(page, origin);
  await acceptingOneProposalKeepsTheOtherChoices(page, origin);
  await whatTheInstalledHookFilesAppearsOnTheOpenPage(page, origin);
  await aTabFromBeforeARestartSaysToOpenTheNewLink(page, restart);
});
