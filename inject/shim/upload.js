// Sends the journal to the proxy while recording: soon after each change, but
// no more often than every two seconds on a page that never rests.

const UPLOAD_DELAY = 20;
const LOADING_DELAY = 500;
const UPLOAD_INTERVAL = 2000;
const UPLOAD_BURST = 12;
const UPLOAD_RETRIES = 6;

/** @type {((chunk: Chunk) => void)[]} Each may add to the journal or the chunk before it is sent. */
const beforeUpload = [];

const upload = {
  /** The time from which the whole burst is available again. */
  rested: 0,
  due: Infinity,
  sentSize: 0,
  failuresInARow: 0,
  leaving: false,
  flushing: false,
  /** @type {Promise<void> | undefined} */
  latest: undefined,
  stopped: !recording,
  /** @type {Set<Log>} Sent, and not yet acknowledged. */
  inFlight: new Set(),
};

function scheduleUpload() {
  if (upload.stopped) return;
  const now = nativeNow();
  // An upload would compete with a page that is still loading. Its pageshow brings this forward.
  const soonest = inWindow && document.readyState !== "complete" ? LOADING_DELAY : UPLOAD_DELAY;
  const rest = UPLOAD_DELAY * 2 ** Math.min(upload.failuresInARow, UPLOAD_RETRIES);
  const paced = Math.max(soonest, rest, upload.rested - now - UPLOAD_BURST * UPLOAD_INTERVAL);
  const delay = upload.leaving || journal.unsent > EAGER_UPLOAD_SIZE ? 0 : paced;
  if (!delay) journal.unsent = 0;
  if (now + delay >= upload.due) return;
  const due = (upload.due = now + delay);
  const send = () => upload.due === due && attempt(sendChunk);
  // A page that is leaving runs no more timers.
  if (upload.leaving) void Promise.resolve().then(send);
  else nativeSetTimeout(send, delay);
}

/**
 * Some old libraries give arrays a toJSON that would spoil them.
 * @param {object} data
 */
const toJSON = (data) =>
  stringify(
    data,
    /** @this {any} */
    "toJSON" in []
      ? function (key, value) {
          return Array.isArray(this[key]) ? this[key] : value;
        }
      : undefined,
  );

/** @param {boolean} [wait] Blocks until the proxy has the chunk, as only a worker may. */
function sendChunk(wait) {
  if (upload.stopped) return;
  /** @type {Chunk} */
  const chunk = { life: journal.life, seed: journal.seed, start: journal.start, logs: [], withheld: journal.withheld };
  upload.due = -Infinity; // what these steps log goes into this very chunk
  for (const step of beforeUpload) attempt(() => step(chunk));
  upload.due = Infinity;
  // The browser may abandon an upload when the page goes, so the last one repeats it.
  const logs = [
    ...new Set([...journal.changed, ...(upload.leaving || upload.flushing || wait ? upload.inFlight : [])]),
  ];
  if (!logs.length && !chunk.wanted) return;
  journal.changed.clear();
  journal.unsent = 0;
  for (const log of logs) {
    log.changed = false;
    upload.inFlight.add(log);
    chunk.logs.push(log.piece());
  }
  let body = toJSON(chunk);
  upload.sentSize += body.length;
  if (upload.sentSize > (config.journalLimit ?? Infinity)) {
    journal.full = upload.stopped = true;
    body = toJSON({ ...chunk, logs: [], wanted: undefined, full: true });
  }
  upload.rested = Math.max(upload.rested, nativeNow()) + UPLOAD_INTERVAL;

  /** @param {boolean} stored */
  const finish = (stored) =>
    logs.forEach((log, i) => {
      upload.inFlight.delete(log);
      if (stored) log.acknowledge(chunk.logs[i]);
      else journal.changed.add(log);
    });
  if (wait) return finish(askProxyNow("journal", body) !== undefined);
  // Firefox sometimes fails one keepalive request after another, so a retry is a plain one.
  const keepalive = upload.leaving ? body.length < 60000 : body.length < EAGER_UPLOAD_SIZE && !upload.failuresInARow;
  upload.latest = (async () => {
    try {
      const response = await tellProxy("journal", body, keepalive);
      finish(response.ok);
      upload.failuresInARow = 0;
      // Either the proxy wants no more, or it is gone and the origin itself has answered.
      if (!response.ok || response.headers.get("Reprise") !== "ok") journal.full = upload.stopped = true;
    } catch {
      finish(false);
      // A page at rest logs nothing more that would send these again.
      if (++upload.failuresInARow <= UPLOAD_RETRIES) scheduleUpload();
    }
  })();
}

/** Sends all that is left. A crawler calls this before it leaves a page. */
function flush() {
  upload.flushing = true;
  sendChunk();
  upload.flushing = false;
  return upload.latest;
}

if (recording && inWindow) {
  beforeUpload.push((chunk) => (chunk.framed = realm.top !== realm));
  listen(realm, "pagehide", () => {
    upload.leaving = true;
    sendChunk();
  });
  listen(realm, "pageshow", () => (upload.leaving = false));
  listen(realm, "visibilitychange", () => sendChunk());
}

if (recording && realm.DedicatedWorkerGlobalScope) {
  // A worker is often ended, without notice, as soon as it has answered.
  let waitsLeft = 16;
  for (const name of ["postMessage", "close"]) {
    wrapMethod(realm, name, (native, self, args) => {
      if (journal.changed.size + upload.inFlight.size && (name === "close" || waitsLeft-- > 0))
        attempt(() => sendChunk(true));
      return apply(native, self, args);
    });
  }
}
