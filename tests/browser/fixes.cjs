// From a hunt's findings to landed fixes: one screen for the yes, links both ways, the branch's name, and a conflict.
const assert = require("node:assert/strict");
const { readFileSync, writeFileSync } = require("node:fs");
const { actions, inspect } = require("./chromium.cjs");
const { bugjury, git, serveAndBrowse } = require("./product.cjs");

const source = () => readFileSync("cart.sh", "utf8");

async function severalFindingsAreAcceptedEditedOrSkippedOnOneScreen(page, origin) {
  const { see, press, namesNoFlag } = actions(page);
  const card = (title) => page.locator("#confirm article", { has: page.getByRole("link", { name: title }) });
  await page.goto(`${origin}/hunt`);
  await page.getByLabel("Go on to fixes").check();
  await press("Start the hunt");
  await see("commits them to the branch work");
  assert.match(await card("total is wrong").innerText(), /total\(1, 2\)[^]*red twice/);
  assert.equal(git("log", "-1", "--format=%s"), "Do the work");
  await card("total is wrong").getByLabel("What should happen?").fill("total gives the sum");
  await card("half is wrong").getByRole("radio", { name: "Skip" }).check();
  await inspect(page, "fixes-asking");
  await press("Yes, fix those I accept");
  await see("The fixes pass together");
  await see("Landing commits to the branch work");
  await namesNoFlag();
  await inspect(page, "fixes-ready");
  const [total, half] = ["total-wrong", "half-wrong"].map((slug) => bugjury("bug", "show", slug));
  assert.deepEqual([total.triad.expected, total.verdict, half.outcome], [["total gives the sum"], "verified", "skipped"]);
}

async function aBugItsFindingAndItsItemLinkToEachOther(page) {
  const { open, see } = actions(page);
  const steps = [[/^Finding /, "The jury"], ["In the backlog", "Close it"], ["Open the finding", "The jury"], ["Open its bug", "The checks"]];
  await open("total is wrong");
  const bug = page.url();
  for (const [link, heading] of [...steps, ["its backlog item", "Close it"], ["Open its bug", "The checks"]]) {
    await open(link);
    await see(heading);
  }
  assert.equal(page.url(), bug);
}

async function landingNamesItsBranchAndTakesNoOther(page) {
  const { see, press, open } = actions(page);
  await see("Landing commits the fix to the branch work");
  git("checkout", "-q", "-b", "other");
  await press("Land it");
  await see("is now other, and not work. Nothing has landed");
  git("checkout", "-q", "--detach");
  await open("Show it as it is now");
  await see("HEAD is detached");
  assert.equal(await page.getByRole("button", { name: "Land it" }).count(), 0);
  git("checkout", "-q", "work");
  await open("reload this page");
  assert.match(source(), /a - b/);
}

async function aFixThatConflictsIsMadeAgain(page) {
  const { see, press, namesNoFlag } = actions(page);
  writeFileSync("cart.sh", source().replace("a - b", "0 + a - b"));
  git("commit", "-qm", "Change the same line", "cart.sh");
  await press("Land it");
  await see("The fix conflicts with the branch");
  await namesNoFlag();
  await inspect(page, "bug-conflict");
  await press("Make the fix again");
  await see("The fix is ready to land");
}

async function allFixesLandAtOnce(page, origin) {
  const { see, press, open } = actions(page);
  await page.goto(`${origin}/`);
  await open("Land 2 fixes at once");
  await press("Land them all");
  await see("Landed on work: total is wrong");
  await see("Landed on work: double is wrong");
  assert.match(source(), /a \+ b[^]*\* 2/);
}

serveAndBrowse(async (page, origin) => {
  await severalFindingsAreAcceptedEditedOrSkippedOnOneScreen(page, origin);
  await aBugItsFindingAndItsItemLinkToEachOther(page);
  await landingNamesItsBranchAndTakesNoOther(page);
  await aFixThatConflictsIsMadeAgain(page);
  await allFixesLandAtOnce(page, origin);
});
