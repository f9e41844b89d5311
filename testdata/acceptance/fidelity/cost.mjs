// Measures what the shim costs a page in Chromium, beside the same proxy with the shim's tag left out.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { browsers } from "./browsers.mjs";
import { html, page, send, startOrigin } from "./origin.mjs";
import { RECORD, REPLAY, runProxy } from "./proxy.mjs";
import { median, startTimer } from "./timing.mjs";

const ROUNDS = 51;
const ANIMATION_SECONDS = Number(process.argv[2] ?? 60);
const dir = fs.mkdtempSync(path.join(os.tmpdir(), "cost-"));
const scripts = (...files) => files.map((file) => `<script src="/npm/${file}"></script>`).join("");

const pages = {
  "empty page": page(""),
  "script-heavy page": page(
    `const h = React.createElement, root = ReactDOM.createRoot(document.querySelector('main'));
    for (let pass = 0; pass < 25; pass++) {
      const rows = _.sortBy(_.times(1000, id => ({ id, price: Math.random(), at: Date.now() })), 'price');
      ReactDOM.flushSync(() => root.render(h('table', null, h('tbody', null, rows.map(r =>
        h('tr', { key: r.id, title: r.price }, h('td', null, r.price.toFixed(2)), h('td', null, new Date(r.at).toISOString())))))));
    }`,
    `<main hidden></main>${scripts("react/umd/react.production.min.js", "react-dom/umd/react-dom.production.min.js", "lodash/lodash.min.js")}`,
  ),
};
// The control is the same page under a type that only the browser takes for HTML: the last of a list.
const untouched = (markup) => send("text/plain, text/html", markup);
const routes = Object.fromEntries(
  Object.values(pages).flatMap((markup, i) => [
    [`/with/${i}`, html(markup)],
    [`/without/${i}`, untouched(markup)],
  ]),
);
routes["/animation"] = html(
  page(`requestAnimationFrame(function step(t) {
  document.body.style.opacity = (Math.random() + Date.now() % 7 + performance.now() + t) % 1; requestAnimationFrame(step); })`),
);
const origin = await startOrigin(dir, [{ name: "cost", routes }]);

const measure = (mode) => async (port) => {
  const timer = await startTimer(port);
  for (const [i, name] of Object.keys(pages).entries()) {
    const times = { with: [], without: [] };
    for (let round = 0; round < ROUNDS; round++) {
      for (const kind in times) times[kind].push(await timer.loadTime(`https://cost.site.test/${kind}/${i}`));
    }
    const before = median(times.without);
    const after = before + median(times.with.map((time, round) => time - times.without[round]));
    console.log(
      `${mode}, ${name}: ${before.toFixed(1)} ms without the shim, +${(after - before).toFixed(1)} ms (${((after / before - 1) * 100).toFixed(1)}%) with it`,
    );
  }
  await timer.close();
};
await runProxy(RECORD, dir, origin, measure("record"));
await runProxy(REPLAY, dir, origin, measure("replay"));

fs.rmSync(`${dir}/archive`, { recursive: true });
await runProxy(RECORD, dir, origin, async (port) => {
  const browser = await browsers.desktop(port);
  await (await browser.newPage()).goto("https://cost.site.test/animation");
  await sleep(ANIMATION_SECONDS * 1000);
  await browser.close();
});
const perHour = (command) =>
  ((Number(execFileSync("sh", ["-c", command], { cwd: `${dir}/archive` })) * 3600) / ANIMATION_SECONDS / 1e6).toFixed(
    1,
  );
console.log(
  `an hour of animation, from ${ANIMATION_SECONDS} s of it: ${perHour(`zcat *.warc.gz | grep -a '^{"life"' | wc -c`)} MB of journal, ${perHour("cat *.warc.gz | wc -c")} MB on disk`,
);
fs.rmSync(dir, { recursive: true, force: true });
process.exit(0);
