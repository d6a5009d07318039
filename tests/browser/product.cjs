// The binary that BUGJURY names, for a script that uses a terminal beside the page, or restarts the server.
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const { createInterface } = require("node:readline");
const { browse, expectedErrors } = require("./chromium.cjs");

/** Runs a command with `--json`, and returns its result whatever its exit status. */
function bugjury(...words) {
  try {
    return JSON.parse(execFileSync(process.env.BUGJURY, ["--json", ...words], { stdio: "pipe" }));
  } catch (failure) {
    return JSON.parse(failure.stdout);
  }
}

function git(...words) {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  return execFileSync("git", [...identity, ...words], { stdio: "pipe", encoding: "utf8" }).trim();
}

/** Starts a server, and calls `visit` with its page, its origin, and a function that restarts it on the same port. */
async function serveAndBrowse(visit) {
  let server;
  const start = async (...flags) => {
    server = spawn(process.env.BUGJURY, ["serve", "--no-open", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
    const [link] = await once(createInterface(server.stdout), "line");
    return link;
  };
  const link = await start();
  const restart = async (...flags) => {
    expectedErrors.push(/status of 403|ERR_CONNECTION_|ERR_EMPTY_RESPONSE/);
    server.kill();
    await once(server, "exit");
    return start("--port", link.match(/:(\d+)\//)[1], ...flags);
  };
  try {
    await browse(link, (page, origin) => visit(page, origin, restart));
  } finally {
    server.kill();
  }
}

module.exports = { bugjury, git, serveAndBrowse };
