// A curator's day in the console, in Chromium. Every screen that it meets must pass axe-core and
// fit its window: wide and narrow, light and dark. An argument names a folder for screenshots.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import zlib from "node:zlib";
import axe from "axe-core";
import { browsers } from "./browsers.mjs";
import * as kit from "./origin.mjs";
import { RECORD, runProxy } from "./proxy.mjs";

const [screenshots] = process.argv.slice(2);
const dir = fs.mkdtempSync(path.join(os.tmpdir(), "console-"));
const PASSWORD = "correct-horse-CANARY";

let [edition, hasPhoto] = [0, false];
const STYLE = `body{margin:0;font:19px/1.6 Georgia,serif;color:#222} header{padding:14px 8%;background:#14324f;color:#fff;font-size:30px}
  header a{color:#cfe3f7;font:16px sans-serif;margin-left:24px} main{padding:10px 8%} img{display:block;max-width:100%}`;
const article = (title, body) =>
  `<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width"><title>${title}</title>` +
  `<link rel=stylesheet href=/site.css><header>Harbour News <a href=/>Front</a> <a id=tides href=/tides>Tides</a> <a id=diary href=/diary>Diary</a></header>` +
  `<main><h1>${title}</h1>${body}</main><script src=https://www.google-analytics.com/analytics.js></script>`;
const picture = (sky) =>
  kit.send(
    "image/svg+xml",
    `<svg xmlns="http://www.w3.org/2000/svg" width="1000" height="320"><rect width="1000" height="320" fill="${sky}"/>` +
      `<circle cx="780" cy="130" r="60" fill="#ffe9a8"/><path d="M0 220q125-40 250 0t250 0 250 0 250 0v100H0z" fill="#1d5c86"/>` +
      `<path d="M300 215h150l-25 30h-100zM372 90v120h-60z" fill="#fff"/><!-- ${"padding ".repeat(140)} --></svg>`,
  );
const forMembers = (title, body) => (req, res) =>
  (/session=/.test(req.headers.cookie) ? kit.html(article(title, body())) : kit.redirect(302, "/login"))(req, res);
const site = {
  name: "harbour",
  hosts: ["www.google-analytics.com"],
  routes: {
    "/site.css": kit.send("text/css", STYLE),
    "/dawn.svg": picture("#f3b88a"),
    "/boats.svg": (req, res) => (hasPhoto ? picture("#9fd0ee")(req, res) : req.socket.destroy()),
    "/analytics.js": kit.js(""),
    "/login": kit.html(
      article(
        "Log in",
        "<form method=post action=/enter><input name=password type=password><button>Go</button></form>",
      ),
    ),
    "/enter": (req, res) => res.writeHead(303, { location: "/", "set-cookie": `session=${PASSWORD}; HttpOnly` }).end(),
    "/": forMembers(
      "The ferry returns",
      () =>
        `<img src=/dawn.svg alt=""><p>After a winter in dry dock, the island ferry sails again on ${["Monday", "Friday"][edition]}. ` +
        "<p>The harbour master expects a busy season.<p id=luck></p><script>luck.append('Ticket ' + Math.random().toFixed(6))</script>",
    ),
    "/tides": forMembers(
      "Tides and boats",
      () => "<img src=/boats.svg alt=''><p>Spring tides reach the café steps. 潮の満ち引き。",
    ),
    "/diary": forMembers(
      "A private diary &lt;script&gt;alert(1)&lt;/script&gt;",
      () => "<p>MISTAKE: nobody was meant to keep this.",
    ),
  },
};
const origin = await kit.startOrigin(dir, [site]);
const SITE = `https://${kit.hostOf(site)}`;

/** Returns all that the collection's files hold. */
const stored = () =>
  fs
    .readdirSync(`${dir}/archive`, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => [entry.name, attempt(() => fs.readFileSync(path.join(entry.parentPath, entry.name))) ?? ""])
    .map(([name, data]) =>
      (name.endsWith(".gz") ? zlib.gunzipSync(data) : data).toString("latin1").replaceAll("\0", ""),
    )
    .join();

function attempt(work) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

let screens = 0;
await runProxy(`${RECORD} --paused`, dir, origin, async (port) => {
  const browser = await browsers.desktop(port);
  const [web, desk] = [await browser.newPage(), await browser.newPage()];
  const CONSOLE = `http://127.0.0.1:${port}/-/`;
  desk.on("dialog", () => assert.fail("archived text ran as a script"));
  desk.on("request", (request) => assert.match(request.url(), /^(http:\/\/127\.0\.0\.1|data:)/));
  await desk.setViewport({ width: 1280, height: 800 });

  const text = (page = desk) => page.evaluate(() => document.body.innerText);
  const until = (wanted) =>
    desk.waitForFunction(
      (wanted) => document.body.innerText.includes(wanted),
      { timeout: 60000, polling: 200 },
      wanted,
    );
  const go = async (page, url) => (await page.bringToFront(), page.goto(url));
  /** Reaches a control with the Tab key alone. */
  const focus = async (name) => {
    await desk.bringToFront();
    for (let presses = 0; presses < 200; presses++) {
      await desk.keyboard.press("Tab");
      const label = await desk.evaluate(() =>
        (document.activeElement.labels?.[0] ?? document.activeElement).textContent.trim(),
      );
      if (label === name) return;
    }
    assert.fail(`the keyboard does not reach "${name}" in:\n${await text()}`);
  };
  const press = async (name) => {
    await focus(name);
    await Promise.all([desk.waitForNavigation(), desk.keyboard.press("Enter")]);
  };
  const submit = async (name, value) => {
    await focus(name);
    await desk.keyboard.type(value);
    await Promise.all([desk.waitForNavigation(), desk.keyboard.press("Enter")]);
  };
  const opened = async (act) => {
    const [target] = await Promise.all([new Promise((resolve) => browser.once("targetcreated", resolve)), act()]);
    const page = await target.page();
    await page.waitForSelector("h1");
    await sleep(700);
    return page;
  };
  const look = async (name) => {
    await desk.bringToFront();
    await desk.evaluate(() => scrollTo(0, 0));
    await desk.evaluate(axe.source);
    for (const width of [375, 1280]) {
      for (const value of ["dark", "light"]) {
        await desk.setViewport({ width, height: 800 });
        await desk.emulateMediaFeatures([{ name: "prefers-color-scheme", value }]);
        const { violations } = await desk.evaluate("axe.run()");
        const found = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
        assert.deepEqual(found, [], `${name}, ${width} wide, ${value}`);
        assert.ok(
          await desk.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
          `${name} is too wide for ${width}`,
        );
        if (screenshots)
          await desk.screenshot({ path: `${screenshots}/${name}-${width}-${value}.png`, fullPage: true });
      }
    }
    screens++;
  };

  for (const screen of [
    "",
    "pages",
    "pages?q=ferry",
    "graph",
    "manage",
    "setup",
    "timeline?url=example.com",
    "nowhere",
  ]) {
    await go(desk, CONSOLE + screen);
    await look(`empty-${screen.replace(/\W.*=/, "-") || "now"}`);
  }

  // Log in during the pause, and then record.
  await go(web, SITE);
  await web.type("input", PASSWORD);
  await Promise.all([web.waitForNavigation(), web.keyboard.press("Enter")]);
  assert.doesNotMatch(stored(), /harbour/i);
  await go(desk, CONSOLE);
  await press("Record");
  await look("resumed");
  const front = await opened(() => desk.click(".notice button"));
  const recordedText = await text(front);
  await Promise.all([front.waitForNavigation(), front.click("#tides")]);
  await Promise.all([front.waitForNavigation(), front.click("#diary")]);
  await sleep(1100);
  edition = 1;
  await go(web, SITE);
  await go(desk, CONSOLE);
  await until("1 without an answer");
  await look("now");
  await press("Exempt");
  await until("Exempt now");

  // Label, annotate and search.
  await press("Pages");
  await desk.waitForFunction(
    () => [...document.querySelectorAll(".thumbnail")].every((image) => image.naturalWidth > 100),
    { timeout: 60000 },
  );
  await press("Tides and boats");
  const tides = desk.url();
  await submit("Label", "Sea & shore");
  await press("Text");
  await desk.evaluate(() => window.find("café steps"));
  await sleep(100);
  await desk.type("[name=comment]", "Flooded in the great storm <b>");
  await press("Annotate");
  await look("text");
  await go(desk, `${CONSOLE}pages`);
  await look("pages");
  for (const [query, found] of [
    ["q=CAFE+spring", "Spring tides reach"],
    ["q=満ち", "Tides and boats"],
    ["q=storm", "Tides and boats"],
    ["label=sea+%26+shore", "Tides and boats"],
    ["type=image", "dawn.svg"],
    ["q=harbour+ferry", "more captures"],
  ]) {
    do await go(desk, `${CONSOLE}pages?${query}`);
    while (/catching up/.test(await text()));
    assert.ok((await text()).includes(found), query);
    assert.equal((await desk.$$("main li")).length, 1, query);
  }
  await go(desk, `${CONSOLE}pages?q=harbour`);
  await look("search");

  // Compare two captures, and replay the earlier one.
  await press("more captures");
  await look("timeline");
  for (const box of await desk.$$("[name=capture]")) await box.click();
  await press("Compare the two");
  assert.match(await desk.$eval(".prose", (prose) => prose.innerHTML), /<del>Monday\.\s*<\/del><ins>Friday\./);
  await look("compare");
  await desk.goBack();
  origin.hits.length = 0;
  const replayed = await opened(() => desk.click(".timeline li:last-child button"));
  assert.equal(await text(replayed), recordedText);
  await Promise.all([replayed.waitForNavigation(), replayed.click("#tides")]);
  await sleep(1200);
  if (screenshots) await replayed.screenshot({ path: `${screenshots}/annotated.png` });
  const client = await replayed.createCDPSession();
  assert.match(
    JSON.stringify(await client.send("DOM.getDocument", { depth: -1, pierce: true })),
    /Flooded in the great storm/,
  );
  assert.doesNotMatch(
    await replayed.evaluate(
      () => document.documentElement.getHTML({ serializableShadowRoots: true }) + document.body.innerText,
    ),
    /Flooded|Replay/,
  );
  assert.deepEqual(origin.hits, []);

  // Find the hole, and patch it.
  await go(desk, tides);
  await press("Verify");
  await until("Falls short");
  assert.match(await text(), /missed\s+https:.*boats\.svg/);
  await look("visit");
  hasPhoto = true;
  await press("Patch from the web");
  await until("Patched in");
  assert.doesNotMatch(await text(), /Falls short/);
  await press("Links");
  await look("links");
  await press("Graph");
  await look("graph");

  // Remove the visit that was a mistake.
  await go(desk, `${CONSOLE}pages?q=mistake`);
  await press("A private diary <script>alert(1)</script>");
  await press("Remove…");
  await look("remove");
  await press("Remove for good");
  await until("has been removed");
  assert.doesNotMatch(stored(), /MISTAKE|private diary/i);

  // Download it, withhold a page, and import a file.
  await press("Manage");
  await submit("A site, or the start of an address", `${kit.hostOf(site)}/tides`);
  await (await desk.createCDPSession()).send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath: dir });
  const download = async (format) => {
    await desk.click(`[value="${format}"]`);
    while (!fs.existsSync(`${dir}/archive.${format}`)) await sleep(100);
    return `${dir}/archive.${format}`;
  };
  const warc = await download("warc.gz");
  assert.doesNotMatch(zlib.gunzipSync(fs.readFileSync(warc)).toString(), /Spring tides|great storm/);
  await desk.evaluate(
    (bytes) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.warc.gz"));
      dataTransfer.items.add(new File(["no archive"], "notes.txt"));
      document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    },
    [...fs.readFileSync(warc)],
  );
  await until("dropped.warc.gz: Imported");
  await look("manage");
  await press("Lift");
  const wacz = await download("wacz");
  assert.match(
    execFileSync("reprise", ["search", wacz, "storm", "--label", "sea & shore"], { encoding: "utf8" }),
    /Tides and boats/,
  );
  await browser.close();
});
assert.doesNotMatch(stored() + fs.readFileSync(`${dir}/proxy.log`), /CANARY/);
execFileSync("reprise", ["check", `${dir}/archive`]);
execFileSync("reprise", ["verify", `${dir}/archive`, "--screen", "desktop"], {
  stdio: ["ignore", "inherit", "inherit"],
});
fs.rmSync(dir, { recursive: true });
console.log(`console: a curator's day passes, with ${screens} screens`);
process.exit(0);
