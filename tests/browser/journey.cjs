// From a project with no runs to a landed fix. What this prints are cues for the test that runs it.
/* global console, window, document */
const assert = require("node:assert/strict");
const { actions, browse, inspect } = require("./chromium.cjs");

browse(process.argv[2], async (page, origin) => {
  const { see, heading, press, open } = actions(page);
  const keys = async (typed, title) => {
    await page.waitForLoadState();
    for (const key of typed.split(" ")) await page.keyboard.press(key);
    if (title) await heading(title);
  };

  assert.equal(page.url(), `${origin}/`);
  await inspect(page, "home-new");
  await keys("g h", "Hunt a change");
  await inspect(page, "hunt-form");
  await keys("g u", "Bugs");
  await inspect(page, "bugs-empty");
  await keys("g b", "Backlog");
  await inspect(page, "backlog-empty");
  await keys("g r", "Runs");
  await see("No runs yet");
  await inspect(page, "runs-empty");

  // A hunt that a terminal starts appears, and moves on, with no reload.
  console.log("watching");
  await see("running");
  await keys("j Enter", "Hunt of");
  await page.locator("#log summary").click();
  await page.evaluate(() => (window.wasNotReloaded = true));
  await see("killed 0-2");
  await see("confirmed 5-0");
  await page.locator(".jury", { hasText: /50.00[^]*jury is out/ }).locator(".bar.open").nth(2).waitFor();
  assert.match(await page.innerText("#stats"), /\$0\.\d\d/);
  await inspect(page, "run-live");
  console.log("seen");
  await page.locator("#status", { hasText: "complete" }).waitFor();
  await see("Every order is undercharged");
  assert(await page.evaluate(() => window.wasNotReloaded && document.activeElement.matches("#log:not([open]) summary")));
  await inspect(page, "run");
  await page.locator("#timeline a[href$='/deep-0']").click();
  await heading("deep-0");
  await page.locator("summary", { hasText: "read_file" }).click();
  await inspect(page, "call");
  await page.goBack();

  await open("total() skips the first item");
  await see("proven");
  assert.match(await page.innerText("#experiment .experiment"), /before\s+1550\s+after\s+BUG: 350/i);
  assert.equal(await page.locator(".jurors > li").count(), 5);
  assert.equal((await page.innerText("#code .marked")).trim(), "return sum(prices[1:])");
  await inspect(page, "finding");

  // A refusal leaves the words in the form.
  await open("Fix it");
  await page.getByLabel("What happens now?").fill("total() skips the first item");
  await page.getByLabel("What should happen?").fill("every item counts");
  await inspect(page, "record");
  await page.getByText("Bring your own").click();
  await page.getByLabel("Your own fix").fill("../fix.patch");
  await press("Record and reproduce");
  await see("no file inside the project");
  await inspect(page, "record-refused");
  await page.getByLabel("Your own fix").clear();
  await press("Record and reproduce");
  await see("Do these tests show what you meant?");
  await see("assert 350 == 1550");
  await inspect(page, "sheet-asking");

  await keys("g n", "Needs You");
  await inspect(page, "home");
  await keys("j Enter", "total() skips");
  await page.getByRole("button", { name: "Yes, confirm them" }).press("Enter");
  await page.locator("#timeline, #checks").waitFor();
  await inspect(page, "sheet-working");
  await see("The fix is ready to land");
  assert.equal(await page.innerText("#status"), "verified");
  assert.equal((await page.innerText(".diff .added")).trim(), "return sum(prices)");
  await inspect(page, "sheet-fixed");
  await press("Land it");
  await see("landed as");
  await keys("g u", "Bugs");
  await inspect(page, "bugs");

  await keys("g v", "Review");
  await inspect(page, "review");
  await keys("j Tab h Tab Enter");
  await see("Now open: Tokens are compared");
  await page.locator(".row:focus", { hasText: "A failed mail" }).waitFor();
  await keys("g b", "Backlog");
  await inspect(page, "backlog");
  await keys("/ z e r o Enter");
  await page.waitForURL(/q=zero/);
  await keys("j Enter", "average() divides");
  await inspect(page, "item");
  await press("Drop");
  await see("dropped");

  await keys("g a", "Ask the code");
  await page.getByLabel("Your question").fill("How is this built?");
  await inspect(page, "recon-form");
  await press("Send the scouts");
  await page.locator(".diagram .arrow").first().waitFor({ state: "attached" });
  await inspect(page, "recon");
  await keys("g r", "Runs");
  await inspect(page, "runs");

  const background = () => page.evaluate(() => window.getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await keys("t");
  await page.reload();
  assert.notEqual(await background(), light);
  await keys("t ?");
  await see("Next and previous row");
  await inspect(page, "keys");
}, process.argv[3]);
