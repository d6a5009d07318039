// Writes the steps of a test run to a file, as JSON Lines. The reporters for Mocha and tape share it.
"use strict";

const fs = require("node:fs");

/** @type {{report: string, files: string[], skip: string[][], only: string | null, pattern: string | null}} */
const selection = JSON.parse(fs.readFileSync(String(process.env.BUGJURY_SELECTION), "utf8"));
// A runner that a test starts must not write to the report too.
delete process.env.BUGJURY_SELECTION;
// The file is opened now, since a test may replace the functions of `fs`.
const report = fs.openSync(selection.report, "a");
const { writeSync } = fs;
const { stringify } = JSON;

/**
 * @param {object} step
 * @returns {void}
 */
function write(step) {
  writeSync(report, `${stringify(step)}\n`);
}

/**
 * @param {string} file
 * @param {string} name
 * @returns {boolean}
 */
function isSkipped(file, name) {
  return selection.skip.some((test) => test[0] === file && test[1] === name);
}

/**
 * Returns an error's name, message and stack. A library may have left the first two out of the last.
 * @param {any} error
 * @returns {string}
 */
function describe(error) {
  const stack = String(error?.stack ?? error);
  return !error?.name || stack.startsWith(error.name) ? stack : `${error.name}: ${error.message}\n${stack}`;
}

module.exports = { selection, write, isSkipped, describe };
