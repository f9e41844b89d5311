// Notes script errors and failed loads: in the journal while recording, and to
// the proxy in a replay that is being verified. So the two can be compared.

const MAX_INCIDENTS = 200;
const notesIncidents = recording || config.watched;

/** @type {Set<string>} */
const incidents = new Set();

/**
 * @param {"error" | "rejection" | "blocked"} kind
 * @param {string} url
 * @param {number} line
 * @param {string} message
 */
function noteIncident(kind, url, line, message) {
  if (upload.leaving || (kind === "blocked" && !/^https?:/.test(url)) || url.includes("/.reprise/")) return;
  const incident = { kind, url: /^https?:/.test(url) ? url.split("#")[0] : "", line, hash: hash(message) };
  const text = toJSON(incident);
  if (incidents.has(text) || incidents.size >= MAX_INCIDENTS) return;
  incidents.add(text);
  if (recording) logNamed("incidents").add(text);
  else tellProxy("incident", toJSON({ ...incident, message: message.slice(0, 300) })).catch(() => {});
}

/**
 * Returns a promise like that of a fetch, which notes a failure. A handler on the
 * fetch's own promise would hide its rejection from a page that handles none.
 * @param {Request} request
 * @param {Promise<Response>} response
 */
const notingFailure = (request, response) =>
  apply(nativeThen, response, [
    undefined,
    (/** @type {any} */ error) => {
      if (notesIncidents && !request.signal.aborted) attempt(() => noteIncident("blocked", request.url, 0, ""));
      throw error;
    },
  ]);

/** @type {WeakMap<XMLHttpRequest, string>} */
const openedURLs = new WeakMap();

/** @type {(request: XMLHttpRequest, url: string) => void} */
function noteFailureOf(request, url) {
  if (!openedURLs.has(request))
    listen(request, "error", () => noteIncident("blocked", `${openedURLs.get(request)}`, 0, ""));
  openedURLs.set(request, url);
}

if (notesIncidents) {
  listen(realm, "error", (event) => {
    const { target } = event;
    if (!event.isTrusted) return;
    if (target === realm) noteIncident("error", event.filename ?? "", event.lineno, `${event.message}`);
    else noteIncident("blocked", `${target.currentSrc || target.src || target.href || target.data}`, 0, "");
  });
  listen(realm, "unhandledrejection", ({ reason }) => {
    noteIncident("rejection", "", 0, typeof reason === "string" ? reason : `${reason?.name}: ${reason?.message}`);
  });
  listen(realm, "securitypolicyviolation", (event) => {
    if (event.disposition === "enforce") noteIncident("blocked", event.blockedURI, 0, "");
  });
}
