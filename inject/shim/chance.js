// Math.random comes from seeded streams. crypto stays truly random while recording, and is logged.

/** A draw of this many bytes may be a key. */
const SECRET_DRAW_SIZE = 32;

/** @param {Uint8Array} bytes */
const toHex = (bytes) => [...bytes].map((byte) => (256 + byte).toString(16).slice(1)).join("");

/**
 * Logs bytes, or in replay overwrites them.
 * @param {Uint8Array} bytes
 */
function pinBytes(bytes) {
  const cause = currentCause();
  if (recording) {
    const withheld = bytes.length >= SECRET_DRAW_SIZE && !config.keepSecrets;
    journal.withheld ||= withheld;
    cause.openLog("crypto").add(withheld ? "" : toHex(bytes));
    return;
  }
  const hex = cause.openLog("crypto").next();
  const spare = (cause.spare ??= generator(`crypto ${cause.name}`));
  for (let i = 0; i < bytes.length; i++) {
    bytes[i] = hex?.length === 2 * bytes.length ? parseInt(hex.slice(2 * i, 2 * i + 2), 16) : spare();
  }
}

/** The journal notes the first draw, only so that it can tell what the page relies on. */
let drewRandom = false;

patches.push((global) => {
  replaceMethods(global.Math, {
    random() {
      if (!drewRandom) drewRandom = recording ? logNamed("random").add(true) : true;
      const next = currentCause().random;
      return (next() * 0x200000 + (next() >>> 11)) / 0x20000000000000;
    },
  });
  wrapResult(global.crypto, "getRandomValues", (array) => {
    attempt(() => pinBytes(new Uint8Array(array.buffer, array.byteOffset, array.byteLength)));
    return array;
  });
  wrapResult(global.crypto, "randomUUID", (uuid) => {
    const bytes = new Uint8Array(uuid.match(/\w\w/g).map((/** @type {string} */ pair) => parseInt(pair, 16)));
    pinBytes(bytes);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return toHex(bytes).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  });
});
