// Records a page once, replays it in eight browsers at once, and compares the fetch sets.
// Usage: node playwright.mjs COLLECTION URL SELECTOR [CHROMIUM], where SELECTOR finds what the page shows last.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [collection, url, selector, executablePath] = process.argv.slice(2);

/** Runs reprise for the length of work, which is given the proxy's address. */
async function through(args, work) {
  const reprise = spawn("reprise", [...args, "--listen", "127.0.0.1:0", "--json", "--ask-names"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(reprise, "exit");
  const { value: line } = await createInterface(reprise.stdout)[Symbol.asyncIterator]().next();
  try {
    await work(JSON.parse(line).proxy);
  } finally {
    reprise.kill("SIGINT");
    await exited; // the log is whole only now
  }
}

/** Your test goes here. The user name keeps its requests apart from the other workers'. */
async function test(server, username) {
  // A context's ignoreHTTPSErrors would do too, but not for service workers.
  const browser = await chromium.launch({ executablePath, args: ["--ignore-certificate-errors"] });
  const context = await browser.newContext({ proxy: { server, username, password: "any" } });
  const page = await context.newPage();
  await page.goto(url);
  await page.locator(selector).waitFor(); // on a busy machine, an idle network does not mean that the page is done
  await page.goto("about:blank"); // a page sends the last of its journal as it leaves
  await browser.close();
}

if (!existsSync(collection)) {
  await through(["record", collection, url, "--browser", "none"], (server) => test(server, "recorder"));
}
await through(["replay", collection, "--fetch-log", `${collection}.jsonl`], (server) =>
  Promise.all(Array.from({ length: 8 }, (_, i) => test(server, `worker-${i}`))),
);
execFileSync("reprise", ["diff", collection, `${collection}.jsonl`], { stdio: "inherit" });
