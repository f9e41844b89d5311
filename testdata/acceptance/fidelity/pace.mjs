// Times pages of the Python manual in Chromium, from a local nginx over HTTP/2 and from a replay of it, by turns.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { makeCertificates } from "./origin.mjs";
import { RECORD, REPLAY, runProxy } from "./proxy.mjs";
import { median, startTimer } from "./timing.mjs";

const ROUNDS = 41;
const HOST = "docs.site.test";
const pages = ["index", "tutorial/classes", "library/functions", "library/turtle", "howto/logging", "library/stdtypes"];
const urlOf = (name) => `https://${HOST}/${name}.html`;

const dir = fs.mkdtempSync(path.join(os.tmpdir(), "pace-"));
const { cert, key } = makeCertificates(dir, [HOST]);
fs.writeFileSync(`${dir}/nginx.pem`, `${cert}${key}`);
fs.appendFileSync("/etc/hosts", `127.0.0.1 ${HOST}\n`);
// With no-store, both browsers fetch every file of a page on every load.
fs.writeFileSync(
  `${dir}/nginx.conf`,
  `daemon off; pid ${dir}/nginx.pid; error_log stderr; user root; events {}
  http { include /etc/nginx/mime.types; access_log off; log_not_found off; add_header Cache-Control no-store;
    server { listen 127.0.0.1:443 ssl http2; root /usr/share/doc/python3/html;
      ssl_certificate ${dir}/nginx.pem; ssl_certificate_key ${dir}/nginx.pem; } }`,
);
const nginx = spawn("nginx", ["-c", `${dir}/nginx.conf`], { stdio: "inherit" });
process.on("exit", () => nginx.kill());
const origin = { ca: `${dir}/ca.pem` };

await runProxy(RECORD, dir, origin, async (port) => {
  const recording = await startTimer(port);
  for (const name of pages) await recording.loadTime(urlOf(name));
  await recording.close();
});
await runProxy(process.argv[2] ?? REPLAY, dir, origin, async (port) => {
  const timers = [await startTimer(), await startTimer(port)];
  // A browser is busy for a while after it starts, which would count against the first page alone.
  for (const name of pages) for (const timer of timers) await timer.loadTime(urlOf(name));
  console.log("page\tnginx ms\treplay ms\tratio");
  for (const name of pages) {
    const times = timers.map(() => []);
    for (let round = 0; round < ROUNDS; round++) {
      for (const [i, timer] of timers.entries()) times[i].push(await timer.loadTime(urlOf(name)));
    }
    const [direct, replayed] = times.map(median);
    console.log([name, direct.toFixed(1), replayed.toFixed(1), (replayed / direct).toFixed(2)].join("\t"));
  }
  for (const timer of timers) await timer.close();
});
nginx.kill();
await once(nginx, "exit");
fs.rmSync(dir, { recursive: true, force: true });
process.exit(0);
