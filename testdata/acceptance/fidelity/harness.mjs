// Runs the Playwright example of the docs: eight browsers replay one page at once, and each must get a clean fetch set.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import * as kit from "./origin.mjs";

const dir = fs.mkdtempSync(path.join(os.tmpdir(), "harness-"));
// Only a reader's identity can tell whose the style sheet's image is.
const site = {
  name: "harness",
  html: kit.page(
    "(async () => { await get('/fresh/poll'); await get('/fresh/poll'); show(Math.random(), Date.now()) })()",
    "<link rel=stylesheet href=/main.css><script src=/main.js></script><p>Text",
  ),
  routes: { "/main.css": kit.send("text/css", "p { background: url(/img/back) }"), "/main.js": kit.js("") },
};
const origin = await kit.startOrigin(dir, [site]);
const example = [
  `${import.meta.dirname}/playwright.mjs`,
  `${dir}/archive`,
  `https://${kit.hostOf(site)}/`,
  "#out",
  "/usr/bin/chromium",
];
const env = { ...process.env, SSL_CERT_FILE: origin.ca, REPRISE_HOME: `${dir}/home` };
const { stdout } = await promisify(execFile)("node", example, { env });
assert.match(stdout, /in 8 fetch sets: no differences/);

const requests = fs.readFileSync(`${dir}/archive.jsonl`, "utf8").trim().split("\n").map(JSON.parse);
for (let i = 0; i < 8; i++) {
  const own = requests.filter((request) => request.user === `worker-${i}` && request.outcome === "exact");
  assert.equal(own.length, 7);
  assert.equal(new Set(own.map((request) => request.visit)).size, 1);
}
fs.rmSync(dir, { recursive: true });
console.log("harness: 8/8 fetch sets are clean");
process.exit(0);
