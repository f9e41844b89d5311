// Real applications from npm, each used a little. The fields are as in cases.mjs.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

// Returns the files of a six-second HLS stream, by path.
function makeStream() {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), "hls-"));
  const line =
    "-v error -f lavfi -i testsrc=d=6:s=320x180:r=10 -pix_fmt yuv420p -c:v libvpx-vp9 -b:v 100k -deadline realtime -g 10 -hls_time 1 -hls_playlist_type vod -hls_segment_type fmp4 -master_pl_name main.m3u8 clip.m3u8";
  execFileSync("ffmpeg", line.split(" "), { cwd: dir });
  const files = new Map(fs.readdirSync(dir).map((name) => [`/${name}`, fs.readFileSync(path.join(dir, name))]));
  fs.rmSync(dir, { recursive: true });
  return files;
}

export default function ({ page, html, js, send, nonce }) {
  const scripts = (...files) => files.map((file) => `<script src="/npm/${file}"></script>`).join("");
  const json = (make) => (req, res) =>
    req.resume().on("end", () => send("application/json", JSON.stringify(make()))(req, res));
  const stream = makeStream();
  const addTwo = async (tab) => {
    for (const item of ["milk", "eggs"]) {
      await (await tab.waitForSelector("input")).type(item);
      await tab.click("button");
    }
  };
  const spec = {
    openapi: "3.0.0",
    info: { title: "Shop", version: "1" },
    paths: { "/price": { get: { responses: { 200: { description: "ok" } } } } },
  };

  return [
    {
      name: "react",
      act: addTwo,
      routes: { "/save": json(() => ({ saved: nonce() })) },
      html: page(
        `const h = React.createElement;
        function List() {
          const [items, setItems] = React.useState([]), [text, setText] = React.useState(''), [, tick] = React.useState(0);
          React.useEffect(() => { setInterval(() => tick(Date.now()), 16); }, []);
          React.useEffect(() => { if (items.length == 2) done(JSON.stringify(items)); }, [items]);
          const add = async () => { const item = { id: crypto.randomUUID(), at: new Date().toLocaleString(), text }; setText('');
            const { data } = await axios.post('/save', item); setItems(all => [...all, { ...item, ...data }]); };
          return h('div', null, h('input', { value: text, onChange: e => setText(e.target.value) }), h('button', { onClick: add }, 'Add'),
            h('ul', null, items.map(i => h('li', { key: i.id }, i.text + ' ' + i.at))));
        }
        ReactDOM.createRoot(document.querySelector('main')).render(h(List))`,
        "<main></main>" +
          scripts(
            "react/umd/react.production.min.js",
            "react-dom/umd/react-dom.production.min.js",
            "axios/dist/axios.min.js",
          ),
      ),
    },
    {
      name: "vue",
      act: addTwo,
      routes: { "/save": json(() => ({ saved: nonce() })) },
      html: page(
        `Vue.createApp({ data: () => ({ text: '', items: [] }), methods: { async add() {
          const item = { text: this.text, id: _.uniqueId(_.random(1e6)), colour: _.sample(['red', 'green', 'blue']), at: _.now() }; this.text = '';
          if (this.items.push({ ...item, ...await (await fetch('/save?' + new URLSearchParams(item))).json() }) == 2) done(JSON.stringify(this.items)); } } }).mount('main')`,
        `<main><input v-model="text"><button @click="add">Add</button><p v-for="i in items" :style="{ color: i.colour }">{{ i.text }} {{ i.id }}</p></main>` +
          scripts("vue/dist/vue.global.prod.js", "lodash/lodash.min.js"),
      ),
    },
    {
      name: "map",
      // A resize would round the centre to a pixel, and replay does not pin the window's resize events.
      html: page(
        `const map = L.map('m', { trackResize: false }).setView([Math.random() * 60, Math.random() * 60], 6), tiles = []; let moves = 0;
          L.marker(map.getCenter()).addTo(map);
          L.tileLayer('/img/{z}/{x}/{y}{r}.png', { detectRetina: true }).on('tileload', e => tiles.push(e.tile.src))
            .on('load', () => moves++ ? done(map.getCenter(), tiles.sort()) : setTimeout(() => map.setZoom(8, { animate: false }), 50)).addTo(map)`,
        `<link rel="stylesheet" href="/npm/leaflet/dist/leaflet.css"><div id="m" style="width: 360px; height: 300px"></div>${scripts("leaflet/dist/leaflet.js")}`,
      ),
    },
    {
      name: "chart",
      html: page(
        `const data = Array.from({ length: 8 }, () => Math.round(Math.random() * 5000));
          const chart = new Chart(document.querySelector('canvas'), { type: 'bar', data: { labels: data.map((v, i) => new Date(Date.now() - i * 864e5).toDateString()), datasets: [{ label: 'Sales', data }] },
            options: { responsive: false, animation: { duration: 300, onComplete: () => window.out || show(data, chart.data.labels[7], chart.scales.y.ticks.map(t => t.label)) } } })`,
        `<canvas width="360" height="260"></canvas>${scripts("chart.js/dist/chart.umd.js")}`,
      ),
    },
    {
      name: "video",
      fallback: (url) =>
        (stream.has(url.pathname) && send("application/octet-stream", stream.get(url.pathname))) || undefined,
      html: page(
        `const video = document.querySelector('video'), hls = new Hls(); let fragments = 0;
          hls.on(Hls.Events.FRAG_BUFFERED, () => fragments++); hls.on(Hls.Events.ERROR, (e, data) => data.fatal && done('ERR', data.details));
          hls.on(Hls.Events.BUFFERED_TO_END, () => { video.onseeked = () => done(fragments, video.duration, video.videoWidth, video.currentTime); video.currentTime = 4; });
          hls.loadSource('/main.m3u8?player=' + Math.random()); hls.attachMedia(video)`,
        `<video muted></video>${scripts("hls.js/dist/hls.min.js")}`,
      ),
    },
    {
      name: "game",
      html: page(
        `let frames = 0; const stars = [];
          new Phaser.Game({ type: Phaser.CANVAS, width: 360, height: 300, banner: false, audio: { noAudio: true }, physics: { default: 'arcade' }, scene: {
            preload() { this.load.image('star', '/npm/leaflet/dist/images/marker-icon.png'); },
            create() { for (let i = 0; i < 12; i++) stars.push(this.physics.add.image(Phaser.Math.Between(0, 360), Phaser.Math.RND.between(0, 300), 'star')
              .setVelocity(Phaser.Math.FloatBetween(-200, 200), 150).setBounce(1).setCollideWorldBounds(true)); this.start = stars.map(s => [s.x, s.y, s.body.velocity.x]); },
            update() { if (++frames == 30) { this.scene.pause(); show(this.start.slice(0, 4)); } } } })`,
        scripts("phaser/dist/phaser.min.js"),
      ),
    },
    {
      name: "editor",
      html: page(
        `require.config({ paths: { vs: origin + '/npm/monaco-editor/min/vs' } });
          require(['vs/editor/editor.main'], () => {
            monaco.editor.onDidChangeMarkers(() => show(editor.getValue(), monaco.editor.getModelMarkers({}).map(m => m.message)));
            const editor = monaco.editor.create(document.querySelector('main'), { language: 'json', value: '{"seed": ' + Math.random() + ', "at": ' + Date.now() + ',}' });
          })`,
        `<main style="width: 380px; height: 200px"></main>${scripts("monaco-editor/min/vs/loader.js")}`,
      ),
    },
    {
      name: "api-console",
      routes: { "/spec.json": json(() => spec), "/price": json(() => ({ price: nonce() })) },
      async act(tab) {
        for (const button of [".opblock-summary-control", ".try-out__btn", ".execute"])
          await (await tab.waitForSelector(button)).evaluate((e) => e.click());
        await (
          await tab.waitForSelector(".live-responses-table .highlight-code")
        ).evaluate((e) => globalThis.done(e.textContent));
      },
      html: page(
        `SwaggerUIBundle({ url: '/spec.json', dom_id: 'main' })`,
        `<link rel="stylesheet" href="/npm/swagger-ui-dist/swagger-ui.css"><main></main>${scripts("swagger-ui-dist/swagger-ui-bundle.js")}`,
      ),
    },
    {
      name: "offline-app",
      routes: {
        "/news": json(() => ({ headline: nonce() })),
        "/shell.html": html(page(`get('/news?reader=' + Math.random()).then(news => done(location.pathname, news))`)),
        "/sw.js": js(`importScripts('/npm/workbox-sw/build/workbox-sw.js');
          workbox.setConfig({ debug: false, modulePathCb: name => '/npm/' + name + '/build/' + name + '.prod.js' });
          const { precaching, routing, strategies } = workbox;
          precaching.precacheAndRoute([{ url: '/shell.html', revision: '1' }]);
          routing.registerRoute(new routing.NavigationRoute(precaching.createHandlerBoundToURL('/shell.html')));
          routing.registerRoute(/news/, new strategies.NetworkFirst())`),
      },
      html: page(
        `navigator.serviceWorker.register('/sw.js'); navigator.serviceWorker.ready.then(() => sleep(200)).then(() => location = '/inbox')`,
      ),
    },
  ].map((c) => ({ group: "apps", ...c }));
}
