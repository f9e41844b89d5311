// The test web: each case is served under its own host name, over HTTP and HTTPS.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import path from "node:path";

const PIXEL = Buffer.from("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7", "base64");
const TYPES = { ".js": "text/javascript", ".css": "text/css", ".png": "image/png" };

export const hostOf = (c) => `${c.name}.site.test`;
export const nonce = () => randomBytes(6).toString("hex");

// What every page may call. show() prints its values and fetches a URL made from them.
export const PRELUDE = `
var get = (u, o) => fetch(u, o).then(r => r.ok ? r.text() : 'ERR' + r.status, () => 'ERR');
var sleep = ms => new Promise(r => setTimeout(r, ms));
var done = (...v) => { const o = document.createElement('pre'); o.id = 'out'; o.textContent = v.join(' | '); document.documentElement.append(o); };
var show = async (...v) => done(...v, await get('/fresh/' + encodeURIComponent(v.join('_').replace(/[^\\w.]+/g, '-'))));
var loaded = new Promise(r => addEventListener('load', r));`;

export const page = (script, markup = "") =>
  `<!doctype html><html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">` +
  `<link rel="icon" href="data:,"><script>${PRELUDE}</script></head><body>${markup}<script>${script}</script></body></html>`;

export const send =
  (type, body, headers = {}, delay = 0) =>
  (req, res) =>
    setTimeout(() => res.writeHead(200, { "content-type": type, ...headers }).end(body), delay);
export const html = (body, headers) => send("text/html", body, headers);
export const js = (body, delay) => send("text/javascript", body, {}, delay);
export const pixel = send("image/gif", PIXEL);
export const redirect = (status, location) => (req, res) => res.writeHead(status, { location }).end();

// Routes that every case has. /fresh/ never answers twice alike, so a wrong match shows in the page.
function common(req, res, url) {
  if (url.pathname.startsWith("/fresh/")) {
    return send(
      "text/plain",
      nonce(),
      { "access-control-allow-origin": "*" },
      Number(url.searchParams.get("delay")),
    )(req, res);
  }
  if (url.pathname.startsWith("/img/")) return pixel(req, res);
  if (url.pathname.startsWith("/npm/")) {
    const file = path.join(import.meta.dirname, "node_modules", url.pathname.slice(5));
    if (fs.existsSync(file)) return send(TYPES[path.extname(file)] ?? "text/plain", fs.readFileSync(file))(req, res);
  }
  res.writeHead(404).end();
}

export function makeCertificates(dir, hosts) {
  const openssl = (line) => execFileSync("openssl", line.split(" "), { cwd: dir, stdio: "ignore" });
  const request = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
  openssl(`${request} -keyout ca.key -out ca.pem -subj /CN=test-ca -addext keyUsage=keyCertSign`);
  openssl(
    `${request} -keyout leaf.key -out leaf.pem -subj /CN=site.test -CA ca.pem -CAkey ca.key ` +
      `-addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth -addext subjectAltName=${hosts.map((h) => `DNS:${h}`).join(",")}`,
  );
  return { key: fs.readFileSync(`${dir}/leaf.key`), cert: fs.readFileSync(`${dir}/leaf.pem`) };
}

// Starts the origin. Its `hits` lists every request that reached it, as { c, url }.
export async function startOrigin(dir, cases) {
  const byHost = new Map(cases.flatMap((c) => [hostOf(c), `cdn-${hostOf(c)}`, ...(c.hosts ?? [])].map((h) => [h, c])));
  fs.appendFileSync("/etc/hosts", [...byHost.keys()].map((h) => `127.0.0.1 ${h}\n`).join(""));
  const hits = [];
  const locate = (req) => {
    const url = new URL(req.url, `${req.socket.encrypted ? "https" : "http"}://${req.headers.host}`);
    const c = byHost.get(url.hostname);
    if (c) hits.push({ c, url: url.href });
    return { c, url };
  };
  const onRequest = (req, res) => {
    const { c, url } = locate(req);
    const route =
      c?.routes?.[url.pathname] ?? c?.fallback?.(url) ?? (url.pathname === "/" && c?.html ? html(c.html) : common);
    route(req, res, url);
  };
  const servers = [
    http.createServer(onRequest).listen(80, "127.0.0.1"),
    https.createServer(makeCertificates(dir, [...byHost.keys()]), onRequest).listen(443, "127.0.0.1"),
  ];
  for (const server of servers) {
    server.on("upgrade", (req, socket, head) => {
      socket.on("error", () => {});
      const { c } = locate(req);
      c?.upgrade ? c.upgrade(req, socket, head) : socket.destroy();
    });
  }
  return { hits, ca: `${dir}/ca.pem` };
}
