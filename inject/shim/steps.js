// While recording, notes what a person does to a top-level page, and whether the
// page responded, so that a replay can be put through the same steps.

const MAX_STEPS = 2000;
const MAX_LABEL_SIZE = 60;
/** A response counts as a step's if it comes within this many milliseconds, and leaving within the second. */
const [RESPONSE_TIME, LEAVING_TIME] = [100, 10000];
/** How long scrolling, typing or a pointer must rest before it makes a step. */
const REST_TIME = 300;
const NAVIGATION_KEYS = /^(Arrow\w+|Page(Up|Down)|Home|End|Tab|Enter|Escape| )$/;
const CONTROLS = "a, button, summary, label, input, select, textarea, [role], [onclick], [tabindex]";
const FIELDS =
  "textarea, :read-write, input:not([type=button], [type=submit], [type=reset], [type=image], [type=checkbox], [type=radio])";
/** Stands in for a credential, as it does in a request. */
const WITHHELD = "redacted";

const steps = {
  count: 0,
  lastAt: -Infinity,
  /** Whether the latest step could have made the page leave. */
  mayLeave: false,
  /** @type {{ target: any, finish: () => void } | undefined} Scrolling or typing that is still going on. */
  ongoing: undefined,
  /** @type {Element | undefined} Where the pointer is, until it makes a step. */
  hovered: undefined,
  /** @type {(() => void) | undefined} Says that the page has responded to the latest step. */
  responded: undefined,
  /** @type {WeakSet<Element>} A field stays secret when the page reveals its text. */
  passwordFields: new WeakSet(),
  /** The browser is about to click for a key or a label. */
  inDefaultAction: false,
};

/**
 * Returns a selector for each tree from the document down to an element.
 * @param {Element} element
 * @returns {string[]}
 */
function pathTo(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  /** @type {string[]} */
  const parts = [];
  for (let node = /** @type {Element | null} */ (element); node; node = node.parentElement) {
    const [name, id] = [node.localName, `#${CSS.escape(node.getAttribute("id") ?? "")}`];
    // An ID with a run of digits may be made up at each load, or be a token.
    if (/^#\D+\d{0,3}$/.test(id) && root.querySelectorAll(id).length === 1) {
      parts.unshift(id);
      break;
    }
    const siblings = [.../** @type {ParentNode} */ (node.parentNode).children].filter((s) => s.localName === name);
    parts.unshift(`${CSS.escape(name)}:nth-of-type(${siblings.indexOf(node) + 1})`);
  }
  return [...("host" in root ? pathTo(root.host) : []), parts.join(">")];
}

/** @param {Element} element */
function describe(element) {
  // Text inside an editable element is typed text.
  const text = element.matches(FIELDS) || element.querySelector(FIELDS) ? "" : element.textContent;
  const label = (element.getAttribute("aria-label") ?? text ?? "").replace(/\s+/g, " ").trim();
  return { path: pathTo(element), tag: element.localName, label: label.length > MAX_LABEL_SIZE ? "" : label };
}

/**
 * Calls back if the page changes or makes a request within a time.
 * @param {number} time
 * @param {() => void} responded
 */
function awaitResponse(time, responded) {
  const stop = () => {
    observer.disconnect();
    if (steps.responded === once) steps.responded = undefined;
  };
  const once = () => {
    if (steps.responded !== once) return;
    stop();
    responded();
  };
  const observer = new NativeMutationObserver(once);
  observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  steps.responded = once;
  nativeSetTimeout(stop, time);
}

/** @param {string} effect */
const noteEffect = (effect, step = steps.count - 1) => void logNamed("effects").add(toJSON({ step, effect }));

/** @param {{ action: string } & Record<string, unknown>} step */
function noteStep(step) {
  finishOngoing();
  if (steps.count >= MAX_STEPS) return;
  const number = steps.count++;
  steps.lastAt = nativeNow();
  steps.hovered = steps.responded = undefined;
  logNamed("steps").add(toJSON({ at: Math.round(steps.lastAt), ...step }));
  steps.mayLeave = ["click", "press", "choose"].includes(step.action);
  if (steps.mayLeave) awaitResponse(RESPONSE_TIME, () => noteEffect("responded", number));
}

function finishOngoing() {
  const { ongoing } = steps;
  steps.ongoing = undefined;
  ongoing?.finish();
}

/**
 * Makes one step of a run of events on one target.
 * @param {any} target
 * @param {Parameters<typeof noteStep>[0]} step As it stands now.
 */
function noteOngoing(target, step) {
  if (steps.ongoing?.target !== target) finishOngoing();
  const ongoing = (steps.ongoing = { target, finish: () => noteStep(step) });
  nativeSetTimeout(() => steps.ongoing === ongoing && attempt(finishOngoing), REST_TIME);
}

/** @param {any} field */
function typedInto(field) {
  if (!config.recordTyping) return {};
  const masked = getComputedStyle(field).getPropertyValue("-webkit-text-security");
  if (steps.passwordFields.has(field) || (masked && masked !== "none")) return { value: WITHHELD };
  const names = ["name", "id", "autocomplete", "aria-label", "placeholder"].map((name) => field.getAttribute(name));
  const labels = [...(field.labels ?? [])].map((label) => label.textContent);
  return { value: field.value ?? field.innerText, names: [...names, ...labels].filter((name) => name) };
}

/** @type {Record<string, (target: any, event: any) => void>} */
const STEP_EVENTS = {
  click(target, event) {
    if (steps.inDefaultAction || target.closest("select")) return;
    // A label passes its click on to its control.
    steps.inDefaultAction = true;
    nativeSetTimeout(() => (steps.inDefaultAction = false));
    const control = target.closest("a, button, summary") ?? target;
    const box = control.getBoundingClientRect();
    /** @type {(offset: number, size: number) => number} */
    const fraction = (offset, size) => (event.detail && size ? Math.round((1000 * offset) / size) / 1000 : 0.5);
    const [x, y] = [fraction(event.clientX - box.left, box.width), fraction(event.clientY - box.top, box.height)];
    noteStep({ action: "click", ...describe(control), x, y });
  },
  pointerdown() {
    steps.inDefaultAction = false;
  },
  keydown(target, { key, ctrlKey, altKey, metaKey, repeat }) {
    const inField = target.matches(FIELDS);
    const edits = inField && (!/^(Enter|Escape|Tab|Arrow(Up|Down))$/.test(key) || target.localName !== "input");
    // Enter and Space on a control come again as a click.
    const clicks =
      !inField && target.matches(key === "Enter" ? "a[href], button, summary, input" : "button, summary, input");
    if (!NAVIGATION_KEYS.test(key) || ctrlKey || altKey || metaKey || repeat || edits || target.localName === "select")
      return;
    if (clicks && (key === "Enter" || key === " ")) return;
    noteStep({ action: "press", ...(target.matches(CONTROLS) ? describe(target) : {}), value: key });
    steps.inDefaultAction = key === "Enter";
    nativeSetTimeout(() => (steps.inDefaultAction = false));
  },
  input(target) {
    if (target.localName === "select")
      noteStep({ action: "choose", ...describe(target), label: "", value: `${target.selectedIndex}` });
    else if (target.matches(FIELDS)) noteOngoing(target, { action: "type", ...describe(target), ...typedInto(target) });
  },
  mouseover(target) {
    if (!(steps.hovered = steps.responded ? undefined : target)) return;
    awaitResponse(RESPONSE_TIME, () =>
      nativeSetTimeout(() => {
        if (steps.hovered === target) attempt(() => noteStep({ action: "hover", ...describe(target), x: 0.5, y: 0.5 }));
      }, REST_TIME),
    );
  },
  scroll(target) {
    const box = target === document ? document.scrollingElement : target;
    /** @type {(offset: number, whole: number, shown: number) => number} */
    const fraction = (offset, whole, shown) =>
      Math.min(Math.round((1000 * offset) / Math.max(whole - shown, 1)) / 1000, 1);
    const [width, height] = nativeClientSize.map((size) => apply(size, box, []));
    const [x, y] = [
      fraction(box.scrollLeft, box.scrollWidth, width),
      fraction(box.scrollTop, box.scrollHeight, height),
    ];
    noteOngoing(target, {
      action: "scroll",
      ...(target === document ? {} : { path: pathTo(target) }),
      x,
      y,
      top: Math.round(box.scrollTop),
    });
  },
};

const NativeMutationObserver = realm.MutationObserver;
const nativeClientSize = ["clientWidth", "clientHeight"].map(
  (name) => /** @type {Function} */ (inWindow && getOwnPropertyDescriptor(Element.prototype, name)?.get),
);

if (recording && inWindow && realm.top === realm) {
  for (const [type, note] of Object.entries(STEP_EVENTS)) {
    listen(realm, type, (event) => {
      if (!event.isTrusted) return;
      const [target] = event.composedPath();
      if (config.recordTyping && type !== "scroll" && type !== "mouseover") {
        for (const field of target.getRootNode().querySelectorAll("input[type=password]"))
          steps.passwordFields.add(field);
      }
      note(target, event);
    });
  }
  // A reload or a typed address is no effect of the step before it.
  listen(realm.navigation ?? realm, "navigate", (event) => {
    const isPages = event.navigationType !== "traverse" && !event.destination.sameDocument && !event.downloadRequest;
    if (
      isPages &&
      /^https?:/.test(event.destination.url) &&
      steps.mayLeave &&
      nativeNow() - steps.lastAt < LEAVING_TIME
    )
      noteEffect("left");
  });
  beforeUpload.push(() => (upload.leaving || upload.flushing) && finishOngoing());
}
