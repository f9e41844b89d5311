// A cause is the code that began drawing values in a task. Each has its own
// streams, so racing scripts do not swap values.

/**
 * Returns an sfc32 generator of 32-bit integers.
 * @param {string} name
 */
function generator(name) {
  let [a, b, c, d] = [1, 2, 3, 4].map((lane) => hash(`${lane} ${name}`, journal.seed) | 0);
  const next = () => {
    const t = (((a + b) | 0) + d) | 0;
    d = (d + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + t) | 0;
    return t >>> 0;
  };
  for (let i = 0; i < 12; i++) next();
  return next;
}

class Cause {
  /**
   * @param {string} name Its frames, as the recording saw them.
   * @param {number} number Its place in the log of causes, or -1.
   */
  constructor(name, number) {
    this.name = name;
    this.number = number;
    this.random = generator(name);
    /** @type {(() => number) | undefined} For crypto values that the journal lacks. */
    this.spare = undefined;
    /** @type {{ date?: Log, performance?: Log, crypto?: Log, idle?: Log }} */
    this.logs = {};
  }

  /**
   * Those who read the clock look in logs first, which is quicker.
   * @param {keyof Cause["logs"]} kind
   */
  openLog(kind) {
    if (this.logs[kind]) return this.logs[kind];
    const log = logNamed(`${kind} ${this.number}`);
    log.deltas = kind !== "crypto";
    return (this.logs[kind] = recording ? log : log.rewound());
  }
}

/** Past this many causes, further ones share a stream. */
const MAX_CAUSES = 20000;

/** @type {Map<string, Cause>} By the name that each has in this browser. */
const causes = new Map();
const causeLog = logNamed("causes");

/** @type {Map<string, number>} In replay, the number of each recorded cause. */
const recordedCauses = new Map();
causeLog.values.forEach((name, number) => recordedCauses.set(name, number));

/** @type {Map<number, Position[]> | undefined} Recorded causes that nothing has played yet. */
let unplayedCauses;

const engine = "columnNumber" in shimEnd ? "spidermonkey" : "column" in shimEnd ? "javascriptcore" : "v8";
beforeUpload.push(() => keepInReserve("engine", () => engine));

/**
 * Finds the unplayed cause that is most like these frames: the same code, seen
 * by another engine or reached by another way.
 * @param {Position[]} frames
 */
function likestCause(frames) {
  if (!unplayedCauses) {
    unplayedCauses = new Map();
    for (const [name, number] of recordedCauses) {
      if (!causes.has(name)) unplayedCauses.set(number, framesFromText(name));
    }
  }
  const tolerance = firstTold("engine") === engine ? 0 : COLUMN_TOLERANCE;
  let best = -1;
  let bestScore = 0;
  for (const [number, recorded] of unplayedCauses) {
    const score = likeness(frames, recorded, tolerance);
    if (score > bestScore) [best, bestScore] = [number, score];
  }
  return best;
}

/**
 * @param {string} name
 * @param {Position[]} [frames]
 * @returns {Cause}
 */
function causeNamed(name, frames) {
  let cause = causes.get(name);
  if (cause) return cause;
  if (causes.size >= MAX_CAUSES && name) return causeNamed("");
  if (recording) {
    cause = new Cause(causeLog.add(name), causes.size);
  } else {
    const number = recordedCauses.get(name) ?? (frames ? likestCause(frames) : -1);
    unplayedCauses?.delete(number);
    cause = new Cause(causeLog.values[number] ?? name, number);
  }
  causes.set(name, cause);
  return cause;
}

// A stack trace per draw would be too slow. One is taken at the first draw of a
// task, and again in each of its first few microtasks.
const TRACES_PER_TASK = 16;
const IDLE_MICROTASKS = 8;

const task = {
  /** @type {Cause | undefined} */
  cause: undefined,
  traces: 0,
  idle: 0,
  /** @type {Map<string, Cause>} Saves parsing a stack that has been seen. */
  byStack: new Map(),
};

/** Runs among the task's microtasks for as long as they draw. Unlike then(), await cannot be patched. */
async function followTask() {
  do {
    await undefined;
    if (task.traces < TRACES_PER_TASK) task.cause = undefined;
  } while (++task.idle < IDLE_MICROTASKS);
  task.cause = undefined;
  task.traces = 0;
}

function traceCause() {
  if (!task.traces++) void followTask();
  const stack = stackText();
  const attribute = attempt(runningAttribute) ?? "";
  let cause = task.byStack.get(attribute + stack);
  if (!cause) {
    const frames = attempt(() => pageFrames(stack)) ?? [];
    if (attribute && frames.at(-1)?.file === "")
      frames.splice(-1, 1, { file: hash(attribute).toString(36), line: 0, column: 0 });
    cause = causeNamed(framesToText(frames), frames);
    if (task.byStack.size >= 1000) task.byStack.clear();
    task.byStack.set(attribute + stack, cause);
  }
  return (task.cause = cause);
}

function currentCause() {
  task.idle = 0;
  return task.cause ?? traceCause();
}
