// Loaded before a file of tape tests. It reports each test, and skips those that were not asked for.
"use strict";

const { createRequire } = require("node:module");
const { setImmediate } = require("node:timers");
const { inspect } = require("node:util");

/** @returns {void} */
function watch() {
  const { selection, write, isSkipped, describe } = require("./steps.cjs");
  const [file] = selection.files;
  const tape = createRequire(file)("tape");
  const { run } = tape.Test.prototype;
  /** @type {Map<any, any>} */
  const parents = new Map();
  /** @type {any[]} */
  let running = [];

  /** @type {(test: any) => string} */
  const nameOf = (test) => (parents.has(test) ? `${nameOf(parents.get(test))} > ${test.name}` : test.name);
  /** @type {(test: any, step: object) => void} */
  const report = (test, step) => write({ event: "call", file, name: nameOf(test), ...step });
  /** @type {(name: string) => boolean} */
  const isOnTheWay = (name) => `${selection.only} > `.startsWith(`${name} > `) || name.startsWith(`${selection.only} > `);
  /** @type {(test: any) => boolean} */
  const isWanted = (test) => {
    // A test that is named by its last titles alone could be anywhere.
    const hasFullName = tape.getHarness()._tests.some((/** @type {any} */ top) => isOnTheWay(top.name));
    return !isSkipped(file, nameOf(test)) && (selection.only === null || !hasFullName || isOnTheWay(nameOf(test)));
  };

  tape.Test.prototype.run = function (/** @type {unknown[]} */ ...args) {
    if (!isWanted(this)) {
      this._skip = true;
      return run.apply(this, args);
    }
    report(this, { event: "start" });
    running.push(this);
    let hasTests = false;
    let hasChecks = false;
    this.on("test", (/** @type {any} */ child) => {
      parents.set(child, this);
      hasTests = true;
    });
    this.on("result", (/** @type {any} */ check) => {
      if (typeof check === "string") return;
      hasChecks = true;
      if (check.ok || check.todo) return;
      const isThrown = check.operator === "error" && check.error instanceof Error && !check.at;
      const values = "expected" in check ? `\nexpected: ${inspect(check.expected)}\nactual: ${inspect(check.actual)}` : "";
      const frames = String(check.error?.stack ?? "").split("\n").filter((line) => /^\s+at /.test(line));
      const text = isThrown ? describe(check.error) : [`${check.name}${values}`, ...frames].join("\n");
      const step = { outcome: "failed", text, error: { is_check: !isThrown && !/timed out/.test(check.name) } };
      // A test that was asked for fails with any test inside it.
      for (let test = this; test; test = selection.only !== null && parents.get(test)) report(test, step);
    });
    this.once("end", () => {
      running = running.filter((test) => test !== this);
      const outcome = this._skip || this._todo || !this._cb ? "skipped" : "passed";
      const isOnlyASuite = hasTests && !hasChecks && selection.only === null;
      report(this, { outcome: isOnlyASuite ? "" : outcome, is_last: true });
    });
    return run.apply(this, args);
  };
  process.on("uncaughtExceptionMonitor", (error) => {
    const step = { outcome: "failed", text: describe(error) };
    if (running.length > 0) report(running[running.length - 1], step);
    else write({ ...step, event: "unloaded", file });
  });
  tape.onFinish(() => {
    write({ event: "end" });
    // A server that a test left open must not look like a hang.
    setImmediate(() => process.exit());
  });
}

// Node passes its options on to the processes that a test forks, and those have no selection.
if (process.env.BUGJURY_SELECTION) watch();
