// document.cookie. While recording it is real, and is logged as it is read. In
// replay the realm has a jar of its own, and the browser's is left alone.

/**
 * @param {string} text
 * @returns {Map<string, string>} Each "name=value" by its name.
 */
const cookiePairs = (text) =>
  new Map(
    text
      .split(/; */)
      .filter(Boolean)
      .map((pair) => [cookieName(pair), pair]),
  );

/** @param {string} pair */
const cookieName = (pair) => pair.slice(0, Math.max(pair.indexOf("="), 0));

const jar = {
  /** @type {Map<string, string> | undefined} Filled at the first use. */
  pairs: undefined,
  /** @type {Map<string, string>} The last logged reading. */
  logged: new Map(),
  /** @type {Map<string, number>} */
  expiries: new Map(),
  /** @type {Backing | undefined} */
  scratch: undefined,
};

function openJar() {
  if (jar.pairs) return jar.pairs;
  jar.scratch = scratchBacking("cookies");
  // A page that read cookies in the recording starts from those. Any other
  // starts from what this replay's responses and scripts have set.
  const fromJournal = journal.logs.has("cookies");
  jar.pairs = cookiePairs(fromJournal ? "" : (config.cookies ?? ""));
  for (const name of (!fromJournal && jar.scratch?.keys()) || []) jar.pairs.set(name, jar.scratch?.get(name) ?? "");
  return jar.pairs;
}

function readJar() {
  const pairs = openJar();
  const text = told("cookies", null);
  if (text !== null && text !== [...jar.logged.values()].join("; ")) {
    // Take over what changed between two readings, and keep what this replay wrote otherwise.
    const logged = cookiePairs(text);
    for (const name of jar.logged.keys()) if (!logged.has(name)) pairs.delete(name);
    for (const [name, pair] of logged) {
      const current = jar.logged.get(name) === pair ? pairs.get(name) : pair;
      if (pairs.delete(name) || current) pairs.set(name, current ?? pair);
    }
    jar.logged = logged;
  }
  for (const [name, expiry] of jar.expiries) if (expiry <= believedDate()) pairs.delete(name);
  return [...pairs.values()].join("; ");
}

/** @param {string} line */
function writeJar(line) {
  const [written, ...attributes] = line.split(";");
  const pair = written.trim().replace(/\s*=\s*/, "=");
  /** @param {string} name */
  const attribute = (name) =>
    attributes
      .map((text) => text.split("="))
      .find(([key]) => key.trim().toLowerCase() === name)?.[1]
      ?.trim();
  const domain = attribute("domain")?.replace(/^\./, "").toLowerCase();
  // Scripts find their site's domain by trying each suffix of the host until a cookie sticks.
  if (
    domain &&
    domain !== location.hostname &&
    (!location.hostname.endsWith(`.${domain}`) || !`.${domain}`.endsWith(`.${config.site}`))
  )
    return;
  const maxAge = parseInt(attribute("max-age") ?? "");
  const expiry = isNaN(maxAge)
    ? nativeParse(attribute("expires")?.replace(/-/g, " ") ?? "")
    : believedDate() + maxAge * 1000;
  const name = cookieName(pair);
  const expired = expiry <= believedDate();
  if (expired) openJar().delete(name);
  else openJar().set(name, pair);
  if (expired || isNaN(expiry)) jar.expiries.delete(name);
  else jar.expiries.set(name, expiry);
  attempt(() => jar.scratch?.set(name, expired ? null : pair));
}

patches.push((global) => {
  const prototype = global.Document?.prototype;
  // The browser's own getter waits for another process, so a replay calls it only where it throws.
  const isSandboxed = global.origin === "null";
  wrapProperty(prototype, "cookie", "get", (native, self) => {
    if (!self?.defaultView || isSandboxed) return apply(native, self, []);
    return recording ? told("cookies", apply(native, self, [])) : readJar();
  });
  if (!recording) wrapSetter(prototype, "cookie", (native, self, [line]) => writeJar(`${line}`));
});

patches.push((global) => {
  const store = global.CookieStore?.prototype;
  if (recording) {
    for (const name of inWindow ? ["get", "getAll"] : [])
      wrapResult(store, name, (pending) => (attempt(() => document.cookie), pending));
    return;
  }
  /** @param {any[]} args */
  const matching = ([wanted]) =>
    [...cookiePairs(readJar())]
      .map(([name, pair]) => ({ name, value: pair.slice(pair.indexOf("=") + 1) }))
      .filter(({ name }) => name === ((typeof wanted === "string" ? wanted : wanted?.name) ?? name));
  wrapMethod(store, "getAll", async (native, self, args) => matching(args));
  wrapMethod(store, "get", async (native, self, args) => matching(args)[0] ?? null);
  wrapMethod(store, "set", async (native, self, [first, second]) => {
    const { name, value, expires } = typeof first === "string" ? { name: first, value: second, expires: null } : first;
    writeJar(`${name}=${value}${expires ? `; expires=${new NativeDate(expires).toUTCString()}` : ""}`);
  });
  wrapMethod(store, "delete", async (native, self, [cookie]) => writeJar(`${cookie?.name ?? cookie}=; max-age=0`));
});
