// A reporter for Mocha. It also takes out the tests that were not asked for, since Mocha adds the files of its own
// settings to those that are named.
"use strict";

const { selection, write, isSkipped, describe } = require("./steps.cjs");

/**
 * @param {any} test
 * @returns {{file: string, name: string}}
 */
function placeOf(test) {
  return { file: test.file ?? test.parent.file, name: test.titlePath().join(" > ") };
}

/**
 * @param {any} test
 * @returns {boolean}
 */
function isWanted(test) {
  const { file, name } = placeOf(test);
  const isNamed = new RegExp(selection.pattern ?? "").test(test.titlePath().join(" "));
  return selection.files.includes(file) && isNamed && !isSkipped(file, name);
}

/**
 * @param {any} suite
 * @returns {void}
 */
function prune(suite) {
  suite.tests = suite.tests.filter(isWanted);
  suite.suites.forEach(prune);
}

module.exports = class {
  /** @param {any} runner */
  constructor(runner) {
    prune(runner.suite);
    runner.total = runner.suite.total();
    /** @type {any} */
    let current;
    const ended = new Set();
    /** @type {(test: any, step: object) => void} */
    const report = (test, step) => write({ event: "call", ...placeOf(test), ...step });
    runner.on("test", (/** @type {any} */ test) => {
      // A test that is retried starts again.
      if (!current) report(test, { event: "start" });
      current = test;
    });
    runner.on("pass", (/** @type {any} */ test) => report(test, { outcome: "passed" }));
    runner.on("pending", (/** @type {any} */ test) => report(test, { outcome: "skipped" }));
    runner.on("test end", (/** @type {any} */ test) => {
      report(test, { event: "teardown", is_last: true });
      ended.add(test);
      current = undefined;
    });
    runner.on("fail", (/** @type {any} */ failed, /** @type {any} */ error) => {
      const step = { outcome: "failed", text: describe(error) };
      if (failed.type === "test" && failed.parent && !ended.has(failed)) return report(failed, step);
      // A hook failed, or an error came after its test had ended.
      write({ ...step, event: "unloaded", file: failed.file ?? failed.parent?.file });
      if (current) report(current, { ...step, event: "setup", is_last: true });
      current = undefined;
    });
    runner.once("end", () => write({ event: "end" }));
  }
};
