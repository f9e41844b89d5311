// Reads the call stack in a form that is the same in every browser.

/** @typedef {{ file: string, line: number, column: number }} Position */

const INNER_FRAMES = 4;
const OUTER_FRAMES = 2;

const NativeError = /** @type {any} */ (Error);

function stackText() {
  const { stackTraceLimit, prepareStackTrace } = NativeError;
  try {
    if (stackTraceLimit !== undefined) NativeError.stackTraceLimit = 128;
    if (prepareStackTrace) NativeError.prepareStackTrace = undefined;
    return String(new NativeError().stack);
  } catch {
    return "";
  } finally {
    attempt(() => {
      if (stackTraceLimit !== undefined) NativeError.stackTraceLimit = stackTraceLimit;
      if (prepareStackTrace) NativeError.prepareStackTrace = prepareStackTrace;
    });
  }
}

/** @param {string} url */
const withoutQuery = (url) => url.replace(/[?#].*/, "");

/**
 * Lists the synchronous frames that have a position, innermost first.
 * @param {string} stack
 * @returns {Position[]}
 */
function positionsIn(stack) {
  const positions = [];
  for (const frame of stack.split("\n")) {
    // Where V8 and SpiderMonkey go on to the callers of an earlier task.
    if (/^\s+at async |^[^@]*\*[^@]*@/.test(frame)) break;
    const [, place, line, column] = /^(.*):(\d+):(\d+)\)?$/.exec(frame) ?? [];
    if (!place || place.endsWith("self-hosted")) continue;
    const evaluated = / line \d+ > |\(eval at /.test(place);
    const [, url = ""] = (!evaluated && /(?:^|[ (@])(https?:\/\/\S*)$/.exec(place)) || [];
    positions.push({ file: withoutQuery(url), line: +line, column: +column });
  }
  return positions;
}

const [shimPosition] = positionsIn(String(shimEnd.stack));
const tagLength = (config.tagOverhead ?? 0) + (realm.document?.currentScript?.getAttribute("data-config")?.length ?? 0);
const ownFile = withoutQuery(location.href);

/**
 * Returns the page's own frames, placed as if the shim were not there. Files
 * are hashed, since a path may hold a secret. Only both ends of a deep stack count.
 * @param {string} stack
 * @returns {Position[]}
 */
function pageFrames(stack) {
  const frames = [];
  for (let { file, line, column } of positionsIn(stack)) {
    if (file === shimPosition?.file && line === shimPosition.line && (column -= shimPosition.column) <= 0) continue;
    if (file === ownFile && line === config.tagLine) column -= tagLength;
    frames.push({ file: file && file !== ownFile ? hash(file).toString(36) : "", line, column });
  }
  frames.splice(INNER_FRAMES, frames.length - INNER_FRAMES - OUTER_FRAMES);
  return frames;
}

const currentEvent = inWindow ? getOwnPropertyDescriptor(realm, "event")?.get : undefined;

/** Returns the code of the event attribute that is running, if any. Engines give it no common position. */
function runningAttribute() {
  const event = currentEvent && apply(currentEvent, realm, []);
  return event?.currentTarget?.getAttribute?.(`on${event.type}`) ?? "";
}

/** @param {Position[]} frames */
const framesToText = (frames) => frames.map(({ file, line, column }) => `${file}:${line}:${column}`).join(" ");

/**
 * @param {string} text
 * @returns {Position[]}
 */
const framesFromText = (text) =>
  text.split(" ").map((frame) => {
    const [file, line, column] = frame.split(":");
    return { file, line: +line, column: +column };
  });

/** Engines disagree on which token of a call its column points at. */
const COLUMN_TOLERANCE = 48;

/**
 * Scores how likely two stacks are to be the same code. 0 means that they are not.
 * @param {Position[]} a
 * @param {Position[]} b
 * @param {number} tolerance
 */
function likeness(a, b, tolerance) {
  /** @type {(x?: Position, y?: Position) => number} */
  const closeness = (x, y) => {
    const distance = x && y && x.file === y.file && x.line === y.line ? Math.abs(x.column - y.column) : Infinity;
    return distance <= tolerance ? 1 + 1 / (1 + distance) : 0;
  };
  let score = 0;
  let shared = 0;
  for (let step; (step = closeness(a[shared], b[shared])); shared++) score += step;
  const outermost = closeness(a[a.length - 1], b[b.length - 1]);
  // Engines also disagree on where written and evaluated code lies, which leaves only its caller to go by.
  return shared > 1 || (outermost && (shared || tolerance)) ? score + outermost : 0;
}
