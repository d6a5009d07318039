// Loaded into Node under a `[bug] test` command. TAP on stdout can be printed by any code, so this
// leaves a mark if the code under test ends the process in which the test runs.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const { BUGJURY_MARK: mark, BUGJURY_CHECKOUT: checkout, BUGJURY_FILE: test } = process.env;

/**
 * @param {"exit" | "reallyExit"} name
 * @returns {void}
 */
function watch(name) {
  const target = /** @type {any} */ (process);
  const original = target[name];
  target[name] = (/** @type {unknown[]} */ ...args) => {
    const frames = String(new Error().stack).split("\n").slice(2);
    const caller = frames.find((frame) => frame.includes(path.sep) && !/node:|guard\.cjs/.test(frame)) ?? "";
    const runsTest = test && (test in require.cache || process.argv.some((word) => path.resolve(word) === test));
    if (mark && checkout && runsTest && !caller.includes("node_modules")) {
      const at = decodeURI(caller.replaceAll(/%(?![0-9A-F]{2})/g, "%25"));
      if (at.includes(checkout)) fs.writeFileSync(mark, at.slice(at.indexOf(checkout)).replace(/:\d+:\d+\)?$/, ""));
    }
    return original.apply(process, args);
  };
}

watch("exit");
watch("reallyExit");
