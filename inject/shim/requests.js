// Labels the requests that scripts make with their type and visit, which the
// browser's own headers often leave in doubt. The label rides in Accept-Language,
// since that header needs no CORS preflight, and the proxy takes it out again.

const LABEL = "x-reprise-";
/** A longer value would need a preflight after all. */
const MAX_SAFELISTED_SIZE = 128;

/**
 * Returns what to append to a request's Accept-Language, or "" for nothing.
 * @param {string | null} current What the script itself has set.
 * @param {string} destination
 */
function labelFor(current, destination) {
  const label = `${LABEL}${destination || "empty"}-${config.visit ?? ""};q=0`;
  const addition = current === null && config.acceptLanguage ? `${config.acceptLanguage}, ${label}` : label;
  return current?.includes(LABEL) || (current ?? "").length + addition.length + 2 > MAX_SAFELISTED_SIZE ? "" : addition;
}

/** @type {Map<string, string>} In a service worker, the destination of each request that it is handling. */
const handledDestinations = new Map();

/** @type {WeakMap<XMLHttpRequest, string>} */
const ownLanguages = new WeakMap();

patches.push((global) => {
  const NativeRequest = global.Request;
  wrapMethod(global, "fetch", (native, self, args) => {
    if (serviceWorker.retired) return apply(native, self, args);
    /** @type {Request} */
    let request;
    try {
      request = construct(NativeRequest, args);
    } catch (error) {
      return global.Promise.reject(error);
    }
    attempt(() => {
      const label = labelFor(request.headers.get("Accept-Language"), handledDestinations.get(request.url) ?? "");
      if (label) request.headers.append("Accept-Language", label);
    });
    steps.responded?.();
    return notingFailure(request, apply(native, self, [request]));
  });

  const prototype = global.XMLHttpRequest?.prototype;
  const setHeader = prototype?.setRequestHeader;
  wrapResult(prototype, "open", (result, [, url], request) => {
    ownLanguages.delete(request);
    if (notesIncidents)
      attempt(() => noteFailureOf(request, new URL(url, global.document?.baseURI ?? global.location.href).href));
  });
  wrapResult(prototype, "setRequestHeader", (result, [name, value], request) => {
    if (/^accept-language$/i.test(name)) ownLanguages.set(request, `${value}`);
  });
  wrapMethod(prototype, "send", (native, self, args) => {
    steps.responded?.();
    const label = labelFor(ownLanguages.get(self) ?? null, "");
    if (label) attempt(() => apply(setHeader, self, ["Accept-Language", label]));
    return apply(native, self, args);
  });
});
