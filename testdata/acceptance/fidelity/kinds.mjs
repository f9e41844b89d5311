// Further cases of each kind that cases.mjs samples. The fields are the same.
import zlib from "node:zlib";

export default async function ({ page, html, js, send, redirect, nonce, PRELUDE, load }) {
  const { WebSocketServer } = await load("ws");
  const group = (name, cases) => cases.map((c) => ({ group: name, ...c }));
  const DRAW = "Math.random(), Date.now(), performance.now()";
  const APP = `${PRELUDE}; show(${DRAW})`;
  const tell = `<script>parent.postMessage([${DRAW}], '*')</script>`;
  const hear = "<script>onmessage = e => show(...e.data)</script>";
  const quoted = (markup) => markup.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
  const literal = (text) => JSON.stringify(text).replaceAll("</", "<\\/");
  const click = (times) => async (tab) => {
    for (let i = 0; i < times; i++) await tab.click("button");
  };
  const socket = (onSocket, options) => (req, stream, head) =>
    new WebSocketServer({ noServer: true, ...options }).handleUpgrade(req, stream, head, (ws) =>
      onSocket(ws.on("error", () => {})),
    );
  const plain = (name) => `http://${name}.site.test/`;
  const imagesLoaded = `loaded.then(() => sleep(300)).then(() => done([...document.images].every(i => i.complete)))`;

  return [
    ...group("values", [
      {
        name: "intl-now",
        html: page(`const f = new Intl.DateTimeFormat('en', { timeZone: 'UTC', second: 'numeric', fractionalSecondDigits: 3 });
          show(f.format(), f.formatToParts().map(p => p.value).join(''), new File([], 'f').lastModified, document.lastModified)`),
      },
      {
        name: "temporal",
        html: page(
          `show(Temporal.Now.instant().epochMilliseconds, Temporal.Now.plainDateTimeISO(), Temporal.Now.timeZoneId())`,
        ),
      },
      {
        name: "event-time",
        act: click(1),
        html: page(
          `document.querySelector('button').onclick = e => show(e.timeStamp, e.timeStamp, new Event('x').timeStamp)`,
          "<button>b</button>",
        ),
      },
      {
        name: "frame-time",
        html: page(
          `const t = []; requestAnimationFrame(function step(now) { t.push(now, document.timeline.currentTime) < 6 ? requestAnimationFrame(step) : show(...t); })`,
        ),
      },
      {
        name: "timeline",
        html: page(`loaded.then(() => { const [n] = performance.getEntriesByType('navigation'); performance.mark('m');
          show(n.responseEnd, n.toJSON().domInteractive, performance.getEntriesByName('m')[0].startTime, performance.timing.toJSON().responseStart); })`),
      },
      {
        name: "await-chain",
        html: page(
          `(async () => { let s = 0; for (let i = 0; i < 50000; i++) { await null; s += Math.random(); } show(s, Date.now()); })()`,
        ),
      },
      {
        name: "many-ids",
        html: page(
          `let id; for (let i = 0; i < 5000; i++) id = crypto.randomUUID(); show(id, crypto.getRandomValues(new BigUint64Array(2)).join())`,
        ),
      },
      { name: "evaluated", html: page(`setTimeout(new Function('show(Math.random(), eval("Date.now()"))'), 10)`) },
      {
        name: "after-the-log",
        expect: /^true/,
        act: async (tab, recording) => {
          await tab.evaluate((extra) => globalThis.finish(extra), !recording);
        },
        html: page(`const t = Date.now(); var finish = async extra => { if (extra) await sleep(300);
          const passed = extra ? Date.now() - t : 300; done(passed >= 290 && passed < 5000, new Date(t).toISOString()); }`),
      },
      {
        name: "last-words",
        act: click(1),
        routes: { "/next": html(page(`show(sessionStorage.bye)`)) },
        html: page(
          `addEventListener('pagehide', () => sessionStorage.bye = Math.random()); document.querySelector('button').onclick = () => location = '/next'`,
          "<button>b</button>",
        ),
      },
    ]),
    ...group("order", [
      {
        name: "minified-race",
        routes: {
          "/b.js": js(
            `var v={};function u(){return Math.random()}function spin(){u();Date.now();requestAnimationFrame(spin)}spin();setInterval(function(){u()},7);get("/fresh/a?delay=300").then(function(){v.a=[u(),Date.now()];setTimeout(function(){show(v.a,u(),Date.now())},50)})`,
          ),
        },
        html: page("", `<script src="/b.js"></script>`),
      },
      {
        name: "shared-dispatcher",
        act: click(2),
        html: page(
          `const guard = f => function () { return f(); }, id = () => Math.random(), ids = [];
          setInterval(guard(() => id()), 5);
          document.querySelector('button').onclick = guard(() => ids.push(id(), Date.now()) == 4 && show(...ids))`,
          "<button>b</button>",
        ),
      },
      {
        name: "xhr-race",
        expect: /^c,b,a/,
        html: page(`const order = []; for (const [n, d] of [['a', 400], ['b', 200], ['c', 0]]) { const x = new XMLHttpRequest();
          x.open('GET', '/fresh/' + n + '?delay=' + d); x.onload = () => order.push(n) == 3 && show(order, Math.random()); x.send(); }`),
      },
      {
        name: "script-and-data",
        expect: /^data,two,one/,
        routes: { "/one.js": js(`note('one')`, 500), "/two.js": js(`note('two')`, 300) },
        html: page(
          `sleep(80).then(() => get('/fresh/d')).then(() => note('data'))`,
          `<script>var order = [], note = n => order.push(n) == 3 && show(order)</script><script async src="/one.js"></script><script async src="/two.js"></script>`,
        ),
      },
      {
        name: "never-asked",
        act: (tab, recording) => recording && tab.evaluate(() => globalThis.get("/fresh/only-then")),
        html: page(`get('/fresh/slow?delay=600').then(done)`),
      },
      {
        name: "dynamic-imports",
        expect: /^b,a/,
        routes: {
          "/a.js": js(`order.push('a'); export const v = Math.random()`, 300),
          "/b.js": js(`order.push('b'); export const v = Math.random()`),
        },
        html: page(
          `var order = []; Promise.all([import('/a.js'), import('/b.js')]).then(([a, b]) => show(order, a.v, b.v))`,
        ),
      },
    ]),
    ...group("realms", [
      { name: "srcdoc", html: page("", `${hear}<iframe srcdoc="${quoted(tell)}"></iframe>`) },
      {
        name: "srcdoc-sandboxed",
        html: page("", `${hear}<iframe sandbox="allow-scripts" srcdoc="${quoted(`<!doctype html>${tell}`)}"></iframe>`),
      },
      {
        name: "srcdoc-by-script",
        html: page(
          `loaded.then(() => { const f = document.createElement('iframe'); f.srcdoc = ${literal(tell)}; document.body.append(f); })`,
          hear,
        ),
      },
      {
        name: "srcdoc-by-attribute",
        html: page(
          `loaded.then(() => document.body.appendChild(document.createElement('iframe')).setAttribute('srcdoc', ${literal(tell)}))`,
          hear,
        ),
      },
      {
        name: "srcdoc-by-markup",
        html: page(
          `loaded.then(() => document.body.insertAdjacentHTML('beforeend', ${literal(`<iframe srcdoc="${quoted(tell)}"></iframe>`)}))`,
          hear,
        ),
      },
      {
        name: "sandboxed",
        routes: { "/f": html(tell) },
        html: page("", `${hear}<iframe sandbox="allow-scripts" src="/f"></iframe>`),
      },
      {
        name: "written-frame",
        html: page(
          `const d = document.body.appendChild(document.createElement('iframe')).contentDocument; d.open(); d.write(${literal(tell)}); d.close()`,
          hear,
        ),
      },
      {
        name: "indexed-frame",
        html: page(
          `document.body.append(document.createElement('iframe')); show(frames[0].Math.random(), new frames[0].Date().getTime())`,
        ),
      },
      {
        name: "blank-then-page",
        routes: { "/f": html(tell) },
        html: page(
          `const f = document.body.appendChild(document.createElement('iframe')); f.contentWindow.Math.random(); f.src = '/f'`,
          hear,
        ),
      },
      {
        name: "blob-frame",
        html: page(
          `const f = document.createElement('iframe'); f.src = URL.createObjectURL(new Blob([${literal(tell)}], { type: 'text/html' })); document.body.append(f)`,
          hear,
        ),
      },
      {
        name: "shared-worker",
        routes: { "/w.js": js(`const v = [${DRAW}]; onconnect = e => e.ports[0].postMessage(v)`) },
        html: page(`new SharedWorker('/w.js').port.onmessage = e => show(...e.data)`),
      },
      {
        name: "nested-worker",
        routes: {
          "/a.js": js(
            `importScripts('/lib.js'); new Worker('/b.js').onmessage = e => postMessage([...own, ...e.data])`,
          ),
          "/lib.js": js(`var own = [${DRAW}]`),
          "/b.js": js(`postMessage([${DRAW}])`),
        },
        html: page(`new Worker('/a.js').onmessage = e => show(...e.data)`),
      },
      {
        name: "ended-worker",
        routes: { "/w.js": js(`postMessage([${DRAW}, crypto.randomUUID(), navigator.hardwareConcurrency])`) },
        html: page(`const w = new Worker('/w.js'); w.onmessage = e => { w.terminate(); show(...e.data); }`),
      },
      {
        name: "worker-pool",
        routes: { "/w.js": js(`postMessage(Math.random())`) },
        html: page(
          `Promise.all([1, 2, 3].map(() => new Promise(r => new Worker('/w.js').onmessage = e => r(e.data)))).then(v => show(new Set(v).size, ...v.sort()))`,
        ),
      },
      {
        name: "strict-blob-worker",
        expect: /true/,
        html: page(`const u = URL.createObjectURL(new Blob(['"use strict"; postMessage([${DRAW}, (function () { return !this; })()])']));
          new Worker(u).onmessage = e => show(...e.data); URL.revokeObjectURL(u)`),
      },
      {
        name: "module-blob-worker",
        html: page(
          `new Worker(URL.createObjectURL(new Blob(['export {}; postMessage([${DRAW}])'], { type: 'text/javascript' })), { type: 'module' }).onmessage = e => show(...e.data)`,
        ),
      },
      {
        name: "data-worker",
        html: page(
          `new Worker('data:text/javascript,' + encodeURIComponent('postMessage([${DRAW}, "é"])')).onmessage = e => show(...e.data)`,
        ),
      },
      {
        name: "plain-http-realms",
        start: plain("plain-http-realms"),
        routes: { "/f": html(tell), "/w.js": js(`postMessage([${DRAW}])`) },
        html: page(
          `const got = []; const hear = e => got.push(String(e.data)) == 3 && show(...got.sort(), ${DRAW}); onmessage = hear; new Worker('/w.js').onmessage = hear`,
          `<iframe src="/f"></iframe><iframe src="/f"></iframe>`,
        ),
      },
      {
        name: "precached-page",
        routes: {
          "/app": html(page(`show(document.scripts.length, ${DRAW})`)),
          "/sw.js": js(`oninstall = e => e.waitUntil(caches.open('v1').then(c => c.add('/app')));
            onfetch = e => e.respondWith(caches.match(e.request.mode == 'navigate' ? '/app' : e.request).then(r => r || fetch(e.request)))`),
        },
        expect: /^2 /,
        html: page(
          `navigator.serviceWorker.register('/sw.js'); navigator.serviceWorker.ready.then(() => sleep(100)).then(() => location = '/route/7')`,
        ),
      },
      {
        name: "forwarded-page",
        hosts: ["www.google-analytics.com"],
        forbid: /analytics/,
        routes: {
          "/next": html(
            page(
              `new Worker('/w.js').onmessage = e => show(!!navigator.serviceWorker.controller, ${DRAW}, ...e.data)`,
              `<script src="https://www.google-analytics.com/analytics.js"></script>`,
            ),
          ),
          "/w.js": js(`postMessage([${DRAW}])`),
          "/sw.js": js(`onfetch = e => e.respondWith(fetch(e.request))`),
        },
        expect: /^true/,
        html: page(
          `navigator.serviceWorker.register('/sw.js'); navigator.serviceWorker.ready.then(() => sleep(100)).then(() => location = '/next')`,
        ),
      },
      {
        name: "module-service-worker",
        routes: {
          "/sw.js": js(`import { id } from './id.js'; onmessage = e => e.source.postMessage([id])`),
          "/id.js": js(`export const id = Math.random()`),
        },
        html: page(
          `const sw = navigator.serviceWorker; sw.onmessage = e => sleep(200).then(() => show(...e.data)); sw.register('/sw.js', { type: 'module' }); sw.ready.then(r => r.active.postMessage(0))`,
        ),
      },
    ]),
    ...group("client", [
      {
        name: "local-time",
        html: page(`const d = new Date(2024, 2, 10, 2, 30), e = new Date('2024-11-03T01:30'); e.setDate(e.getDate() + 200); e.setHours(23);
          show(d.toString(), +d, +e, e.toDateString(), e.getDay(), Date.parse('March 5, 2020 10:00'), Date.parse('2020-03-05'), Date.parse('5 Mar 2020 10:00 +0100'),
            d.toLocaleDateString(), new Intl.DateTimeFormat('en-GB', { hour: 'numeric' }).format(d), new Date(NaN).getHours(), String(new Date(NaN)))`),
      },
      {
        name: "collation",
        html: page(
          `show(['z', 'ä', 'a'].sort((a, b) => a.localeCompare(b)), new Intl.NumberFormat().format(1e6 + 0.5), new Intl.RelativeTimeFormat().format(-1, 'day'), Intl.NumberFormat(undefined, { style: 'percent' }).format(0.5))`,
        ),
      },
      {
        name: "client-hints",
        html: page(`(async () => show('userAgentData' in navigator, 'connection' in navigator, 'oscpu' in navigator, navigator.platform,
          navigator.userAgentData?.brands.length, (await navigator.userAgentData?.getHighEntropyValues(['bitness']))?.bitness))()`),
      },
      {
        name: "touch",
        html: page(
          `show('ontouchstart' in window, 'ontouchstart' in document.documentElement, typeof orientation, matchMedia('(hover: hover)').matches, screen.orientation.type)`,
        ),
      },
      {
        name: "viewport",
        html: page(
          `show(document.documentElement.clientWidth, visualViewport.width, outerWidth, screen.availHeight, screen.colorDepth)`,
        ),
      },
      {
        name: "worker-traits",
        routes: {
          "/w.js": js(
            `postMessage([navigator.userAgent, navigator.language, new Date(0).getHours(), (1e4).toLocaleString()])`,
          ),
        },
        html: page(`new Worker('/w.js').onmessage = e => show(...e.data)`),
      },
      {
        name: "scripted-srcset",
        html: page(
          `for (const n of [1, 2]) { const i = new Image(); i.srcset = '/img/' + n + 'a 1x, /img/' + n + 'b 2x, /img/' + n + 'c 3x'; document.body.append(i); } ${imagesLoaded}`,
        ),
      },
      {
        name: "scripted-style",
        html: page(
          `const s = document.head.appendChild(document.createElement('style')).sheet;
          s.insertRule('p { background: image-set(url(/img/1x) 1x, url(/img/3x) 3x) }'); s.insertRule('@media (max-width: 1100px) { body { background: url(/img/narrow) } }'); ${imagesLoaded}`,
          "<p>text</p>",
        ),
      },
      {
        name: "imported-media",
        html: page(
          imagesLoaded,
          `<style>@import "/narrow.css" (max-width: 1100px);</style><link rel="stylesheet" media="(prefers-color-scheme: dark)" href="/dark.css"><p>text</p>`,
        ),
        routes: {
          "/narrow.css": send("text/css", `p { background: url(img/n) }`),
          "/dark.css": send("text/css", `body { background: url('/img/d') }`),
        },
      },
    ]),
    ...group("state", [
      {
        name: "counter",
        stored: `localStorage.n ??= 41; sessionStorage.tab = 't1'`,
        expect: /^42 \| t1/,
        html: page(
          `localStorage.n = +localStorage.n + 1; show(localStorage.n, sessionStorage.getItem('tab'), localStorage.length, Object.keys(localStorage), 'x' in localStorage)`,
        ),
      },
      {
        name: "storage-shape",
        expect: /^true \| true \| null \| a,b \| {"a":"1","b":"2"} \| 0/,
        html: page(`const s = localStorage; s.setItem('a', 1); s.b = 2; s.c = 3; delete s.c;
          const seen = [s instanceof Storage, s === window.localStorage, String(s.getItem('c')), Object.keys(s).sort(), JSON.stringify(s, ['a', 'b'])]; s.clear(); done(...seen, s.length)`),
      },
      {
        name: "server-cookie",
        expect: /^theme=\w+ \| theme=\w+; later=1/,
        routes: {
          "/": (req, res) =>
            html(page(`const first = document.cookie; get('/set').then(() => show(first, document.cookie))`), {
              "set-cookie": [`theme=${nonce()}`, "sid=s3cr3tvalue; HttpOnly"],
            })(req, res),
          "/set": send("text/plain", "", { "set-cookie": "later=1" }),
        },
      },
      {
        name: "sandboxed-cookie",
        routes: {
          "/f": html(
            `<script>try { document.cookie; parent.postMessage(['read'], '*'); } catch (e) { parent.postMessage([e.name], '*'); }</script>`,
          ),
        },
        expect: /^SecurityError/,
        html: page("", `${hear}<iframe sandbox="allow-scripts" src="/f"></iframe>`),
      },
      {
        name: "script-cookie",
        expect: /^a=1 \| $/,
        html: page(`document.cookie = 'a=1; expires=' + new Date(Date.now() + 6e4).toUTCString(); const kept = document.cookie;
          document.cookie = 'a=; max-age=0'; done(kept, document.cookie)`),
      },
      {
        name: "stored-token",
        stored: `localStorage.accessToken = 'tok-5f2b9c1d7e3a4b60'; localStorage.user = '{"name":"ann","apiKey":"k8d7f6g5h4j3k2l1"}'`,
        html: page(
          `const user = JSON.parse(localStorage.user); get('/fresh/me?q=' + user.apiKey, { headers: { authorization: 'Bearer ' + localStorage.accessToken } }).then(r => done(user.name, r))`,
        ),
      },
      {
        name: "database",
        expect: /^notes \| 0/,
        html: page(`const r = indexedDB.open('notes'); r.onupgradeneeded = e => done(r.result.name, e.oldVersion)`),
      },
      {
        name: "scripted-reload",
        expect: /^second/,
        html: page(
          `if (sessionStorage.id) show('second', sessionStorage.id, ${DRAW}); else { sessionStorage.id = Math.random(); location.reload(); }`,
        ),
      },
    ]),
    ...group("matching", [
      {
        name: "preflight",
        routes: {
          "/api": (req, res) =>
            req.resume().on("end", () =>
              send("text/plain", nonce(), {
                "access-control-allow-origin": "*",
                "access-control-allow-headers": "x-app",
                "access-control-allow-methods": "PUT",
                "access-control-max-age": "600",
              })(req, res),
            ),
        },
        html: page(
          `const ask = body => get('https://cdn-preflight.site.test/api', { method: 'PUT', headers: { 'x-app': '1' }, body }); (async () => done(await ask('a'), await ask('b')))()`,
        ),
      },
      {
        name: "login",
        expect: /^welcome/,
        routes: {
          "/login": (req, res) =>
            send("application/json", JSON.stringify({ access_token: `t${nonce()}${nonce()}`, greeting: "welcome" }))(
              req,
              res,
            ),
        },
        html: page(`fetch('/login', { method: 'POST', body: new URLSearchParams({ password: 'hunter2' }) }).then(r => r.json())
          .then(async r => done(r.greeting, await get('/fresh/inbox?cursor=' + r.access_token)))`),
      },
      {
        name: "form-post",
        act: click(1),
        expect: /thanks/,
        routes: { "/send": redirect(303, "/thanks"), "/thanks": html(page(`show(location.pathname, ${DRAW})`)) },
        html: page(
          `document.forms[0].elements.id.value = crypto.randomUUID()`,
          `<form method="post" action="/send"><input type="hidden" name="id"><button>b</button></form>`,
        ),
      },
      {
        name: "pushed-url",
        routes: { "/score": (req, res) => send("text/plain", nonce())(req, res) },
        html: page(
          `history.pushState(0, '', '/deep/' + Math.random()); (async () => done(await get('/score'), await get('/score')))()`,
        ),
      },
      {
        name: "binary-socket",
        start: plain("binary-socket"),
        expect: /chat.*4001/,
        upgrade: socket(
          (ws) =>
            ws.on("message", (m) => {
              ws.send(Buffer.concat([m, Buffer.alloc(200000, nonce())]));
              ws.close(4001, "bye");
            }),
          { perMessageDeflate: true },
        ),
        html: page(`const ws = new WebSocket('ws://' + location.host + '/s', ['chat']); let got; ws.binaryType = 'arraybuffer';
          ws.onopen = () => ws.send(crypto.getRandomValues(new Uint8Array(8))); ws.onmessage = e => got = new Uint8Array(e.data);
          ws.onclose = e => done(ws.protocol, got?.length, got?.slice(0, 20), e.code, e.reason)`),
      },
      {
        name: "pushing-socket",
        upgrade: socket((ws) => {
          const timer = setInterval(() => ws.send(nonce()), 60);
          ws.on("close", () => clearInterval(timer));
        }),
        html: page(
          `const got = []; new WebSocket('wss://' + location.host).onmessage = e => got.push(e.data, Date.now()) == 8 && show(...got)`,
        ),
      },
      {
        name: "own-language",
        expect: /^fr$/,
        routes: {
          "/echo": (req, res) =>
            send("text/plain", req.headers["accept-language"], { vary: "accept-language" })(req, res),
        },
        html: page(`get('/echo', { headers: { 'accept-language': 'fr' } }).then(done)`),
      },
      {
        name: "unlabelled",
        expect: /^false$/,
        routes: {
          "/echo": (req, res) => send("text/plain", String(/reprise/i.test(JSON.stringify(req.headers))))(req, res),
        },
        html: page(`get('/echo').then(done)`),
      },
    ]),
    ...group("injection", [
      {
        name: "utf-16",
        expect: /^é日 \| UTF-16LE \| CSS1Compat/,
        routes: {
          "/": html(
            Buffer.from(
              `\ufeff<!doctype html><title>é日</title><script>${PRELUDE}; show(document.title, document.characterSet, document.compatMode, ${DRAW})</script>`,
              "utf16le",
            ),
          ),
        },
      },
      {
        name: "quirks",
        expect: /^BackCompat/,
        html: `<script>${PRELUDE}; show(document.compatMode, ${DRAW})</script>`,
      },
      {
        name: "xhtml",
        routes: {
          "/": send(
            "application/xhtml+xml",
            `<?xml version="1.0"?><!DOCTYPE html><html xmlns="http://www.w3.org/1999/xhtml"><head><script src="/app.js"/></head><body/></html>`,
          ),
          "/app.js": js(APP),
        },
      },
      {
        name: "svg-frame",
        routes: { "/f": send("image/svg+xml", `<svg xmlns="http://www.w3.org/2000/svg">${tell}</svg>`) },
        html: page("", `${hear}<object data="/f"></object>`),
      },
      { name: "untyped", routes: { "/": (req, res) => res.end(page(`show(${DRAW})`)) } },
      {
        name: "raw-deflate",
        routes: { "/": html(zlib.deflateRawSync(page(`show(${DRAW})`)), { "content-encoding": "deflate" }) },
      },
      {
        name: "base-href",
        html: `<!doctype html><base href="https://cdn-base-href.site.test/x/"><script>${APP}</script>`,
      },
      {
        name: "unsafe-inline",
        routes: {
          "/": html(page(`show(${DRAW})`), {
            "content-security-policy": "script-src 'unsafe-inline'; connect-src 'self'",
          }),
        },
      },
      {
        name: "strict-dynamic",
        expect: /^0 \| blocked/,
        routes: {
          "/": html(
            `<!doctype html><script nonce="abc">var violations = 0; onsecuritypolicyviolation = e => violations += e.blockedURI != 'inline'</script><script>ran = 1</script>
          <script nonce="abc">${PRELUDE}; sleep(300).then(() => show(violations, window.ran ? 'ran' : 'blocked', ${DRAW}))</script>`,
            {
              "content-security-policy": [
                "script-src 'nonce-abc' 'strict-dynamic'",
                "connect-src https://strict-dynamic.site.test/fresh/; trusted-types none",
              ],
            },
          ),
        },
      },
      {
        name: "typed-worker",
        routes: {
          "/": html(
            page(`const p = trustedTypes.createPolicy('app', { createScriptURL: u => u });
          new Worker(p.createScriptURL(URL.createObjectURL(new Blob(['postMessage([${DRAW}])'])))).onmessage = e => show(...e.data)`),
            { "content-security-policy": "require-trusted-types-for 'script'; trusted-types app; worker-src blob:" },
          ),
        },
      },
      {
        name: "line-numbers",
        expect: /^3 /,
        html: `<!doctype html>\n<script>${PRELUDE.replaceAll("\n", "")}; onerror = (m, f, line) => show(line, ${DRAW})</script>\n<script>missing()</script>`,
      },
      {
        name: "hostile-globals",
        html: page(
          `var Map = 1, URL = 2; Array.prototype.toJSON = () => 'x'; Error.prepareStackTrace = () => 5; Object.freeze(Math); show(${DRAW}, crypto.randomUUID())`,
        ),
      },
      {
        name: "looks-native",
        expect: /^(true \| )+true$/,
        html: page(`const blank = document.body.appendChild(document.createElement('iframe')).contentWindow, text = f => blank.Function.prototype.toString.call(f);
          const throws = f => { try { f(); } catch (e) { return e instanceof TypeError; } };
          done(...[Math.random, Date, Date.now, fetch, Worker, performance.now, Function.prototype.toString, Object.getOwnPropertyDescriptor(Navigator.prototype, 'userAgent').get].map(f => /native code/.test(text(f))),
            Math.random.name == 'random', !('prototype' in Date.now), throws(() => new Math.random()), throws(() => performance.now.call({})), throws(() => Worker('x')),
            !Object.keys(Math).length, !Object.getOwnPropertyNames(navigator).length, new File([], 'f') instanceof Blob, typeof Date() == 'string',
            !Object.keys(window).some(k => /reprise|journal|config/i.test(k)), !performance.getEntries().some(e => /reprise/.test(e.name)))`),
      },
    ]),
    ...group("filter", [
      {
        name: "tracked-link",
        hosts: ["www.googletagmanager.com"],
        forbid: /googletag/,
        act: click(1),
        routes: { "/next": html(page(`done('followed')`)) },
        html: page(
          `var dataLayer = []; function gtag() { dataLayer.push(arguments); }
          document.querySelector('button').onclick = () => gtag('event', 'click', { event_callback: () => location = '/next' })`,
          `<button>b</button><script defer src="https://www.googletagmanager.com/gtag/js?id=G-1"></script>`,
        ),
      },
      {
        name: "queued-hit",
        hosts: ["www.google-analytics.com"],
        forbid: /analytics/,
        start: plain("queued-hit"),
        html: page(`var ga = function () { (ga.q = ga.q || []).push(arguments); }; ga('send', 'pageview', { hitCallback: () => done('sent') });
          document.head.append(Object.assign(document.createElement('script'), { src: 'http://www.google-analytics.com/analytics.js?r=' + Math.random() }))`),
      },
      {
        name: "consent-gate",
        hosts: ["cdn.cookielaw.org"],
        forbid: /cookielaw/,
        expect: /^true \| true \| true/,
        html: page(
          `function OptanonWrapper() { __tcfapi('addEventListener', 2, (data, ok) => sleep(50).then(() => done(ok, OnetrustActiveGroups.includes('C0004'), window.embed))); }`,
          `<script src="https://cdn.cookielaw.org/scripttemplates/otSDKStub.js"></script><script type="text/plain" class="optanon-category-C0004">embed = true</script>`,
        ),
      },
    ]),
  ];
}
