// A hunt that meets an outage and a limit goes on from the page, and what a run found can always be opened.
const assert = require("node:assert/strict");
const { rmSync } = require("node:fs");
const { actions, inspect } = require("./chromium.cjs");
const { bugjury, serveAndBrowse } = require("./product.cjs");

// The model's server answers its jurors with status 500 while this file exists.
const [outage] = process.argv.slice(2);

async function aHuntAtItsLimitAsksForAHigherOne(page, origin) {
  const { see, press, namesNoFlag } = actions(page);
  await page.goto(`${origin}/hunt`);
  await press("Start the hunt");
  await see("reached its limit of 2 calls");
  const limit = page.getByLabel("New limit on calls");
  assert.equal(await limit.inputValue(), "4");
  await limit.fill("2");
  await press("Resume");
  await see("must be a whole number above 2");
  await namesNoFlag();
  await inspect(page, "run-limit");
  await limit.fill("99");
  await press("Resume");
}

async function resumeAsksAgainWhatAnOutageLeftUnanswered(page, restart) {
  const { see, press, namesNoFlag } = actions(page);
  await see("kept failing (HTTP 500");
  await page.locator("#status", { hasText: "incomplete" }).waitFor();
  await namesNoFlag();
  rmSync(outage);
  await page.goto((await restart()).replace("/?", "/runs/last?"));
  await press("Resume");
  await page.locator("#status", { hasText: /^\s*complete/ }).waitFor();
  const { report } = bugjury("runs", "show", "last");
  assert.deepEqual([report.bugs.map((bug) => bug.vote), report.failures], [["5-0", "4-1"], []]);
}

async function aKilledFindingHasItsCodeAndEachJurorsReason(page) {
  await actions(page).row("never closes its file").getByRole("link").click();
  await actions(page).heading("never closes its file");
  assert.match(await page.innerText("#head .meta"), /killed/);
  assert.match(await page.innerText("#code .marked"), /with open\(path/);
  assert.equal(await page.locator(".jurors > li", { hasText: "at cart.py:10 closes it" }).count(), 2);
}

async function aSecondHuntCountsWhatItLists(page, origin) {
  await page.goto(`${origin}/hunt`);
  await actions(page).press("Start the hunt");
  await actions(page).see("Since the last hunt");
  assert.equal(await page.locator("#findings .finding").count(), 2);
  assert.match(await page.innerText("#stats"), /Confirmed\s+2\s+2 still open, 1 killed/);
  await actions(page).namesNoFlag();
}

async function ask(page, origin, question) {
  await page.goto(`${origin}/recon`);
  await page.getByLabel("Your question").fill(question);
  await actions(page).press("Answer from the index, with no model");
  await actions(page).heading(question);
  return page.url();
}

async function anAnswerFromTheIndexKeepsItsLinkAndCountsTheArrowsLeftOut(page, origin, restart) {
  const { see, heading, open } = actions(page);
  const first = await ask(page, origin, "How is this built?");
  await page.goto(await restart());
  await ask(page, origin, "Where is the total added up?");
  await page.goto(first);
  await heading("How is this built?");
  assert.equal(await page.locator(".diagram .arrow").count(), 32);
  await see("Only 32 of the 42 arrows are drawn, which leaves out 10");
  await inspect(page, "recon-arrows");
  await page.goto(`${origin}/recon`);
  await open("Where is the total added up?");
  await see("function total");
}

async function aRefusalNamesAControlOfItsForm(page, origin) {
  const { see, press, namesNoFlag } = actions(page);
  await page.goto(`${origin}/recon`);
  await page.getByLabel("Your question").fill("tokens");
  await press("Send the scouts");
  await see("Choose “A needle”");
  await namesNoFlag();
  await page.goto(`${origin}/record`);
  await page.getByLabel("What happens now?").fill("total() skips");
  await page.getByLabel("What should happen?").fill("every item counts");
  await page.getByText("Bring your own").click();
  await page.getByLabel("Model").fill("none");
  await press("Record and reproduce");
  await see("Name one in “Your own tests”, or press “Only record it”");
  await namesNoFlag();
}

serveAndBrowse(async (page, origin, restart) => {
  await page.goto(await restart("--max-calls", "2"));
  await aHuntAtItsLimitAsksForAHigherOne(page, origin);
  await resumeAsksAgainWhatAnOutageLeftUnanswered(page, restart);
  await aKilledFindingHasItsCodeAndEachJurorsReason(page);
  await inspect(page, "finding-killed");
  await aSecondHuntCountsWhatItLists(page, origin);
  await aKilledFindingHasItsCodeAndEachJurorsReason(page);
  await anAnswerFromTheIndexKeepsItsLinkAndCountsTheArrowsLeftOut(page, origin, restart);
  await aRefusalNamesAControlOfItsForm(page, origin);
});
