// In a fresh clone: its bugs are listed, an edit in a bug's file is kept, and a stopped bug goes on.
const assert = require("node:assert/strict");
const { readFileSync, writeFileSync } = require("node:fs");
const { actions, inspect } = require("./chromium.cjs");
const { bugjury, git, serveAndBrowse } = require("./product.cjs");

const FILE = ".bugjury/bugs/total-hangs/bug.md";
const editFile = (old, edited) => writeFileSync(FILE, readFileSync(FILE, "utf8").replace(old, edited));

async function aFreshCloneListsItsCommittedBugs(page, origin) {
  await page.goto(`${origin}/bugs`);
  await actions(page).open("total hangs");
  await actions(page).see("Ready to go on");
}

async function runningTestsShowTheirProgressAndAStoppedBugIsResumed(page, origin) {
  const { see, press, row, namesNoFlag } = actions(page);
  const stopOnceTestsRun = async () => {
    await page.locator("#test-progress", { hasText: /Running .*\d+ s/ }).waitFor();
    await press("Stop");
    await page.locator("#status", { hasText: "stopped" }).waitFor();
  };
  await press("Go on");
  await stopOnceTestsRun();
  await see("Resume");
  await namesNoFlag();
  await inspect(page, "bug-stopped");
  await page.goto(`${origin}/bugs`);
  assert.match(await page.innerText("#waiting"), /total hangs[^]*stopped/);
  await press("Resume", row("total hangs"));
  await stopOnceTestsRun();
}

async function rewordingStartsFromTheFile(page) {
  const { see, press, open } = actions(page);
  editFile("Expected", "Expcted");
  await page.reload();
  await see("Correct them there");
  editFile("Expcted", "Expected");
  editFile("it ends", "it ends soon");
  await page.reload();
  await see("Its statements were edited");
  assert.equal(await page.getByLabel("What should happen?").inputValue(), "it ends soon");
  await inspect(page, "bug-edited");

  // A form from before a further edit must not overwrite that either. The page is kept from updating itself meanwhile.
  await page.route("**/bugs/*", (route) => (route.request().method() === "GET" ? route.fulfill({ body: "" }) : route.continue()));
  editFile("it ends soon", "it adds");
  await press("Reword, and start the tests over");
  await see("has changed since you read it");
  await page.unrouteAll();
  await open("Show it as it is now");
  await page.getByLabel("What happens now?").fill("total subtracts");
  await press("Reword, and start the tests over");
  await see("Do these tests show what you meant?");
  assert.deepEqual(bugjury("bug", "show", "total-hangs").triad, { current: "total subtracts", expected: ["it adds"], unchanged: [] });
}

git("clone", "-q", ".", "../clone");
process.chdir("../clone");
serveAndBrowse(async (page, origin) => {
  await aFreshCloneListsItsCommittedBugs(page, origin);
  await runningTestsShowTheirProgressAndAStoppedBugIsResumed(page, origin);
  await rewordingStartsFromTheFile(page);
});
