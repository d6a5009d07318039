// Prints the programs of a package's dependencies under Plug'n'Play, which has no `node_modules/.bin`.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

/** @type {any} */
const api = /** @type {any} */ (require("node:module")).findPnpApi(process.cwd());
/** @type {Record<string, string>} */
const programs = {};
for (const workspace of [api.topLevel, api.findPackageLocator(`${process.cwd()}/`)]) {
  for (const [name, reference] of api.getPackageInformation(workspace).packageDependencies) {
    if (reference === null) continue;
    const folder = api.getPackageInformation(api.getLocator(name, reference)).packageLocation;
    const manifest = path.join(folder, "package.json");
    const { bin = {} } = fs.existsSync(manifest) ? JSON.parse(fs.readFileSync(manifest, "utf8")) : {};
    const named = typeof bin === "string" ? { [path.basename(name)]: bin } : bin;
    for (const [program, file] of Object.entries(named)) programs[program] = path.join(folder, file);
  }
}
process.stdout.write(JSON.stringify(programs));
